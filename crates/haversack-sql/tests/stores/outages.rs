//! A database that is away, connections that fall silent, and answers that are lost.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::try_join_all;
use haversack::store::{Commit, Memory, Owner, Store as _};
use haversack::{Context, ErrorKind, Result, Sessions};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool};
use sqlx::{Connection as _, PgPool, SqliteConnection};
use tokio::time::sleep;

use crate::relay::{Mishap, Relay};
use crate::workshop::{Gate, add, append, context, has_result, run, writer};

const ANN: Owner<'_> = Owner::User { app: "app", user: "ann" };

haversack_testkit::test_on!([sqlite, postgres]: [nobody_notices_a_short_outage]);

mod network {
    use super::*;

    haversack_testkit::test_on!([postgres]: [
        a_write_is_made_once_whatever_becomes_of_its_commit,
        a_repeated_write_does_not_undo_a_later_one,
        it_recovers_from_silent_connections_every_time,
        a_frozen_worker_does_not_block_a_takeover,
        a_write_that_is_tried_again_after_an_erasure_is_refused,
    ]);
}

async fn nobody_notices_a_short_outage(backend: &Backend) -> Result<()> {
    const RUNS: u32 = 30;
    let observer = backend.open().await;
    let mut relay = None;
    let sessions = Sessions::new(if backend.is_postgres() {
        let (started, url) = Relay::start(&backend.url).await;
        relay = Some(started);
        SqlStore::connect(&url).await?
    } else {
        // So that a lock is an error, and not a wait inside SQLite.
        let options: SqliteConnectOptions = backend.url.parse().unwrap();
        SqlStore::new(SqlitePool::connect_lazy_with(options.busy_timeout(Duration::ZERO))).await?
    });
    let gate = Gate::new();
    let runs = (0..RUNS).map(|user| {
        let gate = gate.clone();
        run(&context(&sessions, &user.to_string(), "s"), move |ctx: Context| {
            let gate = gate.clone();
            async move {
                ctx.state().update("n", add(1)).await?;
                gate.pass().await;
                // Each kind of operation is the first that some run makes in the outage.
                match user % 5 {
                    0 => ctx.state().update("user:n", add(1)).await.map(drop),
                    1 => ctx.memory().add("Likes tea.").await.map(drop),
                    2 => ctx.memory().search("tea", 1).await.map(drop),
                    3 => ctx.artifacts().save("a", "text/plain", "a").await.map(drop),
                    _ => Ok(()),
                }
            }
        })
    });
    let outage = async {
        gate.arrivals(RUNS).await;
        let mut holder = None;
        match &relay {
            Some(relay) => relay.set_down(true),
            None => {
                let holder = holder.insert(SqliteConnection::connect(&backend.url).await.unwrap());
                sqlx::raw_sql("BEGIN IMMEDIATE").execute(holder).await.unwrap();
            }
        }
        gate.open();
        let newcomer = tokio::spawn(run(&context(&sessions, "late", "s"), async |_| Ok(())));
        sleep(Duration::from_secs(2)).await;
        if let Some(relay) = &relay {
            relay.set_down(false);
        }
        drop(holder);
        newcomer.await.unwrap()
    };
    tokio::try_join!(try_join_all(runs), outage)?;
    for user in 0..RUNS {
        let ctx = context(&observer, &user.to_string(), "s");
        assert!(has_result(&observer, ctx.session()).await?, "{user}");
        assert_eq!(ctx.state().get("n").await?, Some(1));
        assert_eq!(sessions.store().load(ctx.session()).await?.writer, None);
    }
    Ok(())
}

async fn a_write_is_made_once_whatever_becomes_of_its_commit(backend: &Backend) -> Result<()> {
    use Mishap::{AnswerLost, AnswerWithheld, Lost, Withheld};
    let (relay, url) = Relay::start(&backend.url).await;
    let store = SqlStore::connect(&url).await?.with_timeout(Duration::from_secs(10));
    let sessions = Sessions::new(store);
    let (id, store) = writer(&sessions, "s").await?;
    let ctx = context(&sessions, "ann", "s");
    let mut revision = 0;
    for (count, mishap) in (1..).zip([AnswerLost, AnswerWithheld, Lost, Withheld]) {
        relay.spoil_next_commit(mishap);
        revision = store.commit(&id, append(revision, "1")).await?;
        relay.mishap_happened.notified().await;
        let journal = store.load(&id).await?;
        assert_eq!((journal.revision, journal.entries.len()), (revision, count), "{mishap:?}");

        relay.spoil_next_commit(mishap);
        assert_eq!(ctx.state().update("user:n", add(1)).await?, count as u32, "{mishap:?}");
        relay.mishap_happened.notified().await;

        relay.spoil_next_commit(mishap);
        assert_eq!(ctx.artifacts().save("a", "text/plain", "a").await?, count as u64);
        relay.mishap_happened.notified().await;

        relay.spoil_next_commit(mishap);
        let memory = Memory::new(count.to_string());
        assert_eq!(store.add_memories("app", "ann", vec![memory]).await?, 1, "{mishap:?}");
        relay.mishap_happened.notified().await;
    }
    let receipts = "SELECT name FROM haversack_state WHERE scope = 'receipt'";
    assert_eq!(backend.query(receipts).await.len(), 1, "each write removes the receipt before");

    backend.execute("UPDATE haversack_state SET updated_at = 0 WHERE scope = 'receipt'").await;
    backend.open().await.delete_user("app", "ann").await?;
    assert_eq!(backend.tables_with_rows().await, [""; 0], "and a later process the last");
    Ok(())
}

async fn a_repeated_write_does_not_undo_a_later_one(backend: &Backend) -> Result<()> {
    let (relay, url) = Relay::start(&backend.url).await;
    let store = SqlStore::connect(&url).await?;
    let other = backend.open().await;
    relay.spoil_next_commit(Mishap::AnswerWithheld);
    tokio::try_join!(store.set_state(ANN, "n", Some("1")), async {
        relay.mishap_happened.notified().await;
        relay.set_down(true);
        assert!(other.store().swap_state(ANN, "n", Some("1"), "2").await?);
        relay.set_down(false);
        Ok(())
    })?;
    assert_eq!(store.get_state(ANN, "n").await?.as_deref(), Some("2"));
    Ok(())
}

/// No operation may fail, so each has recovered within the timeout.
async fn it_recovers_from_silent_connections_every_time(backend: &Backend) -> Result<()> {
    let (relay, url) = Relay::start(&backend.url).await;
    let applications = PgPool::connect(&url).await.unwrap();
    for (name, store) in
        [("a", SqlStore::connect(&url).await?), ("b", SqlStore::new(applications).await?)]
    {
        let sessions = Sessions::new(store.with_timeout(Duration::from_secs(16)));
        let is_over = AtomicBool::new(false);
        let progress: Vec<_> = (0..12).map(|_| Gate::new()).collect();
        let writers = progress.iter().enumerate().map(async |(number, progress)| {
            let (id, store) = writer(&sessions, &format!("{name}{number}")).await?;
            let mut revision = 0;
            let mut count = 0;
            while !is_over.load(SeqCst) {
                revision = store.commit(&id, append(revision, "1")).await?;
                count += 1;
                assert_eq!(store.load(&id).await?.entries.len(), count);
                progress.note();
            }
            Result::Ok(())
        });
        let failovers = async {
            for _ in 0..3 {
                for writer in &progress {
                    writer.next_arrivals(2).await;
                }
                relay.fail_over();
            }
            is_over.store(true, SeqCst);
            Ok(())
        };
        tokio::try_join!(try_join_all(writers), failovers)?;

        // Now they fall silent while they are idle.
        relay.fail_over();
        sessions.store().set_state(ANN, "n", Some("1")).await?;
    }
    Ok(())
}

async fn a_frozen_worker_does_not_block_a_takeover(backend: &Backend) -> Result<()> {
    const LEASE: Duration = Duration::from_secs(1);
    let (relay, url) = Relay::start(&backend.url).await;
    let frozen = Sessions::new(SqlStore::connect(&url).await?);
    // It cannot wait for a lock for long, and without the lease's limit that would be held for 5 s.
    let successor = SqlStore::connect(&backend.url).await?.with_timeout(LEASE * 3);
    for (name, last_lease) in [("renewing", Some(LEASE)), ("releasing", None)] {
        let (id, store) = writer(&frozen, name).await?;
        let mut taking = append(0, "first");
        taking.lease = Some(LEASE);
        let revision = store.commit(&id, taking).await?;

        // Earlier tries must not make it more patient.
        (0..4).for_each(|_| relay.spoil_next_commit(Mishap::Lost));
        relay.spoil_next_commit(Mishap::Withheld);
        let mut last = append(revision, "frozen");
        last.lease = last_lease;
        let (thawed, taken) = tokio::join!(store.commit(&id, last), async {
            relay.mishap_happened.notified().await;
            relay.set_down(true);
            sleep(LEASE).await;
            let mut takeover = Commit::new(revision, "successor");
            takeover.entries.push("taken".into());
            let taken = successor.commit(&id, takeover).await;
            relay.set_down(false);
            taken
        });
        taken?;
        assert_eq!(thawed.unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(successor.load(&id).await?.entries, ["first", "taken"]);
    }
    Ok(())
}

async fn a_write_that_is_tried_again_after_an_erasure_is_refused(backend: &Backend) -> Result<()> {
    let (relay, url) = Relay::start(&backend.url).await;
    let ctx = context(&Sessions::new(SqlStore::connect(&url).await?), "ann", "s");
    let eraser = backend.open().await;
    ctx.state().set("user:name", "Ann").await?;
    relay.spoil_next_commit(Mishap::Withheld);
    let (written, erased) = tokio::join!(ctx.state().set("user:email", "ann@example.com"), async {
        relay.mishap_happened.notified().await;
        relay.set_down(true);
        let erased = eraser.delete_user("app", "ann").await;
        relay.set_down(false);
        erased
    });
    erased?;
    assert_eq!(written.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(eraser.store().list_state(ANN).await?, []);
    Ok(())
}
