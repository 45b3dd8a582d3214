//! A mistake in the application's own code does not cost the conversation.

use haversack::hook::{
    self, AfterModel, AfterStep, AfterTool, BeforeHandoff, BeforeModel, BeforeTool, HookEvent,
    RunEnd, StreamChunk, UserMessage,
};
use haversack::testing::ScriptedModel;
use haversack::{
    Agent, Call, Context, Error, ErrorKind, Handoff, History, Message, ToolCall, tool, tools,
};

use crate::fixtures::{Probe, probe, quick, results, script, texts};

/// Unlike `panic!`, this prints nothing.
fn blow_up() -> ! {
    std::panic::resume_unwind(Box::new("oops"))
}

fn worker() -> Agent<Probe> {
    Agent::new("worker").tools(tools![quick])
}

async fn failure_of(agent: Agent<Probe>) -> Error {
    let ctx = probe(&script(&[&["quick", "transfer_to_next"]]));
    let error = async { agent.run(&ctx, "Go").stream().await?.finish().await }.await.unwrap_err();
    error.history().unwrap().validate().unwrap();
    error
}

/// The length of the history that is left after a panic at the point `E`.
async fn kept_after_panic_at<E: HookEvent>() -> usize {
    let broken = hook::on(|_: &Context<Probe>, _: &mut E| blow_up());
    let error = failure_of(worker().handoff(Agent::new("next")).hook(broken)).await;
    assert_eq!(error.kind(), ErrorKind::Hook);
    assert!(error.to_string().ends_with("hook panicked: oops"), "{error}");
    error.history().unwrap().len()
}

#[tokio::test]
async fn a_hook_that_panics_is_an_error_with_the_history() {
    assert_eq!(kept_after_panic_at::<UserMessage>().await, 0);
    assert_eq!(kept_after_panic_at::<BeforeModel>().await, 1);
    assert_eq!(kept_after_panic_at::<StreamChunk>().await, 1);
    assert_eq!(kept_after_panic_at::<AfterModel>().await, 1);
    assert_eq!(kept_after_panic_at::<BeforeTool>().await, 3);
    assert_eq!(kept_after_panic_at::<AfterTool>().await, 3);
    assert_eq!(kept_after_panic_at::<AfterStep>().await, 3);
    assert_eq!(kept_after_panic_at::<BeforeHandoff>().await, 3);
    assert_eq!(kept_after_panic_at::<RunEnd>().await, 4);
}

#[tokio::test]
async fn instructions_that_panic_are_an_error_with_the_history() {
    let next = Agent::new("next").instructions_fn::<String, _>(|_| async { blow_up() });
    let error = failure_of(worker().handoff(next)).await;
    assert_eq!(error.kind(), ErrorKind::Prompt);
    assert_eq!(results(error.history().unwrap())[0], "done");
}

#[tokio::test]
async fn a_handoff_that_fails_leaves_the_history_unfiltered() {
    let next = || Handoff::to(Agent::new("next"));
    let broken = hook::on(|_: &Context<Probe>, _: &mut BeforeHandoff| Err("down".into()));
    let emptying = hook::on(|_: &Context<Probe>, handoff: &mut BeforeHandoff| {
        handoff.messages = History::new();
        Ok(())
    });
    for (agent, why) in [
        (worker().handoff(next().without_tool_traffic()).hook(broken), "down"),
        (worker().handoff(next()).hook(emptying), "leaves `next` no message"),
        (worker().handoff(next().filter(|_| History::new())), "leaves `next` no message"),
        (worker().handoff(next().filter(|_| blow_up())), "panicked: oops"),
    ] {
        let error = failure_of(agent).await;
        assert_eq!(error.history().unwrap().len(), 3, "{error}");
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[tokio::test]
async fn a_rewritten_reply_that_is_invalid_runs_nothing() {
    let call = ToolCall::new("c1", "quick", "{}");
    let twice = Message::assistant(vec![haversack::Part::from(call.clone()), call.into()]);
    for message in [twice, Message::user("Hello")] {
        let ctx = probe(&script(&[]));
        let rewrite = hook::on(move |_: &Context<Probe>, after: &mut AfterModel| {
            after.reply.message = message.clone();
            Ok(())
        });
        let error = worker().hook(rewrite).run(&ctx, "Go").await.unwrap_err();
        assert_eq!((error.kind(), ctx.deps.count("quick")), (ErrorKind::Hook, 0));
        assert_eq!(texts(error.history().unwrap()), ["Go"]);
    }
}

/// Asks for an agent that does not exist.
#[tool]
fn misroute(ctx: Context) {
    ctx.run().transfer_to("nobody");
}

#[tokio::test]
async fn a_new_message_gets_past_a_transfer_that_leads_nowhere() {
    for has_handoffs in [true, false] {
        let ctx = probe(&script(&[&["misroute"]]));
        let call = Call::with_context(&ctx, "Go").tools(tools![misroute]);
        let call = if has_handoffs { call.handoff(Agent::new("next")) } else { call };
        let response = call.await.unwrap();
        let resumed = response.resume(&ctx, response.execute_tools(&ctx).await).await;
        assert_eq!(resumed.is_err(), has_handoffs);
        assert_eq!(response.resume(&ctx, "Never mind.").await.unwrap().text(), "end");
    }
}

#[tokio::test]
async fn any_agents_name_makes_a_tools_name() {
    let long = "a very long name ".repeat(5);
    let names = ["研究", "作家", &format!("{long}1"), &format!("{long}2"), "3D artist"];
    let first = names.iter().fold(Agent::<Probe>::new("first"), |first, name| {
        first.handoff(Agent::new(name)).tools(tools![Agent::<Probe>::new(name).into_tool()])
    });
    let model = script(&[]);
    first.run(&probe(&model), "Go").await.unwrap();
    let tools = model.requests().remove(0).tools;
    for (name, tool) in names.iter().zip(&tools[names.len()..]) {
        let model = ScriptedModel::new().call(tool.name(), serde_json::json!({})).text("end");
        assert_eq!(first.run(&probe(&model), "Go").await.unwrap().agent(), Some(*name));
    }
}
