//! A column that a capability may propose to change.

use haversack_grammar::Definition;
use haversack_wire::Result;
use serde_json::{Value as Json, json};

use crate::contexts::arguments::invalid;
use crate::contexts::column::{Column, Kind};
use crate::contexts::lookup::Lookup;

#[derive(Clone)]
pub(super) struct Editable {
    pub(super) column: Column,
    /// The only values that may be proposed, if they are limited.
    pub(super) choices: Option<Vec<Json>>,
}

impl Editable {
    pub(super) fn new(
        definition: &Definition,
        lookup: &Lookup,
        name: &str,
    ) -> Result<Self, String> {
        let table = &lookup.source.table;
        let column = table.column(name).ok_or_else(|| table.lacks(name))?;
        let mut fixed = table
            .primary_key
            .iter()
            .chain(lookup.source.conditions.iter().map(|(column, _)| column));
        if fixed.any(|fixed| fixed.name == column.name)
            || definition.hidden_key_in(&table.name, name).is_some()
        {
            return Err(format!(
                "`{name}` says which row this is or whose it is, so it cannot be proposed"
            ));
        }
        if definition.arguments().contains(&column.name.as_str()) {
            return Err(format!("`{name}` is both a column and an ARG; rename the ARG"));
        }
        Ok(Self { column: column.clone(), choices: None })
    }

    fn json_type(&self) -> &'static str {
        match self.column.kind {
            Kind::Boolean => "boolean",
            Kind::Integer => "integer",
            Kind::Number => "number",
            Kind::Bytes | Kind::Other => "string",
        }
    }

    pub(super) fn schema(&self) -> Json {
        let description = "The new value. Leave it out, or give null, to keep the present one.";
        let mut schema = json!({ "type": [self.json_type(), "null"], "description": description });
        if let Some(choices) = &self.choices {
            schema["enum"] = choices.iter().cloned().chain([Json::Null]).collect();
        }
        schema
    }

    pub(super) fn check(&self, value: &Json) -> Result<()> {
        let name = &self.column.name;
        let has_type = match self.column.kind {
            Kind::Boolean => value.is_boolean(),
            Kind::Integer => value.is_i64(),
            Kind::Number => value.is_number(),
            Kind::Bytes | Kind::Other => value.as_str().is_some_and(|text| !text.contains('\0')),
        };
        match &self.choices {
            Some(choices) if !choices.contains(value) => {
                Err(invalid(format!("`{name}` must be one of {}", json!(choices))))
            }
            _ if !has_type => {
                Err(invalid(format!("`{name}` must be a valid {}", self.json_type())))
            }
            _ => self.column.bind(value).map(drop),
        }
    }
}
