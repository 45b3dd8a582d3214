//! Versioned schemas, one for each component that keeps tables.

use haversack_wire::{Error, ErrorKind, Result};

use super::dialect::{Dialect, quote_identifier};
use super::error::{is_not_permitted, is_read_only};
use super::handle::Database;
use super::transaction::Transaction;
use super::value::params;

/// The scripts that build one component's tables. Version `n` is what the first `n` steps leave,
/// so a released step never changes. Steps go through [`Database::sql`].
pub(crate) struct Migrations<'a> {
    pub(crate) component: &'a str,
    /// The oldest version whose processes can still read and write the tables after these steps.
    /// A step that only adds leaves it as it is, so that old and new can run side by side.
    pub(crate) oldest_reader: u32,
    pub(crate) steps: &'a [&'a str],
}

/// The nearest set of tables: its schema, the path's first schema, whether it is on the path, and
/// whether it is unclear that the connection wants it (if so) or a set of its own (if not).
///
/// `public` is on most paths for its extensions, so a schema in front may well be a tenant's. Two
/// schemas that were both chosen, or are both named after roles, are meant to be apart.
const FIND_ON_POSTGRES: &str = "
SELECT schemaname, current_schema(), place IS NOT NULL, coalesce(CASE
    WHEN place IS NOT NULL THEN schemaname = 'public'
        AND current_schema() NOT IN ('public', current_user)
        AND has_schema_privilege(current_schema(), 'CREATE')
    ELSE schemaname IN ('public', current_user) OR current_schema() = 'public'
        OR (current_schema() = current_user AND schemaname NOT IN (SELECT rolname FROM pg_roles))
    END, TRUE)
FROM pg_tables, array_position(current_schemas(false), schemaname) AS place
WHERE tablename = '{prefix}versions' ORDER BY place, 4 DESC LIMIT 1";

impl Database {
    /// Runs the steps that the database has not seen, all or none.
    pub(crate) async fn migrate(&self, migrations: &Migrations<'_>) -> Result<()> {
        self.migrate_needing(migrations, migrations.steps.len()).await
    }

    /// The same, where the steps after the first `needed` can wait. They are left to a later process
    /// if this one may not make them.
    pub(crate) async fn migrate_needing(
        &self,
        migrations: &Migrations<'_>,
        needed: usize,
    ) -> Result<()> {
        // A schema that is current needs neither a lock nor the right to create tables.
        let look = async { self.missing_steps(&mut self.read().await?, migrations).await };
        let missing = self.timed(look).await?.len();
        if missing == 0 {
            return Ok(());
        }
        let Err(error) = self.run_missing_steps(migrations).await else { return Ok(()) };
        let may_not = is_not_permitted(&error) || is_read_only(&error, self.dialect());
        if may_not && migrations.steps.len() - missing >= needed {
            tracing::warn!(%error, "the tables are not fully upgraded, until a role that may do so opens them");
            return Ok(());
        }
        if is_not_permitted(&error) {
            let message = format!(
                "the {} tables under the prefix `{}` have to be made or upgraded, and this role \
                 may not ({}); open them once as a role that may, and grant this one their use",
                migrations.component,
                self.prefix(),
                error.message(),
            );
            return Err(Error::new(ErrorKind::Store, message).with_source(error));
        }
        Err(error)
    }

    /// Only the wait for the lock is timed, since a step takes as long as its tables are large.
    async fn run_missing_steps(&self, migrations: &Migrations<'_>) -> Result<()> {
        let mut transaction = self.timed(self.write()).await?;
        self.timed(transaction.lock(&self.sql("{prefix}versions"))).await?;
        if let Some(home) = self.home(&mut transaction).await?
            && self.dialect() == Dialect::Postgres
        {
            // New tables go where the others are.
            let first = "SELECT set_config('search_path', \
                         $1 || ', ' || current_setting('search_path'), true)";
            transaction.execute(first, params![quote_identifier(&home)]).await?;
        }
        let create = "CREATE TABLE IF NOT EXISTS {prefix}versions \
                      (component TEXT PRIMARY KEY, version BIGINT NOT NULL, \
                       oldest_reader BIGINT NOT NULL)";
        transaction.script(&self.sql(create)).await?;
        let missing = self.missing_steps(&mut transaction, migrations).await?;
        if missing.is_empty() {
            // Another process came first, and its version may be newer than ours.
            return Ok(());
        }
        for step in missing {
            transaction.script(&self.sql(step)).await?;
        }
        let record = "INSERT INTO {prefix}versions (component, version, oldest_reader) \
                      VALUES ($1, $2, $3) ON CONFLICT (component) DO UPDATE \
                      SET version = excluded.version, oldest_reader = excluded.oldest_reader";
        let &Migrations { component, oldest_reader, steps } = migrations;
        let values = params![component, steps.len() as i64, oldest_reader];
        transaction.execute(&self.sql(record), values).await?;
        transaction.commit().await
    }

    /// The schema that holds the tables of this prefix; none if they are still to be made.
    async fn home(&self, transaction: &mut Transaction) -> Result<Option<String>> {
        let select = self.dialect().pick(
            "SELECT 'main', 'main', TRUE, FALSE FROM sqlite_master WHERE name = '{prefix}versions'",
            FIND_ON_POSTGRES,
        );
        let Some(mut row) = transaction.fetch_optional(&self.sql(select), &[]).await? else {
            return Ok(None);
        };
        let schema: String = row.take(0)?;
        let first: Option<String> = row.take(1)?;
        let is_on_path: bool = row.take(2)?;
        let is_unclear: bool = row.take(3)?;
        if !is_unclear {
            return Ok(is_on_path.then_some(schema));
        }
        let message = format!(
            "the tables under the prefix `{prefix}` are in the schema `{schema}`, which is not the \
             first on this connection's `search_path` that its role may use. To share their data, \
             put it first. To start a separate, empty set, choose another prefix with \
             `Database::with_table_prefix`, or run \
             `CREATE TABLE {}.{prefix}versions (LIKE {}.{prefix}versions INCLUDING ALL)`",
            quote_identifier(first.as_deref().unwrap_or("public")),
            quote_identifier(&schema),
            prefix = self.prefix(),
        );
        Err(Error::new(ErrorKind::Config, message))
    }

    async fn missing_steps<'a>(
        &self,
        transaction: &mut Transaction,
        &Migrations { component, steps, .. }: &Migrations<'a>,
    ) -> Result<&'a [&'a str]> {
        if self.home(transaction).await?.is_none() {
            return Ok(steps);
        }
        let select =
            self.sql("SELECT version, oldest_reader FROM {prefix}versions WHERE component = $1");
        let Some(mut row) = transaction.fetch_optional(&select, params![component]).await? else {
            return Ok(steps);
        };
        let version: u64 = row.take(0)?;
        let oldest_reader: u64 = row.take(1)?;
        let known = steps.len() as u64;
        if oldest_reader > known {
            let message = format!(
                "the {component} tables under the prefix `{}` are of version {version}, and this \
                 haversack-sql knows versions up to {known}; upgrade haversack-sql (nothing was \
                 changed)",
                self.prefix(),
            );
            return Err(Error::new(ErrorKind::Store, message));
        }
        Ok(&steps[version.min(known) as usize..])
    }
}
