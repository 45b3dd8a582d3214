//! Runs a SEARCH step. The index only nominates: each hit is read from the live row, under the
//! step's conditions, and is dropped if the row's text is no longer what was indexed.

use std::ops::Range;

use haversack_wire::{Error, ErrorKind, Result};
use serde_json::Value as Json;

use super::rank::{Fused, fuse};
use super::step::Step;
use super::storage::{numbered, places};
use super::vector::Unit;
use super::{keyword, vector};
use crate::contexts::digest::Digest;
use crate::contexts::evidence::SourceHit;
use crate::contexts::source::{Audience, Clauses, all_equal, session_value};
use crate::contexts::trusted::Trusted;
use crate::contexts::values::as_read;
use crate::database::{Transaction, Value};

/// Candidates are checked this many at a time, by statements of one fixed form.
const BATCH: usize = 8;

pub(in crate::contexts) struct Query<'a> {
    pub(in crate::contexts) text: &'a str,
    pub(in crate::contexts) vector: Option<Unit>,
}

struct Candidate<'a> {
    fused: &'a Fused,
    key: Vec<Json>,
    text_digest: i64,
    range: Range<usize>,
}

impl Step {
    pub(in crate::contexts) async fn run(
        &self,
        open: &mut Transaction,
        trusted: &Trusted,
        query: &Query<'_>,
    ) -> Result<Vec<SourceHit>> {
        let clauses = self.source.clauses(Audience::Session(trusted))?;
        let Some(scope) = self.built_scope(open, trusted).await? else {
            return Ok(Vec::new());
        };
        let top = self.search.top as usize;
        let mut depth = 40.max(4 * top);
        loop {
            let by_keyword = keyword::rank(&self.database, open, scope, query.text, depth).await?;
            let by_vector = match &query.vector {
                Some(vector) => vector::rank(&self.database, open, scope, vector, depth).await?,
                None => Vec::new(),
            };
            let mut hits = Vec::new();
            for batch in fuse(&by_keyword, &by_vector).chunks(BATCH) {
                let candidates = self.candidates(open, batch).await?;
                hits.extend(self.fresh(open, &clauses, &candidates).await?);
                if hits.len() >= top {
                    hits.truncate(top);
                    return Ok(hits);
                }
            }
            if by_keyword.len() < depth && by_vector.len() < depth {
                return Ok(hits);
            }
            // Stale entries took the places, and there are more behind them.
            depth *= 8;
        }
    }

    /// The database writes the values as text, so that `"042"` and `42` name the same integer.
    async fn built_scope(&self, open: &mut Transaction, trusted: &Trusted) -> Result<Option<i64>> {
        let mut sql = String::from("SELECT id");
        let mut values = vec![self.index.into()];
        for (column, key) in self.source.owners() {
            values.push(session_value(column, key, trusted)?);
            sql += &format!(", {}", column.exact_of(&column.parameter(values.len())));
        }
        sql += &self.database.sql(" FROM {prefix}context_indexes WHERE id = $1");
        let Some(row) = open.fetch_optional(&sql, &values).await? else {
            let message = format!(
                "SEARCH `{}` has no index for these conditions, this embedder and this chunk size; call `index()` on the context first",
                self.search.source.alias,
            );
            return Err(Error::new(ErrorKind::Config, message));
        };
        Ok(self.scope(row.0.into_iter().skip(1)))
    }

    async fn candidates<'a>(
        &self,
        open: &mut Transaction,
        batch: &'a [Fused],
    ) -> Result<Vec<Candidate<'a>>> {
        let sql = "SELECT id, row_key, text_digest, start_byte, end_byte FROM {prefix}context_chunks WHERE id IN";
        let sql = numbered(&self.database, &format!("{sql} ({})", places(BATCH)));
        let ids: Vec<Value> =
            batch.iter().cycle().take(BATCH).map(|fused| fused.chunk.into()).collect();
        let mut rows = open.fetch_all(&sql, &ids).await?;
        let mut candidates = Vec::new();
        for fused in batch {
            let Some(row) = rows.iter_mut().find(|row| row.0[0] == Value::Int(fused.chunk)) else {
                continue;
            };
            let key = serde_json::from_str(&row.take::<String>(1)?).ok();
            let Some(key) = key.filter(|key: &Vec<Json>| key.len() == self.key.len()) else {
                continue;
            };
            let range = row.take::<u64>(3)? as usize..row.take::<u64>(4)? as usize;
            candidates.push(Candidate { fused, key, text_digest: row.take(2)?, range });
        }
        Ok(candidates)
    }

    async fn fresh(
        &self,
        open: &mut Transaction,
        clauses: &Clauses,
        candidates: &[Candidate<'_>],
    ) -> Result<Vec<SourceHit>> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        // One SELECT for each key, since with `OR` a planner may scan the tenant instead.
        let mut selects = Vec::new();
        let mut values = clauses.values.clone();
        for (place, candidate) in candidates.iter().cycle().take(BATCH).enumerate() {
            let select = clauses.select(
                [place.to_string(), self.text_sql()].into_iter().chain(self.source.shown()),
            );
            selects.push(format!("{select} AND {}", all_equal(&self.key, values.len() + 1)));
            values.extend(candidate.key.iter().map(as_read));
        }
        let mut rows = open.fetch_all(&selects.join(" UNION ALL "), &values).await?;

        let mut hits = Vec::new();
        for (candidate, place) in candidates.iter().zip(0..) {
            let Candidate { fused, key, text_digest, range } = candidate;
            let first = hits.len();
            // Rows of a view may share a key.
            for row in rows.iter_mut().filter(|row| row.0[0] == Value::Int(place)) {
                let text = row.take::<Option<String>>(1)?;
                let text = text.filter(|text| Digest::of([text]).number() == *text_digest);
                let Some(text) = text.as_ref().and_then(|text| text.get(range.clone())) else {
                    continue;
                };
                let key = self.key.iter().zip(key).zip(&self.is_visible);
                let key = key.filter(|(_, is_visible)| **is_visible);
                let hit = SourceHit {
                    search: self.search.source.alias.clone(),
                    table: self.search.source.table.to_string(),
                    key: key
                        .map(|((column, value), _)| (column.name.clone(), value.clone()))
                        .collect(),
                    range: range.clone(),
                    text: text.to_owned(),
                    slots: self.source.slots(row.0.drain(2..)),
                    score: fused.score,
                    keyword_score: fused.keyword_score,
                    similarity: fused.similarity,
                };
                if !hits[first..].contains(&hit) && hits.len() < self.search.top as usize {
                    hits.push(hit);
                }
            }
        }
        Ok(hits)
    }
}
