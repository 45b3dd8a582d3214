//! The columns of the vendor table.

use super::call_id::IdRule;
use super::version::version;

/// A way of talking to a model over HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI's Chat Completions, which most other servers speak too.
    OpenAiChat,
    /// OpenAI's Responses.
    OpenAiResponses,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Protocol {
    /// The name that [`Origin::protocol`](crate::Origin::protocol) gives.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }
}

/// How a key is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Auth {
    Bearer,
    Header(&'static str),
}

/// All that sets one vendor apart from the others on its protocol.
#[derive(Debug)]
pub(crate) struct Vendor {
    /// The prefix of its model ids. Empty for a server that the user describes.
    pub(crate) name: &'static str,
    /// The protocol of a model id without a suffix.
    pub(crate) protocol: Protocol,
    /// Empty if there is no address that serves everyone.
    pub(crate) base_url: &'static str,
    /// The variables that overrule `base_url`; the first that is set wins.
    pub(crate) url_variables: &'static [&'static str],
    /// The path of the API on a server whose base URL has none.
    pub(crate) root: &'static str,
    /// The variables that hold its key; the first that is set wins.
    pub(crate) keys: &'static [(&'static str, Auth)],
    /// Variables that are sent as headers, and those headers.
    pub(crate) header_variables: &'static [(&'static str, &'static str)],
    /// Whether `base_url` refuses a request without a key.
    pub(crate) needs_key: bool,
    /// The model to use when only the key is known.
    pub(crate) default_model: Option<&'static str>,
    /// The most texts in one request for embeddings; 0 if it makes none.
    pub(crate) embedding_batch: usize,
    /// The field that asks for shorter embeddings.
    pub(crate) dimensions_field: &'static str,
    pub(crate) chat: Quirks,
}

impl Vendor {
    /// Whether `model` is a GPT from 5.4, which over Chat Completions cannot think beside tools.
    pub(crate) fn needs_responses(&self, model: &str) -> bool {
        self.chat.reasoning == Reasoning::OpenAi
            && matches!(model.strip_prefix("gpt-").map(str::as_bytes), Some([b'5'..=b'9', ..]))
            && version(model, "gpt-") >= Some((5, 4))
    }
}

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
    /// A `thinking` switch; every tool-calling turn needs `reasoning_content`.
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
