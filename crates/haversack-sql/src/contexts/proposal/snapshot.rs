//! The ROOT row at one moment, to tell later whether it has changed.

use haversack_wire::Result;
use serde_json::Value as Json;

use super::proposer::Proposer;
use crate::contexts::column::Column;
use crate::contexts::digest::{Digest, stable_float, stable_json};
use crate::contexts::source::Audience;
use crate::contexts::trusted::Trusted;
use crate::contexts::values::exactly;
use crate::database::{Transaction, Value};

pub(super) struct Snapshot {
    pub(super) digest: String,
    /// The value of each column that may be proposed.
    pub(super) editable: Vec<Json>,
}

impl Proposer {
    /// The digest is of the `watched` columns, or of all.
    pub(super) async fn snapshot(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
        watched: Option<&[String]>,
        locking: &str,
    ) -> Result<Option<Snapshot>> {
        let source = &self.lookup.source;
        let is_watched =
            |column: &&Column| watched.is_none_or(|names| names.contains(&column.name));
        let watched = source.table().columns.iter().filter(is_watched).map(Column::exact);
        let editable = self.columns.iter().map(|editable| editable.column.shown());
        let clauses = source.clauses(Audience::Session(trusted))?;
        let sql = format!("{} LIMIT 2 {locking}", clauses.select(editable.chain(watched)));
        let row = self.lookup.only(open.fetch_all(&sql, &clauses.values).await?)?;
        Ok(row.map(|mut row| {
            let watched = row.0.split_off(self.columns.len());
            let editable = self.columns.iter().zip(row.0);
            Snapshot {
                digest: Digest::of(watched.into_iter().map(stable_text)).hex(),
                editable: editable.map(|(editable, value)| editable.column.show(value)).collect(),
            }
        }))
    }
}

fn stable_text(value: Value) -> String {
    match value {
        // As JSON, an infinity would be taken for NULL.
        Value::Float(number) => stable_float(number),
        other => stable_json(&exactly(other)),
    }
}
