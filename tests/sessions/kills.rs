//! A worker that is killed with SIGKILL again and again.
//!
//! The worker keeps a diary in a file of its own: what its tools did, and what it learned was
//! committed. The session is checked against that.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use haversack::testing::ScriptedModel;
use haversack::{Context, Decision, ErrorKind, History, Input, Message, Result, SessionId};
use haversack::{Sessions, ToolError, tool, tools};
use haversack_sql::SqlStore;
use haversack_testkit::backend::Backend;
use haversack_testkit::property::seeded;
use rand::RngExt as _;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::obedient;
use crate::shop::Way;
use crate::worker::{self, Worker};

haversack_testkit::test_on!([sqlite, postgres]: [survives_a_hundred_kills]);

const ORDERS: &str = "charge, lookup, charge; refund, lookup";
/// A turn passes 14 points, and a kill may come in the turn that is picked up or in the next.
const POINTS: usize = 20;

#[derive(Serialize, Deserialize)]
struct Job {
    url: String,
    way: usize,
    diary: PathBuf,
    /// At which point to call for the kill. With none, the worker ends after one turn.
    point: Option<usize>,
    /// Whether to stand still there, or to be hit somewhere in what follows.
    stands_still: bool,
}

struct Diary {
    file: File,
    job: Job,
    points: AtomicUsize,
}

impl Diary {
    fn note(&self, what: &str, about: &str) {
        (&self.file).write_all(format!("{what} {about}\n").as_bytes()).unwrap();
    }

    fn point(&self) {
        if Some(self.points.fetch_add(1, Ordering::SeqCst)) == self.job.point {
            worker::say("now");
            if self.job.stands_still {
                let _ = std::io::stdin().lines().next();
                std::process::exit(1);
            }
        }
    }
}

async fn act(ctx: Context<Diary>) -> Result<&'static str, ToolError> {
    let id = ctx.call_id().unwrap();
    ctx.deps.point();
    ctx.deps.note("ran", id);
    ctx.state().set(id, true).await?;
    ctx.deps.point();
    Ok("ok")
}

/// Must not run twice.
#[tool]
async fn charge(ctx: Context<Diary>) -> Result<&'static str, ToolError> {
    act(ctx).await
}

/// Must not run twice, nor unasked.
#[tool(approval)]
async fn refund(ctx: Context<Diary>) -> Result<&'static str, ToolError> {
    act(ctx).await
}

/// May run twice, until it has a result.
#[tool(idempotent)]
async fn lookup(ctx: Context<Diary>) -> Result<&'static str, ToolError> {
    act(ctx).await
}

fn session(way: usize) -> SessionId {
    SessionId::new("app", "ann", way.to_string())
}

async fn work(job: Job) -> Result<()> {
    let store = SqlStore::connect(&job.url).await?;
    let way = Way::ALL[job.way];
    let id = session(job.way);
    let sessions = Sessions::new(store).with_lease(Duration::from_millis(60));
    let file = File::options().append(true).create(true).open(&job.diary).unwrap();
    let diary = Arc::new(Diary { file, job, points: AtomicUsize::new(0) });
    let model = ScriptedModel::from_fn({
        let diary = diary.clone();
        move |request| {
            for result in request.history.last().into_iter().flat_map(Message::results) {
                diary
                    .note(if result.is_error() { "failed" } else { "succeeded" }, result.call_id());
            }
            diary.point();
            obedient::reply(request)
        }
    });
    let ctx = Context::from_arc(diary.clone()).with_model(model);
    let ctx = ctx.with_session(&sessions, id.app(), id.user(), id.id());

    let is_new = sessions.history(&id).await?.is_empty();
    let mut input = if is_new { ORDERS.into() } else { Input::none() };
    loop {
        let call = way.start(&ctx, input.clone()).tools(tools![charge, refund, lookup]);
        let run = match way.finish(&ctx, call).await {
            // The lease of the worker before has yet to run out.
            Err(error) if error.kind() == ErrorKind::Conflict => {
                tokio::time::sleep(Duration::from_millis(10)).await;
                continue;
            }
            run => run?,
        };
        diary.note("stored", &format!("{}/{}", id.id(), run.messages().len()));
        diary.point();
        input = match run.pending_approvals() {
            [] if diary.job.point.is_none() => return Ok(()),
            [] => ORDERS.into(),
            calls => {
                diary.note("approved", calls[0].id());
                Decision::approve(calls[0].id()).into()
            }
        };
    }
}

/// Is a worker when it is given a job, and otherwise checks one that is left alone.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_does_its_job() -> Result<()> {
    if let Some(job) = worker::job() {
        return work(job).await;
    }
    let backend = Backend::sqlite().await;
    assert_eq!(finish_and_audit(&backend).await?, (20, 0));
    Ok(())
}

fn job(backend: &Backend, way: usize) -> Job {
    let diary = backend.folder().join("diary");
    Job { url: backend.url.clone(), way, diary, point: None, stands_still: false }
}

/// How often each line is in the diary.
struct Notes(HashMap<String, usize>);

impl Notes {
    fn read(path: &Path) -> Self {
        let mut notes = HashMap::new();
        for line in fs::read_to_string(path).unwrap().lines() {
            *notes.entry(line.to_owned()).or_default() += 1;
        }
        Self(notes)
    }

    fn times(&self, what: &str, about: &str) -> usize {
        self.0.get(&format!("{what} {about}")).copied().unwrap_or(0)
    }

    fn all<'a>(&'a self, what: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.keys().filter_map(move |line| line.strip_prefix(what))
    }
}

async fn survives_a_hundred_kills(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let mut journals: [Vec<String>; 4] = Default::default();
    let mut runs_when_stored = HashMap::new();
    for seed in 0..100 {
        let mut random = seeded(seed);
        let way = seed as usize % 4;
        let point = Some(random.random_range(0..POINTS));
        let stands_still = random.random_bool(0.5);
        let job = Job { point, stands_still, ..job(backend, way) };
        let mut worker = Worker::start("kills::a_worker_does_its_job", &json!(job));
        worker.listen();
        std::thread::sleep(Duration::from_micros(random.random_range(0..5000)));
        worker.kill();

        let id = session(way);
        let notes = Notes::read(&job.diary);
        let entries = sessions.store().load(&id).await?.entries;
        assert!(entries.starts_with(&journals[way]), "seed {seed}: the journal was rewritten");
        let history = sessions.history(&id).await?;
        let is_open = history.last().is_some_and(|last| last.tool_calls().next().is_some());
        let closed = history.iter().take(history.len() - usize::from(is_open));
        closed.cloned().collect::<History>().validate()?;
        for length in notes.all(&format!("stored {way}/")) {
            assert!(history.len() >= length.parse().unwrap(), "seed {seed}: a step was lost");
        }
        for entry in &entries[journals[way].len()..] {
            let entry: Value = serde_json::from_str(entry).unwrap();
            if let Some(call) = entry["entry"]["finished"]["result"]["call_id"].as_str() {
                runs_when_stored.entry(call.to_owned()).or_insert(notes.times("ran", call));
            }
        }
        journals[way] = entries;
    }

    let (calls, unknown) = finish_and_audit(backend).await?;
    let notes = Notes::read(&job(backend, 0).diary);
    for (call, runs) in runs_when_stored {
        assert_eq!(notes.times("ran", &call), runs, "{call} ran after its result was stored");
    }
    let repeated = notes.all("ran ").filter(|call| notes.times("ran", call) > 1).count();
    println!("{calls} calls, {unknown} of unknown outcome, {repeated} idempotent ones repeated");
    assert!(unknown >= 10 && repeated >= 1, "the kills must hit tools for the test to mean much");
    Ok(())
}

/// Gives the number of calls, and of those whose outcome is unknown.
async fn finish_and_audit(backend: &Backend) -> Result<(usize, usize)> {
    for way in 0..4 {
        work(job(backend, way)).await?;
    }
    let sessions = backend.open().await;
    let notes = Notes::read(&job(backend, 0).diary);
    let mut calls = HashSet::new();
    let mut unknown = 0;
    for id in (0..4).map(session) {
        let history = sessions.history(&id).await?;
        history.validate()?;
        assert_eq!(history.len(), obedient::said(&history).len() * 6, "every turn is whole");
        let state = sessions.export(&id).await?["state"].take();
        for (call, result) in history.tool_calls().zip(history.iter().flat_map(Message::results)) {
            let runs = notes.times("ran", call.id());
            let succeeded = !result.is_error();
            if call.name() == "lookup" {
                assert!(succeeded && runs >= 1, "{call:?} ran {runs} times: {result:?}");
            } else if succeeded {
                assert_eq!(runs, 1, "{call:?}");
            } else {
                assert!(runs <= 1 && result.text().contains("outcome is unknown"), "{result:?}");
                unknown += 1;
            }
            let opposite = if succeeded { "failed" } else { "succeeded" };
            assert_eq!(notes.times(opposite, call.id()), 0, "the model was told otherwise before");
            assert_eq!(state[call.id()] == true, succeeded, "state is stored with the result");
            assert_eq!(notes.times("approved", call.id()) > 0, call.name() == "refund");
            calls.insert(call.id().to_owned());
        }
    }
    assert!(notes.all("ran ").all(|call| calls.contains(call)), "a call that ran was lost");
    Ok((calls.len(), unknown))
}
