//! One of the application's columns: how to compare it, and how to read it.

use haversack_wire::Result;
use serde_json::{Value as Json, json};

use super::arguments::invalid;
use super::digest::{hex, unhex};
use super::trusted::plain;
use crate::database::{Dialect, Value, quote_identifier};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Boolean,
    Integer,
    Number,
    Bytes,
    Other,
}

/// In every expression here, the column's table goes by the alias `t`.
#[derive(Clone)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: Kind,
    /// On Postgres, the base type without a length, since a cast to `varchar(4)` truncates.
    sql_type: String,
    dialect: Dialect,
}

impl Column {
    pub(super) fn new(dialect: Dialect, name: String, sql_type: String) -> Self {
        let lower = sql_type.to_ascii_lowercase();
        let kind = match lower.split('(').next().unwrap_or_default().trim() {
            "bool" | "boolean" => Kind::Boolean,
            "int" | "integer" | "tinyint" | "smallint" | "bigint" | "int2" | "int4" | "int8" => {
                Kind::Integer
            }
            "real" | "float" | "double" | "double precision" | "numeric" | "decimal" => {
                Kind::Number
            }
            "blob" | "binary" | "bytea" => Kind::Bytes,
            _ => Kind::Other,
        };
        Self { name, kind, sql_type, dialect }
    }

    pub(super) fn sql(&self) -> String {
        format!("t.{}", quote_identifier(&self.name))
    }

    /// Parameter `number`, as a value of this column's type.
    pub(super) fn parameter(&self, number: usize) -> String {
        self.dialect.pick(format!("${number}"), format!("CAST(${number} AS {})", self.sql_type))
    }

    /// What to bind to [`Self::parameter`].
    pub(super) fn bind(&self, value: &Json) -> Result<Value> {
        let not_bytes = || {
            let name = &self.name;
            invalid(format!(
                "`{name}` holds bytes; write them as `\\x` and hex digits, or as a UUID"
            ))
        };
        let bytes = match self.kind {
            Kind::Bytes => Some(value.as_str().and_then(spelled_bytes).ok_or_else(not_bytes)?),
            _ => None,
        };
        Ok(match (self.dialect, bytes, value) {
            (Dialect::Postgres, Some(bytes), _) => format!("\\x{}", hex(&bytes)).into(),
            (Dialect::Postgres, None, _) => plain(value).into(),
            (Dialect::Sqlite, Some(bytes), _) => bytes.into(),
            (Dialect::Sqlite, None, Json::Bool(value)) => (*value).into(),
            (Dialect::Sqlite, None, _) if value.is_f64() => value.as_f64().into(),
            (Dialect::Sqlite, None, _) => {
                let digits = value.as_str().filter(|_| self.kind == Kind::Integer);
                let number = value.as_i64().or_else(|| digits?.parse().ok());
                number.map_or_else(|| plain(value).into(), Value::Int)
            }
        })
    }

    /// `expression`, which has this column's type, as the text that the database writes for it.
    pub(super) fn as_text(&self, expression: &str) -> String {
        match (self.dialect, self.kind) {
            (Dialect::Sqlite, Kind::Bytes) => format!("hex({expression})"),
            _ => format!("CAST({expression} AS TEXT)"),
        }
    }

    /// Selects the column for [`Self::show`].
    pub(super) fn shown(&self) -> String {
        self.dialect.readable(&self.sql())
    }

    /// The value as a caller sees it.
    pub(super) fn show(&self, value: Value) -> Json {
        match value {
            Value::Int(number) if self.kind == Kind::Boolean => (number != 0).into(),
            Value::Bytes(bytes) => format!("\\x{}", hex(&bytes)).into(),
            other => exactly(other),
        }
    }

    /// Selects the column for [`exactly`].
    pub(super) fn exact(&self) -> String {
        if self.dialect == Dialect::Sqlite || self.kind == Kind::Integer {
            self.sql()
        } else {
            self.as_text(&self.sql())
        }
    }
}

/// Plain text is refused: if it stood for its own bytes, one tenant's name could spell another's.
fn spelled_bytes(text: &str) -> Option<Vec<u8>> {
    match text.strip_prefix("\\x") {
        Some(digits) => unhex(digits),
        None if text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) => unhex(&text.replace('-', "")),
        None => None,
    }
}

/// The value in a form that [`as_read`] turns back into it.
pub(super) fn exactly(value: Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Float(value) => value.into(),
        Value::Text(value) => value.into(),
        Value::Bytes(bytes) => json!({ "hex": hex(&bytes) }),
        Value::Json(value) => value,
    }
}

/// A key as it was read, whatever type its column declares: SQLite does not hold a column to it.
pub(super) fn as_read(value: &Json) -> Value {
    match value {
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) => text.into(),
        _ => value["hex"].as_str().and_then(unhex).into(),
    }
}
