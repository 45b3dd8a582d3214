//! Keyword ranking (BM25), with which a [`Store`](super::Store) ranks memories as the others do.
//!
//! A memory scores the sum, over the [`query_terms`], of each term's [`rarity`] times its weight.
//! One that has every term ranks before all that do not. A store with an index keeps each memory's
//! [`weighted_terms`] in it.
//!
//! ```
//! use haversack::store::ranking::{query_terms, rarity, weighted_terms};
//!
//! let index = ["Likes sailing.", "Has a cat."].map(weighted_terms);
//! let mut scores = [0.0; 2];
//! for term in query_terms("What does the user like?") {
//!     let holding = index.iter().filter(|weights| weights.contains_key(&term)).count();
//!     for (score, weights) in scores.iter_mut().zip(&index) {
//!         *score += rarity(holding as u64, 2) * weights.get(&term).unwrap_or(&0.0);
//!     }
//! }
//! assert!(scores[0] > scores[1]);
//! ```

use std::collections::BTreeMap;

use super::memory::{Memory, MemoryMatches, MemoryQuery};

const LONGEST_TERM: usize = 40;
const MOST_QUERY_TERMS: usize = 64;

/// Each distinct term of a text, with BM25's weight for how often it occurs there. It is the
/// same in every release, so it can be stored.
pub fn weighted_terms(text: &str) -> BTreeMap<String, f64> {
    const SATURATION: f64 = 1.2;
    const LENGTH_EFFECT: f64 = 0.75;
    // Fixed, so that a weight can be stored and does not change with other memories.
    const USUAL_LENGTH: f64 = 24.0;

    let terms = terms(text);
    let length = terms.len() as f64 / USUAL_LENGTH;
    let damping = SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length);
    let mut weights = BTreeMap::new();
    for term in terms {
        *weights.entry(term).or_insert(0.0) += 1.0;
    }
    weights.values_mut().for_each(|count| *count /= *count + damping);
    weights
}

/// The distinct terms of a query. Words such as "the" count only if there are no others.
pub fn query_terms(text: &str) -> Vec<String> {
    let mut common = Vec::new();
    let mut telling = Vec::new();
    for term in terms(text) {
        let list = if is_common(&term) { &mut common } else { &mut telling };
        if list.len() < MOST_QUERY_TERMS && !list.contains(&term) {
            list.push(term);
        }
    }
    if telling.is_empty() { common } else { telling }
}

/// How much a term counts when `holding` of `total` memories have it.
pub fn rarity(holding: u64, total: u64) -> f64 {
    (1.0 + (total.saturating_sub(holding) as f64 + 0.5) / (holding as f64 + 0.5)).ln()
}

/// Answers a query by reading every memory.
pub(super) fn scan(memories: &[Memory], query: &MemoryQuery) -> MemoryMatches {
    let weights: Vec<_> = memories.iter().map(|memory| weighted_terms(&memory.text)).collect();
    let terms = query_terms(&query.text);
    let mut scores = vec![0.0; memories.len()];
    let mut highest = 0.0;
    for term in &terms {
        let holding = weights.iter().filter(|weights| weights.contains_key(term)).count();
        let rarity = rarity(holding as u64, memories.len() as u64);
        for (score, weights) in scores.iter_mut().zip(&weights) {
            *score += rarity * weights.get(term).unwrap_or(&0.0);
        }
        highest += rarity;
    }
    // A weight is below 1, so this puts a memory with every term before all others.
    for (score, weights) in scores.iter_mut().zip(&weights) {
        if terms.iter().all(|term| weights.contains_key(term)) {
            *score += highest;
        }
    }
    let mut matches =
        MemoryMatches { by_keyword: best(memories, scores, query.limit), ..Default::default() };
    if let Some(wanted) = &query.embedding {
        let compare = |memory: &Memory| memory.embedding.as_ref()?.similarity(wanted);
        let similarities: Vec<_> = memories.iter().map(compare).collect();
        matches.not_compared = similarities.iter().filter(|value| value.is_none()).count() as u64;
        let scores = similarities.into_iter().map(|value| value.map_or(0.0, f64::from));
        matches.by_vector = best(memories, scores.collect(), query.limit);
    }
    matches
}

/// Memories come oldest first, and the newer of two that tie ranks higher.
fn best(memories: &[Memory], scores: Vec<f64>, limit: usize) -> Vec<Memory> {
    let scored = memories.iter().zip(scores).rev();
    let mut ranked: Vec<_> = scored.filter(|(_, score)| *score > 0.0).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked.into_iter().take(limit).map(|(memory, _)| memory.clone()).collect()
}

fn terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    let mut word = String::new();
    let mut previous = None;
    for c in text.chars().flat_map(char::to_lowercase).chain([' ']) {
        if matches!(c, '\u{300}'..='\u{36f}') {
            continue;
        }
        let stands_alone = is_unspaced(c);
        if c.is_alphanumeric() && !stands_alone {
            if word.len() < LONGEST_TERM {
                word.push(without_accent(c));
            }
        } else if !word.is_empty() {
            terms.push(stem(std::mem::take(&mut word)));
        }
        if stands_alone {
            terms.push(c.into());
            terms.extend(previous.map(|previous| String::from_iter([previous, c])));
        }
        previous = stands_alone.then_some(c);
    }
    terms
}

/// Scripts that do not set words apart, and emoji, are indexed by character and by pair.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' // Thai, Lao
        | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' // Myanmar, Khmer
        | '\u{3040}'..='\u{30ff}' | '\u{ac00}'..='\u{d7a3}' // kana, Hangul
        | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' // Han
        | '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}' // emoji
    )
}

fn without_accent(c: char) -> char {
    match c {
        'à'..='å' => 'a',
        'ç' => 'c',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ñ' => 'n',
        'ò'..='ö' => 'o',
        'ù'..='ü' => 'u',
        _ => c,
    }
}

/// Strips the commonest English endings, so that "likes", "liked" and "liking" meet.
fn stem(mut word: String) -> String {
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) || is_common(&word) {
        return word;
    }
    let strip = |word: &mut String, ending: &str| {
        let strips = word.len() >= ending.len() + 3 && word.ends_with(ending);
        if strips {
            word.truncate(word.len() - ending.len());
        }
        strips
    };
    if !word.ends_with("ss") && !word.ends_with("us") {
        strip(&mut word, "s");
    }
    if !strip(&mut word, "ing") && !strip(&mut word, "ed") {
        strip(&mut word, "e");
    }
    if strip(&mut word, "y") {
        word.push('i');
    }
    if matches!(word.as_bytes(), [_, _, .., a, b] if a == b) {
        word.pop();
    }
    word
}

fn is_common(word: &str) -> bool {
    const WORDS: [&str; 46] = [
        "a", "about", "am", "an", "and", "are", "as", "at", "be", "by", "did", "do", "does", "for",
        "from", "has", "have", "how", "i", "in", "is", "it", "me", "my", "of", "on", "or", "s",
        "that", "the", "their", "they", "this", "to", "was", "we", "were", "what", "when", "where",
        "which", "who", "why", "with", "you", "your",
    ];
    WORDS.binary_search(&word).is_ok()
}
