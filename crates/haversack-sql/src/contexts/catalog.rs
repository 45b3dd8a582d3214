//! Keeps every version of every context.

use haversack_grammar::{Definition, Parser};
use haversack_wire::{Error, ErrorKind, Result};

use super::digest::Digest;
use super::statement::Statement;
use crate::database::{Database, Migrations, Row, Value, params};

const MIGRATIONS: Migrations<'static> = Migrations {
    component: "context catalog",
    oldest_reader: 1,
    steps: &["CREATE TABLE {prefix}context_catalog (
        name TEXT NOT NULL, version BIGINT NOT NULL, digest TEXT NOT NULL, statement TEXT NOT NULL,
        created_at BIGINT NOT NULL, PRIMARY KEY (name, version)
    )"],
};

pub(super) fn digest_of(definition: &Definition) -> String {
    Digest::of([definition.meaning()]).hex()
}

/// The versions of contexts that a database has seen. A version's meaning never changes.
///
/// Preparing a statement that has a `VERSION` clause registers it. One without is a draft, free to
/// change until version 1 is registered. Each call has 60 seconds.
///
/// ```
/// use haversack_sql::{Database, contexts::Catalog};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let catalog = Catalog::open(Database::connect("sqlite::memory:").await?).await?;
/// catalog.register("
///     CREATE AGENT CONTEXT support.ticket VERSION 2
///     ROOT tickets AS ticket LOOKUP ticket.id = SESSION ticket_id
///     OUTPUT SLOTS subject AS ticket.subject;").await?;
/// assert_eq!(catalog.versions("support.ticket").await?, [2]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Catalog {
    database: Database,
}

impl Catalog {
    /// Opens the catalog, and creates its table if it is missing.
    pub async fn open(database: impl Into<Database>) -> Result<Self> {
        let database = database.into();
        database.timed(database.migrate(&MIGRATIONS)).await?;
        Ok(Self { database })
    }

    /// Adds a version, or does nothing if it is there already.
    ///
    /// Fails with [`ErrorKind::Conflict`] if that version is there with another meaning.
    pub async fn register(&self, statement: impl Into<Statement>) -> Result<()> {
        let definition = statement.into().into_definition()?;
        let name = definition.name();
        let version = definition.version();
        let digest = digest_of(&definition);
        let mut known = self.digest(name, version).await?;
        if known.is_none() {
            let sql =
                "INSERT INTO {prefix}context_catalog (name, version, digest, statement, created_at)
                       VALUES ($1, $2, $3, $4, {now}) ON CONFLICT DO NOTHING";
            let values = params![name, version, &digest, definition.to_string()];
            self.rows(sql, values).await?;
            known = self.digest(name, version).await?;
        }
        if known == Some(digest) {
            return Ok(());
        }
        let next = u64::from(self.versions(name).await?.pop().unwrap_or(version)) + 1;
        let message = format!(
            "context `{name}` means something else than its version {version} in the catalog; \
             write `VERSION {next}` after its name, or undo the change"
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// The versions of a context, oldest first.
    pub async fn versions(&self, name: &str) -> Result<Vec<u32>> {
        let sql = "SELECT version FROM {prefix}context_catalog WHERE name = $1 ORDER BY version";
        let rows = self.rows(sql, params![name]).await?;
        rows.into_iter().map(|mut row| Ok(row.take::<u64>(0)? as u32)).collect()
    }

    /// One version of a context, for a caller that must not move to a newer one.
    ///
    /// `Prepare::<Ticket>::new(database, definition)` prepares it for a struct. That version must
    /// have the struct's slots and steps, and no `SESSION` key that the struct's own statement lacks.
    pub async fn pinned(&self, name: &str, version: u32) -> Result<Definition> {
        let Some(statement) = self.field("statement", name, version).await? else {
            let known = self.versions(name).await?;
            let message = format!(
                "the catalog has no version {version} of context `{name}`; it has {known:?}"
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let parser = Parser::new().file("the catalog").max_statement_bytes(usize::MAX);
        let parsed = parser
            .parse(statement)
            .map_err(|error| Error::new(ErrorKind::Store, error.to_string()).with_source(error))?;
        let digest = self.digest(name, version).await?;
        parsed.into_iter().find(|definition| Some(digest_of(definition)) == digest).ok_or_else(
            || {
                let message = format!(
                    "version {version} of context `{name}` was edited in the catalog; restore it"
                );
                Error::new(ErrorKind::Store, message)
            },
        )
    }

    /// The highest version of a context.
    pub async fn latest(&self, name: &str) -> Result<Definition> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("the catalog has no context `{name}`; register it first"),
            )
        };
        self.pinned(name, self.versions(name).await?.pop().ok_or_else(missing)?).await
    }

    /// A statement without `VERSION` is a draft, free to change until version 1 is registered.
    pub(super) async fn admit(&self, definition: &Definition) -> Result<()> {
        if definition.is_versioned() || self.digest(definition.name(), 1).await?.is_some() {
            self.register(definition).await?;
        }
        Ok(())
    }

    async fn digest(&self, name: &str, version: u32) -> Result<Option<String>> {
        self.field("digest", name, version).await
    }

    async fn field(&self, field: &'static str, name: &str, version: u32) -> Result<Option<String>> {
        let sql = format!(
            "SELECT {field} FROM {{prefix}}context_catalog WHERE name = $1 AND version = $2"
        );
        let row = self.rows(&sql, params![name, version]).await?.pop();
        row.map(|mut row| row.take(0)).transpose()
    }

    async fn rows(&self, template: &str, values: &[Value]) -> Result<Vec<Row>> {
        let database = &self.database;
        database.timed(database.pool().fetch_all(&database.sql(template), values)).await
    }
}
