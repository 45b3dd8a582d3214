//! Statements that arrive at run time.

use std::path::Path;

use haversack_grammar::{Definition, ParseError, Parser};
use haversack_wire::{Error, ErrorKind, Result};

/// The text of one `CREATE AGENT CONTEXT` statement, or its [`Definition`].
#[derive(Clone, Debug)]
pub struct Statement(Result<Definition, ParseError>);

impl Statement {
    /// Reads every statement in a file of UTF-8 or UTF-16.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Vec<Definition>> {
        let name = path.as_ref().display().to_string();
        let unreadable =
            |error| Error::new(ErrorKind::Config, format!("cannot read `{name}`: {error}"));
        Parser::new().file(&name).parse(std::fs::read(&path).map_err(unreadable)?).map_err(refused)
    }

    /// The checked statement, or its [`ParseError`] as the library's error.
    pub fn into_definition(self) -> Result<Definition> {
        self.0.map_err(refused)
    }
}

fn refused(error: ParseError) -> Error {
    Error::new(ErrorKind::Config, error.to_string())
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

impl From<Definition> for Statement {
    fn from(definition: Definition) -> Self {
        Self(Ok(definition))
    }
}
