//! What a model is told about a tool.

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::error::{Error, ErrorKind, Result};
use crate::schema::{Dialect, Rendered, Schema};

/// What a model is told about a tool. Cheap to clone.
#[derive(Clone)]
pub struct ToolSpec(Arc<Fields>, Visibility);

/// When a model is shown a tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// In every request.
    #[default]
    Shown,
    /// Once a search has found it, the model has called it by name, or `tool_choice` names it.
    Deferred,
    /// In every request, as the tool that finds the deferred ones. Its result names them, as
    /// `{"loaded": ["name", …]}`.
    Search,
}

#[derive(Clone)]
struct Fields {
    name: String,
    description: String,
    schema: Schema,
    strict: Option<bool>,
    definitions: [OnceLock<Bytes>; Slot::COUNT],
}

/// A protocol and a dialect, for which a codec keeps a tool's encoded definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    OpenAiChat,
    OpenAiResponses,
    CompatibleChat,
    CompatibleResponses,
    RoutedChat,
    RoutedResponses,
    Anthropic,
    Gemini,
}

impl Slot {
    const COUNT: usize = Self::Gemini as usize + 1;

    /// The slot for `model`: on a compatible server, it may be a maker's own behind a gateway.
    pub(crate) fn for_model(self, model: &str) -> Self {
        let is_of = |family: &str| {
            model
                .as_bytes()
                .windows(family.len())
                .any(|part| part.eq_ignore_ascii_case(family.as_bytes()))
        };
        let is_routed = || {
            is_of("claude")
                || is_of("gemini")
                || (is_of("gpt-") || is_of("openai/")) && !is_of("gpt-oss")
        };
        match self {
            Self::CompatibleChat if is_routed() => Self::RoutedChat,
            Self::CompatibleResponses if is_routed() => Self::RoutedResponses,
            _ => self,
        }
    }

    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Self::OpenAiChat | Self::OpenAiResponses => Dialect::OpenAi,
            Self::CompatibleChat | Self::CompatibleResponses => Dialect::Compatible,
            Self::RoutedChat | Self::RoutedResponses => Dialect::Routed,
            Self::Anthropic => Dialect::Anthropic,
            Self::Gemini => Dialect::Gemini,
        }
    }
}

impl ToolSpec {
    /// A tool whose arguments follow `schema`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Schema) -> Self {
        let fields = Fields {
            name: name.into(),
            description: description.into(),
            schema,
            strict: None,
            definitions: Default::default(),
        };
        Self(Arc::new(fields), Visibility::Shown)
    }

    /// The same tool under another name.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        self.edited(|fields| fields.name = name.into())
    }

    /// The same tool with another description.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        self.edited(|fields| fields.description = description.into())
    }

    /// Demands or forbids the provider's strict mode. Left alone, it is used on OpenAI wherever the
    /// schema allows. Demanding it of a schema that cannot have it fails the request, naming the field.
    #[must_use]
    pub fn with_strict(self, strict: bool) -> Self {
        self.edited(|fields| fields.strict = Some(strict))
    }

    /// Sets when the model is shown the tool.
    #[must_use]
    pub fn with_visibility(self, visibility: Visibility) -> Self {
        Self(self.0, visibility)
    }

    fn edited(mut self, edit: impl FnOnce(&mut Fields)) -> Self {
        let fields = Arc::make_mut(&mut self.0);
        edit(fields);
        fields.definitions = Default::default();
        self
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What the tool is for. May be empty.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// The schema of its arguments.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// What [`ToolSpec::with_strict`] set.
    pub fn strict(&self) -> Option<bool> {
        self.0.strict
    }

    /// When the model is shown the tool.
    pub fn visibility(&self) -> Visibility {
        self.1
    }

    /// Checks that the tool's schema can be enforced.
    ///
    /// # Errors
    /// [`ErrorKind::Config`], with the tool's name and the reason.
    pub fn validate(&self) -> Result<()> {
        let Some(fault) = self.schema().fault() else { return Ok(()) };
        let message = format!("the schema of tool `{}` is not usable: {fault}", self.name());
        Err(Error::new(ErrorKind::Config, message))
    }

    /// The arguments' schema in `dialect`. Fails, naming the field, if strict mode was demanded of
    /// a type that cannot have it.
    pub(crate) fn schema_in(&self, dialect: Dialect) -> Result<&Rendered> {
        self.validate()?;
        let Fields { name, schema, strict, .. } = &*self.0;
        let rendered = match (strict, dialect) {
            (None, Dialect::OpenAi) => {
                schema.for_tool(dialect, true).or_else(|_| schema.for_tool(dialect, false))
            }
            _ => schema.for_tool(dialect, *strict == Some(true)),
        };
        rendered.map_err(|reason| {
            let message = format!(
                "tool `{name}` cannot be strict: {reason}; change that type, or drop `strict`"
            );
            Error::new(ErrorKind::Unsupported, message)
        })
    }

    /// The tool's whole definition, which `encode` writes the first time from
    /// [`ToolSpec::schema_in`] the slot's dialect.
    pub(crate) fn definition<B: Into<Bytes>>(
        &self,
        slot: Slot,
        encode: impl FnOnce(&Rendered) -> B,
    ) -> Result<&Bytes> {
        let cell = &self.0.definitions[slot as usize];
        if let Some(definition) = cell.get() {
            return Ok(definition);
        }
        let schema = self.schema_in(slot.dialect())?;
        Ok(cell.get_or_init(|| encode(schema).into()))
    }
}

impl fmt::Debug for ToolSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolSpec")
            .field("name", &self.0.name)
            .field("description", &self.0.description)
            .field("schema", &self.0.schema)
            .field("strict", &self.0.strict)
            .field("visibility", &self.1)
            .finish()
    }
}
