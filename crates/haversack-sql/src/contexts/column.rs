//! One of the application's columns: how to compare it, and how to read it.

use haversack_wire::Result;
use serde_json::Value as Json;

use super::arguments::invalid;
use super::trusted::plain;
use super::values::{bytes_text, exactly, spelled_bytes, uuid_text, with_all_digits};
use crate::database::{Dialect, Value, quote_identifier};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Boolean,
    Integer,
    Number,
    Bytes,
    Other,
}

impl Kind {
    pub(super) fn of(sql_type: &str) -> Self {
        match sql_type.to_ascii_lowercase().split('(').next().unwrap_or_default().trim() {
            "bool" | "boolean" => Self::Boolean,
            "int" | "integer" | "tinyint" | "smallint" | "bigint" | "int2" | "int4" | "int8" => {
                Self::Integer
            }
            "real" | "float" | "double" | "double precision" | "numeric" | "decimal" => {
                Self::Number
            }
            "blob" | "binary" | "bytea" => Self::Bytes,
            _ => Self::Other,
        }
    }
}

#[derive(Clone)]
pub(super) struct Column {
    pub(super) name: String,
    /// Its table goes by `t0`, `t1` and so on.
    pub(super) place: usize,
    pub(super) kind: Kind,
    /// On Postgres, the base type without a length, since a cast to `varchar(4)` truncates.
    pub(super) sql_type: String,
    /// The same with its length or precision.
    pub(super) sized_type: String,
    pub(super) is_readable: bool,
    pub(super) dialect: Dialect,
}

impl Column {
    pub(super) fn sql(&self) -> String {
        format!("t{}.{}", self.place, quote_identifier(&self.name))
    }

    /// Parameter `number`, as a value of this column's type.
    pub(super) fn parameter(&self, number: usize) -> String {
        self.dialect.pick(format!("${number}"), format!("CAST(${number} AS {})", self.sql_type))
    }

    /// Whether the column holds what parameter `number` stands for.
    pub(super) fn equals(&self, number: usize) -> String {
        let column = self.sql();
        let value = self.parameter(number);
        if self.dialect == Dialect::Postgres || self.kind != Kind::Other {
            return format!("{column} = {value}");
        }
        // sqlx stores a UUID as its bytes, whatever type the column declares.
        let is_uuid = format!("{value} GLOB '????????-????-????-????-????????????'");
        format!("{column} IN ({value}, CASE WHEN {is_uuid} THEN unhex({value}, '-') END)")
    }

    /// Parameter `number`, as the column would hold it once it is written.
    pub(super) fn stored(&self, number: usize) -> String {
        let value = self.parameter(number);
        if self.dialect == Dialect::Postgres {
            return format!("CAST({value} AS {})", self.sized_type);
        }
        // SQLite's rules of affinity, in their order.
        let declared = self.sql_type.to_ascii_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        let number_type = if has(&["int"]) {
            "NUMERIC"
        } else if has(&["char", "clob", "text"]) {
            return format!("iif(typeof({value}) = 'blob', {value}, CAST({value} AS TEXT))");
        } else if has(&["blob"]) || declared.is_empty() || declared == "any" {
            return value;
        } else if has(&["real", "floa", "doub"]) {
            "REAL"
        } else {
            "NUMERIC"
        };
        format!("iif(CAST({value} AS NUMERIC) = {value}, CAST({value} AS {number_type}), {value})")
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
            (Dialect::Postgres, Some(bytes), _) => bytes_text(&bytes).into(),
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

    /// Selects the column for [`Self::show`].
    pub(super) fn shown(&self) -> String {
        self.shown_of(&self.sql())
    }

    /// Postgres renders numerics, times, arrays, ranges and the application's types itself.
    pub(super) fn shown_of(&self, expression: &str) -> String {
        self.dialect.pick(expression.into(), format!("CAST(to_jsonb({expression}) AS TEXT)"))
    }

    /// The value as a caller sees it.
    pub(super) fn show(&self, value: Value) -> Json {
        match value {
            Value::Text(json) if self.dialect == Dialect::Postgres => with_all_digits(&json),
            Value::Int(number) if self.kind == Kind::Boolean => (number != 0).into(),
            Value::Bytes(bytes) => {
                let uuid = uuid_text(&bytes).filter(|_| self.kind != Kind::Bytes);
                uuid.unwrap_or_else(|| bytes_text(&bytes)).into()
            }
            other => exactly(other),
        }
    }

    /// Selects the column for [`exactly`].
    pub(super) fn exact(&self) -> String {
        self.exact_of(&self.sql())
    }

    pub(super) fn exact_of(&self, expression: &str) -> String {
        if self.dialect == Dialect::Sqlite || self.kind == Kind::Integer {
            expression.into()
        } else {
            format!("CAST({expression} AS TEXT)")
        }
    }

    /// What [`Self::exact`] gave, as a `SESSION` value would spell it.
    pub(super) fn spell(&self, value: Value) -> Json {
        match value {
            Value::Text(text) => text.into(),
            other => self.show(other),
        }
    }
}
