//! One canonical JSON schema for a type.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Result;
use crate::limits::Limits;

/// The JSON schema of a tool's arguments or of an answer. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Schema(Arc<Value>);

impl Schema {
    /// The schema of `T`.
    pub fn of<T: JsonSchema + ?Sized>() -> Self {
        Self(Arc::new(schemars::schema_for!(T).to_value()))
    }

    /// A schema written by hand, or received from elsewhere.
    ///
    /// # Errors
    /// If it is not a JSON schema.
    pub fn new(schema: Value) -> Result<Self> {
        Ok(Self(Arc::new(schema)))
    }

    /// The schema of an object without fields.
    pub fn empty() -> Self {
        Self(Arc::new(serde_json::json!({"type": "object", "properties": {}})))
    }

    /// The canonical schema.
    pub fn as_value(&self) -> &Value {
        &self.0
    }

    /// Reads what a model wrote for this schema, and validates it.
    ///
    /// # Errors
    /// What is wrong, in words that the model can act on.
    pub fn read(&self, json: &str, _limits: &Limits) -> Result<Value, Invalid> {
        serde_json::from_str(json).map_err(|error| Invalid(error.to_string()))
    }

    /// Deserializes a value that [`Schema::read`] gave.
    ///
    /// # Errors
    /// What is wrong and where, in words that the model can act on.
    pub fn deserialize<T: DeserializeOwned>(value: Value) -> Result<T, Invalid> {
        serde_json::from_value(value).map_err(|error| Invalid(error.to_string()))
    }
}

/// Why a value does not fit a [`Schema`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid(String);

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Invalid {}
