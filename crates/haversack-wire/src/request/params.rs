//! Settings of a request.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How hard the model should think before it answers.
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
    web_search: bool,
    /// Whether to use the prompt cache where writing to it costs extra. On unless set.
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
