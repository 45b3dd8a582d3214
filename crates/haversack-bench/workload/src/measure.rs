//! Running a job in a client's process.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use rustix::time::{ClockId, clock_gettime};

use crate::{Job, Result, Workload, text};

/// A library under test. Each method fails unless the final answer is as expected.
pub trait Client: Send + Sync + 'static {
    /// Sends `messages`, which take turns from the user's on, and runs tools until the answer.
    fn converse(&self, messages: Vec<String>, answer: &str) -> impl Future<Output = Result> + Send;

    /// Asks [`text::QUESTION`], and reads the answer delta by delta.
    fn stream(&self, answer: &str) -> impl Future<Output = Result> + Send;

    /// Reads every partial value of a typed answer that ends with so many `items`.
    fn typed(&self, items: usize) -> impl Future<Output = Result> + Send {
        async move { Err(format!("this client cannot read {items} items as partial values").into()) }
    }
}

/// What a client's process reports.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// User and system time of all threads, for one round.
    pub cpu: Duration,
    pub peak_rss_kib: u64,
}

pub fn check(answer: &str, expected: &str) -> Result {
    if answer == expected {
        return Ok(());
    }
    Err(format!("the answer is wrong: `{answer:.200}`, and not `{expected:.200}`").into())
}

/// Does the job on the command line on a single-threaded runtime, and prints its [`Sample`].
pub fn run<C: Client>(connect: impl FnOnce(Job, String) -> Result<C>) -> Result {
    let job = Job::from_arguments()?;
    let base_url = std::env::var("OPENAI_BASE_URL").map_err(|_| "start this with the runner")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // In a task, as a service would run it.
    let cpu = runtime.block_on(async {
        let client = Arc::new(connect(job, base_url)?);
        tokio::spawn(measure(client, job)).await?
    })?;
    println!("{}", Sample { cpu, peak_rss_kib: peak_rss_kib()? });
    Ok(())
}

async fn measure(client: Arc<impl Client>, job: Job) -> Result<Duration> {
    let answer: Arc<str> = match job.workload {
        Workload::Stream => text::deltas(job.size).collect::<String>().into(),
        _ => text::answer(job.calls()).into(),
    };
    // A peak of memory needs no warm-up.
    let warm_up = if job.workload == Workload::InFlight { 0 } else { job.rounds.div_ceil(5) };
    for _ in 0..warm_up {
        round(&client, job, &answer).await?;
    }
    let start = cpu_time();
    for _ in 0..job.rounds {
        round(&client, job, &answer).await?;
    }
    Ok((cpu_time() - start) / u32::try_from(job.rounds)?)
}

async fn round(client: &Arc<impl Client>, job: Job, answer: &Arc<str>) -> Result {
    match job.workload {
        Workload::ShortLoop | Workload::LongLoop => {
            client.converse(vec![text::QUESTION.to_owned()], answer).await
        }
        Workload::Stream => client.stream(answer).await,
        Workload::Typed => client.typed(text::typed_items(job.size)).await,
        Workload::InFlight => {
            let conversations = (0..job.size).map(|index| {
                let client = client.clone();
                let answer = answer.clone();
                let task = async move { client.converse(text::history(index), &answer).await };
                let task = tokio::spawn(task);
                async { task.await? }
            });
            try_join_all(conversations).await.map(drop)
        }
    }
}

fn cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn peak_rss_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.ok_or("the kernel does not tell the peak RSS")?.trim().parse()?)
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.cpu.as_nanos(), self.peak_rss_kib)
    }
}

impl FromStr for Sample {
    type Err = std::num::ParseIntError;

    fn from_str(line: &str) -> std::result::Result<Self, Self::Err> {
        let (cpu, peak) = line.trim().split_once(' ').unwrap_or_default();
        Ok(Self { cpu: Duration::from_nanos(cpu.parse()?), peak_rss_kib: peak.parse()? })
    }
}
