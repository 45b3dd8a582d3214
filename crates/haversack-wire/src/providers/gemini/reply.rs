//! The shapes of a reply, borrowed from its text.

use serde_json::value::RawValue;

use crate::codec::{Count, List, Text, detail, objects};

objects! {
    /// A whole reply, or one event of a stream.
    pub(super) struct Response<'a> {
        pub(super) candidates: List<Candidate<'a>>,
        pub(super) usage_metadata as "usageMetadata": Option<&'a RawValue>,
        pub(super) prompt_feedback as "promptFeedback": Option<Feedback<'a>>,
        pub(super) response_id as "responseId": Text<'a>,
        pub(super) model_version as "modelVersion": Text<'a>,
        pub(super) error: Option<&'a RawValue>,
    }

    pub(super) struct Candidate<'a> {
        pub(super) index: Count,
        pub(super) content: Option<Content<'a>>,
        pub(super) finish_reason as "finishReason": Text<'a>,
        pub(super) continuation_token as "continuationToken": Text<'a>,
        pub(super) grounding_metadata as "groundingMetadata": Option<&'a RawValue>,
    }

    pub(super) struct Content<'a> {
        pub(super) parts: List<Part<'a>>,
    }

    pub(super) struct Part<'a> {
        pub(super) text: Option<Text<'a>>,
        pub(super) thought: Option<bool>,
        pub(super) thought_signature as "thoughtSignature": Text<'a>,
        pub(super) function_call as "functionCall": Option<FunctionCall<'a>>,
        pub(super) inline_data as "inlineData": Option<Blob<'a>>,
        pub(super) file_data as "fileData": Option<&'a RawValue>,
        pub(super) executable_code as "executableCode": Option<&'a RawValue>,
        pub(super) code_execution_result as "codeExecutionResult": Option<&'a RawValue>,
        pub(super) tool_call as "toolCall": Option<&'a RawValue>,
        pub(super) tool_response as "toolResponse": Option<&'a RawValue>,
    }

    pub(super) struct FunctionCall<'a> {
        pub(super) id: Text<'a>,
        pub(super) name: Text<'a>,
        pub(super) args: Option<&'a RawValue>,
    }

    pub(super) struct Blob<'a> {
        pub(super) mime_type as "mimeType": Text<'a>,
        pub(super) data: Text<'a>,
    }

    pub(super) struct Feedback<'a> {
        pub(super) block_reason as "blockReason": Text<'a>,
    }

    pub(super) struct Grounding<'a> {
        pub(super) grounding_chunks as "groundingChunks": List<GroundingChunk<'a>>,
        pub(super) grounding_supports as "groundingSupports": List<Support<'a>>,
    }

    pub(super) struct Support<'a> {
        pub(super) segment: Option<Segment<'a>>,
        pub(super) grounding_chunk_indices as "groundingChunkIndices": List<Count>,
    }

    pub(super) struct Segment<'a> {
        pub(super) start_index as "startIndex": Count,
        pub(super) end_index as "endIndex": Count,
        pub(super) text: Text<'a>,
    }

    pub(super) struct GroundingChunk<'a> {
        pub(super) web: Option<Page<'a>>,
        pub(super) retrieved_context as "retrievedContext": Option<Page<'a>>,
        pub(super) maps: Option<Page<'a>>,
    }

    pub(super) struct Page<'a> {
        pub(super) uri: Text<'a>,
        pub(super) title: Text<'a>,
        pub(super) text: Text<'a>,
        pub(super) page_number as "pageNumber": Count,
    }

    pub(super) struct Usage<'a> {
        pub(super) prompt_token_count as "promptTokenCount": Count,
        pub(super) tool_use_prompt_token_count as "toolUsePromptTokenCount": Count,
        pub(super) cached_content_token_count as "cachedContentTokenCount": Count,
        pub(super) candidates_token_count as "candidatesTokenCount": Count,
        pub(super) thoughts_token_count as "thoughtsTokenCount": Count,
        pub(super) prompt_tokens_details as "promptTokensDetails": Option<&'a RawValue>,
        pub(super) cache_tokens_details as "cacheTokensDetails": Option<&'a RawValue>,
        pub(super) candidates_tokens_details as "candidatesTokensDetails": Option<&'a RawValue>,
        /// Vertex has the second name.
        pub(super) service_tier as "serviceTier": Text<'a>,
        pub(super) traffic_type as "trafficType": Text<'a>,
    }

    struct Share<'a> {
        modality: Text<'a>,
        token_count as "tokenCount": Count,
    }
}

/// The tokens of one modality. Each event of a stream has `details`, so they are parsed only for it.
pub(super) fn share_of(modality: &str, details: Option<&RawValue>) -> Count {
    let shares: List<Share<'_>> = detail(details.filter(|json| json.get().contains(modality)));
    Count(shares.iter().find(|it| *it.modality == *modality).and_then(|it| it.token_count.0))
}

objects! {
    pub(super) struct Searches<'a> {
        pub(super) web_search_queries as "webSearchQueries": List<Text<'a>>,
    }
}
