//! Splits text into tokens, skipping layout and comments.

use crate::error::Fault;

const KEYWORDS: &str = "AGENT AND ARG AS BIND CONTEXT CREATE EVIDENCE FILTER FOR FROM HYBRID JOIN \
    LOOKUP MAP OFF ON OUTPUT QUERY ROOT ROWS SEARCH SESSION SHARED SLOTS THROUGH TOP USING VERSION \
    WAIVE";

const BAD_ENCODING: &str =
    "this is neither UTF-8, nor UTF-16 with a byte order mark; save the file as UTF-8";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    Quoted,
    /// In single quotes.
    Text,
    Number,
    /// A comparison, or any other single character.
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind,
    /// As written, with its quotes.
    pub(crate) text: &'a str,
    pub(crate) at: usize,
}

impl Token<'_> {
    /// Whether this is the given keyword or symbol.
    pub(crate) fn is(&self, expected: &str) -> bool {
        self.text.eq_ignore_ascii_case(expected)
    }

    /// What a `Quoted` or a `Text` stands for.
    pub(crate) fn unquoted(&self) -> String {
        let quote = &self.text[..1];
        self.text[1..self.text.len() - 1].replace(&quote.repeat(2), quote)
    }

    pub(crate) fn describe(&self) -> String {
        let shown: String = self.text.chars().take(40).collect();
        match (self.kind, shown.chars().next()) {
            (Kind::End, _) => "the end of the text".into(),
            (Kind::Symbol | Kind::Text, Some('\'' | '`' | '[' | '“' | '”' | '‘' | '’')) => {
                format!("`{shown}` (names take plain double quotes, and text plain single ones)")
            }
            (Kind::Symbol, Some(c)) if !c.is_ascii_graphic() => {
                format!("the character U+{:04X}", u32::from(c))
            }
            _ => format!("`{shown}`"),
        }
    }
}

pub(crate) fn is_keyword(word: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word))
}

pub(crate) fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(crate) fn continues_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// Joining files leaves byte order marks inside, and `copy` on Windows ends with Ctrl-Z.
fn is_layout(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{1A}')
}

/// The first token at or after the byte offset `from`.
pub(crate) fn token_at(text: &str, from: usize) -> Result<Token<'_>, Fault> {
    let at = skip_layout(text, from)?;
    let rest = &text[at..];
    let (kind, length) = match rest.chars().next() {
        None => (Kind::End, 0),
        Some('"') => (Kind::Quoted, quoted_length(rest, at, '"')?),
        Some('\'') => (Kind::Text, quoted_length(rest, at, '\'')?),
        Some(char::REPLACEMENT_CHARACTER) => return Err(Fault::new(at, BAD_ENCODING)),
        _ if let Some(length) = number_length(rest) => (Kind::Number, length),
        _ if ["<>", "!=", "<=", ">="].iter().any(|sign| rest.starts_with(sign)) => {
            (Kind::Symbol, 2)
        }
        Some(c) if starts_word(c) => (Kind::Word, word_length(rest)),
        Some(c) => (Kind::Symbol, c.len_utf8()),
    };
    Ok(Token { kind, text: &rest[..length], at })
}

fn skip_layout(text: &str, from: usize) -> Result<usize, Fault> {
    let mut rest = &text[from..];
    loop {
        rest = rest.trim_start_matches(is_layout);
        let at = text.len() - rest.len();
        if rest.starts_with("--") {
            rest = rest.trim_start_matches(|c| {
                !matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
            });
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let unclosed = || Fault::new(at, "expected `*/` to close this comment");
            rest = comment.split_once("*/").ok_or_else(unclosed)?.1;
        } else {
            return Ok(at);
        }
    }
}

fn word_length(rest: &str) -> usize {
    rest.find(|c| !continues_word(c)).unwrap_or(rest.len())
}

/// Letters that follow are taken too, so that an error shows `5x` whole.
fn number_length(rest: &str) -> Option<usize> {
    let digits_at = |at: usize| {
        let digits = &rest[at..];
        digits.starts_with(|c: char| c.is_ascii_digit()).then(|| at + word_length(digits))
    };
    let whole = digits_at(usize::from(rest.starts_with('-')))?;
    let with_fraction = rest[whole..].starts_with('.').then(|| digits_at(whole + 1));
    Some(with_fraction.flatten().unwrap_or(whole))
}

fn quoted_length(rest: &str, at: usize, quote: char) -> Result<usize, Fault> {
    let mut chars = rest.char_indices().skip(1).peekable();
    while let Some((offset, c)) = chars.next() {
        match c {
            c if c == quote && chars.next_if(|&(_, next)| next == quote).is_some() => {}
            '"' if c == quote && offset == 1 => {
                return Err(Fault::new(at, "expected a name between the quotes"));
            }
            c if c == quote => return Ok(offset + 1),
            char::REPLACEMENT_CHARACTER => return Err(Fault::new(at + offset, BAD_ENCODING)),
            c if c.is_control() => break,
            _ => {}
        }
    }
    let what = if quote == '"' { "name" } else { "text" };
    Err(Fault::new(at, format!("expected `{quote}` to close this {what}")))
}
