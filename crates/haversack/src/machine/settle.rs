//! How the results of a reply's calls join the history.

use haversack_wire::{Content, History, Message, ToolResult};

use super::calls::{OpenCall, OpenCalls};
use super::fact::{Fact, Finished};
use super::splice::Splice;
use super::state::{Last, RunState};
use super::steering::Edit;

impl RunState {
    /// The fact that settles the open calls. It says what came of their trims rather than how to
    /// trim, so that a journal reads the same whatever a later release counts as a token.
    pub(crate) fn settlement(&self) -> Fact {
        let Some(open) = &self.open else {
            return Fact::Settled { history: None, corrections: Vec::new() };
        };
        let mut edits = open.calls().iter().flat_map(edits_in_force).peekable();
        let history = edits.peek().is_some().then(|| {
            let mut trial = self.clone();
            for edit in edits.filter(|edit| edit.rewrites_history()) {
                trial.steer(&edit.spelled_out(Some(open.base())), None);
            }
            Splice::between(&self.history, &trial.history)
        });
        Fact::Settled { history: history.flatten(), corrections: self.corrections(open) }
    }

    /// The results that the model must be told in other words than their calls' own.
    pub(crate) fn corrections(&self, open: &OpenCalls) -> Vec<ToolResult> {
        let mut first = self.transfer.as_ref();
        let mut corrections = Vec::new();
        for call in open.calls() {
            let Some(Finished { result, is_handoff, .. }) = call.finished() else { continue };
            for edit in edits_in_force(call) {
                let Edit::Transfer(asked) = edit else { continue };
                let first = *first.get_or_insert(asked);
                if asked != first && *is_handoff {
                    let told = format!(
                        "Not transferred: the conversation went to `{first}`, which was asked for first."
                    );
                    corrections.push(ToolResult::failed(&call.call, told));
                }
            }
            if call.is_edited {
                corrections.push(with_edited_arguments(call, result));
            }
        }
        corrections
    }

    pub(super) fn settle(&mut self, history: Option<&Splice>, corrections: &[ToolResult]) {
        let Some(open) = self.open.take() else { return };
        self.count(&open.tally());
        if let Some(splice) = history {
            self.history = splice.applied_to(&self.history);
            self.forget_what_left();
        }
        let results = Message::tool_results(open.calls().iter().map(|call| {
            let own = call.finished().map(|finished| &finished.result);
            for edit in edits_in_force(call).filter(|edit| !edit.rewrites_history()) {
                self.steer(edit, own);
            }
            let corrected = corrections.iter().find(|result| result.call_id() == call.call.id());
            let cancelled = || ToolResult::failed(&call.call, "The call was cancelled.");
            corrected.or(own).cloned().unwrap_or_else(cancelled)
        }));
        self.keep_settled(&open);
        // Its hold on the history would make the push copy that.
        drop(open);
        self.history.push(results);
        self.last = Last::Prompt;
        self.is_unreviewed = true;
    }

    /// The history with a result for every call. `missing` gives those that there are not.
    pub(crate) fn valid_history(&self, missing: impl Fn(&OpenCall) -> ToolResult) -> History {
        let mut history = self.history.clone();
        if let Some(open) = &self.open {
            history.push(Message::tool_results(open.calls().iter().map(|call| {
                call.finished().map_or_else(|| missing(call), |finished| finished.result.clone())
            })));
        }
        history
    }
}

/// What a finished call asked for. If it was failed after it ran, it neither answers nor hands over.
fn edits_in_force(call: &OpenCall) -> impl Iterator<Item = &Edit> {
    call.finished().into_iter().flat_map(|finished| {
        let has_failed = finished.result.is_error();
        finished.edits.iter().filter(move |edit| match edit {
            Edit::Answer => !has_failed,
            Edit::Transfer(_) => !(has_failed && finished.is_handoff),
            _ => true,
        })
    })
}

/// The history keeps the call as the model wrote it, so the result must say what really ran.
fn with_edited_arguments(call: &OpenCall, result: &ToolResult) -> ToolResult {
    let arguments = call.as_it_runs().arguments();
    let note = format!("(A reviewer changed the arguments to {arguments}.)");
    let parts = result.content().clone().into_parts();
    let content = parts.into_iter().fold(Content::from(note), Content::with);
    match result.is_error() {
        true => ToolResult::failed(&call.call, content),
        false => ToolResult::new(&call.call, content),
    }
}
