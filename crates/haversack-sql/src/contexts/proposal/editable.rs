//! A column that a capability may propose to change.

use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result};
use serde_json::{Value as Json, json};

use crate::contexts::arguments::invalid;
use crate::contexts::column::{Column, Kind};
use crate::contexts::lookup::Lookup;
use crate::contexts::table::Table;
use crate::contexts::trusted::plain;
use crate::contexts::values::uuid_bytes;
use crate::database::{Dialect, Transaction, Value, is_bad_value, quote_identifier};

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
        let Lookup { source, root } = lookup;
        let column = source.table().readable(name)?;
        let links = definition.links().flat_map(|link| [&link.own, &link.other]);
        let linked = links.filter(|side| side.alias == root.source.alias).map(|side| &side.name);
        let owners = source.owners().map(|(owner, _)| owner).filter(|owner| owner.place == 0);
        let keys = source.table().primary_key.iter().chain(owners).map(|key| &key.name);
        if keys.chain(linked).any(|fixed| fixed.eq_ignore_ascii_case(name))
            || definition.hidden_key_in(&root.source.alias, name).is_some()
        {
            return Err(format!(
                "`{name}` says which row this is or whose it is, so it cannot be proposed"
            ));
        }
        if definition.arguments().contains(&column.name.as_str()) {
            return Err(format!("`{name}` is both a column and an ARG; rename the ARG"));
        }
        Ok(Self { column, choices: None })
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

    /// The value as the column will hold it: rounded, parsed or padded. That is what a reviewer
    /// must be shown, and the caller can mend a bad value only now.
    pub(super) async fn convert(&self, open: &mut Transaction, asked: &Json) -> Result<Json> {
        self.check(asked)?;
        let converted = self.as_stored(open, asked).await?;
        // It is written in this form, so it must stay as it is.
        if converted.is_null() || self.as_stored(open, &converted).await? != converted {
            return Err(self.refusal("it would not be stored as it is shown"));
        }
        Ok(converted)
    }

    async fn as_stored(&self, open: &mut Transaction, value: &Json) -> Result<Json> {
        let column = &self.column;
        let stored = column.stored(1);
        let text = format!("CAST({stored} AS TEXT)");
        let is_same = format!("{text} = CAST({} AS TEXT)", column.parameter(1));
        let sql = format!("SELECT {}, {text}, {is_same}", column.shown_of(&stored));
        let mut row = match open.fetch_optional(&sql, &[column.bind(value)?]).await {
            Err(error) if is_bad_value(&error) => return Err(self.refusal(error.message())),
            other => other?.ok_or_else(|| self.refusal("the database gave no answer"))?,
        };
        let shown = column.show(row.take(0)?);
        if column.dialect == Dialect::Sqlite {
            return Ok(shown);
        }
        // A cast cuts a string to its length, where a write would refuse it.
        let is_string = ["character", "bpchar", "bit", "\"bit"];
        if is_string.iter().any(|name| column.sql_type.starts_with(name)) && !row.take::<bool>(2)? {
            return Err(self.refusal(&format!("it does not fit `{}`", column.sized_type)));
        }
        // Only their text casts back to these.
        if shown.is_array() || shown.is_object() || column.sql_type.starts_with("json") {
            return Ok(row.take::<String>(1)?.into());
        }
        Ok(shown)
    }

    /// For a proposal of the first release, which was not converted: whether the column keeps its
    /// digits. `12.35` may become `$12.35`, but a date must not lose its time of day.
    pub(super) async fn is_faithful(&self, open: &mut Transaction, value: &Json) -> Result<bool> {
        // `money` skips commas, so `12,35` would be a hundred times what a reader takes it for.
        if self.column.sql_type == "money" && plain(value).contains(',') {
            return Ok(false);
        }
        let digits = |value: &Json| {
            let digits: String = plain(value).chars().filter(char::is_ascii_digit).collect();
            digits.trim_matches('0').to_owned()
        };
        match self.as_stored(open, value).await {
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(false),
            stored => Ok(digits(&stored?) == digits(value)),
        }
    }

    /// What to bind to write `value`. In SQLite a UUID is written as bytes where the others are.
    pub(super) async fn value(
        &self,
        open: &mut Transaction,
        table: &Table,
        value: &Json,
    ) -> Result<Value> {
        if self.column.dialect == Dialect::Sqlite
            && let Some(bytes) = value.as_str().and_then(uuid_bytes)
        {
            let column = self.column.sql();
            let sql =
                format!("SELECT {column} FROM {} WHERE {column} IS NOT NULL LIMIT 1", table.sql);
            if open
                .fetch_optional(&sql, &[])
                .await?
                .is_some_and(|row| matches!(row.0[0], Value::Bytes(_)))
            {
                return Ok(bytes.into());
            }
        }
        self.column.bind(value)
    }

    fn refusal(&self, why: &str) -> Error {
        invalid(format!("`{}` cannot take this value: {why}", self.column.name))
    }

    /// For `RETURNING` or a query of one table: whether the column now holds exactly parameter `number`.
    pub(super) fn holds(&self, number: usize) -> String {
        let name = quote_identifier(&self.column.name);
        let value = self.column.parameter(number);
        self.column.dialect.pick(
            // The `+` keeps the column from converting what it is compared with.
            format!("+{name} IS {value} COLLATE BINARY"),
            format!(
                "(to_jsonb({name}) = to_jsonb({value}) \
                 OR CAST({name} AS TEXT) = CAST({value} AS TEXT) COLLATE \"C\") IS TRUE"
            ),
        )
    }
}
