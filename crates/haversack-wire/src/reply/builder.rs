//! The one place where a reply is put together, streamed or not.

use std::collections::HashSet;
use std::fmt;

use super::{Chunk, ChunkSink, FinishReason, Reply, Usage};
use crate::error::Result;
use crate::id::unique_id;
use crate::limits::Limits;
use crate::message::{Echo, History, Message, Part, PartKind, ToolCall};
use crate::punctuation::outgrow_together;
use crate::request::Request;

/// Names a part of the reply that a [`ReplyBuilder`] is building.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartId(usize);

/// Where a [`Provider`](crate::Provider) writes its reply.
///
/// It passes each piece on to a streaming caller, enforces the [`Limits`], gives every tool call
/// unique ids, and withholds the calls of a reply that was cut short.
pub struct ReplyBuilder {
    drafts: Vec<Draft>,
    /// The part that [`ReplyBuilder::text`] and its like go on with.
    open: Option<PartId>,
    bytes: usize,
    calls: usize,
    history: History,
    new_provider_ids: HashSet<String>,
    limits: Limits,
    sink: Option<ChunkSink>,
    finish_reason: Option<FinishReason>,
    withhold_calls: bool,
    usage: Usage,
    id: Option<String>,
    model: Option<String>,
}

struct Draft {
    kind: DraftKind,
    text: String,
    echo: Option<Echo>,
}

#[derive(PartialEq)]
enum DraftKind {
    Text,
    Thought,
    Refusal,
    Call { id: String, provider_id: String, name: String },
    Whole(PartKind),
}

impl ReplyBuilder {
    /// An empty reply to `request`, to test a provider with or to wrap one.
    pub fn new(request: &Request) -> Self {
        Self::with_sink(request, None)
    }

    /// An empty reply to `request`, whose pieces also go to `sink`.
    #[doc(hidden)]
    pub fn with_sink(request: &Request, sink: Option<ChunkSink>) -> Self {
        Self {
            drafts: Vec::new(),
            open: None,
            bytes: 0,
            calls: 0,
            history: request.history.clone(),
            new_provider_ids: HashSet::new(),
            limits: request.limits,
            sink,
            finish_reason: None,
            withhold_calls: false,
            usage: Usage::default(),
            id: None,
            model: None,
        }
    }

    /// Adds text, to the last part if that is text and has not been ended.
    ///
    /// # Errors
    /// This and the other writing methods fail when the reply passes one of the [`Limits`].
    pub fn text(&mut self, text: &str) -> Result<PartId> {
        self.write(DraftKind::Text, text)
    }

    /// Adds reasoning, in the manner of [`ReplyBuilder::text`]. It may be empty.
    pub fn thought(&mut self, text: &str) -> Result<PartId> {
        self.write(DraftKind::Thought, text)
    }

    /// Adds the words of a refusal, in the manner of [`ReplyBuilder::text`].
    pub fn refusal(&mut self, text: &str) -> Result<PartId> {
        self.write(DraftKind::Refusal, text)
    }

    /// Makes the next text, thought or refusal a part of its own.
    pub fn end_part(&mut self) {
        self.open = None;
    }

    /// Begins a tool call. Its arguments follow through [`ReplyBuilder::append`].
    pub fn tool_call(&mut self, provider_id: Option<&str>, name: &str) -> Result<PartId> {
        self.calls += 1;
        if self.calls > self.limits.tool_calls {
            let limit = self.limits.tool_calls;
            return Err(Limits::exceeded(
                "the number of tool calls in a reply",
                "tool_calls",
                limit,
            ));
        }
        self.spend(name.len() + provider_id.map_or(0, str::len))?;
        let (id, provider_id) = (unique_id("call_"), self.claim_provider_id(provider_id));
        self.emit(|| Chunk::ToolCallStart { id: id.clone(), name: name.to_owned() });
        self.begin(DraftKind::Call { id, provider_id, name: name.to_owned() })
    }

    /// Adds a part that arrives whole: media, a source, or something opaque.
    pub fn part(&mut self, kind: PartKind) -> Result<PartId> {
        match &kind {
            PartKind::Text(text) => return self.text(text),
            PartKind::Thought(text) => return self.thought(text),
            PartKind::Refusal(text) => return self.refusal(text),
            PartKind::ToolCall(call) => {
                let part = self.tool_call(Some(call.provider_id()), call.name())?;
                return self.append(part, call.arguments()).map(|()| part);
            }
            PartKind::Source(source) => {
                self.spend(source.url.len() + source.title.as_ref().map_or(0, String::len))?;
                self.emit(|| Chunk::Source(source.clone()));
            }
            PartKind::Media(media) => self.spend(media.byte_len())?,
            PartKind::ToolResult(_) | PartKind::Opaque => {}
        }
        self.begin(DraftKind::Whole(kind))
    }

    /// Adds to the text, or the arguments, of an earlier part.
    pub fn append(&mut self, part: PartId, text: &str) -> Result<()> {
        self.spend(text.len())?;
        let Some(draft) = self.drafts.get_mut(part.0).filter(|_| !text.is_empty()) else {
            return Ok(());
        };
        let limit = self.limits.argument_bytes;
        if matches!(draft.kind, DraftKind::Call { .. }) && draft.text.len() + text.len() > limit {
            return Err(Limits::exceeded(
                "the size of a call's arguments",
                "argument_bytes",
                limit,
            ));
        }
        draft.text.push_str(text);
        let Some(sink) = &self.sink else { return Ok(()) };
        match &draft.kind {
            DraftKind::Text => sink(Chunk::Text(text.to_owned())),
            DraftKind::Thought => sink(Chunk::Thought(text.to_owned())),
            DraftKind::Call { id, .. } => {
                sink(Chunk::ToolCallDelta { id: id.clone(), arguments: text.to_owned() });
            }
            DraftKind::Refusal | DraftKind::Whole(_) => {}
        }
        Ok(())
    }

    /// Makes `whole` the text of `part`, of which the deltas so far were a preview.
    pub(crate) fn settle(&mut self, part: PartId, whole: &str) -> Result<()> {
        let Some(draft) = self.drafts.get_mut(part.0) else { return Ok(()) };
        if let Some(rest) = whole.strip_prefix(draft.text.as_str()) {
            return self.append(part, rest);
        }
        // What was streamed cannot be taken back, and must not be said twice.
        draft.text.clear();
        let sink = self.sink.take();
        let result = self.append(part, whole);
        self.sink = sink;
        result
    }

    /// Leaves `part` out of the reply.
    pub(crate) fn discard(&mut self, part: PartId) {
        if let Some(draft) = self.drafts.get_mut(part.0) {
            *draft = Draft { kind: DraftKind::Text, text: String::new(), echo: None };
        }
    }

    /// Attaches what the provider must see again with `part`.
    pub fn set_echo(&mut self, part: PartId, echo: Echo) -> Result<()> {
        self.spend(echo.data().len())?;
        if let Some(draft) = self.drafts.get_mut(part.0) {
            draft.echo = Some(echo);
        }
        Ok(())
    }

    /// The text, or the arguments, of `part` so far.
    pub(crate) fn written(&self, part: PartId) -> &str {
        self.drafts.get(part.0).map_or("", |draft| &draft.text)
    }

    /// Says why the model stopped. [`FinishReason::Stop`] is assumed, and becomes
    /// [`FinishReason::ToolCalls`] when there are calls.
    pub fn set_finish_reason(&mut self, reason: FinishReason) {
        self.finish_reason = Some(reason);
    }

    /// Keeps this reply's tool calls from being run, as a token limit or a refusal does by itself.
    pub fn withhold_tool_calls(&mut self) {
        self.withhold_calls = true;
    }

    /// The reply's usage, to be filled in.
    pub fn usage_mut(&mut self) -> &mut Usage {
        &mut self.usage
    }

    /// Sets [`Reply::id`].
    pub fn set_id(&mut self, id: &str) {
        self.id = Some(id.to_owned());
    }

    /// Sets [`Reply::model`].
    pub fn set_model(&mut self, model: &str) {
        self.model = Some(model.to_owned());
    }

    /// A reply's calls run side by side, so their parsed arguments share the room. A call that is
    /// too large by itself is never parsed, and gets a failed result.
    pub(crate) fn check_arguments(&self) -> Result<()> {
        let calls = self.drafts.iter().filter(|draft| matches!(draft.kind, DraftKind::Call { .. }));
        let room = self.limits.parsed_answer_bytes();
        if outgrow_together(calls.map(|draft| &*draft.text), room) {
            let what = "the size of all calls' arguments once parsed";
            return Err(Limits::exceeded(what, "reply_bytes", room));
        }
        Ok(())
    }

    /// The finished reply.
    pub fn build(mut self) -> Reply {
        let reason = self.finish_reason.take().unwrap_or(FinishReason::Stop);
        let withhold = self.withhold_calls
            || matches!(reason, FinishReason::MaxTokens | FinishReason::Refusal);
        let drafts = std::mem::take(&mut self.drafts);
        let parts: Vec<Part> =
            drafts.into_iter().filter_map(|draft| draft.finish(withhold)).collect();
        let mut reply = Reply::new(Message::assistant(parts));
        for call in reply.message.tool_calls() {
            self.emit(|| Chunk::ToolCall(call.clone()));
        }
        if !matches!(reason, FinishReason::Stop | FinishReason::ToolCalls) {
            reply.finish_reason = reason;
        }
        Reply { usage: self.usage, id: self.id, model: self.model, ..reply }
    }

    fn write(&mut self, kind: DraftKind, text: &str) -> Result<PartId> {
        let part = match self.open.filter(|open| self.drafts[open.0].kind == kind) {
            Some(open) => open,
            None => self.begin(kind)?,
        };
        self.open = Some(part);
        self.append(part, text).map(|()| part)
    }

    fn begin(&mut self, kind: DraftKind) -> Result<PartId> {
        self.spend(size_of::<Draft>())?;
        self.open = None;
        self.drafts.push(Draft { kind, text: String::new(), echo: None });
        Ok(PartId(self.drafts.len() - 1))
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > self.limits.reply_bytes {
            return Err(Limits::exceeded(
                "the size of the reply",
                "reply_bytes",
                self.limits.reply_bytes,
            ));
        }
        Ok(())
    }

    fn emit(&self, chunk: impl FnOnce() -> Chunk) {
        if let Some(sink) = &self.sink {
            sink(chunk());
        }
    }

    /// The provider's id if it is new to the conversation. Otherwise one that depends only on the
    /// history, so that a replayed run sends the same bytes, in a form that every provider takes.
    fn claim_provider_id(&mut self, given: Option<&str>) -> String {
        let is_free = |id: &str| {
            !id.is_empty()
                && !self.new_provider_ids.contains(id)
                && self.history.tool_calls().all(|call| call.provider_id() != id)
        };
        let id = given.filter(|id| is_free(id)).map(str::to_owned).unwrap_or_else(|| {
            let first = self.history.tool_calls().count() + self.calls;
            (first..).map(|n| format!("c{n:08}")).find(|id| is_free(id)).unwrap_or_default()
        });
        self.new_provider_ids.insert(id.clone());
        id
    }
}

impl Draft {
    fn finish(self, withhold_calls: bool) -> Option<Part> {
        let kind = match self.kind {
            DraftKind::Text | DraftKind::Refusal if self.text.is_empty() && self.echo.is_none() => {
                return None;
            }
            DraftKind::Call { .. } if withhold_calls => return None,
            DraftKind::Text => PartKind::Text(self.text.into()),
            DraftKind::Thought => PartKind::Thought(self.text.into()),
            DraftKind::Refusal => PartKind::Refusal(self.text.into()),
            DraftKind::Call { id, provider_id, name } => {
                let absent = matches!(self.text.trim(), "" | "null");
                let arguments = if absent { "{}".into() } else { self.text.into() };
                PartKind::ToolCall(ToolCall::with_ids(id, provider_id, name, arguments))
            }
            DraftKind::Whole(kind) => kind,
        };
        Some(Part::from(kind).with_echo(self.echo))
    }
}

impl fmt::Debug for ReplyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyBuilder").field("parts", &self.drafts.len()).finish_non_exhaustive()
    }
}
