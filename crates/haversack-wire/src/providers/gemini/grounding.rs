//! What an answer rests on.

use serde_json::value::RawValue;

use super::reply::Grounding;
use crate::citation::Citation;
use crate::codec::{Anchor, Sources, between, detail};
use crate::error::Result;
use crate::reply::ReplyBuilder;

/// The sources so far. A stream numbers them through all its events.
#[derive(Default)]
pub(super) struct Grounds(Vec<Citation>);

impl Grounds {
    pub(super) fn read(
        &mut self,
        metadata: Option<&RawValue>,
        sources: &mut Sources,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        let grounding: Grounding<'_> = detail(metadata);
        for chunk in grounding.grounding_chunks.iter() {
            if let Some(page) = &chunk.web {
                sources.add(&page.uri, page.title.get());
            }
            let kinds = [&chunk.web, &chunk.retrieved_context, &chunk.maps];
            let source = kinds.into_iter().flatten().next().map(|source| Citation {
                url: source.uri.owned(),
                title: source.title.owned(),
                quote: source.text.owned(),
                pages: between(source.page_number, source.page_number)
                    .map(|page| page.start..page.end.saturating_add(1)),
                ..Citation::default()
            });
            let source = source.unwrap_or_default();
            reply.spend(source.byte_len())?;
            self.0.push(source);
        }
        for support in grounding.grounding_supports.iter() {
            let Some(segment) = &support.segment else { continue };
            let bytes = between(segment.start_index, segment.end_index).unwrap_or_default();
            let named = support.grounding_chunk_indices.iter();
            for source in named.filter_map(|index| self.0.get(usize::try_from(index.0?).ok()?)) {
                let anchor = Anchor::Bytes(bytes.clone(), segment.text.to_string());
                sources.cite(anchor, source.clone(), reply)?;
            }
        }
        Ok(())
    }
}
