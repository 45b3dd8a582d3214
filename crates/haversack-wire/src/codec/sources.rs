//! The pages that a provider-side search drew on, and the citations of those and of documents.

use std::collections::HashMap;

use super::citations::{Anchor, Citations};
use crate::citation::Citation;
use crate::error::Result;
use crate::message::{PartKind, Source};
use crate::reply::ReplyBuilder;

/// Gathers a reply's sources, each once. They go at its end, since a page's title may come later
/// than its address, and a stream names pages at other moments than a plain reply does.
#[derive(Default)]
pub(crate) struct Sources {
    pages: Vec<Source>,
    places: HashMap<String, usize>,
    held: usize,
    citations: Citations,
}

impl Sources {
    pub(crate) fn add(&mut self, url: &str, title: Option<&str>) {
        if url.is_empty() {
            return;
        }
        let place = *self.places.entry(url.to_owned()).or_insert_with(|| {
            self.held += 2 * (size_of::<Source>() + url.len());
            self.pages.push(Source::new(url, None));
            self.pages.len() - 1
        });
        let known = &mut self.pages[place].title;
        if let (None, Some(title)) = (&known, title) {
            self.held += title.len();
            *known = Some(title.to_owned());
        }
    }

    pub(crate) fn cite(
        &mut self,
        anchor: Anchor,
        citation: Citation,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        self.citations.add(anchor, citation, reply)
    }

    pub(crate) fn held(&self) -> usize {
        self.held
    }

    pub(crate) fn write(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        self.pages.drain(..).try_for_each(|page| reply.part(PartKind::Source(page)).map(drop))?;
        self.citations.write(reply)
    }
}
