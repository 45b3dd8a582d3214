//! A statement that has passed every check that needs no database.

use std::collections::HashSet;

use crate::tree::{Condition, Link, Mapping, Root, Rows, Search, Source, TableName};

/// A checked `CREATE AGENT CONTEXT` statement.
///
/// It comes from [`str::parse`] or a [`Parser`](crate::Parser), and prints as text that parses to an
/// equal value.
///
/// Keywords may be in any case, and none is reserved. Tables (`table` or `schema.table`), columns
/// and the `ROOT` alias are read in lower case unless they are in double quotes; every other name
/// is as it was written. Comments are `--` and `/* */`.
///
/// A statement needs a `SEARCH`, or a `ROOT` and a slot. `TOP` is at most 1,000. Unknown aliases,
/// duplicate names, and a slot or a search that would expose a [hidden](Self::hidden_keys) value
/// are errors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub(crate) name: String,
    pub(crate) version: Option<u32>,
    pub(crate) root: Option<Root>,
    pub(crate) binds: Vec<Condition>,
    pub(crate) rows: Vec<Rows>,
    pub(crate) searches: Vec<Search>,
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) evidence: bool,
}

impl Definition {
    /// The dotted name, such as `support.ticket_context`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number after `VERSION`, or 1 if there is none.
    pub fn version(&self) -> u32 {
        self.version.unwrap_or(1)
    }

    /// Whether the statement has a `VERSION` clause.
    pub fn is_versioned(&self) -> bool {
        self.version.is_some()
    }

    /// The `ROOT` row. A context that only searches has none.
    pub fn root(&self) -> Option<&Root> {
        self.root.as_ref()
    }

    /// The `BIND` clauses.
    pub fn binds(&self) -> &[Condition] {
        &self.binds
    }

    /// The `ROWS` clauses.
    pub fn rows(&self) -> &[Rows] {
        &self.rows
    }

    /// The `SEARCH` steps.
    pub fn searches(&self) -> &[Search] {
        &self.searches
    }

    /// The `MAP` and `WAIVE` clauses.
    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    /// What `ROOT`, each `ROWS` and each `SEARCH` read.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let root = self.root.iter().map(|root| &root.source);
        let rows = self.rows.iter().map(|rows| &rows.source);
        root.chain(rows).chain(self.searches.iter().map(|search| &search.source))
    }

    /// The equalities of every `ON`.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        let joins = self.sources().flat_map(|source| &source.joins);
        joins.flat_map(|join| &join.on).chain(self.rows.iter().flat_map(|rows| &rows.on))
    }

    /// Whether the statement says `EVIDENCE ON`.
    pub fn records_evidence(&self) -> bool {
        self.evidence
    }

    /// The names after `QUERY ARG`, each once, in order of appearance.
    pub fn arguments(&self) -> Vec<&str> {
        distinct(self.searches.iter().map(|search| search.argument.as_str()))
    }

    /// Every `SESSION` key, each once: those of `LOOKUP`, then the hidden ones.
    pub fn session_keys(&self) -> Vec<&str> {
        let lookup = self.root.iter().flat_map(|root| &root.lookup);
        distinct(lookup.map(|condition| condition.key.as_str()).chain(self.hidden_keys()))
    }

    /// The `SESSION` keys that a `BIND` or a `FILTER` reads. Their values must not reach a model.
    pub fn hidden_keys(&self) -> Vec<&str> {
        let filters = self.sources().flat_map(Source::session_filters).map(|(_, key)| key);
        distinct(self.binds.iter().map(|bind| bind.key.as_str()).chain(filters))
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = (&str, &TableName)> {
        self.sources().flat_map(Source::tables)
    }

    pub(crate) fn sources_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        let root = self.root.iter_mut().map(|root| &mut root.source);
        let rows = self.rows.iter_mut().map(|rows| &mut rows.source);
        root.chain(rows).chain(self.searches.iter_mut().map(|search| &mut search.source))
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}
