//! Scores models on a fixed sample of the Berkeley Function Calling Leaderboard (Apache-2.0).
//!
//! ```text
//! cargo bench --profile quick -p haversack-local --bench bfcl -- [MODEL[:off|:q8|:q4]]…
//! ```
//!
//! It needs `python3` with pip, to fetch the questions. Each reply is kept in `target/tmp/bfcl`, so
//! a run that was stopped goes on where it was. Delete a model's folder there to ask it again.

mod questions;
mod score;

use cpu_time::ProcessTime;
use haversack_local::{Local, Quantization};
use haversack_wire::{Chunk, Params, Request, Retry};
use questions::{Question, SETS};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MODELS: [&str; 4] =
    ["default", "default:q8", "default:q4", "HuggingFaceTB/SmolLM2-1.7B-Instruct"];
const MAX_TOKENS: u32 = 320;
/// Where no tool fits, a model may talk for minutes. A call that begins later than this is missed.
const MAX_TOKENS_WITHOUT_CALL: u32 = 32;

#[derive(Deserialize, Serialize)]
struct Outcome {
    /// Whether a call was begun, even if it was cut short.
    called: bool,
    calls: Vec<(String, Value)>,
    text: String,
    cpu_seconds: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut models: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if models.is_empty() {
        models = MODELS.map(String::from).into();
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bfcl");
    let data = questions::fetch(&folder)?;
    let sample: Vec<_> =
        SETS.iter().map(|set| questions::sample(&data, set)).collect::<Result<_>>()?;

    println!("| model | {} | all | CPU a question |", SETS.join(" | "));
    println!("|{}", "---|".repeat(SETS.len() + 3));
    for model in &models {
        let kept = folder.join(model.replace(['/', ':'], "-"));
        println!("| {model} | {} |", row(model, &sample, &kept).await?.join(" | "));
    }
    Ok(())
}

async fn row(model: &str, sample: &[Vec<Question>], kept: &Path) -> Result<Vec<String>> {
    let (name, quantization) = match model.rsplit_once(':') {
        Some((name, "off")) => (name, Quantization::Off),
        Some((name, "q8")) => (name, Quantization::Q8),
        Some((name, "q4")) => (name, Quantization::Q4),
        _ => (model, Quantization::Auto),
    };
    let local = Local::shared().quantization(quantization);
    fs::create_dir_all(kept)?;
    let mut loaded = false;
    let mut right = Vec::new();
    let mut cpu_seconds = 0.0;
    for set in sample {
        let mut count = 0;
        for question in set {
            let file = kept.join(format!("{}.json", question.id));
            if !file.exists() {
                if !loaded {
                    load(&local, question.request(name)?).await?;
                    loaded = true;
                }
                fs::write(&file, serde_json::to_vec(&ask(&local, name, question).await?)?)?;
            }
            let outcome: Outcome = serde_json::from_slice(&fs::read(&file)?)?;
            cpu_seconds += outcome.cpu_seconds;
            count += usize::from(match &question.expected {
                Some(expected) => score::calls_match(&outcome.calls, expected),
                None => !outcome.called,
            });
        }
        right.push(count);
    }
    let asked: usize = sample.iter().map(Vec::len).sum();
    let mut cells: Vec<_> = right.iter().map(usize::to_string).collect();
    cells.push(format!("{} of {asked}", right.iter().sum::<usize>()));
    cells.push(format!("{:.1} s", cpu_seconds / asked as f64));
    Ok(cells)
}

/// Keeps downloading and loading out of the first question's time.
async fn load(local: &Local, mut request: Request) -> Result<()> {
    request.tools = [].into();
    request.params = Params::new().max_tokens(1);
    haversack_wire::send(local, &request, &Retry::none(), None).await?;
    Ok(())
}

async fn ask(local: &Local, model: &str, question: &Question) -> Result<Outcome> {
    let mut request = question.request(model)?;
    let cap = if question.expected.is_some() { MAX_TOKENS } else { MAX_TOKENS_WITHOUT_CALL };
    request.params = Params::new().max_tokens(cap);
    request.stream = true;
    let called = Arc::new(AtomicBool::new(false));
    let flag = called.clone();
    let sink = Arc::new(move |chunk| {
        flag.fetch_or(matches!(chunk, Chunk::ToolCallStart { .. }), Ordering::Relaxed);
    });

    let start = ProcessTime::now();
    let reply = haversack_wire::send(local, &request, &Retry::none(), Some(sink)).await?;
    let mut calls = Vec::new();
    for call in reply.message.tool_calls() {
        calls.push((call.name().to_owned(), serde_json::from_str(call.arguments())?));
    }
    Ok(Outcome {
        called: called.load(Ordering::Relaxed),
        calls,
        text: reply.message.text().to_string(),
        cpu_seconds: start.elapsed().as_secs_f64(),
    })
}
