//! Placing citations in a reply's text, which each provider measures in its own way.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::json::Count;
use crate::citation::Citation;
use crate::error::Result;
use crate::message::PartKind;
use crate::reply::{PartId, ReplyBuilder};

/// How often the whole text is searched for words that are not where they were said to be.
const MOST_SEARCHES: usize = 64;

/// Where a provider says that a citation applies.
pub(crate) enum Anchor {
    /// To all of a part.
    Part(PartId),
    /// To these characters of a part, or of the whole text.
    Characters(Option<PartId>, Range<usize>),
    /// To these bytes of the whole text, which are these words.
    Bytes(Range<usize>, String),
}

/// The range between two counts of a reply.
pub(crate) fn between(start: Count, end: Count) -> Option<Range<usize>> {
    let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
    Some(size(start.or_zero())..size(end.0?))
}

/// Gathers a reply's citations. They go at its end, since they may come before their text.
#[derive(Default)]
pub(super) struct Citations(Vec<(Anchor, Citation)>);

impl Citations {
    pub(super) fn add(
        &mut self,
        anchor: Anchor,
        citation: Citation,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        let words = if let Anchor::Bytes(_, words) = &anchor { words.len() } else { 0 };
        // One source may be named any number of times, in a few bytes each.
        reply.spend(citation.byte_len() + words)?;
        self.0.push((anchor, citation));
        Ok(())
    }

    pub(super) fn write(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut layout = Layout::of(reply);
        layout.measure(self.0.iter().map(|(anchor, _)| anchor));
        let mut seen = HashSet::new();
        for (anchor, citation) in self.0.drain(..) {
            let Some(span) = layout.span(&anchor) else { continue };
            let citation = Citation { span, ..citation };
            if seen.insert(citation.clone()) {
                reply.part(PartKind::Citation(Box::new(citation)))?;
            }
        }
        Ok(())
    }
}

/// A reply's text, and where its parts lie.
#[derive(Default)]
struct Layout {
    text: String,
    /// The bytes and the characters of each part.
    parts: Vec<(PartId, Range<usize>, Range<usize>)>,
    /// The byte at which each character that an anchor names begins.
    bytes: BTreeMap<usize, usize>,
    searches: usize,
}

impl Layout {
    fn of(reply: &ReplyBuilder) -> Self {
        let mut layout = Self::default();
        let mut characters = 0;
        for (part, text) in reply.texts() {
            let first_byte = layout.text.len();
            let first_character = characters;
            layout.text.push_str(text);
            characters += text.chars().count();
            layout.parts.push((part, first_byte..layout.text.len(), first_character..characters));
        }
        layout
    }

    /// Finds all the characters that `anchors` name, in one pass through the text.
    fn measure<'a>(&mut self, anchors: impl Iterator<Item = &'a Anchor>) {
        let named = anchors.filter_map(|anchor| self.characters(anchor));
        let ends = named.flat_map(|range| [range.start, range.end]);
        self.bytes = ends.map(|character| (character, self.text.len())).collect();
        for (character, (byte, _)) in self.text.char_indices().enumerate() {
            self.bytes.entry(character).and_modify(|place| *place = byte);
        }
    }

    fn part(&self, id: PartId) -> Option<&(PartId, Range<usize>, Range<usize>)> {
        let index = self.parts.binary_search_by_key(&id.index(), |part| part.0.index());
        self.parts.get(index.ok()?)
    }

    /// The characters of the whole text that `anchor` names.
    fn characters(&self, anchor: &Anchor) -> Option<Range<usize>> {
        let Anchor::Characters(part, named) = anchor else { return None };
        let within = match part {
            Some(part) => self.part(*part)?.2.clone(),
            None => 0..usize::MAX,
        };
        let place = |offset: usize| within.start.saturating_add(offset).min(within.end);
        Some(place(named.start.min(named.end))..place(named.end))
    }

    /// `None` if the part is no text of the answer.
    fn span(&mut self, anchor: &Anchor) -> Option<Range<usize>> {
        match anchor {
            Anchor::Part(part) => Some(self.part(*part)?.1.clone()),
            Anchor::Characters(..) => {
                let characters = self.characters(anchor)?;
                Some(*self.bytes.get(&characters.start)?..*self.bytes.get(&characters.end)?)
            }
            Anchor::Bytes(named, words) => {
                let there = self.text.get(named.clone());
                if there.is_some_and(|there| words.is_empty() || there == words) {
                    return Some(named.clone());
                }
                self.searches += 1;
                let may_search = self.searches <= MOST_SEARCHES && !words.is_empty();
                let start = may_search.then(|| self.text.find(words)).flatten();
                let end = self.text.len();
                Some(start.map_or(end..end, |start| start..start + words.len()))
            }
        }
    }
}
