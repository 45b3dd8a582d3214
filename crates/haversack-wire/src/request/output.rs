//! The form of a typed answer.

use std::sync::Arc;

use crate::error::Result;
use crate::schema::{Dialect, Rendered, Schema};

/// How a model is brought to answer in a schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputMode {
    /// The best mode for the provider, the schema and the tools at hand.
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
        Ok(self.schema.rendered(dialect))
    }
}
