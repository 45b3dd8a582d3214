//! What a program's own changes to the history mean once that is compacted. They are meant for the
//! record, so no note or summary hides anything from them, or brings back what they took out.

use std::collections::HashMap;
use std::sync::Arc;

use haversack_wire::{History, Message, Role, ToolResult, Trim};
use serde::{Deserialize, Serialize};

use super::state::{RunState, without_open_reply};
use super::view::{StandIns, leading_system, summary_end, summary_text, with_results};

/// How much of the record something is, as trims count it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Extent {
    messages: usize,
    tokens: usize,
}

impl Extent {
    pub(super) fn less(self, other: Self) -> Self {
        Self {
            messages: self.messages.saturating_sub(other.messages),
            tokens: self.tokens.saturating_sub(other.tokens),
        }
    }
}

impl RunState {
    /// The history, with all that the state keeps of what its notes and its summary stand for.
    pub(crate) fn whole_history(&self) -> History {
        self.whole(&self.history)
    }

    /// The view of `changed`, which a program has made of the [whole history](Self::whole_history).
    /// What it has left as it was stays compacted, so that no summary is paid for again.
    pub(crate) fn view_of(&self, changed: History) -> History {
        let Some(shelf) = &self.shelf else { return changed };
        let mut view = Vec::new();
        let mut rest = 0;
        if shelf.earlier.is_some() {
            let front: History =
                self.history.iter().take(summary_end(&self.history)).cloned().collect();
            let whole = self.whole(&front);
            let covered = whole.iter().skip(leading_system(&whole));
            let system = leading_system(&changed);
            if covered.clone().eq(changed.iter().skip(system).take(covered.len())) {
                view.extend(changed.iter().take(system).cloned());
                view.extend(front.iter().skip(leading_system(&front)).cloned());
                rest = system + covered.len();
            }
        }
        let shelved: HashMap<&str, _> = shelf.results.iter().map(|it| (&*it.call_id, it)).collect();
        let stand_in = |result: &ToolResult| {
            let shelved = shelved.get(result.call_id())?;
            shelved.stand_in.clone().filter(|_| shelved.original.as_ref() == Some(result))
        };
        // The view's own message where it can be, so that the journal does not get it again.
        let own = self.history.iter().filter_map(|it| Some((it.results().next()?.call_id(), it)));
        let own: HashMap<&str, &Message> = own.collect();
        for message in changed.iter().skip(rest) {
            let noted = with_results(message, stand_in);
            let same = message.results().next().and_then(|it| own.get(it.call_id()).copied());
            view.push(same.filter(|it| **it == noted).cloned().unwrap_or(noted));
        }
        view.into()
    }

    /// Whether only the journal has some of what the notes and the summary stand for.
    pub(crate) fn lacks_originals(&self) -> bool {
        self.shelf.as_ref().is_some_and(|shelf| {
            shelf.results.iter().any(|shelved| shelved.original.is_none())
                || (shelf.earlier.is_none() && summary_end(&self.history) > 0)
        })
    }

    /// Keeps all that from now on, out of the `record` of its session.
    pub(crate) fn keep_originals(&mut self, record: &History) {
        let Some(shelf) = self.shelf.as_mut().map(Arc::make_mut) else { return };
        let results = record.iter().flat_map(Message::results);
        let results: HashMap<&str, &ToolResult> = results.map(|it| (it.call_id(), it)).collect();
        for shelved in shelf.results.iter_mut().filter(|shelved| shelved.original.is_none()) {
            shelved.original = results.get(&*shelved.call_id).copied().cloned();
        }
        // The store may not have heard yet that the program has dropped or changed the summary.
        let is_current = |view: &History| {
            summary_end(&self.history) > 0 && summary_text(view) == summary_text(&self.history)
        };
        if let Some(view) = record.view().filter(is_current) {
            let covered = record.len().saturating_sub(view.len() - summary_end(&view));
            let earlier = record.iter().take(covered).skip(leading_system(record));
            shelf.earlier.get_or_insert_with(|| earlier.cloned().collect());
        }
    }

    /// The view after `trim`. A note counts as its result, and a summary stays only if all fits that
    /// it stands for.
    pub(super) fn trimmed(&self, trim: Trim) -> History {
        let (count, budget) = match trim {
            // The reply being served stays whole, so its text must not be kept a second time.
            Trim::ToolTraffic => {
                return self.view_of(without_open_reply(&self.whole_history()).trimmed(trim));
            }
            _ if self.shelf.is_none() => return self.history.trimmed(trim),
            Trim::Messages(most) => (self.extent().messages, most),
            Trim::Tokens(most) => (self.extent().tokens, most),
            _ => return self.history.trimmed(trim),
        };
        if count <= budget {
            return self.history.clone();
        }
        let said: History = self.history.iter().filter(|it| !it.is_summary()).cloned().collect();
        let stand_ins = self.stand_ins();
        match trim {
            Trim::Tokens(most) => said.trimmed_by(most, |it| tokens_in_record(it, &stand_ins)),
            _ => said.trimmed(trim),
        }
    }

    /// That of the whole record.
    pub(super) fn extent(&self) -> Extent {
        let behind = self.shelf.as_ref().map(|shelf| shelf.behind).unwrap_or_default();
        let stand_ins = self.stand_ins();
        let said = self.history.iter().filter(|message| !message.is_summary());
        said.fold(behind, |extent, message| Extent {
            messages: extent.messages + usize::from(message.role() != Role::System),
            tokens: extent.tokens + tokens_in_record(message, &stand_ins),
        })
    }

    /// The program has rewritten the history. What it took out or changed is gone for the model too,
    /// and it may have had no say in the results behind a summary.
    pub(super) fn forget_what_left(&mut self) {
        self.counted = None;
        let Some(shelf) = self.shelf.as_mut().map(Arc::make_mut) else { return };
        let results = self.history.iter().flat_map(Message::results);
        shelf.hide_all_but(results);
        shelf.results.retain(|shelved| shelved.stand_in.is_some());
        if summary_end(&self.history) == 0 {
            shelf.earlier = None;
            shelf.behind = Extent::default();
        }
    }
}

fn tokens_in_record(message: &Message, stand_ins: &StandIns<'_>) -> usize {
    let shelved = message.results().filter_map(|result| stand_ins.get(result));
    message.estimated_tokens() + shelved.map(|it| it.tokens_saved).sum::<usize>()
}
