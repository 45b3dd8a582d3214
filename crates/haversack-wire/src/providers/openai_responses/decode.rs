//! Reading a reply. Deltas are a preview: each item is settled by its whole form, which is all that
//! a plain reply has.

use serde_json::value::RawValue;

use super::items::{Items, Piece};
use super::reply::{Incomplete, Response, StreamEvent, Usage};
use crate::codec::{
    Call, Decoder, Event, Flow, Repeat, classify, cut_stream, detail, not_a_reply, parse,
};
use crate::error::{Error, ErrorKind, Result};
use crate::money::{Stated, Tier};
use crate::reply::{FinishReason, PartId, ReplyBuilder};

pub(super) struct Reader<'a> {
    call: Call<'a>,
    items: Items<'a>,
    complete: bool,
    repeat: Repeat,
    /// The part that `repeat` adds to, until an event of another kind comes.
    repeated: Option<PartId>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        Self {
            call,
            items: Items::new(call),
            complete: false,
            repeat: Repeat::default(),
            repeated: None,
        }
    }

    fn delta(
        &mut self,
        piece: Piece,
        data: &StreamEvent<'_>,
        json: &str,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        let Some(text) = data.delta.get() else { return Ok(()) };
        let Some(part) = self.items.target(piece, data, reply)? else { return Ok(()) };
        if self.repeat.remember(json, text) {
            self.repeated = Some(part);
            for noise in [data.sequence_number, data.obfuscation].into_iter().flatten() {
                self.repeat.ignore(json, noise.get());
            }
        }
        reply.append(part, text)
    }

    /// Reads the response's last state. `implied` is the status that its event stands for.
    fn response(&mut self, json: &str, implied: &str, reply: &mut ReplyBuilder) -> Result<()> {
        let response: Response<'_> = parse(json)?;
        let status = match response.status.get() {
            Some("in_progress" | "completed") | None if !implied.is_empty() => implied,
            stated => stated.unwrap_or_default(),
        };
        usage(detail(response.usage), reply);
        reply.tier = Tier::named(&response.service_tier);
        if status == "failed" || (response.error.is_some() && status != "completed") {
            return Err(classify(None, json));
        }
        if matches!(status, "queued" | "in_progress") {
            let message = format!(
                "the reply is still `{status}`; haversack does not poll, so leave `background` unset"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if status.is_empty() && response.output.is_none() {
            return Err(not_a_reply(json));
        }
        response.id.get().inspect(|id| reply.set_id(id));
        response.model.get().inspect(|model| reply.set_model(model));
        self.items
            .settle_all(response.output.iter().flatten().flatten().map(|item| item.get()), reply)?;

        if matches!(status, "incomplete" | "cancelled") {
            reply.withhold_tool_calls();
        }
        let Incomplete { reason } = detail(response.incomplete_details);
        reply.set_finish_reason(
            match reason.get().filter(|_| status != "completed").unwrap_or(status) {
                "max_output_tokens" => FinishReason::MaxTokens,
                "content_filter" => FinishReason::Refusal,
                _ if self.items.has_refusal() => FinishReason::Refusal,
                "completed" => FinishReason::Stop,
                other => FinishReason::Other(other.to_owned()),
            },
        );
        self.complete = true;
        self.call.check_ending(reply)
    }
}

fn usage(usage: Usage<'_>, reply: &mut ReplyBuilder) {
    let Usage { cost, cost_details, is_byok, cost_in_usd_ticks: ticks, .. } = usage;
    reply.stated_cost = Stated { cost, cost_details, is_byok, ticks: ticks.0 }.amount();
    let input = usage.input_tokens_details.unwrap_or_default();
    let total = reply.usage_mut();
    usage.input_tokens.store(&mut total.input_tokens);
    usage.output_tokens.store(&mut total.output_tokens);
    input.cached_tokens.store(&mut total.cache_read_tokens);
    input.cache_write_tokens.store(&mut total.cache_write_tokens);
    let output = usage.output_tokens_details.unwrap_or_default();
    output.reasoning_tokens.store(&mut total.reasoning_tokens);
}

impl Decoder for Reader<'_> {
    fn plain(&mut self, body: &str, reply: &mut ReplyBuilder) -> Result<()> {
        self.response(body, "", reply)
    }

    fn event(&mut self, event: Event<'_>, reply: &mut ReplyBuilder) -> Result<Flow> {
        if let (Some(part), Some(text)) = (self.repeated, self.repeat.text(event.data)) {
            return reply.append(part, &text).map(|()| Flow::More);
        }
        self.repeated = None;
        if event.data == "[DONE]" {
            return Ok(Flow::Done);
        }
        if event.name == "error" {
            return Err(classify(None, event.data));
        }
        let data: StreamEvent<'_> = match parse(event.data) {
            Err(_) if matches!(event.name, "ping" | "keepalive") => return Ok(Flow::More),
            parsed => parsed?,
        };
        let kind = data.kind.get().unwrap_or(event.name);
        match kind.strip_prefix("response.").unwrap_or(kind) {
            "output_text.delta" => self.delta(Piece::Text, &data, event.data, reply)?,
            "refusal.delta" => self.delta(Piece::Refusal, &data, event.data, reply)?,
            "function_call_arguments.delta" => {
                self.delta(Piece::Arguments, &data, event.data, reply)?
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => {
                self.delta(Piece::Thought, &data, event.data, reply)?;
            }
            "function_call_arguments.done" => self.items.arguments_done(&data, reply)?,
            "output_item.added" => self.items.added(&data, reply)?,
            "output_item.done" => self.items.done(&data, reply)?,
            end @ ("completed" | "incomplete" | "failed" | "cancelled" | "done") => {
                let implied = if end == "done" { "completed" } else { end };
                self.response(data.response.map_or(event.data, RawValue::get), implied, reply)?;
                return Ok(Flow::Done);
            }
            "error" => return Err(classify(None, event.data)),
            "" if data.error.is_some() => return Err(classify(None, event.data)),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn held(&self) -> usize {
        self.items.held()
    }

    fn finish(&mut self, _: &mut ReplyBuilder) -> Result<()> {
        if self.complete { Ok(()) } else { Err(cut_stream()) }
    }
}
