//! Watching a session from another process, and finding the keys of runs.

use std::time::Duration;

use futures_util::StreamExt as _;
use futures_util::future::try_join_all;
use haversack::store::{Owner, Store, Wakeups};
use haversack::{Result, SessionId, Sessions};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::time::{sleep, timeout};

use crate::relay::Relay;
use crate::workshop::append;

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    another_process_wakes_a_watcher,
    the_keys_of_a_run_alone_are_no_session,
]);

mod listening {
    use super::*;

    haversack_testkit::test_on!([postgres]: [
        a_thousand_watchers_share_one_connection,
        a_listener_that_is_cut_off_or_silent_is_replaced,
        a_notification_names_nobody,
    ]);
}

async fn assert_woken(wakeups: &mut Wakeups, when: &str) {
    assert_eq!(timeout(Duration::from_secs(60), wakeups.next()).await, Ok(Some(())), "{when}");
}

async fn is_quiet(wakeups: &mut Wakeups) -> bool {
    timeout(Duration::from_millis(300), wakeups.next()).await.is_err()
}

/// A watcher that has been told that it listens.
async fn watch(store: &dyn Store, id: &SessionId) -> Result<Wakeups> {
    let mut wakeups = store.watch(id).await?.expect("our stores can be watched");
    assert_woken(&mut wakeups, "once it listens").await;
    Ok(wakeups)
}

pub(crate) async fn assert_wakes(watched: &dyn Store, written: &Sessions) -> Result<()> {
    // Notifications reach the whole database, so the name must be this test's alone.
    let id = SessionId::new("app", "fay", "watched");
    let store = written.store().fence(&id).await?.unwrap();
    let mut wakeups = watch(watched, &id).await?;
    let mut of_another = watch(watched, &SessionId::new("app", "gus", "watched")).await?;

    let revision = store.commit(&id, append(0, "not followed")).await?;
    store.set_state(Owner::Session(&id), "n", Some("1")).await?;
    assert!(is_quiet(&mut wakeups).await);

    let mut followed = append(revision, "followed");
    followed.is_followed = true;
    store.commit(&id, followed).await?;
    assert_woken(&mut wakeups, "by a commit").await;
    for value in [Some("1"), Some("1"), None] {
        assert!(is_quiet(&mut wakeups).await);
        written.store().set_state(Owner::Session(&id), "temp:stop", value).await?;
        assert_woken(&mut wakeups, "by a key").await;
    }
    written.delete_user("app", "fay").await?;
    assert_woken(&mut wakeups, "by an erasure").await;
    written.store().set_state(Owner::Session(&id), "temp:stop", Some("1")).await?;
    assert_woken(&mut wakeups, "after an erasure").await;
    assert!(is_quiet(&mut of_another).await);
    written.delete(&id).await
}

async fn another_process_wakes_a_watcher(backend: &Backend) -> Result<()> {
    let watched = backend.open().await;
    assert_wakes(watched.store(), &backend.open().await).await?;
    if !backend.url.is_empty() {
        assert_eq!(backend.tables_with_rows().await, [""; 0]);
    }
    Ok(())
}

async fn the_keys_of_a_run_alone_are_no_session(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let id = SessionId::new("app", "carl", "s");
    sessions.store().set_state(Owner::Session(&id), "temp:inbox", Some("1")).await?;
    assert_eq!(sessions.list_all("app").await?, []);
    assert_eq!(sessions.store().list_sessions_with_keys("app", "temp:i", "temp:j").await?, [id]);
    Ok(())
}

async fn a_thousand_watchers_share_one_connection(backend: &Backend) -> Result<()> {
    let name = backend.query("SELECT current_schema()::text").await.remove(0);
    let url = format!("{}&application_name={name}", backend.url);
    let store = SqlStore::new(PgPoolOptions::new().max_connections(1).connect_lazy(&url).unwrap());
    let store = store.await?;
    let count = format!("SELECT pid::text FROM pg_stat_activity WHERE application_name = '{name}'");
    let ids: Vec<_> =
        (0..1000).map(|n| SessionId::new(&name, "ann", (n % 50).to_string())).collect();
    let mut watchers = try_join_all(ids.iter().map(|id| watch(&store, id))).await?;
    assert!(backend.query(&count).await.len() <= 2, "the pool's connection, and one that listens");

    let other = backend.open().await;
    let write = |id| other.store().set_state(Owner::Session(id), "temp:a", Some("1"));
    try_join_all(ids[..50].iter().map(write)).await?;
    for wakeups in &mut watchers {
        assert_woken(wakeups, "each").await;
    }
    drop(watchers);
    let is_let_go = async {
        while backend.query(&count).await.len() > 1 {
            sleep(Duration::from_millis(500)).await;
        }
    };
    timeout(Duration::from_secs(60), is_let_go).await.expect("nothing listens for nobody");
    watch(&store, &ids[0]).await.map(drop)
}

async fn a_listener_that_is_cut_off_or_silent_is_replaced(backend: &Backend) -> Result<()> {
    let (relay, url) = Relay::start(&backend.url).await;
    let store = SqlStore::connect(&url).await?.with_timeout(Duration::from_secs(12));
    let other = backend.open().await;
    let id = SessionId::new("app", "dora", "s");
    let mut wakeups = watch(&store, &id).await?;
    for is_silent in [false, true] {
        match is_silent {
            true => relay.fail_over(),
            false => relay.set_down(true),
        }
        other.store().set_state(Owner::Session(&id), "temp:a", Some("1")).await?;
        relay.set_down(false);
        assert_woken(&mut wakeups, "for what it missed").await;
        while !is_quiet(&mut wakeups).await {}
        other.store().set_state(Owner::Session(&id), "temp:a", Some("2")).await?;
        assert_woken(&mut wakeups, "afterwards").await;
        while !is_quiet(&mut wakeups).await {}
    }
    Ok(())
}

async fn a_notification_names_nobody(backend: &Backend) -> Result<()> {
    let mut listener = PgListener::connect(&backend.url).await.unwrap();
    listener.listen("haversack_changes").await.unwrap();
    let id = SessionId::new("shop", "emil", "monday");
    backend.open().await.store().set_state(Owner::Session(&id), "temp:a", Some("1")).await?;
    let notification = listener.recv().await.unwrap();
    let payload = notification.payload();
    assert!(payload.len() == 24 && payload.chars().all(|c| c.is_ascii_hexdigit()), "{payload}");
    Ok(())
}

#[tokio::test]
async fn a_file_of_format_1_gains_the_index_unless_it_is_read_only() -> Result<()> {
    const INDEX: &str = "SELECT name FROM sqlite_master WHERE name = 'haversack_state_of_runs'";
    let backend = Backend::sqlite().await;
    let fixture = include_bytes!("../../../../tests/sessions/fixtures/sessions-1.sqlite");
    std::fs::write(backend.url.strip_prefix("sqlite:").unwrap(), fixture).unwrap();
    let reader = Sessions::new(SqlStore::connect(&format!("{}?mode=ro", backend.url)).await?);
    let before = reader.export_user("app", "ann").await?;
    assert_eq!(backend.query(INDEX).await.len(), 0);

    assert_eq!(backend.open().await.export_user("app", "ann").await?, before);
    assert_eq!(backend.query(INDEX).await.len(), 1);
    assert_ne!(before["sessions"][0]["journal"][0], serde_json::Value::Null);
    Ok(())
}
