//! Reads the ROOT row.

use haversack_grammar::{Condition, Definition, Root};
use haversack_wire::{Error, ErrorKind, Result};
use serde_json::{Map, Value as Json};

use super::source::Source;
use super::trusted::Trusted;
use crate::database::{Database, Row, Transaction};

pub(super) struct Lookup {
    pub(super) source: Source,
    pub(super) root: Root,
    select: String,
}

impl Lookup {
    pub(super) async fn resolve(
        database: &Database,
        definition: &Definition,
        root: &Root,
        problems: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let clause = (&root.table, std::slice::from_ref(&root.lookup), &*root.slots);
        let source = Source::resolve(database, definition, clause, problems).await?;
        // The constant keeps the statement whole when the row has no slots.
        Ok(source.map(|source| Self {
            select: source.select(["1".into()]) + " LIMIT 2",
            root: root.clone(),
            source,
        }))
    }

    pub(super) async fn slots(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
    ) -> Result<Option<Map<String, Json>>> {
        self.slots_of(open.fetch_all(&self.select, &self.source.values(trusted)?).await?)
    }

    /// Like [`Self::slots`], with the statement as its own transaction.
    pub(super) async fn slots_alone(
        &self,
        database: &Database,
        trusted: &Trusted,
    ) -> Result<Option<Map<String, Json>>> {
        self.slots_of(database.pool().fetch_all(&self.select, &self.source.values(trusted)?).await?)
    }

    fn slots_of(&self, rows: Vec<Row>) -> Result<Option<Map<String, Json>>> {
        Ok(self.only(rows)?.map(|row| self.source.slots(row.0.into_iter().skip(1))))
    }

    /// A BIND that no table has a column for is legal, so a misspelled one can only be suspected.
    pub(super) fn warn_if_unbound(&self, definition: &Definition) {
        let hidden = definition.hidden_keys();
        if !self.source.is_bound && !hidden.is_empty() && !hidden.contains(&&*self.root.lookup.key)
        {
            tracing::warn!(
                context = definition.name(),
                table = %self.root.table,
                "no BIND is named like a column of the ROOT table, so only LOOKUP limits its row"
            );
        }
    }

    pub(super) fn only(&self, mut rows: Vec<Row>) -> Result<Option<Row>> {
        if rows.len() > 1 {
            let Root { table, lookup, .. } = &self.root;
            let message = format!(
                "more than one row of `{table}` matches; LOOKUP needs `{}` to be unique",
                lookup.column
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(rows.pop())
    }

    /// The LOOKUP column with its value, unless that is hidden.
    pub(super) fn visible_key(
        &self,
        definition: &Definition,
        trusted: &Trusted,
    ) -> Result<Map<String, Json>> {
        let Condition { column, key, .. } = &self.root.lookup;
        let value = trusted.get(key)?;
        // The column's name does not decide it: `apply` needs any key that the bindings lack.
        let is_visible = !definition.hidden_keys().contains(&key.as_str());
        let column = self.source.table.column(column).filter(|_| is_visible);
        Ok(column.map(|column| (column.name.clone(), value.clone())).into_iter().collect())
    }
}
