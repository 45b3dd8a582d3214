//! An agent that reads a long book, and a model with a window.

use std::sync::atomic::{AtomicU32, Ordering};

use haversack::serde_json::{Value, json};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Error, ErrorKind, Event, History, Message, Model, Request, ToolResult, tool, tools,
};

pub(crate) const WINDOW: u64 = 8_000;
pub(crate) const TASK: &str = "Read the pilot book, and tell me where to anchor.";
pub(crate) const RULES: &str = "You are a careful pilot.";
pub(crate) const SUMMARY: &str = "So far, no anchorage was found.";
pub(crate) const READER: &str = "read_stored_result";

/// About 1,000 tokens.
pub(crate) fn page(number: u32) -> String {
    format!(
        "Page {number}. {}The light is number {number}.",
        "Keep clear of the ledge. ".repeat(160)
    )
}

/// Read a page.
#[tool]
pub(crate) fn read(number: u32) -> String {
    page(number)
}

pub(crate) fn pilot(model: impl Into<Model>) -> Agent {
    Agent::new("pilot").model(model).instructions(RULES).tools(tools![read]).max_steps(1_000)
}

/// As the model counts them, which is not as the library estimates.
pub(crate) fn tokens(request: &Request) -> u64 {
    request.history.iter().map(|message| message.estimated_tokens() as u64).sum::<u64>() * 3 / 4
        + 100
}

pub(crate) fn is_for_summary(request: &Request) -> bool {
    request.system_prompt().is_some_and(|prompt| prompt.starts_with("You summarize"))
}

pub(crate) fn too_long() -> ScriptedReply {
    ScriptedReply::new().error(Error::new(ErrorKind::ContextLength, "the prompt is too long"))
}

/// A model that refuses what is over `window`, writes summaries, and otherwise does as `work` says.
pub(crate) fn within(
    window: u64,
    work: impl Fn(&Request) -> ScriptedReply + Send + Sync + 'static,
) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| {
        request.history.validate().unwrap();
        match tokens(request) {
            tokens if tokens > window => too_long(),
            tokens if is_for_summary(request) => {
                ScriptedReply::new().text(SUMMARY).usage(tokens, 10)
            }
            tokens => work(request).usage(tokens, 10),
        }
    })
}

/// It reads so many pages, does as `then` says, and answers.
pub(crate) fn reading_then(
    pages: u32,
    then: impl Fn(&Request) -> Option<ScriptedReply> + Send + Sync + 'static,
) -> ScriptedModel {
    let read = AtomicU32::new(0);
    within(WINDOW, move |request| match read.fetch_add(1, Ordering::Relaxed) {
        number if number < pages => ScriptedReply::new().call("read", json!({"number": number})),
        _ => then(request).unwrap_or_else(|| ScriptedReply::new().text("Off the quay.")),
    })
}

pub(crate) fn reading(pages: u32) -> ScriptedModel {
    reading_then(pages, |_| None)
}

/// A model that only talks, at about 500 tokens a reply.
pub(crate) fn talking() -> ScriptedModel {
    within(WINDOW, |_| ScriptedReply::new().text("The tide turns at six. ".repeat(90)))
}

pub(crate) fn known(script: &ScriptedModel) -> Model {
    script.model().context_window(WINDOW)
}

pub(crate) fn results(history: &History) -> Vec<String> {
    history.iter().flat_map(Message::results).map(|it| ToolResult::text(it).into()).collect()
}

pub(crate) fn pages(count: u32) -> Vec<String> {
    (0..count).map(page).collect()
}

/// The ids of stored results that the model can see, oldest first.
pub(crate) fn ids(history: &History) -> Vec<String> {
    let text = results(history).concat();
    text.match_indices("res_").map(|(at, _)| text[at..at + 16].to_owned()).collect()
}

/// Fetches with `arguments`, unless it has just fetched.
pub(crate) fn fetch(request: &Request, arguments: Value) -> Option<ScriptedReply> {
    let has_fetched =
        request.history.tool_calls().next_back().is_some_and(|it| it.name() == READER);
    (!has_fetched).then(|| ScriptedReply::new().call(READER, arguments))
}

pub(crate) fn summaries(script: &ScriptedModel) -> Vec<Request> {
    script.requests().into_iter().filter(is_for_summary).collect()
}

pub(crate) fn steps(script: &ScriptedModel) -> Vec<Request> {
    script.requests().into_iter().filter(|request| !is_for_summary(request)).collect()
}

pub(crate) fn refusals(script: &ScriptedModel) -> usize {
    script.requests().iter().filter(|request| tokens(request) > WINDOW).count()
}

pub(crate) fn compactions(events: &[Event]) -> Vec<&Event> {
    events.iter().filter(|event| matches!(event, Event::Compacted { .. })).collect()
}
