//! Reading what a message says, in whichever field its server puts it.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::echo::{Details, Kept, ThoughtField};
use super::think_tags::{Parted, ThinkTags};
use super::wire::{Block, Content, Delta};
use crate::codec::{Call, Maker, attach, detail};
use crate::error::Result;
use crate::message::{Media, MediaSource, PartKind};
use crate::reply::{PartId, ReplyBuilder};

/// A message has one text and one thought, however their chunks are interleaved.
#[derive(Default)]
pub(super) struct Words {
    text: Option<PartId>,
    refusal: Option<PartId>,
    thought: Option<PartId>,
    thought_field: Option<ThoughtField>,
    details: Details,
    tags: ThinkTags,
}

impl Words {
    pub(super) fn new(call: &Call<'_>) -> Self {
        match call.family().maker {
            Maker::Unknown => Self::default(),
            // These never leave their thinking in the text, so any tags there were asked for.
            _ => Self { tags: ThinkTags::none(), ..Self::default() },
        }
    }

    /// The part that all further content goes to, once that is known.
    pub(super) fn text(&self) -> Option<PartId> {
        self.text
    }

    pub(super) fn has_refusal(&self) -> bool {
        self.refusal.is_some()
    }

    pub(super) fn held(&self) -> usize {
        self.details.held()
    }

    pub(super) fn read(
        &mut self,
        delta: &Delta<'_>,
        is_fragment: bool,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        // Servers that fill several of these put the same words in each.
        let thought = (delta
            .reasoning_content
            .get()
            .map(|text| (text, Some(ThoughtField::ReasoningContent))))
        .or(delta.reasoning.get().map(|text| (text, Some(ThoughtField::Reasoning))))
        .or(delta.reasoning_text.get().map(|text| (text, None)));
        if let Some((text, field)) = thought {
            self.think(text, field, reply)?;
        }
        if let Some(details) = delta.reasoning_details {
            self.read_details(details, thought.is_some(), is_fragment, reply)?;
        }
        match &delta.content {
            Content::Text(text) => self.content(text, reply)?,
            Content::Blocks(blocks) => {
                blocks.iter().try_for_each(|block| self.block(block, reply))?
            }
        }
        add(&mut self.refusal, &delta.refusal, ReplyBuilder::refusal, reply)?;
        delta.images.iter().try_for_each(|block| self.block(block, reply))
    }

    pub(super) fn finish(&mut self, call: &Call<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        if !self.tags.are_over("") {
            let held = self.tags.finish();
            self.add_parted(&held, reply)?;
        }
        self.thought.map_or(Ok(()), |thought| self.keep_thought(thought, call, reply))
    }

    /// Their words count unless the delta `has_thought` in another field.
    #[cold]
    fn read_details(
        &mut self,
        json: &RawValue,
        has_thought: bool,
        is_fragment: bool,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        for entry in detail::<Vec<Map<String, Value>>>(Some(json)) {
            self.think(if has_thought { "" } else { Details::text_of(&entry) }, None, reply)?;
            self.details.push(entry, is_fragment);
        }
        Ok(())
    }

    #[cold]
    fn keep_thought(&self, part: PartId, call: &Call<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        let details = to_raw_value(&self.details).ok().filter(|_| !self.details.is_empty());
        let kept = Kept {
            field: self.thought_field,
            reasoning_details: details.as_deref(),
            extra_content: None,
        };
        attach(reply, part, kept.into_echo(call))
    }

    #[cold]
    fn block(&mut self, block: &Block<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        match (&*block.kind, &block.thinking) {
            ("thinking" | "reasoning", Content::Text(text)) => self.think(text, None, reply),
            ("thinking" | "reasoning", Content::Blocks(inner)) => {
                let field = (&*block.kind == "thinking").then_some(ThoughtField::Content);
                inner.iter().try_for_each(|block| self.think(&block.text, field, reply))
            }
            ("refusal", _) => add(&mut self.refusal, &block.refusal, ReplyBuilder::refusal, reply),
            _ => match block.image_url.and_then(image) {
                Some(image) => reply.part(PartKind::Media(image)).map(drop),
                None => self.content(&block.text, reply),
            },
        }
    }

    fn content(&mut self, text: &str, reply: &mut ReplyBuilder) -> Result<()> {
        if self.tags.are_over(text) {
            return add(&mut self.text, text, ReplyBuilder::text, reply);
        }
        let parted = self.tags.read(text);
        self.add_parted(&parted, reply)
    }

    #[cold]
    fn add_parted(&mut self, parted: &Parted, reply: &mut ReplyBuilder) -> Result<()> {
        if !parted.thought.is_empty() {
            self.think(&parted.thought, Some(ThoughtField::Tags), reply)?;
        }
        add(&mut self.text, &parted.text, ReplyBuilder::text, reply)
    }

    fn think(
        &mut self,
        text: &str,
        field: Option<ThoughtField>,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        self.thought_field = self.thought_field.or(field);
        match self.thought {
            Some(part) => reply.append(part, text),
            None => reply.thought(text).map(|part| self.thought = Some(part)),
        }
    }
}

/// Adds `text` to `part`, which `begin` makes the first time.
fn add(
    part: &mut Option<PartId>,
    text: &str,
    begin: fn(&mut ReplyBuilder, &str) -> Result<PartId>,
    reply: &mut ReplyBuilder,
) -> Result<()> {
    match part {
        _ if text.is_empty() => Ok(()),
        Some(part) => reply.append(*part, text),
        None => begin(reply, text).map(|begun| *part = Some(begun)),
    }
}

fn image(json: &RawValue) -> Option<Media> {
    let image: Value = serde_json::from_str(json.get()).ok()?;
    let url = image["url"].as_str().or(image.as_str())?;
    Some(match url.strip_prefix("data:").and_then(|url| url.split_once(";base64,")) {
        Some((mime_type, data)) => Media::from_source(mime_type, MediaSource::Base64(data.into())),
        None => Media::url(url),
    })
}
