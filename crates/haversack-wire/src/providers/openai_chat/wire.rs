//! A reply as servers write it. A whole completion and a chunk of a stream have the same shape.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::codec::{Count, List, Text, objects};
use crate::money::Stated;
use crate::providers::openai_annotation::Annotation;
use crate::reply::ReplyBuilder;

objects! {
    pub(super) struct Completion<'a> {
        pub(super) id: Text<'a>,
        pub(super) model: Text<'a>,
        pub(super) object: Text<'a>,
        pub(super) service_tier: Text<'a>,
        pub(super) choices: List<Choice<'a>>,
        pub(super) usage: Option<Box<Counts>>,
        pub(super) x_groq: Option<Groq>,
        pub(super) error: Option<&'a RawValue>,
        pub(super) obfuscation: Option<&'a RawValue>,
        /// Perplexity's and xAI's sources.
        pub(super) search_results: Option<&'a RawValue>,
        pub(super) citations: Option<&'a RawValue>,
    }

    pub(super) struct Choice<'a> {
        pub(super) index: Count,
        pub(super) delta: Option<Box<Delta<'a>>>,
        pub(super) message: Option<Box<Delta<'a>>>,
        pub(super) finish_reason: Text<'a>,
        pub(super) native_finish_reason: Text<'a>,
        pub(super) usage: Option<Box<Counts>>,
        pub(super) error: Option<&'a RawValue>,
    }

    pub(super) struct Delta<'a> {
        pub(super) content: Content<'a>,
        pub(super) refusal: Text<'a>,
        pub(super) reasoning: Text<'a>,
        pub(super) reasoning_content: Text<'a>,
        pub(super) reasoning_text: Text<'a>,
        pub(super) reasoning_details: Option<&'a RawValue>,
        pub(super) tool_calls: List<CallDelta<'a>>,
        pub(super) function_call: Option<Function<'a>>,
        pub(super) extra_content: Option<&'a RawValue>,
        pub(super) annotations: Option<&'a RawValue>,
        pub(super) executed_tools: Option<&'a RawValue>,
        pub(super) images: List<Block<'a>>,
        pub(super) audio: Option<&'a RawValue>,
    }

    pub(super) struct CallDelta<'a> {
        pub(super) index: Count,
        pub(super) id: Text<'a>,
        pub(super) function: Option<Function<'a>>,
        pub(super) extra_content: Option<&'a RawValue>,
    }

    #[derive(Clone)]
    pub(super) struct Function<'a> {
        pub(super) name: Text<'a>,
        /// JSON in a string, or from some servers the JSON itself.
        pub(super) arguments: Option<&'a RawValue>,
    }

    pub(super) struct Cited<'a> {
        pub(super) url_citation: Annotation<'a>,
    }
}

/// A string, or typed blocks.
pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

objects! {
    pub(super) struct Block<'a> {
        pub(super) kind as "type": Text<'a>,
        pub(super) text: Text<'a>,
        pub(super) refusal: Text<'a>,
        pub(super) thinking as "thinking" | "summary": Content<'a>,
        pub(super) image_url: Option<&'a RawValue>,
    }

    pub(super) struct Groq {
        pub(super) usage: Option<Box<Counts>>,
        pub(super) error: Option<serde_json::Value>,
    }

    pub(super) struct Counts {
        prompt_tokens: Count,
        completion_tokens: Count,
        total_tokens: Count,
        prompt_tokens_details: Option<CountDetails>,
        completion_tokens_details: Option<CountDetails>,
        prompt_cache_hit_tokens: Count,
        num_cached_tokens: Count,
        cached_tokens: Count,
        reasoning_tokens: Count,
        cost: Option<Box<RawValue>>,
        cost_details: Option<Box<RawValue>>,
        is_byok: Option<Box<RawValue>>,
        cost_in_usd_ticks: Count,
    }
}

// Derived, which takes a list too, as a proxy passes on from Gemini.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct CountDetails {
    cached_tokens: Count,
    cache_write_tokens: Count,
    reasoning_tokens: Count,
    audio_tokens: Count,
    image_tokens: Count,
}

impl Counts {
    pub(super) fn store(&self, reply: &mut ReplyBuilder) {
        let stated = Stated {
            cost: self.cost.as_deref(),
            cost_details: self.cost_details.as_deref(),
            is_byok: self.is_byok.as_deref(),
            ticks: self.cost_in_usd_ticks.0,
        };
        reply.stated_cost = stated.amount().or(reply.stated_cost);
        let usage = reply.usage_mut();
        let input = self.prompt_tokens_details.unwrap_or_default();
        let output = self.completion_tokens_details.unwrap_or_default();
        let largest = |counts: &[Count]| Count(counts.iter().filter_map(|count| count.0).max());
        // xAI and Google leave reasoning out of `completion_tokens`, but not out of the total.
        let rest = self.total_tokens.0.zip(self.prompt_tokens.0);
        let rest = Count(rest.and_then(|(total, input)| total.checked_sub(input)));
        self.prompt_tokens.store(&mut usage.input_tokens);
        largest(&[self.completion_tokens, rest]).store(&mut usage.output_tokens);
        largest(&[
            input.cached_tokens,
            self.prompt_cache_hit_tokens,
            self.num_cached_tokens,
            self.cached_tokens,
        ])
        .store(&mut usage.cache_read_tokens);
        input.cache_write_tokens.store(&mut usage.cache_write_tokens);
        largest(&[output.reasoning_tokens, self.reasoning_tokens])
            .store(&mut usage.reasoning_tokens);
        input.audio_tokens.store(&mut usage.input_audio_tokens);
        output.audio_tokens.store(&mut usage.output_audio_tokens);
        output.image_tokens.store(&mut usage.output_image_tokens);
    }
}

impl Default for Content<'_> {
    fn default() -> Self {
        Self::Text(Cow::default())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Content::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Content<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of content blocks")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self, E> {
        Ok(Self::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::Text(text.to_owned().into()))
    }

    // Some gateways turn a token of digits into a number.
    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self::Text(number.to_string().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(blocks)).map(Self::Blocks)
    }

    fn visit_map<A: MapAccess<'de>>(self, block: A) -> Result<Self, A::Error> {
        Block::deserialize(MapAccessDeserializer::new(block)).map(|block| Self::Blocks(vec![block]))
    }
}
