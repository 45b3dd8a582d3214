//! Finding the result of an old call, without reading all that has happened since.

use std::collections::{BTreeMap, HashSet};

use haversack_wire::{Message, Result, ToolResult};

use super::reading::Loaded;
use crate::machine::Fact;
use crate::store::{SessionId, Sessions};

impl Sessions {
    /// The result of one of the root run's calls that `is_it`: another may have been put in its place.
    /// The whole journal is read only if a checkpoint does not lead to it.
    pub(crate) async fn stored_result(
        &self,
        session: &SessionId,
        call_id: &str,
        is_it: impl Fn(&ToolResult) -> bool,
    ) -> Result<Option<ToolResult>> {
        let find = |loaded: &Loaded| {
            let mut results = loaded.facts.iter().rev().flat_map(Fact::results);
            results.find(|result| result.call_id() == call_id && is_it(result)).cloned()
        };
        let newest = Loaded::newest(self.store(), session).await?;
        let mut found = find(&newest);
        let noted = newest.earlier_results.get(call_id).map(|&line| (line, line.saturating_add(1)));
        for (from, to) in noted.into_iter().chain([(0, newest.first_line)]) {
            if found.is_none() && to > 0 {
                found = find(&Loaded::read(self.store(), session, from, to).await?);
            }
        }
        Ok(found)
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
