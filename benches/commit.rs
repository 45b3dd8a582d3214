//! What a step costs in a stored session of 10 and of 10,000 messages, and how many steps a second
//! 200 sessions make together.
//!
//! `cargo bench --bench commit`; set `HAVERSACK_TEST_POSTGRES` to include Postgres.
//!
//! A hook stands in for the model. A step is timed from the reply's arrival until its tool's result
//! is in the history, which spans the commits of the reply, the call's start, and its result.
//!
//! This uses only the API of the first release, so that it can be run on that too.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use haversack::hook::{self, AfterModel, AfterStep, BeforeModel};
use haversack::store::Commit;
use haversack::{Agent, Context, Result, Role, SessionId, Sessions, ToolCall, ToolError};
use haversack::{tool, tools};
use haversack_sql::{Database, SqlStore};
use tokio::task::JoinSet;

const SAMPLES: usize = 51;
const SESSIONS: usize = 200;
const STEPS_EACH: usize = 10;
const ROUNDS: usize = 3;
const APP: &str = "haversack-bench";

/// When the first request was ready, the first reply came, and the first step ended.
type Clock = Mutex<Vec<Instant>>;

/// Write a state key, and give 200 bytes.
#[tool]
async fn work(ctx: Context) -> Result<String, ToolError> {
    ctx.state().set("worked", true).await?;
    Ok("x".repeat(200))
}

/// Calls `work` until the history has `length` messages, and at least once.
fn agent(length: usize) -> Agent<Clock> {
    let tick = |ctx: &Context<Clock>| {
        ctx.deps.lock().unwrap().push(Instant::now());
        Ok(())
    };
    let model = hook::on(move |ctx, event: &mut BeforeModel| {
        let history = &event.request.history;
        if history.len() + 1 < length || history.last().unwrap().role() == Role::User {
            event.reply_with(ToolCall::new("", "work", "{}"));
        } else {
            event.reply_with("Done.");
        }
        tick(ctx)
    });
    Agent::new("worker")
        .tools(tools![work])
        .max_steps(u32::MAX)
        .hook(model)
        .hook(hook::on(move |ctx, _: &mut AfterModel| tick(ctx)))
        .hook(hook::on(move |ctx, _: &mut AfterStep| tick(ctx)))
}

/// Runs one turn, and gives the time to load the session and the time of the first step.
async fn turn(sessions: &Sessions, id: &SessionId, length: usize) -> Result<[Duration; 2]> {
    let clock = Arc::new(Clock::default());
    let start = Instant::now();
    let ctx = Context::from_arc(clock.clone()).with_session(sessions, APP, id.user(), id.id());
    agent(length).run(&ctx, "Work.").await?;
    let ticks = clock.lock().unwrap();
    Ok([ticks[0] - start, ticks[2] - ticks[1]])
}

/// The journal of a real run of `length` messages.
async fn journal(length: usize) -> Result<Vec<String>> {
    let sessions = Sessions::in_memory();
    let id = SessionId::new(APP, "user", "source");
    turn(&sessions, &id, length).await?;
    assert_eq!(sessions.history(&id).await?.len(), length);
    Ok(sessions.store().load(&id).await?.entries)
}

/// The median rate of rounds in which each of many new sessions runs one turn.
async fn steps_a_second(sessions: &Sessions) -> Result<f64> {
    let mut rates = Vec::new();
    for round in 0..ROUNDS {
        let start = Instant::now();
        let mut turns = JoinSet::new();
        for number in 0..SESSIONS {
            let sessions = sessions.clone();
            let id = SessionId::new(APP, "user", format!("{round}-{number}"));
            turns.spawn(async move { turn(&sessions, &id, 2 * STEPS_EACH + 2).await });
        }
        turns.join_all().await.into_iter().try_for_each(|turn| turn.map(drop))?;
        rates.push((SESSIONS * STEPS_EACH) as f64 / start.elapsed().as_secs_f64());
    }
    rates.sort_by(f64::total_cmp);
    Ok(rates[ROUNDS / 2])
}

async fn measure(name: &str, sessions: Sessions, [short, long]: &[Vec<String>; 2]) -> Result<()> {
    let prepare = async |id: &str, entries: &[String]| {
        let id = SessionId::new(APP, "user", id);
        let mut commit = Commit::new(0, "bench");
        commit.entries = entries.to_vec();
        sessions.store().commit(&id, commit).await.map(|_| id)
    };
    sessions.delete_user(APP, "user").await?;
    let long = prepare("long", long).await?;
    // The two lengths take turns, so that a busy moment of the machine falls on both.
    let mut samples = Vec::new();
    for sample in 0..SAMPLES {
        let short = prepare(&sample.to_string(), short).await?;
        samples.push([turn(&sessions, &short, 0).await?, turn(&sessions, &long, 0).await?]);
    }
    let mut median = |length: usize, phase: usize| {
        samples.sort_by_key(|sample| sample[length][phase]);
        format!("{:.3} ms", samples[SAMPLES / 2][length][phase].as_secs_f64() * 1000.0)
    };
    let row = [median(0, 1), median(1, 1), median(0, 0), median(1, 0)];
    println!("| {name} | {} | {:.0} |", row.join(" | "), steps_a_second(&sessions).await?);
    sessions.delete_user(APP, "user").await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let journals = [journal(10).await?, journal(10_000).await?];
    println!(
        "| store | step at 10 | step at 10,000 | load at 10 | load at 10,000 | steps a second |"
    );
    measure("in memory", Sessions::in_memory(), &journals).await?;
    let folder = tempfile::tempdir().expect("a temporary folder");
    let sqlite = format!("sqlite:{}", folder.path().join("sessions.db").display());
    measure("SQLite", SqlStore::connect(&sqlite).await?.into(), &journals).await?;
    match std::env::var("HAVERSACK_TEST_POSTGRES") {
        Ok(url) => {
            // Tables with the usual names in `public` would be found by every test's search path.
            let database = Database::connect(&url).await?.with_table_prefix("haversack_bench_")?;
            measure("Postgres", SqlStore::new(database).await?.into(), &journals).await?;
        }
        Err(_) => eprintln!("Postgres was left out: HAVERSACK_TEST_POSTGRES is not set."),
    }
    Ok(())
}
