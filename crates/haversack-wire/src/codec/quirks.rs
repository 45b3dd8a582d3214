//! The ways in which servers of Chat Completions differ.

use super::call_id::IdRule;

/// How a vendor's Chat Completions differs from the next one's.
#[derive(Debug)]
pub(crate) struct Quirks {
    pub(crate) max_tokens_field: &'static str,
    pub(crate) seed_field: &'static str,
    pub(crate) refused: &'static [Param],
    pub(crate) ids: IdRule,
    pub(crate) reasoning: Reasoning,
    /// The field, with its JSON, that turns on web search.
    pub(crate) web_search: Option<(&'static str, &'static str)>,
    /// It takes `strict` on tools.
    pub(crate) strict_tools: bool,
    /// It takes `response_format` of type `json_schema`.
    pub(crate) json_schema: bool,
    /// It can still call tools under a `response_format`.
    pub(crate) format_with_tools: bool,
    /// It can stream under a `json_schema`.
    pub(crate) streamed_json_schema: bool,
    /// It obeys `tool_choice`.
    pub(crate) tool_choice: bool,
    /// It obeys a `tool_choice` that names a tool.
    pub(crate) named_tool_choice: bool,
    /// It must be asked for the usage of a stream.
    pub(crate) stream_options: bool,
    /// It takes system messages after the first.
    pub(crate) late_system: bool,
    /// It takes a user message straight after a tool's.
    pub(crate) user_after_tool: bool,
    /// It wants a thought signature on the first call of each step.
    pub(crate) signed_calls: bool,
    /// It takes the cache breakpoints of OpenAI's models, over Responses too.
    pub(crate) cache_breakpoints: bool,
    /// It may keep a completion unless it is told `store: false`.
    pub(crate) stores: bool,
    pub(crate) documents: Documents,
}

/// How a vendor takes media other than images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Documents {
    /// Only what OpenAI does: inline `file` parts, WAV and MP3, and no video.
    Inline,
    /// `file` parts, inline or by URL.
    AsFile,
    /// `document_url` parts.
    AsUrl,
}

/// How a vendor is told to think, and what it wants back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reasoning {
    /// `reasoning_effort`, from `none` to `xhigh`.
    OpenAi,
    /// `reasoning_effort`, of `none`, `low`, `medium` or `high`.
    Effort,
    /// The same, and a switch for the chat template.
    Template,
    /// A `thinking` switch; every assistant turn needs `reasoning_content`.
    DeepSeek,
    /// A `reasoning` object.
    OpenRouter,
    /// `reasoning_effort` of `none` or `high`; thoughts are parts of the content.
    Mistral,
}

/// A parameter that some vendor cannot take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Param {
    TopK,
    Seed,
    Stop,
    FrequencyPenalty,
    PresencePenalty,
    ParallelToolCalls,
    WebSearch,
}
