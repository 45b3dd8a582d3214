//! How a capability of either kind appears to a model.

use haversack::{Content, ToolDefinition, ToolError};
use haversack_grammar::Definition;
use haversack_wire::{ErrorKind, Result, Schema};
use serde_json::{Map, Value as Json, json};

/// The context's `ARG`s, which are required, and then `optional`.
pub(super) fn schema<'a>(
    definition: &'a Definition,
    optional: impl IntoIterator<Item = (&'a str, Json)>,
) -> Json {
    let required = definition.arguments();
    let text = json!({ "type": "string", "description": "What to search for, in plain words." });
    let all = required.iter().map(|&name| (name, text.clone())).chain(optional);
    let properties: Map<_, _> = all.map(|(name, schema)| (name.to_owned(), schema)).collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

pub(super) fn definition(name: &str, description: &str, schema: Json) -> ToolDefinition {
    let schema = Schema::new(schema).expect("a flat object of plain types is a valid schema");
    ToolDefinition::new(name, description, schema).with_idempotent(true)
}

pub(super) fn output(served: Result<Json>) -> Result<Content, ToolError> {
    served.map(|shown| shown.to_string().into()).map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => ToolError::new(error.message()),
        // A missing SESSION value or index: no model can work around it.
        ErrorKind::Config => ToolError::fatal(error),
        _ => error.into(),
    })
}
