//! The UI message stream of Vercel's AI SDK.

mod had;
mod posted;
mod stored;
mod writer;

use haversack::{Event, SessionStatus};
use http::{HeaderValue, Response};
pub(crate) use posted::Posted;

use self::had::Had;
use self::writer::Writer;
use crate::intake;
use crate::record::Record;
use crate::refusal::Refusal;
use crate::response::{self, ChatBody, Sink};
use crate::visit::{Reach, Visit};
use crate::watch::{Seen, Watch};
use crate::wish::{Intent, Wish};

/// Added to the id of a user's message, it gives that of the answer.
const REPLY: &str = "-reply";

pub(crate) async fn run(mut visit: Visit, posted: Posted) -> Result<Response<ChatBody>, Refusal> {
    let (turn_id, wish, had) = posted.understood()?;
    let is_new = wish.message.is_some() && wish.intent == Intent::GoOn;
    visit.reach = if is_new { Reach::Recent } else { Reach::Turn(turn_id.clone()) };
    if wish.message.is_none() {
        let record = visit.record().await.map_err(|error| visit.hide(error))?;
        let at = record.position(&turn_id).ok_or_else(Refusal::out_of_date)?;
        // A client posts again for as long as a decision has no effect, unless it gets an error.
        let cannot_be_mended = had.is_cut && visit.settings.is_ai_sdk_6;
        if cannot_be_mended || !had.is_of(&record.turns[at]) {
            return Err(Refusal::out_of_date());
        }
        let stays_waiting = matches!(record.status_of(at), SessionStatus::Waiting { .. })
            && wish.answers.input(&record.status, &visit.settings, false).is_none();
        if stays_waiting && had.has_open_decision(&record.turns[at]) {
            return Err(Refusal::still_waiting());
        }
        // What is said of an earlier turn must not take the last one further.
        if at + 1 < record.turns.len() {
            let watch = Watch::new(visit, &record, None, Default::default());
            return Ok(stream(turn_id, had, record, watch));
        }
    }
    let (record, watch) = intake::take(visit, wish).await?;
    Ok(stream(turn_id, had, record, watch))
}

/// A turn that is over is sent too, since it may have ended after the client last heard of it.
pub(crate) async fn resume(mut visit: Visit) -> Result<Response<ChatBody>, Refusal> {
    visit.reach = Reach::Recent;
    let (record, mut watch) = intake::take(visit, Wish::default()).await?;
    let Some(last) = record.unread.last().or(record.turns.last()) else {
        return Ok(response::nothing());
    };
    let turn_id = last.id.clone();
    if record.position(&turn_id).is_none() {
        watch.wait_for(&turn_id);
    }
    Ok(stream(turn_id, Had::default(), record, watch))
}

pub(crate) async fn messages(visit: Visit) -> Result<Response<ChatBody>, Refusal> {
    let record = visit.record().await.map_err(|error| visit.hide(error))?;
    Ok(response::json(stored::messages(&record, &visit.settings)))
}

fn stream(turn_id: String, had: Had, record: Record, watch: Watch) -> Response<ChatBody> {
    let keep_alive = watch.visit.settings.keep_alive;
    let mut response =
        response::events(keep_alive, |sink| write(turn_id, had, record, watch, sink));
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    response
}

async fn write(turn_id: String, mut had: Had, record: Record, mut watch: Watch, sink: Sink) {
    let mut writer = Writer::new(watch.visit.settings.clone());
    writer.start(&turn_id, had.is_cut);
    let mut chunks = writer.take();
    let at = record.position(&turn_id);
    if let Some(at) = at {
        writer.replay(&record.turns[at]);
        chunks.extend(writer.take().into_iter().filter(|chunk| had.lacks(chunk)));
    }
    let is_past = at.is_some_and(|at| at + 1 < record.turns.len());
    drop(record);
    sink.send(chunks).await;

    let rest = if is_past {
        Ok(SessionStatus::Idle)
    } else {
        follow(&mut writer, &mut watch, &sink).await
    };
    writer.finish(rest);
    sink.send(writer.take()).await;
    sink.send_text("data: [DONE]\n\n".into()).await;
}

/// Writes the turn's events as they come, and gives where it stands in the end.
async fn follow(
    writer: &mut Writer,
    watch: &mut Watch,
    sink: &Sink,
) -> Result<SessionStatus, Refusal> {
    loop {
        let is_earlier_turn = watch.is_unread();
        match watch.next().await? {
            Seen::Rest(status) => return Ok(status),
            Seen::Event(_) if is_earlier_turn => {}
            Seen::Event(Event::UserMessage { .. }) => return Ok(SessionStatus::Idle),
            Seen::Event(Event::Rewound { .. }) => return Err(Refusal::out_of_date()),
            Seen::Event(event) => {
                writer.write(&event);
                sink.send(writer.take()).await;
            }
        }
    }
}
