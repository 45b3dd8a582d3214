//! The AG-UI protocol.

mod posted;
mod state;
mod subagents;
mod thread;
mod writer;

use haversack::{Event, SessionStatus};
use http::Response;
pub(crate) use posted::Posted;
use serde_json::{Value, json};

use self::state::ShownState;
use self::writer::Writer;
use crate::ending::Ending;
use crate::intake;
use crate::record::{Nested, Record};
use crate::refusal::Refusal;
use crate::response::{self, ChatBody, Sink};
use crate::settings::Settings;
use crate::visit::Visit;
use crate::watch::{Seen, Watch};

pub(crate) async fn run(visit: Visit, posted: Posted) -> Result<Response<ChatBody>, Refusal> {
    let wish = posted.wish(&visit.settings.accepted_state)?;
    let keep_alive = visit.settings.keep_alive;
    // Read first, so that what the run changes comes as deltas.
    let state = ShownState::read(&visit).await?;
    let (record, watch) = intake::take(visit, wish).await?;
    let mut writer = Writer::replaying(&record);
    writer.thread.held_thoughts = posted.thought_ids();
    let ids = json!({"threadId": posted.thread_id, "runId": posted.run_id});
    Ok(response::events(keep_alive, |sink| Run { ids, writer, watch, state, sink }.write()))
}

pub(crate) async fn messages(visit: Visit) -> Result<Response<ChatBody>, Refusal> {
    let record: Record = visit.record().await.map_err(|error| visit.hide(error))?;
    let mut thread = Writer::replaying(&record).thread;
    for turn in &record.unread {
        turn.question
            .iter()
            .for_each(|question| thread.ask(&turn.id, &question.text, &question.media));
    }
    Ok(response::json(thread.messages))
}

struct Run {
    ids: Value,
    writer: Writer,
    watch: Watch,
    state: ShownState,
    sink: Sink,
}

impl Run {
    async fn write(mut self) {
        let mut started = self.ids.clone();
        started["type"] = "RUN_STARTED".into();
        self.sink.send([started].into_iter().chain(self.state.snapshot()).collect()).await;
        let rest = self.follow().await;

        let settings = &self.watch.visit.settings;
        let (ending, outcome) = match rest {
            Ok(status) => (self.writer.progress.ending(&status), outcome(&status, settings)),
            Err(refusal) => (Ending::Failed(refusal.words), Value::Null),
        };
        self.writer.finish(&ending);
        let mut events = self.writer.thread.take();
        events.push(if ending.is_error() {
            json!({"type": "RUN_ERROR", "message": ending.notice(), "code": ending.name()})
        } else {
            let mut finished = self.ids;
            finished["type"] = "RUN_FINISHED".into();
            finished["result"] = ending.to_json();
            finished["outcome"] =
                if ending == Ending::Stopped { json!({"type": "cancelled"}) } else { outcome };
            finished
        });
        self.sink.send(events).await;
    }

    async fn follow(&mut self) -> Result<SessionStatus, Refusal> {
        // A snapshot without the request's message would take it off the page for a moment.
        if !self.watch.is_unread() {
            self.writer.thread.snapshot();
        }
        loop {
            self.sink.send(self.writer.thread.take()).await;
            let event = match self.watch.next().await? {
                Seen::Event(Event::Rewound { .. }) => return Err(Refusal::out_of_date()),
                Seen::Event(event) => event,
                Seen::Rest(status) => {
                    self.update_state().await?;
                    return Ok(status);
                }
            };
            self.writer.thread.is_silent = self.watch.is_unread();
            self.writer.write(&event);
            if !matches!(Nested::of(&event).event, Event::Text { .. } | Event::Thought { .. }) {
                self.update_state().await?;
            }
        }
    }

    async fn update_state(&mut self) -> Result<(), Refusal> {
        let now = ShownState::read(&self.watch.visit).await?;
        let mut events = self.writer.thread.take();
        events.extend(self.state.delta_to(now));
        self.sink.send(events).await;
        Ok(())
    }
}

fn outcome(status: &SessionStatus, settings: &Settings) -> Value {
    let SessionStatus::Waiting { approvals, results, .. } = status else {
        return json!({"type": "success"});
    };
    let approvals = approvals.iter().filter(|call| settings.is_approved_in_browser(call.name()));
    let interrupts: Vec<Value> = approvals.map(writer::interrupt).collect();
    if !interrupts.is_empty() {
        return json!({"type": "interrupt", "interrupts": interrupts});
    }
    let pending = results.iter().filter(|call| settings.runs_in_browser(call.name()));
    let pending: Vec<&str> = pending.map(|call| call.id()).collect();
    json!({"type": "success", "pendingToolCallIds": pending})
}
