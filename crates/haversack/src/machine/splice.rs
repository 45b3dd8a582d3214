//! A change to a history, written as what stays of it.

use std::collections::HashMap;

use haversack_wire::{History, Message};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Splice(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Piece {
    /// The old messages from this index, and so many of them.
    Kept(usize, usize),
    New(Message),
}

impl Splice {
    /// `None` if nothing has changed. Clones of a message are known by the parts that they share.
    pub(crate) fn between(old: &History, new: &History) -> Option<Self> {
        let identity = |message: &Message| {
            let id = message.id().map(str::as_ptr);
            (message.parts().as_ptr(), id, message.role(), message.is_nudge(), message.is_summary())
        };
        let is_same = |(a, b): (&Message, &Message)| identity(a) == identity(b);
        if old.len() == new.len() && old.iter().zip(new.iter()).all(is_same) {
            return None;
        }
        let places: HashMap<_, _> = old.iter().map(identity).zip(0..).collect();
        let mut pieces = Vec::new();
        for message in new.iter() {
            match (places.get(&identity(message)), pieces.last_mut()) {
                (Some(&at), Some(Piece::Kept(from, count))) if *from + *count == at => *count += 1,
                (Some(&at), _) => pieces.push(Piece::Kept(at, 1)),
                (None, _) => pieces.push(Piece::New(message.clone())),
            }
        }
        Some(Self(pieces))
    }

    /// The splice that changes nothing of `history`.
    pub(crate) fn keeping(history: &History) -> Self {
        Self(vec![Piece::Kept(0, history.len())])
    }

    /// The splice that makes `new` of `old`, changed or not.
    pub(crate) fn to(old: &History, new: &History) -> Self {
        Self::between(old, new).unwrap_or_else(|| Self::keeping(old))
    }

    pub(super) fn new_messages(&self) -> impl Iterator<Item = &Message> {
        self.0.iter().filter_map(|piece| if let Piece::New(new) = piece { Some(new) } else { None })
    }

    pub(crate) fn applied_to(&self, old: &History) -> History {
        let mut messages = Vec::new();
        for piece in &self.0 {
            match piece {
                Piece::Kept(from, count) => {
                    messages.extend(old.iter().skip(*from).take(*count).cloned());
                }
                Piece::New(message) => messages.push(message.clone()),
            }
        }
        messages.into()
    }
}
