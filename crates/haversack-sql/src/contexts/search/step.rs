//! A SEARCH step, resolved against the database.

use std::sync::Arc;

use haversack_grammar::Search;
use haversack_wire::{Embedder, Result};

use crate::contexts::column::Column;
use crate::contexts::digest::{Digest, stable_float};
use crate::contexts::resolver::Resolver;
use crate::contexts::source::{Audience, Source};
use crate::contexts::trusted::{plain, stable};
use crate::contexts::values::{exactly, spelled_bytes, uuid_text};
use crate::database::{Database, Value};

/// How chunks, words, keys and scopes are made. Raising it has every application index anew.
const INDEX_FORMAT: &str = "2";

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
    /// For each of them, whether it holds no hidden value.
    pub(super) is_visible: Vec<bool>,
    /// Steps that would index the same text in the same way share an index, across contexts.
    pub(super) index: i64,
}

impl Step {
    pub(in crate::contexts) async fn resolve(
        resolver: &mut Resolver<'_>,
        search: &Search,
        indexing: &Indexing,
    ) -> Result<Option<Self>> {
        let Some(source) = resolver.source(&search.source, &[], &[]).await? else {
            return Ok(None);
        };
        let text = resolver.note(source.table().readable(&search.column));
        let key = resolver.note(key_of(&source));
        let (Some(text), Some(key)) = (text, key) else { return Ok(None) };
        // A literal that does not fit has been noted.
        let Ok(index) = index_id(&source, &text, &key, indexing) else { return Ok(None) };

        let is_visible = |column: &Column| {
            resolver.definition.hidden_key_in(&search.source.alias, &column.name).is_none()
        };
        Ok(Some(Self {
            search: search.clone(),
            database: resolver.database.clone(),
            indexing: indexing.clone(),
            is_visible: key.iter().map(is_visible).collect(),
            source,
            text,
            key,
            index,
        }))
    }

    /// Whether `table` names the searched table, with or without its schema.
    pub(in crate::contexts) fn searches(&self, table: &str) -> bool {
        let own = self.source.table();
        let names = [own.name.name.clone(), format!("{}.{}", own.schema, own.name.name)];
        names.iter().any(|name| name.eq_ignore_ascii_case(&table.replace('"', "")))
    }

    pub(super) fn text_sql(&self) -> String {
        format!("CAST({} AS TEXT)", self.text.sql())
    }

    /// Numbers the part of the index that holds the rows with these values of the source's owners,
    /// each as [`Column::exact`] gives it. A row with a NULL there is in no one's scope.
    pub(super) fn scope(&self, values: impl IntoIterator<Item = Value>) -> Option<i64> {
        let mut parts = vec![self.index.to_string()];
        for ((column, _), value) in self.source.owners().zip(values) {
            let value = Some(column.spell(value)).filter(|value| !value.is_null())?;
            parts.push(folded(&plain(&value)));
        }
        Some(Digest::of(parts).number())
    }
}

/// Stands for all that decides what an index holds. No name is empty, so an empty part ends a list.
fn index_id(source: &Source, text: &Column, key: &[Column], indexing: &Indexing) -> Result<i64> {
    let mut parts = vec![INDEX_FORMAT.to_owned(), indexing.chunk_bytes.to_string()];
    // Two search paths may find two tables of one name.
    parts.extend(source.parts.iter().map(|part| part.table.schema.clone()));
    let clauses = source.clauses(Audience::Everyone)?;
    parts.push(clauses.select(key.iter().chain([text]).map(Column::sql)));
    parts.push(stable(&clauses.values.into_iter().map(exactly).collect()));
    parts.extend(source.owners().flat_map(|(column, key)| [column.sql(), key.to_owned()]));
    parts.push(String::new());
    parts.extend(indexing.embedder.as_ref().map(|embedder| embedder.id().to_owned()));
    Ok(Digest::of(parts).number())
}

/// One spelling for values that a column may take as equal: `Acme` and `acme`, `42.0` and `42`.
/// Where it does not, they only share a scope, since each hit is checked against its live row.
fn folded(text: &str) -> String {
    if let Some(uuid) = spelled_bytes(text).and_then(|bytes| uuid_text(&bytes)) {
        return uuid;
    }
    let text = text.trim_end_matches(' ');
    let whole = text.trim_end_matches('0').strip_suffix('.').unwrap_or(text);
    match (whole.parse::<i128>(), text.parse::<f64>()) {
        (Ok(integer), _) => integer.to_string(),
        (_, Ok(number)) if number.is_finite() => stable_float(number),
        _ => text.chars().flat_map(char::to_lowercase).collect(),
    }
}

/// A view has no primary key, and its `id` may be unique only within a tenant.
fn key_of(source: &Source) -> Result<Vec<Column>, String> {
    let table = source.table();
    let mut key = match (table.column("id"), table.unique_keys.first()) {
        (Some(id), _) if table.primary_key.is_empty() => vec![id],
        (_, Some(key)) => key.iter().collect(),
        _ => {
            let name = &table.name;
            return Err(format!("`{name}` needs a primary key or an `id` column to be searched"));
        }
    };
    if !table.is_unique_by(&key) {
        for (owner, _) in source.owners().filter(|(owner, _)| owner.place == 0) {
            if key.iter().all(|part| part.name != owner.name) {
                key.push(owner);
            }
        }
    }
    key.into_iter().map(|column| table.readable(&column.name)).collect()
}
