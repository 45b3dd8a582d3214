//! Reads a searched table's rows, for all tenants, as what its index should hold.

use std::collections::{BTreeSet, HashMap};

use haversack_wire::Result;
use serde_json::{Map, Value as Json};

use super::step::Step;
use crate::contexts::column::Column;
use crate::contexts::digest::{Digest, stable_json};
use crate::contexts::source::{Audience, all_equal};
use crate::contexts::trusted::stable;
use crate::contexts::unfiltered;
use crate::contexts::values::exactly;
use crate::database::{Row, Value};

/// All that has one key: one row, or several where a view repeats its `id`.
pub(super) struct Entry {
    pub(super) key: String,
    /// Changes whenever a passage does.
    pub(super) stamp: i64,
    pub(super) passages: BTreeSet<Passage>,
}

/// One row's text, and whose it is.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Passage {
    pub(super) scope: i64,
    /// The `SESSION` values that can find it, as a JSON object.
    pub(super) session: String,
    pub(super) digest: i64,
    pub(super) text: String,
}

pub(super) fn row_key(values: &[Value]) -> String {
    stable_json(&values.iter().cloned().map(exactly).collect())
}

impl Step {
    /// The key, the text and the owners of rows. `narrow` is given the number of the first of
    /// `values`, and gives the SQL that follows `AND`.
    pub(super) async fn read_rows(
        &self,
        narrow: impl FnOnce(usize) -> String,
        values: &[Value],
    ) -> Result<Vec<Row>> {
        let mut clauses = self.source.clauses(Audience::Everyone)?;
        let sql = {
            let owners = self.source.owners().map(|(column, _)| column.exact());
            let selected =
                self.key.iter().map(Column::exact).chain([self.text_sql()]).chain(owners);
            format!("{} AND {}", clauses.select(selected), narrow(clauses.values.len() + 1))
        };
        clauses.values.extend_from_slice(values);
        unfiltered::fetch(&self.database, &sql, &clauses.values).await
    }

    pub(super) async fn rows_with_key(&self, key: &[Value]) -> Result<Vec<Row>> {
        self.read_rows(|first| all_equal(&self.key, first), key).await
    }

    /// In the order of `rows`, without those that no search could return.
    pub(super) fn entries(&self, rows: Vec<Row>) -> Vec<Entry> {
        let mut entries = Vec::new();
        let mut places = HashMap::new();
        for Row(mut key) in rows {
            let Some(passage) = self.passage(key.split_off(self.key.len())) else { continue };
            let place = *places.entry(row_key(&key)).or_insert_with_key(|key| {
                entries.push(Entry { key: key.clone(), stamp: 0, passages: BTreeSet::new() });
                entries.len() - 1
            });
            entries[place].passages.insert(passage);
        }
        for entry in &mut entries {
            let parts = entry
                .passages
                .iter()
                .map(|passage| format!("{} {} {}", passage.scope, passage.digest, passage.session));
            entry.stamp = Digest::of(parts).number();
        }
        entries
    }

    fn passage(&self, values: Vec<Value>) -> Option<Passage> {
        let mut values = values.into_iter();
        let Some(Value::Text(text)) = values.next() else { return None };
        let owners: Vec<_> = values.collect();
        let mut session = Map::new();
        for ((column, key), value) in self.source.owners().zip(&owners) {
            session.insert(key.to_owned(), stable(&column.spell(value.clone())).into());
        }
        (!text.trim().is_empty()).then_some(Passage {
            scope: self.scope(owners)?,
            session: Json::Object(session).to_string(),
            digest: Digest::of([&text]).number(),
            text,
        })
    }
}
