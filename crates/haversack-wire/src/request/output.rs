//! The form of a typed answer.

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::schema::{Dialect, Rendered, Schema};

/// How a model is brought to answer in a schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputMode {
    /// The best mode for the provider, the schema and the tools at hand. If the server then finds
    /// the schema too complex for its own structured output, it is asked once more by `Tool`.
    #[default]
    Auto,
    /// The provider's own structured output, strict where the schema allows.
    Native,
    /// A tool whose arguments are the answer.
    Tool,
    /// The schema in the instructions, and the provider's JSON mode if it has one.
    Json,
}

/// The form that an answer must take. In every mode the answer arrives as the reply's text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutputSpec {
    /// A name for the form.
    pub name: Arc<str>,
    /// The answer's schema.
    pub schema: Schema,
    /// How to ask for it.
    pub mode: OutputMode,
}

impl OutputSpec {
    /// An answer in `schema`, by [`OutputMode::Auto`].
    pub fn new(name: impl Into<Arc<str>>, schema: Schema) -> Self {
        Self { name: name.into(), schema, mode: OutputMode::Auto }
    }

    /// The schema for the provider's own structured output. Fails, naming the field, if `dialect`
    /// has no way to say it.
    pub(crate) fn schema_in(&self, dialect: Dialect) -> Result<&Rendered> {
        let plain = || self.schema.plain_in(dialect);
        match dialect {
            Dialect::Anthropic => self.schema.strict_in(dialect).map_err(|reason| {
                let message = format!(
                    "`{}` cannot be a native output: {reason}; use `OutputMode::Auto`",
                    self.name
                );
                Error::new(ErrorKind::Unsupported, message)
            }),
            Dialect::OpenAi => Ok(self.schema.strict_in(dialect).unwrap_or_else(|_| plain())),
            Dialect::Gemini | Dialect::Compatible | Dialect::Routed => Ok(plain()),
        }
    }
}
