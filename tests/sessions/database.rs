//! Connecting, and the schema.

use futures_util::future::try_join_all;
use haversack::store::{Owner, Store as _, conformance};
use haversack::{ErrorKind, Result};
use haversack_sql::{Database, SqlStore};
use haversack_testkit::backend::Backend;

const APP: Owner<'_> = Owner::App("app");

haversack_testkit::test_on!([sqlite, postgres]: [
    migrates_once_when_many_start_together,
    refuses_a_newer_schema_that_it_cannot_use,
    keeps_to_its_prefix,
    takes_the_applications_pool,
]);

async fn migrates_once_when_many_start_together(backend: &Backend) -> Result<()> {
    let stores = try_join_all((0..8).map(|_| SqlStore::connect(&backend.url))).await?;
    stores[0].set_state(APP, "key", Some("1")).await?;
    assert_eq!(stores[7].get_state(APP, "key").await?.as_deref(), Some("1"));
    Ok(())
}

async fn refuses_a_newer_schema_that_it_cannot_use(backend: &Backend) -> Result<()> {
    backend.open().await;
    backend.execute("UPDATE haversack_versions SET version = 99").await;
    // A newer version that has only added to the tables lets this one go on beside it.
    SqlStore::connect(&backend.url).await?.set_state(APP, "key", Some("1")).await?;

    backend.execute("UPDATE haversack_versions SET oldest_reader = 99").await;
    let error = SqlStore::connect(&backend.url).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    assert!(
        error.message().contains("version 99") && error.message().contains("upgrade"),
        "{error}"
    );
    assert_eq!(backend.query("SELECT CAST(version AS TEXT) FROM haversack_versions").await, ["99"]);
    Ok(())
}

async fn keeps_to_its_prefix(backend: &Backend) -> Result<()> {
    let database = Database::connect(&backend.url).await?;
    let longest = "p".repeat(30);
    let first = SqlStore::new(database.clone().with_table_prefix(&longest)?).await?;
    let tables = backend.tables().await;
    assert!(tables.len() > 1 && tables.iter().all(|name| name.starts_with(&longest)), "{tables:?}");

    first.set_state(APP, "key", Some("1")).await?;
    assert_eq!(SqlStore::new(&database).await?.get_state(APP, "key").await?, None);
    for bad in ["", "1a", "Upper", "a;b", "a b", &"p".repeat(31)] {
        assert_eq!(database.clone().with_table_prefix(bad).unwrap_err().kind(), ErrorKind::Config);
    }
    Ok(())
}

/// With one connection, an operation that took a second would wait for ever.
async fn takes_the_applications_pool(backend: &Backend) -> Result<()> {
    let database: Database = if backend.is_postgres() {
        let pool = sqlx::postgres::PgPoolOptions::new().max_connections(1);
        pool.connect(&backend.url).await.unwrap().into()
    } else {
        let pool = sqlx::sqlite::SqlitePoolOptions::new().max_connections(1);
        pool.connect(&format!("{}?mode=rwc", backend.url)).await.unwrap().into()
    };
    conformance::check(&SqlStore::new(database).await?).await
}

#[tokio::test]
async fn sqlite_in_memory_conforms() -> Result<()> {
    conformance::check(&SqlStore::connect("sqlite::memory:\n").await?).await
}

#[tokio::test]
#[ignore = "needs HAVERSACK_TEST_POSTGRES"]
async fn postgres_conforms_without_pgvector_and_uses_it_where_it_is() -> Result<()> {
    let backend = Backend::postgres().await;
    assert!(SqlStore::connect(&backend.url).await?.uses_pgvector(), "CREATE EXTENSION vector");
    let without = SqlStore::connect(&backend.url.replace(",public", "")).await?;
    assert!(!without.uses_pgvector());
    conformance::check(&without).await?;
    backend.remove().await;
    Ok(())
}

#[tokio::test]
async fn a_bad_url_is_explained_without_its_password() {
    for url in [
        "",
        "sessions.db",
        "mysql://ann:hunter2@127.0.0.1/db",
        "postgres://ann:hunter2@127.0.0.1:port/db",
    ] {
        let error = SqlStore::connect(url).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(error.message().contains("sqlite:sessions.db"), "{error}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_a_database_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes.txt");
    let content = "not a database\n".repeat(100);
    std::fs::write(&notes, &content).unwrap();
    for path in [notes.clone(), folder.path().join("missing/sessions.db")] {
        let error = SqlStore::connect(&format!("sqlite:{}", path.display())).await.unwrap_err();
        assert!(error.message().contains(path.to_str().unwrap()), "{error}");
    }
    assert_eq!(std::fs::read_to_string(notes).unwrap(), content);
}
