//! The pieces that a message is made of. A tool's result is a part, and holds parts.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::media::Media;
use super::tool_call::ToolCall;
use crate::citation::Citation;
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
    /// What a stretch of the message's text rests on.
    Citation(Box<Citation>),
    /// Something that only its provider understands, such as the call or the result of a tool that
    /// it ran. It lives in the part's [`Echo`]; see [`Part::provider_block`].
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

    /// The JSON of an opaque part from a built-in provider, in that provider's own form.
    pub fn provider_block(&self) -> Option<Value> {
        let echo = self.echo().filter(|_| self.kind == PartKind::Opaque)?;
        // An echo is an object, or has the fields of one on a line.
        echo.data().lines().find_map(|line| match line.as_bytes().first()? {
            b'"' => serde_json::from_str(&format!("{{{line}}}")).ok(),
            b'{' => serde_json::from_str(echo.data()).ok(),
            _ => None,
        })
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
        let provider = provider.into();
        let protocol = protocol.into();
        let model = model.into();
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

/// Text and media, in order: the body of a message or of a tool's result.
///
/// ```
/// # use haversack_wire::{Content, Media};
/// let content = Content::from("What is this?").with(Media::url("https://example.com/cat.png"));
/// assert_eq!(content.len(), 2);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Content(Vec<Part>);

impl Content {
    /// No content.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text or media at the end.
    #[must_use]
    pub fn with(mut self, part: impl Into<Part>) -> Self {
        self.0.push(part.into());
        self
    }

    /// The text, without media.
    pub fn text(&self) -> Str {
        join(self.0.iter().filter_map(Part::as_text), "\n")
    }

    /// The bytes of text and of inline media.
    pub fn byte_len(&self) -> usize {
        let len = |part: &Part| match part.kind() {
            PartKind::Text(text) => text.len(),
            PartKind::Media(media) => media.byte_len(),
            _ => 0,
        };
        self.0.iter().map(len).sum()
    }

    /// The parts.
    pub fn into_parts(self) -> Vec<Part> {
        self.0
    }
}

impl Deref for Content {
    type Target = [Part];

    fn deref(&self) -> &[Part] {
        &self.0
    }
}

impl<T: Into<Part>> From<T> for Content {
    fn from(part: T) -> Self {
        Self(vec![part.into()])
    }
}

impl From<Vec<Part>> for Content {
    fn from(parts: Vec<Part>) -> Self {
        Self(parts)
    }
}

impl<const N: usize> From<[Part; N]> for Content {
    fn from(parts: [Part; N]) -> Self {
        Self(parts.into())
    }
}

impl<T: Into<Part>> FromIterator<T> for Content {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        Self(parts.into_iter().map(Into::into).collect())
    }
}

/// What the model is told about one of its calls. Cheap to clone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolResult(Arc<ResultFields>);

impl PartialEq for ToolResult {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct ResultFields {
    call_id: String,
    content: Content,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
}

impl ToolResult {
    /// `call` succeeded with `content`.
    pub fn new(call: &ToolCall, content: impl Into<Content>) -> Self {
        Self::of(call, content.into(), false)
    }

    /// `call` failed, for the reason in `content`.
    pub fn failed(call: &ToolCall, content: impl Into<Content>) -> Self {
        Self::of(call, content.into(), true)
    }

    fn of(call: &ToolCall, content: Content, is_error: bool) -> Self {
        Self(Arc::new(ResultFields { call_id: call.id().to_owned(), content, is_error }))
    }

    /// The [`ToolCall::id`] of the call that this answers.
    pub fn call_id(&self) -> &str {
        &self.0.call_id
    }

    /// The text and media.
    pub fn content(&self) -> &Content {
        &self.0.content
    }

    /// The text, without media.
    pub fn text(&self) -> Str {
        self.0.content.text()
    }

    /// Whether the call failed.
    pub fn is_error(&self) -> bool {
        self.0.is_error
    }
}
