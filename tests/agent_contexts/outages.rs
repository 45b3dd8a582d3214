//! The database going away, falling silent or being locked, and coming back.

use std::time::Duration;

use haversack::{BoxFuture, Embedder, ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::ProposalStatus::{Applied, Pending};
use haversack_sql::contexts::{AgentContext, Capability, ProposeCapability};
use haversack_testkit::backend::Backend;
use haversack_testkit::link::{Link, relay};
use serde_json::json;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection as _, PgConnection, SqliteConnection};

use super::desk::{self, Synonyms, Ticket, as_tenant, assert_fails, found_ids, support};

const TIMEOUT: Duration = Duration::from_secs(4);
const TIMED_OUT: &str = "within 4s; check that it is up and that nothing holds a lock, or raise \
                         `Prepare::timeout`";

haversack_testkit::test_on!([sqlite, postgres]: [a_held_lock_times_out]);

mod network {
    use super::a_read_that_times_out_lets_go_of_its_connection;
    use super::{
        a_commit_that_times_out_is_not_repeated, a_write_that_times_out_lets_go_of_its_locks,
    };
    use super::{a_database_that_falls_silent_times_out, a_database_that_goes_away_is_an_error};

    haversack_testkit::test_on!([postgres]: [
        a_database_that_goes_away_is_an_error,
        a_database_that_falls_silent_times_out,
        a_write_that_times_out_lets_go_of_its_locks,
        a_read_that_times_out_lets_go_of_its_connection,
        a_commit_that_times_out_is_not_repeated,
    ]);
}

/// A desk with one proposal that is pending, and one that is approved.
struct Desk {
    tickets: AgentContext<Ticket>,
    close: ProposeCapability<Ticket>,
    pending: String,
    approved: String,
}

impl Desk {
    async fn new(database: Database) -> Result<Self> {
        let tickets =
            Ticket::prepare(database).embedder(Synonyms::default()).timeout(TIMEOUT).await?;
        let close = Capability::propose("close", &tickets, &["status"])?;
        let pending = propose(&close).await?;
        let approved = propose(&close).await?;
        close.approve(&support(1, 1), &approved, "lead").await?;
        Ok(Self { tickets, close, pending, approved })
    }

    async fn assert_everything_fails(&self, words: &str) {
        let Self { tickets, close, pending, approved } = self;
        let deps = support(1, 1);
        let results = tokio::join!(
            async { found_ids(tickets, 1, "E-4012").await.map(drop) },
            async { propose(close).await.map(drop) },
            async { close.approve(&deps, pending, "lead").await.map(drop) },
            async { close.apply(&deps, approved).await.map(drop) },
            async { tickets.index().await.map(drop) },
        );
        for result in <[_; 5]>::from(results) {
            assert_fails(result, ErrorKind::Store, words);
        }
    }

    async fn assert_nothing_was_lost_or_done(&self) -> Result<()> {
        let Self { tickets, close, pending, approved } = self;
        let deps = support(1, 1);
        assert_eq!(found_ids(tickets, 1, "E-4012").await?, [103]);
        let listed = close.proposals(&deps, Pending).await?;
        assert_eq!(listed.iter().map(|proposal| &proposal.id).collect::<Vec<_>>(), [pending]);
        assert_eq!(close.apply(&deps, approved).await?.status, Applied);
        assert_eq!(tickets.index().await?[0].indexed, 0);
        Ok(())
    }
}

async fn propose(close: &ProposeCapability<Ticket>) -> Result<String> {
    let change = json!({ "question": "", "status": "closed" });
    Ok(close.call_json(&as_tenant(1), change).await?["proposal_id"].as_str().unwrap().to_owned())
}

async fn a_held_lock_times_out(backend: &Backend) -> Result<()> {
    desk::open(backend).await?;
    let desk = Desk::new(Database::connect(&backend.url).await?).await?;
    if backend.is_postgres() {
        let mut holder = PgConnection::connect(&backend.url).await.unwrap();
        let lock = "BEGIN; LOCK TABLE tickets, articles, haversack_context_proposals";
        sqlx::raw_sql(lock).execute(&mut holder).await.unwrap();
        desk.assert_everything_fails(TIMED_OUT).await;
        holder.close().await.unwrap();
    } else {
        let mut holder = SqliteConnection::connect(&backend.url).await.unwrap();
        sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut holder).await.unwrap();
        desk.assert_everything_fails(TIMED_OUT).await;
        holder.close().await.unwrap();
    }
    desk.assert_nothing_was_lost_or_done().await
}

async fn a_write_that_times_out_lets_go_of_its_locks(backend: &Backend) -> Result<()> {
    desk::open(backend).await?;
    let Desk { close, approved, .. } = Desk::new(Database::connect(&backend.url).await?).await?;
    let mut holder = PgConnection::connect(&backend.url).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT 1 FROM tickets FOR UPDATE").execute(&mut holder).await.unwrap();
    let error = close.apply(&support(1, 1), &approved).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);
    close.reject(&support(1, 1), &approved, "lead").await?;
    holder.close().await.unwrap();
    Ok(())
}

async fn a_read_that_times_out_lets_go_of_its_connection(backend: &Backend) -> Result<()> {
    desk::open(backend).await?;
    let pool = PgPoolOptions::new().max_connections(1).connect(&backend.url).await.unwrap();
    let Desk { tickets, close, pending, .. } = Desk::new(pool.into()).await?;
    let mut holder = PgConnection::connect(&backend.url).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK TABLE tickets").execute(&mut holder).await.unwrap();
    assert_eq!(found_ids(&tickets, 1, "E-4012").await.unwrap_err().kind(), ErrorKind::Store);
    let listed = close.proposals(&support(1, 1), Pending).await;
    holder.close().await.unwrap();
    assert_eq!(listed?[0].id, pending);
    Ok(())
}

async fn a_commit_that_times_out_is_not_repeated(backend: &Backend) -> Result<()> {
    desk::open(backend).await?;
    let Desk { close, approved, .. } = Desk::new(Database::connect(&backend.url).await?).await?;
    let mut holder = PgConnection::connect(&backend.url).await.unwrap();
    let slow_commit = "CREATE TABLE writes (id INT);
        CREATE FUNCTION count_write() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO writes VALUES (1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER counted AFTER UPDATE ON tickets INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION count_write()";
    sqlx::raw_sql(slow_commit).execute(&mut holder).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK TABLE writes").execute(&mut holder).await.unwrap();
    let deps = support(1, 1);
    assert_eq!(close.apply(&deps, &approved).await.unwrap_err().kind(), ErrorKind::Store);
    sqlx::raw_sql("COMMIT").execute(&mut holder).await.unwrap();

    assert_fails(close.apply(&deps, &approved).await, ErrorKind::Conflict, "applied");
    let writes = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM writes");
    assert_eq!(writes.fetch_one(&mut holder).await.unwrap(), 1);
    holder.close().await.unwrap();
    Ok(())
}

async fn a_database_that_goes_away_is_an_error(backend: &Backend) -> Result<()> {
    desk::open(backend).await?;
    let (link, pool) = relay(&backend.url).await;
    let desk = Desk::new(pool.into()).await?;
    link.send_replace(Link::Cut);
    desk.assert_everything_fails("check that it is up").await;
    link.send_replace(Link::Up);
    desk.assert_nothing_was_lost_or_done().await
}

async fn a_database_that_falls_silent_times_out(backend: &Backend) -> Result<()> {
    desk::open(backend).await?;
    let (link, pool) = relay(&backend.url).await;
    let desk = Desk::new(pool.clone().into()).await?;
    let deps = support(1, 1);
    link.send_replace(Link::Silent);
    let others = tokio::join!(
        async { Ticket::prepare(pool).timeout(TIMEOUT).await.map(drop) },
        async { desk.tickets.evidence(&deps, "id").await.map(drop) },
        async { desk.close.proposal(&deps, &desk.pending).await.map(drop) },
        async { desk.close.proposals(&deps, Pending).await.map(drop) },
        async { desk.tickets.drop_index().await },
    );
    for result in <[_; 5]>::from(others) {
        assert_fails(result, ErrorKind::Store, TIMED_OUT);
    }
    desk.assert_everything_fails(TIMED_OUT).await;
    link.send_replace(Link::Up);
    desk.assert_nothing_was_lost_or_done().await
}

#[tokio::test]
async fn the_embedders_time_is_not_counted() -> Result<()> {
    struct Slow;

    impl Embedder for Slow {
        fn id(&self) -> &str {
            "slow"
        }

        fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
            Box::pin(async move {
                tokio::time::pause();
                tokio::time::advance(Duration::from_secs(120)).await;
                tokio::time::resume();
                Ok(vec![vec![1.0]; texts.len()])
            })
        }
    }

    let backend = Backend::sqlite().await;
    let tickets = Ticket::prepare(desk::seed(&backend).await?).embedder(Slow).await?;
    tickets.index().await?;
    assert_eq!(found_ids(&tickets, 1, "E-4012").await?[0], 103);
    Ok(())
}
