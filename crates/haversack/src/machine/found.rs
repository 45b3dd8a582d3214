//! The deferred tools that searches have found. While a search is in the view, it says so itself.

use std::collections::HashSet;
use std::sync::Arc;

use haversack_wire::{History, Message, ToolCall, ToolResult};
use serde::Deserialize;

/// How the name of the tool that searches begins. Histories hold it, so it cannot change.
pub(crate) const SEARCH_TOOLS: &str = "search_tools";
/// No request shows more.
const MOST_KEPT: usize = 64;

/// `earlier`, with the tools of the searches that `before` has and `after` has not. The one that was
/// found or called last comes last.
pub(super) fn outliving(earlier: &[String], before: &History, after: &[Message]) -> Arc<[String]> {
    let still_shown: HashSet<String> = steps(after.iter()).flat_map(loaded_by).collect();
    let mut found = earlier.to_vec();
    for step @ (call, _) in steps(before.iter()) {
        let leaving = loaded_by(step).into_iter().filter(|name| !still_shown.contains(name));
        let called = found.iter().find(|name| *name == call.name()).cloned();
        for name in leaving.chain(called) {
            found.retain(|known| *known != name);
            found.push(name);
        }
        found.drain(..found.len().saturating_sub(MOST_KEPT));
    }
    found.into()
}

/// Each call with its result.
fn steps<'a>(
    messages: impl Iterator<Item = &'a Message> + Clone,
) -> impl Iterator<Item = (&'a ToolCall, &'a ToolResult)> {
    let pairs = messages.clone().zip(messages.skip(1));
    pairs.flat_map(|(asking, answers)| asking.tool_calls().zip(answers.results()))
}

fn loaded_by((call, result): (&ToolCall, &ToolResult)) -> Vec<String> {
    #[derive(Deserialize)]
    struct Found {
        loaded: Vec<String>,
    }

    if call.name().trim_end_matches('_') != SEARCH_TOOLS || result.is_error() {
        return Vec::new();
    }
    let found = serde_json::from_str(&result.text().to_text()).ok();
    found.map_or_else(Vec::new, |Found { loaded }| loaded.into_iter().take(MOST_KEPT).collect())
}
