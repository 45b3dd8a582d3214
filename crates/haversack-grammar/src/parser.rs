//! From the bytes of a file to its definitions.

use std::collections::HashSet;
use std::str::FromStr;

use crate::check::check;
use crate::definition::Definition;
use crate::error::{Fault, ParseError};
use crate::mapping::add_mapping;
use crate::reader::Reader;

/// Parses text or a file's bytes: UTF-8, or UTF-16 with a byte order mark, with any line endings.
///
/// For one statement in a string, [`str::parse`] is enough.
#[derive(Clone, Debug)]
pub struct Parser {
    file: String,
    max_statement_bytes: usize,
}

impl Default for Parser {
    fn default() -> Self {
        Self { file: "<text>".into(), max_statement_bytes: 64 * 1024 }
    }
}

impl Parser {
    /// A parser with the default limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the file name that errors give.
    #[must_use]
    pub fn file(mut self, name: impl Into<String>) -> Self {
        self.file = name.into();
        self
    }

    /// Sets the size of the longest statement, with the comments inside it. The default is 64 KiB.
    #[must_use]
    pub fn max_statement_bytes(mut self, bytes: usize) -> Self {
        self.max_statement_bytes = bytes;
        self
    }

    /// Parses and checks one or more statements.
    pub fn parse(&self, source: impl AsRef<[u8]>) -> Result<Vec<Definition>, ParseError> {
        self.parse_up_to(source.as_ref(), usize::MAX)
    }

    fn parse_up_to(&self, source: &[u8], most: usize) -> Result<Vec<Definition>, ParseError> {
        // Bytes that do not fit become U+FFFD, which the lexer refuses everywhere but in a comment.
        let (text, ..) = encoding_rs::UTF_8.decode(source);
        self.definitions(&text, most).map_err(|fault| fault.locate(&self.file, &text))
    }

    fn definitions(&self, text: &str, most: usize) -> Result<Vec<Definition>, Fault> {
        if let Some(at) = text.find('\0') {
            let message = "found a zero byte, as UTF-16 without a byte order mark has; save the \
                           file as UTF-8 text";
            return Err(Fault::new(at, message));
        }
        let mut reader = Reader::new(text, self.max_statement_bytes)?;
        let mut definitions = Vec::new();
        let mut seen = HashSet::new();
        while definitions.is_empty() || !reader.is_done() {
            let statement = reader.statement()?;
            let at = statement.name[0].at();
            if definitions.len() == most {
                return Err(Fault::new(
                    at,
                    "expected one statement; `Parser::parse` reads several",
                ));
            }
            let definition = check(&statement)?;
            let name = definition.name();
            let version = definition.version();
            if !seen.insert((name.to_owned(), version)) {
                let message = format!(
                    "duplicate context `{name}`, version {version}; change its name or VERSION"
                );
                return Err(Fault::new(at, message));
            }
            definitions.push(definition);
        }
        Ok(definitions)
    }
}

impl Definition {
    /// The definition as if `clauses`, which are `MAP` and `WAIVE` clauses, stood in it.
    pub fn with_mappings(mut self, clauses: &str) -> Result<Self, ParseError> {
        let mut add = || {
            let mut reader = Reader::new(clauses, Parser::new().max_statement_bytes)?;
            reader.mappings()?.iter().try_for_each(|clause| add_mapping(&mut self, clause))
        };
        add().map_err(|fault| fault.locate("<mappings>", clauses))?;
        Ok(self)
    }
}

impl FromStr for Definition {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Ok(Parser::new().parse_up_to(text.as_bytes(), 1)?.remove(0))
    }
}
