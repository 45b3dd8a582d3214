//! The tool calls of a reply that is being built: their ids, their names and their copies.

use std::collections::HashMap;

use super::builder::{PartId, ReplyBuilder};
use super::draft::{CallDraft, Draft, DraftKind};
use super::{Chunk, arguments, name};
use crate::error::Result;
use crate::id::unique_id;
use crate::limits::Limits;
use crate::punctuation::outgrow_together;

impl ReplyBuilder {
    /// Begins a tool call. Its arguments follow through [`ReplyBuilder::append`].
    ///
    /// A call with the id, the name and the arguments of an earlier one in this reply is that call
    /// sent again, and is left out; so is one without arguments beside one that has some.
    /// The name of an offered tool is freed of marks of the model's
    /// chat format, as in `pay<|channel|>commentary` or `functions.pay`.
    pub fn tool_call(&mut self, provider_id: Option<&str>, name: &str) -> Result<PartId> {
        let namesake = provider_id.and_then(|id| self.first_call_with(id));
        self.begin_call(provider_id, name, namesake)
    }

    /// Begins a call without an id, which is left out if it turns out to equal `earlier`.
    pub(crate) fn tool_call_like(&mut self, earlier: PartId, name: &str) -> Result<PartId> {
        let first = self.call(earlier).and_then(|call| call.namesake).unwrap_or(earlier);
        self.begin_call(None, name, Some(first))
    }

    /// Whether the arguments of `part` have come to the end of an object.
    pub(crate) fn has_whole_arguments(&self, part: PartId) -> bool {
        self.call(part).is_some_and(|call| call.progress.is_closed())
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.drafts.iter().any(|draft| draft.call().is_some())
    }

    /// A reply's calls run side by side, so their parsed arguments share the room. A call that is
    /// too large by itself is never parsed, and gets a failed result.
    pub(crate) fn check_arguments(&self) -> Result<()> {
        let calls = self.drafts.iter().filter(|draft| draft.call().is_some());
        let room = self.limits.parsed_answer_bytes();
        if outgrow_together(calls.map(|draft| &*draft.text), room) {
            let what = "the size of all calls' arguments once parsed";
            return Err(Limits::exceeded(what, "reply_bytes", room));
        }
        Ok(())
    }

    /// Leaves out the calls that were sent again, and tells a stream of those that only seemed so.
    pub(super) fn drop_copies(&mut self) {
        if self.drafts.iter().filter_map(Draft::call).all(|call| call.namesake.is_none()) {
            return;
        }
        self.compare_namesakes();
    }

    #[cold]
    fn compare_namesakes(&mut self) {
        self.fill_placeholders();
        let mut originals = HashMap::new();
        let mut copies = Vec::new();
        for (index, draft) in self.drafts.iter().enumerate() {
            let Some(call) = draft.call() else { continue };
            let first = call.namesake.unwrap_or(PartId(index));
            let meaning = arguments::meaning(arguments::once(&draft.text));
            let is_bare_heading = is_placeholder(draft)
                && self.call(first).is_some_and(|first| first.name == call.name);
            let original = match is_bare_heading && call.namesake.is_some() {
                true => first.0,
                false => *originals.entry((first.0, &call.name, meaning)).or_insert(index),
            };
            if original != index {
                copies.push((index, original));
            } else if call.namesake.is_some() {
                let id = || call.id.clone();
                self.emit(|| Chunk::ToolCallStart { id: id(), name: call.name.clone() });
                let arguments = || arguments::once(&draft.text).to_owned();
                self.emit(|| Chunk::ToolCallDelta { id: id(), arguments: arguments() });
            }
        }
        for (copy, original) in copies {
            let echo = self.drafts[copy].echo.take();
            self.discard(PartId(copy));
            if self.drafts[original].echo.is_none() {
                self.drafts[original].echo = echo;
            }
        }
    }

    /// Gives a call that was announced without arguments those of its first copy that has any.
    fn fill_placeholders(&mut self) {
        for index in 0..self.drafts.len() {
            let draft = &self.drafts[index];
            let Some((call, first)) = draft.call().and_then(|it| Some((it, it.namesake?))) else {
                continue;
            };
            let Some(heading) = self.call(first).filter(|it| it.name == call.name) else {
                continue;
            };
            if is_placeholder(&self.drafts[first.0]) && !is_placeholder(draft) {
                let text = arguments::once(&draft.text).to_owned();
                self.emit(|| Chunk::ToolCallDelta {
                    id: heading.id.clone(),
                    arguments: text.clone(),
                });
                self.drafts[first.0].text = text;
            }
        }
    }

    fn call(&self, part: PartId) -> Option<&CallDraft> {
        self.drafts.get(part.0)?.call()
    }

    fn begin_call(
        &mut self,
        given_id: Option<&str>,
        name: &str,
        namesake: Option<PartId>,
    ) -> Result<PartId> {
        self.calls += 1;
        if self.calls > self.limits.tool_calls {
            let what = "the number of tool calls in a reply";
            return Err(Limits::exceeded(what, "tool_calls", self.limits.tool_calls));
        }
        self.spend(name.len() + given_id.map_or(0, str::len))?;
        let name = name::meant(name, &self.tools).to_owned();
        let id = unique_id("call_");
        let provider_id = self.claim_provider_id(given_id.filter(|id| !id.is_empty()));
        if namesake.is_none() {
            self.emit(|| Chunk::ToolCallStart { id: id.clone(), name: name.clone() });
        }
        let progress = arguments::Progress::default();
        self.begin(DraftKind::Call(CallDraft { id, provider_id, name, progress, namesake }))
    }

    /// The provider's id if it is new to the conversation. Otherwise one that depends only on the
    /// history, so that a replayed run sends the same bytes, in a form that every provider takes.
    fn claim_provider_id(&mut self, given: Option<&str>) -> String {
        let is_free = |id: &str| {
            self.first_call_with(id).is_none()
                && self.history.tool_calls().all(|call| call.provider_id() != id)
        };
        let id = given.filter(|id| is_free(id)).map(str::to_owned).unwrap_or_else(|| {
            let first = self.history.tool_calls().count() + self.calls;
            (first..).map(|n| format!("c{n:08}")).find(|id| is_free(id)).unwrap_or_default()
        });
        let part = PartId(self.drafts.len());
        self.calls_by_id.push((id.clone(), part));
        if let Some(given) = given.filter(|given| self.first_call_with(given).is_none()) {
            self.calls_by_id.push((given.to_owned(), part));
        }
        id
    }

    fn first_call_with(&self, id: &str) -> Option<PartId> {
        self.calls_by_id.iter().find_map(|(known, part)| (known == id).then_some(*part))
    }
}

fn is_placeholder(call: &Draft) -> bool {
    arguments::meaning(arguments::once(&call.text)) == "{}"
}
