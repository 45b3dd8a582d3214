//! Finding the result of an old call, without reading all that has happened since.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use haversack_wire::{Message, Result, ToolResult};

use super::reading::Loaded;
use crate::compaction::handle_of;
use crate::machine::{Fact, Shelved};
use crate::store::{SessionId, Sessions};

impl Sessions {
    /// The results that the root run has shelved as `wanted`, by their handles. The whole journal is
    /// read only if a checkpoint does not lead to them.
    pub(crate) async fn stored_results(
        &self,
        session: &SessionId,
        wanted: &[&Shelved],
    ) -> Result<Originals> {
        let mut search = Search {
            missing: wanted.iter().map(|it| (&*it.call_id, &*it.handle)).collect(),
            found: Originals::new(),
        };
        let newest = Loaded::newest(self.store(), session).await?;
        search.look_in(&newest);
        let noted = search.missing.iter().filter_map(|(id, _)| newest.earlier_results.get(*id));
        let noted: Vec<usize> = noted.copied().collect();
        let noted = noted.iter().min().zip(noted.iter().max());
        let noted = noted.map(|(&first, &last)| (first, last.saturating_add(1)));
        for (from, to) in noted.into_iter().chain([(0, newest.first_line)]) {
            if !search.missing.is_empty() && to > 0 {
                search.look_in(&Loaded::read(self.store(), session, from, to).await?);
            }
        }
        Ok(search.found)
    }
}

/// Calls whose results are alike share a handle.
type Originals = HashMap<Arc<str>, Vec<ToolResult>>;

struct Search<'a> {
    /// The ids of calls, with handles: a program may have put another result in a call's place.
    missing: Vec<(&'a str, &'a str)>,
    found: Originals,
}

impl Search<'_> {
    fn look_in(&mut self, loaded: &Loaded) {
        for result in loaded.facts.iter().rev().flat_map(Fact::results) {
            let is_it = |&(id, handle): &(&str, &str)| {
                id == result.call_id() && *handle == *handle_of(result)
            };
            if let Some(at) = self.missing.iter().position(is_it) {
                let (_, handle) = self.missing.swap_remove(at);
                self.found.entry(handle.into()).or_default().push(result.clone());
            }
        }
    }
}

impl Loaded {
    /// Where the results are that the view and the open calls refer to.
    pub(super) fn result_lines(&self) -> BTreeMap<String, usize> {
        let calls = self.state.history().iter().flat_map(Message::tool_calls);
        let shelved = self.state.shelved().iter().map(|shelved| &*shelved.call_id);
        let wanted: HashSet<_> = calls.map(|call| call.id()).chain(shelved).collect();
        let earlier = self.earlier_results.iter().map(|(id, line)| (id.as_str(), *line));
        let facts = self.facts.iter().zip(&self.lines);
        let later = facts
            .flat_map(|(fact, line)| fact.results().into_iter().map(|it| (it.call_id(), *line)));
        let found = earlier.chain(later).filter(|(id, _)| wanted.contains(id));
        found.map(|(id, line)| (id.to_owned(), line)).collect()
    }
}
