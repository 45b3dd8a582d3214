//! A statement that has passed every check that needs no database.

use std::collections::HashSet;

/// A checked `CREATE AGENT CONTEXT` statement.
///
/// It comes from [`str::parse`] or a [`Parser`](crate::Parser), and prints as text that parses to an
/// equal value. Tables, columns and the ROOT alias are in lower case unless they were quoted; every
/// other name is as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub(crate) name: String,
    pub(crate) version: Option<u32>,
    pub(crate) root: Option<Root>,
    pub(crate) binds: Vec<Condition>,
    pub(crate) searches: Vec<Search>,
    pub(crate) evidence: bool,
}

/// The `ROOT` and `LOOKUP` clauses: the one row that a context is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Root {
    /// The table that holds the row.
    pub table: TableName,
    /// What the statement calls the row.
    pub alias: String,
    /// How the row is found.
    pub lookup: Condition,
    /// The output slots that read from the row.
    pub slots: Vec<Slot>,
}

/// One `SEARCH` step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Search {
    /// The table that is searched.
    pub table: TableName,
    /// The step's name, under which its hits are returned.
    pub name: String,
    /// The column that holds the text.
    pub column: String,
    /// The argument that holds the search text.
    pub argument: String,
    /// The `FILTER` clauses, which must all hold.
    pub filters: Vec<Condition>,
    /// The most chunks to return.
    pub top: u32,
    /// Whether the table may be searched with no `FILTER` or `BIND` on it.
    pub shared: bool,
    /// The output slots that each hit carries.
    pub slots: Vec<Slot>,
}

/// A column that must equal a `SESSION` value: a `LOOKUP`, a `BIND` or a `FILTER`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Condition {
    /// The column. For a `BIND`, this is its name.
    pub column: String,
    /// The `SESSION` key.
    pub key: String,
}

/// A column that is exposed under a name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// The name that callers see.
    pub name: String,
    /// The column that is read.
    pub column: String,
}

/// A table or a view, with its schema if one was given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableName {
    /// The schema, as in `billing.invoices`.
    pub schema: Option<String>,
    /// The table's own name.
    pub name: String,
}

impl TableName {
    /// Whether both names could be those of one table.
    pub(crate) fn may_be(&self, other: &Self) -> bool {
        self.name.eq_ignore_ascii_case(&other.name)
    }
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
    #[doc(hidden)]
    pub fn root(&self) -> Option<&Root> {
        self.root.as_ref()
    }

    /// The `BIND` clauses.
    #[doc(hidden)]
    pub fn binds(&self) -> &[Condition] {
        &self.binds
    }

    /// The `SEARCH` steps.
    #[doc(hidden)]
    pub fn searches(&self) -> &[Search] {
        &self.searches
    }

    /// Whether the statement says `EVIDENCE ON`.
    pub fn records_evidence(&self) -> bool {
        self.evidence
    }

    /// The names after `QUERY ARG`, each once, in order of appearance.
    pub fn arguments(&self) -> Vec<&str> {
        distinct(self.searches.iter().map(|search| &search.argument))
    }

    /// Every `SESSION` key, each once, in order of appearance.
    pub fn session_keys(&self) -> Vec<&str> {
        let lookup = self.root.iter().map(|root| &root.lookup);
        distinct(lookup.chain(self.hidden()).map(|condition| &condition.key))
    }

    /// The `SESSION` keys that a `BIND` or a `FILTER` reads. Their values must not reach a model.
    pub fn hidden_keys(&self) -> Vec<&str> {
        distinct(self.hidden().map(|condition| &condition.key))
    }

    /// The hidden `SESSION` key whose value this column may hold, if there is one.
    ///
    /// A column counts if it is compared with a hidden value, or has the name of such a column or
    /// of a hidden key. Only `id` is taken to mean something else in each table.
    #[doc(hidden)]
    pub fn hidden_key_in(&self, table: &TableName, column: &str) -> Option<&str> {
        let is_column = |name: &str| name.eq_ignore_ascii_case(column);
        let lookup =
            self.root.iter().filter(|root| root.table.may_be(table)).map(|root| &root.lookup);
        let hidden_lookup =
            lookup.filter(|lookup| self.hidden().any(|other| other.key == lookup.key));
        let searches =
            self.searches.iter().filter(|search| search.table.may_be(table) || !is_column("id"));
        (self.binds.iter())
            .chain(searches.flat_map(|search| &search.filters))
            .chain(hidden_lookup)
            .find(|condition| is_column(&condition.column))
            .or_else(|| {
                self.hidden().find(|condition| is_column(&condition.key) && !is_column("id"))
            })
            .map(|condition| condition.key.as_str())
    }

    fn hidden(&self) -> impl Iterator<Item = &Condition> {
        self.binds.iter().chain(self.searches.iter().flat_map(|search| &search.filters))
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names.map(String::as_str).filter(|name| seen.insert(*name)).collect()
}
