//! The table of vendors.

use crate::codec::{Auth, Documents, IdRule, Param, Protocol, Quirks, Reasoning, Vendor};

/// What a compatible server is taken to do, until its row says otherwise.
const CHAT: Quirks = Quirks {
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
    documents: Documents::AsFile,
};

const OPENAI_CHAT: Quirks = Quirks {
    max_tokens_field: "max_completion_tokens",
    refused: &[Param::TopK],
    ids: IdRule::UpTo(40),
    reasoning: Reasoning::OpenAi,
    web_search: Some(("web_search_options", "{}")),
    strict_tools: true,
    format_with_tools: true,
    documents: Documents::Inline,
    late_system: true,
    ..CHAT
};

const BLANK: Vendor = Vendor {
    name: "",
    protocol: Protocol::OpenAiChat,
    base_url: "",
    url_variables: &[],
    root: "/v1",
    keys: &[],
    header_variables: &[],
    needs_key: true,
    default_model: None,
    embedding_batch: 0,
    dimensions_field: "dimensions",
    chat: CHAT,
};

/// A server that the user describes.
pub(crate) static CUSTOM: Vendor =
    Vendor { root: "", needs_key: false, embedding_batch: 64, ..BLANK };

/// In the order in which their keys are looked for.
pub(crate) static VENDORS: [Vendor; 15] = [
    Vendor {
        name: "openai",
        protocol: Protocol::OpenAiResponses,
        base_url: "https://api.openai.com/v1",
        url_variables: &["OPENAI_BASE_URL"],
        root: "",
        keys: &[("OPENAI_API_KEY", Auth::Bearer)],
        header_variables: &[
            ("OPENAI_ORG_ID", "openai-organization"),
            ("OPENAI_PROJECT_ID", "openai-project"),
        ],
        default_model: Some("openai/gpt-5-mini"),
        embedding_batch: 2048,
        chat: OPENAI_CHAT,
        ..BLANK
    },
    Vendor {
        name: "anthropic",
        protocol: Protocol::Anthropic,
        base_url: "https://api.anthropic.com",
        url_variables: &["ANTHROPIC_BASE_URL"],
        keys: &[
            ("ANTHROPIC_API_KEY", Auth::Header("x-api-key")),
            ("ANTHROPIC_AUTH_TOKEN", Auth::Bearer),
        ],
        default_model: Some("anthropic/claude-haiku-4-5"),
        ..BLANK
    },
    Vendor {
        name: "google",
        protocol: Protocol::Gemini,
        base_url: "https://generativelanguage.googleapis.com",
        url_variables: &["GOOGLE_GEMINI_BASE_URL"],
        root: "/v1beta/openai",
        keys: &[
            ("GOOGLE_API_KEY", Auth::Header("x-goog-api-key")),
            ("GEMINI_API_KEY", Auth::Header("x-goog-api-key")),
        ],
        default_model: Some("google/gemini-flash-latest"),
        embedding_batch: 100,
        chat: Quirks { refused: &[Param::TopK], signed_calls: true, ..CHAT },
        ..BLANK
    },
    Vendor {
        name: "groq",
        base_url: "https://api.groq.com/openai/v1",
        url_variables: &["GROQ_BASE_URL"],
        root: "/openai/v1",
        keys: &[("GROQ_API_KEY", Auth::Bearer)],
        default_model: Some("groq/openai/gpt-oss-120b"),
        chat: Quirks {
            max_tokens_field: "max_completion_tokens",
            refused: &[Param::TopK],
            streamed_json_schema: false,
            late_system: true,
            ..CHAT
        },
        ..BLANK
    },
    Vendor {
        name: "deepseek",
        base_url: "https://api.deepseek.com",
        url_variables: &["DEEPSEEK_BASE_URL"],
        root: "",
        keys: &[("DEEPSEEK_API_KEY", Auth::Bearer)],
        default_model: Some("deepseek/deepseek-v4-flash"),
        chat: Quirks {
            refused: &[Param::TopK, Param::Seed, Param::ParallelToolCalls],
            reasoning: Reasoning::DeepSeek,
            json_schema: false,
            late_system: true,
            ..CHAT
        },
        ..BLANK
    },
    Vendor {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        url_variables: &["OPENROUTER_BASE_URL"],
        root: "/api/v1",
        keys: &[("OPENROUTER_API_KEY", Auth::Bearer)],
        default_model: Some("openrouter/openai/gpt-5-mini"),
        embedding_batch: 96,
        chat: Quirks {
            reasoning: Reasoning::OpenRouter,
            web_search: Some(("plugins", r#"[{"id":"web"}]"#)),
            late_system: true,
            ..CHAT
        },
        ..BLANK
    },
    Vendor {
        name: "mistral",
        base_url: "https://api.mistral.ai/v1",
        url_variables: &["MISTRAL_BASE_URL"],
        keys: &[("MISTRAL_API_KEY", Auth::Bearer)],
        default_model: Some("mistral/mistral-small-latest"),
        embedding_batch: 256,
        dimensions_field: "output_dimension",
        chat: Quirks {
            user_after_tool: false,
            documents: Documents::AsUrl,
            seed_field: "random_seed",
            refused: &[Param::TopK],
            ids: IdRule::NineAlphanumerics,
            reasoning: Reasoning::Mistral,
            stream_options: false,
            ..CHAT
        },
        ..BLANK
    },
    Vendor {
        name: "together",
        base_url: "https://api.together.xyz/v1",
        url_variables: &["TOGETHER_BASE_URL"],
        keys: &[("TOGETHER_API_KEY", Auth::Bearer)],
        default_model: Some("together/openai/gpt-oss-120b"),
        embedding_batch: 128,
        ..BLANK
    },
    Vendor {
        name: "xai",
        base_url: "https://api.x.ai/v1",
        url_variables: &["XAI_BASE_URL"],
        keys: &[("XAI_API_KEY", Auth::Bearer)],
        default_model: Some("xai/grok-4"),
        chat: Quirks { refused: &[Param::TopK], late_system: true, ..CHAT },
        ..BLANK
    },
    Vendor {
        name: "fireworks",
        base_url: "https://api.fireworks.ai/inference/v1",
        url_variables: &["FIREWORKS_BASE_URL"],
        root: "/inference/v1",
        keys: &[("FIREWORKS_API_KEY", Auth::Bearer)],
        default_model: Some("fireworks/accounts/fireworks/models/gpt-oss-120b"),
        embedding_batch: 128,
        ..BLANK
    },
    Vendor {
        name: "cerebras",
        base_url: "https://api.cerebras.ai/v1",
        url_variables: &["CEREBRAS_BASE_URL"],
        keys: &[("CEREBRAS_API_KEY", Auth::Bearer)],
        default_model: Some("cerebras/gpt-oss-120b"),
        chat: Quirks { max_tokens_field: "max_completion_tokens", refused: &[Param::TopK], ..CHAT },
        ..BLANK
    },
    Vendor {
        name: "azure",
        url_variables: &["AZURE_OPENAI_ENDPOINT"],
        root: "/openai/v1",
        keys: &[
            ("AZURE_OPENAI_API_KEY", Auth::Header("api-key")),
            ("AZURE_OPENAI_AD_TOKEN", Auth::Bearer),
        ],
        embedding_batch: 2048,
        chat: Quirks { web_search: None, ..OPENAI_CHAT },
        ..BLANK
    },
    Vendor {
        name: "ollama",
        base_url: "http://localhost:11434/v1",
        url_variables: &["OLLAMA_BASE_URL"],
        keys: &[("OLLAMA_API_KEY", Auth::Bearer)],
        needs_key: false,
        embedding_batch: 64,
        chat: Quirks {
            refused: &[Param::TopK, Param::ParallelToolCalls],
            tool_choice: false,
            named_tool_choice: false,
            ..CHAT
        },
        ..BLANK
    },
    Vendor {
        name: "vllm",
        base_url: "http://localhost:8000/v1",
        url_variables: &["VLLM_BASE_URL"],
        keys: &[("VLLM_API_KEY", Auth::Bearer)],
        needs_key: false,
        embedding_batch: 256,
        chat: Quirks { reasoning: Reasoning::Template, ..CHAT },
        ..BLANK
    },
    Vendor {
        name: "llamacpp",
        base_url: "http://localhost:8080/v1",
        url_variables: &["LLAMACPP_BASE_URL"],
        keys: &[("LLAMACPP_API_KEY", Auth::Bearer)],
        needs_key: false,
        embedding_batch: 64,
        chat: Quirks { reasoning: Reasoning::Template, named_tool_choice: false, ..CHAT },
        ..BLANK
    },
];

/// The vendor whose model ids begin with `prefix`, and its row.
pub(crate) fn find(prefix: &str) -> Option<(usize, &'static Vendor)> {
    VENDORS.iter().enumerate().find(|(_, vendor)| vendor.name == prefix)
}
