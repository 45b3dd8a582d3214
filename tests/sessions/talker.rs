//! An agent that takes its time, a process that runs it, and what a page makes of its events.

use std::time::Duration;

use haversack::{Agent, BoxFuture, Context, Event, Input, Message, Model, Provider, ReplyBuilder};
use haversack::{Request, Result, Role, SessionId, SessionStatus, Sessions, tool, tools};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;
use serde::Deserialize;
use serde_json::json;

use crate::worker::{self, Worker};

/// Says so many words, one at a time, after a call if the message asks for one.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Talker {
    pub(crate) words: usize,
    pub(crate) hangs: bool,
}

impl Provider for Talker {
    fn name(&self) -> &str {
        "talker"
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let thought = reply.thought("Hm… ")?;
            reply.append(thought, "yes.")?;
            let text = reply.text("")?;
            for word in 0..self.words {
                reply.append(text, &format!("wörd{word} "))?;
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            if self.hangs {
                std::future::pending::<()>().await;
            }
            let last = request.history.last().unwrap();
            if last.role() == Role::User && last.text().starts_with("call") {
                reply.tool_call(None, "report")?;
            }
            Ok(())
        })
    }
}

/// Tells its followers how it is doing.
#[tool]
async fn report(ctx: Context) -> &'static str {
    ctx.run().emit("progress", 50);
    "reported"
}

pub(crate) fn id() -> SessionId {
    SessionId::new("app", "ann", "s")
}

pub(crate) fn agent(talker: Talker) -> Agent {
    Agent::new("talker").model(Model::from_provider(talker, "model")).tools(tools![report])
}

pub(crate) fn context(sessions: &Sessions) -> Context {
    Context::new(()).with_session_id(sessions, &id())
}

#[derive(Deserialize)]
struct Job {
    url: String,
    talker: Talker,
    /// With none, it finishes what is interrupted.
    message: Option<String>,
}

/// A process that spawns one run, says "spawned", and then says how that ended.
pub(crate) fn start_worker(
    backend: &Backend,
    words: usize,
    hangs: bool,
    message: Option<&str>,
) -> Worker {
    let job =
        json!({"url": backend.url, "talker": {"words": words, "hangs": hangs}, "message": message});
    let mut worker = Worker::start("talker::a_worker_spawns_its_run", &job);
    assert_eq!(tokio::task::block_in_place(|| worker.listen()), "spawned");
    worker
}

/// Is a worker when it is given a job, and otherwise checks one.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_spawns_its_run() -> Result<()> {
    let Some(Job { url, talker, message }) = worker::job() else {
        let backend = Backend::sqlite().await;
        assert_eq!(start_worker(&backend, 1, false, Some("Hello")).listen(), "finished");
        return Ok(());
    };
    let lease = Duration::from_secs(if talker.hangs { 3 } else { 30 });
    let sessions = Sessions::new(SqlStore::connect(&url).await?).with_lease(lease);
    let input = message.map_or(Input::none(), |text| Message::user(text).into());
    let run = agent(talker).run(&context(&sessions), input).spawn().await?;
    worker::say("spawned");
    worker::say(&run.await?.outcome().unwrap().to_string());
    // A server stays, and so do the turns that it gives to messages which came as the run ended.
    tokio::task::block_in_place(|| std::io::stdin().lines().count());
    Ok(())
}

pub(crate) async fn wait_for(sessions: &Sessions, id: &SessionId, wanted: &SessionStatus) {
    let polling = async {
        while sessions.status(id).await.unwrap() != *wanted {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await.unwrap();
}

/// What a page shows after `events`: pieces are joined, and what is void is gone.
pub(crate) fn drawn(events: &[Event]) -> Vec<serde_json::Value> {
    let mut page: Vec<serde_json::Value> = Vec::new();
    let is_piece = |item: &serde_json::Value| item["type"] == "text" || item["type"] == "thought";
    for event in events {
        let item = json!(event);
        match page.last_mut() {
            _ if item["is_kept"] == false => while page.pop_if(|last| is_piece(last)).is_some() {},
            Some(last) if is_piece(last) && last["type"] == item["type"] => {
                let texts = [&*last, &item].map(|piece| piece["text"].as_str().unwrap());
                last["text"] = texts.concat().into();
            }
            _ => page.push(item),
        }
    }
    page
}
