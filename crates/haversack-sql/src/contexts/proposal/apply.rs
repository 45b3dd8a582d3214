//! Writes an approved proposal to its row: the only write to the application's tables.

use haversack_wire::{Error, Result};

use super::proposer::Proposer;
use super::review::conflict;
use super::stored::ProposalStatus::{Applied, Approved, Stale};
use super::stored::{Body, Change, Proposal, Stored};
use crate::contexts::column::Column;
use crate::contexts::record::Access;
use crate::contexts::source::{Audience, all_equal};
use crate::contexts::time;
use crate::contexts::trusted::Trusted;
use crate::database::{Transaction, quote_identifier};

impl Proposer {
    pub(super) async fn apply(&self, access: &Access, id: &str) -> Result<Proposal> {
        let apply = async {
            let (open, stored) = self.claim(access, id, &[Approved], Applied).await?;
            // A reviewer's values are only a part of those that an error could quote.
            let trusted = stored.trusted.clone();
            let written = self.write(open, stored).await;
            written.map_err(|error| trusted.redact(&self.engine.definition, error))
        };
        self.engine.run(access.trusted(), apply).await
    }

    async fn write(&self, mut open: Transaction, stored: Stored) -> Result<Proposal> {
        let Stored { body, row_digest, mut trusted } = stored;
        let Proposal { id, version, digest, lookup, .. } = &body.proposal;
        if *digest != self.engine.digest {
            let why = format!(
                "was made under another version of the context (version {version}, digest \
                 {digest:.12}); pin that one if it has a VERSION, or propose again"
            );
            return Err(conflict(id, &why));
        }
        // The row is the proposal's own, even if its seal lacks the LOOKUP key.
        for (column, key) in self.lookup.keys() {
            if let Some(value) = lookup.get(column) {
                trusted = trusted.with(key, value);
            }
        }
        self.engine.settings.apply(&mut open, &trusted).await?;

        let locking = self.engine.database.dialect().pick("", "FOR UPDATE OF t0");
        let snapshot = self.snapshot(&mut open, &trusted, body.watched.as_deref(), locking).await?;
        if snapshot.is_none_or(|snapshot| snapshot.digest != row_digest) {
            let stale = self.finish(open, Proposal { status: Stale, ..body.proposal }).await?;
            let why = "is stale: its row has changed or gone since it was made; propose again";
            return Err(conflict(&stale.id, why));
        }
        self.update_row(&mut open, &trusted, &body).await?;
        let applied = Proposal { status: Applied, applied: Some(time::now()), ..body.proposal };
        self.finish(open, applied).await
    }

    async fn update_row(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
        body: &Body,
    ) -> Result<()> {
        let Proposal { id, changes, .. } = &body.proposal;
        let mut clauses = self.lookup.source.clauses(Audience::Session(trusted))?;
        let mut assignments = Vec::new();
        let mut written = Vec::new();
        for Change { column, after, .. } in changes {
            let asked = body.asked.get(column).unwrap_or(after);
            let editable = self.columns.iter().find(|editable| editable.column.name == *column);
            let Some(editable) = editable.filter(|editable| editable.check(asked).is_ok()) else {
                return Err(conflict(
                    id,
                    &format!("sets `{column}` in a way that is no longer allowed"),
                ));
            };
            if !body.asked.contains_key(column) && !editable.is_faithful(open, after).await? {
                return Err(converted(id, column));
            }
            clauses.values.push(editable.value(open, self.lookup.source.table(), after).await?);
            let number = clauses.values.len();
            let value = editable.column.parameter(number);
            assignments.push(format!("{} = {value}", quote_identifier(column)));
            written.push((editable, clauses.values[number - 1].clone()));
        }
        let table = self.lookup.source.table();
        let has_key = table.primary_key.iter().all(|column| column.is_readable);
        let key: &[Column] = if has_key { &table.primary_key } else { &[] };
        let checks = |first: usize| {
            written
                .iter()
                .zip(first..)
                .map(|((editable, _), n)| editable.holds(n))
                .collect::<Vec<_>>()
        };
        let mut returned = checks(clauses.values.len() - written.len() + 1);
        returned.extend(key.iter().map(|column| column.exact_of(&quote_identifier(&column.name))));
        let sql = format!(
            "{} RETURNING {}",
            clauses.update(&assignments.join(", ")),
            returned.join(", ")
        );
        let [row] = &mut open.fetch_all(&sql, &clauses.values).await?[..] else {
            return Err(conflict(
                id,
                "changed no row; a policy or a trigger kept the update from it",
            ));
        };
        // A trigger may convert a value too, even after `RETURNING` has seen it.
        if !key.is_empty() {
            let mut values = row.0.split_off(written.len());
            let selected = checks(values.len() + 1).join(", ");
            let sql = format!("SELECT {selected} FROM {} WHERE {}", table.sql, all_equal(key, 1));
            values.extend(written.iter().map(|(_, value)| value.clone()));
            if let Some(latest) = open.fetch_optional(&sql, &values).await? {
                *row = latest;
            }
        }
        for (at, Change { column, .. }) in changes.iter().enumerate() {
            if !row.take::<bool>(at)? {
                return Err(converted(id, column));
            }
        }
        Ok(())
    }
}

fn converted(id: &str, column: &str) -> Error {
    let why = format!(
        "would store another value in `{column}` than was approved, so nothing was written; reject \
         it, and propose the value as the table stores it"
    );
    conflict(id, &why)
}
