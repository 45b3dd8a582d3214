//! The driver's errors, in words that say what to do.

use haversack_wire::{Error, ErrorKind};

use super::dialect::Dialect;

pub(super) const READ_ONLY_TRANSACTION: &str = "25006";

pub(super) fn failed(error: sqlx::Error) -> Error {
    let message = match &error {
        sqlx::Error::PoolTimedOut => "no connection to the database came free or could be made in \
            time; check that it is up and that the pool is large enough, then try again"
            .to_owned(),
        sqlx::Error::Io(cause) => {
            format!("the database cannot be reached ({cause}); check that it is up, then try again")
        }
        sqlx::Error::Database(cause) => format!("the database answered: {}", cause.message()),
        other => format!("the database failed: {other}"),
    };
    Error::new(ErrorKind::Store, message).with_source(error)
}

/// Whether Postgres refused a value for its type: the class 22 of SQLSTATE.
pub(crate) fn is_bad_value(error: &Error) -> bool {
    has_code(error, "22")
}

/// Whether Postgres refused a statement for the role's privileges, or for a row-level policy.
pub(crate) fn is_not_permitted(error: &Error) -> bool {
    has_code(error, "42501")
}

/// Whether the database, or this connection to it, takes no writes.
pub(super) fn is_read_only(error: &Error, dialect: Dialect) -> bool {
    const READ_ONLY: i32 = 8;
    let on_sqlite = driver_error(error).and_then(sqlite_code) == Some(READ_ONLY);
    dialect.pick(on_sqlite, has_code(error, READ_ONLY_TRANSACTION))
}

/// Whether the pool gave up waiting for a connection, or for its answer to a ping.
pub(super) fn is_pool_timeout(error: &Error) -> bool {
    matches!(driver_error(error), Some(sqlx::Error::PoolTimedOut))
}

/// Whether the same operation may well succeed in a moment.
pub(super) fn is_passing(error: &Error, dialect: Dialect) -> bool {
    // A lost connection; a server that is stopping, starting or full; a transaction that was ended
    // for its silence, or as the loser of a deadlock; a server that is not the primary yet, or no more.
    const ON_POSTGRES: [&str; 9] =
        ["08", "57P01", "57P02", "57P03", "57P05", "53300", "25P03", "40", READ_ONLY_TRANSACTION];
    const BUSY: i32 = 5;
    const LOCKED: i32 = 6;
    match (driver_error(error), dialect) {
        (Some(sqlx::Error::PoolTimedOut), _) => true,
        (Some(sqlx::Error::Io(_)), Dialect::Postgres) => true,
        (Some(_), Dialect::Postgres) => ON_POSTGRES.iter().any(|code| has_code(error, code)),
        (Some(error), Dialect::Sqlite) => matches!(sqlite_code(error), Some(BUSY | LOCKED)),
        (None, _) => false,
    }
}

/// SQLite's primary result code.
pub(super) fn sqlite_code(error: &sqlx::Error) -> Option<i32> {
    let extended: i32 = error.as_database_error()?.code()?.parse().ok()?;
    Some(extended & 0xff)
}

fn driver_error(error: &Error) -> Option<&sqlx::Error> {
    std::error::Error::source(error)?.downcast_ref()
}

fn has_code(error: &Error, start: &str) -> bool {
    driver_error(error)
        .and_then(|error| error.as_database_error()?.code())
        .is_some_and(|code| code.starts_with(start))
}

/// Never repeats the URL, which may hold a password.
pub(super) fn bad_url(problem: impl std::fmt::Display) -> Error {
    let message = format!(
        "the database URL is not usable: {problem}; write it as `sqlite:sessions.db`, \
         `sqlite::memory:` or `postgres://user:password@host/database`"
    );
    Error::new(ErrorKind::Config, message)
}
