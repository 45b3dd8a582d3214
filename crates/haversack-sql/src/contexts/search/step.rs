//! A SEARCH step, resolved against the database.

use std::sync::Arc;

use haversack_grammar::{Definition, Search};
use haversack_wire::{Embedder, Result};

use crate::contexts::column::Column;
use crate::contexts::digest::{Digest, stable_float};
use crate::contexts::source::Source;
use crate::database::{Database, Value};

/// How chunks, words, keys and scopes are made. Raising it has every application index anew.
const INDEX_FORMAT: &str = "1";

/// What decides how text is indexed.
#[derive(Clone)]
pub(in crate::contexts) struct Indexing {
    pub(in crate::contexts) embedder: Option<Arc<dyn Embedder>>,
    pub(in crate::contexts) chunk_bytes: usize,
}

pub(in crate::contexts) struct Step {
    pub(in crate::contexts) search: Search,
    pub(super) database: Database,
    pub(super) indexing: Indexing,
    pub(super) source: Source,
    pub(super) text: Column,
    /// The columns that tell rows apart.
    pub(super) key: Vec<Column>,
    /// Steps that would index the same text in the same way share an index, across contexts.
    pub(super) index: i64,
}

impl Step {
    pub(in crate::contexts) async fn resolve(
        database: &Database,
        definition: &Definition,
        search: &Search,
        indexing: &Indexing,
        problems: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let Search { name, table, .. } = search;
        let clause = (table, &*search.filters, &*search.slots);
        let Some(source) = Source::resolve(database, definition, clause, problems).await? else {
            return Ok(None);
        };
        // A FILTER on some other value, such as a language, does not stand in for a BIND.
        let filters_on = |key: &str| search.filters.iter().any(|filter| filter.key == key);
        let binds = definition.binds();
        let is_bound = source.is_bound || binds.iter().any(|bind| filters_on(&bind.key));
        if !binds.is_empty() && !is_bound && !search.shared {
            problems.push(format!(
                "no BIND constrains SEARCH `{name}`, since `{table}` has no column named like one; add a FILTER on \
                 the SESSION value of a BIND, or write SHARED after TOP if the table is not divided by those"
            ));
        }
        let (text, key) = (source.table.column(&search.column).cloned(), row_key(&source));
        problems.extend(text.is_none().then(|| source.table.lacks(&search.column)));
        problems
            .extend(key.is_none().then(|| {
                format!("`{table}` needs a primary key or an `id` column to be searched")
            }));
        let (Some(text), Some(key)) = (text, key) else { return Ok(None) };

        let index = index_id(&source, &text, &key, indexing);
        let (search, database, indexing) = (search.clone(), database.clone(), indexing.clone());
        Ok(Some(Self { search, database, indexing, source, text, key, index }))
    }

    pub(super) fn text_sql(&self) -> String {
        format!("CAST({} AS TEXT)", self.text.sql())
    }

    /// Numbers the part of the index that holds the rows with these values in the constrained
    /// columns, each as the database's own text. A row with a NULL there is in no one's scope.
    pub(super) fn scope(&self, values: impl IntoIterator<Item = Value>) -> Option<i64> {
        let mut parts = vec![self.index.to_string()];
        for value in values {
            let Value::Text(text) = value else { return None };
            parts.push(folded(&text));
        }
        Some(Digest::of(parts).number())
    }
}

/// Stands for all that decides what an index holds. No name is empty, so an empty part ends a list.
fn index_id(source: &Source, text: &Column, key: &[Column], indexing: &Indexing) -> i64 {
    let (table, size) = (&source.table.name, indexing.chunk_bytes.to_string());
    let schema = table.schema.as_deref().unwrap_or_default();
    let mut parts = vec![INDEX_FORMAT, schema, &table.name, &text.name, &size];
    parts.extend(source.conditions.iter().map(|(column, _)| column.name.as_str()).chain([""]));
    parts.extend(key.iter().map(|column| column.name.as_str()).chain([""]));
    parts.extend(indexing.embedder.as_ref().map(|embedder| embedder.id()));
    Digest::of(parts).number()
}

/// One spelling for values that a column may take as equal: `Acme` and `acme`, `42.0` and `42`.
/// Where it does not, they only share a scope, since each hit is checked against its live row.
fn folded(text: &str) -> String {
    let text = text.trim_end_matches(' ');
    let whole = text.trim_end_matches('0').strip_suffix('.').unwrap_or(text);
    match (whole.parse::<i128>(), text.parse::<f64>()) {
        (Ok(integer), _) => integer.to_string(),
        (_, Ok(number)) if number.is_finite() => stable_float(number),
        _ => text.chars().flat_map(char::to_lowercase).collect(),
    }
}

/// A view has no primary key, and its `id` may be unique only within a tenant.
fn row_key(source: &Source) -> Option<Vec<Column>> {
    if !source.table.primary_key.is_empty() {
        return Some(source.table.primary_key.clone());
    }
    let constrained = source.conditions.iter().map(|(column, _)| column);
    Some([source.table.column("id")?].into_iter().chain(constrained).cloned().collect())
}
