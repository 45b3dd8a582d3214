//! Searching memories by keyword and by meaning together.

use std::collections::HashMap;
use std::ops::Deref;

use haversack_wire::{Embedder, Error, ErrorKind, Result};

use crate::store::ranking::{query_terms, weighted_terms};
use crate::store::{Embedding, Memory, MemoryMatches};

/// About what the smallest embedding models read at once.
const PIECE_BYTES: usize = 1000;

/// What a search found, best first. Derefs to a slice.
#[derive(Clone, Debug, Default)]
pub struct Recalled {
    memories: Vec<Memory>,
    not_compared: u64,
}

impl Recalled {
    /// How many of the user's memories were searched by keyword only, because they have no vector of
    /// the present embedder. [`Memories::reembed`](crate::Memories::reembed) gives them one.
    pub fn not_compared(&self) -> u64 {
        self.not_compared
    }

    /// Reciprocal rank fusion, which needs no common scale for BM25 and cosines. A memory with every
    /// term of the query comes first, since vectors cannot tell order 4711 from order 4712.
    pub(super) fn fused(matches: MemoryMatches, query: &str, limit: usize) -> Self {
        // Nearly every memory is somewhere in the vectors' ranking. With the customary 60, any that
        // shares a word with the query would therefore beat the closest in meaning.
        const OFFSET: f64 = 1.0;
        let mut places = HashMap::new();
        let mut scored: Vec<(f64, Memory)> = Vec::new();
        for ranking in [matches.by_keyword, matches.by_vector] {
            for (rank, memory) in ranking.into_iter().enumerate() {
                let place = *places.entry(memory.id.clone()).or_insert(scored.len());
                if place == scored.len() {
                    scored.push((0.0, memory));
                }
                scored[place].0 += 1.0 / (OFFSET + rank as f64);
            }
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut memories: Vec<_> = scored.into_iter().map(|(_, memory)| memory).collect();
        let wanted = query_terms(query);
        memories.sort_by_cached_key(|memory| {
            let held = weighted_terms(&memory.text);
            !wanted.iter().all(|term| held.contains_key(term))
        });
        memories.truncate(limit);
        Self { memories, not_compared: matches.not_compared }
    }
}

impl Deref for Recalled {
    type Target = [Memory];

    fn deref(&self) -> &[Memory] {
        &self.memories
    }
}

impl IntoIterator for Recalled {
    type Item = Memory;
    type IntoIter = std::vec::IntoIter<Memory>;

    fn into_iter(self) -> Self::IntoIter {
        self.memories.into_iter()
    }
}

impl<'a> IntoIterator for &'a Recalled {
    type Item = &'a Memory;
    type IntoIter = std::slice::Iter<'a, Memory>;

    fn into_iter(self) -> Self::IntoIter {
        self.memories.iter()
    }
}

/// Embedders refuse a long text or read only its start, so a memory gets the mean over its pieces.
pub(super) async fn embed(embedder: &dyn Embedder, memories: &mut [Memory]) -> Result<()> {
    let texts: Vec<&str> = memories.iter().flat_map(|memory| pieces(&memory.text)).collect();
    let vectors = embedder.embed(&texts).await?;
    if vectors.len() != texts.len() {
        let what = format!("{} vectors for {} texts", vectors.len(), texts.len());
        return Err(unusable(embedder, &what));
    }
    let mut vectors = vectors.into_iter();
    for memory in memories {
        let mut mean = Vec::new();
        for (piece, vector) in pieces(&memory.text).zip(&mut vectors) {
            let share = piece.len() as f32 / memory.text.len() as f32;
            mean.resize(mean.len().max(vector.len()), 0.0);
            mean.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x * share);
        }
        memory.embedding = Some(normalized(embedder, &mean)?);
    }
    Ok(())
}

fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let next = move || {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(PIECE_BYTES));
        (!piece.is_empty()).then_some(piece)
    };
    std::iter::from_fn(next).filter(|piece| !piece.trim().is_empty())
}

pub(super) async fn embed_query(embedder: &dyn Embedder, query: &str) -> Result<Embedding> {
    normalized(embedder, &embedder.embed_query(query).await?)
}

fn normalized(embedder: &dyn Embedder, vector: &[f32]) -> Result<Embedding> {
    let length = vector.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
    if vector.is_empty() || !length.is_finite() {
        return Err(unusable(embedder, "a vector that is empty or not finite"));
    }
    let scaled = |&x| if length > 0.0 { (f64::from(x) / length) as f32 } else { 0.0 };
    Ok(Embedding::new(embedder.id(), vector.iter().map(scaled).collect::<Vec<_>>()))
}

fn unusable(embedder: &dyn Embedder, what: &str) -> Error {
    Error::new(ErrorKind::Protocol, format!("the embedder `{}` gave {what}", embedder.id()))
}
