//! How soon a run in one process is seen and stopped from another, on Postgres. It exits with 1 if
//! a goal is missed.
//!
//! `HAVERSACK_TEST_POSTGRES=$(.ci/postgres) cargo bench --bench follow`

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures_util::future::try_join_all;
use haversack::{Agent, BoxError, BoxFuture, Context, Event, Model, Provider, ReplyBuilder};
use haversack::{Request, Result, SessionId, Sessions};
use haversack_sql::{Database, SqlStore};
use sqlx::{Connection as _, PgConnection};
use tokio::time::sleep;

/// Holds the app, and the first and the last session to run, in a worker's environment.
const JOB: &str = "HAVERSACK_BENCH_JOB";
const DELTA_EVERY: Duration = Duration::from_millis(20);
const DELTAS: u32 = 500;
const RUNS: usize = 10;
const FOLLOWERS: usize = 1000;
const STOPS: usize = 100;

/// Writes the time, again and again.
struct Clock;

impl Provider for Clock {
    fn name(&self) -> &str {
        "clock"
    }

    fn send<'a>(
        &'a self,
        _: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let text = reply.text("")?;
            for _ in 0..DELTAS {
                sleep(DELTA_EVERY).await;
                reply.append(text, &format!("{} ", now().as_micros()))?;
            }
            Ok(())
        })
    }
}

/// Tables of the usual names in `public` would be on the search path of every test.
async fn open(url: &str) -> Result<Sessions> {
    let database = Database::connect(url).await?.with_table_prefix("haversack_bench_")?;
    Ok(Sessions::new(SqlStore::new(database).await?))
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970")
}

fn session(app: &str, number: usize) -> SessionId {
    SessionId::new(app, "u1", number.to_string())
}

async fn work(sessions: &Sessions, job: &str) -> Result<(), BoxError> {
    let (app, first, count): (String, usize, usize) = serde_json::from_str(job)?;
    let agent = Agent::new("clock").model(Model::from_provider(Clock, "model"));
    let run = async |number| {
        let ctx = Context::new(()).with_session_id(sessions, &session(&app, number));
        agent.run(&ctx, "Go.").spawn().await?.await
    };
    try_join_all((first..first + count).map(run)).await?;
    Ok(())
}

/// Has another process run these sessions, while `watching` does.
async fn beside_worker<T>(
    job: (&str, usize, usize),
    watching: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, BoxError> {
    let mut command = Command::new(std::env::current_exe()?);
    let mut worker = command.env(JOB, serde_json::to_string(&job)?).stdin(Stdio::null()).spawn()?;
    let watched = watching.await;
    if watched.is_err() {
        worker.kill()?;
    }
    let status = worker.wait()?;
    watched.and_then(|it| status.success().then_some(it).ok_or_else(|| "the worker failed".into()))
}

/// How long after it was written each delta came.
async fn delays(sessions: &Sessions, id: SessionId) -> Result<Vec<Duration>, BoxError> {
    let mut follower = sessions.follow(&id, None);
    let mut delays = Vec::new();
    loop {
        match follower.next_event().await.ok_or("the follower ended")??.event {
            Event::Text { text, .. } => {
                let came = now();
                for written in text.split_whitespace() {
                    delays.push(came.saturating_sub(Duration::from_micros(written.parse()?)));
                }
            }
            Event::Outcome { .. } if delays.len() == DELTAS as usize => return Ok(delays),
            Event::Outcome { .. } => return Err(format!("{} deltas came", delays.len()).into()),
            _ => {}
        }
    }
}

/// From calling `stop` to seeing that the run has ended.
async fn stopping(
    sessions: &Sessions,
    id: SessionId,
    after: Duration,
) -> Result<Duration, BoxError> {
    let mut follower = sessions.follow(&id, None);
    let mut next =
        async || follower.next_event().await.transpose()?.ok_or(BoxError::from("it ended"));
    while !matches!(next().await?.event, Event::Text { .. }) {}
    sleep(after).await;
    let asked = Instant::now();
    sessions.stop(&id).await?;
    while !matches!(next().await?.event, Event::Outcome { .. }) {}
    Ok(asked.elapsed())
}

fn percentile_99(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[(times.len() * 99).div_ceil(100) - 1].as_secs_f64() * 1e3
}

async fn number(connection: &mut PgConnection, sql: &'static str) -> Result<f64, BoxError> {
    Ok(sqlx::query_scalar::<_, i64>(sql).fetch_one(connection).await? as f64)
}

#[tokio::main]
async fn main() -> Result<ExitCode, BoxError> {
    let url =
        std::env::var("HAVERSACK_TEST_POSTGRES").map_err(|_| "set HAVERSACK_TEST_POSTGRES")?;
    if let Ok(job) = std::env::var(JOB) {
        work(&open(&url).await?, &job).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let joint = if url.contains('?') { '&' } else { '?' };
    let sessions = open(&format!("{url}{joint}application_name=followers")).await?;
    let mut observer = PgConnection::connect(&url).await?;
    let app = format!("follow-{}", now().as_micros());

    let following = async {
        let all =
            try_join_all((0..FOLLOWERS).map(|it| delays(&sessions, session(&app, it % RUNS))));
        let connections = async {
            sleep(DELTA_EVERY * DELTAS / 2).await;
            let sql = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'followers'";
            number(&mut observer, sql).await
        };
        tokio::try_join!(all, connections)
    };
    let (all_delays, connections) = beside_worker((&app, 0, RUNS), following).await?;

    // Each transaction that writes takes an id. With one run, none is shared with another.
    let writing = async {
        let next_id = "SELECT txid_snapshot_xmax(txid_current_snapshot())";
        let mut follower = sessions.follow(&session(&app, RUNS), None);
        while !matches!(
            follower.next_event().await,
            Some(Ok(haversack::Followed { event: Event::Text { .. }, .. }))
        ) {}
        let before = number(&mut observer, next_id).await?;
        let began = Instant::now();
        sleep(DELTA_EVERY * DELTAS * 4 / 5).await;
        Ok((number(&mut observer, next_id).await? - before) / began.elapsed().as_secs_f64())
    };
    let writes = beside_worker((&app, RUNS, 1), writing).await?;

    let mut stops = Vec::new();
    for first in (RUNS + 1..).step_by(RUNS).take(STOPS / RUNS) {
        let stop = |it: usize| {
            stopping(&sessions, session(&app, first + it), Duration::from_millis(37) * it as u32)
        };
        stops.extend(beside_worker((&app, first, RUNS), try_join_all((0..RUNS).map(stop))).await?);
    }
    sessions.delete_user(&app, "u1").await?;

    let rows = [
        ("a delta reaches a follower, p99 (ms)", percentile_99(all_delays.concat()), 250.0),
        ("a stop is seen to have ended the run, p99 (ms)", percentile_99(stops), 500.0),
        ("connections of 1,000 followers", connections, 11.0),
        ("writes a second of one run", writes, 5.0),
    ];
    for (what, figure, goal) in rows {
        println!(
            "{what}: {figure:.1} (at most {goal}){}",
            if figure > goal { ": missed" } else { "" }
        );
    }
    Ok(u8::from(rows.iter().any(|(_, figure, goal)| figure > goal)).into())
}
