//! Nothing that a tool, a provider or a store does once may cost a session, a message or a result.

mod guards;
mod nested;
mod refusals;
mod stores;
mod turns;

use std::sync::atomic::{AtomicU32, Ordering};

use haversack::testing::ScriptedModel;
use haversack::{Context, History, Message, Role, Sessions};

fn session(sessions: &Sessions, model: &ScriptedModel) -> Context {
    Context::new(()).with_model(model).with_session(sessions, "app", "ann", "s")
}

/// For a paused clock, which would jump while the run waits for another test's session of its name.
fn own_session() -> Context {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let id = COUNT.fetch_add(1, Ordering::Relaxed).to_string();
    Context::new(()).with_session(Sessions::in_memory(), "app", "ann", id)
}

fn last_request(model: &ScriptedModel) -> History {
    model.requests().pop().unwrap().history
}

fn said(history: &History) -> Vec<String> {
    history.by_role(Role::User).map(|message| message.text().to_string()).collect()
}

fn results(history: &History) -> Vec<String> {
    history.iter().flat_map(Message::results).map(|result| result.text().to_string()).collect()
}
