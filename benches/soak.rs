//! Many conversations through one process, against a server that spoils one reply in twenty.
//!
//! `cargo bench --bench soak`, or `-- 500000` for another number. It fails if a conversation is lost
//! or mixed with another, or if memory, tasks or sockets grow. It reads `/proc`, so it needs Linux.

use std::collections::BTreeMap;
use std::io::{BufRead as _, BufReader, Read as _};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use haversack::{Agent, Context, ContextResponse, Limits, Model, Retry, ToolError, tool, tools};
use haversack_testkit::property::{Seeded, seeded};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Ending, Received, Server};
use rand::RngExt as _;

const AT_ONCE: usize = 200;
const WAVES: usize = 10;
/// How often the program goes on after an error that the library's own retries did not absorb.
const ATTEMPTS: usize = 10;

/// Every `<…>` in a text. Each names a conversation, so a foreign one shows a mix-up.
fn marks(text: &str) -> String {
    let marks = text.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    marks.collect::<Vec<_>>().join(" ")
}

fn fault(wire: Wire, good: Answer, random: &mut Seeded) -> Answer {
    // The end of a stream may be missing with nothing lost.
    let cut = good.clone().truncated(random.random_range(0..good.body().len() * 3 / 4));
    match random.random_range(0..8) {
        0 => Answer::hang_up(),
        1 => Answer::json(wire.overloaded()).status(503),
        2 => Answer::json("{}").status(429).header("retry-after", "0"),
        3 => Answer::new(200, "<html><h1>Sign in</h1></html>"),
        4 => Answer::new(200, "data: ").then(Ending::Repeat(vec![b'x'; 16_384])),
        5 => cut.then(Ending::Stall),
        6 => cut.then(Ending::Drop),
        _ => cut,
    }
}

/// Asks for the tool, then answers with the marks that it was sent. Ends when its input does.
fn serve() -> Result<()> {
    let wires = Vec::from_iter(Wire::all());
    let random = Mutex::new(seeded(1));
    let counts = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let counted = counts.clone();
    let server = Server::forgetful(move |request: &Received| {
        let wire = wires[usize::from(request.path.as_bytes()[1] - b'0')];
        let marks = marks(&request.body);
        let good = match marks.contains(' ') {
            true => wire.text(&marks),
            false => wire.reply("", &[("call_1", "look_up", &format!(r#"{{"name":"{marks}"}}"#))]),
        };
        let mut random = random.lock().expect("no handler panicked");
        let is_spoiled = random.random_ratio(1, 20);
        counted[usize::from(is_spoiled)].fetch_add(1, Ordering::Relaxed);
        if is_spoiled { fault(wire, good, &mut random) } else { good }
    });
    println!("{}", server.url());
    std::io::stdin().read_to_end(&mut Vec::new())?;
    let [good, spoiled] = [0, 1].map(|which| counts[which].load(Ordering::Relaxed));
    eprintln!("The server spoiled {spoiled} of {} replies.", good + spoiled);
    Ok(())
}

struct Visit {
    number: usize,
    runs: AtomicUsize,
}

/// Look a name up.
#[tool]
async fn look_up(ctx: Context<Visit>, name: String) -> Result<String, ToolError> {
    ctx.deps.runs.fetch_add(1, Ordering::Relaxed);
    let visits = ctx.state().update("visits", |seen: Option<u32>| seen.unwrap_or(0) + 1).await?;
    Ok(format!("<{name}/{}/{visits}>", ctx.deps.number))
}

/// The errors that reached the program, by kind.
#[derive(Default)]
struct Errors(Mutex<BTreeMap<String, usize>>);

impl Errors {
    fn note(&self, error: &haversack::Error) {
        *self.0.lock().expect("no panic").entry(format!("{:?}", error.kind())).or_default() += 1;
    }
}

struct Conversation {
    wire: Wire,
    model: Model,
    ctx: Context<Visit>,
    errors: Arc<Errors>,
}

impl Conversation {
    fn question(&self) -> String {
        format!("Look up <{}>.", self.ctx.deps.number)
    }

    /// After an error, sends again what it still holds.
    async fn by_hand(&self) -> Result<ContextResponse<Visit>> {
        let Self { wire, model, ctx, errors } = self;
        let mut held: Option<ContextResponse<Visit>> = None;
        for _ in 0..ATTEMPTS {
            let call = match &held {
                None => model.context_call(ctx, self.question()).tools(tools![look_up]),
                Some(response) => response.resume(ctx, response.execute_tools(ctx).await),
            };
            match wire.send(call).await {
                Ok(response) if response.tool_calls().is_empty() => return Ok(response),
                Ok(response) => held = Some(response),
                Err(error) => errors.note(&error),
            }
        }
        bail!("it was lost")
    }

    /// After an error, goes on from the history that the error carries.
    async fn by_agent(&self) -> Result<ContextResponse<Visit>> {
        let Self { wire, model, ctx, errors } = self;
        let agent = Agent::new("clerk").model(model).tools(tools![look_up]);
        let mut run = agent.run(ctx, self.question());
        for _ in 0..ATTEMPTS {
            let error = match wire.send(run).await {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            errors.note(&error);
            run = agent.run(ctx, error.history().context("an error had no history")?.clone());
        }
        bail!("it was lost")
    }

    async fn hold(self, is_agent: bool) -> Result<()> {
        let response = if is_agent { self.by_agent().await? } else { self.by_hand().await? };
        let number = self.ctx.deps.number;
        let runs = self.ctx.deps.runs.load(Ordering::Relaxed);
        let text = response.text();
        ensure!(text == format!("{number} {number}/{number}/1"), "it ended in `{text}`");
        ensure!(runs == 1, "its tool ran {runs} times");
        ensure!(response.messages().len() == 4, "its history is {:?}", response.messages());
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Held {
    memory_kib: usize,
    tasks: usize,
    sockets: usize,
}

impl Held {
    fn now() -> Result<Self> {
        let status = std::fs::read_to_string("/proc/self/status")?;
        let mut words = status.split_whitespace().skip_while(|word| *word != "VmRSS:");
        let files = std::fs::read_dir("/proc/self/fd")?.flatten();
        let targets = files.filter_map(|file| std::fs::read_link(file.path()).ok());
        Ok(Self {
            memory_kib: words.nth(1).context("no resident size")?.parse()?,
            tasks: tokio::runtime::Handle::current().metrics().num_alive_tasks(),
            sockets: targets.filter(|to| to.to_string_lossy().starts_with("socket:")).count(),
        })
    }
}

fn model(url: &str, index: usize, wire: Wire) -> Model {
    let mut limits = Limits::default();
    // At the default, each endless line would take a second to meet its limit.
    limits.reply_bytes = 128 * 1024;
    limits.event_bytes = 64 * 1024;
    Model::new(wire.model_id())
        .base_url(format!("{url}/{index}"))
        .api_key(KEY)
        .retry(Retry::new().initial_delay(Duration::from_millis(10)))
        .idle_timeout(Duration::from_secs(1))
        .limits(limits)
}

async fn soak(url: &str, total: usize) -> Result<()> {
    let wires = Wire::all().enumerate();
    let models: Vec<_> = wires.map(|(index, wire)| (wire, model(url, index, wire))).collect();
    let errors = Arc::<Errors>::default();
    let started = Instant::now();
    let mut samples = Vec::new();
    let begin = async |number: usize| {
        let (wire, model) = models[number % models.len()].clone();
        let ctx = Context::new(Visit { number, runs: AtomicUsize::new(0) });
        let conversation = Conversation { wire, model, ctx, errors: errors.clone() };
        let held = tokio::spawn(conversation.hold(number / models.len() % 2 == 1));
        held.await?.with_context(|| format!("conversation {number}, on {wire:?}"))
    };
    println!("| conversations | resident memory | tasks | sockets |\n|---|---|---|---|");
    for wave in 0..WAVES {
        let numbers = total * wave / WAVES..total * (wave + 1) / WAVES;
        let done = numbers.end;
        stream::iter(numbers).map(&begin).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        let held @ Held { memory_kib, tasks, sockets } = Held::now()?;
        println!("| {done} | {:.1} MiB | {tasks} | {sockets} |", memory_kib as f64 / 1024.0);
        samples.push(held);
    }
    let errors = errors.0.lock().expect("no panic");
    println!(
        "All {total} ended rightly in {:.0?}, after these errors: {errors:?}",
        started.elapsed()
    );

    // The first wave warms up the allocator. An idle connection is one socket and one task.
    let settled = samples[1].memory_kib;
    for held in &samples[1..] {
        ensure!(held.memory_kib <= settled + settled / 4, "memory grew by more than a quarter");
        ensure!(held.tasks.max(held.sockets) <= 2 * AT_ONCE, "tasks or sockets were left over");
    }
    Ok(())
}

fn main() -> Result<()> {
    let total = match std::env::args().skip(1).find(|argument| argument != "--bench").as_deref() {
        Some("serve") => return serve(),
        Some(number) => number.parse().context("give the number of conversations")?,
        None => 100_000,
    };
    let mut command = Command::new(std::env::current_exe()?);
    let mut server = command.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut url = String::new();
    BufReader::new(server.stdout.take().context("no pipe")?).read_line(&mut url)?;
    let result = tokio::runtime::Runtime::new()?.block_on(soak(url.trim(), total));
    // Waiting closes the server's input.
    server.wait()?;
    result
}
