//! The pieces that a message is made of.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::media::Media;
use super::tool_call::{ToolCall, ToolResult};
use crate::text::Str;

/// One piece of a message, with whatever its provider needs to see again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    #[serde(flatten)]
    kind: PartKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    echo: Option<Echo>,
}

/// What a [`Part`] holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
#[non_exhaustive]
pub enum PartKind {
    /// Text.
    Text(Str),
    /// The model's reasoning. Empty if the provider keeps it to itself.
    Thought(Str),
    /// The model's words in declining to answer.
    Refusal(Str),
    /// An image, a sound or a document.
    Media(Media),
    /// The model asks for a tool.
    ToolCall(ToolCall),
    /// What a tool gave.
    ToolResult(ToolResult),
    /// A page that a provider-side search drew on.
    Source(Source),
    /// Something that only its provider understands. It lives in the part's [`Echo`].
    Opaque,
}

impl Part {
    /// What the part holds.
    pub fn kind(&self) -> &PartKind {
        &self.kind
    }

    /// The text, if the part is plain text.
    pub fn as_text(&self) -> Option<&Str> {
        match &self.kind {
            PartKind::Text(text) => Some(text),
            _ => None,
        }
    }

    /// What the part's provider needs to see again.
    pub fn echo(&self) -> Option<&Echo> {
        self.echo.as_ref()
    }

    /// Sets or removes [`Part::echo`].
    #[must_use]
    pub fn with_echo(mut self, echo: Option<Echo>) -> Self {
        self.echo = echo;
        self
    }

    /// The part holding `kind` instead, with its echo kept.
    #[must_use]
    pub fn with_kind(mut self, kind: PartKind) -> Self {
        self.kind = kind;
        self
    }
}

macro_rules! part_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Part {
            fn from(value: $source) -> Self {
                PartKind::$variant(value.into()).into()
            }
        }
    )*};
}

part_from! {
    Str => Text, String => Text, &str => Text, &String => Text, std::borrow::Cow<'_, str> => Text,
    Media => Media, ToolCall => ToolCall, ToolResult => ToolResult, Source => Source,
}

impl From<PartKind> for Part {
    fn from(kind: PartKind) -> Self {
        Self { kind, echo: None }
    }
}

/// Data that a provider attached to a part and wants back: a signature, encrypted reasoning, an
/// item id. It is saved with the history and sent only to its origin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Echo {
    origin: Origin,
    data: Arc<str>,
}

impl Echo {
    /// `data` is in a form of the provider's choosing.
    pub fn new(origin: Origin, data: impl Into<Arc<str>>) -> Self {
        Self { origin, data: data.into() }
    }

    /// Who wants it back.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What it wants back.
    pub fn data(&self) -> &str {
        &self.data
    }
}

/// Where an [`Echo`] came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin(Arc<OriginFields>);

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct OriginFields {
    provider: String,
    protocol: String,
    model: String,
}

impl Origin {
    /// A model of a provider, reached by a protocol.
    pub fn new(provider: &str, protocol: &str, model: &str) -> Self {
        let (provider, protocol, model) = (provider.into(), protocol.into(), model.into());
        Self(Arc::new(OriginFields { provider, protocol, model }))
    }

    /// The provider's name, such as `openai`.
    pub fn provider(&self) -> &str {
        &self.0.provider
    }

    /// The protocol's name, such as `openai-responses`.
    pub fn protocol(&self) -> &str {
        &self.0.protocol
    }

    /// The model's name, without the provider's prefix.
    pub fn model(&self) -> &str {
        &self.0.model
    }
}

/// A page that a provider-side search drew on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// The page's address.
    pub url: String,
    /// The page's title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

impl Source {
    /// A source at `url`.
    pub fn new(url: impl Into<String>, title: Option<String>) -> Self {
        Self { url: url.into(), title }
    }
}

/// Joins texts, without a copy when there is only one.
pub(crate) fn join<'a>(texts: impl IntoIterator<Item = &'a Str>, separator: &str) -> Str {
    let mut texts = texts.into_iter().peekable();
    let Some(first) = texts.next() else { return Str::default() };
    if texts.peek().is_none() {
        return first.clone();
    }
    let mut joined = first.to_text().into_owned();
    for text in texts {
        joined.push_str(separator);
        joined.push_str(&text.to_text());
    }
    joined.into()
}
