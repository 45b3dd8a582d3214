//! A conversation whose journal grows fast, and whose history does not.

use haversack::hook::{self, AfterStep};
use haversack::store::{Commit, Journal};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Event, Message, Request, Result, Role, SessionId, Sessions};
use haversack::{ToolError, Trim, tool, tools};
use serde_json::json;

/// No reader needs more: the least that gets a checkpoint, and the way from one try to the next.
pub(crate) const BOUND: usize = 320 * 1024;

/// Read a page.
#[tool]
async fn read(ctx: Context, name: String) -> Result<String, ToolError> {
    ctx.state().set("page", &name).await?;
    Ok(format!("{name} {}", "x".repeat(8000)))
}

/// Pay.
#[tool(approval)]
fn pay(name: String) -> String {
    format!("Paid for {name}.")
}

/// Calls the tool that a message begins with, and then answers with the start of its result.
pub(crate) fn clerk() -> Agent {
    let model = ScriptedModel::from_fn(|request: &Request| {
        let last = request.history.last().unwrap();
        let text = last.results().next().map_or_else(|| last.text(), |result| result.text());
        let reply = ScriptedReply::new().usage(3, 1);
        match text.split_once(' ').unwrap() {
            (tool, name) if last.role() == Role::User => reply.call(tool, json!({"name": name})),
            (start, _) => reply.text(format!("Done: {start}")),
        }
    });
    let trim = hook::on(|ctx: &Context, _: &mut AfterStep| {
        ctx.run().trim_messages(Trim::Messages(8));
        Ok(())
    });
    Agent::new("clerk").model(model).tools(tools![read, pay]).hook(trim)
}

pub(crate) fn context(sessions: &Sessions, id: &str) -> Context {
    Context::new(()).with_session(sessions, "app", "ann", id)
}

pub(crate) fn question(number: usize) -> Message {
    Message::user(format!("read p{number}")).with_id(format!("m{number}"))
}

pub(crate) async fn chat(ctx: &Context, turns: std::ops::Range<usize>) -> Result<()> {
    for number in turns {
        clerk().run(ctx, question(number)).await?;
    }
    Ok(())
}

/// The journal's checkpoints, and its other lines.
pub(crate) async fn lines(
    sessions: &Sessions,
    id: &SessionId,
) -> Result<(Vec<String>, Vec<String>)> {
    let entries = sessions.store().load(id).await?.entries;
    Ok(entries.into_iter().partition(|entry| Journal::checkpoint_line(entry).is_some()))
}

pub(crate) async fn store(sessions: &Sessions, id: &SessionId, entries: Vec<String>) -> Result<()> {
    let mut commit = Commit::new(0, "test");
    commit.entries = entries;
    sessions.store().commit(id, commit).await.map(drop)
}

/// A store that has the session without its checkpoints.
pub(crate) async fn twin(sessions: &Sessions, id: &SessionId) -> Result<Sessions> {
    let twin = Sessions::in_memory();
    store(&twin, id, lines(sessions, id).await?.1).await.map(|()| twin)
}

pub(crate) fn questions(events: &[Event]) -> Vec<&str> {
    let ids = events.iter().filter_map(|event| match event {
        Event::UserMessage { message_id, .. } => message_id.as_deref(),
        _ => None,
    });
    ids.collect()
}
