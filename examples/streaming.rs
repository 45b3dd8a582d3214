//! Prints a reply as it is written, through a tool loop.
//!
//! `cargo run --example streaming -- "When is high water in Brest?"`, with a provider's key or
//! `HAVERSACK_MODEL` set.

use std::collections::HashMap;
use std::io::Write;

use futures_util::StreamExt;
use haversack::{Context, Model, prompt, tool};

struct Almanac {
    high_water: HashMap<&'static str, &'static str>,
}

/// Get today's time of high water in a port.
#[tool]
fn high_water(ctx: Context<Almanac>, port: &str) -> String {
    ctx.deps.high_water.get(port).copied().unwrap_or("Port not listed").to_owned()
}

#[prompt(tools = [high_water])]
fn pilot(ctx: Context<Almanac>, question: &str) -> String {
    question.to_owned()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let question = std::env::args().nth(1).unwrap_or_else(|| "When is high water in Brest?".into());
    let ctx = Context::new(Almanac { high_water: [("Brest", "06:12"), ("Dover", "11:40")].into() });

    let mut stream = pilot(&ctx, &question).call(Model::from_env()?).stream().await?;
    loop {
        while let Some(piece) = stream.text_stream().next().await {
            print!("{}", piece?);
            std::io::stdout().flush()?;
        }
        let response = stream.finish().await?;
        if response.tool_calls().is_empty() {
            println!("\n({} tokens)", response.total_usage().total_tokens());
            return Ok(());
        }
        let outputs = response.execute_tools(&ctx).await;
        for output in outputs.iter() {
            println!("[{} gave {}]", output.call().name(), output.text());
        }
        stream = response.resume(&ctx, outputs).stream().await?;
    }
}
