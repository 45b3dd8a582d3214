//! Deferred tools: what a search finds, and how long that stays loaded.

mod finding;
mod lasting;

use haversack::testing::ScriptedModel;
use haversack::{Context, FnTool, Message, Response, Schema, ToolDefinition, Toolkit, tool};
use serde_json::{Value, json};

struct Harbour {
    depth: u32,
}

/// The depth of a berth.
#[tool]
fn depth(ctx: Context<Harbour>) -> u32 {
    ctx.deps.depth
}

/// Book a pilot.
#[tool]
fn pilot() -> &'static str {
    "booked"
}

/// The time of high water.
#[tool]
fn tide() -> &'static str {
    "six"
}

fn harbour(model: &ScriptedModel) -> Context<Harbour> {
    Context::new(Harbour { depth: 9 }).with_model(model)
}

fn searching(query: &str) -> ScriptedModel {
    ScriptedModel::new().call("search_tools", json!({"query": query}))
}

fn made(name: &str, description: &str, schema: Schema) -> FnTool {
    let definition = ToolDefinition::new(name, description, schema);
    FnTool::from_definition(definition, |_: Context, _: Value| async { Ok("done") })
}

/// `count` deferred tools, from `job_0` on.
fn jobs(count: usize) -> Toolkit {
    let jobs = (0..count).map(|n| made(&format!("job_{n}"), "A chore.", Schema::empty()));
    Toolkit::new().with_all(jobs).deferred()
}

/// The tools of each request, without compaction's reader.
fn offered(model: &ScriptedModel) -> Vec<Vec<String>> {
    let names = |request: &haversack::Request| {
        let names = request.tools.iter().map(|tool| tool.name().to_owned());
        names.filter(|name| name != "read_stored_result").collect()
    };
    model.requests().iter().map(names).collect()
}

fn results<F, C>(response: &Response<F, C>) -> Vec<String> {
    let results = response.messages().iter().flat_map(Message::results);
    results.map(|result| result.text().to_string()).collect()
}
