//! A context that has been checked against its database, whatever type receives it.

use std::sync::Arc;

use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result, unique_id};
use serde_json::{Map, Value as Json};

use super::arguments::search_text;
use super::catalog::{Catalog, digest_of};
use super::evidence::{self, Evidence, SourceHit, SourceRow};
use super::lookup::Lookup;
use super::reading::{Fields, Hit, Outcome};
use super::record::Guard;
use super::search::{Indexing, Query, Step, Unit, create_tables};
use super::settings::Settings;
use super::time;
use super::trusted::Trusted;
use crate::database::{Database, Dialect, Transaction};

pub(super) struct Engine {
    pub(super) database: Database,
    pub(super) definition: Definition,
    pub(super) digest: String,
    pub(super) lookup: Option<Arc<Lookup>>,
    pub(super) steps: Vec<Step>,
    pub(super) guard: Guard,
    pub(super) settings: Settings,
    session_keys: Vec<String>,
    indexing: Indexing,
    max_query_bytes: usize,
}

/// One use of a context.
pub(super) struct Request<'a> {
    pub(super) trusted: Trusted,
    pub(super) arguments: Map<String, Json>,
    pub(super) call_id: Option<&'a str>,
}

/// The ROOT row's slots and the hits. A miss has no `Found`.
pub(super) struct Found {
    slots: Map<String, Json>,
    hits: Vec<SourceHit>,
}

impl Engine {
    pub(super) async fn prepare(
        database: Database,
        definition: Definition,
        indexing: Indexing,
        max_query_bytes: usize,
    ) -> Result<Self> {
        let (mut problems, mut lookup, mut steps) = (Vec::new(), None, Vec::new());
        if let Some(root) = definition.root() {
            lookup = Lookup::resolve(&database, &definition, root, &mut problems).await?;
        }
        for search in definition.searches() {
            steps.extend(
                Step::resolve(&database, &definition, search, &indexing, &mut problems).await?,
            );
        }
        if !problems.is_empty() {
            let message = format!(
                "context `{}` does not fit the database:\n- {}",
                definition.name(),
                problems.join("\n- ")
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        if let Some(lookup) = &lookup {
            lookup.warn_if_unbound(&definition);
        }
        if !steps.is_empty() {
            create_tables(&database, &indexing).await?;
        }
        database.migrate(&evidence::MIGRATIONS).await?;
        Catalog::open(&database).await?.admit(&definition).await?;

        Ok(Self {
            guard: guard(&definition, lookup.as_ref()),
            settings: Settings::new(database.dialect(), &definition),
            session_keys: definition.session_keys().into_iter().map(str::to_owned).collect(),
            digest: digest_of(&definition),
            database,
            definition,
            lookup: lookup.map(Arc::new),
            steps,
            indexing,
            max_query_bytes,
        })
    }

    pub(super) async fn read(&self, request: &Request<'_>) -> Result<Outcome> {
        let queries = self.queries(request).await?;
        let read = async {
            let found = self.fetch(&request.trusted, &queries).await?;
            let evidence_id = match self.definition.records_evidence() {
                true => Some(self.record(request, found.as_ref()).await?),
                false => None,
            };
            let is_keyword_only = !self.steps.is_empty() && self.indexing.embedder.is_none();
            Ok(Outcome {
                fields: found.map(|found| self.fields(found)),
                evidence_id,
                is_keyword_only,
            })
        };
        self.run(&request.trusted, read).await
    }

    /// Runs work on the database within the time limit, and keeps hidden values out of its error.
    pub(super) async fn run<T>(
        &self,
        trusted: &Trusted,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let work = async { work.await.map_err(|error| trusted.redact(&self.definition, error)) };
        self.database.timed(work).await
    }

    async fn fetch(&self, trusted: &Trusted, queries: &[Query<'_>]) -> Result<Option<Found>> {
        // In SQLite a lone SELECT is a read transaction, and there are no settings to make.
        if let (Dialect::Sqlite, Some(lookup), []) =
            (self.database.dialect(), &self.lookup, &*self.steps)
        {
            let slots = lookup.slots_alone(&self.database, trusted).await?;
            return Ok(slots.map(|slots| Found { slots, hits: Vec::new() }));
        }
        self.find(&mut self.begin(trusted).await?, trusted, queries).await
    }

    /// Checks the request and embeds its queries, before any connection is taken.
    pub(super) async fn queries<'a>(&self, request: &'a Request<'_>) -> Result<Vec<Query<'a>>> {
        self.session_keys.iter().try_for_each(|key| request.trusted.get(key).map(drop))?;
        let mut queries = Vec::<Query<'a>>::new();
        for step in &self.steps {
            let text =
                search_text(&request.arguments, &step.search.argument, self.max_query_bytes)?;
            let vector =
                match (queries.iter().find(|query| query.text == text), &self.indexing.embedder) {
                    (Some(same), _) => same.vector.clone(),
                    (None, Some(embedder)) if !text.trim().is_empty() => {
                        Some(Unit::new(embedder.embed_query(text).await.map_err(of_embedder)?)?)
                    }
                    (None, _) => None,
                };
            queries.push(Query { text, vector });
        }
        Ok(queries)
    }

    pub(super) async fn begin(&self, trusted: &Trusted) -> Result<Transaction> {
        let mut open = self.database.read().await?;
        self.settings.apply(&mut open, trusted).await?;
        Ok(open)
    }

    pub(super) async fn find(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
        queries: &[Query<'_>],
    ) -> Result<Option<Found>> {
        let slots = match &self.lookup {
            Some(lookup) => lookup.slots(open, trusted).await?,
            None => Some(Map::new()),
        };
        let Some(slots) = slots else { return Ok(None) };
        let mut hits = Vec::new();
        for (step, query) in self.steps.iter().zip(queries) {
            hits.extend(step.run(open, &self.definition, trusted, query).await?);
        }
        Ok(Some(Found { slots, hits }))
    }

    /// Stores the evidence of a read, and returns its id.
    pub(super) async fn record(
        &self,
        request: &Request<'_>,
        found: Option<&Found>,
    ) -> Result<String> {
        let lookup = self
            .lookup
            .as_ref()
            .map(|lookup| lookup.visible_key(&self.definition, &request.trusted));
        let row = self.definition.root().zip(found);
        let row = row.map(|(root, found)| SourceRow {
            table: root.table.to_string(),
            slots: found.slots.clone(),
        });
        let evidence = Evidence {
            id: unique_id("ev_"),
            context: self.definition.name().to_owned(),
            version: self.definition.version(),
            digest: self.digest.clone(),
            call_id: request.call_id.map(str::to_owned),
            arguments: request.arguments.clone(),
            lookup: lookup.transpose()?.unwrap_or_default(),
            rows: row.into_iter().collect(),
            hits: found.map(|found| found.hits.clone()).unwrap_or_default(),
            created: time::now(),
        };
        evidence.store(&self.database, &self.guard, &request.trusted).await?;
        Ok(evidence.id)
    }

    fn fields(&self, Found { slots, mut hits }: Found) -> Fields {
        let mut searches = Vec::new();
        for Step { search, .. } in &self.steps {
            let own = hits.extract_if(.., |hit| hit.search == search.name);
            // Further digits would only cost tokens.
            let shown = own.map(|hit| Hit {
                text: hit.text,
                score: (hit.score * 1e6).ceil() / 1e6,
                slots: hit.slots,
            });
            searches.push((search.name.clone(), shown.collect()));
        }
        Fields { slots, searches }
    }
}

/// `InvalidInput` means words for the model about its arguments, which an embedder's are not.
fn of_embedder(error: Error) -> Error {
    if error.kind() != ErrorKind::InvalidInput {
        return error;
    }
    let message = format!("the embedder refused the search text: {}", error.message());
    Error::new(ErrorKind::BadRequest, message).with_source(error)
}

/// The hidden values guard the records. So does the LOOKUP key, where nothing else limits the row.
fn guard(definition: &Definition, lookup: Option<&Lookup>) -> Guard {
    let mut keys = definition.hidden_keys();
    keys.extend(
        lookup
            .filter(|lookup| !lookup.source.is_bound)
            .map(|lookup| lookup.root.lookup.key.as_str()),
    );
    keys.sort_unstable();
    keys.dedup();
    Guard {
        context: definition.name().to_owned(),
        keys: keys.into_iter().map(str::to_owned).collect(),
    }
}
