//! The shapes of a reply, borrowed from its text.

use serde_json::value::RawValue;

use crate::codec::{Count, List, Text, objects};

objects! {
    /// A whole reply, or any event of a stream.
    pub(super) struct Body<'a> {
        pub(super) output: Option<Output<'a>>,
        pub(super) content_block_index as "contentBlockIndex": Count,
        pub(super) delta as "delta" | "start": Option<Block<'a>>,
        pub(super) stop_reason as "stopReason": Text<'a>,
        pub(super) usage: Option<Counts>,
        pub(super) service_tier as "serviceTier": Option<&'a RawValue>,
        pub(super) trace: Option<&'a RawValue>,
        /// That of an error.
        pub(super) message: Option<&'a RawValue>,
    }

    pub(super) struct Output<'a> {
        pub(super) message: Option<Blocks<'a>>,
    }

    /// A message, or a stretch of text with its citations.
    pub(super) struct Blocks<'a> {
        pub(super) content: List<Block<'a>>,
        pub(super) citations: List<Cited<'a>>,
    }

    /// A whole block, its start, or more of it.
    pub(super) struct Block<'a> {
        pub(super) text: Option<Text<'a>>,
        pub(super) tool_use as "toolUse": Option<ToolUse<'a>>,
        pub(super) tool_result as "toolResult": Option<&'a RawValue>,
        pub(super) reasoning_content as "reasoningContent": Option<Reasoning<'a>>,
        pub(super) citations_content as "citationsContent": Option<Blocks<'a>>,
        pub(super) citation: Option<Cited<'a>>,
        pub(super) image: Option<Image<'a>>,
    }

    pub(super) struct ToolUse<'a> {
        pub(super) tool_use_id as "toolUseId": Text<'a>,
        pub(super) name: Text<'a>,
        pub(super) kind as "type": Text<'a>,
        /// An object, or in a stream a string with a piece of one.
        pub(super) input: Option<&'a RawValue>,
    }

    pub(super) struct Reasoning<'a> {
        /// A stream has its fields in place of it.
        pub(super) reasoning_text as "reasoningText": Option<Box<Reasoning<'a>>>,
        pub(super) text: Text<'a>,
        pub(super) signature: Text<'a>,
        pub(super) redacted_content as "redactedContent": Text<'a>,
    }

    pub(super) struct Cited<'a> {
        pub(super) title: Text<'a>,
        pub(super) source: Text<'a>,
        pub(super) source_content as "sourceContent": List<Block<'a>>,
        pub(super) location: Option<Location<'a>>,
    }

    pub(super) struct Location<'a> {
        pub(super) web: Option<Place<'a>>,
        pub(super) document_char as "documentChar": Option<Place<'a>>,
        pub(super) document_page as "documentPage": Option<Place<'a>>,
        pub(super) document_chunk as "documentChunk": Option<Place<'a>>,
    }

    pub(super) struct Place<'a> {
        pub(super) url: Text<'a>,
        pub(super) document_index as "documentIndex": Count,
        pub(super) start: Count,
        pub(super) end: Count,
    }

    pub(super) struct Image<'a> {
        pub(super) format: Text<'a>,
        pub(super) source: Option<Blob<'a>>,
    }

    pub(super) struct Blob<'a> {
        pub(super) bytes: Text<'a>,
    }

    pub(super) struct Counts {
        /// Only what was neither read from the cache nor written to it.
        pub(super) input_tokens as "inputTokens": Count,
        pub(super) output_tokens as "outputTokens": Count,
        pub(super) cache_read_input_tokens as "cacheReadInputTokens": Count,
        pub(super) cache_write_input_tokens as "cacheWriteInputTokens": Count,
        pub(super) cache_details as "cacheDetails": List<CacheWrite>,
    }

    pub(super) struct CacheWrite {
        pub(super) ttl: String,
        pub(super) input_tokens as "inputTokens": Count,
    }
}
