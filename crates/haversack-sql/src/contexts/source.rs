//! The tables of one clause, together with the conditions that every read of them carries.

use haversack_grammar::{Literal, Test};
use haversack_wire::{Error, ErrorKind, Result};
use serde_json::{Map, Value as Json};

use super::column::Column;
use super::table::Table;
use super::trusted::Trusted;
use super::values::with_all_digits;
use crate::database::Value;

pub(super) struct Source {
    /// The first is the query's table, and the others are joined to it. `ROWS` start with the `ROOT`.
    pub(super) parts: Vec<Part>,
    pub(super) slots: Vec<(String, Column)>,
}

#[derive(Clone)]
pub(super) struct Part {
    pub(super) alias: String,
    pub(super) table: Table,
    pub(super) is_optional: bool,
    /// The sides of each equality of its `ON`. The parent's is first, so that its collation counts.
    pub(super) on: Vec<[Column; 2]>,
    pub(super) conditions: Vec<(Column, Test)>,
}

/// Whose rows a query reads.
#[derive(Clone, Copy)]
pub(super) enum Audience<'a> {
    Session(&'a Trusted),
    /// Every tenant's, for an index.
    Everyone,
}

/// The SQL of a source, and the values of its parameters, which count from `$1`.
pub(super) struct Clauses {
    table: String,
    joins: String,
    predicate: String,
    pub(super) values: Vec<Value>,
}

impl Clauses {
    /// A query that ends in its `WHERE`, so that `AND` can follow.
    pub(super) fn select(&self, columns: impl IntoIterator<Item = String>) -> String {
        let Self { table, joins, predicate, .. } = self;
        format!("SELECT {} FROM {table}{joins} WHERE {predicate}", comma_separated(columns))
    }

    /// Changes the rows of the first table that [`Self::select`] would give.
    pub(super) fn update(&self, assignments: &str) -> String {
        let Self { table, joins, predicate, .. } = self;
        let condition = match joins.as_str() {
            "" => predicate.clone(),
            _ => format!("EXISTS (SELECT 1 FROM (SELECT 1) AS one{joins} WHERE {predicate})"),
        };
        format!("UPDATE {table} SET {assignments} WHERE {condition}")
    }
}

impl Source {
    pub(super) fn table(&self) -> &Table {
        &self.parts[0].table
    }

    pub(super) fn clauses(&self, audience: Audience<'_>) -> Result<Clauses> {
        let mut values = Vec::new();
        let mut joins = String::new();
        let mut required = Vec::new();
        for part in &self.parts {
            let equal = |[left, right]: &[Column; 2]| format!("{} = {}", left.sql(), right.sql());
            let mut on: Vec<_> = part.on.iter().map(equal).collect();
            let conditions = if part.is_optional { &mut on } else { &mut required };
            for (column, test) in &part.conditions {
                conditions.extend(condition(column, test, audience, &mut values)?);
            }
            if !part.on.is_empty() {
                let kind = if part.is_optional { "LEFT JOIN" } else { "JOIN" };
                joins += &format!(" {kind} {} ON {}", part.table.sql, all_of(on));
            }
        }
        Ok(Clauses { table: self.table().sql.clone(), joins, predicate: all_of(required), values })
    }

    /// The columns that decide whose a row is, each with the `SESSION` key that it must equal.
    pub(super) fn owners(&self) -> impl Iterator<Item = (&Column, &str)> {
        let required = self.parts.iter().filter(|part| !part.is_optional);
        required.flat_map(|part| &part.conditions).filter_map(|(column, test)| match test {
            Test::Session(key) => Some((column, key.as_str())),
            _ => None,
        })
    }

    /// Selects the slots for [`Self::slots`].
    pub(super) fn shown(&self) -> impl Iterator<Item = String> {
        self.slots.iter().map(|(_, column)| column.shown())
    }

    pub(super) fn slots(&self, values: impl IntoIterator<Item = Value>) -> Map<String, Json> {
        let slots = self.slots.iter().zip(values);
        slots.map(|((name, column), value)| (name.clone(), column.show(value))).collect()
    }
}

/// Adds the values that the condition needs.
#[deny(clippy::wildcard_enum_match_arm, reason = "each test of the grammar needs its SQL")]
fn condition(
    column: &Column,
    test: &Test,
    audience: Audience<'_>,
    values: &mut Vec<Value>,
) -> Result<Option<String>> {
    let mut add = |value| {
        values.push(value);
        values.len()
    };
    Ok(Some(match test {
        Test::Session(key) => match audience {
            Audience::Everyone => return Ok(None),
            Audience::Session(trusted) => column.equals(add(session_value(column, key, trusted)?)),
        },
        Test::Compare("=", literal) => column.equals(add(literal_value(column, literal)?)),
        Test::Compare("<>", literal) => {
            // `equals` may be NULL where it does not hold.
            let equals = column.equals(add(literal_value(column, literal)?));
            format!("{} IS NOT NULL AND ({equals}) IS NOT TRUE", column.sql())
        }
        Test::Compare(sign, literal) => {
            let value = column.parameter(add(literal_value(column, literal)?));
            format!("{} {sign} {value}", column.sql())
        }
        Test::In(literals) => {
            let equals = |literal| Ok(column.equals(add(literal_value(column, literal)?)));
            format!("({})", literals.iter().map(equals).collect::<Result<Vec<_>>>()?.join(" OR "))
        }
        Test::Null => format!("{} IS NULL", column.sql()),
        Test::NotNull => format!("{} IS NOT NULL", column.sql()),
        _ => return Err(unknown_filter(column)),
    }))
}

pub(super) fn session_value(column: &Column, key: &str, trusted: &Trusted) -> Result<Value> {
    column.bind(trusted.get(key)?).map_err(|why| {
        Error::new(ErrorKind::Config, format!("SESSION `{key}` does not fit: {}", why.message()))
    })
}

pub(super) fn literal_value(column: &Column, literal: &Literal) -> Result<Value> {
    column.bind(&match literal {
        Literal::Text(text) => text.as_str().into(),
        Literal::Number(digits) => with_all_digits(digits),
        Literal::Boolean(value) => (*value).into(),
        _ => return Err(unknown_filter(column)),
    })
}

/// To pass over a condition would show rows that it hides.
fn unknown_filter(column: &Column) -> Error {
    let message = format!("haversack-sql cannot run the FILTER on `{}`", column.name);
    Error::new(ErrorKind::Unsupported, message)
}

/// Compares each column with a parameter, numbered from `first`.
pub(super) fn all_equal(columns: &[Column], first: usize) -> String {
    let equal =
        |(column, number): (&Column, _)| format!("{} = {}", column.sql(), column.parameter(number));
    all_of(columns.iter().zip(first..).map(equal).collect())
}

fn all_of(conditions: Vec<String>) -> String {
    if conditions.is_empty() { "TRUE".into() } else { conditions.join(" AND ") }
}

pub(super) fn comma_separated(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
