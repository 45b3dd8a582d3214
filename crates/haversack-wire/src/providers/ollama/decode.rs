//! Reading a reply. A stream is lines of the same form as a whole one.

use serde_json::value::RawValue;

use crate::codec::{
    Call, Count, Decoder, Event, Flow, List, Text, attach, classify, cut_stream, lost_call,
    not_a_reply, objects, parse,
};
use crate::error::Result;
use crate::message::Echo;
use crate::reply::{FinishReason, ReplyBuilder};

objects! {
    struct Line<'a> {
        model: Text<'a>,
        message: Option<Message<'a>>,
        done: Option<bool>,
        done_reason: Text<'a>,
        prompt_eval_count: Count,
        eval_count: Count,
        error: Option<&'a RawValue>,
    }

    struct Message<'a> {
        content: Text<'a>,
        thinking: Text<'a>,
        tool_calls: List<ToolCall<'a>>,
    }

    struct ToolCall<'a> {
        id: Text<'a>,
        function: Function<'a>,
    }

    struct Function<'a> {
        name: Text<'a>,
        arguments: Option<&'a RawValue>,
    }
}

pub(super) struct Reader<'a> {
    call: Call<'a>,
    has_thought: bool,
    is_done: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        Self { call, has_thought: false, is_done: false }
    }

    fn message(&mut self, message: &Message<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        if let Some(thought) = message.thinking.get() {
            let part = reply.thought(thought)?;
            // The echo holds nothing, and marks the thought as one to send back.
            if !std::mem::replace(&mut self.has_thought, true) {
                attach(reply, part, Echo::new(self.call.origin(), "{}"))?;
            }
        }
        if let Some(text) = message.content.get() {
            reply.text(text)?;
        }
        for ToolCall { id, function } in &*message.tool_calls {
            let part = reply.tool_call(id.get(), function.name.get().ok_or_else(lost_call)?)?;
            reply.append(part, function.arguments.map_or("", RawValue::get))?;
        }
        Ok(())
    }
}

impl Decoder for Reader<'_> {
    fn plain(&mut self, body: &str, reply: &mut ReplyBuilder) -> Result<()> {
        self.event(Event { name: "", data: body }, reply)?;
        self.finish(reply)
    }

    fn event(&mut self, event: Event<'_>, reply: &mut ReplyBuilder) -> Result<Flow> {
        let line: Line<'_> = parse(event.data)?;
        if line.error.is_some() {
            return Err(classify(None, event.data));
        }
        self.is_done = line.done.ok_or_else(|| not_a_reply(event.data))?;
        self.message(&line.message.unwrap_or_default(), reply)?;
        if !self.is_done {
            return Ok(Flow::More);
        }
        if let Some(model) = line.model.get() {
            reply.set_model(model);
        }
        line.prompt_eval_count.store(&mut reply.usage_mut().input_tokens);
        line.eval_count.store(&mut reply.usage_mut().output_tokens);
        reply.set_finish_reason(match &*line.done_reason {
            "stop" | "" => FinishReason::Stop,
            "length" => FinishReason::MaxTokens,
            other => FinishReason::Other(other.to_owned()),
        });
        Ok(Flow::Done)
    }

    fn held(&self) -> usize {
        0
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        if self.is_done { self.call.check_ending(reply) } else { Err(cut_stream()) }
    }
}
