//! Any number of rows as one parameter, so that a statement is prepared once for all sizes.

use std::borrow::Cow;

use crate::database::{Dialect, Value};

/// A JSON array of objects, as it is being written.
pub(super) struct Rows {
    /// As in `CREATE TABLE`.
    columns: Cow<'static, str>,
    json: String,
}

impl Rows {
    pub(super) fn new(columns: impl Into<Cow<'static, str>>) -> Self {
        Self { columns: columns.into(), json: String::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.json.is_empty()
    }

    pub(super) fn push(&mut self, values: &[serde_json::Value]) {
        let mut before = if self.is_empty() { "[{\"" } else { "},{\"" };
        for (name, value) in names(&self.columns).zip(values) {
            self.json.extend([before, name, "\":", &value.to_string()]);
            before = ",\"";
        }
    }

    /// What to select from, under the name `given`, with the rows in the parameter `number`.
    pub(super) fn source(&self, dialect: Dialect, number: usize) -> String {
        let columns = &self.columns;
        match dialect {
            Dialect::Sqlite => {
                let read = names(columns).map(|name| format!("value ->> '{name}' AS {name}"));
                let read = Vec::from_iter(read).join(", ");
                format!("(SELECT {read} FROM json_each(${number})) AS given")
            }
            Dialect::Postgres => {
                format!("json_to_recordset(CAST(${number} AS JSON)) AS given ({columns})")
            }
        }
    }

    /// The parameter, of rows that are not empty.
    pub(super) fn into_value(self) -> Value {
        Value::Text(self.json + "}]")
    }
}

fn names(columns: &str) -> impl Iterator<Item = &str> {
    columns.split(", ").filter_map(|column| column.split(' ').next())
}
