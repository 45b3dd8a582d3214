//! Versioned schemas, one for each component that keeps tables.

use haversack_wire::{Error, ErrorKind, Result};

use super::handle::Database;
use super::transaction::Transaction;
use super::value::params;

/// The scripts that build one component's tables. Version `n` is what the first `n` steps leave,
/// so a released step never changes. Steps go through [`Database::sql`].
pub(crate) struct Migrations<'a> {
    pub(crate) component: &'a str,
    pub(crate) steps: &'a [&'a str],
}

impl Database {
    /// Runs the steps that the database has not seen, all or none.
    pub(crate) async fn migrate(&self, migrations: &Migrations<'_>) -> Result<()> {
        // A schema that is current needs neither a lock nor the right to create tables.
        if self.missing_steps(&mut self.read().await?, migrations).await?.is_empty() {
            return Ok(());
        }
        let mut transaction = self.write().await?;
        transaction.lock(&self.sql("{prefix}versions")).await?;
        let create = "CREATE TABLE IF NOT EXISTS {prefix}versions \
                      (component TEXT PRIMARY KEY, version BIGINT NOT NULL)";
        transaction.script(&self.sql(create)).await?;
        for step in self.missing_steps(&mut transaction, migrations).await? {
            transaction.script(&self.sql(step)).await?;
        }
        let record = "INSERT INTO {prefix}versions (component, version) VALUES ($1, $2) \
                      ON CONFLICT (component) DO UPDATE SET version = excluded.version";
        let version = migrations.steps.len() as i64;
        transaction.execute(&self.sql(record), params![migrations.component, version]).await?;
        transaction.commit().await
    }

    async fn missing_steps<'a>(
        &self,
        transaction: &mut Transaction,
        &Migrations { component, steps }: &Migrations<'a>,
    ) -> Result<&'a [&'a str]> {
        let exists = self.dialect().pick(
            "SELECT 1 FROM sqlite_master WHERE name = '{prefix}versions'",
            "SELECT 1 FROM pg_tables \
             WHERE schemaname = current_schema() AND tablename = '{prefix}versions'",
        );
        if transaction.fetch_optional(&self.sql(exists), &[]).await?.is_none() {
            return Ok(steps);
        }
        let select = self.sql("SELECT version FROM {prefix}versions WHERE component = $1");
        let version: u64 = match transaction.fetch_optional(&select, params![component]).await? {
            Some(mut row) => row.take(0)?,
            None => 0,
        };
        usize::try_from(version).ok().and_then(|done| steps.get(done..)).ok_or_else(|| {
            let message = format!(
                "the {component} tables under the prefix `{}` are of version {version}, and this \
                 haversack-sql knows versions up to {}; upgrade haversack-sql (nothing was changed)",
                self.prefix(),
                steps.len(),
            );
            Error::new(ErrorKind::Store, message)
        })
    }
}
