//! The search.

use haversack::hook::{self, BeforeModel};
use haversack::testing::ScriptedModel;
use haversack::{Call, Context, ErrorKind, Schema, Toolkit, call, tool, tools};
use serde_json::{Value, json};

use crate::{Harbour, depth, harbour, jobs, made, offered, pilot, results, searching, tide};

/// Sound the horn.
#[tool(deferred)]
fn horn() {}

#[call("openai/gpt-6-luna", tools = [tide, horn, ..tools![depth, pilot].deferred()])]
fn master(_ctx: Context<Harbour>) -> &'static str {
    "How deep is it?"
}

async fn found(tools: Toolkit, query: &str) -> Value {
    let model = searching(query).text("Done.");
    let done = Call::new("Go.").model(&model).tools(tools).run_tools().await.unwrap();
    serde_json::from_str::<Value>(&results(&done)[0]).unwrap()["loaded"].take()
}

#[tokio::test]
async fn a_loop_by_hand_finds_a_tool_and_runs_it_with_its_deps() {
    let model = searching("berths").call("depth", json!({})).text("Nine.");
    let ctx = harbour(&model);
    let mut response = master(&ctx).await.unwrap();
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(&ctx).await;
        response = response.resume(&ctx, outputs).await.unwrap();
    }
    assert_eq!(results(&response), [r#"{"loaded":["depth"]}"#, "9"]);
    assert_eq!(offered(&model)[0], ["tide", "search_tools"]);
    assert_eq!(offered(&model)[1], ["tide", "depth", "search_tools"]);
    let told = model.requests()[2].system_prompt().unwrap();
    assert!(told.as_str().ends_with("They are: horn, depth, pilot."), "{told}");
}

#[tokio::test]
async fn names_descriptions_and_parameters_all_count() {
    let unit =
        json!({"type": "string", "enum": ["celsius", "kelvin"], "description": "The scale."});
    let schema = Schema::new(json!({"type": "object", "properties": {"postCode": unit}})).unwrap();
    let tools = vec![
        made("listPullRequests", "From GitHub.", Schema::empty()),
        made("reading", "Liest die Wärme. 天气预报", schema),
    ];
    let tools: Toolkit = tools![..tools, ..jobs(20)].deferred();
    for query in ["pull request", "github", "Use `listPullRequests`."] {
        assert_eq!(found(tools.clone(), query).await, json!(["listPullRequests"]), "{query}");
    }
    for query in ["kelvin", "post codes", "scale", "WARME", "天气"] {
        assert_eq!(found(tools.clone(), query).await, json!(["reading"]), "{query}");
    }
    for query in ["", "?!", "zebra", &"ab ".repeat(100_000)] {
        assert_eq!(found(tools.clone(), query).await, json!([]));
    }
}

#[tokio::test]
async fn it_loads_five_unless_more_are_named() {
    assert_eq!(found(jobs(30), "chores").await.as_array().unwrap().len(), 5);
    let named: Vec<_> = (20..27).map(|n| format!("job_{n}")).collect();
    assert_eq!(found(jobs(30), &named.join(", ")).await, json!(named));
}

#[tokio::test]
async fn a_tool_that_a_hook_withholds_is_not_named_found_or_run() {
    let model = searching("pilot").call("pilot", json!({})).text("No.");
    let guard = hook::on(|_: &Context<Harbour>, event: &mut BeforeModel| {
        let allowed = event.request.tools.iter().filter(|tool| tool.name() != "pilot");
        event.request.tools = allowed.cloned().collect();
        Ok(())
    });
    let done = master(&harbour(&model)).hook(guard).run_tools().await.unwrap();
    let results = results(&done);
    assert!(results[0].starts_with(r#"{"loaded":[]"#), "{results:?}");
    assert!(results[1].starts_with("Unknown tool `pilot`. The tools are: tide, search_tools"));
    let told = model.requests()[2].system_prompt().unwrap();
    assert!(!told.as_str().contains("pilot") && offered(&model)[2] == ["tide", "search_tools"]);
}

#[tokio::test]
async fn a_tool_of_the_searchs_name_keeps_it() {
    let own = made("search_tools", "Searches the tool shed.", Schema::empty());
    let model = ScriptedModel::new().call("search_tools_", json!({"query": "chore"})).text("Done.");
    Call::new("Go.").model(&model).tools(tools![own.clone(), ..jobs(1)]).run_tools().await.unwrap();
    assert_eq!(offered(&model)[1], ["search_tools", "job_0", "search_tools_"]);

    let twice: Toolkit = tools![..jobs(1), ..jobs(1)];
    assert_eq!(twice.validate().unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn the_names_that_a_model_is_told_are_bounded_and_spread() {
    let model = ScriptedModel::new().text("Hello.");
    Call::new("Hi.").model(&model).tools(jobs(2_000)).await.unwrap();
    let told = model.requests()[0].system_prompt().unwrap().to_string();
    assert_eq!(told.matches("job_").count(), 200);
    assert!(told.contains("2000 more tools") && told.contains("job_1990"), "{told}");
}

#[tokio::test]
async fn a_hook_can_do_the_search() {
    let model = searching("zebra").text("Found.");
    let own = hook::on(|_: &Context<Harbour>, event: &mut hook::BeforeTool| {
        event.respond_with(json!({"loaded": ["pilot", "no_such_tool"]}).to_string());
        Ok(())
    });
    master(&harbour(&model)).hook(own).run_tools().await.unwrap();
    assert_eq!(offered(&model)[1], ["tide", "pilot", "search_tools"]);
}
