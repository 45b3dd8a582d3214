//! One budget, and the runs of several processes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use haversack::{
    Agent, Budget, Context, ErrorKind, Model, Outcome, Result, Sessions, Usd, tool, tools,
};
use haversack_sql::SqlStore;
use haversack_testkit::backend::{Backend, runtime};
use haversack_testkit::child::Child;
use haversack_testkit::server::{Answer, Server};
use haversack_testkit::test_on;
use serde_json::{Value, json};
use tokio::task::JoinSet;

const PROCESSES: usize = 4;
const RUNS_EACH: usize = 50;
const LIMIT: Usd = Usd::dollars(2);
const MAX_TOKENS: u64 = 4_000;

test_on!([sqlite, postgres]: [a_store_that_is_closed_lets_nothing_through]);

/// Look around.
#[tool]
async fn look() -> &'static str {
    "Nothing."
}

/// $1 for a million tokens read, and $5 for a million written.
fn agent(server: &str) -> Agent {
    let model = Model::new("anthropic/claude-haiku-4-5").base_url(server).api_key("key");
    Agent::new("desk").model(model.max_tokens(MAX_TOKENS as u32)).tools(tools![look])
}

/// A provider that keeps its own bill, in millionths. Each run has a call and an answer, and every
/// third reply is as long as it may be.
fn provider(billed: Arc<AtomicU64>) -> Server {
    Server::with(move |request, index| {
        let body = request.json();
        let most = body["max_tokens"].as_u64().unwrap();
        assert!(most >= 1024, "{most} tokens make no usable reply");
        // Only what is really spent lowers it, and that is no more than has been billed.
        assert!(most == MAX_TOKENS || LIMIT.nanos() / 1000 - billed.load(SeqCst) < 30_000);
        let input = request.body.len() as u64 / 3;
        let output = if index % 3 == 0 { most } else { 700 };
        billed.fetch_add(input + output * 5, SeqCst);
        let (block, reason) = match body["messages"].as_array().unwrap().len() {
            1 => (
                json!({"type": "tool_use", "id": "toolu_1", "name": "look", "input": {}}),
                "tool_use",
            ),
            _ => (json!({"type": "text", "text": "Done."}), "end_turn"),
        };
        let usage = json!({"input_tokens": input, "output_tokens": output});
        let reply =
            json!({"type": "message", "content": [block], "stop_reason": reason, "usage": usage});
        Answer::json(reply).split_at(10).paced(Duration::from_millis(10))
    })
}

/// Gives how many of its runs finished, how many ran out, and what they cost.
fn worker(input: &str) -> String {
    let [url, server, name]: [String; 3] = serde_json::from_str(input).unwrap();
    runtime().block_on(async {
        let sessions = Sessions::new(SqlStore::connect(&url).await.unwrap());
        let ctx = Context::new(()).with_budget(&Budget::new(&sessions, "acme/january", LIMIT));
        let mut runs = JoinSet::new();
        for run in 0..RUNS_EACH {
            let ctx = ctx.with_session(&sessions, "shop", &name, run.to_string());
            let agent = agent(&server);
            runs.spawn(async move { agent.run(&ctx, "Look around.").await.unwrap() });
        }
        let runs = runs.join_all().await;
        let finished = runs.iter().filter(|run| run.text() == "Done.").count();
        let ran_out =
            runs.iter().filter(|run| matches!(run.outcome(), Some(Outcome::CostLimit { .. })));
        let cost: Usd = runs.iter().map(|run| run.total_cost().total().unwrap()).sum();
        json!([finished, ran_out.count(), cost.nanos()]).to_string()
    })
}

fn many_runs_never_exceed_it(child: &Child, backend: impl Future<Output = Backend>) {
    let runtime = runtime();
    let backend = runtime.block_on(backend);
    let budget = Budget::new(&runtime.block_on(backend.open()), "acme/january", LIMIT);
    let billed = Arc::new(AtomicU64::new(0));
    let server = provider(billed.clone());
    let reports: Vec<Value> = std::thread::scope(|scope| {
        let start = |number: usize| {
            let input = json!([backend.url, server.url(), number.to_string()]).to_string();
            scope.spawn(move || serde_json::from_str(&child.run(&input, &[])).unwrap())
        };
        let workers = Vec::from_iter((0..PROCESSES).map(start));
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    });
    let [finished, ran_out, cost] =
        [0, 1, 2].map(|at| reports.iter().map(|it| it[at].as_u64().unwrap()).sum::<u64>());
    let billed = Usd::from_nanos(billed.load(SeqCst) * 1000);
    let balance = runtime.block_on(budget.balance()).unwrap();
    runtime.block_on(backend.remove());

    println!("billed {billed} of {LIMIT}: {finished} runs finished, and {ran_out} ran out");
    assert!(billed <= LIMIT && billed + Usd::cents(1) > LIMIT, "{billed}");
    assert_eq!(
        (balance.spent, balance.reserved, Usd::from_nanos(cost)),
        (billed, Usd::ZERO, billed)
    );
    assert!(ran_out > 0 && finished + ran_out == (PROCESSES * RUNS_EACH) as u64);
}

#[test]
#[ignore = "needs HAVERSACK_TEST_POSTGRES"]
fn two_hundred_runs_in_four_processes_never_exceed_it_on_postgres() {
    many_runs_never_exceed_it(&Child::of(worker), Backend::postgres());
}

#[test]
fn two_hundred_runs_in_four_processes_never_exceed_it_on_sqlite() {
    many_runs_never_exceed_it(&Child::of(worker), Backend::sqlite());
}

#[test]
fn a_dead_workers_reservation_counts_as_spent_and_nobody_waits_for_it() {
    let limit = Usd::cents(4);
    let child = Child::of(|url| {
        let runtime = runtime();
        let server = Server::new([Answer::silence()]);
        let store = runtime.block_on(SqlStore::connect(url)).unwrap();
        let sessions = Sessions::new(store).with_lease(Duration::from_millis(500));
        let ctx = Context::new(()).with_budget(&Budget::new(&sessions, "acme", limit));
        let agent = agent(&server.url());
        runtime.spawn(async move { agent.run(&ctx, "Look around.").await });
        while server.requests().is_empty() {
            std::thread::sleep(Duration::from_millis(1));
        }
        // The process ends with the request under way, and nothing is dropped.
        std::mem::forget((runtime, server));
        String::new()
    });
    runtime().block_on(async {
        let backend = Backend::sqlite().await;
        let budget = Budget::new(&backend.open().await, "acme", limit);
        child.run(&backend.url, &[]);
        let left = budget.balance().await.unwrap();
        let reserved = left.spent + left.reserved;
        assert!(reserved > Usd::cents(2));

        let billed = Arc::new(AtomicU64::new(0));
        let server = Server::with({
            let billed = billed.clone();
            move |request, _| {
                let most = request.json()["max_tokens"].as_u64().unwrap();
                billed.store(most * 5, SeqCst);
                let usage = json!({"input_tokens": 0, "output_tokens": most});
                Answer::json(json!({"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn", "usage": usage}))
            }
        });
        let ctx = Context::new(()).with_budget(&budget);
        assert_eq!(agent(&server.url()).run(&ctx, "Look around.").await.unwrap().text(), "Done.");
        let spent = budget.balance().await.unwrap().spent;
        assert!(spent == reserved + Usd::from_nanos(billed.load(SeqCst) * 1000) && spent <= limit);
    });
}

async fn a_store_that_is_closed_lets_nothing_through(backend: &Backend) -> Result<()> {
    let store = SqlStore::connect(&backend.url).await?;
    let ctx =
        Context::new(()).with_budget(&Budget::new(&Sessions::new(store.clone()), "acme", LIMIT));
    let server = provider(Arc::default());
    assert_eq!(agent(&server.url()).run(&ctx, "Look around.").await?.text(), "Done.");
    store.database().close().await;
    let error = agent(&server.url()).run(&ctx, "Look around.").await.unwrap_err();
    assert_eq!((error.kind(), server.requests().len()), (ErrorKind::Store, 2));
    Ok(())
}
