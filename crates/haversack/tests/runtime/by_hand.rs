//! Tools and hooks that are written without the macros, and outputs that are given by hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use haversack::hook::{AfterModel, HookResult};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Arguments, Call, Content, Context, ErrorKind, FinishReason, Hook, Schema, Tool,
    ToolDefinition, ToolError, tool, tools,
};

use crate::fixtures::{results, script};

/// Needs approval unless the user has said to trust it.
struct Pay;

impl Tool for Pay {
    fn definition(&self) -> ToolDefinition {
        ToolDefinition::new("pay", "Pays.", Schema::empty())
    }

    async fn call(&self, _: Context, _: Arguments) -> Result<Content, ToolError> {
        Ok("paid".into())
    }

    async fn needs_approval(&self, ctx: &Context, _: &Arguments) -> bool {
        !matches!(ctx.state().get::<bool>("user:trusts").await, Ok(Some(true)))
    }
}

#[tokio::test]
async fn whether_a_call_needs_approval_may_be_looked_up() {
    let agent = Agent::new("payer").tools(tools![..Pay]);
    let ctx = Context::new(());
    let run = || agent.run(&ctx, "Pay.").model(script(&[&["pay"]]));
    assert_eq!(run().await.unwrap().pending_approvals().len(), 1);
    ctx.state().set("user:trusts", true).await.unwrap();
    assert_eq!(results(run().await.unwrap().messages()), ["paid"]);
}

#[derive(Default)]
struct Replies(AtomicUsize);

impl Hook for Replies {
    async fn after_model(&self, _: &Context, _: &mut AfterModel) -> HookResult {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

#[tokio::test]
async fn a_shared_hook_can_be_read_after_the_run() {
    let replies = Arc::new(Replies::default());
    let call = Call::new("Go.").model(script(&[&["unknown"]])).hook(replies.clone());
    call.run_tools().await.unwrap();
    assert_eq!(replies.0.load(Ordering::Relaxed), 2);
}

/// Ends the run.
#[tool]
async fn halt(ctx: Context) {
    ctx.run().stop();
}

#[tokio::test]
async fn an_output_that_steered_another_run_is_refused_and_nothing_is_lost() {
    let ctx = Context::new(()).with_model(script(&[&["halt"]]));
    let toolkit = tools![halt];
    let response = Call::with_context(&ctx, "Go.").tools(toolkit.clone()).await.unwrap();
    let foreign = toolkit.execute(&ctx, &response.tool_calls()[0]).await;
    assert_eq!(response.set_output(foreign.clone()).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(response.resume(&ctx, foreign).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert!(response.run_tools(&ctx).await.unwrap().outcome().is_some());
}

#[tokio::test]
async fn a_reply_that_the_provider_broke_off_is_no_answer() {
    let reply =
        |why: &str| ScriptedReply::new().text("Ha").finish_reason(FinishReason::Other(why.into()));
    let model =
        ScriptedModel::new().reply(reply("MALFORMED_FUNCTION_CALL")).reply(reply("")).model();
    let response = model.call("Go.").await.unwrap();
    let error = response.parse().unwrap_err();
    assert_eq!((error.kind(), response.text()), (ErrorKind::NoAnswer, "Ha"));
    assert!(error.message().contains("MALFORMED_FUNCTION_CALL"), "{error}");
    assert_eq!(model.call("Go.").await.unwrap().parse().unwrap().to_string(), "Ha");
}

#[test]
fn a_hook_can_turn_a_failure_into_a_success_and_a_blocking_response_goes_on_as_async() {
    let mend = haversack::hook::on(|_: &Context, event: &mut haversack::hook::AfterTool| {
        event.succeed_with("mended");
        Ok(())
    });
    let call = Call::new("Go.").model(script(&[&["unknown"]])).hook(mend);
    let response = call.blocking().call().unwrap().into_async();
    let response = haversack::blocking::block_on(response.run_tools()).unwrap();
    let result = response.messages().get(2).unwrap().results().next().unwrap();
    assert_eq!((result.text(), result.is_error()), ("mended".into(), false));
}
