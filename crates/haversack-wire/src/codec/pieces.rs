//! A request body that is put together only as it is sent.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::text::Str;

/// Text of this size is sent from where it lies. Below it a copy costs less than one more piece,
/// since the HTTP client makes a system call for every few pieces.
const SHARE_FROM: usize = 16 * 1024;
/// The text that is copied into one piece. The HTTP client takes no other before it has sent this.
const GATHER_UP_TO: usize = 512 * 1024;

/// A finished body, which gives its bytes in pieces. It holds no copy of the conversation's text,
/// so a request that waits for a connection takes little memory.
#[derive(Debug)]
pub(crate) struct Body {
    json: Bytes,
    /// Each with the place in `json` where it belongs.
    texts: VecDeque<(usize, Str)>,
    /// How much of `json` has been given.
    given: usize,
}

impl Body {
    pub(super) fn new(json: Vec<u8>, texts: Vec<(usize, Str)>) -> Self {
        Self { json: json.into(), texts: texts.into(), given: 0 }
    }

    /// The bytes that are still to come.
    pub(crate) fn len(&self) -> usize {
        let texts: usize = self.texts.iter().map(|(_, text)| text.escaped().len()).sum();
        self.json.len() - self.given + texts
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.given == self.json.len()
    }

    pub(super) fn into_vec(self) -> Vec<u8> {
        Vec::from_iter(self).concat()
    }
}

impl Iterator for Body {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let (mut count, mut gathered) = (0, 0);
        for len in self.texts.iter().map(|(_, text)| text.escaped().len()) {
            if len >= SHARE_FROM || gathered >= GATHER_UP_TO {
                break;
            }
            (count, gathered) = (count + 1, gathered + len);
        }
        let end = self.texts.get(count).map_or(self.json.len(), |(place, _)| *place);
        let mut start = std::mem::replace(&mut self.given, end);
        if count == 0 && start == end {
            return self.texts.pop_front().map(|(_, text)| text.escaped_bytes());
        }
        if count == 0 {
            return Some(self.json.slice(start..end));
        }
        let mut piece = Vec::with_capacity(end - start + gathered);
        for (place, text) in self.texts.drain(..count) {
            piece.extend_from_slice(&self.json[start..place]);
            piece.extend_from_slice(text.escaped().as_bytes());
            start = place;
        }
        piece.extend_from_slice(&self.json[start..end]);
        Some(piece.into())
    }
}
