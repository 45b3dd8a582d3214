//! The time and memory of a turn in a stored session of 1,000 messages and of 100,000. It exits with
//! 1 if either is more than twice as much in the older one.
//!
//! `cargo bench --bench old_session [-- MESSAGES]`; set `HAVERSACK_TEST_POSTGRES` to include Postgres.
//!
//! A turn is a question, a call, its result of 2 KB and an answer, on a model with a window of 64,000
//! tokens. The turns that are measured span compactions and checkpoints. Memory is the most that a
//! turn holds on the heap of its thread, which leaves out SQLite's own.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use haversack::store::Commit;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Model, Request, Result, SessionId, Sessions, tool, tools};
use haversack_testkit::backend::Backend;
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

const YOUNG: usize = 1000;
const OLD: usize = 100_000;
const TURNS: u32 = 100;
const QUESTION: &str = "What does the next page of the handbook say?";

/// Read the next page.
#[tool]
fn read(ctx: Context) -> String {
    let page = ctx.call_id().unwrap_or_default();
    format!("{page}: {}", "Ships must keep clear of the channel. ".repeat(52))
}

fn agent() -> Agent {
    let model = ScriptedModel::from_fn(|request: &Request| {
        match request.history.last().is_some_and(|last| last.text() == QUESTION) {
            true => ScriptedReply::new().call("read", json!({})),
            false => ScriptedReply::new().text("It says that ships must keep clear. ".repeat(8)),
        }
    });
    Agent::new("reader").model(Model::from(model).context_window(64_000)).tools(tools![read])
}

fn context(sessions: &Sessions, id: &SessionId) -> Context {
    Context::new(()).with_session_id(sessions, id)
}

/// The lines of a journal of so many messages.
async fn journal(id: &SessionId, messages: usize) -> Result<Vec<String>> {
    let sessions = Sessions::in_memory();
    let ctx = context(&sessions, id);
    for _ in 0..messages / 200 {
        let mut response = agent().run(&ctx, QUESTION).await?;
        for _ in 1..50 {
            response = response.resume(&ctx, QUESTION).await?;
        }
    }
    Ok(sessions.store().load(id).await?.entries)
}

async fn copy(entries: &[String], sessions: &Sessions, id: &SessionId) -> Result<()> {
    let mut revision = 0;
    for lines in entries.chunks(1000) {
        let mut commit = Commit::new(revision, "bench");
        commit.entries = lines.to_vec();
        revision = sessions.store().commit(id, commit).await?;
    }
    Ok(())
}

#[derive(Default)]
struct Cost {
    time: Duration,
    bytes: u64,
}

impl Cost {
    fn add_turn(&mut self, runtime: &Runtime, ctx: &Context) {
        let started = Instant::now();
        let heap = allocation_counter::measure(|| {
            runtime.block_on(async { agent().run(ctx, QUESTION).await }).expect("a turn ends");
        });
        self.time += started.elapsed() / TURNS;
        self.bytes = self.bytes.max(heap.bytes_max);
    }
}

fn main() -> Result<ExitCode> {
    let old = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(OLD);
    let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
    let ids = ["young", "old"].map(|id| SessionId::new("bench", "ann", id));
    let journals =
        [runtime.block_on(journal(&ids[0], YOUNG))?, runtime.block_on(journal(&ids[1], old))?];

    let mut backends = vec![
        ("in memory", runtime.block_on(Backend::memory())),
        ("SQLite", runtime.block_on(Backend::sqlite())),
    ];
    if std::env::var_os("HAVERSACK_TEST_POSTGRES").is_some() {
        backends.push(("Postgres", runtime.block_on(Backend::postgres())));
    }
    println!("| store | a turn at {YOUNG} messages | at {old} | memory at {YOUNG} | at {old} |");
    println!("|---|---|---|---|---|");
    let mut is_met = true;
    for (name, backend) in backends {
        let sessions = runtime.block_on(backend.open());
        for (id, entries) in ids.iter().zip(&journals) {
            runtime.block_on(copy(entries, &sessions, id))?;
        }
        let mut costs = [Cost::default(), Cost::default()];
        // By turns, so that other load falls on both alike.
        for _ in 0..TURNS {
            for (id, cost) in ids.iter().zip(&mut costs) {
                cost.add_turn(&runtime, &context(&sessions, id));
            }
        }
        let [young, old] = costs;
        let [young_kb, old_kb] = [young.bytes, old.bytes].map(|bytes| bytes / 1000);
        println!(
            "| {name} | {:.1?} | {:.1?} | {young_kb} KB | {old_kb} KB |",
            young.time, old.time
        );
        is_met &= old.time <= 2 * young.time && old.bytes <= 2 * young.bytes;
        runtime.block_on(async {
            drop(sessions);
            backend.remove().await;
        });
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
