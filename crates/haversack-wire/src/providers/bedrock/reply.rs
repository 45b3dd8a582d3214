//! The shapes of a reply, borrowed from its text.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::codec::{Count, List, Text};

/// A whole reply, or any event of a stream.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Body<'a> {
    pub(super) output: Option<Output<'a>>,
    pub(super) content_block_index: Count,
    #[serde(alias = "start")]
    pub(super) delta: Option<Block<'a>>,
    pub(super) stop_reason: Text<'a>,
    pub(super) usage: Option<Counts>,
    pub(super) service_tier: Option<&'a RawValue>,
    pub(super) trace: Option<&'a RawValue>,
    /// That of an error.
    pub(super) message: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Output<'a> {
    pub(super) message: Option<Blocks<'a>>,
}

/// A message, or a stretch of text with its citations.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Blocks<'a> {
    pub(super) content: List<Block<'a>>,
    pub(super) citations: List<Cited<'a>>,
}

/// A whole block, its start, or more of it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Block<'a> {
    pub(super) text: Option<Text<'a>>,
    pub(super) tool_use: Option<ToolUse<'a>>,
    pub(super) tool_result: Option<&'a RawValue>,
    pub(super) reasoning_content: Option<Reasoning<'a>>,
    pub(super) citations_content: Option<Blocks<'a>>,
    pub(super) citation: Option<Cited<'a>>,
    pub(super) image: Option<Image<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct ToolUse<'a> {
    pub(super) tool_use_id: Text<'a>,
    pub(super) name: Text<'a>,
    #[serde(rename = "type")]
    pub(super) kind: Text<'a>,
    /// An object, or in a stream a string with a piece of one.
    pub(super) input: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Reasoning<'a> {
    /// A stream has its fields in place of it.
    pub(super) reasoning_text: Option<Box<Reasoning<'a>>>,
    pub(super) text: Text<'a>,
    pub(super) signature: Text<'a>,
    pub(super) redacted_content: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Cited<'a> {
    pub(super) title: Text<'a>,
    pub(super) source: Text<'a>,
    pub(super) source_content: List<Block<'a>>,
    pub(super) location: Option<Location<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Location<'a> {
    pub(super) web: Option<Place<'a>>,
    pub(super) document_char: Option<Place<'a>>,
    pub(super) document_page: Option<Place<'a>>,
    pub(super) document_chunk: Option<Place<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Place<'a> {
    pub(super) url: Text<'a>,
    pub(super) document_index: Count,
    pub(super) start: Count,
    pub(super) end: Count,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Image<'a> {
    pub(super) format: Text<'a>,
    pub(super) source: Option<Blob<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Blob<'a> {
    pub(super) bytes: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Counts {
    /// Only what was neither read from the cache nor written to it.
    pub(super) input_tokens: Count,
    pub(super) output_tokens: Count,
    pub(super) cache_read_input_tokens: Count,
    pub(super) cache_write_input_tokens: Count,
    pub(super) cache_details: List<CacheWrite>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CacheWrite {
    pub(super) ttl: String,
    pub(super) input_tokens: Count,
}
