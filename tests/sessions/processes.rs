//! Several processes on one database.

use std::sync::Arc;

use haversack::{Context, Decision, ErrorKind, Result, Sessions, tools};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;
use serde::Deserialize;
use serde_json::json;

use crate::obedient;
use crate::shop::{Desk, Shop, Way, approval, count, refund};
use crate::worker::{self, Worker};

haversack_testkit::test_on!([sqlite, postgres]: [
    four_processes_lose_no_update_of_a_shared_counter,
    two_processes_that_submit_one_decision_run_the_tool_once,
]);

const WORKER: &str = "processes::a_worker_does_its_job";
const TURNS: usize = 5;

#[derive(Deserialize)]
struct Job {
    url: String,
    way: usize,
    /// With none, the worker counts.
    decisions: Vec<Decision>,
}

/// Is a worker when it is given a job, and otherwise checks one that has no rival.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_does_its_job() -> Result<()> {
    let Some(job) = worker::job::<Job>() else {
        return count_in_processes(&Backend::sqlite().await, 1).await;
    };
    worker::wait_for_the_others();
    let way = Way::ALL[job.way];
    let sessions = Sessions::new(SqlStore::connect(&job.url).await?);
    let desk = Arc::new(Desk::default());
    let unbound = Context::from_arc(desk.clone()).with_model(obedient::model());
    let bind = |id: usize| {
        unbound.with_session(&sessions, format!("{:?}", Way::Agent), "ann", id.to_string())
    };
    if job.decisions.is_empty() {
        let ctx = bind(job.way);
        for _ in 0..TURNS {
            let orders = ["count key=app:n, count key=user:n"; 5].join(", ");
            way.finish(&ctx, way.start(&ctx, orders).tools(tools![count])).await?;
        }
    }
    for (id, decision) in job.decisions.into_iter().enumerate() {
        let ctx = bind(id);
        worker::wait_for_the_others();
        if let Err(error) = way.finish(&ctx, way.start(&ctx, decision).tools(tools![refund])).await
        {
            assert!(matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound), "{error}");
        }
    }
    worker::say(&json!(desk.done()).to_string());
    Ok(())
}

/// The database is empty, so the workers also race to create the tables.
async fn count_in_processes(backend: &Backend, processes: usize) -> Result<()> {
    let job = |way| json!({ "url": backend.url, "way": way, "decisions": [] });
    let mut workers: Vec<_> = (0..processes).map(|way| Worker::start(WORKER, &job(way))).collect();
    worker::release(&mut workers);
    workers.iter_mut().for_each(|worker| drop(worker.listen()));
    let counts = Shop::new(backend, Way::Agent).context().await.state().entries().await?;
    let expected = processes * TURNS * 5;
    assert_eq!(json!(counts), json!({ "app:n": expected, "user:n": expected }));
    Ok(())
}

async fn four_processes_lose_no_update_of_a_shared_counter(backend: &Backend) -> Result<()> {
    count_in_processes(backend, 4).await
}

async fn two_processes_that_submit_one_decision_run_the_tool_once(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let sessions = backend.open().await;
    let mut decisions = Vec::new();
    for id in 0..20 {
        let ctx = shop.bind(&sessions, &shop.id("ann", &id.to_string()));
        decisions.push(approval(&shop.run_in(&ctx, format!("refund amount={id}")).await?));
    }
    let job = |way| json!({ "url": backend.url, "way": way, "decisions": decisions });
    let mut workers = [0, 1].map(|way| Worker::start(WORKER, &job(way)));
    (0..=decisions.len()).for_each(|_| worker::release(&mut workers));

    let done = |worker: &mut Worker| serde_json::from_str::<Vec<String>>(&worker.listen()).unwrap();
    let mut done: Vec<_> = workers.iter_mut().flat_map(done).collect();
    let mut once_each: Vec<_> = (0..20).map(|id| format!("refunded {id} to ann")).collect();
    done.sort();
    once_each.sort();
    assert_eq!(done, once_each);
    Ok(())
}
