//! Artifacts: a row for each version, with the bytes in it or in an object store.
//!
//! No transaction spans the database and the object store. So an object that no artifact refers to
//! (one being uploaded, or one to be deleted) is listed in `loose_objects` until that is settled,
//! and a crash in between leaves nothing that a later deletion does not sweep.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use haversack::store::{Artifact, ArtifactInfo, Owner};
use haversack_wire::{Error, ErrorKind, Result, unique_id};

use super::objects::Objects;
use super::tables::{IN_SCOPE, OwnedOwner, Tables, columns, scoped};
use super::text::{integer, millis, take_text, take_time, text};
use super::write::Write;
use crate::database::{Row, Transaction, Value};

const INFO_COLUMNS: &str = "name, version, mime_type, size, created_at";
const SETTLE_OBJECT: &str = "DELETE FROM {prefix}loose_objects WHERE object = $1";
const LONGEST_UPLOAD: Duration = Duration::from_secs(24 * 60 * 60);

fn read_info(row: &mut Row) -> Result<ArtifactInfo> {
    let name = take_text(row, 0)?;
    let mime_type = take_text(row, 2)?;
    Ok(ArtifactInfo::new(name, row.take(1)?, mime_type, row.take(3)?, take_time(row, 4)?))
}

impl Tables {
    /// Puts the bytes in the object store under a random name: nothing that a user or a model
    /// chose is ever part of a path.
    async fn upload(self: &Arc<Self>, objects: &Objects, bytes: Bytes) -> Result<String> {
        let object = unique_id(&format!("{}artifacts/", self.database.prefix()));
        let list = "INSERT INTO {prefix}loose_objects (object, delete_at) VALUES ($1, {now} + $2) \
                    ON CONFLICT DO NOTHING";
        self.write(Write::ListObject(list, vec![text(&object), millis(LONGEST_UPLOAD)])).await?;
        objects.put(&object, bytes).await?;
        Ok(object)
    }

    pub(super) async fn save_artifact(
        self: &Arc<Self>,
        owner: OwnedOwner,
        name: String,
        mime_type: &str,
        bytes: Bytes,
    ) -> Result<u64> {
        owner.get().check_name(&name)?;
        let size = integer(bytes.len());
        let (object, inline) = match &self.objects {
            Some(objects) => (Some(self.upload(objects, bytes).await?), Value::Null),
            None => (None, Value::Bytes(bytes.into())),
        };
        let described =
            [text(&name), text(mime_type), size, object.as_ref().map(text).into(), inline];
        let values = scoped(owner.get(), described);
        let saved = self.write(Write::SaveArtifact(owner, name, values)).await;
        // The bytes of a user who was erased during the upload must not wait for a sweep.
        if let (Err(error), Some(object)) = (&saved, object)
            && error.kind() == ErrorKind::Conflict
        {
            self.delete_object(object).await?;
        }
        saved
    }

    /// `values` are those that [`Self::save_artifact`] made.
    pub(super) async fn insert_artifact(
        &self,
        transaction: &mut Transaction,
        owner: Owner<'_>,
        name: &str,
        values: &[Value],
    ) -> Result<u64> {
        self.lock_artifact(transaction, owner, name).await?;
        if let [.., object @ Value::Text(_), _] = values {
            transaction.execute(&self.sql(SETTLE_OBJECT), std::slice::from_ref(object)).await?;
        }
        let insert = format!(
            "INSERT INTO {{prefix}}artifacts \
                (app, user_id, session_id, scope, name, mime_type, size, object, bytes, created_at, version) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, {{now}}, \
                (SELECT coalesce(max(version), 0) + 1 FROM {{prefix}}artifacts WHERE {IN_SCOPE} AND name = $5)) \
             RETURNING version"
        );
        let row = transaction.fetch_optional(&self.sql(&insert), values).await?;
        row.unwrap_or(Row(Vec::new())).take(0)
    }

    async fn lock_artifact(
        &self,
        transaction: &mut Transaction,
        owner: Owner<'_>,
        name: &str,
    ) -> Result<()> {
        self.take_turns(transaction, &[&columns(owner)[..], &[name]].concat()).await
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

    pub(super) async fn delete_artifact(
        &self,
        transaction: &mut Transaction,
        owner: Owner<'_>,
        name: &str,
    ) -> Result<u64> {
        self.lock_artifact(transaction, owner, name).await?;
        let which = format!("{IN_SCOPE} AND name = $5");
        self.delete_artifact_rows(transaction, &which, &scoped(owner, [text(name)])).await
    }

    /// Only for a write that goes through [`Self::write_and_sweep`].
    pub(super) async fn delete_artifact_rows(
        &self,
        transaction: &mut Transaction,
        which: &str,
        values: &[Value],
    ) -> Result<u64> {
        let delete = format!("DELETE FROM {{prefix}}artifacts WHERE {which} RETURNING object");
        let deleted = transaction.fetch_all(&self.sql(&delete), values).await?;
        let versions = deleted.len() as u64;
        let objects = deleted.into_iter().flat_map(|Row(row)| row).filter(|o| *o != Value::Null);
        let loose: Vec<_> = objects.map(|object| [object, Value::Int(0)]).collect();
        if !loose.is_empty() {
            self.require_objects()?;
        }
        self.insert(transaction, "{prefix}loose_objects (object, delete_at)", loose).await?;
        Ok(versions)
    }

    /// Makes a write that deletes artifacts, and then deletes the objects that are due.
    pub(super) async fn write_and_sweep(self: &Arc<Self>, write: Write) -> Result<u64> {
        let written = self.write(write).await?;
        if self.objects.is_some() {
            let select = "SELECT object FROM {prefix}loose_objects WHERE delete_at <= {now}";
            for mut row in self.fetch(select, &[]).await? {
                self.delete_object(take_text(&mut row, 0)?).await?;
            }
        }
        Ok(written)
    }

    async fn delete_object(self: &Arc<Self>, object: String) -> Result<()> {
        self.require_objects()?.delete(&object).await?;
        self.write(Write::ListObject(SETTLE_OBJECT, vec![text(object)])).await.map(drop)
    }

    fn require_objects(&self) -> Result<&Objects> {
        let message = "the artifact's bytes are in an object store; give it to this process too, \
                       with `SqlStore::with_object_store_0_14` (feature `object-store-0-14`)";
        self.objects.as_ref().ok_or_else(|| Error::new(ErrorKind::Config, message))
    }
}
