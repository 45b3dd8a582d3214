//! Deletes chunks by their owner, across all indexes.

use haversack_wire::Result;

use super::storage::{MIGRATIONS, delete_chunks, lock_chunks};
use super::{keyword, vector};
use crate::contexts::unfiltered::{self, BATCH};
use crate::database::{Database, Dialect, Transaction, Value, params};

/// Deletes the chunks whose `session` meets `condition`, and counts them. Those without an owner go
/// too, unless `confirm` fails on that count.
pub(in crate::contexts) async fn erase<F: Future<Output = Result<()>>>(
    database: &Database,
    condition: &str,
    values: &[Value],
    confirm: impl FnOnce(u64) -> F,
) -> Result<u64> {
    let words = keyword::migrations(database.dialect());
    let has_index =
        async { has_tables(database, &mut database.read().await?, words.component).await };
    if !database.timed(has_index).await? {
        return confirm(0).await.map(|()| 0);
    }
    database.timed(database.migrate(&MIGRATIONS)).await?;
    let owned = delete_all(database, condition, values).await?;
    confirm(owned).await?;
    let erased = owned + drop_ownerless(database).await?;
    if database.dialect() == Dialect::Sqlite {
        // FTS5 only marks a row as deleted, until its pages are merged.
        let merge = "INSERT INTO {prefix}context_words ({prefix}context_words) VALUES ('optimize')";
        database.timed(database.pool().execute(&database.sql(merge), &[])).await?;
    }
    Ok(erased)
}

/// Deletes the indexes of the first release, which no step uses and which do not say whose a chunk is.
pub(super) async fn drop_ownerless(database: &Database) -> Result<u64> {
    let sql = "SELECT DISTINCT index_id FROM {prefix}context_chunks WHERE session IS NULL";
    let mut deleted = 0;
    for mut row in unfiltered::fetch(database, &database.sql(sql), &[]).await? {
        deleted += drop_index(database, row.take(0)?).await?;
    }
    Ok(deleted)
}

pub(super) async fn drop_index(database: &Database, index: i64) -> Result<u64> {
    let unbuilt = database.sql("DELETE FROM {prefix}context_indexes WHERE id = $1");
    database.timed(database.pool().execute(&unbuilt, params![index])).await?;
    delete_all(database, "index_id = $1", params![index]).await
}

async fn delete_all(database: &Database, condition: &str, values: &[Value]) -> Result<u64> {
    let batch =
        format!("id IN (SELECT id FROM {{prefix}}context_chunks WHERE {condition} LIMIT {BATCH})");
    let vectors = vector::migrations(database.dialect());
    let mut deleted = 0;
    loop {
        let delete = async {
            let mut open = lock_chunks(database).await?;
            let has_vectors = has_tables(database, &mut open, vectors.component).await?;
            let count = delete_chunks(database, &mut open, &batch, values, has_vectors).await?;
            open.commit().await.map(|()| count)
        };
        match database.timed(delete).await? {
            0 => return Ok(deleted),
            count => deleted += count,
        }
    }
}

async fn has_tables(database: &Database, open: &mut Transaction, component: &str) -> Result<bool> {
    let sql = database.sql("SELECT 1 FROM {prefix}versions WHERE component = $1");
    Ok(open.fetch_optional(&sql, params![component]).await?.is_some())
}
