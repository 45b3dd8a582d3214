//! Measures deferred tools on the functions and questions of the Berkeley Function Calling
//! Leaderboard (Apache-2.0). It exits with 1 on a miss.
//!
//! ```text
//! cargo bench --profile quick -p haversack-local --bench tool_search
//! ```
//!
//! All the functions of a set make one toolkit. Each question is the query, word for word, and is
//! a hit if the search loads the function that answers it. Tokens are those of the first request,
//! by the default model's tokenizer and chat template. It needs `python3` with pip.

#[expect(dead_code, reason = "the other benchmark takes a sample")]
mod questions;

use haversack::{Call, Context, FnTool, Model, ToolCall, ToolDefinition, Toolkit};
use haversack_local::Local;
use questions::{Question, tool_name};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SETS: [&str; 3] = ["simple_python", "multiple", "live_multiple"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let data = questions::fetch(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("bfcl"))?;
    let model = Model::from_provider(Local::shared(), "default");
    let mut has_missed = false;
    println!("| set | tools | tokens with all | deferred | among the first five |");
    println!("|---|---|---|---|---|");
    for set in SETS {
        let questions = questions::all(&data, set)?;
        let tools = toolkit(&questions)?;
        let deferred = tools.clone().deferred();
        let first = |tools| Call::new("Hello.").model(&model).tools(tools).count_tokens();
        let with_all = first(tools.clone()).await?;
        let with_search = first(deferred.clone()).await?;
        let mut hits = 0;
        for question in &questions {
            hits += usize::from(is_hit(&deferred, question).await?);
        }
        let share = hits as f64 / questions.len() as f64;
        println!(
            "| {set} | {} | {with_all} | {with_search} ({:.1}%) | {hits} of {} ({:.1}%) |",
            tools.len(),
            100.0 * with_search as f64 / with_all as f64,
            questions.len(),
            100.0 * share
        );
        has_missed |= share < 0.9 || with_search * 10 > with_all || tools.len() < 300;
    }
    Ok(if has_missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Of several functions with one name, the first.
fn toolkit(questions: &[Question]) -> Result<Toolkit> {
    let mut tools = BTreeMap::new();
    for question in questions {
        for spec in question.request("")?.tools.iter() {
            let definition =
                ToolDefinition::new(spec.name(), spec.description(), spec.schema().clone());
            let tool = FnTool::from_definition(definition, |_: Context, _: Value| async { Ok(()) });
            tools.entry(spec.name().to_owned()).or_insert(tool);
        }
    }
    Ok(Toolkit::new().with_all(tools.into_values()))
}

async fn is_hit(tools: &Toolkit, question: &Question) -> Result<bool> {
    let asked = question.request("")?.history.last_user_message().ok_or("no question")?.text();
    let search = ToolCall::new("1", "search_tools", json!({"query": asked}).to_string());
    let result = tools.execute(&Context::new(()), &search).await.text();
    let result: Value = serde_json::from_str(result.as_str())?;
    let mut expected = question.expected.iter().flatten().flat_map(|call| call.keys());
    let right = tool_name(expected.next().ok_or("no answer")?);
    Ok(result["loaded"].as_array().ok_or("no list")?.iter().take(5).any(|name| *name == right))
}
