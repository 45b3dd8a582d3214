//! Splits text into tokens, skipping layout and comments.

use crate::error::Fault;

const KEYWORDS: [&str; 23] = [
    "AGENT", "ARG", "AS", "BIND", "CONTEXT", "CREATE", "EVIDENCE", "FILTER", "FROM", "HYBRID",
    "LOOKUP", "OFF", "ON", "OUTPUT", "QUERY", "ROOT", "SEARCH", "SESSION", "SHARED", "SLOTS",
    "TOP", "USING", "VERSION",
];

const BAD_ENCODING: &str = "these bytes are neither UTF-8 nor UTF-16; save the file as UTF-8";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    Quoted,
    Number,
    /// Any other single character.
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

    pub(crate) fn describe(&self) -> String {
        let shown: String = self.text.chars().take(40).collect();
        match (self.kind, shown.chars().next()) {
            (Kind::End, _) => "the end of the text".into(),
            (Kind::Symbol, Some('\'' | '`' | '[' | '“' | '”' | '‘' | '’')) => {
                format!("`{shown}` (names are quoted with plain double quotes)")
            }
            (Kind::Symbol, Some(c)) if !c.is_ascii_graphic() => {
                format!("the character U+{:04X}", u32::from(c))
            }
            _ => format!("`{shown}`"),
        }
    }
}

pub(crate) fn is_keyword(word: &str) -> bool {
    KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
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
    let word_length = || rest.find(|c| !continues_word(c)).unwrap_or(rest.len());
    let (kind, length) = match rest.chars().next() {
        None => (Kind::End, 0),
        Some('"') => (Kind::Quoted, quoted_length(rest, at)?),
        Some(char::REPLACEMENT_CHARACTER) => return Err(Fault::new(at, BAD_ENCODING)),
        Some(c) if c.is_ascii_digit() => (Kind::Number, word_length()),
        Some(c) if starts_word(c) => (Kind::Word, word_length()),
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

fn quoted_length(rest: &str, at: usize) -> Result<usize, Fault> {
    let mut chars = rest.char_indices().skip(1).peekable();
    while let Some((offset, c)) = chars.next() {
        match c {
            '"' if chars.next_if(|&(_, next)| next == '"').is_some() => {}
            '"' if offset == 1 => return Err(Fault::new(at, "expected a name between the quotes")),
            '"' => return Ok(offset + 1),
            char::REPLACEMENT_CHARACTER => return Err(Fault::new(at + offset, BAD_ENCODING)),
            c if c.is_control() => break,
            _ => {}
        }
    }
    Err(Fault::new(at, "expected `\"` to close this name"))
}
