//! A coordinator hands work to a researcher and a writer, who share one context.
//!
//! `cargo run --example coordinator -- "tidal power"`

use futures_util::TryStreamExt;
use haversack::{Context, Model, Shared, agent, tool};

struct Project {
    archive: &'static [&'static str],
    findings: Shared<Vec<String>>,
}

const ARCHIVE: &[&str] = &[
    "Tidal power is predictable years ahead, because tides follow the moon.",
    "Tidal turbines cost more per megawatt than wind turbines, mostly for upkeep at sea.",
    "Solar power peaks at noon, so it needs storage to serve the evening.",
];

/// Search the archive for a word, and keep what is found for the writer.
#[tool]
fn search(ctx: Context<Project>, word: &str) -> Vec<&'static str> {
    let mentions = |entry: &&str| entry.to_lowercase().contains(&word.to_lowercase());
    let found: Vec<_> = ctx.deps.archive.iter().copied().filter(mentions).collect();
    ctx.deps.findings.update(|all| all.extend(found.iter().map(ToString::to_string)));
    found
}

#[agent(handoffs = [researcher, writer])]
fn coordinator(ctx: Context<Project>) -> &'static str {
    if ctx.run().visited_agents().iter().any(|agent| agent == "researcher") {
        "The research is done. Transfer to the writer."
    } else {
        "Transfer to the researcher."
    }
}

/// Gathers facts from the archive.
#[agent(tools = [search], handoffs = [coordinator])]
fn researcher(ctx: Context<Project>) -> &'static str {
    "Search the archive for the user's topic, then transfer back to the coordinator."
}

/// Writes the report.
#[agent]
fn writer(ctx: Context<Project>) -> String {
    format!("Write three sentences from these findings:\n{}", ctx.deps.findings.get().join("\n"))
}

#[tokio::main]
async fn main() -> haversack::Result<()> {
    let model = Model::from_env()?;
    eprintln!("Model: {model}");
    let topic = std::env::args().nth(1).unwrap_or_else(|| "tidal power".into());
    let project = Project { archive: ARCHIVE, findings: Shared::default() };
    let ctx = Context::new(project).with_model(model);

    let mut stream = coordinator().run(&ctx, format!("Report on {topic}.")).stream().await?;
    let mut pieces = stream.pretty_stream();
    while let Some(piece) = pieces.try_next().await? {
        print!("{piece}");
    }
    drop(pieces);
    let run = stream.finish().await?;
    println!("\n\n{} findings, {} steps", ctx.deps.findings.read(Vec::len), run.steps());
    Ok(())
}
