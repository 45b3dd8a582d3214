//! Makes proposals. Nothing here writes to the application's tables.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Result, unique_id};
use serde_json::{Value as Json, json};

use super::editable::Editable;
use super::stored::{self, Change, Proposal, ProposalStatus, Stored};
use crate::contexts::arguments::invalid;
use crate::contexts::column::{Column, exactly};
use crate::contexts::digest::{Digest, stable_float, stable_json};
use crate::contexts::engine::{Engine, Request};
use crate::contexts::lookup::Lookup;
use crate::contexts::reading::Outcome;
use crate::contexts::record::storable_id;
use crate::contexts::search::Query;
use crate::contexts::time;
use crate::contexts::trusted::Trusted;
use crate::database::{Dialect, Transaction, Value, is_bad_value, params};

#[derive(Clone)]
pub(super) struct Proposer {
    pub(super) engine: Arc<Engine>,
    pub(super) lookup: Arc<Lookup>,
    pub(super) name: String,
    pub(super) columns: Vec<Editable>,
}

/// The ROOT row at one moment.
pub(super) struct Snapshot {
    pub(super) digest: String,
    editable: Vec<Json>,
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
        let editable =
            |column: &_| Editable::new(&engine.definition, &lookup, AsRef::as_ref(column));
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
        let (engine, trusted) = (&self.engine, &request.trusted);
        let mut open = engine.begin(trusted).await?;
        for editable in &self.columns {
            if let Some(value) = wanted(request, editable) {
                editable.check(value)?;
                self.check_cast(&mut open, &editable.column, value).await?;
            }
        }
        let found = engine.find(&mut open, trusted, queries).await?;
        let snapshot = self.snapshot(&mut open, trusted, "").await?;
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
                after: wanted(request, editable)?.clone(),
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
            self.store(Stored { proposal, row_digest: snapshot.digest }, trusted).await?;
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
        let (seal, row) = (
            self.engine.guard.seal(&request.trusted)?,
            request.trusted.stable_text(&self.lookup.root.lookup.key)?,
        );
        let arguments = stable_json(&json!(request.arguments));
        Ok(format!("prop_{:.32}", Digest::of([call_id, &self.name, &seal, &row, &arguments]).hex()))
    }

    /// Postgres knows its dates and enums, and the caller can mend a bad one only now.
    async fn check_cast(
        &self,
        open: &mut Transaction,
        column: &Column,
        value: &Json,
    ) -> Result<()> {
        if self.engine.database.dialect() == Dialect::Sqlite {
            return Ok(());
        }
        match open
            .execute(&format!("SELECT {} IS NULL", column.parameter(1)), &[column.bind(value)?])
            .await
        {
            Err(error) if is_bad_value(&error) => {
                Err(invalid(format!("`{}` cannot take this value: {error}", column.name)))
            }
            other => other.map(drop),
        }
    }

    pub(super) async fn snapshot(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
        locking: &str,
    ) -> Result<Option<Snapshot>> {
        let source = &self.lookup.source;
        let editable = self.columns.iter().map(|editable| editable.column.shown());
        let selected: Vec<_> =
            editable.chain(source.table.columns.iter().map(Column::exact)).collect();
        let (selected, table, predicate) =
            (selected.join(", "), &source.table.sql, source.predicate());
        let sql = format!("SELECT {selected} FROM {table} WHERE {predicate} LIMIT 2 {locking}");
        let row = self.lookup.only(open.fetch_all(&sql, &source.values(trusted)?).await?)?;
        Ok(row.map(|mut row| {
            let whole = row.0.split_off(self.columns.len());
            Snapshot {
                digest: Digest::of(whole.into_iter().map(stable_text)).hex(),
                editable: self
                    .columns
                    .iter()
                    .zip(row.0)
                    .map(|(editable, value)| editable.column.show(value))
                    .collect(),
            }
        }))
    }

    async fn store(
        &self,
        Stored { proposal, row_digest }: Stored,
        trusted: &Trusted,
    ) -> Result<Proposal> {
        let Engine { database, guard, .. } = &*self.engine;
        let sql = "INSERT INTO {prefix}context_proposals
                   (id, context, capability, seal, status, created_at, row_digest, body)
                   VALUES ($1, $2, $3, $4, 'pending', $5, $6, $7) ON CONFLICT (id) DO NOTHING";
        let mut open = database.write_briefly().await?;
        let values = params![
            &proposal.id,
            &proposal.context,
            &self.name,
            guard.seal(trusted)?,
            time::millis(proposal.created),
            row_digest,
            guard.encode(&proposal)?
        ];
        open.execute(&database.sql(sql), values).await?;
        let first = self.fetch(&mut open, trusted, &proposal.id, "").await?;
        open.commit().await?;
        Ok(first.map_or(proposal, |stored| stored.proposal))
    }

    pub(super) async fn fetch(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
        id: &str,
        locking: &str,
    ) -> Result<Option<Stored>> {
        let sql = self
            .engine
            .database
            .sql(&format!("{} WHERE id = $1 AND capability = $2 {locking}", stored::SELECT));
        let row = open.fetch_optional(&sql, params![storable_id(id), &self.name]).await?;
        row.map_or(Ok(None), |row| Stored::open(row, &self.engine.guard, trusted))
    }
}

/// The new value for a column, if the request gives one.
fn wanted<'a>(request: &'a Request<'_>, editable: &Editable) -> Option<&'a Json> {
    request.arguments.get(&editable.column.name).filter(|value| !value.is_null())
}

fn stable_text(value: Value) -> String {
    match value {
        // As JSON, an infinity would be taken for NULL.
        Value::Float(number) => stable_float(number),
        other => stable_json(&exactly(other)),
    }
}

fn misdeclared(capability: &str, why: &str) -> Error {
    Error::new(ErrorKind::Config, format!("capability `{capability}` cannot be declared: {why}"))
}
