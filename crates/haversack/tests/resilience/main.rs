//! Nothing that a tool, a provider or a store does once may cost a session, a message or a result.

mod guards;
mod nested;
mod refusals;
mod stores;
mod turns;

use haversack::testing::ScriptedModel;
use haversack::{Context, History, Message, Role, Sessions};

fn session(sessions: &Sessions, model: &ScriptedModel) -> Context {
    Context::new(()).with_model(model).with_session(sessions, "app", "ann", "s")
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
