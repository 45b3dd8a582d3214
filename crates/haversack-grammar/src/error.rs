//! What is wrong with a statement, and where.

use std::fmt;

/// How many characters of a long line are shown on each side of the error.
const EXCERPT_REACH: usize = 100;

/// A message and a byte offset, before it is placed in its file.
pub(crate) struct Fault {
    at: usize,
    message: String,
}

impl Fault {
    pub(crate) fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    pub(crate) fn locate(self, file: &str, text: &str) -> ParseError {
        let (before, after) = text.split_at(self.at);
        let line_start = before.rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let line_end = self.at + after.find(['\n', '\r']).unwrap_or(after.len());
        let breaks = before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
        let preceding = before[line_start..].chars().count();
        let skipped = preceding.saturating_sub(EXCERPT_REACH);
        let shown = text[line_start..line_end].chars().skip(skipped).take(2 * EXCERPT_REACH);
        ParseError {
            file: file.to_owned(),
            line: breaks + 1,
            column: preceding + 1,
            excerpt: shown.map(|c| if c.is_control() { ' ' } else { c }).collect(),
            message: self.message,
        }
    }
}

/// Why a statement was refused. It prints with its file, line and column, and the line itself.
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError {
    file: String,
    line: usize,
    column: usize,
    excerpt: String,
    message: String,
}

impl ParseError {
    /// The name given to [`Parser::file`](crate::Parser::file), or `<text>`.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column in characters, counted from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// What was expected, or what is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, excerpt, message } = self;
        let gutter = " ".repeat(line.to_string().len());
        let indent = " ".repeat((column - 1).min(EXCERPT_REACH));
        write!(f, "{file}:{line}:{column}: {message}\n{line} | {excerpt}\n{gutter} | {indent}^")
    }
}

/// The same as `Display`, since this is what `main` and `unwrap` print.
impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ParseError {}
