//! Memories, and the index of their words.
//!
//! The index is a plain table keyed by user, not FTS5 or `tsvector`: both databases then rank as
//! the in-memory store does, and one user's words have no effect on another's ranking or speed.

use std::time::UNIX_EPOCH;

use haversack::store::ranking::{query_terms, rarity, weighted_terms};
use haversack::store::{Embedding, Memory, MemoryMatches, MemoryQuery};
use haversack_wire::Result;

use super::tables::{OF_USER, Tables, User, placeholders};
use super::text::{integer, millis, plain, take_text, take_time, text};
use super::vectors::{self, Nearest};
use crate::database::{Dialect, Row, Transaction, Value};

/// Reads `memory_id, content, created_at`.
fn read_memory(row: &mut Row) -> Result<Memory> {
    Ok(Memory::stored(take_text(row, 0)?, take_text(row, 1)?, take_time(row, 2)?))
}

/// `app, user_id, memory_id, embedder, dimensions, embedding`.
fn embedding_values(dialect: Dialect, user: &User, memory: &Memory) -> Vec<Value> {
    let embedding = memory.embedding.as_ref();
    vec![
        text(&user.app),
        text(&user.id),
        text(&memory.id),
        embedding.map(|embedding| text(&embedding.embedder)).into(),
        embedding.map(|embedding| integer(embedding.vector.len())).into(),
        embedding.map(|embedding| vectors::encode(dialect, &embedding.vector)).into(),
    ]
}

impl Tables {
    /// Writers of one user's memories take turns, or two batches could deadlock.
    async fn lock_memories(&self, transaction: &mut Transaction, user: &User) -> Result<()> {
        self.take_turns(transaction, &["memories", &user.app, &user.id]).await
    }

    pub(super) async fn add_memories(
        &self,
        transaction: &mut Transaction,
        user: &User,
        memories: &[Memory],
    ) -> Result<u64> {
        let dialect = self.database.dialect();
        let vector = vectors::parameter(dialect, 6);
        let insert = self.sql(&format!(
            "INSERT INTO {{prefix}}memories \
             (app, user_id, memory_id, embedder, dimensions, embedding, content, created_at) \
             VALUES ($1, $2, $3, $4, $5, {vector}, $7, $8) \
             ON CONFLICT (app, user_id, memory_id) DO NOTHING RETURNING id"
        ));
        self.lock_memories(transaction, user).await?;
        let mut added = 0;
        let mut terms = Vec::new();
        for memory in memories {
            let created = millis(memory.created.duration_since(UNIX_EPOCH).unwrap_or_default());
            let mut values = embedding_values(dialect, user, memory);
            values.extend([text(&memory.text), created]);
            if let Some(mut row) = transaction.fetch_optional(&insert, &values).await? {
                added += 1;
                let id: i64 = row.take(0)?;
                terms.extend(weighted_terms(&memory.text).into_iter().map(|(term, weight)| {
                    [id.into(), text(&user.app), text(&user.id), text(term), weight.into()]
                }));
            }
        }
        let target = "{prefix}memory_terms (memory, app, user_id, term, weight)";
        self.insert(transaction, target, terms).await?;
        Ok(added)
    }

    pub(super) async fn set_embeddings(
        &self,
        transaction: &mut Transaction,
        user: &User,
        memories: &[Memory],
    ) -> Result<()> {
        let dialect = self.database.dialect();
        let update = self.sql(&format!(
            "UPDATE {{prefix}}memories SET embedder = $4, dimensions = $5, embedding = {} \
             WHERE {OF_USER} AND memory_id = $3",
            vectors::parameter(dialect, 6)
        ));
        self.lock_memories(transaction, user).await?;
        for memory in memories {
            transaction.execute(&update, &embedding_values(dialect, user, memory)).await?;
        }
        Ok(())
    }

    pub(super) async fn list_memories(&self, user: &User) -> Result<Vec<Memory>> {
        let vector = vectors::column(self.database.dialect());
        let select = format!(
            "SELECT memory_id, content, created_at, embedder, {vector} \
             FROM {{prefix}}memories WHERE {OF_USER} ORDER BY id"
        );
        let read = |mut row: Row| {
            let mut memory = read_memory(&mut row)?;
            if let Some(embedder) = row.take::<Option<String>>(3)? {
                let vector = vectors::decode(row.take(4)?)?;
                memory.embedding = Some(Embedding::new(plain(embedder), vector));
            }
            Ok(memory)
        };
        self.fetch(&select, &user.names()).await?.into_iter().map(read).collect()
    }

    pub(super) async fn search_memories(
        &self,
        mut transaction: Transaction,
        user: &User,
        query: &MemoryQuery,
    ) -> Result<MemoryMatches> {
        let owner = user.names();
        let count = self.sql(&format!("SELECT count(*) FROM {{prefix}}memories WHERE {OF_USER}"));
        let total: u64 = match transaction.fetch_optional(&count, &owner).await? {
            Some(mut row) => row.take(0)?,
            None => 0,
        };
        let mut matches = MemoryMatches::default();
        let ids = self.best_by_keyword(&mut transaction, &owner, query, total).await?;
        matches.by_keyword = self.memories_by_id(&mut transaction, &ids).await?;
        if let Some(embedding) = &query.embedding {
            let Nearest { ids, compared } =
                self.nearest(&mut transaction, &owner, embedding, query.limit).await?;
            matches.by_vector = self.memories_by_id(&mut transaction, &ids).await?;
            matches.not_compared = total.saturating_sub(compared);
        }
        Ok(matches)
    }

    async fn best_by_keyword(
        &self,
        transaction: &mut Transaction,
        owner: &[Value],
        query: &MemoryQuery,
        total: u64,
    ) -> Result<Vec<i64>> {
        let terms = query_terms(&query.text);
        let wanted = terms.len();
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let count = format!(
            "SELECT term, count(*) FROM {{prefix}}memory_terms \
             WHERE {OF_USER} AND term IN {} GROUP BY term",
            placeholders(2, 1, terms.len())
        );
        let values: Vec<_> = owner.iter().cloned().chain(terms.into_iter().map(text)).collect();
        let counts = transaction.fetch_all(&self.sql(&count), &values).await?;
        if counts.is_empty() {
            return Ok(Vec::new());
        }

        // Whole numbers add up the same in any order, so memories that tie do so exactly.
        let rank = format!(
            "WITH wanted (word, rarity) AS (VALUES {}) \
             SELECT memory FROM wanted CROSS JOIN {{prefix}}memory_terms \
             WHERE {OF_USER} AND term = word GROUP BY memory \
             ORDER BY count(*) = {wanted} DESC, \
             sum(CAST(rarity * weight * 1e12 AS BIGINT)) DESC, memory DESC LIMIT $3",
            placeholders(3, counts.len(), 2)
        );
        let mut values = [owner, &[integer(query.limit)]].concat();
        for mut row in counts {
            values.extend([row.take(0)?, rarity(row.take(1)?, total).into()]);
        }
        let rows = transaction.fetch_all(&self.sql(&rank), &values).await?;
        rows.into_iter().map(|mut row| row.take(0)).collect()
    }

    /// The memories in the order of `ids`.
    async fn memories_by_id(
        &self,
        transaction: &mut Transaction,
        ids: &[i64],
    ) -> Result<Vec<Memory>> {
        let mut memories = Vec::with_capacity(ids.len());
        for batch in ids.chunks(128) {
            let select = format!(
                "SELECT memory_id, content, created_at, id FROM {{prefix}}memories WHERE id IN {}",
                placeholders(0, 1, batch.len())
            );
            let values: Vec<_> = batch.iter().copied().map(Value::Int).collect();
            let mut rows = transaction.fetch_all(&self.sql(&select), &values).await?;
            rows.sort_by_cached_key(|Row(row)| values.iter().position(|id| row.last() == Some(id)));
            for row in &mut rows {
                memories.push(read_memory(row)?);
            }
        }
        Ok(memories)
    }

    pub(super) async fn delete_memories(
        &self,
        transaction: &mut Transaction,
        user: &User,
        id: Option<&str>,
    ) -> Result<u64> {
        self.lock_memories(transaction, user).await?;
        let which = format!("{OF_USER} {}", if id.is_some() { "AND memory_id = $3" } else { "" });
        let values = &Vec::from_iter(user.names().into_iter().chain(id.map(text)));
        let rows = format!("FROM {{prefix}}memories WHERE {which}");
        let terms =
            format!("DELETE FROM {{prefix}}memory_terms WHERE memory IN (SELECT id {rows})");
        transaction.execute(&self.sql(&terms), values).await?;
        transaction.execute(&self.sql(&format!("DELETE {rows}")), values).await
    }
}
