//! Models with round prices.

use std::sync::{Arc, Mutex};

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Context, Cost, Model, Outcome, Price, Response, Retry, Usd, tool};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

pub(crate) fn usd(amount: &str) -> Usd {
    amount.parse().unwrap()
}

/// Reading is free, and a thousand tokens written cost a cent.
pub(crate) fn price() -> Price {
    Price::per_million(Usd::ZERO, Usd::dollars(10))
}

pub(crate) fn priced(script: &ScriptedModel) -> Model {
    script.model().price(price())
}

pub(crate) fn answer(cents: u64) -> ScriptedReply {
    ScriptedReply::new().text("Done.").usage(10, cents * 1000)
}

pub(crate) fn calling(tool: &str, cents: u64) -> ScriptedReply {
    ScriptedReply::new().call(tool, json!({})).usage(10, cents * 1000)
}

/// Look around.
#[tool]
pub(crate) async fn look() -> &'static str {
    "Nothing."
}

pub(crate) fn served(id: &str, server: &Server) -> Model {
    Model::new(id).base_url(server.url()).api_key(KEY).retry(Retry::none())
}

/// A plain reply of `wire` with `fields` at its top level.
pub(crate) fn reply_with(wire: Wire, fields: &Value) -> Answer {
    let mut body: Value = serde_json::from_str(&wire.pieces("Done.", &[])[0]).unwrap();
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Answer::json(body)
}

pub(crate) fn chat_reply(input: u64, output: u64) -> Answer {
    reply_with(Wire::CHAT, &json!({"usage": {"prompt_tokens": input, "completion_tokens": output}}))
}

/// The name of the budget that ended the run, which is empty for `max_cost`.
pub(crate) fn ran_out<F, C>(response: &Response<F, C>) -> Option<&str> {
    match response.outcome() {
        Some(Outcome::CostLimit { budget, .. }) => Some(budget.as_deref().unwrap_or_default()),
        _ => None,
    }
}

/// Each charge's cost, and whether it gave a reply.
pub(crate) type Charges = Arc<Mutex<Vec<(Cost, bool)>>>;

pub(crate) fn watched(ctx: &Context) -> (Context, Charges) {
    let charges = Charges::default();
    let seen = charges.clone();
    let note =
        ctx.on_charge(move |it| seen.lock().unwrap().push((it.cost().clone(), it.has_replied())));
    (note, charges)
}

pub(crate) fn sum(charges: &Charges) -> Cost {
    charges.lock().unwrap().iter().map(|(cost, _)| cost.clone()).sum()
}
