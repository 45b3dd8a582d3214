//! Finding the result of an old call, without reading all that has happened since.

use std::collections::{BTreeMap, HashSet};

use haversack_wire::{Message, Result, ToolResult};

use super::reading::Loaded;
use crate::compaction::handle_of;
use crate::machine::{Fact, Shelved};
use crate::store::{SessionId, Sessions};

impl Sessions {
    /// The result that the root run has shelved as `wanted`. The whole journal is read only if a
    /// checkpoint does not lead to it.
    pub(crate) async fn stored_result(
        &self,
        session: &SessionId,
        wanted: &Shelved,
    ) -> Result<Option<ToolResult>> {
        let newest = Loaded::newest(self.store(), session).await?;
        let noted = newest.earlier_results.get(&*wanted.call_id);
        let noted = noted.map(|&line| (line, line.saturating_add(1)));
        let mut found = newest.result(wanted);
        for (from, to) in noted.into_iter().chain([(0, newest.first_line)]) {
            if found.is_none() && to > 0 {
                found = Loaded::read(self.store(), session, from, to).await?.result(wanted);
            }
        }
        Ok(found)
    }
}

impl Loaded {
    fn result(&self, wanted: &Shelved) -> Option<ToolResult> {
        // A program may have put another result in a call's place.
        let is_it =
            |it: &&ToolResult| *wanted.call_id == *it.call_id() && *wanted.handle == *handle_of(it);
        self.facts.iter().rev().flat_map(Fact::results).find(is_it).cloned()
    }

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
