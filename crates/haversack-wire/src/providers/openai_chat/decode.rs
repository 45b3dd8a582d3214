//! Reading a completion, whole or in chunks.

use serde_json::Value;
use serde_json::value::RawValue;

use super::calls::Calls;
use super::echo::Kept;
use super::finish::Ending;
use super::wire::{CallDelta, Choice, Cited, Completion, Content, Delta};
use super::words::Words;
use crate::codec::{
    Anchor, Call, Decoder, Echoes, Event, Fields, Flow, List, Repeat, Sources, attach, classify,
    cut_stream, detail, parse, unreadable,
};
use crate::error::Result;
use crate::message::PartKind;
use crate::money::Tier;
use crate::reply::{FinishReason, ReplyBuilder};

pub(super) struct Reader<'a> {
    call: Call<'a>,
    extra_content: Option<Box<RawValue>>,
    /// What Groq tells of the tools that it ran.
    executed: Vec<Fields>,
    calls: Calls,
    sources: Option<Box<Sources>>,
    words: Words,
    ending: Ending,
    /// The later choice that is bringing calls.
    calling_choice: Option<u64>,
    has_audio: bool,
    has_id: bool,
    has_choice: bool,
    done: bool,
    repeat: Repeat,
}

impl Decoder for Reader<'_> {
    fn plain(&mut self, body: &str, reply: &mut ReplyBuilder) -> Result<()> {
        let completion = parse(body)?;
        self.read(&completion, body, false, reply)?;
        let speaks = |choice: &Choice<'_>| choice.message.is_some() || choice.delta.is_some();
        if !self.ending.has_come() && !completion.choices.first().is_some_and(speaks) {
            return Err(unreadable(&"it has no choice with a message", body));
        }
        self.done = true;
        self.finish(reply)
    }

    fn event(&mut self, event: Event<'_>, reply: &mut ReplyBuilder) -> Result<Flow> {
        if let (Some(part), Some(text)) = (self.words.text(), self.repeat.text(event.data)) {
            return reply.append(part, &text).map(|()| Flow::More);
        }
        match event {
            Event { data: "[DONE]", .. } => {
                self.done = true;
                return Ok(Flow::Done);
            }
            Event { name: "error", data } => return Err(classify(None, data)),
            Event { name: "ping" | "keepalive" | "keep-alive", .. }
            | Event { data: "null", .. } => {}
            Event { data, .. } => {
                let chunk: Completion<'_> = parse(data)?;
                self.read(&chunk, data, true, reply)?;
                if only_text(&chunk).is_some_and(|text| self.repeat.remember(data, text)) {
                    chunk.obfuscation.inspect(|padding| self.repeat.ignore(data, padding.get()));
                }
            }
        }
        Ok(Flow::More)
    }

    fn held(&self) -> usize {
        self.words.held() + self.calls.held() + self.sources.as_deref().map_or(0, Sources::held)
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        // Either sign will do: Perplexity sends no `[DONE]`, and Ollama may give no reason.
        if !self.has_choice || (!self.done && !self.ending.has_come()) {
            return Err(cut_stream());
        }
        self.calls.finish()?;
        self.words.finish(&self.call, reply)?;
        let reason = self.ending.reason(reply)?;
        reply.set_finish_reason(if self.words.has_refusal() {
            FinishReason::Refusal
        } else {
            reason
        });
        if !self.has_audio {
            self.call.check_ending(reply)?;
        }
        let has_more =
            self.extra_content.is_some() || !self.executed.is_empty() || self.sources.is_some();
        if has_more { self.write_details(reply) } else { Ok(()) }
    }
}

impl<'a> Reader<'a> {
    #[cold]
    fn write_details(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        if let Some(extra) = &self.extra_content {
            let part = reply.part(PartKind::Opaque)?;
            let kept = Kept { extra_content: Some(extra), ..Kept::default() };
            attach(reply, part, kept.into_echo(&self.call))?;
        }
        for executed in &self.executed {
            let part = reply.opaque("executed_tools")?;
            Echoes::new(self.call).attach(reply, part, executed.as_str())?;
        }
        self.sources.as_mut().map_or(Ok(()), |sources| sources.write(reply))
    }

    pub(super) fn new(call: Call<'a>) -> Self {
        Self {
            call,
            extra_content: None,
            executed: Vec::new(),
            calls: Calls::default(),
            sources: None,
            words: Words::new(&call),
            ending: Ending::default(),
            calling_choice: None,
            has_audio: false,
            has_id: false,
            has_choice: false,
            done: false,
            repeat: Repeat::default(),
        }
    }

    fn read(
        &mut self,
        completion: &Completion<'_>,
        json: &str,
        streamed: bool,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        let groq = completion.x_groq.as_ref();
        let usage = completion.usage.as_ref().or_else(|| groq?.usage.as_ref());
        if let Some(counts) = usage.or_else(|| completion.choices.first()?.usage.as_ref()) {
            counts.store(reply);
        }
        reply.tier = Tier::named(&completion.service_tier).or(reply.tier);
        if completion.error.is_some_and(is_error) || &*completion.object == "error" {
            return Err(classify(None, json));
        }
        if let Some(error) = groq.and_then(|groq| groq.error.as_ref()) {
            return Err(classify(None, &error.to_string()));
        }
        if !self.has_id {
            completion.id.get().inspect(|id| reply.set_id(id));
            self.has_id = completion.model.get().inspect(|model| reply.set_model(model)).is_some();
        }
        for (place, choice) in completion.choices.iter().enumerate() {
            // In a stream each choice has chunks of its own.
            match if streamed { choice.index.or_zero() } else { place as u64 } {
                0 => self.choice(choice, streamed, reply)?,
                index => self.later_choice(index, choice, streamed, reply)?,
            }
        }
        let pages = [completion.search_results, completion.citations];
        pages.into_iter().filter_map(with_items).for_each(|pages| self.note_sources(pages));
        Ok(())
    }

    fn choice(
        &mut self,
        choice: &Choice<'_>,
        streamed: bool,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        if let Some(error) = choice.error.filter(|error| is_error(error)) {
            return Err(classify(None, error.get()));
        }
        match (&choice.delta, &choice.message) {
            // Beside a delta, or after one, a message repeats what has been said.
            (Some(delta), _) if streamed => self.delta(delta, true, reply)?,
            (_, Some(message)) if !self.has_choice => self.delta(message, false, reply)?,
            (Some(delta), None) => self.delta(delta, false, reply)?,
            _ => {}
        }
        self.has_choice = true;
        self.ending.read(&choice.finish_reason, &choice.native_finish_reason);
        Ok(())
    }

    /// Some gateways give each block of a message a choice of its own. Unless several choices were
    /// asked for, the calls in the later ones are part of the reply.
    #[cold]
    fn later_choice(
        &mut self,
        index: u64,
        choice: &Choice<'_>,
        streamed: bool,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        if self.call.extra("n").is_some_and(|n| *n != 1) {
            return Ok(());
        }
        let said = choice.delta.as_ref().or(choice.message.as_ref());
        for fragment in said.iter().flat_map(|said| said.tool_calls.iter()) {
            self.calling_choice = Some(index);
            self.calls.read(&self.call, fragment, streamed, reply)?;
        }
        if self.calling_choice == Some(index) {
            self.ending.read(&choice.finish_reason, &choice.native_finish_reason);
        }
        Ok(())
    }

    fn delta(
        &mut self,
        delta: &Delta<'_>,
        is_fragment: bool,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        self.words.read(delta, is_fragment, reply)?;
        for fragment in delta.tool_calls.iter() {
            self.calls.read(&self.call, fragment, is_fragment, reply)?;
        }
        if let (Some(function), []) = (&delta.function_call, &*delta.tool_calls) {
            let fragment = CallDelta { function: Some(function.clone()), ..CallDelta::default() };
            self.calls.read(&self.call, &fragment, is_fragment, reply)?;
        }
        if let Some(extra) = delta.extra_content {
            self.extra_content = Some(extra.to_owned());
        }
        self.has_audio |= delta.audio.is_some();
        if let Some(annotations) = with_items(delta.annotations) {
            self.note_annotations(annotations, reply)?;
        }
        with_items(delta.executed_tools).map_or(Ok(()), |tools| self.note_executed(tools, reply))
    }

    #[cold]
    fn note_annotations(&mut self, json: &RawValue, reply: &mut ReplyBuilder) -> Result<()> {
        self.note_sources(json);
        let sources = self.sources.get_or_insert_default();
        let cited: List<Cited<'_>> = detail(Some(json));
        for (characters, citation) in cited.iter().filter_map(|it| it.url_citation.citation()) {
            sources.cite(Anchor::Characters(None, characters), citation, reply)?;
        }
        Ok(())
    }

    #[cold]
    fn note_executed(&mut self, json: &RawValue, reply: &mut ReplyBuilder) -> Result<()> {
        self.note_sources(json);
        self.executed.push(Fields::default().raw("executed_tools", Some(json)));
        reply.spend(size_of::<Fields>() + json.get().len())
    }

    /// Reads OpenAI's annotations, Groq's executed tools, or a list of pages or of their addresses.
    #[cold]
    fn note_sources(&mut self, json: &RawValue) {
        let sources = self.sources.get_or_insert_default();
        let items: Vec<Value> = serde_json::from_str(json.get()).unwrap_or_default();
        let pages =
            items.iter().flat_map(|item| match item["search_results"]["results"].as_array() {
                Some(results) => &results[..],
                None => std::slice::from_ref(item.get("url_citation").unwrap_or(item)),
            });
        for page in pages {
            let url = page["url"].as_str().or(page.as_str()).unwrap_or_default();
            sources.add(url, page["title"].as_str().filter(|title| !title.is_empty()));
        }
    }
}

fn with_items(list: Option<&RawValue>) -> Option<&RawValue> {
    list.filter(|json| json.get() != "[]")
}

fn is_error(json: &RawValue) -> bool {
    !matches!(json.get(), "{}" | "\"\"" | "false")
}

/// The chunk's text, if reading the chunk twice would add nothing but that.
fn only_text<'c>(chunk: &'c Completion<'_>) -> Option<&'c str> {
    let [Choice { index, delta: Some(delta), .. }] = &*chunk.choices else { return None };
    let Content::Text(text) = &delta.content else { return None };
    let words = [&delta.refusal, &delta.reasoning, &delta.reasoning_content, &delta.reasoning_text];
    let is_alone = index.or_zero() == 0
        && words.iter().all(|words| words.is_empty())
        && delta.reasoning_details.is_none_or(|details| details.get() == "[]")
        && delta.tool_calls.is_empty()
        && delta.function_call.is_none()
        && delta.images.is_empty();
    (is_alone && !text.is_empty()).then_some(text)
}
