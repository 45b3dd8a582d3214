//! The application's side of a proposal: list, approve, reject and apply.

use haversack_wire::{Error, ErrorKind, Result};

use super::proposer::Proposer;
use super::stored::ProposalStatus::{Applied, Approved, Pending, Rejected, Stale};
use super::stored::{Proposal, ProposalStatus, SELECT, Stored};
use crate::contexts::time;
use crate::contexts::trusted::Trusted;
use crate::database::{Transaction, params, quote_identifier};

impl Proposer {
    pub(super) async fn get(&self, trusted: &Trusted, id: &str) -> Result<Option<Proposal>> {
        let stored = self.fetch(&mut self.engine.database.read().await?, trusted, id, "").await?;
        Ok(stored.map(|stored| stored.proposal))
    }

    pub(super) async fn list(
        &self,
        trusted: &Trusted,
        status: ProposalStatus,
    ) -> Result<Vec<Proposal>> {
        let (database, guard) = (&self.engine.database, &self.engine.guard);
        let sql = database.sql(&format!(
            "{SELECT} WHERE seal = $1 AND capability = $2 AND status = $3 ORDER BY number"
        ));
        let rows = database
            .pool()
            .fetch_all(&sql, params![guard.seal(trusted)?, &self.name, status.to_string()])
            .await?;
        let opened =
            rows.into_iter().filter_map(|row| Stored::open(row, guard, trusted).transpose());
        opened.map(|stored| Ok(stored?.proposal)).collect()
    }

    /// Approves or rejects. An approval can be withdrawn until it is applied.
    pub(super) async fn decide(
        &self,
        trusted: &Trusted,
        id: &str,
        to: ProposalStatus,
        reviewer: &str,
    ) -> Result<Proposal> {
        let from: &[_] = if to == Rejected { &[Pending, Approved] } else { &[Pending] };
        let (open, Stored { proposal, .. }) = self.claim(trusted, id, from, to).await?;
        let (reviewer, decided) = (Some(reviewer.to_owned()), Some(time::now()));
        self.finish(open, Proposal { status: to, reviewer, decided, ..proposal }).await
    }

    pub(super) async fn apply(&self, trusted: &Trusted, id: &str) -> Result<Proposal> {
        let (mut open, Stored { proposal, row_digest }) =
            self.claim(trusted, id, &[Approved], Applied).await?;
        if proposal.digest != self.engine.digest {
            return Err(conflict(
                id,
                &format!(
                    "was made under another version of the context (version {}, digest {:.12}); \
                     pin that one if it has a VERSION, or propose again",
                    proposal.version, proposal.digest
                ),
            ));
        }
        // The row is the proposal's own, whichever one the application has open now.
        let key = &self.lookup.root.lookup.key;
        let trusted = proposal
            .lookup
            .values()
            .fold(trusted.clone(), |trusted, value| trusted.with(key, value));
        self.engine.settings.apply(&mut open, &trusted).await?;

        let snapshot =
            self.snapshot(&mut open, &trusted, &self.engine.database.sql("{for_update}")).await?;
        if snapshot.is_none_or(|snapshot| snapshot.digest != row_digest) {
            self.finish(open, Proposal { status: Stale, ..proposal }).await?;
            return Err(conflict(
                id,
                "is stale: its row has changed or gone since it was made; propose again",
            ));
        }
        self.update_row(&mut open, &trusted, &proposal).await?;
        self.finish(open, Proposal { status: Applied, applied: Some(time::now()), ..proposal })
            .await
    }

    async fn update_row(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
        proposal: &Proposal,
    ) -> Result<()> {
        let source = &self.lookup.source;
        let (mut assignments, mut values) = (Vec::new(), source.values(trusted)?);
        for change in &proposal.changes {
            let editable =
                self.columns.iter().find(|editable| editable.column.name == change.column);
            let Some(editable) = editable.filter(|editable| editable.check(&change.after).is_ok())
            else {
                return Err(conflict(
                    &proposal.id,
                    &format!("sets `{}` in a way that is no longer allowed", change.column),
                ));
            };
            values.push(editable.column.bind(&change.after)?);
            assignments.push(format!(
                "{} = {}",
                quote_identifier(&change.column),
                editable.column.parameter(values.len())
            ));
        }
        let sql = format!(
            "UPDATE {} SET {} WHERE {}",
            source.table.sql,
            assignments.join(", "),
            source.predicate()
        );
        match open.execute(&sql, &values).await? {
            1 => Ok(()),
            _ => Err(conflict(
                &proposal.id,
                "changed no row; a policy or a trigger kept the update from it",
            )),
        }
    }

    /// Locks the proposal, if it is the caller's and stands at one of `from`.
    async fn claim(
        &self,
        trusted: &Trusted,
        id: &str,
        from: &[ProposalStatus],
        to: ProposalStatus,
    ) -> Result<(Transaction, Stored)> {
        self.engine.guard.seal(trusted)?;
        let mut open = self.engine.database.write_briefly().await?;
        let Some(stored) = self.fetch(&mut open, trusted, id, "{for_update}").await? else {
            let message =
                format!("capability `{}` has no proposal {id:?} for these bindings", self.name);
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        match stored.proposal.status {
            status if from.contains(&status) => Ok((open, stored)),
            status => {
                Err(conflict(id, &format!("is {status}, and must be {} to be {to}", from[0])))
            }
        }
    }

    async fn finish(&self, mut open: Transaction, proposal: Proposal) -> Result<Proposal> {
        let sql = "UPDATE {prefix}context_proposals \
                   SET status = $1, reviewer = $2, decided_at = $3, applied_at = $4 WHERE id = $5";
        let values = params![
            proposal.status.to_string(),
            proposal.reviewer.as_deref().map(str::as_bytes),
            proposal.decided.map(time::millis),
            proposal.applied.map(time::millis),
            &proposal.id
        ];
        open.execute(&self.engine.database.sql(sql), values).await?;
        open.commit().await?;
        Ok(proposal)
    }
}

fn conflict(id: &str, why: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("proposal {id} {why}"))
}
