//! The application's side of a proposal: list, approve and reject.

use haversack_wire::{Error, ErrorKind, Result};

use super::proposer::Proposer;
use super::stored::ProposalStatus::{Approved, Pending, Rejected};
use super::stored::{self, Proposal, ProposalStatus, Stored};
use crate::contexts::engine::Engine;
use crate::contexts::record::{Access, session_includes};
use crate::contexts::time;
use crate::database::{Transaction, params};

impl Proposer {
    pub(super) async fn get(&self, access: &Access, id: &str) -> Result<Option<Proposal>> {
        let get = async {
            let mut open = self.engine.begin(access.trusted()).await?;
            Ok(self.fetch(&mut open, access, id, "").await?.map(|stored| stored.body.proposal))
        };
        self.engine.run(access.trusted(), get).await
    }

    pub(super) async fn list(
        &self,
        access: &Access,
        status: ProposalStatus,
    ) -> Result<Vec<Proposal>> {
        let Engine { database, definition, guard, .. } = &*self.engine;
        let mut values = params![&self.name, status.to_string()].to_vec();
        let whose = match access {
            Access::Maker(trusted) => {
                values.push(guard.seal(trusted)?.into());
                values.push(guard.seal_without_lookup(trusted)?.into());
                "seal IN ($3, $4)".to_owned()
            }
            Access::Reviewer(among) => {
                values.push(definition.name().into());
                let includes = session_includes(among, &mut values)?;
                format!("context = $3 AND (session IS NULL OR {includes})")
            }
        };
        let select = stored::select();
        let sql =
            format!("{select} WHERE capability = $1 AND status = $2 AND {whose} ORDER BY number");
        let list = async {
            self.engine.begin(access.trusted()).await?.fetch_all(&database.sql(&sql), &values).await
        };
        let rows = self.engine.run(access.trusted(), list).await?;
        let opened =
            rows.into_iter().filter_map(|row| Stored::open(row, guard, access).transpose());
        opened.map(|stored| Ok(stored?.body.proposal)).collect()
    }

    /// Approves or rejects. An approval can be withdrawn until it is applied.
    pub(super) async fn decide(
        &self,
        access: &Access,
        id: &str,
        to: ProposalStatus,
        reviewer: &str,
    ) -> Result<Proposal> {
        let from: &[_] = if to == Rejected { &[Pending, Approved] } else { &[Pending] };
        let decide = async {
            let (open, stored) = self.claim(access, id, from, to).await?;
            let decided = Proposal {
                status: to,
                reviewer: Some(reviewer.to_owned()),
                decided: Some(time::now()),
                ..stored.body.proposal
            };
            self.finish(open, decided).await
        };
        self.engine.run(access.trusted(), decide).await
    }

    /// Locks the proposal, if it is the caller's and stands at one of `from`.
    pub(super) async fn claim(
        &self,
        access: &Access,
        id: &str,
        from: &[ProposalStatus],
        to: ProposalStatus,
    ) -> Result<(Transaction, Stored)> {
        if let Access::Maker(trusted) = access {
            // A missing value is an error of its own.
            self.engine.guard.seal_without_lookup(trusted)?;
        }
        let mut open = self.engine.begin_writing(access.trusted()).await?;
        let Some(stored) = self.fetch(&mut open, access, id, "{for_update}").await? else {
            let message =
                format!("capability `{}` has no proposal {id:?} for these bindings", self.name);
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        match stored.body.proposal.status {
            status if from.contains(&status) => Ok((open, stored)),
            status => {
                Err(conflict(id, &format!("is {status}, and must be {} to be {to}", from[0])))
            }
        }
    }

    pub(super) async fn finish(
        &self,
        mut open: Transaction,
        proposal: Proposal,
    ) -> Result<Proposal> {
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

pub(super) fn conflict(id: &str, why: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("proposal {id} {why}"))
}
