//! Makes proposals. Nothing here writes to the application's tables.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Result, unique_id};
use serde_json::{Map, Value as Json, json};

use super::editable::Editable;
use super::stored::{self, Body, Change, Proposal, ProposalStatus, Stored};
use crate::contexts::arguments::invalid;
use crate::contexts::digest::{Digest, stable_json};
use crate::contexts::engine::{Engine, Request};
use crate::contexts::lookup::Lookup;
use crate::contexts::reading::Outcome;
use crate::contexts::record::{Access, Sealed, storable_id};
use crate::contexts::search::Query;
use crate::contexts::time;
use crate::contexts::trusted::Trusted;
use crate::database::{Transaction, params};

#[derive(Clone)]
pub(super) struct Proposer {
    pub(super) engine: Arc<Engine>,
    pub(super) lookup: Arc<Lookup>,
    pub(super) name: String,
    pub(super) columns: Vec<Editable>,
}

impl Proposer {
    pub(super) fn new(
        engine: &Arc<Engine>,
        name: &str,
        columns: &[impl AsRef<str>],
    ) -> Result<Self> {
        let lookup = engine
            .lookup
            .clone()
            .ok_or_else(|| misdeclared(name, "its context has no ROOT row"))?;
        let editable = |column: &_| Editable::new(&engine.mapped, &lookup, AsRef::as_ref(column));
        let mut columns: Vec<_> = columns
            .iter()
            .map(editable)
            .collect::<Result<_, _>>()
            .map_err(|why| misdeclared(name, &why))?;
        let mut seen = std::collections::HashSet::new();
        columns.retain(|editable| seen.insert(editable.column.name.clone()));
        if columns.is_empty() {
            return Err(misdeclared(name, "it names no column"));
        }
        Ok(Self { engine: engine.clone(), lookup, name: name.to_owned(), columns })
    }

    pub(super) fn limit(&mut self, column: &str, choices: Vec<Json>) -> Result<()> {
        let found = self
            .columns
            .iter_mut()
            .find(|editable| editable.column.name.eq_ignore_ascii_case(column));
        let editable = found.ok_or_else(|| {
            misdeclared(&self.name, &format!("`{column}` is not one of its columns"))
        })?;
        editable.choices = None;
        choices
            .iter()
            .try_for_each(|choice| editable.check(choice))
            .map_err(|why| misdeclared(&self.name, why.message()))?;
        editable.choices = Some(choices);
        Ok(())
    }

    pub(super) fn properties(&self) -> impl Iterator<Item = (&str, Json)> {
        self.columns.iter().map(|editable| (editable.column.name.as_str(), editable.schema()))
    }

    /// Stores a proposal with its evidence, and returns what the caller is shown.
    pub(super) async fn propose(&self, request: &Request<'_>) -> Result<Json> {
        if self.columns.iter().all(|editable| wanted(request, editable).is_none()) {
            let names: Vec<_> = self.properties().map(|(name, _)| name).collect();
            return Err(invalid(format!(
                "give a new value for at least one of `{}`",
                names.join("`, `")
            )));
        }
        let queries = self.engine.queries(request).await?;
        self.engine.run(&request.trusted, self.read_and_store(request, &queries)).await
    }

    async fn read_and_store(&self, request: &Request<'_>, queries: &[Query<'_>]) -> Result<Json> {
        let engine = &self.engine;
        let trusted = &request.trusted;
        let mut open = engine.begin(trusted).await?;
        let mut asked = Map::new();
        let mut converted = Map::new();
        for editable in &self.columns {
            if let Some(value) = wanted(request, editable) {
                let name = &editable.column.name;
                converted.insert(name.clone(), editable.convert(&mut open, value).await?);
                asked.insert(name.clone(), value.clone());
            }
        }
        let found = engine.find(&mut open, trusted, queries).await?;
        let readable =
            self.lookup.source.table().columns.iter().filter(|column| column.is_readable);
        let watched = Some(readable.map(|column| column.name.clone()).collect::<Vec<_>>());
        let snapshot = self.snapshot(&mut open, trusted, watched.as_deref(), "").await?;
        drop(open);
        let evidence_id = engine.record(request, found.as_ref()).await?;
        let Some(snapshot) = snapshot else {
            return Ok(Outcome {
                fields: None,
                evidence_id: Some(evidence_id),
                is_keyword_only: false,
            }
            .to_json());
        };

        let change = |(editable, before): (&Editable, Json)| {
            Some(Change {
                column: editable.column.name.clone(),
                before,
                after: converted.get(&editable.column.name)?.clone(),
            })
        };
        let proposal = Proposal {
            id: self.id(request)?,
            capability: self.name.clone(),
            context: engine.definition.name().to_owned(),
            version: engine.definition.version(),
            digest: engine.digest.clone(),
            lookup: self.lookup.visible_key(&engine.definition, trusted)?,
            changes: self.columns.iter().zip(snapshot.editable).filter_map(change).collect(),
            evidence_id,
            status: ProposalStatus::Pending,
            reviewer: None,
            created: time::now(),
            decided: None,
            applied: None,
        };
        let Proposal { id, status, evidence_id, .. } =
            self.store(Body { proposal, asked, watched }, &snapshot.digest, trusted).await?;
        // The values before are left out: a column that may be proposed need not be a slot.
        let mut shown = json!({ "found": true, "proposal_id": id, "status": status, "evidence_id": evidence_id });
        if status == ProposalStatus::Pending {
            shown["note"] = "Nothing has changed yet. The proposal waits for approval.".into();
        }
        Ok(shown)
    }

    /// A tool call that is run again finds its first proposal.
    fn id(&self, request: &Request<'_>) -> Result<String> {
        let Some(call_id) = request.call_id else { return Ok(unique_id("prop_")) };
        let seal = self.engine.guard.seal(&request.trusted)?;
        let arguments = stable_json(&json!(request.arguments));
        Ok(format!("prop_{:.32}", Digest::of([call_id, &self.name, &seal, &arguments]).hex()))
    }

    async fn store(&self, body: Body, row_digest: &str, trusted: &Trusted) -> Result<Proposal> {
        let Engine { database, guard, .. } = &*self.engine;
        let sql = "INSERT INTO {prefix}context_proposals
                   (id, context, capability, seal, session, status, created_at, row_digest, body)
                   VALUES ($1, $2, $3, $4, CAST($5 AS {json}), 'pending', $6, $7, $8)
                   ON CONFLICT (id) DO NOTHING";
        let Sealed { seal, session, body: text } = guard.close(trusted, &body)?;
        let Proposal { id, context, created, .. } = &body.proposal;
        let values = params![
            id,
            context,
            &self.name,
            seal,
            session,
            time::millis(*created),
            row_digest,
            text
        ];
        let mut open = self.engine.begin_writing(trusted).await?;
        open.execute(&database.sql(sql), values).await?;
        let first = self.fetch(&mut open, &Access::Maker(trusted.clone()), id, "").await?;
        open.commit().await?;
        Ok(first.map_or(body, |stored| stored.body).proposal)
    }

    pub(super) async fn fetch(
        &self,
        open: &mut Transaction,
        access: &Access,
        id: &str,
        locking: &str,
    ) -> Result<Option<Stored>> {
        let Engine { database, guard, .. } = &*self.engine;
        let sql = format!("{} WHERE id = $1 AND capability = $2 {locking}", stored::select());
        let row =
            open.fetch_optional(&database.sql(&sql), params![storable_id(id), &self.name]).await?;
        row.map_or(Ok(None), |row| Stored::open(row, guard, access))
    }
}

/// The new value for a column, if the request gives one.
fn wanted<'a>(request: &'a Request<'_>, editable: &Editable) -> Option<&'a Json> {
    request.arguments.get(&editable.column.name).filter(|value| !value.is_null())
}

fn misdeclared(capability: &str, why: &str) -> Error {
    Error::new(ErrorKind::Config, format!("capability `{capability}` cannot be declared: {why}"))
}
