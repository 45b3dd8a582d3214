//! The citations of both of OpenAI's protocols.

use std::ops::Range;

use crate::citation::Citation;
use crate::codec::{Count, Text, between, objects};

objects! {
    pub(super) struct Annotation<'a> {
        pub(super) url: Text<'a>,
        pub(super) title as "title" | "filename": Text<'a>,
        file_id: Text<'a>,
        /// OpenRouter's excerpt of the page.
        content: Text<'a>,
        start_index: Count,
        end_index: Count,
        index: Count,
    }
}

impl Annotation<'_> {
    /// The characters of the text that it is about, and its source. `None` if it names no place.
    pub(super) fn citation(&self) -> Option<(Range<usize>, Citation)> {
        let characters = between(self.start_index, self.end_index)
            .or_else(|| between(self.index, self.index))?;
        let citation = Citation {
            url: self.url.owned(),
            title: self.title.owned(),
            file_id: self.file_id.owned(),
            quote: self.content.owned(),
            ..Citation::default()
        };
        Some((characters, citation))
    }
}
