//! A request body that is put together only as it is sent.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use crate::text::Str;

/// Text of this size is sent from where it lies. Below it a copy costs less than one more piece,
/// since the HTTP client makes a system call for every few pieces.
const SHARE_FROM: usize = 16 * 1024;
/// What is copied into one piece. The HTTP client takes no other before it has sent this.
const GATHER_UP_TO: usize = 512 * 1024;

/// A stretch of JSON, with its longer texts left out.
#[derive(Clone, Debug, Default)]
pub(super) struct Section {
    pub(super) json: Vec<u8>,
    /// Each with the place in `json` where it belongs.
    texts: Vec<(usize, Str)>,
    text_bytes: usize,
    /// The part of `text_bytes` that is never copied.
    shared_bytes: usize,
}

impl Section {
    pub(super) fn new(json: Vec<u8>) -> Self {
        Self { json, ..Self::default() }
    }

    pub(super) fn refer_to(&mut self, text: &Str) {
        let len = text.escaped().len();
        self.text_bytes += len;
        self.shared_bytes += if len >= SHARE_FROM { len } else { 0 };
        self.texts.push((self.json.len(), text.clone()));
    }
}

/// A finished body, which gives its bytes in pieces. It holds no copy of the conversation's longer
/// texts, so a request that waits for a connection takes little memory.
#[derive(Clone, Debug)]
pub(crate) struct Body {
    sections: VecDeque<Arc<Section>>,
    /// How much of the first section's JSON, and how many of its texts, have been given.
    given: (usize, usize),
    left_to_copy: usize,
    left_to_share: usize,
}

impl Body {
    pub(super) fn new(sections: Vec<Arc<Section>>) -> Self {
        let all: usize = sections.iter().map(|it| it.json.len() + it.text_bytes).sum();
        let left_to_share = sections.iter().map(|it| it.shared_bytes).sum();
        let left_to_copy = all - left_to_share;
        Self { sections: sections.into(), given: (0, 0), left_to_copy, left_to_share }
    }

    /// The bytes that are still to come.
    pub(crate) fn len(&self) -> usize {
        self.left_to_copy + self.left_to_share
    }

    pub(crate) fn into_vec(self) -> Vec<u8> {
        let mut whole = Vec::with_capacity(self.len());
        self.for_each(|piece| whole.extend_from_slice(&piece));
        whole
    }

    /// The body of a short conversation is in one buffer already.
    fn take_whole(&mut self) -> Option<Vec<u8>> {
        let is_whole = self.sections.len() == 1 && self.given == (0, 0);
        let only = self.sections.front_mut().filter(|it| is_whole && it.texts.is_empty())?;
        let json = std::mem::take(&mut Arc::get_mut(only)?.json);
        self.sections.clear();
        Some(json)
    }

    /// Copies on until the piece is full, a text to share comes, or the body ends.
    #[inline(never)]
    fn gather(&mut self) -> Vec<u8> {
        // A piece that ends at a shared text may be tiny, and would keep all that it reserved.
        let expected = if self.left_to_share == 0 { self.left_to_copy } else { 0 };
        let mut piece = Vec::with_capacity(expected.min(GATHER_UP_TO + 2 * SHARE_FROM));
        while let Some(section) = self.sections.front() {
            let (start, texts) = &mut self.given;
            for (place, text) in &section.texts[*texts..] {
                piece.extend_from_slice(&section.json[*start..*place]);
                *start = *place;
                let text = text.escaped().as_bytes();
                if text.len() >= SHARE_FROM || piece.len() >= GATHER_UP_TO {
                    return piece;
                }
                piece.extend_from_slice(text);
                *texts += 1;
            }
            piece.extend_from_slice(&section.json[*start..]);
            self.sections.pop_front();
            self.given = (0, 0);
        }
        piece
    }
}

impl Iterator for Body {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        if let Some((place, text)) = self.sections.front()?.texts.get(self.given.1)
            && *place == self.given.0
            && text.escaped().len() >= SHARE_FROM
        {
            self.given.1 += 1;
            self.left_to_share -= text.escaped().len();
            return Some(text.escaped_bytes());
        }
        let piece = self.take_whole().unwrap_or_else(|| self.gather());
        self.left_to_copy -= piece.len();
        Some(piece.into())
    }
}
