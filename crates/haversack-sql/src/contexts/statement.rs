//! Statements that arrive at run time.

use std::path::Path;

use haversack_grammar::{Definition, ParseError, Parser};
use haversack_wire::{Error, ErrorKind, Result};

/// Reads every statement in a file of UTF-8, or of UTF-16 with a byte order mark.
///
/// The source of a syntax error is its [`ParseError`]. For other limits, use a [`Parser`].
pub fn read_definitions(path: impl AsRef<Path>) -> Result<Vec<Definition>> {
    let name = path.as_ref().display().to_string();
    let bytes = std::fs::read(&path).map_err(|error| {
        Error::new(ErrorKind::Config, format!("cannot read `{name}`: {error}")).with_source(error)
    })?;
    Parser::new().file(name).parse(bytes).map_err(refused)
}

/// What `prepare` and `register` take: the text of one `CREATE AGENT CONTEXT` statement, or its
/// [`Definition`]. If the text does not parse, they fail, with the [`ParseError`] as the source.
#[derive(Clone, Debug)]
pub struct Statement(Result<Definition, ParseError>);

impl Statement {
    pub(super) fn into_definition(self) -> Result<Definition> {
        self.0.map_err(refused)
    }
}

/// The one statement that `#[agent_context]` has checked, whatever its size.
pub fn compiled(text: &str) -> Statement {
    let parsed = Parser::new().max_statement_bytes(usize::MAX).parse(text);
    Statement(parsed.map(|mut definitions| definitions.remove(0)))
}

pub(super) fn refused(error: ParseError) -> Error {
    Error::new(ErrorKind::Config, error.to_string()).with_source(error)
}

impl From<&str> for Statement {
    fn from(text: &str) -> Self {
        Self(text.parse())
    }
}

impl From<String> for Statement {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Statement {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Definition> for Statement {
    fn from(definition: Definition) -> Self {
        Self(Ok(definition))
    }
}

impl From<&Definition> for Statement {
    fn from(definition: &Definition) -> Self {
        definition.clone().into()
    }
}
