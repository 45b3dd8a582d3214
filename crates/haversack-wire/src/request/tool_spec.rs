use std::sync::Arc;

use crate::schema::Schema;

/// What a model is told about a tool. Cheap to clone.
#[derive(Clone, Debug)]
pub struct ToolSpec(Arc<Fields>);

#[derive(Clone, Debug)]
struct Fields {
    name: String,
    description: String,
    schema: Schema,
    strict: Option<bool>,
}

impl ToolSpec {
    /// A tool whose arguments follow `schema`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Schema) -> Self {
        let (name, description) = (name.into(), description.into());
        Self(Arc::new(Fields { name, description, schema, strict: None }))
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

    /// Demands or forbids the provider's strict mode. Left alone, it is used where the provider and
    /// the schema allow.
    #[must_use]
    pub fn with_strict(self, strict: bool) -> Self {
        self.edited(|fields| fields.strict = Some(strict))
    }

    fn edited(mut self, edit: impl FnOnce(&mut Fields)) -> Self {
        edit(Arc::make_mut(&mut self.0));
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
}
