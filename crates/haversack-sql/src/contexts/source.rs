//! A table together with the conditions that every read of it carries.

use haversack_grammar::{Condition, Definition, Slot, TableName};
use haversack_wire::{Error, ErrorKind, Result};
use serde_json::{Map, Value as Json};

use super::column::Column;
use super::table::Table;
use super::trusted::Trusted;
use crate::database::{Database, Value};

pub(super) struct Source {
    pub(super) table: Table,
    /// Each column with the `SESSION` key that it must equal, in the order of the columns' names.
    pub(super) conditions: Vec<(Column, String)>,
    /// Whether a `BIND` is among the conditions.
    pub(super) is_bound: bool,
    slots: Vec<(String, Column)>,
}

impl Source {
    /// Looks the names up, adding to `problems` each one that the database lacks.
    pub(super) async fn resolve(
        database: &Database,
        definition: &Definition,
        (name, conditions, slots): (&TableName, &[Condition], &[Slot]),
        problems: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let Some(table) = Table::find(database, name).await? else {
            problems.push(format!("there is no table `{name}`"));
            return Ok(None);
        };
        let mut find = |name: &str| {
            let column = table.column(name).cloned();
            problems.extend(column.is_none().then(|| table.lacks(name)));
            column
        };
        let own: Vec<_> = conditions
            .iter()
            .filter_map(|own| Some((find(&own.column)?, own.key.clone())))
            .collect();
        let slots = slots
            .iter()
            .filter_map(|slot| Some((slot.name.clone(), find(&slot.column)?)))
            .collect();

        let mut conditions = Vec::new();
        for bind in definition.binds() {
            conditions
                .extend(table.named(&bind.column).map(|column| (column.clone(), bind.key.clone())));
        }
        let is_bound = !conditions.is_empty();
        conditions.extend(own);
        conditions.sort_by(|a, b| (&a.0.name, &a.1).cmp(&(&b.0.name, &b.1)));
        conditions.dedup_by(|a, b| (&a.0.name, &a.1) == (&b.0.name, &b.1));
        Ok(Some(Self { table, conditions, is_bound, slots }))
    }

    /// The conditions, on the parameters from `$1` that [`Self::values`] gives.
    pub(super) fn predicate(&self) -> String {
        all_equal(self.conditions.iter().map(|(column, _)| column), 1)
    }

    pub(super) fn values(&self, trusted: &Trusted) -> Result<Vec<Value>> {
        let value = |(column, key): &(Column, String)| {
            column.bind(trusted.get(key)?).map_err(|why| {
                let message = format!("SESSION `{key}` does not fit: {}", why.message());
                Error::new(ErrorKind::Config, message)
            })
        };
        self.conditions.iter().map(value).collect()
    }

    /// Selects `leading`, then the slots.
    pub(super) fn select(&self, leading: impl IntoIterator<Item = String>) -> String {
        let slots = self.slots.iter().map(|(_, column)| column.shown());
        let columns: Vec<_> = leading.into_iter().chain(slots).collect();
        format!("SELECT {} FROM {} WHERE {}", columns.join(", "), self.table.sql, self.predicate())
    }

    pub(super) fn slots(&self, values: impl IntoIterator<Item = Value>) -> Map<String, Json> {
        self.slots
            .iter()
            .zip(values)
            .map(|((name, column), value)| (name.clone(), column.show(value)))
            .collect()
    }

    /// A row's key for the evidence, without the columns that hold hidden values.
    pub(super) fn visible_key<'a>(
        &self,
        definition: &Definition,
        key: impl IntoIterator<Item = (&'a Column, Json)>,
    ) -> Map<String, Json> {
        let is_visible =
            |column: &Column| definition.hidden_key_in(&self.table.name, &column.name).is_none();
        let visible = key.into_iter().filter(|(column, _)| is_visible(column));
        visible.map(|(column, value)| (column.name.clone(), value)).collect()
    }
}

/// Compares each column with a parameter, numbered from `first`.
pub(super) fn all_equal<'a>(columns: impl IntoIterator<Item = &'a Column>, first: usize) -> String {
    let equal =
        |(column, number): (&Column, _)| format!("{} = {}", column.sql(), column.parameter(number));
    let comparisons: Vec<_> = columns.into_iter().zip(first..).map(equal).collect();
    if comparisons.is_empty() { "TRUE".into() } else { comparisons.join(" AND ") }
}
