//! The table of vendors.

use super::quirks;
use crate::codec::{Auth, Cloud, Protocol, Vendor};

const BLANK: Vendor = Vendor {
    name: "",
    protocol: Protocol::OpenAiChat,
    base_url: "",
    url_variables: &[],
    root: "/v1",
    keys: &[],
    header_variables: &[],
    cloud: None,
    default_model: None,
    embedding_batch: 0,
    // OpenAI takes this many tokens, and no token is shorter than a byte.
    embedding_bytes: 300_000,
    dimensions_field: "dimensions",
    chat: quirks::CHAT,
};

/// A server that the user describes.
pub(crate) static CUSTOM: Vendor = Vendor { root: "", embedding_batch: 64, ..BLANK };

/// In the order in which their keys are looked for.
pub(crate) static VENDORS: [Vendor; 18] = [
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
        default_model: Some("openai/gpt-6-luna"),
        embedding_batch: 2048,
        chat: quirks::OPENAI_CHAT,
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
        chat: quirks::CHAT.tool_search(true),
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
        chat: quirks::GOOGLE,
        ..BLANK
    },
    Vendor {
        name: "groq",
        base_url: "https://api.groq.com/openai/v1",
        url_variables: &["GROQ_BASE_URL"],
        root: "/openai/v1",
        keys: &[("GROQ_API_KEY", Auth::Bearer)],
        default_model: Some("groq/openai/gpt-oss-120b"),
        chat: quirks::GROQ,
        ..BLANK
    },
    Vendor {
        name: "deepseek",
        base_url: "https://api.deepseek.com",
        url_variables: &["DEEPSEEK_BASE_URL"],
        root: "",
        keys: &[("DEEPSEEK_API_KEY", Auth::Bearer)],
        default_model: Some("deepseek/deepseek-flash"),
        chat: quirks::DEEPSEEK,
        ..BLANK
    },
    Vendor {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        url_variables: &["OPENROUTER_BASE_URL"],
        root: "/api/v1",
        keys: &[("OPENROUTER_API_KEY", Auth::Bearer)],
        default_model: Some("openrouter/openai/gpt-6-luna"),
        embedding_batch: 96,
        chat: quirks::OPENROUTER,
        ..BLANK
    },
    Vendor {
        name: "mistral",
        base_url: "https://api.mistral.ai/v1",
        url_variables: &["MISTRAL_BASE_URL"],
        keys: &[("MISTRAL_API_KEY", Auth::Bearer)],
        default_model: Some("mistral/mistral-small-latest"),
        embedding_batch: 256,
        // About 16,384 tokens. A batch that is still too large is halved.
        embedding_bytes: 32_768,
        dimensions_field: "output_dimension",
        chat: quirks::MISTRAL,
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
        default_model: Some("xai/grok-4.3"),
        chat: quirks::XAI,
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
        chat: quirks::CEREBRAS,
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
        cloud: Some(Cloud::Azure),
        chat: quirks::AZURE,
        ..BLANK
    },
    Vendor {
        name: "foundry",
        protocol: Protocol::Anthropic,
        url_variables: &["ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE"],
        keys: &[("ANTHROPIC_FOUNDRY_API_KEY", Auth::Header("x-api-key"))],
        cloud: Some(Cloud::Azure),
        chat: quirks::CHAT.tool_search(true),
        ..BLANK
    },
    Vendor {
        name: "bedrock",
        protocol: Protocol::Bedrock,
        url_variables: &["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"],
        root: "/openai/v1",
        keys: &[("AWS_BEARER_TOKEN_BEDROCK", Auth::Bearer)],
        cloud: Some(Cloud::Aws),
        embedding_batch: 96,
        ..BLANK
    },
    Vendor {
        name: "vertex",
        protocol: Protocol::Gemini,
        url_variables: &["GOOGLE_VERTEX_BASE_URL"],
        keys: &[("GOOGLE_VERTEX_API_KEY", Auth::Header("x-goog-api-key"))],
        cloud: Some(Cloud::Google),
        embedding_batch: 250,
        // About 20,000 tokens. A batch that is still too large is halved.
        embedding_bytes: 40_000,
        chat: quirks::CHAT.tool_search(true),
        ..BLANK
    },
    Vendor {
        name: "ollama",
        protocol: Protocol::Ollama,
        base_url: "http://localhost:11434/v1",
        url_variables: &["OLLAMA_BASE_URL"],
        keys: &[("OLLAMA_API_KEY", Auth::Bearer)],
        embedding_batch: 64,
        chat: quirks::OLLAMA,
        ..BLANK
    },
    Vendor {
        name: "vllm",
        base_url: "http://localhost:8000/v1",
        url_variables: &["VLLM_BASE_URL"],
        keys: &[("VLLM_API_KEY", Auth::Bearer)],
        embedding_batch: 256,
        chat: quirks::VLLM,
        ..BLANK
    },
    Vendor {
        name: "llamacpp",
        base_url: "http://localhost:8080/v1",
        url_variables: &["LLAMACPP_BASE_URL"],
        keys: &[("LLAMACPP_API_KEY", Auth::Bearer)],
        embedding_batch: 64,
        chat: quirks::LLAMACPP,
        ..BLANK
    },
];

/// The vendor whose model ids begin with `prefix`, and its row.
pub(crate) fn find(prefix: &str) -> Option<(usize, &'static Vendor)> {
    VENDORS.iter().enumerate().find(|(_, vendor)| vendor.name == prefix)
}
