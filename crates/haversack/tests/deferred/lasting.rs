//! What was found, after a reload, a compaction and a handoff.

use haversack::store::InMemoryStore;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Call, History, Message, Sessions, Toolkit, tools};
use serde_json::json;

use crate::{Harbour, depth, harbour, jobs, offered, pilot, results, searching, tide};

fn toolkit() -> Toolkit<Harbour> {
    tools![tide, ..tools![depth, pilot].deferred()]
}

fn master() -> Agent<Harbour> {
    Agent::new("master").tools(toolkit())
}

const WITH_DEPTH: [&str; 3] = ["tide", "depth", "search_tools"];

#[tokio::test]
async fn a_session_has_it_in_its_next_turn() {
    let sessions = Sessions::new(InMemoryStore::new());
    let model = searching("berth").text("Found.").call("depth", json!({})).text("Nine.");
    let open = || harbour(&model).with_session(&sessions, "port", "u1", "s1");
    master().run(&open(), "Find it.").await.unwrap();
    let done = master().run(&open(), "Use it.").await.unwrap();
    assert_eq!(offered(&model)[2], WITH_DEPTH);
    assert_eq!(results(&done)[1], "9");
}

#[tokio::test]
async fn a_search_that_was_left_open_runs_after_a_reload() {
    let model = searching("berth").text("Found.");
    let ctx = harbour(&model);
    let asked = Call::with_context(&ctx, "Find it.").tools(toolkit()).await.unwrap();
    let saved = History::from_json(asked.messages().to_json()).unwrap();
    let restored = Call::with_context(&ctx, saved).tools(toolkit()).restore().await.unwrap();
    restored.run_tools(&ctx).await.unwrap();
    assert_eq!(offered(&model)[1], WITH_DEPTH);
}

/// Searches when told to, writes summaries, and otherwise talks at length.
fn talker() -> ScriptedModel {
    ScriptedModel::from_fn(|request| match request.history.last().unwrap().text().as_str() {
        "Find it." => ScriptedReply::new().call("search_tools", json!({"query": "berth"})),
        "Go on." => ScriptedReply::new().text("Water. ".repeat(400)),
        _ => ScriptedReply::new().text("In short."),
    })
}

fn assert_outlives_its_search(model: &ScriptedModel) {
    let last = model.requests().pop().unwrap();
    assert!(last.history.iter().any(Message::is_summary));
    assert!(last.history.tool_calls().all(|call| call.name() != "search_tools"));
    assert_eq!(offered(model).pop().unwrap(), WITH_DEPTH);
}

#[tokio::test]
async fn it_outlives_a_compaction_in_a_session() {
    let sessions = Sessions::new(InMemoryStore::new());
    let model = talker();
    let small = model.model().context_window(8_000);
    let open = || harbour(&model).with_model(&small).with_session(&sessions, "port", "u1", "s1");
    for message in ["Find it."].into_iter().chain(["Go on."; 30]) {
        master().run(&open(), message).await.unwrap();
    }
    assert_outlives_its_search(&model);
}

#[tokio::test]
async fn it_outlives_a_compaction_in_a_saved_history() {
    let model = talker();
    let ctx = harbour(&model).with_model(model.model().context_window(8_000));
    let mut history = History::new();
    for message in ["Find it."].into_iter().chain(["Go on."; 30]) {
        history.push(Message::user(message));
        let done = master().run(&ctx, history).await.unwrap();
        history = History::from_json(done.messages().to_json()).unwrap();
    }
    assert_outlives_its_search(&model);
}

#[tokio::test]
async fn after_a_handoff_only_the_new_agents_own_tools_are_loaded() {
    let clerk: Agent<Harbour> = Agent::new("clerk").tools(tools![pilot].deferred());
    let model = searching("berth pilot").call("transfer_to_clerk", json!({}));
    let model = model.call("depth", json!({})).text("Done.");
    let done = master().handoff(clerk).run(&harbour(&model), "Go.").await.unwrap();
    assert_eq!(offered(&model)[2], ["pilot", "search_tools"]);
    assert!(results(&done)[2].starts_with("Unknown tool `depth`"));
}

#[tokio::test]
async fn no_number_of_searches_offers_more_tools_than_providers_take() {
    let query =
        |search: usize| (0..10).map(|n| format!("job_{} ", search * 10 + n)).collect::<String>();
    let searches = (0..20).map(|search| json!({"query": query(search)}));
    let model =
        searches.fold(ScriptedModel::new(), |model, query| model.call("search_tools", query));
    let model = model.text("Done.");
    Call::new("Go.").model(&model).tools(jobs(200)).run_tools().await.unwrap();
    let last = offered(&model).pop().unwrap();
    assert_eq!((last.len(), last[0].as_str(), last[63].as_str()), (65, "job_136", "job_199"));
}
