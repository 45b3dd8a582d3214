//! The one place where a reply is put together, streamed or not.

use std::fmt;
use std::sync::Arc;

use super::arguments::Progress;
use super::draft::{CallDraft, Draft, DraftKind};
use super::{Chunk, ChunkSink, FinishReason, RawReply, Reply, Usage};
use crate::error::Result;
use crate::limits::Limits;
use crate::message::{Echo, History, Message, PartKind};
use crate::money::{Tier, Usd};
use crate::request::{Request, ToolSpec};

/// Names a part of the reply that a [`ReplyBuilder`] is building.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartId(pub(super) usize);

impl PartId {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

/// Where a [`Provider`](crate::Provider) writes its reply.
///
/// It passes each piece on to a streaming caller, enforces the [`Limits`], gives every tool call
/// unique ids, and withholds the calls of a reply that was cut short.
pub struct ReplyBuilder {
    pub(super) drafts: Vec<Draft>,
    /// The part that [`ReplyBuilder::text`] and its like go on with.
    open: Option<PartId>,
    bytes: usize,
    pub(super) calls: usize,
    pub(super) history: History,
    pub(super) tools: Arc<[ToolSpec]>,
    /// The first call under each id, as it was given and as it is sent back.
    pub(super) calls_by_id: Vec<(String, PartId)>,
    pub(super) limits: Limits,
    sink: Option<ChunkSink>,
    finish_reason: Option<FinishReason>,
    withhold_calls: bool,
    usage: Usage,
    pub(crate) stated_cost: Option<Usd>,
    pub(crate) tier: Option<Tier>,
    id: Option<String>,
    model: Option<String>,
    raw: Option<RawReply>,
}

impl ReplyBuilder {
    /// An empty reply to `request`, to test a provider with or to wrap one.
    pub fn new(request: &Request) -> Self {
        Self::with_sink(request, None)
    }

    /// An empty reply to `request`, whose pieces also go to `sink`.
    pub fn with_sink(request: &Request, sink: Option<ChunkSink>) -> Self {
        Self {
            drafts: Vec::new(),
            open: None,
            bytes: 0,
            calls: 0,
            history: request.history.clone(),
            tools: request.tools.clone(),
            calls_by_id: Vec::new(),
            limits: request.limits,
            sink,
            finish_reason: None,
            withhold_calls: false,
            usage: Usage::default(),
            stated_cost: None,
            tier: None,
            id: None,
            model: None,
            raw: None,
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

    /// Adds a part that arrives whole: media, a source, a citation, or something opaque.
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
            PartKind::Citation(citation) => {
                self.spend(citation.byte_len())?;
                self.emit(|| Chunk::Citation(citation.clone()));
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
        if draft.call().is_some() && draft.text.len() + text.len() > limit {
            return Err(Limits::exceeded(
                "the size of a call's arguments",
                "argument_bytes",
                limit,
            ));
        }
        draft.text.push_str(text);
        let text = match &mut draft.kind {
            DraftKind::Call(call) => call.progress.read(text),
            _ => text,
        };
        let Some(sink) = &self.sink else { return Ok(()) };
        match &draft.kind {
            DraftKind::Text => sink(Chunk::Text(text.to_owned())),
            DraftKind::Thought => sink(Chunk::Thought(text.to_owned())),
            DraftKind::Call(CallDraft { id, namesake: None, .. }) if !text.is_empty() => {
                sink(Chunk::ToolCallDelta { id: id.clone(), arguments: text.to_owned() });
            }
            DraftKind::Call(_) | DraftKind::Refusal | DraftKind::Whole(_) => {}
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
        if let DraftKind::Call(call) = &mut draft.kind {
            call.progress = Progress::default();
        }
        let sink = self.sink.take();
        let result = self.append(part, whole);
        self.sink = sink;
        result
    }

    /// Leaves `part` out of the reply.
    pub(crate) fn discard(&mut self, part: PartId) {
        if let Some(draft) = self.drafts.get_mut(part.0) {
            *draft = Draft::new(DraftKind::Text);
        }
    }

    /// Makes a thought of `part`, a text that has turned out to be no part of the answer.
    pub(crate) fn set_aside(&mut self, part: PartId) {
        if let Some(draft) = self.drafts.get_mut(part.0) {
            draft.kind = DraftKind::Thought;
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

    /// Says what the provider charges for the reply, which then counts in place of a listed price.
    pub fn set_cost(&mut self, cost: Usd) {
        self.stated_cost = Some(cost);
    }

    /// What [`set_cost`](Self::set_cost) has said, for a provider that wraps another.
    pub fn cost(&self) -> Option<Usd> {
        self.stated_cost
    }

    /// Whether the provider has written the reply to its end, and counted it.
    pub(crate) fn has_ended_with_usage(&self) -> bool {
        self.finish_reason.is_some() && self.usage.output_tokens > 0
    }

    /// Sets [`Reply::id`].
    pub fn set_id(&mut self, id: &str) {
        self.id = Some(id.to_owned());
    }

    /// Sets [`Reply::model`].
    pub fn set_model(&mut self, model: &str) {
        self.model = Some(model.to_owned());
    }

    /// Sets [`Reply::raw`].
    pub fn set_raw(&mut self, raw: RawReply) {
        self.raw = Some(raw);
    }

    /// The parts that make up the reply's text, in order.
    pub(crate) fn texts(&self) -> impl Iterator<Item = (PartId, &str)> {
        let texts = self.drafts.iter().enumerate().filter(|(_, it)| it.kind == DraftKind::Text);
        texts.map(|(index, draft)| (PartId(index), draft.text.as_str()))
    }

    pub(crate) fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    pub(crate) fn finish_reason(&self) -> &FinishReason {
        self.finish_reason.as_ref().unwrap_or(&FinishReason::Stop)
    }

    pub(crate) fn withholds_calls(&self) -> bool {
        self.withhold_calls
    }

    /// Whether the reply has nothing but thoughts and white space.
    pub(crate) fn says_nothing(&self) -> bool {
        !self.drafts.iter().any(Draft::has_substance)
    }

    /// Adds a block of the provider's type `kind`, which only the provider reads. One that is not the
    /// provider's own work may be a call that the program asked for through `extra_body`.
    pub(crate) fn opaque(&mut self, kind: &str) -> Result<PartId> {
        const RUN_BY_PROVIDERS: [&str; 10] = [
            "container",
            "executed_tools",
            "mcp_list_tools",
            "tool_search_output",
            "server_tool_use",
            "mcp_tool_use",
            "web_search_call",
            "file_search_call",
            "code_interpreter_call",
            "mcp_call",
        ];
        let part = self.part(PartKind::Opaque)?;
        self.drafts[part.0].is_providers_work =
            RUN_BY_PROVIDERS.contains(&kind) || kind.ends_with("_tool_result");
        Ok(part)
    }

    /// The size of all that has come.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether the model has written anything, even a thought.
    pub(crate) fn has_begun(&self) -> bool {
        !self.drafts.is_empty()
    }

    /// The finished reply.
    pub fn build(mut self) -> Reply {
        let reason = self.finish_reason.take().unwrap_or(FinishReason::Stop);
        let withhold = self.withhold_calls
            || matches!(reason, FinishReason::MaxTokens | FinishReason::Refusal);
        if !withhold {
            self.drop_copies();
        }
        let mut parts = Vec::with_capacity(self.drafts.len());
        parts.extend(self.drafts.drain(..).filter_map(|draft| draft.finish(withhold)));
        let mut reply = Reply::new(Message::assistant(parts));
        if let Some(sink) = &self.sink {
            reply.message.tool_calls().for_each(|call| sink(Chunk::ToolCall(call.clone())));
        }
        if !matches!(reason, FinishReason::Stop | FinishReason::ToolCalls) {
            reply.finish_reason = reason;
        }
        Reply { usage: self.usage, id: self.id, model: self.model, raw: self.raw, ..reply }
    }

    fn write(&mut self, kind: DraftKind, text: &str) -> Result<PartId> {
        let part = match self.open.filter(|open| self.drafts[open.0].kind == kind) {
            Some(open) => open,
            None => self.begin(kind)?,
        };
        self.open = Some(part);
        self.append(part, text).map(|()| part)
    }

    pub(super) fn begin(&mut self, kind: DraftKind) -> Result<PartId> {
        self.spend(size_of::<Draft>())?;
        self.open = None;
        self.drafts.push(Draft::new(kind));
        Ok(PartId(self.drafts.len() - 1))
    }

    pub(crate) fn spend(&mut self, bytes: usize) -> Result<()> {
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

    pub(super) fn emit(&self, chunk: impl FnOnce() -> Chunk) {
        if let Some(sink) = &self.sink {
            sink(chunk());
        }
    }
}

impl fmt::Debug for ReplyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyBuilder").field("parts", &self.drafts.len()).finish_non_exhaustive()
    }
}
