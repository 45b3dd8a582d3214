//! Reading a reply. A plain one is read as a stream whose blocks open whole.

use serde_json::value::RawValue;

use super::blocks::{Blocks, OPEN_BLOCK_BYTES};
use super::container;
use super::reply::{Message, StreamEvent};
use super::usage::Tally;
use crate::codec::{
    Call, Decoder, Event, Flow, Repeat, classify, cut_stream, lost_call, not_a_reply, parse,
};
use crate::error::Result;
use crate::reply::{FinishReason, PartId, ReplyBuilder};

pub(super) struct Reader<'a> {
    call: Call<'a>,
    blocks: Blocks<'a>,
    /// The size of the events that went into open blocks and not into the reply.
    held: usize,
    tally: Tally,
    stop_reason: String,
    container: Option<String>,
    complete: bool,
    repeat: Repeat,
    /// The part that `repeat` adds to, until an event of another kind comes.
    repeated: Option<PartId>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        Self {
            call,
            blocks: Blocks::new(call),
            held: 0,
            tally: Tally::default(),
            stop_reason: String::new(),
            container: None,
            complete: false,
            repeat: Repeat::default(),
            repeated: None,
        }
    }

    fn message(&mut self, message: &Message<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        message.id.get().inspect(|id| reply.set_id(id));
        message.model.get().inspect(|model| reply.set_model(model));
        self.tally.read(message.usage, reply);
        self.stop_reason = message.stop_reason.to_string();
        self.container = container::id_in(message.container);
        message.content.iter().flatten().try_for_each(|block| self.blocks.whole(block.get(), reply))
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
                if let Some((part, text)) = self.blocks.delta(index, &delta, reply)? {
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
                self.held += OPEN_BLOCK_BYTES + block.get().len();
                self.blocks.start(index, block.get(), reply)?;
            }
            "content_block_stop" if data.incomplete == Some(true) => {
                self.blocks.discard(index, reply)
            }
            "content_block_stop" => self.blocks.stop(index, reply)?,
            "message_start" => {
                self.message(&parse(data.message.map_or("{}", RawValue::get))?, reply)?
            }
            "message_delta" => {
                self.tally.read(data.usage, reply);
                let named = container::id_in(data.delta.as_ref().and_then(|it| it.container));
                self.container = named.or(self.container.take());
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
        self.held + self.blocks.held()
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        if !self.complete || (self.stop_reason.is_empty() && self.blocks.has_open_call()) {
            return Err(cut_stream());
        }
        self.blocks.finish(reply)?;
        if let Some(id) = self.container.take() {
            container::keep(self.call, &id, reply)?;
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
        if reply.finish_reason().is_pause() { Ok(()) } else { self.call.check_ending(reply) }
    }
}

/// Whether an event of this name may hold part of the reply. Any other may have any shape.
fn is_known(name: &str) -> bool {
    name.is_empty() || name.starts_with("message") || name.starts_with("content_block")
}
