//! The form of an answer, and how it is read.

use std::fmt;
use std::sync::{Arc, LazyLock};

use haversack_wire::{Limits, OutputMode, OutputSpec, Schema, Str};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

/// The format of a call that asks for none: plain text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text(pub String);

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.0
    }
}

type Parser<T> = dyn Fn(&str, &Limits) -> Result<T, String> + Send + Sync;
type Check = dyn Fn(&str, &Limits) -> Result<(), String> + Send + Sync;

/// How to ask a model for a `T`, and how to read one from its answer.
///
/// `format = T` and [`Call::format`](crate::Call::format) use `Format::<T>::new()`. Build one to
/// choose a mode, to check the answer, to ask again, or to parse it yourself.
///
/// ```
/// use haversack::Format;
///
/// let three = Format::<Vec<String>>::new()
///     .validate(|titles| if titles.len() == 3 { Ok(()) } else { Err("give three titles") })
///     .retries(2);
/// ```
///
/// The JSON is found among prose, fences and `<think>` tags, and near misses such as `"1965"` for a
/// number are taken. A reply with both a draft and an answer is invalid.
///
/// # Modes
///
/// [`OutputMode::Auto`] is `Native` if the model has that for this schema and these tools, and
/// otherwise `Tool`. It is `Json` if there are no tools and the model cannot be made to call one.
/// Asking for `Native` where there is none is an error of kind `Unsupported`. With `Tool` the model
/// calls `final_answer`, which never shows in `tool_calls()`; text before that call becomes a thought.
///
/// # Schemas
///
/// A type's schema is rewritten for each provider, and the answer is validated against the original.
///
/// | in the type | what is sent |
/// |---|---|
/// | a root that is not a plain struct or map | an object with the one field `value`; `text()` shows it, `parse()` and partial values do not |
/// | `Option`, `#[serde(default)]` | in OpenAI's strict mode, required and nullable; a `null` reads as absent |
/// | enums with data | `anyOf` |
/// | a bound that the provider refuses | words in the field's description |
/// | maps, `serde_json::Value` | the schema as it is, not strict; on Anthropic, `Auto` takes the tool |
/// | recursion | strict on OpenAI; on Anthropic, `Auto` takes the tool |
pub struct Format<T> {
    parser: Arc<Parser<T>>,
    spec: Option<OutputSpec>,
    instructions: Option<Str>,
    retries: Option<u32>,
}

impl<T: DeserializeOwned + JsonSchema + 'static> Format<T> {
    /// JSON in the schema of `T`, in the best mode that the provider has.
    pub fn new() -> Self {
        let schema = Schema::for_reading::<T>();
        let spec = Some(OutputSpec::new(T::schema_name(), schema.clone()));
        let parser = Arc::new(move |text: &str, limits: &Limits| {
            schema
                .read_answer(text, limits)
                .and_then(Schema::deserialize)
                .map_err(|why| why.to_string())
        });
        Self { parser, spec, instructions: None, retries: None }
    }
}

impl<T: 'static> Format<T> {
    /// Text that `parse` reads. `instructions` tell the model how to write it.
    pub fn parser<E: fmt::Display>(
        instructions: impl Into<Str>,
        parse: impl Fn(&str) -> Result<T, E> + Send + Sync + 'static,
    ) -> Self {
        let parser =
            Arc::new(move |text: &str, _: &Limits| parse(text).map_err(|why| why.to_string()));
        Self { parser, spec: None, instructions: Some(instructions.into()), retries: None }
    }

    /// Chooses how the schema is asked for. It has no bearing on a [`Format::parser`].
    #[must_use]
    pub fn mode(mut self, mode: OutputMode) -> Self {
        if let Some(spec) = &mut self.spec {
            spec.mode = mode;
        }
        self
    }

    /// Adds a check that an answer must pass.
    #[must_use]
    pub fn validate<E: fmt::Display>(
        self,
        check: impl Fn(&T) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        let parse = self.parser;
        let parser = Arc::new(move |text: &str, limits: &Limits| {
            let value = parse(text, limits)?;
            check(&value).map(|()| value).map_err(|why| why.to_string())
        });
        Self { parser, ..self }
    }

    /// On an invalid answer, tells the model why and asks again, up to this many times in a
    /// turn. Default: once in an agent or with `run_tools()`, and otherwise never.
    ///
    /// The invalid answer and the reason stay in the history. A refusal, or an answer that was cut off at
    /// the token limit, is not asked for again.
    #[must_use]
    pub fn retries(self, retries: u32) -> Self {
        Self { retries: Some(retries), ..self }
    }

    /// What the engine needs, which does not depend on `T`.
    pub(crate) fn erased(&self) -> AnyFormat {
        let is_text = self.spec.is_none() && self.instructions.is_none();
        let check = (!is_text).then(|| -> Arc<Check> {
            let parse = self.parser.clone();
            Arc::new(move |text, limits| parse(text, limits).map(drop))
        });
        AnyFormat {
            spec: self.spec.clone(),
            instructions: self.instructions.clone(),
            retries: self.retries,
            check,
        }
    }
}

impl<T> Format<T> {
    pub(crate) fn parse(&self, text: &str, limits: &Limits) -> Result<T, String> {
        (self.parser)(text, limits)
    }

    pub(crate) fn schema(&self) -> Option<&Schema> {
        self.spec.as_ref().map(|spec| &spec.schema)
    }
}

impl Format<Text> {
    pub(crate) fn text() -> Self {
        static PARSER: LazyLock<Arc<Parser<Text>>> =
            LazyLock::new(|| Arc::new(|text, _| Ok(Text(text.to_owned()))));
        Self { parser: PARSER.clone(), spec: None, instructions: None, retries: None }
    }
}

impl<T: DeserializeOwned + JsonSchema + 'static> Default for Format<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Format<T> {
    fn clone(&self) -> Self {
        let Self { parser, spec, instructions, retries } = self;
        Self {
            parser: parser.clone(),
            spec: spec.clone(),
            instructions: instructions.clone(),
            retries: *retries,
        }
    }
}

impl<T> fmt::Debug for Format<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Format")
            .field("spec", &self.spec)
            .field("retries", &self.retries)
            .finish_non_exhaustive()
    }
}

/// A [`Format`] with its type erased.
#[derive(Clone, Default)]
pub(crate) struct AnyFormat {
    pub(crate) spec: Option<OutputSpec>,
    pub(crate) instructions: Option<Str>,
    pub(crate) retries: Option<u32>,
    pub(crate) check: Option<Arc<Check>>,
}
