//! Reading and changing a conversation through `ctx.run()`, in the hand-written loop.

use haversack::testing::{self, ScriptedModel};
use haversack::{
    Action, Call, Context, ContextResponse, Deps, ErrorKind, History, Message, Params, Role,
    RunStatus, ToolCall, ToolResult, Trim, Usage, call, tool, tools,
};
use serde_json::json;

use crate::fixtures::{calls, echo, offered, results, script, system_prompts, texts};

async fn by_hand<D: Send + Sync + 'static>(
    ctx: &Context<D>,
    call: Call<'_, haversack::Text, Context<D>>,
) -> ContextResponse<D> {
    let mut response = call.await.unwrap();
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(ctx).await;
        response = response.resume(ctx, outputs).await.unwrap();
    }
    response
}

/// Checks what a tool sees of its conversation.
#[tool]
fn look(ctx: Context) -> usize {
    let run = ctx.run();
    assert_eq!((run.steps(), run.status()), (2, RunStatus::RunningTools));
    assert_eq!((run.total_usage(), run.agent()), (Usage::new(30, 3), None));
    assert_eq!(run.params().temperature, Some(0.5));
    assert!(run.tools().iter().map(|tool| tool.name()).eq(["look", "echo"]));
    assert_eq!(run.model().unwrap().id(), "scripted/model");

    let messages = run.messages();
    assert_eq!(messages.last_user_message().unwrap().text(), "Look.");
    assert_eq!(messages.by_role(Role::Assistant).count(), 2);
    assert_eq!(messages.tool_calls().last(), ctx.tool_call());
    let result = messages.by_role(Role::Tool).flat_map(Message::results).next().unwrap();
    assert_eq!(messages.call_for(result).unwrap().name(), "echo");
    messages.len()
}

#[tokio::test]
async fn a_tool_reads_its_conversation() {
    let first = testing::ScriptedReply::new().call("echo", json!({"text": "hi"})).usage(10, 1);
    let model = ScriptedModel::new().reply(first).reply(calls(&["look"]).usage(20, 2)).text("end");
    let ctx = Context::new(()).with_model(model.model().temperature(0.5));
    let response = by_hand(&ctx, Call::with_context(&ctx, "Look.").tools(tools![look, echo])).await;
    assert_eq!(results(response.messages()), ["hi", "4"]);
}

/// Sets or removes instructions, after letting later calls go first.
#[tool]
async fn instruct(ctx: Context, scope: String, text: Option<String>, delay: u64) -> String {
    tokio::time::sleep(std::time::Duration::from_millis(delay)).await;
    match text {
        Some(text) => ctx.run().set_instructions(scope, text),
        None => ctx.run().remove_instructions(scope),
    }
    ctx.run().system_prompt().to_string()
}

#[call("openai/gpt-5-mini", tools = [instruct])]
fn persona(ctx: Context) -> Vec<Message> {
    ctx.run().set_instructions("m", "From the prompt.");
    vec![Message::system("Default."), Message::user("Go.")]
}

#[tokio::test]
async fn the_actions_of_every_tool_apply_in_call_order() {
    let set = |scope, text, delay| json!({"scope": scope, "text": text, "delay": delay});
    let three = testing::ScriptedReply::new()
        .call("instruct", set("z", Some("Z by the first."), 30))
        .call("instruct", set("z", Some("Z by the second."), 20))
        .call("instruct", set("a", Some("A."), 10));
    let model = ScriptedModel::new().reply(three).call("instruct", set("m", None, 0)).text("end");
    let ctx = Context::new(()).with_model(&model);

    let response = by_hand(&ctx, persona(&ctx)).await;

    let sent = [
        "Default.\n\nFrom the prompt.",
        "Default.\n\nA.\n\nFrom the prompt.\n\nZ by the second.",
        "Default.\n\nA.\n\nZ by the second.",
    ];
    assert_eq!(system_prompts(&model), sent);
    let seen = results(response.messages());
    assert_eq!(seen[0], "Default.\n\nFrom the prompt.\n\nZ by the first.", "only its own edits");
    assert_eq!(seen[3], sent[2]);
}

/// Moves the conversation to the model in the deps.
#[tool]
fn upgrade(ctx: Context<ScriptedModel>) {
    ctx.run().set_model(&*ctx.deps);
    ctx.run().set_params(Params::new().max_tokens(7));
    ctx.run().set_tools(tools![echo]);
}

#[tokio::test]
async fn model_parameters_and_tools_change_from_the_next_request_on() {
    let before = script(&[&["upgrade"]]);
    let after = script(&[&["upgrade"]]);
    let ctx = Context::new(after.clone()).with_model(&before);
    let call = Call::with_context(&ctx, "Go").tools(tools![upgrade]);

    let response = by_hand(&ctx, call.params(Params::new().temperature(0.1))).await;

    assert_eq!((before.requests().len(), after.requests().len()), (1, 2));
    let request = &after.requests()[1];
    assert_eq!(request.params, Params::new().temperature(0.1).max_tokens(7));
    assert_eq!(offered(request), ["echo"]);
    assert!(results(response.messages())[1].starts_with("Unknown tool `upgrade`"));
}

struct Tenant(&'static str);

#[derive(Deps)]
struct App {
    #[provide]
    tenant: Tenant,
}

/// Names the tenant.
#[tool]
fn whoami(ctx: Context<Tenant>) -> &'static str {
    ctx.deps.0
}

/// Swaps itself for `whoami`.
#[tool]
fn unlock(ctx: Context<Tenant>) {
    ctx.run().add_tool(whoami {});
    ctx.run().remove_tool("unlock");
}

#[tokio::test]
async fn an_added_tool_gets_the_context_of_the_execution_that_runs_it() {
    let model = script(&[&["unlock"], &["whoami"]]);
    let tenant = |name| Context::new(App { tenant: Tenant(name) }).with_model(&model);
    let first = tenant("first");
    let second = tenant("second");

    let response = Call::with_context(&first, "Go").tools(tools![unlock]).await.unwrap();
    let response = response.resume(&first, response.execute_tools(&first).await).await.unwrap();

    assert_eq!(offered(&model.requests()[1]), ["whoami"]);
    assert_eq!(response.execute_tools(&second).await[0].text(), "second");
}

/// Replaces the history with a summary.
#[tool]
fn summarize(ctx: Context) -> haversack::Result<&'static str> {
    ctx.run().set_messages(vec![Message::user("Summary.")])?;
    Ok("summarized")
}

#[tokio::test]
async fn a_rewrite_keeps_the_reply_that_is_being_served() {
    let model = script(&[&["summarize"]]);
    let ctx = Context::new(()).with_model(&model);
    let long = vec![Message::user("One"), Message::assistant("Two"), Message::user("Three")];
    let response = by_hand(&ctx, Call::with_context(&ctx, long).tools(tools![summarize])).await;
    assert_eq!(texts(response.messages())[0], "Summary.");
    assert_eq!(model.requests()[1].history.len(), 3);
    assert_eq!(results(response.messages()), ["summarized"]);
}

fn two_calls() -> Vec<Message> {
    let c1 = ToolCall::new("c1", "a", "{}");
    let c2 = ToolCall::new("c2", "b", "{}");
    vec![
        Message::user("Go."),
        Message::assistant(vec![c1.clone().into(), haversack::Part::from(c2.clone())]),
        Message::tool_results([ToolResult::new(&c1, "1".repeat(300)), ToolResult::new(&c2, "2")]),
        Message::assistant("Done."),
    ]
}

#[test]
fn an_invalid_rewrite_names_the_message() {
    let ctx = testing::context(());
    let mut orphaned = two_calls();
    orphaned.remove(1);
    let error = ctx.run().set_messages(orphaned).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains("message 1"), "{error}");
    assert_eq!(ctx.run().actions(), []);
}

#[test]
fn no_window_parts_a_call_from_its_result() {
    let history = History::from(two_calls());
    for trim in (0..=5).map(Trim::Messages).chain((0..200).map(Trim::Tokens)) {
        let ctx = testing::in_conversation(&Context::new(()), history.clone());
        ctx.run().trim_messages(trim);
        let window = ctx.run().messages();
        window.validate().unwrap();
        assert_eq!(window.get(0).unwrap().role(), Role::User);
        assert_eq!(ctx.run().actions(), [Action::TrimMessages(trim)]);
        let fits = match trim {
            Trim::Messages(most) => most >= 4,
            Trim::Tokens(most) => most >= history.iter().map(Message::estimated_tokens).sum(),
            _ => unreachable!(),
        };
        assert_eq!(window.len(), if fits { 4 } else { 2 }, "{trim:?}");
    }
}

#[tokio::test]
async fn the_callers_own_context_reads_as_empty_and_reports_steering() {
    let ctx = Context::new(()).with_model(ScriptedModel::new().text("ok"));
    assert_eq!((ctx.run().status(), ctx.run().steps()), (RunStatus::Idle, 0));
    assert!(ctx.run().messages().is_empty() && ctx.call_id().is_none());

    ctx.run().set_instructions("tone", "Be brief.");

    let error = Call::with_context(&ctx, "Hi").await.unwrap_err();
    assert!(error.to_string().contains("`ctx.run().set_instructions` had no effect"), "{error}");
    assert_eq!(Call::with_context(&ctx, "Hi").await.unwrap().text(), "ok");
}
