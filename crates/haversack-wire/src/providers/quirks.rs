//! How each vendor's Chat Completions differs.

use crate::codec::{Documents, IdRule, Param, Quirks, Reasoning};

impl Quirks {
    /// What a compatible server is taken to do, unless it is said otherwise.
    pub const fn new() -> Self {
        CHAT
    }

    /// Those of the built-in vendor with this prefix, for a server that runs the same software or
    /// stands in front of it.
    pub fn of(prefix: &str) -> Option<Self> {
        super::vendors::find(prefix).map(|(_, vendor)| vendor.chat)
    }
}

impl Default for Quirks {
    fn default() -> Self {
        Self::new()
    }
}

/// What a compatible server is taken to do, until its row says otherwise.
pub(super) const CHAT: Quirks = Quirks {
    max_tokens_field: "max_tokens",
    seed_field: "seed",
    refused: &[],
    ids: IdRule::Any,
    reasoning: Reasoning::Effort,
    web_search: None,
    strict_tools: false,
    json_schema: true,
    format_with_tools: false,
    streamed_json_schema: true,
    tool_choice: true,
    named_tool_choice: true,
    stream_options: true,
    late_system: false,
    user_after_tool: true,
    signed_calls: false,
    cache_breakpoints: false,
    stores: false,
    tool_search: false,
    documents: Documents::AsFile,
};

pub(super) const OPENAI_CHAT: Quirks = Quirks {
    max_tokens_field: "max_completion_tokens",
    refused: &[Param::TopK],
    ids: IdRule::UpTo(40),
    reasoning: Reasoning::OpenAi,
    web_search: Some(("web_search_options", "{}")),
    strict_tools: true,
    format_with_tools: true,
    cache_breakpoints: true,
    stores: true,
    tool_search: true,
    documents: Documents::Inline,
    late_system: true,
    ..CHAT
};

pub(super) const GOOGLE: Quirks = Quirks { refused: &[Param::TopK], signed_calls: true, ..CHAT };

pub(super) const GROQ: Quirks = Quirks {
    max_tokens_field: "max_completion_tokens",
    refused: &[Param::TopK],
    streamed_json_schema: false,
    late_system: true,
    ..CHAT
};

pub(super) const DEEPSEEK: Quirks = Quirks {
    refused: &[Param::TopK, Param::Seed, Param::ParallelToolCalls],
    reasoning: Reasoning::DeepSeek,
    json_schema: false,
    late_system: true,
    ..CHAT
};

pub(super) const OPENROUTER: Quirks = Quirks {
    reasoning: Reasoning::OpenRouter,
    web_search: Some(("plugins", r#"[{"id":"web"}]"#)),
    cache_breakpoints: true,
    late_system: true,
    ..CHAT
};

pub(super) const MISTRAL: Quirks = Quirks {
    user_after_tool: false,
    documents: Documents::AsUrl,
    seed_field: "random_seed",
    refused: &[Param::TopK],
    ids: IdRule::NineAlphanumerics,
    reasoning: Reasoning::Mistral,
    stream_options: false,
    ..CHAT
};

pub(super) const XAI: Quirks = Quirks { refused: &[Param::TopK], late_system: true, ..CHAT };

pub(super) const CEREBRAS: Quirks =
    Quirks { max_tokens_field: "max_completion_tokens", refused: &[Param::TopK], ..CHAT };

pub(super) const AZURE: Quirks = Quirks { web_search: None, stores: false, ..OPENAI_CHAT };

pub(super) const OLLAMA: Quirks = Quirks {
    refused: &[Param::TopK, Param::ParallelToolCalls],
    tool_choice: false,
    named_tool_choice: false,
    ..CHAT
};

pub(super) const VLLM: Quirks = Quirks { reasoning: Reasoning::Template, ..CHAT };

pub(super) const LLAMACPP: Quirks =
    Quirks { reasoning: Reasoning::Template, named_tool_choice: false, ..CHAT };
