//! What a stretch of an answer rests on.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::message::{Message, Part, PartKind};

/// A stretch of a reply's text, and the page or document that the provider says it rests on.
/// Providers tell different things of a source, so each is optional.
///
/// ```
/// # use haversack_wire::{Citation, Message, Part};
/// let mut citation = Citation::new(17..20);
/// citation.title = Some("Tide tables".into());
/// let reply = Message::assistant([Part::from("High water is at six."), citation.into()]);
/// for citation in reply.citations() {
///     assert_eq!(&reply.text().as_str()[citation.span.clone()], "six");
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// Where it applies, in bytes of [`Message::text`]. A built-in provider's span always lies
    /// within the text and between characters. It is empty if only a place was named.
    pub span: Range<usize>,
    /// The source's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The source's title or file name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The provider's id of the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_id: Option<String>,
    /// Which of the request's documents it is, counted from 0 through all messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<usize>,
    /// The source's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// The pages of the document that hold them, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pages: Option<Range<usize>>,
    /// The characters of a text document that they are, counted from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub characters: Option<Range<usize>>,
}

impl Citation {
    /// A citation for `span`, with nothing known of its source.
    pub fn new(span: Range<usize>) -> Self {
        Self { span, ..Self::default() }
    }

    /// The citation for a text that has `bytes` more before it.
    #[must_use]
    pub fn shifted(&self, bytes: usize) -> Self {
        let span = self.span.start.saturating_add(bytes)..self.span.end.saturating_add(bytes);
        Self { span, ..self.clone() }
    }

    /// Roughly the memory that it takes.
    pub(crate) fn byte_len(&self) -> usize {
        let texts = [&self.url, &self.title, &self.file_id, &self.quote];
        size_of::<Self>() + texts.into_iter().flatten().map(String::len).sum::<usize>()
    }
}

impl From<Citation> for Part {
    fn from(citation: Citation) -> Self {
        PartKind::Citation(Box::new(citation)).into()
    }
}

impl Message {
    /// What the text rests on.
    pub fn citations(&self) -> impl Iterator<Item = &Citation> {
        self.parts().iter().filter_map(|part| match part.kind() {
            PartKind::Citation(citation) => Some(&**citation),
            _ => None,
        })
    }
}
