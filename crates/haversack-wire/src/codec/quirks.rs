//! The ways in which servers of one protocol differ.

use super::call_id::IdRule;

/// How a server differs from the next one on its protocol. Most of it is about Chat Completions.
///
/// ```
/// # use haversack_wire::{HttpProvider, Protocol, quirks::{IdRule, Quirks, Reasoning}};
/// let quirks = Quirks::new().ids(IdRule::UpTo(40)).reasoning(Reasoning::Template).json_schema(false);
/// let acme = HttpProvider::new("acme", Protocol::OpenAiChat, "https://llm.example.com/v1").quirks(quirks);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quirks {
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
    /// It takes the deferred tools of Claude or GPT in their maker's own form.
    pub(crate) tool_search: bool,
    pub(crate) documents: Documents,
}

/// How a vendor takes media other than images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Documents {
    /// Only what OpenAI does: inline `file` parts, WAV and MP3, and no video.
    Inline,
    /// `file` parts, inline or by URL.
    AsFile,
    /// `document_url` parts.
    AsUrl,
}

/// How a vendor is told to think, and what it wants back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reasoning {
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
#[non_exhaustive]
pub enum Param {
    /// `top_k`
    TopK,
    /// `seed`
    Seed,
    /// `stop`
    Stop,
    /// `frequency_penalty`
    FrequencyPenalty,
    /// `presence_penalty`
    PresencePenalty,
    /// `parallel_tool_calls(false)`
    ParallelToolCalls,
    /// `web_search(true)`
    WebSearch,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        impl Quirks {$(
            $(#[$doc])*
            #[must_use]
            pub const fn $name(self, $name: $type) -> Self {
                Self { $name, ..self }
            }
        )*}
    };
}

setters! {
    /// The parameters that it refuses or ignores, which are then an error before anything is sent,
    /// and which it goes without as a fallback. Default: none.
    refused: &'static [Param],
    /// The ids of calls that it takes. Default: any.
    ids: IdRule,
    /// How it is told to think. Default: [`Reasoning::Effort`].
    reasoning: Reasoning,
    /// How it takes documents. Default: [`Documents::AsFile`].
    documents: Documents,
    /// Whether it takes `strict` on tools and formats. Default: no.
    strict_tools: bool,
    /// Whether it takes a `response_format` of type `json_schema`. Default: yes.
    json_schema: bool,
    /// Whether it can still call tools under a `response_format`. Default: no.
    format_with_tools: bool,
    /// Whether it can stream under a `json_schema`. Default: yes.
    streamed_json_schema: bool,
    /// Whether it obeys `tool_choice`. Default: yes.
    tool_choice: bool,
    /// Whether it obeys a `tool_choice` that names a tool. If not, only that tool is offered.
    /// Default: yes.
    named_tool_choice: bool,
    /// Whether it takes `stream_options`, which asks for the usage of a stream. Default: yes.
    stream_options: bool,
    /// Whether it takes system messages after the first. If not, they go as the user's. Default: no.
    late_system: bool,
    /// Whether it takes a user's message straight after a tool's. Default: yes.
    user_after_tool: bool,
    /// Whether it wants Gemini's thought signature on the first call of each step. Default: no.
    signed_calls: bool,
    /// Whether it passes on the cache breakpoints and lifetimes of OpenAI's models. Default: no.
    cache_breakpoints: bool,
    /// Whether it keeps GPT's completions unless it is told `store: false`. Default: no.
    stores: bool,
    /// Whether it passes on the deferred tools of Claude, or of GPT over Responses, in their
    /// maker's own form. Default: no.
    tool_search: bool,
}

impl Quirks {
    /// Whether it calls `max_tokens` by the name `max_completion_tokens`. Default: no.
    #[must_use]
    pub const fn max_completion_tokens(self, is_so: bool) -> Self {
        Self {
            max_tokens_field: if is_so { "max_completion_tokens" } else { "max_tokens" },
            ..self
        }
    }

    /// Whether it calls `seed` by the name `random_seed`. Default: no.
    #[must_use]
    pub const fn random_seed(self, is_so: bool) -> Self {
        Self { seed_field: if is_so { "random_seed" } else { "seed" }, ..self }
    }
}
