//! Reads the rows of a ROWS clause.

use haversack_grammar::Rows;
use haversack_wire::Result;

use super::column::Column;
use super::lookup::Lookup;
use super::reading::RowSet;
use super::resolver::Resolver;
use super::source::{Audience, Source, comma_separated};
use super::trusted::Trusted;
use crate::database::Transaction;

/// The rows are joined to the ROOT row, under all its conditions as well as their own.
pub(super) struct Children {
    pub(super) rows: Rows,
    source: Source,
    order: String,
}

impl Children {
    pub(super) async fn resolve(
        resolver: &mut Resolver<'_>,
        rows: &Rows,
        lookup: &Lookup,
    ) -> Result<Option<Self>> {
        let of_root = &lookup.source.parts;
        let Some(source) = resolver.source(&rows.source, of_root, &rows.on).await? else {
            return Ok(None);
        };
        let mut terms = Vec::new();
        for term in &rows.order {
            // The two databases put NULL at opposite ends.
            let direction = if term.is_descending { "DESC NULLS LAST" } else { "ASC NULLS LAST" };
            let column = resolver.column(&source.parts, &term.column);
            terms.extend(column.map(|column| format!("{} {direction}", column.sql())));
        }
        // The key, or else the slots, make the order the same in every read.
        let key = &source.parts[of_root.len()].table.primary_key;
        if !key.is_empty() && key.iter().all(|column| column.is_readable) {
            terms.extend(key.iter().map(Column::sql));
        } else {
            terms.extend(source.shown());
        }
        Ok(Some(Self { rows: rows.clone(), order: comma_separated(terms), source }))
    }

    pub(super) async fn read(&self, open: &mut Transaction, trusted: &Trusted) -> Result<RowSet> {
        let top = self.rows.top as usize;
        let clauses = self.source.clauses(Audience::Session(trusted))?;
        let select = clauses.select(self.source.shown());
        let sql = format!("{select} ORDER BY {} LIMIT {}", self.order, top + 1);
        let rows = open.fetch_all(&sql, &clauses.values).await?;
        Ok(RowSet {
            name: self.rows.source.alias.clone(),
            is_cut_short: rows.len() > top,
            rows: rows.into_iter().take(top).map(|row| self.source.slots(row.0)).collect(),
        })
    }
}
