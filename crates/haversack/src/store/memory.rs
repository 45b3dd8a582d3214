//! What is remembered about a user, and how it is asked for.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use crate::digest;

/// A text that is remembered about one user.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Memory {
    /// Made from the text, so that one text is remembered once.
    pub id: String,
    /// What is remembered.
    pub text: String,
    /// When it was first added. A store keeps at least the milliseconds.
    pub created: SystemTime,
    /// Its vector, if it was added with an embedder. A search may leave it out.
    pub embedding: Option<Embedding>,
}

impl Memory {
    /// A memory of `text`, made now, with no vector.
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { id: id_of(&text), text, created: SystemTime::now(), embedding: None }
    }

    /// A memory as a store reads it back, with no vector.
    pub fn stored(id: impl Into<String>, text: impl Into<String>, created: SystemTime) -> Self {
        Self { id: id.into(), text: text.into(), created, embedding: None }
    }
}

/// Ids are stored, so this cannot change; and they are compared only among one user's memories, so it
/// need not resist a chosen collision.
fn id_of(text: &str) -> String {
    format!("{:032x}", digest::stable(text.as_bytes()))
}

/// A vector, and the embedder that made it.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Embedding {
    /// The embedder's name.
    pub embedder: String,
    /// Of length 1 (or all zeros), so that the dot product of two is their cosine.
    pub vector: Arc<[f32]>,
}

impl Embedding {
    /// Takes a vector as it is.
    pub fn new(embedder: impl Into<String>, vector: impl Into<Arc<[f32]>>) -> Self {
        Self { embedder: embedder.into(), vector: vector.into() }
    }

    /// The dot product, if both have the same embedder and length.
    pub fn similarity(&self, other: &Self) -> Option<f32> {
        (self.embedder == other.embedder && self.vector.len() == other.vector.len())
            .then(|| self.vector.iter().zip(other.vector.iter()).map(|(a, b)| a * b).sum())
    }
}

impl fmt::Debug for Embedding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Embedding({:?}, {} dimensions)", self.embedder, self.vector.len())
    }
}

/// What to look for among one user's memories.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemoryQuery {
    /// Plain text: no character or word in it is an operator.
    pub text: String,
    /// The text's vector, if there is an embedder.
    pub embedding: Option<Embedding>,
    /// The most memories in each of the two rankings.
    pub limit: usize,
}

impl MemoryQuery {
    /// A search by keyword alone.
    pub fn new(text: impl Into<String>, limit: usize) -> Self {
        Self { text: text.into(), embedding: None, limit }
    }
}

/// A store's answer to a [`MemoryQuery`]: two rankings, best first, which the caller fuses.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MemoryMatches {
    /// Memories that share a word with the query. Those that have all its words should come first.
    pub by_keyword: Vec<Memory>,
    /// Memories whose [`Embedding::similarity`] to the query is above zero.
    pub by_vector: Vec<Memory>,
    /// If the query has a vector: how many memories have none that can be compared with it.
    pub not_compared: u64,
}
