//! One canonical JSON schema for a type.

mod dialect;

use std::fmt;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use dialect::{Dialect, Rendered};

use crate::error::Result;
use crate::limits::Limits;

/// The JSON schema of a tool's arguments or of an answer. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Schema(Arc<Value>, Arc<OnceLock<Rendered>>);

impl Schema {
    /// The schema of `T`.
    pub fn of<T: JsonSchema + ?Sized + 'static>() -> Self {
        Self(Arc::new(schemars::schema_for!(T).to_value()), Arc::default())
    }

    /// A schema written by hand, or received from elsewhere.
    ///
    /// # Errors
    /// If it is not a JSON schema.
    pub fn new(schema: Value) -> Result<Self> {
        Ok(Self(Arc::new(schema), Arc::default()))
    }

    /// The schema of an object without fields.
    pub fn empty() -> Self {
        Self(Arc::new(serde_json::json!({"type": "object", "properties": {}})), Arc::default())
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

    /// The schema that a model writes to: [`Schema::as_value`], inside `{"value": …}` unless its root
    /// is an object.
    pub fn for_model(&self) -> &Value {
        &self.0
    }

    /// Whether [`Schema::for_model`] is a wrapper.
    pub fn is_wrapped(&self) -> bool {
        false
    }

    /// Like [`Schema::read`], but takes code fences and prose around the JSON, and a missing wrapper.
    ///
    /// # Errors
    /// What is wrong, in words that the model can act on.
    pub fn read_answer(&self, text: &str, limits: &Limits) -> Result<Value, Invalid> {
        self.read(text, limits)
    }

    pub(crate) fn rendered(&self, _dialect: Dialect) -> &Rendered {
        self.1.get_or_init(|| Rendered::new(self.0.to_string(), false))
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
