//! How the calls of one reply are run.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Call, Context, Shared, ToolCall, ToolStatus, tool, tools};
use serde_json::json;

use crate::fixtures::{Probe, endless, gated, gated_sync, probe, quick, script};

/// Opens the probe once both gated tools are waiting.
#[tool]
async fn opener(ctx: Context<Probe>) -> &'static str {
    ctx.deps.wait_for("gated").await;
    ctx.deps.wait_for("gated_sync").await;
    ctx.deps.open();
    "opened"
}

#[tokio::test]
async fn a_sync_tool_stalls_no_sibling_and_results_keep_call_order() {
    let ctx = probe(&script(&[&["gated_sync", "gated", "opener"]]));
    let call = Call::with_context(&ctx, "Go").tools(tools![gated_sync, gated, opener]);
    let outputs = call.await.unwrap().execute_tools(&ctx).await;
    let names: Vec<_> = outputs.iter().map(|output| output.call().name()).collect();
    assert_eq!(names, ["gated_sync", "gated", "opener"]);
    assert!(outputs.iter().all(|output| output.status() == ToolStatus::Succeeded), "{outputs:?}");
}

#[derive(Default)]
struct Gauge {
    now: AtomicUsize,
    peak: AtomicUsize,
}

/// Counts how many calls of it run at once.
#[tool]
async fn overlap(ctx: Context<Gauge>) {
    ctx.deps.peak.fetch_max(ctx.deps.now.fetch_add(1, SeqCst) + 1, SeqCst);
    tokio::task::yield_now().await;
    ctx.deps.now.fetch_sub(1, SeqCst);
}

#[tokio::test]
async fn the_number_of_running_tools_is_bounded() {
    for (bound, peak) in [(None, 16), (Some(3), 3)] {
        let ctx = Context::new(Gauge::default()).with_model(script(&[&["overlap"; 40]]));
        let call = Call::with_context(&ctx, "Go").tools(tools![overlap]).run_tools();
        bound.into_iter().fold(call, Call::max_concurrent_tools).await.unwrap();
        assert_eq!(ctx.deps.peak.load(SeqCst), peak);
    }
}

type Cart = Shared<Vec<String>>;

/// Reads the cart, yields, and writes it back.
#[tool(sequential)]
async fn add_in_turn(ctx: Context<Cart>, item: String) -> usize {
    let mut cart = ctx.deps.get();
    tokio::task::yield_now().await;
    cart.push(item);
    ctx.deps.set(cart);
    ctx.deps.read(Vec::len)
}

/// Adds to the cart, and to the session's, in one step each.
#[tool]
async fn add_atomically(ctx: Context<Cart>, item: String) -> haversack::Result<String> {
    tokio::task::yield_now().await;
    ctx.deps.update(|cart| cart.push(item.clone()));
    let added = |cart: Option<Vec<String>>| [cart.unwrap_or_default(), vec![item.clone()]].concat();
    ctx.state().update("cart", added).await?;
    Ok(item)
}

#[tokio::test]
async fn parallel_writes_do_not_overwrite_each_other() {
    for (tool, told) in [("add_in_turn", ["1", "2"]), ("add_atomically", ["tea", "jam"])] {
        let add = |reply: ScriptedReply, item| reply.call(tool, json!({"item": item}));
        let reply = ["tea", "jam"].into_iter().fold(ScriptedReply::new(), add);
        let ctx = Context::new(Cart::default()).with_model(ScriptedModel::new().reply(reply));
        let call = Call::with_context(&ctx, "Shop").tools(tools![add_in_turn, add_atomically]);

        let outputs = call.await.unwrap().execute_tools(&ctx).await;

        assert_eq!([outputs[0].text(), outputs[1].text()], told);
        let mut cart = ctx.deps.get();
        cart.sort();
        assert_eq!(cart, ["jam", "tea"]);
        let in_state: Option<Vec<String>> = ctx.state().get("cart").await.unwrap();
        assert_eq!(in_state, (tool == "add_atomically").then(|| ctx.deps.get()));
    }
}

/// Gives the id of its call.
#[tool]
fn own_id(ctx: Context, n: u32) -> Option<String> {
    let _ = n;
    ctx.call_id().map(str::to_owned)
}

#[tokio::test]
async fn call_ids_are_unique_when_the_provider_omits_or_repeats_them() {
    let calls = ["", "", "c1", "c1"].into_iter().enumerate();
    let calls = calls.map(|(n, id)| ToolCall::new(id, "own_id", json!({ "n": n }).to_string()));
    let reply = calls.fold(ScriptedReply::new(), ScriptedReply::part);
    let model = ScriptedModel::new().reply(reply.clone()).reply(reply).text("end").model();
    let response = model.call("Go").tools(tools![own_id]).run_tools().await.unwrap();

    let mut ids = crate::fixtures::results(response.messages());
    assert!(response.messages().tool_calls().map(ToolCall::id).eq(&ids));
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), 8);
}

#[tokio::test]
async fn two_executions_at_once_run_each_tool_once() {
    let ctx = probe(&script(&[&["gated", "quick"]]));
    let response = Call::with_context(&ctx, "Go").tools(tools![gated, quick]).await.unwrap();
    let copy = response.clone();
    let open = async { ctx.deps.open() };
    let (first, second, ()) =
        tokio::join!(response.execute_tools(&ctx), copy.execute_tools(&ctx), open);
    assert_eq!([first[0].text(), second[0].text()], ["through"; 2]);
    assert_eq!((ctx.deps.count("gated"), ctx.deps.count("quick")), (1, 1));
}

#[tokio::test]
async fn dropping_the_execution_stops_async_tools_and_keeps_every_result() {
    let ctx = probe(&script(&[&["quick", "endless", "gated_sync"]]));
    let call = Call::with_context(&ctx, "Go").tools(tools![quick, endless, gated_sync]);
    let response = call.await.unwrap();
    tokio::select! {
        _ = response.execute_tools(&ctx) => panic!("one tool never returns"),
        () = ctx.deps.wait_for("gated_sync") => {}
    }
    assert_eq!(ctx.deps.guards_dropped.load(SeqCst), 1);

    ctx.deps.open();
    let outputs = response.execute_tools(&ctx).await;
    let statuses: Vec<_> = outputs.iter().map(|output| output.status()).collect();
    assert_eq!(statuses, [ToolStatus::Succeeded, ToolStatus::Cancelled, ToolStatus::Succeeded]);
    assert_eq!(ctx.deps.log.get(), ["quick", "endless", "gated_sync"]);
}
