//! Reduces text to the terms that it is searched by. The databases only compare them, so both find
//! the same, and nothing in a text can act as query syntax.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization as _;
use unicode_normalization::char::is_combining_mark;

const LONGEST_WORD: usize = 64;
const MOST_QUERY_WORDS: usize = 64;

/// Words that say nothing of a topic. A match on one alone would take a place among the hits.
const STOP_WORDS: &str = "a about after again all am an and any are as at be because been before being both but by can \
    could did do does doing don each for from had has have having he her here him his how i if in into is it its just \
    me more most my no nor not of off on once only or other our out over s same she should so some such t than that \
    the their them then there these they this those through to too under until up very was we were what when where \
    which while who whom why will with would you your";

/// How a script marks the ends of its words.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Script {
    Spaced,
    /// Chinese and Japanese: each character counts as a word.
    Ideographic,
    /// Korean joins particles to a word, so each pair of syllables counts as one.
    Hangul,
    /// Thai and its neighbours have no spaces, so each pair of letters with their marks counts.
    Unspaced,
}

impl Script {
    fn of(c: char) -> Self {
        match c {
            '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{20000}'..='\u{3FFFF}' => {
                Self::Ideographic
            }
            '\u{AC00}'..='\u{D7A3}' => Self::Hangul,
            '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' => {
                Self::Unspaced
            }
            _ => Self::Spaced,
        }
    }
}

/// The terms under which `text` is indexed.
pub(super) fn index_terms(text: &str) -> Vec<String> {
    // A Korean word of one syllable is found before its particle, too.
    let starts = text.split_whitespace().filter_map(|word| {
        let mut chars = word.nfc().filter(|&c| is_in_word(c));
        let first = chars.next().filter(|&c| Script::of(c) == Script::Hangul)?;
        chars.next().map(|_| first.to_string())
    });
    words(text).iter().map(|word| stem(word)).chain(starts).collect()
}

/// The distinct terms to search by. Codes get up to half of the places first, wherever they stand,
/// and those with letters go before bare numbers.
pub(super) fn query_terms(query: &str) -> Vec<String> {
    let is_code = |term: &&str| term.contains(|c: char| c.is_ascii_digit() || c == '_');
    let mut codes: Vec<_> = query.split_whitespace().filter(is_code).flat_map(words).collect();
    codes.sort_by_key(|word| !word.contains(char::is_alphabetic));

    let mut distinct = Vec::new();
    for (words, most) in [(codes, MOST_QUERY_WORDS / 2), (words(query), MOST_QUERY_WORDS)] {
        for word in words {
            if distinct.len() < most
                && !STOP_WORDS.split(' ').any(|stop| stop == word)
                && let term = stem(&word)
                && !distinct.contains(&term)
            {
                distinct.push(term);
            }
        }
    }
    distinct
}

fn stem(word: &str) -> String {
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word.to_owned();
    }
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// A code such as `E-4012` gives its parts, and also `e4012`.
fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for term in folded(text).split(|c| !is_in_word(c) && !matches!(c, '-' | '_' | '.')) {
        let parts: Vec<_> =
            term.split(|c| !is_in_word(c)).filter(|part| !part.is_empty()).collect();
        if parts.len() > 1
            && term.is_ascii()
            && term.contains(|c: char| c.is_ascii_digit() || c == '_')
        {
            words.push(parts.concat());
        }
        parts.into_iter().for_each(|part| split_by_script(part, &mut words));
    }
    words.iter_mut().for_each(|word| word.truncate(word.floor_char_boundary(LONGEST_WORD)));
    words
}

/// In lower case, in one Unicode form, and without the accents that people leave out as they type.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.nfkd().flat_map(char::to_lowercase) {
        match c {
            // `й` is a letter of its own.
            '\u{306}' if plain.ends_with('и') => plain.push(c),
            '\u{300}'..='\u{36F}' | '\u{FE00}'..='\u{FE0F}' => {}
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            _ => plain.push(c),
        }
    }
    plain.nfc().collect()
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || !c.is_ascii() && is_combining_mark(c)
}

fn split_by_script(part: &str, words: &mut Vec<String>) {
    if part.is_ascii() {
        return words.push(part.to_owned());
    }
    let chars: Vec<_> = part.chars().collect();
    let letters: Vec<_> = chars.chunk_by(|_, &next| is_combining_mark(next)).collect();
    for run in letters.chunk_by(|a, b| Script::of(a[0]) == Script::of(b[0])) {
        let size = match Script::of(run[0][0]) {
            Script::Spaced => run.len(),
            Script::Ideographic => 1,
            Script::Hangul | Script::Unspaced => run.len().min(2),
        };
        words.extend(run.windows(size).map(|word| word.concat().into_iter().collect()));
    }
}
