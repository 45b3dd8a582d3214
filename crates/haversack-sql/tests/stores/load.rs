//! Many runs at once, and callers that pause.

use std::task::{Context as TaskContext, Waker};
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use haversack::store::{Memory, Owner, Store as _};
use haversack::{Context, ErrorKind, Result, Sessions};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;
use sqlx::Connection as _;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::SqlitePoolOptions;

use crate::workshop::{Gate, add, append, context, run, writer};

const ANN: Owner<'_> = Owner::User { app: "app", user: "ann" };

haversack_testkit::test_on!([sqlite, postgres]: [
    commits_that_come_together_share_a_transaction,
    a_write_that_fails_does_not_take_its_company_with_it,
    an_operation_that_is_not_polled_holds_nothing,
    no_run_fails_under_load,
]);

mod locks {
    use super::*;

    haversack_testkit::test_on!([postgres]: [
        a_locked_session_holds_up_no_other,
        runs_under_way_come_before_new_ones,
        a_commit_that_waited_for_an_erasure_leaves_no_row,
    ]);
}

/// A store on few connections, which soon gives up on getting one.
async fn on_a_small_pool(backend: &Backend, connections: u32) -> Result<SqlStore> {
    backend.open().await;
    let wait = Duration::from_secs(2);
    if backend.is_postgres() {
        let pool = PgPoolOptions::new().max_connections(connections).acquire_timeout(wait);
        SqlStore::new(pool.connect_lazy(&backend.url).unwrap()).await
    } else {
        let pool = SqlitePoolOptions::new().max_connections(connections).acquire_timeout(wait);
        SqlStore::new(pool.connect_lazy(&backend.url).unwrap()).await
    }
}

async fn commits_that_come_together_share_a_transaction(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let writers =
        try_join_all((0..200).map(async |n| writer(&sessions, &n.to_string()).await)).await?;
    if !backend.is_postgres() {
        let mut connection = sqlx::SqliteConnection::connect(&backend.url).await.unwrap();
        sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(&mut connection).await.unwrap();
    }
    try_join_all(writers.iter().map(|(id, store)| store.commit(id, append(0, id.id())))).await?;
    let transactions = if backend.is_postgres() {
        backend.query("SELECT DISTINCT xmin::text FROM haversack_entries").await.len()
    } else {
        transactions_in(&backend.folder().join("sessions.db-wal"))
    };
    assert!((1..100).contains(&transactions), "{transactions} transactions for 200 commits");
    for (id, store) in &writers {
        assert_eq!(store.load(id).await?.entries, [id.id()]);
    }
    Ok(())
}

/// Counts the frames of a write-ahead log that end a transaction. Such a frame has a size.
fn transactions_in(log: &std::path::Path) -> usize {
    let log = std::fs::read(log).unwrap();
    let frames = log[32..].chunks(24 + 4096);
    frames.filter(|frame| frame[4..8] != [0; 4]).count()
}

async fn a_write_that_fails_does_not_take_its_company_with_it(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let refuse = if backend.is_postgres() {
        "ALTER TABLE haversack_entries ADD CHECK (entry <> '13')"
    } else {
        "CREATE TRIGGER unlucky BEFORE INSERT ON haversack_entries WHEN NEW.entry = '13' \
         BEGIN SELECT RAISE(ABORT, 'unlucky'); END"
    };
    backend.execute(refuse).await;
    let writers =
        try_join_all((0..30).map(async |n| writer(&sessions, &n.to_string()).await)).await?;
    sessions.delete(&writers[15].0).await?;
    let commits = writers
        .iter()
        .chain([&writers[16]])
        .map(|(id, store)| store.commit(id, append(u64::from(id.id() == "14"), id.id())));
    let mut ended: Vec<_> =
        join_all(commits).await.into_iter().map(|ended| ended.err().map(|e| e.kind())).collect();
    let twins = [ended[16].take(), ended.pop().unwrap()];
    assert!(twins.contains(&None) && twins.contains(&Some(ErrorKind::Conflict)), "{twins:?}");
    let mut expected = [None; 30];
    expected[13] = Some(ErrorKind::Store);
    expected[14] = Some(ErrorKind::Conflict);
    expected[15] = Some(ErrorKind::Conflict);
    assert_eq!(ended, expected);
    assert_eq!(sessions.list("app", "ann").await?.len(), 27);
    Ok(())
}

async fn a_locked_session_holds_up_no_other(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let writers =
        try_join_all((0..20).map(async |n| writer(&sessions, &n.to_string()).await)).await?;
    let mut holder = sqlx::PgConnection::connect(&backend.url).await.unwrap();
    let lock =
        "BEGIN; SELECT 1 FROM haversack_sessions WHERE session_id IN ('0', '1', '2') FOR UPDATE";
    sqlx::raw_sql(lock).execute(&mut holder).await.unwrap();
    let mut commits = writers.iter().map(|(id, store)| store.commit(id, append(0, "1")));
    let locked = try_join_all(commits.by_ref().take(3));
    tokio::try_join!(locked, async {
        try_join_all(commits).await?;
        holder.close().await.unwrap();
        Ok(())
    })?;
    Ok(())
}

async fn an_operation_that_is_not_polled_holds_nothing(backend: &Backend) -> Result<()> {
    let store = on_a_small_pool(backend, 1).await?;
    let id = haversack::SessionId::new("app", "ann", "s");
    let mut paused = Vec::new();
    // Each is left at another point of its way.
    for polls in 1..=12 {
        let memory = Memory::new(polls.to_string());
        let mut operation = Box::pin(async {
            store.add_memories("app", "ann", vec![memory]).await?;
            store.load(&id).await?;
            store.save_artifact(ANN, "a", "text/plain", "a".into()).await
        });
        let mut is_done = false;
        for _ in 0..polls {
            is_done = is_done
                || operation.as_mut().poll(&mut TaskContext::from_waker(Waker::noop())).is_ready();
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        paused.extend((!is_done).then_some(operation));
        store.set_state(ANN, "n", Some("1")).await?;
        store.add_memories("app", "ann", vec![Memory::new("tea")]).await?;
    }
    assert!(!paused.is_empty());
    try_join_all(paused).await?;
    assert_eq!(store.list_artifacts(ANN).await?.len(), 12);
    Ok(())
}

/// `HAVERSACK_TEST_RUNS` sets another number.
async fn no_run_fails_under_load(backend: &Backend) -> Result<()> {
    let runs = std::env::var("HAVERSACK_TEST_RUNS").map_or(300, |runs| runs.parse().unwrap());
    // However slow the machine is, none has to be refused.
    let store = on_a_small_pool(backend, 10).await?.with_timeout(Duration::from_secs(3600));
    let sessions = Sessions::new(store);
    let job = |ctx: Context| async move { ctx.state().update("n", add(1)).await.map(drop) };
    let contexts: Vec<_> =
        (0..runs).map(|user: u32| context(&sessions, &user.to_string(), "s")).collect();
    let ended = join_all(contexts.iter().map(|ctx| tokio::spawn(run(ctx, job)))).await;
    for (ctx, ended) in contexts.iter().zip(ended) {
        ended.unwrap()?;
        assert_eq!(ctx.state().get("n").await?, Some(1));
    }
    Ok(())
}

async fn runs_under_way_come_before_new_ones(backend: &Backend) -> Result<()> {
    let store = SqlStore::connect(&backend.url).await?;
    let sessions = Sessions::new(store.clone());
    let gate = Gate::new();
    let in_tool = gate.clone();
    let job = move |ctx: Context| {
        let gate = in_tool.clone();
        async move {
            gate.pass().await;
            ctx.state().update("user:n", add(1)).await.map(drop)
        }
    };
    let start = |user: String| tokio::spawn(run(&context(&sessions, &user, "s"), job.clone()));
    let under_way: Vec<_> = (0..10).map(|n| start(format!("old {n}"))).collect();
    gate.arrivals(10).await;

    // Each new run keeps its connection until these rows are settled, and there are too many.
    let mut holder = sqlx::PgConnection::connect(&backend.url).await.unwrap();
    let hold = "BEGIN; INSERT INTO haversack_sessions (app, user_id, session_id, revision, updated_at) \
                SELECT 'app', 'new ' || n, 's', 0, 0 FROM generate_series(0, 40) AS n";
    sqlx::raw_sql(hold).execute(&mut holder).await.unwrap();
    let new: Vec<_> = (0..40).map(|n| start(format!("new {n}"))).collect();
    let hasty = context(&store.with_timeout(Duration::from_secs(1)).into(), "new 40", "s");
    let refused = run(&hasty, async |_| panic!("it began")).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Store);

    gate.open();
    for ended in join_all(under_way).await {
        ended.unwrap()?;
    }
    assert!(new.iter().all(|run| !run.is_finished()));
    holder.close().await.unwrap();
    join_all(new).await.into_iter().try_for_each(|ended| ended.unwrap().map(drop))
}

async fn a_commit_that_waited_for_an_erasure_leaves_no_row(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let id = haversack::SessionId::new("app", "ann", "s");
    let revision = sessions.store().commit(&id, append(0, "1")).await?;
    let mut eraser = sqlx::PgConnection::connect(&backend.url).await.unwrap();
    let erase = "BEGIN; DELETE FROM haversack_sessions; SELECT pg_backend_pid()";
    let rows = sqlx::raw_sql(erase).fetch_all(&mut eraser).await.unwrap();
    let pid: i32 = sqlx::Row::get(&rows[0], 0);
    let (committed, ()) =
        tokio::join!(sessions.store().commit(&id, append(revision, "2")), async {
            let waiting = format!(
                "SELECT pid::text FROM pg_stat_activity WHERE {pid} = ANY (pg_blocking_pids(pid))"
            );
            while backend.query(&waiting).await.is_empty() {}
            sqlx::raw_sql("COMMIT").execute(&mut eraser).await.unwrap();
        });
    assert_eq!(committed.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(backend.query("SELECT user_id FROM haversack_sessions").await, [""; 0]);
    Ok(())
}
