//! A model that keeps no state, and so acts the same in every process.
//!
//! The user's message lists the calls to make, as `log; refund amount=5, refund amount=900`: a `;`
//! starts the next reply. After the last one the model repeats that reply's results. A message that
//! starts with a capital letter is only acknowledged.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{History, Message, Request, Role};
use serde_json::Value;

pub(crate) fn model() -> ScriptedModel {
    ScriptedModel::from_fn(reply)
}

pub(crate) fn reply(request: &Request) -> ScriptedReply {
    let history = &request.history;
    let reply = ScriptedReply::new().usage(10, 1);
    history.validate().expect("every request holds a valid history");
    let orders = history.last_user_message().unwrap().text();
    if orders.starts_with(char::is_uppercase) {
        return reply.text("Noted.");
    }
    let turn = history.iter().rev().take_while(|message| message.role() != Role::User);
    let replies = turn.filter(|message| message.role() == Role::Assistant).count();
    let Some(calls) = orders.split("; ").nth(replies) else {
        return reply.text(results(history.last()).join(" | "));
    };
    calls.split(", ").fold(reply, |reply, call| {
        let mut words = call.split(' ');
        let name = words.next().unwrap();
        let arguments = words.map(|word| {
            let (name, value) = word.split_once('=').unwrap();
            (name.to_owned(), serde_json::from_str(value).unwrap_or_else(|_| Value::from(value)))
        });
        reply.call(name, Value::Object(arguments.collect()))
    })
}

/// The text of each result in `messages`.
pub(crate) fn results<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Vec<String> {
    messages.into_iter().flat_map(Message::results).map(|it| it.text().to_string()).collect()
}

/// What the user said, oldest first.
pub(crate) fn said(history: &History) -> Vec<String> {
    history.by_role(Role::User).map(|message| message.text().to_string()).collect()
}
