//! Plan, search, write: each stage takes one context and gives the next, and the compiler checks the
//! order.
//!
//! `cargo run --example pipeline -- "Is tidal power worth it?"`

use haversack::{Context, Model, Pipeline, Text, agent};
use schemars::JsonSchema;
use serde::Deserialize;

const ARCHIVE: &[&str] = &[
    "Tidal power is predictable years ahead, because tides follow the moon.",
    "Tidal turbines cost more per megawatt than wind turbines, mostly for upkeep at sea.",
    "Solar power peaks at noon, so it needs storage to serve the evening.",
];

struct Question(String);

struct Planned {
    question: String,
    keywords: Vec<String>,
}

struct Searched {
    question: String,
    found: Vec<&'static str>,
}

struct Report(String);

#[derive(Deserialize, JsonSchema)]
struct Plan {
    /// Single words to search for.
    #[schemars(length(min = 1, max = 3))]
    keywords: Vec<String>,
}

#[agent(format = Plan)]
fn planner(ctx: Context<Question>) -> &'static str {
    "Choose the keywords that would find an answer to the question."
}

async fn search(ctx: Context<Planned>) -> haversack::Result<Searched> {
    let keywords = ctx.deps.keywords.join(" ").to_lowercase();
    let matches =
        |entry: &&str| keywords.split(' ').any(|word| entry.to_lowercase().contains(word));
    let found: Vec<_> = ARCHIVE.iter().copied().filter(matches).collect();
    println!("Searched for {:?} and found {} entries.", ctx.deps.keywords, found.len());
    Ok(Searched { question: ctx.deps.question.clone(), found })
}

#[agent(max_tokens = 1_000)]
fn writer(ctx: Context<Searched>) -> String {
    format!("Answer in two sentences, from these notes alone:\n{}", ctx.deps.found.join("\n"))
}

#[tokio::main]
async fn main() -> haversack::Result<()> {
    let model = Model::from_env()?;
    eprintln!("Model: {model}");
    let question = std::env::args().nth(1).unwrap_or_else(|| "Is tidal power worth it?".into());

    let plan = planner().stage(
        |ctx| ctx.deps.0.clone(),
        |ctx, Plan { keywords }| Planned { question: ctx.deps.0.clone(), keywords },
    );
    let write = writer().stage(|ctx| ctx.deps.question.clone(), |_, Text(text)| Report(text));
    let pipeline = plan.then(Pipeline::from_fn(search)).then(write);

    let done = pipeline.run(&Context::new(Question(question)).with_model(model)).await?;
    println!("{}", done.deps.0);
    Ok(())
}
