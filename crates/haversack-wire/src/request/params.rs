//! Settings of a request.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How hard the model should think before it answers.
///
/// Setting a level also asks for readable thoughts. If OpenAI refuses your organisation summaries, the
/// request goes without. A `<think>` block that a server leaves at the start of the text is a thought too.
///
/// | model | `Off` | `Minimal` | `Low` | `Medium` | `High` | `Max` |
/// |---|---|---|---|---|---|---|
/// | GPT-5.6 and later | none; error on Astra and 6.1 Sol | low | low | medium | high | max |
/// | gpt-oss | error | low | low | medium | high | high |
/// | Claude 3.7 to 4.5, in tokens | disabled | 1,024 | 2,048 | 8,192 | 16,384 | 48,000 |
/// | Claude 4.6 and later | disabled¹ | low | low | medium | high | max |
/// | Gemini 2.5, in tokens | 0; error on Pro | 128; 512 on Flash-Lite | 2,048 | 8,192 | 16,384 | 24,576; 32,768 on Pro |
/// | Gemini 3 and later | error | minimal; low on Pro and from 3.7 | low | medium | high | high; xhigh on Hydrogen and Neon |
/// | Grok | none; error on 4.5 | low | low | medium | high | high |
/// | DeepSeek | disabled | low | low | medium | high | max |
///
/// ¹ An error on Fable, Mythos, Opus from 5.5 and Sonnet 5.6. Sonnet 5.5 still thinks between tool calls.
///
/// GPT-5.2 to 5.5 stop at xhigh, and earlier ones at high. GPT-5 has minimal, and neither it nor the
/// o-series takes `Off`. Gemini 3 Pro has high for `Medium`. A model that cannot think takes only
/// `Off`. OpenRouter gets its own scale, from none to xhigh.
///
/// ```
/// # use haversack_wire::{Params, Thinking};
/// let careful = Params::new().thinking(Thinking::High);
/// assert_eq!(careful.thinking, Some(Thinking::High));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Thinking {
    /// Not at all.
    Off,
    /// As little as the model can.
    Minimal,
    /// A little.
    Low,
    /// A fair amount.
    Medium,
    /// A lot.
    High,
    /// As much as the model can.
    Max,
}

/// Whether the model may, or must, call a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    Auto,
    /// No tool.
    None,
    /// Some tool. It holds for the first reply to a user message, so that the loop can end.
    Required,
    /// The tool of this name. It holds for the first reply to a user message.
    Tool(String),
}

macro_rules! params {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// A model's parameters. Only those that are set are sent, and one that the provider cannot
        /// take is an [`Unsupported`](crate::ErrorKind::Unsupported) error.
        ///
        /// ```
        /// # use haversack_wire::Params;
        /// let params = Params::new().temperature(0.2).max_tokens(500);
        /// assert_eq!(params.max_tokens, Some(500));
        /// ```
        ///
        /// # What each model takes
        ///
        /// A model's family is read from its name, however it is reached: `anthropic/claude-opus-5-6` and
        /// `openrouter/anthropic/claude-opus-5.6` have the same rules. A newer name, or an alias such as
        /// `gemini-flash-latest`, is asked like the newest family, and the provider decides.
        ///
        /// | parameter | OpenAI Responses | Anthropic | Gemini |
        /// |---|---|---|---|
        /// | `temperature`, `top_p` | sent; the server refuses them while the model thinks | not from Claude 4.7; while thinking, `top_p` from 0.95 | not from 3.6, nor on 3.5 Flash-Lite |
        /// | `top_k` | no | not from Claude 4.7, nor while thinking | as `temperature` |
        /// | penalties | no | no | as `temperature` |
        /// | `seed` | no | no | yes |
        /// | `stop` | no | yes | yes |
        /// | `parallel_tool_calls(false)` | yes | yes | no |
        /// | a forced `tool_choice` | yes | not with a thinking budget, on Opus and Sonnet from 5.5, or on Fable and Mythos from 5.1 | yes |
        /// | native typed output | from GPT-4o | from Claude 4.5, and Opus 4.1 | yes; beside tools from Gemini 3 |
        ///
        /// `temperature(1.0)` is always sent. Gemini takes its own tools beside yours from Gemini 3.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Params {$(
            $(#[$doc])*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $name: Option<$type>,
        )*}

        impl Params {
            /// These parameters, overruled by each one that `other` sets.
            #[must_use]
            pub fn merged(mut self, other: &Self) -> Self {
                $(if other.$name.is_some() {
                    self.$name.clone_from(&other.$name);
                })*
                self
            }

            pub(crate) fn is_unset(&self) -> bool {
                $(self.$name.is_none())&&*
            }
        }
    };
}

params! {
    /// How freely the model picks its words.
    temperature: f64,
    /// The most tokens in one reply, reasoning included.
    ///
    /// Claude needs it, on any route. Unless it is set, it is 16,000, or 32,000 when the model thinks, or
    /// 64,000 at [`Thinking::Max`]; other makers' models on Anthropic's protocol get 8,192 in place of 16,000. A
    /// thinking budget is cut to three quarters of it, but not below 1,024, which it must exceed.
    ///
    /// Gemini 4 writes a long reply in segments, a request each. They count as one reply and one step,
    /// and this bounds the whole.
    max_tokens: u32,
    /// Nucleus sampling.
    top_p: f64,
    /// Sample among this many of the likeliest tokens.
    top_k: u32,
    /// The seed of the sampler.
    seed: i64,
    /// Texts that end the reply.
    stop: Vec<String>,
    /// Penalty for tokens by how often they have appeared.
    frequency_penalty: f64,
    /// Penalty for tokens that have appeared.
    presence_penalty: f64,
    /// How hard to think. Setting it also asks for readable thoughts.
    thinking: Thinking,
    /// Whether to call a tool.
    tool_choice: ToolChoice,
    /// Whether one reply may call several tools.
    parallel_tool_calls: bool,
    /// Whether the provider may search the web.
    ///
    /// When Anthropic pauses a long search, the reply is sent back so that it goes on, and a response's
    /// `text()`, `thoughts()` and `sources()` cover all its pieces. If a limit ends the run between two
    /// pieces, `Input::none()` goes on with the reply.
    web_search: bool,
    /// Whether to use the prompt cache where writing to it costs extra. On unless set.
    ///
    /// Claude gets a mark at the last tool, the system prompt and the end of the conversation, and GPT
    /// from 5.6 one at the system prompt. Other models cache by themselves.
    cache: bool,
    /// How long the prompt cache should last after its last use. The model gets the shortest of its
    /// lifetimes that is this long, or else its longest. A longer one may cost more to write.
    ///
    /// | model | lifetimes |
    /// |---|---|
    /// | Claude; on Bedrock from 4.5 | 5 minutes, an hour |
    /// | GPT from 5.6 | 30 minutes, 12 hours; over Chat Completions more than 30 is an error |
    /// | GPT-5 to 5.5 | about 5 minutes, a day |
    /// | any other | an [`Unsupported`](crate::ErrorKind::Unsupported) error; a fallback goes without |
    cache_ttl: Duration,
    /// Whether Claude is to cite the documents that it is given. Other models cite what their
    /// provider's tools have found, and need no telling.
    citations: bool,
    /// Whether to keep the headers and the body of each reply, in [`Reply::raw`](crate::Reply::raw),
    /// or in [`Error::raw`](crate::Error::raw) if it fails.
    keep_raw: bool,
}

macro_rules! setters {
    ($($name:ident: $type:ty),*) => {$(
        #[doc = concat!("Sets [`", stringify!($name), "`](#structfield.", stringify!($name), ").")]
        #[must_use]
        pub fn $name(mut self, value: $type) -> Self {
            self.$name = Some(value);
            self
        }
    )*};
}

impl Params {
    /// Nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        temperature: f64, max_tokens: u32, top_p: f64, top_k: u32, seed: i64,
        frequency_penalty: f64, presence_penalty: f64, thinking: Thinking, tool_choice: ToolChoice,
        parallel_tool_calls: bool, web_search: bool, cache: bool, cache_ttl: Duration,
        citations: bool, keep_raw: bool
    }

    /// Sets [`stop`](#structfield.stop).
    #[must_use]
    pub fn stop(mut self, texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.stop = Some(texts.into_iter().map(Into::into).collect());
        self
    }
}
