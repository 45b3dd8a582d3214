//! Tools and schemas as a model is shown them.

use haversack_wire::ToolSpec;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Value, json};
use std::io;

pub(super) fn describe(tool: &ToolSpec) -> Value {
    let parameters = bare(tool.schema().for_model());
    let function =
        json!({"name": tool.name(), "description": tool.description(), "parameters": parameters});
    json!({"type": "function", "function": function})
}

/// The schema without what costs tokens and tells the model nothing.
pub(super) fn bare(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("$schema");
    }
    schema
}

/// JSON as Python writes it, which is how the model saw it in training.
pub(super) fn spaced(value: &Value) -> String {
    struct Spaced;

    impl Formatter for Spaced {
        fn begin_array_value<W: io::Write + ?Sized>(
            &mut self,
            out: &mut W,
            first: bool,
        ) -> io::Result<()> {
            out.write_all(if first { b"" } else { b", " })
        }

        fn begin_object_key<W: io::Write + ?Sized>(
            &mut self,
            out: &mut W,
            first: bool,
        ) -> io::Result<()> {
            self.begin_array_value(out, first)
        }

        fn begin_object_value<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
            out.write_all(b": ")
        }
    }

    let mut bytes = Vec::new();
    match value.serialize(&mut Serializer::with_formatter(&mut bytes, Spaced)) {
        Ok(()) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(_) => value.to_string(),
    }
}
