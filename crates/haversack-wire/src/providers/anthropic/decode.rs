//! Reading a reply. A plain one is read as a stream whose blocks open whole.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::reply::{Block, Delta, Message, Page, Pages, StreamEvent};
use super::usage::Tally;
use crate::codec::{
    Call, Decoder, Echoes, Event, Fields, Flow, Object, Repeat, Sources, classify, cut_stream,
    detail, lost_call, not_a_reply, parse, unreadable,
};
use crate::error::Result;
use crate::message::PartKind;
use crate::reply::{FinishReason, PartId, ReplyBuilder};

pub(super) struct Reader<'a> {
    call: Call<'a>,
    echoes: Echoes<'a>,
    /// By index. Some servers keep several open.
    open: BTreeMap<u64, Open>,
    /// The size of the events that went into open blocks and not into the reply.
    held: usize,
    sources: Sources,
    tally: Tally,
    stop_reason: String,
    complete: bool,
    repeat: Repeat,
    /// The part that `repeat` adds to, until an event of another kind comes.
    repeated: Option<PartId>,
}

/// A block that is still being written.
struct Open {
    part: PartId,
    state: State,
}

enum State {
    Text {
        /// Joined by commas, so that they take no more room than they did in their events.
        citations: String,
    },
    Thinking {
        signature: String,
    },
    /// Its echo is known from the start.
    Redacted,
    /// `preset` holds while the arguments are those that the block opened with.
    Call {
        preset: bool,
    },
    /// A server tool's call or result, or any block of a kind that came after this code.
    Opaque {
        start: String,
        input: String,
        compaction: Option<Fields>,
    },
}

impl<'a> Reader<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        Self {
            call,
            echoes: Echoes::new(call),
            open: BTreeMap::new(),
            held: 0,
            sources: Sources::default(),
            tally: Tally::default(),
            stop_reason: String::new(),
            complete: false,
            repeat: Repeat::default(),
            repeated: None,
        }
    }

    fn message(&mut self, message: &Message<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        message.id.get().inspect(|id| reply.set_id(id));
        message.model.get().inspect(|model| reply.set_model(model));
        *reply.usage_mut() = self.tally.read(message.usage);
        self.stop_reason = message.stop_reason.to_string();
        message.content.iter().flatten().try_for_each(|block| {
            let open = self.begin(block.get(), reply)?;
            self.end(open, reply)
        })
    }

    fn begin(&mut self, json: &str, reply: &mut ReplyBuilder) -> Result<Open> {
        let block: Block<'_> = parse(json)?;
        reply.end_part();
        let (part, state) = match &*block.kind {
            "text" => {
                let mut citations = String::new();
                for citation in detail::<Vec<&RawValue>>(block.citations) {
                    join(&mut citations, self.cite(citation));
                }
                (reply.text(&block.text)?, State::Text { citations })
            }
            "thinking" => {
                let signature = block.signature.to_string();
                (reply.thought(&block.thinking)?, State::Thinking { signature })
            }
            "redacted_thinking" => {
                let part = reply.thought("")?;
                let echo = Fields::default().text("type", &block.kind).text("data", &block.data);
                self.echoes.attach(reply, part, echo.as_str())?;
                (part, State::Redacted)
            }
            "tool_use" => {
                let part = reply.tool_call(block.id.get(), &block.name)?;
                let input = block.input.map(RawValue::get).filter(|input| *input != "{}");
                reply.append(part, input.unwrap_or_default())?;
                let echo = Fields::default().raw("caller", block.caller);
                self.echoes.attach(
                    reply,
                    part,
                    echo.text("toolset_name", &block.toolset_name).as_str(),
                )?;
                (part, State::Call { preset: input.is_some() })
            }
            _ => {
                let (start, input) = (json.to_owned(), String::new());
                (reply.part(PartKind::Opaque)?, State::Opaque { start, input, compaction: None })
            }
        };
        Ok(Open { part, state })
    }

    /// Takes in `delta`, or gives back the text that it adds, with the part that gets it.
    fn delta<'d>(
        &mut self,
        index: u64,
        delta: &'d Delta<'_>,
        reply: &mut ReplyBuilder,
    ) -> Result<Option<(PartId, &'d str)>> {
        let citation = delta.citation.map(|citation| self.cite(citation));
        let Some(Open { part, state }) = self.open.get_mut(&index) else {
            // Some gateways send deltas without opening a block.
            return match &*delta.kind {
                "text_delta" => Ok(Some((reply.text("")?, &delta.text))),
                "thinking_delta" => Ok(Some((reply.thought("")?, &delta.thinking))),
                "input_json_delta" => Err(unreadable(&"a call never began", &delta.partial_json)),
                _ => Ok(None),
            };
        };
        match (state, &*delta.kind) {
            (State::Text { .. }, "text_delta") => return Ok(Some((*part, &delta.text))),
            (State::Thinking { .. }, "thinking_delta") => {
                return Ok(Some((*part, &delta.thinking)));
            }
            (State::Call { preset }, "input_json_delta") if !delta.partial_json.is_empty() => {
                if std::mem::take(preset) {
                    reply.settle(*part, "")?;
                }
                return Ok(Some((*part, &delta.partial_json)));
            }
            (State::Text { citations }, "citations_delta") => {
                if let Some(citation) = citation {
                    join(citations, citation);
                }
            }
            (State::Thinking { signature }, "signature_delta") => {
                *signature = delta.signature.to_string();
            }
            (State::Opaque { input, .. }, "input_json_delta") => {
                input.push_str(&delta.partial_json)
            }
            (State::Opaque { compaction, .. }, "compaction_delta") => {
                let fields =
                    Fields::default().text("type", "compaction").raw("content", delta.content);
                *compaction = Some(fields.raw("encrypted_content", delta.encrypted_content));
            }
            _ => {}
        }
        Ok(None)
    }

    fn end(&mut self, Open { part, state }: Open, reply: &mut ReplyBuilder) -> Result<()> {
        let echo = match state {
            State::Text { citations } if !citations.is_empty() => {
                Fields::default().json("citations", &format!("[{citations}]"))
            }
            State::Thinking { signature } => Fields::default().text("signature", &signature),
            State::Opaque { compaction: Some(fields), .. } => fields,
            State::Opaque { start, input, .. } => {
                let Some(fields) = self.opaque(&start, &input)? else {
                    reply.discard(part);
                    return Ok(());
                };
                fields
            }
            State::Text { .. } | State::Redacted | State::Call { .. } => return Ok(()),
        };
        self.echoes.attach(reply, part, echo.as_str())
    }

    /// The whole block, with the id that pairs a call and its result first. `None` if the token
    /// limit cut its input.
    fn opaque(&mut self, start: &str, input: &str) -> Result<Option<Fields>> {
        let (block, object): (Block<'_>, Object<'_>) = (parse(start)?, parse(start)?);
        let input = match serde_json::from_str(input) {
            Ok(streamed) => Some(streamed),
            Err(_) if input.is_empty() => block.input,
            Err(_) => return Ok(None),
        };
        if block.kind.starts_with("web_") {
            let (found, fetched): (Pages<'_>, Page<'_>) =
                (detail(block.content), detail(block.content));
            found
                .iter()
                .chain([&fetched])
                .for_each(|page| self.sources.add(&page.url, page.title.get()));
        }
        let (first, value) = match block.tool_use_id.get() {
            Some(id) => ("tool_use_id", id),
            None if block.kind.ends_with("tool_use") => ("id", &*block.id),
            None => ("type", &*block.kind),
        };
        let fields = Fields::default().text(first, value);
        Ok(Some(
            fields.from(&object, |name, _| name != first && name != "input").raw("input", input),
        ))
    }

    fn cite<'c>(&mut self, citation: &'c RawValue) -> &'c str {
        let page: Page<'_> = detail(Some(citation));
        self.sources.add(&page.url, page.title.get());
        citation.get()
    }
}

impl Decoder for Reader<'_> {
    fn plain(&mut self, body: &str, reply: &mut ReplyBuilder) -> Result<()> {
        let message: Message<'_> = parse(body)?;
        if message.error.is_some() {
            return Err(classify(None, body));
        }
        if message.content.is_none() && message.stop_reason.is_empty() {
            return Err(not_a_reply(body));
        }
        self.message(&message, reply)?;
        self.complete = true;
        self.finish(reply)
    }

    fn event(&mut self, event: Event<'_>, reply: &mut ReplyBuilder) -> Result<Flow> {
        if let (Some(part), Some(text)) = (self.repeated, self.repeat.text(event.data)) {
            return reply.append(part, &text).map(|()| Flow::More);
        }
        self.repeated = None;
        if event.data == "[DONE]" {
            self.complete = !self.stop_reason.is_empty();
            return Ok(Flow::Done);
        }
        if event.name == "error" {
            return Err(classify(None, event.data));
        }
        let data: StreamEvent<'_> = match parse(event.data) {
            Err(_) if !is_known(event.name) => return Ok(Flow::More),
            parsed => parsed?,
        };
        let index = data.index.or_zero();
        match data.kind.get().unwrap_or(event.name) {
            "content_block_delta" => {
                let delta = data.delta.unwrap_or_default();
                if let Some((part, text)) = self.delta(index, &delta, reply)? {
                    reply.append(part, text)?;
                    if self.repeat.remember(event.data, text) {
                        self.repeat.ignore_padding();
                        self.repeated = Some(part);
                    }
                } else {
                    self.held += event.data.len();
                }
            }
            "content_block_start" => {
                let Some(block) = data.content_block else { return Ok(Flow::More) };
                self.held += size_of::<Open>() + block.get().len();
                let open = self.begin(block.get(), reply)?;
                if let Some(unclosed) = self.open.insert(index, open) {
                    self.end(unclosed, reply)?;
                }
            }
            "content_block_stop" => match self.open.remove(&index) {
                Some(open) if data.incomplete == Some(true) => {
                    if matches!(open.state, State::Call { .. }) {
                        reply.withhold_tool_calls();
                    }
                    reply.discard(open.part);
                }
                Some(open) => self.end(open, reply)?,
                None => {}
            },
            "message_start" => {
                self.message(&parse(data.message.map_or("{}", RawValue::get))?, reply)?
            }
            "message_delta" => {
                *reply.usage_mut() = self.tally.read(data.usage);
                if let Some(reason) = data.delta.as_ref().and_then(|delta| delta.stop_reason.get())
                {
                    self.stop_reason = reason.to_owned();
                }
            }
            "message_stop" => {
                self.complete = true;
                return Ok(Flow::Done);
            }
            kind if kind == "error" || data.error.is_some() => {
                return Err(classify(None, event.data));
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn held(&self) -> usize {
        self.held + self.sources.held()
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        if !self.complete {
            return Err(cut_stream());
        }
        while let Some((_, open)) = self.open.pop_first() {
            if self.stop_reason.is_empty() && matches!(open.state, State::Call { .. }) {
                return Err(cut_stream());
            }
            self.end(open, reply)?;
        }
        if matches!(&*self.stop_reason, "schema_enforcement_failed" | "server_timeout") {
            reply.withhold_tool_calls();
        }
        if self.stop_reason == "tool_use" && !reply.has_calls() {
            return Err(lost_call());
        }
        reply.set_finish_reason(match &*self.stop_reason {
            "end_turn" | "stop_sequence" | "tool_use" => FinishReason::Stop,
            "max_tokens" | "model_context_window_exceeded" => FinishReason::MaxTokens,
            "refusal" => FinishReason::Refusal,
            other => FinishReason::Other(other.to_owned()),
        });
        if !reply.finish_reason().is_pause() {
            self.call.check_ending(reply)?;
        }
        self.sources.write(reply)
    }
}

fn join(list: &mut String, item: &str) {
    if !list.is_empty() {
        list.push(',');
    }
    list.push_str(item);
}

/// Whether an event of this name may hold part of the reply. Any other may have any shape.
fn is_known(name: &str) -> bool {
    name.is_empty() || name.starts_with("message") || name.starts_with("content_block")
}
