//! A context that has been checked against its database, whatever type receives it.

use std::sync::Arc;

use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result, unique_id};
use serde_json::{Map, Value as Json};

use super::arguments::search_text;
use super::catalog::{Catalog, digest_of};
use super::children::Children;
use super::evidence::{self, Evidence, SourceHit, SourceRow};
use super::lookup::Lookup;
use super::reading::{Fields, Hit, Outcome, RowSet};
use super::record::Guard;
use super::resolver::Resolver;
use super::search::{Indexing, Query, Step, Unit, create_tables};
use super::settings::Settings;
use super::statement::refused;
use super::time;
use super::trusted::Trusted;
use crate::database::{Database, Dialect, Transaction};

pub(super) struct Engine {
    pub(super) database: Database,
    pub(super) definition: Definition,
    /// The same with the mappings that were given to `prepare`.
    pub(super) mapped: Definition,
    pub(super) digest: String,
    pub(super) lookup: Option<Arc<Lookup>>,
    children: Vec<Children>,
    pub(super) steps: Vec<Step>,
    pub(super) guard: Guard,
    pub(super) settings: Settings,
    session_keys: Vec<String>,
    indexing: Indexing,
    max_query_bytes: usize,
}

pub(super) struct Options {
    pub(super) indexing: Indexing,
    pub(super) max_query_bytes: usize,
    pub(super) mappings: Vec<String>,
    /// Each name with its `SESSION` key.
    pub(super) settings: Vec<(String, String)>,
}

/// One use of a context.
pub(super) struct Request<'a> {
    pub(super) trusted: Trusted,
    pub(super) arguments: Map<String, Json>,
    pub(super) call_id: Option<&'a str>,
}

/// The ROOT row's slots, its rows and the hits. A miss has no `Found`.
#[derive(Default)]
pub(super) struct Found {
    slots: Map<String, Json>,
    rows: Vec<RowSet>,
    hits: Vec<SourceHit>,
}

impl Engine {
    pub(super) async fn prepare(
        database: Database,
        definition: Definition,
        Options { indexing, max_query_bytes, mappings, settings }: Options,
    ) -> Result<Self> {
        let mapped = definition.clone().with_mappings(&mappings.join("\n")).map_err(refused)?;
        let settings = Settings::new(database.dialect(), &definition, settings)?;

        let mut resolver = Resolver::new(&database, &mapped);
        let lookup = match mapped.root() {
            Some(root) => Lookup::resolve(&mut resolver, root).await?,
            None => None,
        };
        let mut children = Vec::new();
        if let Some(lookup) = &lookup {
            for rows in mapped.rows() {
                children.extend(Children::resolve(&mut resolver, rows, lookup).await?);
            }
        }
        let mut steps = Vec::new();
        for search in mapped.searches() {
            steps.extend(Step::resolve(&mut resolver, search, &indexing).await?);
        }
        resolver.finish()?;

        if !steps.is_empty() {
            create_tables(&database, &indexing).await?;
        }
        database.migrate(&evidence::MIGRATIONS).await?;
        Catalog::open(&database).await?.admit(&definition).await?;

        Ok(Self {
            guard: Guard::new(&definition),
            settings,
            session_keys: definition.session_keys().into_iter().map(str::to_owned).collect(),
            digest: digest_of(&definition),
            database,
            definition,
            mapped,
            lookup: lookup.map(Arc::new),
            children,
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
        if let Some(lookup) = &self.lookup
            && self.database.dialect() == Dialect::Sqlite
            && self.children.is_empty()
            && self.steps.is_empty()
        {
            let (sql, values) = lookup.query(trusted)?;
            let slots = lookup.slots(self.database.pool().fetch_all(&sql, &values).await?)?;
            return Ok(slots.map(|slots| Found { slots, ..Found::default() }));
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

    pub(super) async fn begin_writing(&self, trusted: &Trusted) -> Result<Transaction> {
        let mut open = self.database.write_briefly().await?;
        self.settings.apply(&mut open, trusted).await?;
        Ok(open)
    }

    pub(super) async fn find(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
        queries: &[Query<'_>],
    ) -> Result<Option<Found>> {
        let mut found = Found::default();
        if let Some(lookup) = &self.lookup {
            let (sql, values) = lookup.query(trusted)?;
            let Some(slots) = lookup.slots(open.fetch_all(&sql, &values).await?)? else {
                return Ok(None);
            };
            found.slots = slots;
        }
        for children in &self.children {
            found.rows.push(children.read(open, trusted).await?);
        }
        for (step, query) in self.steps.iter().zip(queries) {
            found.hits.extend(step.run(open, trusted, query).await?);
        }
        Ok(Some(found))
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
        let evidence = Evidence {
            id: unique_id("ev_"),
            context: self.definition.name().to_owned(),
            version: self.definition.version(),
            digest: self.digest.clone(),
            call_id: request.call_id.map(str::to_owned),
            arguments: request.arguments.clone(),
            lookup: lookup.transpose()?.unwrap_or_default(),
            rows: found.map(|found| self.source_rows(found)).unwrap_or_default(),
            hits: found.map(|found| found.hits.clone()).unwrap_or_default(),
            created: time::now(),
        };
        evidence.store(self, &request.trusted).await?;
        Ok(evidence.id)
    }

    fn source_rows(&self, found: &Found) -> Vec<SourceRow> {
        let root = self.definition.root().map(|root| SourceRow {
            name: None,
            table: root.source.table.to_string(),
            slots: found.slots.clone(),
        });
        let children = self.children.iter().zip(&found.rows).flat_map(|(children, set)| {
            set.rows.iter().map(|slots| SourceRow {
                name: Some(set.name.clone()),
                table: children.rows.source.table.to_string(),
                slots: slots.clone(),
            })
        });
        root.into_iter().chain(children).collect()
    }

    fn fields(&self, Found { slots, rows, mut hits }: Found) -> Fields {
        let mut searches = Vec::new();
        for Step { search, .. } in &self.steps {
            let own = hits.extract_if(.., |hit| hit.search == search.source.alias);
            // Further digits would only cost tokens.
            let shown = own.map(|hit| Hit {
                text: hit.text,
                score: (hit.score * 1e6).ceil() / 1e6,
                slots: hit.slots,
            });
            searches.push((search.source.alias.clone(), shown.collect()));
        }
        Fields { slots, rows, searches }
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
