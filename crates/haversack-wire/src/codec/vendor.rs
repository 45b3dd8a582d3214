//! The columns of the vendor table.

use super::family;
use super::quirks::{Quirks, Reasoning};

/// A way of talking to a model over HTTP.
///
/// # Where Chat Completions servers differ
///
/// | vendor | what haversack does |
/// |---|---|
/// | OpenAI, Azure | Tools are strict where their types allow. No `top_k`, no video, and no documents or audio by URL. `web_search` works on OpenAI's search models. From GPT-5.4 the server refuses tools beside thinking, which GPT-5.6 does unless set to `Thinking::Off`; use `:responses`. |
/// | Groq | When Groq rejects its own model's call (`tool_use_failed`), the model is told why and asked again. That counts as a retry. |
/// | DeepSeek | Returns `reasoning_content` with each tool-calling turn. No `seed` or `top_k`. It thinks by default, and then ignores `temperature` and refuses a forced `tool_choice`, so both are errors without `Thinking::Off`. |
/// | OpenRouter | Returns `reasoning_details`. `web_search` turns on its web plugin. Asks for caching on `anthropic/…` models. |
/// | Mistral | Rewrites call ids to nine alphanumerics. Every thinking level but `Off` is `high`. |
/// | llama.cpp | It ignores a named `tool_choice`, so only that tool is offered, and required. |
/// | Gemini's `:completions` | Returns `extra_content`, or a placeholder signature on another provider's calls. |
///
/// A system message in the middle of a history goes as a user message, except to OpenAI, Azure, Groq,
/// DeepSeek, OpenRouter and xAI. Many chat templates allow only one, at the start.
///
/// # Ollama
///
/// A prompt or a text to embed that does not fit the window is a `ContextLength` error, and a reply that
/// fills it ends with `MaxTokens`. A forced `tool_choice` is `Unsupported`.
///
/// Its other APIs, such as `:completions`, cut a long prompt and answer the rest. That is a
/// `ContextLength` error too, after the reply, if it has read fewer tokens than the prompt has words.
/// A smaller cut cannot be seen.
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
    /// Ollama's own `/api/chat` and `/api/embed`.
    Ollama,
    /// Amazon Bedrock's Converse, which needs the feature `bedrock`.
    Bedrock,
}

impl Protocol {
    /// The name that [`Origin::protocol`](crate::Origin::protocol) gives.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
            Self::Bedrock => "bedrock",
        }
    }
}

/// How a key is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Auth {
    Bearer,
    Header(&'static str),
}

/// A cloud, which has credentials of its own beside API keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cloud {
    Aws,
    Google,
    Azure,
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
    pub(crate) cloud: Option<Cloud>,
    /// The model to use when only the key is known.
    pub(crate) default_model: Option<&'static str>,
    /// The most texts in one request for embeddings; 0 if it makes none.
    pub(crate) embedding_batch: usize,
    /// The most bytes of text in one request for embeddings.
    pub(crate) embedding_bytes: usize,
    /// The field that asks for shorter embeddings.
    pub(crate) dimensions_field: &'static str,
    pub(crate) chat: Quirks,
}

impl Vendor {
    /// Whether it is Azure, where a model is reached by the name of a deployment.
    pub(crate) fn has_deployments(&self) -> bool {
        self.cloud == Some(Cloud::Azure)
    }

    /// The host that the vendor itself runs. The clouds and the local servers have no single one.
    pub(crate) fn host(&self) -> Option<&'static str> {
        let rest = self.base_url.strip_prefix("https://")?;
        Some(rest.split_once('/').map_or(rest, |(host, _)| host))
    }

    /// The model in `name`, and the deployment or the ARN if that follows it after an `@`.
    pub(crate) fn model_and_deployment<'n>(&self, name: &'n str) -> (&'n str, Option<&'n str>) {
        let may_have_one = matches!(self.cloud, Some(Cloud::Azure | Cloud::Aws));
        match may_have_one.then(|| name.split_once('@')).flatten() {
            Some((model, deployment)) => (model, Some(deployment)),
            None => (name, None),
        }
    }

    /// The protocol that `model` needs, if the vendor's usual one may not do.
    pub(crate) fn protocol_for(&self, model: &str) -> Option<Protocol> {
        if matches!(self.cloud, Some(Cloud::Azure | Cloud::Google)) && model.starts_with("claude-")
        {
            return Some(Protocol::Anthropic);
        }
        self.needs_responses(model).then_some(Protocol::OpenAiResponses)
    }

    /// Whether `model` is a GPT that over Chat Completions cannot think beside tools.
    fn needs_responses(&self, model: &str) -> bool {
        self.chat.reasoning == Reasoning::OpenAi && family::needs_responses(model)
    }
}
