//! Reading a reply. A plain one is read as a stream whose blocks come whole.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::reply::{Block, Body, Cited, Location, Place, Reasoning, ToolUse};
use crate::citation::Citation;
use crate::codec::{
    Anchor, Call, Decoder, Echoes, Event, Fields, Flow, Sources, Text, between, broken_off,
    classify, cut_stream, detail, lost_call, not_a_reply, parse, unreadable,
};
use crate::error::{Error, Result};
use crate::message::{Media, PartKind};
use crate::money::Tier;
use crate::reply::{FinishReason, PartId, ReplyBuilder};

pub(super) struct Reader<'a> {
    call: Call<'a>,
    echoes: Echoes<'a>,
    /// By index.
    open: BTreeMap<u64, Open>,
    sources: Sources,
    /// The size of what went into open blocks and not into the reply.
    held: usize,
    stop_reason: String,
    has_usage: bool,
}

/// A block that is still being written.
enum Open {
    Text(PartId),
    Thought {
        part: PartId,
        signature: String,
        redacted: Vec<u8>,
    },
    Call(PartId),
    /// The call of a tool that Bedrock runs itself.
    ServerCall {
        part: PartId,
        head: Fields,
        input: String,
    },
    ServerResult {
        part: PartId,
        whole: Value,
    },
    Image {
        mime_type: String,
        bytes: Vec<u8>,
    },
}

impl<'a> Reader<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        Self {
            call,
            echoes: Echoes::new(call),
            open: BTreeMap::new(),
            sources: Sources::default(),
            held: 0,
            stop_reason: String::new(),
            has_usage: false,
        }
    }

    fn ending(&mut self, body: &Body<'_>, reply: &mut ReplyBuilder) {
        if let Some(reason) = body.stop_reason.get() {
            reason.clone_into(&mut self.stop_reason);
        }
        if let Some(model) = detail::<Value>(body.trace)["promptRouter"]["invokedModelId"].as_str()
        {
            reply.set_model(model);
        }
        let Some(counts) = &body.usage else { return };
        self.has_usage = true;
        reply.tier = detail::<Value>(body.service_tier)["type"].as_str().and_then(Tier::named);
        let usage = reply.usage_mut();
        usage.cache_read_tokens = counts.cache_read_input_tokens.or_zero();
        usage.cache_write_tokens = counts.cache_write_input_tokens.or_zero();
        let for_an_hour = counts.cache_details.iter().find(|write| write.ttl == "1h");
        usage.cache_write_1h_tokens = for_an_hour.map_or(0, |write| write.input_tokens.or_zero());
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        usage.input_tokens = counts.input_tokens.or_zero().saturating_add(cached);
        usage.output_tokens = counts.output_tokens.or_zero();
    }

    /// Takes in a block or a piece of one. Text and thoughts have no event that starts them.
    fn block(&mut self, index: u64, block: &Block<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        if let Some(text) = &block.text {
            let part = self.text(index, reply)?;
            reply.append(part, text)?;
        } else if let Some(reasoning) = &block.reasoning_content {
            self.reasoning(index, reasoning.reasoning_text.as_deref().unwrap_or(reasoning), reply)?;
        } else if let Some(tool_use) = &block.tool_use {
            self.tool_use(index, tool_use, reply)?;
        } else if let Some(result) = block.tool_result {
            self.server_result(index, result, reply)?;
        } else if let Some(cited) = &block.citations_content {
            cited.content.iter().try_for_each(|text| self.block(index, text, reply))?;
            cited.citations.iter().try_for_each(|citation| self.cite(index, citation, reply))?;
        } else if let Some(citation) = &block.citation {
            self.cite(index, citation, reply)?;
        } else if let Some(image) = &block.image {
            if let Some(format) = image.format.get() {
                self.close(index, reply)?;
                self.held += format.len();
                let mime_type = format!("image/{format}");
                self.begin(index, Open::Image { mime_type, bytes: Vec::new() });
            }
            if let (Some(Open::Image { bytes, .. }), Some(source)) =
                (self.open.get_mut(&index), &image.source)
            {
                self.held += add_blob(bytes, &source.bytes)?;
            }
        }
        Ok(())
    }

    fn reasoning(
        &mut self,
        index: u64,
        more: &Reasoning<'_>,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        if !matches!(self.open.get(&index), Some(Open::Thought { .. })) {
            self.close(index, reply)?;
            let part = reply.thought("")?;
            self.begin(
                index,
                Open::Thought { part, signature: String::new(), redacted: Vec::new() },
            );
        }
        if let Some(Open::Thought { part, signature, redacted }) = self.open.get_mut(&index) {
            reply.append(*part, &more.text)?;
            signature.push_str(&more.signature);
            self.held += more.signature.len() + add_blob(redacted, &more.redacted_content)?;
        }
        Ok(())
    }

    fn tool_use(&mut self, index: u64, more: &ToolUse<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        let json = more.input.map_or("", RawValue::get);
        let is_start = !more.name.is_empty() || !more.tool_use_id.is_empty();
        let piece = if is_start || json.is_empty() { Text(json.into()) } else { parse(json)? };
        if is_start {
            self.close(index, reply)?;
            let open = if *more.kind == *"server_tool_use" {
                let head = Fields::default().text("toolUseId", &more.tool_use_id);
                let head = head.text("name", &more.name).text("type", &more.kind);
                self.held += head.as_str().len();
                Open::ServerCall { part: reply.opaque(&more.kind)?, head, input: String::new() }
            } else {
                Open::Call(reply.tool_call(more.tool_use_id.get(), &more.name)?)
            };
            self.begin(index, open);
        }
        match self.open.get_mut(&index) {
            Some(Open::Call(part)) => reply.append(*part, &piece),
            Some(Open::ServerCall { input, .. }) => {
                self.held += piece.len();
                input.push_str(&piece);
                Ok(())
            }
            _ => Err(unreadable(&"a call never began", json)),
        }
    }

    /// An object begins the result, and a stream's arrays add to its content.
    fn server_result(
        &mut self,
        index: u64,
        json: &RawValue,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        // Parsed, small values take many times their text.
        self.held += json.get().len() * size_of::<Value>() / 2;
        match (detail(Some(json)), self.open.get_mut(&index)) {
            (Value::Array(more), Some(Open::ServerResult { whole, .. })) => {
                if let Some(content) = whole["content"].as_array_mut() {
                    content.extend(more);
                }
            }
            (Value::Object(mut fields), _) => {
                self.close(index, reply)?;
                fields.entry("content").or_insert_with(|| json!([]));
                let part = reply.opaque("server_tool_result")?;
                self.begin(index, Open::ServerResult { part, whole: fields.into() });
            }
            _ => {}
        }
        Ok(())
    }

    /// The text at `index`, which may have yet to begin.
    fn text(&mut self, index: u64, reply: &mut ReplyBuilder) -> Result<PartId> {
        if let Some(Open::Text(part)) = self.open.get(&index) {
            return Ok(*part);
        }
        self.close(index, reply)?;
        let part = reply.text("")?;
        self.begin(index, Open::Text(part));
        Ok(part)
    }

    fn cite(&mut self, index: u64, cited: &Cited<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        let nowhere = Location::default();
        let at = cited.location.as_ref().unwrap_or(&nowhere);
        let range = |place: &Option<Place<'_>>| between(place.as_ref()?.start, place.as_ref()?.end);
        let url = at.web.as_ref().and_then(|page| page.url.owned());
        self.sources.add(url.as_deref().unwrap_or_default(), cited.title.get());
        let mut places =
            [&at.document_char, &at.document_page, &at.document_chunk].into_iter().flatten();
        let quote: String =
            cited.source_content.iter().filter_map(|it| it.text.as_deref()).collect();
        let citation = Citation {
            url: url.or(cited.source.owned()),
            title: cited.title.owned(),
            document: places.find_map(|place| place.document_index.0?.try_into().ok()),
            quote: Some(quote).filter(|quote| !quote.is_empty()),
            pages: range(&at.document_page),
            characters: range(&at.document_char),
            ..Citation::default()
        };
        let part = self.text(index, reply)?;
        self.sources.cite(Anchor::Part(part), citation, reply)
    }

    fn begin(&mut self, index: u64, open: Open) {
        self.held += size_of::<Open>();
        self.open.insert(index, open);
    }

    fn close(&mut self, index: u64, reply: &mut ReplyBuilder) -> Result<()> {
        reply.end_part();
        let fields = Fields::default();
        let (part, echo) = match self.open.remove(&index) {
            None | Some(Open::Text(_) | Open::Call(_)) => return Ok(()),
            Some(Open::Thought { part, signature, redacted }) if redacted.is_empty() => {
                (part, fields.text("signature", &signature))
            }
            Some(Open::Thought { part, redacted, .. }) => {
                (part, fields.text("redactedContent", &STANDARD.encode(redacted)))
            }
            Some(Open::ServerCall { part, head, input }) => {
                // The token limit may have cut it.
                let input = serde_json::from_str(&input).map_or("{}", RawValue::get);
                let whole = head.json("input", input);
                (part, fields.json("toolUse", &format!("{{{}}}", whole.as_str())))
            }
            Some(Open::ServerResult { part, whole }) => {
                (part, fields.json("toolResult", &whole.to_string()))
            }
            Some(Open::Image { bytes, .. }) if bytes.is_empty() => return Ok(()),
            Some(Open::Image { mime_type, bytes }) => {
                return reply.part(PartKind::Media(Media::new(mime_type, bytes))).map(drop);
            }
        };
        self.echoes.attach(reply, part, echo.as_str())
    }
}

/// Each piece of a blob is base64 by itself. Gives the size of this one.
fn add_blob(whole: &mut Vec<u8>, piece: &str) -> Result<usize> {
    STANDARD.decode_vec(piece, whole).map_err(|why| unreadable(&why, piece))?;
    Ok(piece.len())
}

/// An exception within a stream, by the status that it would have had before the stream began.
fn exception(name: &str, body: &str) -> Error {
    let status = match name {
        "throttlingException" => 429,
        "validationException" => 400,
        "modelTimeoutException" => 408,
        _ => 500,
    };
    classify(Some(status), body)
}

impl Decoder for Reader<'_> {
    fn plain(&mut self, json: &str, reply: &mut ReplyBuilder) -> Result<()> {
        let body: Body<'_> = parse(json)?;
        if body.stop_reason.is_empty() {
            return Err(if body.message.is_some() {
                classify(None, json)
            } else {
                not_a_reply(json)
            });
        }
        self.ending(&body, reply);
        let message = body.output.and_then(|output| output.message).unwrap_or_default();
        for block in message.content.iter() {
            self.block(0, block, reply)?;
            self.close(0, reply)?;
        }
        self.finish(reply)
    }

    fn event(&mut self, event: Event<'_>, reply: &mut ReplyBuilder) -> Result<Flow> {
        match event.name {
            "contentBlockStart" | "contentBlockDelta" => {
                let body: Body<'_> = parse(event.data)?;
                let index = body.content_block_index.or_zero();
                self.block(index, &body.delta.unwrap_or_default(), reply)?;
            }
            "contentBlockStop" => {
                self.close(parse::<Body<'_>>(event.data)?.content_block_index.or_zero(), reply)?;
            }
            "messageStop" | "metadata" => self.ending(&parse(event.data)?, reply),
            name if name.ends_with("Exception") => return Err(exception(name, event.data)),
            _ => {}
        }
        // The usage comes after the stop.
        Ok(if self.has_usage && !self.stop_reason.is_empty() { Flow::Done } else { Flow::More })
    }

    fn held(&self) -> usize {
        self.held + self.sources.held()
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        if self.stop_reason.is_empty() {
            return Err(cut_stream());
        }
        while let Some(&index) = self.open.keys().next() {
            self.close(index, reply)?;
        }
        self.sources.write(reply)?;
        reply.set_finish_reason(match &*self.stop_reason {
            "tool_use" if !reply.has_calls() => return Err(lost_call()),
            "end_turn" | "stop_sequence" | "tool_use" => FinishReason::Stop,
            "max_tokens" | "model_context_window_exceeded" => FinishReason::MaxTokens,
            "guardrail_intervened" | "content_filtered" | "refusal" => FinishReason::Refusal,
            why @ ("malformed_tool_use" | "malformed_model_output") => return Err(broken_off(why)),
            other => FinishReason::Other(other.to_owned()),
        });
        self.call.check_ending(reply)
    }
}
