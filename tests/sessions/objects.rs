//! Artifacts whose bytes are in an object store.

use std::fs;
use std::path::{Path, PathBuf};

use haversack::store::{Owner, Store as _, conformance};
use haversack::{ErrorKind, Result};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;
use object_store::local::LocalFileSystem;

const ANN: Owner<'_> = Owner::User { app: "app", user: "ann" };

haversack_testkit::test_on!([sqlite, postgres]: [
    conforms_and_leaves_no_object,
    names_reach_no_path,
    a_failed_deletion_is_finished_by_the_next,
]);

async fn open(backend: &Backend) -> Result<(SqlStore, PathBuf)> {
    let folder = backend.folder().join("objects");
    fs::create_dir(&folder).unwrap();
    let objects = LocalFileSystem::new_with_prefix(&folder).unwrap();
    let store = SqlStore::connect(&backend.url).await?.with_object_store_0_14(objects);
    Ok((store, folder.join("haversack_artifacts")))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

async fn conforms_and_leaves_no_object(backend: &Backend) -> Result<()> {
    let (store, folder) = open(backend).await?;
    conformance::check(&store).await?;
    assert_eq!(files(&folder).len(), 0);
    assert_eq!(backend.tables_with_rows().await, [""; 0]);
    Ok(())
}

async fn names_reach_no_path(backend: &Backend) -> Result<()> {
    let without = SqlStore::connect(&backend.url).await?;
    without.save_artifact(ANN, "earlier", "text/plain", "inline".into()).await?;
    let (store, folder) = open(backend).await?;
    store.save_artifact(ANN, "../x", "text/plain", "content".into()).await?;

    assert_eq!(files(folder.parent().unwrap()), [&*folder]);
    let [file] = &files(&folder)[..] else { panic!("one save makes one object") };
    assert_eq!(fs::read(file).unwrap(), b"content");
    assert_eq!(store.load_artifact(ANN, "earlier", None).await?.unwrap().bytes, "inline");

    // A process that was not given the object store can neither read the bytes nor orphan them.
    let error = without.load_artifact(ANN, "../x", None).await.unwrap_err();
    assert!(error.message().contains("with_object_store_0_14"), "{error}");
    assert_eq!(without.delete_user("app", "ann").await.unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(store.load_artifact(ANN, "../x", None).await?.unwrap().bytes, "content");
    Ok(())
}

async fn a_failed_deletion_is_finished_by_the_next(backend: &Backend) -> Result<()> {
    let (store, folder) = open(backend).await?;
    store.save_artifact(ANN, "a", "text/plain", "private".into()).await?;
    // With a file in the folder's place, the object store fails.
    let moved = backend.folder().join("moved");
    fs::rename(&folder, &moved).unwrap();
    fs::write(&folder, "").unwrap();
    assert_eq!(store.delete_user("app", "ann").await.unwrap_err().kind(), ErrorKind::Store);

    fs::remove_file(&folder).unwrap();
    fs::rename(&moved, &folder).unwrap();
    store.delete_user("app", "ann").await?;
    assert_eq!(files(&folder).len(), 0);
    Ok(())
}
