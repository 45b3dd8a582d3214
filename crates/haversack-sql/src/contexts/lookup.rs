//! Reads the ROOT row.

use haversack_grammar::{Definition, Root};
use haversack_wire::{Error, ErrorKind, Result};
use serde_json::{Map, Value as Json};

use super::resolver::Resolver;
use super::source::{Audience, Source};
use super::trusted::Trusted;
use crate::database::{Row, Value};

pub(super) struct Lookup {
    pub(super) source: Source,
    pub(super) root: Root,
}

impl Lookup {
    pub(super) async fn resolve(resolver: &mut Resolver<'_>, root: &Root) -> Result<Option<Self>> {
        let source = resolver.source(&root.source, &[], &[]).await?;
        Ok(source.map(|source| Self { source, root: root.clone() }))
    }

    /// The query whose rows [`Self::slots`] takes, and its values.
    pub(super) fn query(&self, trusted: &Trusted) -> Result<(String, Vec<Value>)> {
        let clauses = self.source.clauses(Audience::Session(trusted))?;
        // The constant keeps the statement whole when the row has no slots.
        let select = clauses.select(self.source.shown().chain(["1".into()]));
        Ok((select + " LIMIT 2", clauses.values))
    }

    pub(super) fn slots(&self, rows: Vec<Row>) -> Result<Option<Map<String, Json>>> {
        Ok(self.only(rows)?.map(|row| self.source.slots(row.0)))
    }

    pub(super) fn only(&self, mut rows: Vec<Row>) -> Result<Option<Row>> {
        if rows.len() > 1 {
            let columns: Vec<_> = self.root.lookup.iter().map(|lookup| &*lookup.column).collect();
            let message = format!(
                "more than one row of `{}` matches; LOOKUP needs `{}` to be unique",
                self.root.source.table,
                columns.join(", ")
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(rows.pop())
    }

    /// Each LOOKUP column as the table spells it, with its `SESSION` key.
    pub(super) fn keys(&self) -> impl Iterator<Item = (&str, &str)> {
        self.root.lookup.iter().filter_map(|lookup| {
            Some((&*self.source.table().column(&lookup.column)?.name, &*lookup.key))
        })
    }

    /// The LOOKUP columns with their values, but for those that are hidden.
    pub(super) fn visible_key(
        &self,
        definition: &Definition,
        trusted: &Trusted,
    ) -> Result<Map<String, Json>> {
        let hidden = definition.hidden_keys();
        let visible = self.keys().filter(|(_, key)| !hidden.contains(key));
        visible.map(|(column, key)| Ok((column.to_owned(), trusted.get(key)?.clone()))).collect()
    }
}
