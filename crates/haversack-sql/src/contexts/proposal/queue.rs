//! The proposals of a whole tenant.

use std::fmt;

use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result};

use super::proposer::Proposer;
use super::stored::{Proposal, ProposalStatus};
use crate::contexts::coverage::ACTOR;
use crate::contexts::evidence::Evidence;
use crate::contexts::record::Access;
use crate::contexts::trusted::Trusted;

/// One capability's proposals across a tenant, whoever made them and for whichever row.
///
/// It comes from [`ProposeCapability::reviewer_queue`](super::ProposeCapability::reviewer_queue),
/// and its calls work like those of the capability. A proposal of version 0.1 is in it only if it
/// was given all of that proposal's bindings.
#[derive(Clone)]
pub struct ReviewerQueue {
    proposer: Proposer,
    access: Access,
}

impl ReviewerQueue {
    pub(super) fn new(proposer: Proposer, among: Trusted) -> Result<Self> {
        let definition = &proposer.engine.definition;
        let refused = |why: String| {
            Error::new(ErrorKind::Config, format!("a queue of `{}` {why}", proposer.name))
        };
        let known = definition.session_keys();
        for key in among.keys() {
            if !known.contains(&key) {
                let known = known.join("`, `");
                return Err(refused(format!(
                    "cannot go by `{key}`; the SESSION keys are `{known}`"
                )));
            }
            among.get(key)?;
        }
        let is_missing = |key: &&str| among.keys().all(|given| given != *key);
        if let Some(key) = tenant_keys(definition).into_iter().find(is_missing) {
            return Err(refused(format!("needs a value for `{key}`")));
        }
        if among.keys().next().is_none() {
            return Err(refused(format!("needs a value for `{}`", known.join("` or `"))));
        }
        Ok(Self { proposer, access: Access::Reviewer(among) })
    }

    /// The proposals that stand at `status`, oldest first.
    pub async fn proposals(&self, status: ProposalStatus) -> Result<Vec<Proposal>> {
        self.proposer.list(&self.access, status).await
    }

    /// The proposal with this id, if it is in the queue.
    pub async fn proposal(&self, id: &str) -> Result<Option<Proposal>> {
        self.proposer.get(&self.access, id).await
    }

    /// The evidence that the proposal with this id rests on, if the proposal is in the queue.
    pub async fn evidence_of(&self, id: &str) -> Result<Option<Evidence>> {
        let Some(proposal) = self.proposal(id).await? else { return Ok(None) };
        let engine = &self.proposer.engine;
        let load = Evidence::load(engine, &self.access, &proposal.evidence_id);
        engine.run(self.access.trusted(), load).await
    }

    /// Approves a pending proposal in the name of `reviewer`.
    pub async fn approve(&self, id: &str, reviewer: &str) -> Result<Proposal> {
        self.proposer.decide(&self.access, id, ProposalStatus::Approved, reviewer).await
    }

    /// Rejects a proposal that is pending or approved, in the name of `reviewer`.
    pub async fn reject(&self, id: &str, reviewer: &str) -> Result<Proposal> {
        self.proposer.decide(&self.access, id, ProposalStatus::Rejected, reviewer).await
    }

    /// Writes an approved proposal to its row, under the `SESSION` values that it was made with.
    pub async fn apply(&self, id: &str) -> Result<Proposal> {
        self.proposer.apply(&self.access, id).await
    }
}

/// Any of these may name the tenant, so a queue without one could cross tenants.
fn tenant_keys(definition: &Definition) -> Vec<&str> {
    let (actors, others): (Vec<_>, Vec<_>) =
        definition.binds().iter().partition(|bind| bind.column == ACTOR);
    if !others.is_empty() {
        return others.into_iter().map(|bind| bind.key.as_str()).collect();
    }
    let mut keys = definition.hidden_keys();
    keys.retain(|key| actors.iter().all(|actor| actor.key != *key));
    keys
}

impl fmt::Debug for ReviewerQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReviewerQueue")
            .field("capability", &self.proposer.name)
            .field("among", self.access.trusted())
            .finish()
    }
}
