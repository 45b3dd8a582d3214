//! Tools that a model is shown only once it has found them.
//!
//! The search is always the program's own tool, so a history reads the same whoever wrote it. A
//! provider with a form for deferred tools gets that, and puts each definition where it was found,
//! which leaves the cached start of the request alone. Any other is offered what has been found.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::{Request, ToolChoice, ToolSpec, Visibility};
use crate::message::{ToolCall, ToolResult};
use crate::provider::Provider;

/// Without a bound, a long session would end up with more tools than its provider takes.
const MOST_FOUND: usize = 64;
/// What OpenAI and Groq take in one request.
const MOST_TOOLS: usize = 128;
/// What one search finds is offered beside any number of other tools.
const FEWEST_FOUND: usize = 10;
const MOST_NAMED: usize = 200;

/// A request's search tool, and the tools that only its results show.
pub(crate) struct Search<'a> {
    pub(crate) tool: &'a ToolSpec,
    deferred: HashMap<&'a str, &'a ToolSpec>,
}

impl<'a> Search<'a> {
    pub(crate) fn of(request: &'a Request) -> Option<Self> {
        let tool = request.search_tool()?;
        Some(Self { tool, deferred: request.deferred_tools().map(|it| (it.name(), it)).collect() })
    }

    pub(crate) fn defers(&self, name: &str) -> bool {
        self.deferred.contains_key(name)
    }

    /// The deferred tools that `result` shows. `None` unless `call` is a search that succeeded, or
    /// if the model has all that it found already: an empty list would say that there is no such tool.
    pub(crate) fn found(&self, call: &ToolCall, result: &ToolResult) -> Option<Vec<&'a ToolSpec>> {
        #[derive(Deserialize)]
        struct Found {
            loaded: Vec<String>,
        }

        if call.name() != self.tool.name() || result.is_error() {
            return None;
        }
        let Found { loaded } = serde_json::from_str(&result.text().to_text()).ok()?;
        let mut seen = HashSet::new();
        let tools = loaded.iter().filter_map(|name| self.deferred.get(name.as_str()).copied());
        let tools: Vec<_> = tools.filter(|tool| seen.insert(tool.name())).collect();
        (loaded.is_empty() || !tools.is_empty()).then_some(tools)
    }
}

impl Request {
    pub(crate) fn search_tool(&self) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.visibility() == Visibility::Search)
    }

    fn deferred_tools(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().filter(|tool| tool.visibility() == Visibility::Deferred)
    }

    pub(crate) fn defers_tools(&self) -> bool {
        self.tools.iter().any(|tool| tool.visibility() != Visibility::Shown)
    }

    /// The request as `provider` is to see it, if it has deferred tools. A search and deferred tools
    /// stay what they are only for a provider that has a form for them.
    pub(crate) fn with_found_tools(&self, provider: &dyn Provider) -> Option<Box<Self>> {
        if !self.defers_tools() {
            return None;
        }
        let forced = match &self.params.tool_choice {
            Some(ToolChoice::Tool(name)) => Some(name.as_str()),
            _ => None,
        };
        let search = Search::of(self);
        let is_native = search.as_ref().is_some_and(|search| forced != Some(search.tool.name()))
            && !self.forgoes_tool_search
            && provider.capabilities(self).tool_search;
        let wanted = self.wanted_tools(search.as_ref(), is_native).into_iter().chain(forced);
        let shown = self.newest_deferred(wanted);
        let tools = self.tools.iter().filter_map(|tool| match tool.visibility() {
            Visibility::Deferred if shown.contains(tool.name()) => {
                Some(tool.clone().with_visibility(Visibility::Shown))
            }
            _ if is_native => Some(tool.clone()),
            Visibility::Deferred => None,
            _ => Some(tool.clone().with_visibility(Visibility::Shown)),
        });
        let mut lowered = Box::new(Self { tools: tools.collect(), ..self.clone() });
        if search.is_some_and(|search| !search.deferred.is_empty()) {
            lowered.instruct(&self.catalogue());
        }
        Some(lowered)
    }

    /// The tools that the model knows of, and that nothing in the history will show it. Oldest first.
    fn wanted_tools<'a>(&'a self, search: Option<&Search<'a>>, is_native: bool) -> Vec<&'a str> {
        let mut wanted: Vec<&str> = self.found_tools.iter().map(String::as_str).collect();
        let mut in_results = HashSet::new();
        for (index, message) in self.history.iter().enumerate() {
            let called = message.tool_calls().map(ToolCall::name);
            wanted.extend(called.filter(|name| !in_results.contains(name)));
            let results = self.history.get(index + 1).into_iter().flat_map(|next| next.results());
            let answered = message.tool_calls().zip(results);
            let found = answered.filter_map(|(call, result)| search?.found(call, result));
            let names = found.flatten().map(ToolSpec::name);
            if is_native { in_results.extend(names) } else { wanted.extend(names) }
        }
        wanted
    }

    fn newest_deferred<'a>(
        &self,
        names: impl DoubleEndedIterator<Item = &'a str>,
    ) -> HashSet<&'a str> {
        let mut deferred: HashSet<&str> = self.deferred_tools().map(ToolSpec::name).collect();
        // One place is kept for the tool that takes a typed answer.
        let room = MOST_TOOLS.saturating_sub(self.tools.len() - deferred.len() + 1);
        let newest = names.rev().filter(|name| deferred.remove(*name));
        newest.take(room.clamp(FEWEST_FOUND, MOST_FOUND)).collect()
    }

    /// A model that does not know what there is to find seldom searches. The text does not depend
    /// on what has been found, so it stays cached.
    fn catalogue(&self) -> String {
        let all: Vec<&str> = self.deferred_tools().map(ToolSpec::name).collect();
        let count = all.len().min(MOST_NAMED);
        let named: Vec<&str> = (0..count).map(|place| all[place * all.len() / count]).collect();
        let which = if count < all.len() { "Among them are" } else { "They are" };
        format!(
            "There are {} more tools, which you must load with your tool search before you call \
             them. Search before you say that you cannot do something. {which}: {}.",
            all.len(),
            named.join(", ")
        )
    }
}
