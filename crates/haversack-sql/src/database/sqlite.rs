//! Connecting to SQLite, and its values.

use std::time::{Duration, Instant};

use haversack_wire::{Error, ErrorKind, Result};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteRow};
use sqlx::{Row as _, SqlitePool, TypeInfo as _, ValueRef as _};

use super::error::{bad_url, sqlite_code};
use super::value::Value;

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn connect(url: &str) -> Result<SqlitePool> {
    let options: SqliteConnectOptions = url.parse().map_err(bad_url)?;
    let options = options.create_if_missing(true).busy_timeout(BUSY_TIMEOUT);
    let path = options.get_filename().display().to_string();
    let mut pool = SqlitePoolOptions::new().test_before_acquire(false);
    if url.contains(":memory:") || url.contains("mode=memory") {
        // The data lives only as long as its connection.
        pool = pool.max_connections(1).idle_timeout(None).max_lifetime(None);
    }
    let opened = async {
        let pool = pool.connect_with(options).await?;
        use_write_ahead_log(&pool).await?;
        Ok(pool)
    };
    opened.await.map_err(|error: sqlx::Error| {
        let message = format!(
            "cannot open `{path}` as a SQLite database ({error}); check that its folder exists \
             and is writable, and that the file is a database"
        );
        Error::new(ErrorKind::Store, message).with_source(error)
    })
}

/// Changing the journal mode ignores the busy timeout, so processes that start together retry.
async fn use_write_ahead_log(pool: &SqlitePool) -> sqlx::Result<()> {
    const BUSY: i32 = 5;
    const READ_ONLY: i32 = 8;
    let started = Instant::now();
    loop {
        let Err(error) = sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(pool).await else {
            return Ok(());
        };
        match sqlite_code(&error) {
            Some(READ_ONLY) => return Ok(()),
            Some(BUSY) if started.elapsed() < BUSY_TIMEOUT => {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            _ => return Err(error),
        }
    }
}

pub(super) type Driver = sqlx::Sqlite;

pub(super) const NULL: Option<i64> = None;

pub(super) fn column(row: &SqliteRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    if raw.is_null() {
        return Ok(Value::Null);
    }
    Ok(match raw.type_info().name() {
        "INTEGER" => Value::Int(row.try_get_unchecked(index)?),
        "REAL" => Value::Float(row.try_get_unchecked(index)?),
        "BLOB" => Value::Bytes(row.try_get_unchecked(index)?),
        _ => Value::Text(String::from_utf8_lossy(row.try_get_unchecked(index)?).into_owned()),
    })
}
