//! The database going away and coming back.

use std::time::Duration;

use haversack::{ErrorKind, Input, Result, Sessions};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;
use haversack_testkit::link::{Link, relay};
use sqlx::{Connection as _, SqliteConnection};
use tokio::sync::{Mutex, watch};

use crate::obedient::results;
use crate::shop::{Shop, Way};

haversack_testkit::test_on!([sqlite, postgres]: [
    an_outage_fails_a_run_before_anything_is_done,
    the_hand_written_loop_stores_its_results_afterwards,
    an_agents_error_carries_the_result_that_it_could_not_store,
    operations_that_are_dropped_leave_the_pool_sound,
]);

/// Keeps a store from its database: Postgres by cutting a relay, SQLite by taking its write lock.
enum Outage {
    Relay(watch::Sender<Link>),
    Lock(Mutex<SqliteConnection>),
}

impl Outage {
    async fn prepare(backend: &Backend) -> Result<(Self, Sessions)> {
        let (outage, store) = if backend.is_postgres() {
            let (link, pool) = relay(&backend.url).await;
            (Self::Relay(link), SqlStore::new(pool).await?)
        } else {
            let store = SqlStore::connect(&backend.url).await?;
            (Self::Lock(SqliteConnection::connect(&backend.url).await.unwrap().into()), store)
        };
        let store = store.with_timeout(Duration::from_secs(2));
        Ok((outage, Sessions::new(store).with_lease(Duration::from_secs(1))))
    }

    async fn set(&self, is_down: bool) {
        match self {
            Self::Relay(link) => {
                link.send_replace(if is_down { Link::Cut } else { Link::Up });
            }
            Self::Lock(connection) => {
                let sql = if is_down { "BEGIN IMMEDIATE" } else { "ROLLBACK" };
                sqlx::raw_sql(sql).execute(&mut *connection.lock().await).await.unwrap();
            }
        }
    }
}

async fn an_outage_fails_a_run_before_anything_is_done(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Loop);
    let (outage, sessions) = Outage::prepare(backend).await?;
    let ctx = shop.bind(&sessions, &shop.id("ann", "s"));
    let response = shop.call(&ctx, "log").await?;
    outage.set(true).await;
    let (new, resumed, written) = tokio::join!(
        shop.run_in(&ctx, "ship"),
        async { response.run_tools(&ctx).await },
        ctx.state().set("user:n", 1),
    );
    for error in [new.unwrap_err(), resumed.unwrap_err(), written.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Store, "{error}");
    }
    assert_eq!((shop.desk.done().len(), shop.model.requests().len()), (0, 1));
    outage.set(false).await;
    assert_eq!(response.run_tools(&ctx).await?.text(), "logged");
    Ok(())
}

/// Takes the database away while the tool `wait` runs.
async fn fail_mid_tool<T>(shop: &Shop<'_>, outage: &Outage, run: impl Future<Output = T>) -> T {
    let (ended, ()) = tokio::join!(run, async {
        shop.desk.arrival().await;
        outage.set(true).await;
        shop.desk.open_door();
    });
    outage.set(false).await;
    ended
}

async fn the_hand_written_loop_stores_its_results_afterwards(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Loop);
    let (outage, sessions) = Outage::prepare(backend).await?;
    let ctx = shop.bind(&sessions, &shop.id("ann", "s"));
    let response = shop.call(&ctx, "wait").await?;
    let outputs = fail_mid_tool(&shop, &outage, response.execute_tools(&ctx)).await;
    assert_eq!(response.resume(&ctx, outputs).await?.text(), "waited");
    assert_eq!(results(sessions.history(ctx.session()).await?.iter()), ["waited"]);
    assert_eq!(ctx.state().get("waiting").await?, Some(true));
    assert_eq!(shop.desk.done(), ["waited"]);
    Ok(())
}

async fn an_agents_error_carries_the_result_that_it_could_not_store(
    backend: &Backend,
) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let (outage, sessions) = Outage::prepare(backend).await?;
    let ctx = shop.bind(&sessions, &shop.id("ann", "s"));
    let error = fail_mid_tool(&shop, &outage, shop.run_in(&ctx, "wait")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store, "{error}");
    assert_eq!(results(error.history().unwrap().iter()), ["waited"]);

    // The lease could not be given back either.
    tokio::time::sleep(sessions.lease()).await;
    assert!(shop.run_in(&ctx, Input::none()).await?.text().contains("outcome is unknown"));
    assert_eq!(shop.desk.done(), ["waited"]);
    Ok(())
}

/// A connection that went back to the pool inside a transaction would swallow later writes.
async fn operations_that_are_dropped_leave_the_pool_sound(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let sessions = backend.open().await;
    let ctx = shop.bind(&sessions, &shop.id("ann", "s"));
    let observer = shop.context().await;
    for polls in 0..60 {
        let mut work = Box::pin(async {
            sessions.history(ctx.session()).await?;
            ctx.artifacts().save("a", "text/plain", "a").await
        });
        let mut left = polls;
        std::future::poll_fn(|cx| {
            left -= 1;
            if left < 0 { std::task::Poll::Ready(()) } else { work.as_mut().poll(cx).map(drop) }
        })
        .await;
        drop(work);
        ctx.state().set("n", polls).await?;
        assert_eq!(observer.state().get("n").await?, Some(polls));
    }
    Ok(())
}
