//! Reading a reply. A plain one is read as a stream of one event.

use super::TOKEN_FIELD;
use super::grounding::Grounds;
use super::reply::{Candidate, Part, Response, Searches, Usage, share_of};
use crate::codec::{
    Call, Decoder, Echoes, Event, Fields, Flow, Repeat, Sources, broken_off, classify, compact,
    cut_stream, detail, not_a_reply, parse, parse_array,
};
use crate::error::Result;
use crate::message::{Media, MediaSource, PartKind};
use crate::money::Tier;
use crate::reply::{CONTINUATION, FinishReason, PartId, ReplyBuilder};

pub(super) struct Reader<'a> {
    call: Call<'a>,
    echoes: Echoes<'a>,
    sources: Sources,
    grounds: Grounds,
    /// The last part, if it has its signature.
    signed: Option<PartId>,
    named: bool,
    prompt_tokens: u64,
    tool_prompt_tokens: u64,
    answer_tokens: u64,
    reason: Option<FinishReason>,
    /// What goes on from the last part so far. An earlier one would say some of the reply again.
    token: String,
    repeat: Repeat,
    /// The part that `repeat` adds to, until an event of another kind comes.
    repeated: Option<PartId>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        Self {
            call,
            echoes: Echoes::new(call),
            sources: Sources::default(),
            grounds: Grounds::default(),
            signed: None,
            named: false,
            prompt_tokens: 0,
            tool_prompt_tokens: 0,
            answer_tokens: 0,
            reason: None,
            token: String::new(),
            repeat: Repeat::default(),
            repeated: None,
        }
    }

    /// Says whether `json` held anything that a reply holds.
    fn response(&mut self, json: &str, reply: &mut ReplyBuilder) -> Result<bool> {
        let response: Response<'_> = parse(json)?;
        if let Some(usage) = response.usage_metadata {
            self.count(&parse(usage.get())?, reply);
        }
        if response.error.is_some() {
            return Err(classify(None, json));
        }
        if !self.named {
            self.named = response.response_id.get().inspect(|id| reply.set_id(id)).is_some();
            response.model_version.get().inspect(|model| reply.set_model(model));
        }
        if response.prompt_feedback.as_ref().is_some_and(|f| !f.block_reason.is_empty()) {
            self.reason = Some(FinishReason::Refusal);
        }
        let first = response.candidates.iter().find(|candidate| candidate.index.or_zero() == 0);
        self.repeated = None;
        if let Some(candidate) = first {
            self.candidate(candidate, json, reply)?;
        }
        if let (Some(_), Some(usage)) = (self.repeated, response.usage_metadata) {
            self.repeat.ignore_numbers(json, usage.get());
        }
        let has_content = first.is_some_and(|candidate| candidate.content.is_some());
        let is_about_a_reply = self.named || response.usage_metadata.is_some();
        Ok(has_content || self.reason.is_some() || is_about_a_reply)
    }

    /// Counts are cumulative, and a later event may leave some out.
    fn count(&mut self, usage: &Usage<'_>, reply: &mut ReplyBuilder) {
        let tier = Tier::named(&usage.service_tier).or(Tier::named(&usage.traffic_type));
        reply.tier = tier.or(reply.tier);
        let total = reply.usage_mut();
        share_of("AUDIO", usage.prompt_tokens_details).store(&mut total.input_audio_tokens);
        share_of("AUDIO", usage.cache_tokens_details).store(&mut total.cache_read_audio_tokens);
        share_of("AUDIO", usage.candidates_tokens_details).store(&mut total.output_audio_tokens);
        share_of("IMAGE", usage.candidates_tokens_details).store(&mut total.output_image_tokens);
        usage.prompt_token_count.store(&mut self.prompt_tokens);
        usage.tool_use_prompt_token_count.store(&mut self.tool_prompt_tokens);
        usage.cached_content_token_count.store(&mut total.cache_read_tokens);
        usage.candidates_token_count.store(&mut self.answer_tokens);
        usage.thoughts_token_count.store(&mut total.reasoning_tokens);
        total.input_tokens = self.prompt_tokens.saturating_add(self.tool_prompt_tokens);
        total.output_tokens = self.answer_tokens.saturating_add(total.reasoning_tokens);
    }

    fn candidate(
        &mut self,
        candidate: &Candidate<'_>,
        json: &str,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        let parts = candidate.content.as_ref().map_or(&[][..], |content| &content.parts);
        for part in parts {
            let unsigned = self.part(part, reply)?;
            let text = part.text.as_deref().filter(|_| parts.len() == 1);
            self.repeated =
                unsigned.filter(|_| text.is_some_and(|text| self.repeat.remember(json, text)));
        }
        let adds = |part: &Part<'_>| part.text.as_ref().is_none_or(|text| !text.is_empty());
        if !candidate.continuation_token.is_empty() || parts.iter().any(adds) {
            (*candidate.continuation_token).clone_into(&mut self.token);
        }
        self.grounds.read(candidate.grounding_metadata, &mut self.sources, reply)?;
        let Searches { web_search_queries: queries } = detail(candidate.grounding_metadata);
        // Before Gemini 3, a prompt is billed once however often it searches.
        let most = if self.call.model.contains("gemini-2") { 1 } else { queries.len() };
        let searches = queries.iter().filter(|query| !query.is_empty()).take(most).count();
        reply.usage_mut().web_searches = reply.usage_mut().web_searches.max(searches as u64);
        self.reason = finish_reason(&candidate.finish_reason).or(self.reason.take());
        Ok(())
    }

    /// A stream cuts a text into parts and signs one of them, perhaps an empty one at the end. They
    /// are joined into the one signed part that a plain reply has.
    ///
    /// Gives back the reply's part if all that `part` did was to add text to it.
    fn part(&mut self, part: &Part<'_>, reply: &mut ReplyBuilder) -> Result<Option<PartId>> {
        let is_signed = !part.thought_signature.is_empty();
        if is_signed && self.signed.is_some() {
            reply.end_part();
        }
        let text = part.text.as_deref().unwrap_or_default();
        let mut echo = Fields::default()
            .raw("fileData", part.file_data)
            .raw("executableCode", part.executable_code)
            .raw("codeExecutionResult", part.code_execution_result)
            .raw("toolCall", part.tool_call)
            .raw("toolResponse", part.tool_response);
        let id = if let Some(call) = &part.function_call {
            let id = reply.tool_call(call.id.get(), &call.name)?;
            reply.append(id, &compact(call.args.map_or("", |args| args.get())))?;
            id
        } else if !echo.as_str().is_empty() {
            reply.part(PartKind::Opaque)?
        } else if part.thought == Some(true) {
            // An image that the model drafted while thinking is no part of the answer.
            reply.thought(text)?
        } else if let Some(blob) = &part.inline_data {
            let data = MediaSource::Base64((*blob.data).into());
            reply.part(PartKind::Media(Media::from_source(&*blob.mime_type, data)))?
        } else if is_signed || !text.is_empty() {
            reply.text(text)?
        } else {
            return Ok(None);
        };
        self.signed = Some(id).filter(|id| is_signed || self.signed == Some(*id));
        echo = echo.text("thoughtSignature", &part.thought_signature);
        self.echoes.attach(reply, id, echo.as_str())?;
        let is_text = part.function_call.is_none() && part.inline_data.is_none();
        Ok((is_text && echo.as_str().is_empty()).then_some(id))
    }
}

impl Decoder for Reader<'_> {
    fn plain(&mut self, body: &str, reply: &mut ReplyBuilder) -> Result<()> {
        // A gateway that drops `alt=sse` gets the events as one array.
        if body.trim_start().starts_with('[') {
            for event in parse_array::<&serde_json::value::RawValue>(body)? {
                self.response(event.get(), reply)?;
            }
        } else if self.response(body, reply)? {
            self.reason.get_or_insert_with(|| FinishReason::Other(String::new()));
        } else {
            return Err(not_a_reply(body));
        }
        self.finish(reply)
    }

    /// More may follow a finish reason, so the stream is read to its end.
    fn event(&mut self, event: Event<'_>, reply: &mut ReplyBuilder) -> Result<Flow> {
        if let (Some(part), Some(text)) = (self.repeated, self.repeat.text(event.data)) {
            if let Some(usage) = usage_in(event.data) {
                self.count(&usage, reply);
            }
            return reply.append(part, &text).map(|()| Flow::More);
        }
        if event.data == "[DONE]" {
            return Ok(Flow::Done);
        }
        self.response(event.data, reply).map(|_| Flow::More)
    }

    fn held(&self) -> usize {
        self.sources.held()
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        let reason = self.reason.take().ok_or_else(cut_stream)?;
        self.sources.write(reply)?;
        reply.set_finish_reason(reason.clone());
        match &reason {
            FinishReason::Other(why) if why == CONTINUATION && !self.token.is_empty() => {
                let part = reply.part(PartKind::Opaque)?;
                let token = Fields::default().text(TOKEN_FIELD, &self.token);
                return self.echoes.attach(reply, part, token.as_str());
            }
            // The words of a model that drew nothing are its answer.
            FinishReason::Other(why) if why.contains("IMAGE") && !reply.has_calls() => {}
            // Such as a malformed call, or one of a tool that was not offered.
            FinishReason::Other(why) if !why.is_empty() => return Err(broken_off(why)),
            _ => {}
        }
        self.call.check_ending(reply)
    }
}

/// The counts of an event whose other fields need no reading.
fn usage_in(event: &str) -> Option<Usage<'_>> {
    let (_, rest) = event.rsplit_once(r#""usageMetadata":"#)?;
    serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
}

fn finish_reason(reason: &str) -> Option<FinishReason> {
    Some(match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => return None,
        "STOP" => FinishReason::Stop,
        "MAX_TOKENS" => FinishReason::MaxTokens,
        "SAFETY"
        | "RECITATION"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "LANGUAGE"
        | "ESCALATION"
        | "PUP_LIMITED_DISABLED"
        | "MODEL_ARMOR"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT"
        | "IMAGE_RECITATION" => FinishReason::Refusal,
        other => FinishReason::Other(other.to_owned()),
    })
}
