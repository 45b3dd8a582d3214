//! The shapes of a reply, borrowed from its text.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::codec::{Count, List, Text, detail};

/// A whole reply, or one event of a stream.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Response<'a> {
    pub(super) candidates: List<Candidate<'a>>,
    pub(super) usage_metadata: Option<&'a RawValue>,
    pub(super) prompt_feedback: Option<Feedback<'a>>,
    pub(super) response_id: Text<'a>,
    pub(super) model_version: Text<'a>,
    pub(super) error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Candidate<'a> {
    pub(super) index: Count,
    pub(super) content: Option<Content<'a>>,
    pub(super) finish_reason: Text<'a>,
    pub(super) continuation_token: Text<'a>,
    pub(super) grounding_metadata: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Content<'a> {
    pub(super) parts: List<Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    pub(super) text: Option<Text<'a>>,
    pub(super) thought: Option<bool>,
    pub(super) thought_signature: Text<'a>,
    pub(super) function_call: Option<FunctionCall<'a>>,
    pub(super) inline_data: Option<Blob<'a>>,
    pub(super) file_data: Option<&'a RawValue>,
    pub(super) executable_code: Option<&'a RawValue>,
    pub(super) code_execution_result: Option<&'a RawValue>,
    pub(super) tool_call: Option<&'a RawValue>,
    pub(super) tool_response: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct FunctionCall<'a> {
    pub(super) id: Text<'a>,
    pub(super) name: Text<'a>,
    pub(super) args: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Blob<'a> {
    pub(super) mime_type: Text<'a>,
    pub(super) data: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Feedback<'a> {
    pub(super) block_reason: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Grounding<'a> {
    pub(super) grounding_chunks: List<GroundingChunk<'a>>,
    pub(super) grounding_supports: List<Support<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Support<'a> {
    pub(super) segment: Option<Segment<'a>>,
    pub(super) grounding_chunk_indices: List<Count>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Segment<'a> {
    pub(super) start_index: Count,
    pub(super) end_index: Count,
    pub(super) text: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct GroundingChunk<'a> {
    pub(super) web: Option<Page<'a>>,
    pub(super) retrieved_context: Option<Page<'a>>,
    pub(super) maps: Option<Page<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Page<'a> {
    pub(super) uri: Text<'a>,
    pub(super) title: Text<'a>,
    pub(super) text: Text<'a>,
    pub(super) page_number: Count,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Usage<'a> {
    pub(super) prompt_token_count: Count,
    pub(super) tool_use_prompt_token_count: Count,
    pub(super) cached_content_token_count: Count,
    pub(super) candidates_token_count: Count,
    pub(super) thoughts_token_count: Count,
    pub(super) prompt_tokens_details: Option<&'a RawValue>,
    pub(super) cache_tokens_details: Option<&'a RawValue>,
    pub(super) candidates_tokens_details: Option<&'a RawValue>,
    /// Vertex has the second name.
    pub(super) service_tier: Text<'a>,
    pub(super) traffic_type: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Share<'a> {
    modality: Text<'a>,
    token_count: Count,
}

/// The tokens of one modality. Each event of a stream has `details`, so they are parsed only for it.
pub(super) fn share_of(modality: &str, details: Option<&RawValue>) -> Count {
    let shares: List<Share<'_>> = detail(details.filter(|json| json.get().contains(modality)));
    Count(shares.iter().find(|it| *it.modality == *modality).and_then(|it| it.token_count.0))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Searches<'a> {
    pub(super) web_search_queries: List<Text<'a>>,
}
