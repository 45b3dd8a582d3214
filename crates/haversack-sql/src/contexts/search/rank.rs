//! Ranked lists, and their fusion.

use std::collections::HashMap;

/// The `k` in `1 / (k + rank)`. The usual 60 suits long result lists; there, a chunk that is
/// twentieth in both rankings beats the only one that has the error code that was asked for.
const RANK_OFFSET: f64 = 1.0;

pub(super) struct Scored {
    pub(super) chunk: i64,
    pub(super) score: f64,
}

pub(super) fn keep_best(ranked: &mut Vec<Scored>, depth: usize) {
    ranked.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.chunk.cmp(&b.chunk)));
    ranked.truncate(depth);
}

#[derive(Default)]
pub(super) struct Fused {
    pub(super) chunk: i64,
    pub(super) score: f64,
    pub(super) keyword_score: Option<f64>,
    pub(super) similarity: Option<f64>,
}

/// Reciprocal rank fusion, best first. A tie goes to the better keyword match.
pub(super) fn fuse(by_keyword: &[Scored], by_vector: &[Scored]) -> Vec<Fused> {
    let mut fused = HashMap::<i64, Fused>::new();
    for (ranked, is_keyword) in [(by_keyword, true), (by_vector, false)] {
        for (&Scored { chunk, score }, rank) in ranked.iter().zip(1_u32..) {
            let entry = fused.entry(chunk).or_insert(Fused { chunk, ..Fused::default() });
            entry.score += 1.0 / (RANK_OFFSET + f64::from(rank));
            *(if is_keyword { &mut entry.keyword_score } else { &mut entry.similarity }) =
                Some(score);
        }
    }
    let mut fused: Vec<_> = fused.into_values().collect();
    let keyword = |entry: &Fused| entry.keyword_score.unwrap_or(0.0);
    fused.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then(keyword(b).total_cmp(&keyword(a)))
            .then(a.chunk.cmp(&b.chunk))
    });
    fused
}
