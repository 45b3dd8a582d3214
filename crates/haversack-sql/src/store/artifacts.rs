//! Artifacts: a row for each version, with the bytes in it or in an object store.
//!
//! No transaction spans the database and the object store. So an object that no artifact refers to
//! (one being uploaded, or one to be deleted) is listed in `loose_objects` until that is settled,
//! and a crash in between leaves nothing that a later deletion does not sweep.

use std::hash::{BuildHasher as _, RandomState};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use haversack::store::{Artifact, ArtifactInfo, Owner};
use haversack_wire::{Error, ErrorKind, Result};

use super::objects::Objects;
use super::tables::{IN_SCOPE, Tables, columns, scoped};
use super::text::{integer, millis, take_text, take_time, text};
use crate::database::{Row, Transaction, Value};

const INFO_COLUMNS: &str = "name, version, mime_type, size, created_at";
const SETTLE_OBJECT: &str = "DELETE FROM {prefix}loose_objects WHERE object = $1";
const LONGEST_UPLOAD: Duration = Duration::from_secs(24 * 60 * 60);

fn read_info(row: &mut Row) -> Result<ArtifactInfo> {
    let (name, mime_type) = (take_text(row, 0)?, take_text(row, 2)?);
    Ok(ArtifactInfo::new(name, row.take(1)?, mime_type, row.take(3)?, take_time(row, 4)?))
}

impl Tables {
    /// Puts the bytes in the object store under a random name: nothing that a user or a model
    /// chose is ever part of a path.
    async fn upload(&self, objects: &Objects, bytes: Bytes) -> Result<String> {
        let random = || RandomState::new().hash_one(SystemTime::now());
        let object =
            format!("{}artifacts/{:016x}{:016x}", self.database.prefix(), random(), random());
        let insert =
            "INSERT INTO {prefix}loose_objects (object, delete_at) VALUES ($1, {now} + $2)";
        self.execute(insert, &[text(&object), millis(LONGEST_UPLOAD)]).await?;
        objects.put(&object, bytes).await?;
        Ok(object)
    }

    pub(super) async fn save_artifact(
        &self,
        owner: Owner<'_>,
        name: &str,
        mime_type: &str,
        bytes: Bytes,
    ) -> Result<u64> {
        owner.check_name(name)?;
        let size = integer(bytes.len());
        let (object, inline) = match &self.objects {
            Some(objects) => (text(self.upload(objects, bytes).await?), Value::Null),
            None => (Value::Null, Value::Bytes(bytes.into())),
        };
        let mut transaction = self.write_artifact(owner, name).await?;
        if object != Value::Null {
            transaction.execute(&self.sql(SETTLE_OBJECT), std::slice::from_ref(&object)).await?;
        }
        let insert = format!(
            "INSERT INTO {{prefix}}artifacts \
                (app, user_id, session_id, scope, name, mime_type, size, object, bytes, created_at, version) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, {{now}}, \
                (SELECT coalesce(max(version), 0) + 1 FROM {{prefix}}artifacts WHERE {IN_SCOPE} AND name = $5)) \
             RETURNING version"
        );
        let values = scoped(owner, [text(name), text(mime_type), size, object, inline]);
        let row = transaction.fetch_optional(&self.sql(&insert), &values).await?;
        let version = row.unwrap_or(Row(Vec::new())).take(0)?;
        transaction.commit().await?;
        Ok(version)
    }

    async fn write_artifact(&self, owner: Owner<'_>, name: &str) -> Result<Transaction> {
        self.write_alone(&[&columns(owner)[..], &[name]].concat()).await
    }

    pub(super) async fn load_artifact(
        &self,
        owner: Owner<'_>,
        name: &str,
        version: Option<u64>,
    ) -> Result<Option<Artifact>> {
        let which = if version.is_some() { "AND version = $6" } else { "ORDER BY version DESC" };
        let select = format!(
            "SELECT {INFO_COLUMNS}, object, bytes FROM {{prefix}}artifacts \
             WHERE {IN_SCOPE} AND name = $5 {which} LIMIT 1"
        );
        let mut values = scoped(owner, [text(name)]);
        values.extend(version.map(integer));
        let Some(mut row) = self.fetch(&select, &values).await?.pop() else { return Ok(None) };
        let bytes = match row.take::<Option<String>>(5)? {
            Some(object) => self.require_objects()?.get(&object).await?,
            None => row.take::<Vec<u8>>(6)?.into(),
        };
        Ok(Some(Artifact::new(read_info(&mut row)?, bytes)))
    }

    pub(super) async fn list_artifacts(&self, owner: Owner<'_>) -> Result<Vec<ArtifactInfo>> {
        let select = format!("SELECT {INFO_COLUMNS} FROM {{prefix}}artifacts WHERE {IN_SCOPE}");
        let mut rows = self.fetch(&select, &scoped(owner, [])).await?;
        let mut versions = rows.iter_mut().map(read_info).collect::<Result<Vec<_>>>()?;
        versions.sort_unstable_by(|a, b| (&a.name, a.version).cmp(&(&b.name, b.version)));
        Ok(versions)
    }

    pub(super) async fn delete_artifact(&self, owner: Owner<'_>, name: &str) -> Result<bool> {
        let mut transaction = self.write_artifact(owner, name).await?;
        let (which, values) = (format!("{IN_SCOPE} AND name = $5"), scoped(owner, [text(name)]));
        let existed = self.delete_artifact_rows(&mut transaction, &which, &values).await?;
        transaction.commit().await?;
        self.sweep_objects().await?;
        Ok(existed)
    }

    /// Call [`Self::sweep_objects`] once the transaction is committed.
    pub(super) async fn delete_artifact_rows(
        &self,
        transaction: &mut Transaction,
        which: &str,
        values: &[Value],
    ) -> Result<bool> {
        let delete = format!("DELETE FROM {{prefix}}artifacts WHERE {which} RETURNING object");
        let deleted = transaction.fetch_all(&self.sql(&delete), values).await?;
        let existed = !deleted.is_empty();
        let objects = deleted.into_iter().flat_map(|Row(row)| row).filter(|o| *o != Value::Null);
        let loose: Vec<_> = objects.map(|object| [object, Value::Int(0)]).collect();
        if !loose.is_empty() {
            self.require_objects()?;
        }
        self.insert(transaction, "{prefix}loose_objects (object, delete_at)", loose).await?;
        Ok(existed)
    }

    pub(super) async fn sweep_objects(&self) -> Result<()> {
        let Some(objects) = &self.objects else { return Ok(()) };
        let select = "SELECT object FROM {prefix}loose_objects WHERE delete_at <= {now}";
        for mut row in self.fetch(select, &[]).await? {
            let object = take_text(&mut row, 0)?;
            objects.delete(&object).await?;
            self.execute(SETTLE_OBJECT, &[text(object)]).await?;
        }
        Ok(())
    }

    fn require_objects(&self) -> Result<&Objects> {
        let message = "the artifact's bytes are in an object store; give it to this process too, \
                       with `SqlStore::with_object_store_0_14` (feature `object-store-0-14`)";
        self.objects.as_ref().ok_or_else(|| Error::new(ErrorKind::Config, message))
    }
}
