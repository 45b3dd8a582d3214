use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::part::{Part, PartKind, join};
use crate::text::Str;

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
