//! Finding the result of an old call, without reading all that has happened since.

use std::collections::{BTreeMap, HashSet};

use haversack_wire::{Message, Result, ToolResult};

use super::reading::Loaded;
use crate::machine::{CallFact, Fact};
use crate::store::{SessionId, Sessions};

impl Sessions {
    /// The result of one of the root run's calls, as it was committed. The whole journal is read
    /// only if it is not recent, and the history has nothing of it.
    pub(crate) async fn stored_result(
        &self,
        session: &SessionId,
        call_id: &str,
    ) -> Result<Option<ToolResult>> {
        let newest = Loaded::newest(self.store(), session).await?;
        let found = newest.result(call_id);
        if found.is_some() || newest.first_line == 0 {
            return Ok(found);
        }
        let (from, to) = match newest.earlier_results.get(call_id) {
            Some(&line) => (line, line.saturating_add(1)),
            None => (0, usize::MAX),
        };
        Ok(Loaded::read(self.store(), session, from, to).await?.result(call_id))
    }
}

impl Loaded {
    /// Where the results are that the history and the open calls refer to.
    pub(super) fn result_lines(&self) -> BTreeMap<String, usize> {
        let calls = self.state.history().iter().flat_map(Message::tool_calls);
        let wanted: HashSet<_> = calls.map(|call| call.id()).collect();
        let earlier = self.earlier_results.iter().map(|(id, line)| (id.as_str(), *line));
        let facts = self.facts.iter().zip(&self.lines);
        let later = facts.flat_map(|(fact, line)| results_in(fact).map(|it| (it.call_id(), *line)));
        let found = earlier.chain(later).filter(|(id, _)| wanted.contains(id));
        found.map(|(id, line)| (id.to_owned(), line)).collect()
    }

    /// The newest, since one may have been put in another's place.
    fn result(&self, call_id: &str) -> Option<ToolResult> {
        let mut results = self.facts.iter().rev().flat_map(results_in);
        results.find(|result| result.call_id() == call_id).cloned()
    }
}

fn results_in(fact: &Fact) -> impl Iterator<Item = &ToolResult> {
    let own = match fact {
        Fact::Call { fact: CallFact::Finished(finished), .. } => {
            std::slice::from_ref(&finished.result)
        }
        Fact::Settled { corrections, .. } => corrections,
        _ => &[],
    };
    own.iter().chain(fact.messages().flat_map(Message::results))
}
