//! From what a model wrote to a value that fits the schema.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::check::Standard;
use super::effort::Effort;
use super::json::{self, Parsed};
use super::mend::Guide;
use super::rules::Rules;
use super::{Schema, SchemaError, WRAPPER_FIELD, tree};
use crate::limits::Limits;
use crate::message::ToolCall;
use crate::punctuation::DEEPEST_ECHO;

impl Schema {
    /// Checks `value` against the schema as JSON Schema defines it: nothing is converted, and
    /// `format` is only a hint. For what a model wrote, use [`Schema::read`].
    ///
    /// ```
    /// # use haversack_wire::Schema;
    /// # use serde_json::json;
    /// let name = Schema::new(json!({"type": "string", "pattern": r"^\p{L}+$"}))?;
    /// assert!(name.validate(&json!("Zoë")).is_ok());
    /// assert!(name.validate(&json!("../1")).is_err());
    /// # Ok::<(), haversack_wire::Error>(())
    /// ```
    ///
    /// # Errors
    /// What is wrong, and where.
    pub fn validate(&self, value: &Value) -> Result<(), SchemaError> {
        let effort = &Effort::for_value(value);
        let standard =
            Standard { rules: self.rules()?, effort, checks_formats: false, vouched: None };
        standard.check(Rules::AS_GIVEN, value).map_err(SchemaError)
    }

    /// Reads the JSON that a model wrote for [`Schema::for_model`], validates it and unwraps it.
    ///
    /// What can mean only one thing is put right first, at any depth:
    ///
    /// | written | where the schema wants | is read as |
    /// |---|---|---|
    /// | `"500"`, `"0.5"`, `"true"`, `2.0` | a number, a boolean, an integer | `500`, `0.5`, `true`, `2` |
    /// | `"[1, 2]"`, `"{…}"` | a list, an object | that JSON |
    /// | `"Celsius"` | a listed word of three letters or more | the one that differs only in case |
    /// | `""`, `"null"`, `"None"` | an optional or nullable value | `null`, or left out |
    /// | `null` | an optional field that is not nullable | left out; strict mode has no other way |
    /// | a raw line break in a string, a trailing comma | JSON | what it would be in JSON |
    /// | the stand-in that was sent for a name such as `filter[status]` | that field | that field |
    ///
    /// A string is never converted where the schema takes free text, nor when two branches of a
    /// union would read it differently. Of a repeated key, the last counts. The formats `date`,
    /// `time`, `date-time`, `uuid`, `email`, `uri`, `ip`, `ipv4` and `ipv6` are checked, and so are
    /// the widths of integers.
    ///
    /// # Errors
    /// What is wrong, in words that the model can act on.
    pub fn read(&self, json: &str, limits: &Limits) -> Result<Value, SchemaError> {
        self.read_arguments(json, limits).map(|read| read.value)
    }

    /// [`Schema::read`] for a call. Gives also the call with those arguments as its text.
    ///
    /// # Errors
    /// What is wrong, in words that the model can act on.
    pub fn read_call(
        &self,
        call: &ToolCall,
        limits: &Limits,
    ) -> Result<(ToolCall, Value), SchemaError> {
        let json = call.arguments().to_text();
        let Parsed { value, differs } = self.read_arguments(&json, limits)?;
        if !differs && json.starts_with('{') && limits.depth < DEEPEST_ECHO {
            call.note_object_arguments();
        }
        Ok((if differs { self.with_value(call, &value) } else { call.clone() }, value))
    }

    /// `call` with the arguments that a model would write for `value`.
    pub fn with_value(&self, call: &ToolCall, value: &Value) -> ToolCall {
        let json = match self.is_wrapped() {
            true => format!(r#"{{"{WRAPPER_FIELD}":{value}}}"#),
            false => value.to_string(),
        };
        call.clone().with_arguments(json)
    }

    /// Deserializes a value that [`Schema::read`] gave.
    ///
    /// # Errors
    /// What is wrong and where, in words that the model can act on.
    pub fn deserialize<T: DeserializeOwned>(value: Value) -> Result<T, SchemaError> {
        serde_path_to_error::deserialize(value).map_err(|error| SchemaError::from_serde(&error))
    }

    fn read_arguments(&self, json: &str, limits: &Limits) -> Result<Parsed, SchemaError> {
        within(json, limits.argument_bytes)?;
        let json = if matches!(json.trim(), "" | "null") { "{}" } else { json };
        let parsed = json::parse(json, limits)?;
        let read = self.accepted(parsed.value, limits)?;
        Ok(Parsed { differs: read.differs || parsed.differs, ..read })
    }

    /// `value` mended, checked and unwrapped.
    pub(super) fn accepted(
        &self,
        mut value: Value,
        limits: &Limits,
    ) -> Result<Parsed, SchemaError> {
        let guide = Guide {
            rules: self.rules()?,
            stand_ins: self.stand_ins(),
            reader: self.reader,
            is_wrapped: self.is_wrapped(),
            limits,
        };
        let differs = guide.mend_and_check(&mut value).map_err(SchemaError)?;
        if differs {
            json::check_depth(&value, limits)?;
        }
        Ok(Parsed {
            value: if self.is_wrapped() { value[WRAPPER_FIELD].take() } else { value },
            differs,
        })
    }

    /// The same for an answer, which may lack its wrapper.
    pub(super) fn accepted_answer(
        &self,
        value: Value,
        limits: &Limits,
    ) -> Result<Value, SchemaError> {
        let accepted = |value| self.accepted(value, limits).map(|read| read.value);
        let bare = |value| accepted(tree::node_of(WRAPPER_FIELD, value).into());
        match value.get(WRAPPER_FIELD) {
            _ if !self.is_wrapped() => accepted(value),
            // The type may have a field of the wrapper's name.
            Some(_) => accepted(value.clone()).or_else(|problem| bare(value).map_err(|_| problem)),
            None => bare(value),
        }
    }

    fn rules(&self) -> Result<&Rules, SchemaError> {
        let unusable = |fault| SchemaError(format!("the schema cannot be enforced: {fault}"));
        self.inner.rules.as_ref().map_err(unusable)
    }
}

pub(super) fn within(text: &str, limit: usize) -> Result<(), SchemaError> {
    if text.len() > limit {
        return Err(SchemaError(format!(
            "the JSON has {} bytes, over the limit of {limit}",
            text.len()
        )));
    }
    Ok(())
}
