//! What a run of 500 steps costs with compaction, beside one that trims at each step.
//!
//! ```text
//! cargo bench --bench long_run
//! ```
//!
//! It counts tokens and no time, so its figures are the same everywhere. It exits with 1 on a miss.

mod provider;

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use haversack::hook::{self, AfterStep};
use haversack::{Agent, Compaction, Context, Model, Outcome, Sessions, Trim, tool, tools};
use haversack_testkit::property::seeded;
use haversack_testkit::server::Server;
use provider::{Bill, Provider, WINDOW};
use rand::RngExt as _;

const STEPS: u32 = 500;
const TASK: &str =
    "Read the pilot book page by page, and tell me where to anchor in a westerly gale.";
const LEAST_CACHED_SHARE: f64 = 0.85;
const MOST_OF_TRIMMING: f64 = 0.25;

/// Read a page of the pilot book.
#[tool]
async fn read(page: u32) -> String {
    let bytes = 1_000 + seeded(page.into()).random_range(0..49_001);
    let line = format!("Page {page} warns of a ledge south of the entrance. ");
    line.repeat(bytes / line.len())
}

/// The bill, and whether the run came to its answer.
async fn run(ctx: &Context, set_up: impl FnOnce(Model) -> Agent) -> (Bill, bool) {
    let provider = Arc::new(Mutex::new(Provider::new(TASK, STEPS)));
    let serving = provider.clone();
    let server = Server::forgetful(move |request| serving.lock().unwrap().answer(&request.json()));
    let model = Model::new("anthropic/long-run").base_url(server.url()).api_key("none");
    let agent = set_up(model).instructions("You are a pilot.").tools(tools![read]).max_steps(STEPS);
    let ending = agent.run(ctx, TASK).await.inspect_err(|error| println!("{error:?}"));
    let is_finished =
        ending.is_ok_and(|it| it.outcome() == Some(&Outcome::Finished) && it.steps() == STEPS);
    let bill = provider.lock().unwrap().bill;
    (bill, is_finished)
}

fn print(name: &str, bill: &Bill) {
    let Bill { requests, summaries, refusals, .. } = bill;
    let input = bill.input();
    let cached = bill.cached_share() * 100.0;
    let cost = bill.dollars();
    println!(
        "| {name} | {requests} | {summaries} | {refusals} | {input} | {cached:.1}% | ${cost:.2} |"
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let plain = Context::new(());
    let stored = Context::new(()).with_session(Sessions::in_memory(), "bench", "u1", "s1");
    let pilot = |model: Model| Agent::new("pilot").model(model);
    let trim = hook::on(|ctx: &Context, _: &mut AfterStep| {
        ctx.run().trim_messages(Trim::Tokens(WINDOW as usize));
        Ok(())
    });

    println!("| run | requests | summaries | refused | input tokens | cache reads | cost |");
    println!("|---|---|---|---|---|---|---|");
    let (trimmed, is_finished) =
        run(&plain, |it| pilot(it).compaction(Compaction::off()).hook(trim)).await;
    print("trimming at each step", &trimmed);
    let mut misses =
        Vec::from_iter((!is_finished).then(|| "trimming: the run did not finish".into()));

    let runs = [
        ("defaults, window unknown", run(&plain, pilot).await),
        ("defaults, window known", run(&plain, |it| pilot(it.context_window(WINDOW))).await),
        ("the same in a stored session", run(&stored, |it| pilot(it.context_window(WINDOW))).await),
    ];
    for (name, (bill, is_finished)) in runs {
        print(name, &bill);
        let goals = [
            (is_finished, "the run did not finish"),
            (bill.without_task == 0, "a request was without the task"),
            (
                bill.cached_share() >= LEAST_CACHED_SHARE,
                "under 85% of the input came from the cache",
            ),
            (
                bill.dollars() < trimmed.dollars() * MOST_OF_TRIMMING,
                "it cost a quarter of trimming or more",
            ),
        ];
        let missed = goals.into_iter().filter(|(is_met, _)| !is_met);
        misses.extend(missed.map(|(_, miss)| format!("{name}: {miss}")));
    }
    misses.iter().for_each(|miss: &String| println!("MISS {miss}"));
    if misses.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
