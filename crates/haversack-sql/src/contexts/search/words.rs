//! Reduces text to words of letters and digits, so that nothing in it can act as query syntax.

const LONGEST_WORD: usize = 64;
const MOST_QUERY_WORDS: usize = 64;

/// Words that say nothing of a topic. A match on one alone would take a place among the hits.
const STOP_WORDS: &str = "a about after again all am an and any are as at be because been before being both but by can \
    could did do does doing don each for from had has have having he her here him his how i if in into is it its just \
    me more most my no nor not of off on once only or other our out over s same she should so some such t than that \
    the their them then there these they this those through to too under until up very was we were what when where \
    which while who whom why will with would you your";

/// The words of `text` in lower case. A code such as `E-4012` gives its parts, and also `e4012`.
pub(super) fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for term in text.split(|c| !is_in_word(c) && !matches!(c, '-' | '_' | '.')) {
        let term = term.to_lowercase();
        let parts: Vec<_> =
            term.split(|c| !is_in_word(c)).filter(|part| !part.is_empty()).collect();
        if parts.len() > 1
            && term.is_ascii()
            && term.contains(|c: char| c.is_ascii_digit() || c == '_')
        {
            words.push(parts.concat());
        }
        for part in parts {
            words.extend(split_unspaced(part).map(str::to_owned));
        }
    }
    words.iter_mut().for_each(|word| word.truncate(word.floor_char_boundary(LONGEST_WORD)));
    words
}

/// The distinct words to search by. Codes get up to half of the places first, wherever they stand,
/// and those with letters go before bare numbers.
pub(super) fn query_words(query: &str) -> Vec<String> {
    let is_code = |term: &&str| term.contains(|c: char| c.is_ascii_digit() || c == '_');
    let mut codes: Vec<_> = query.split_whitespace().filter(is_code).flat_map(words).collect();
    codes.sort_by_key(|word| !word.contains(char::is_alphabetic));

    let mut distinct = Vec::new();
    for (words, most) in [(codes, MOST_QUERY_WORDS / 2), (words(query), MOST_QUERY_WORDS)] {
        for word in words {
            if distinct.len() < most
                && !distinct.contains(&word)
                && !STOP_WORDS.split(' ').any(|stop| stop == word)
            {
                distinct.push(word);
            }
        }
    }
    distinct
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '\u{300}'..='\u{36F}')
}

/// Chinese and Japanese put no spaces between words, so each character counts as one.
fn split_unspaced(part: &str) -> impl Iterator<Item = &str> {
    let is_unspaced = |c: char| matches!(c, '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}');
    let pieces = part.split_inclusive(is_unspaced).flat_map(move |piece| {
        let (before, character) = piece.split_at(piece.trim_end_matches(is_unspaced).len());
        [before, character]
    });
    pieces.filter(|piece| !piece.is_empty())
}
