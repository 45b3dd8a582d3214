//! Resuming a response that has ended, that waits for approval, or more than once.

use haversack::hook::{self, AfterModel, AfterTool, RunEnd, UserMessage};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Call, CancelToken, Context, Decision, ErrorKind, FinishReason, FnTool, Input, Outcome,
    ToolOutput, Usage, tool, tools,
};

use crate::fixtures::{Probe, calls, events, kinds, probe, quick, results, script};

#[tokio::test]
async fn running_the_tools_of_a_finished_response_changes_nothing() {
    let cut = ScriptedReply::new().text("It is").usage(3, 2).finish_reason(FinishReason::MaxTokens);
    let ctx = probe(&ScriptedModel::new().reply(cut));
    let count = hook::on(|ctx: &Context<Probe>, _: &mut RunEnd| {
        ctx.deps.note("run_end");
        Ok(())
    });
    let response = Call::with_context(&ctx, "Go").hook(count).await.unwrap();

    for again in [response.run_tools(&ctx), response.resume(&ctx, Input::none())] {
        let again = again.await.unwrap();
        assert_eq!(again.parse().unwrap_err().kind(), ErrorKind::MaxTokens);
        assert_eq!((again.usage(), ctx.deps.count("run_end")), (Usage::new(3, 2), 1));
    }
}

#[tokio::test]
async fn run_tools_does_not_overrule_a_guardrail() {
    let model = ScriptedModel::new().text("Hello.").reply(calls(&["quick"])).text("end");
    let ctx = probe(&model);
    let reject = hook::on(|_: &Context<Probe>, user: &mut UserMessage| {
        if user.message.text().contains("password") {
            user.reject("No passwords.");
        }
        Ok(())
    });
    let escalate = hook::on(|ctx: &Context<Probe>, after: &mut AfterModel| {
        if after.reply.message.tool_calls().next().is_some() {
            ctx.run().escalate("It wants a tool.");
        }
        Ok(())
    });
    let call = Call::with_context(&ctx, "Hi").tools(tools![quick]).hook(reject).hook(escalate);
    let greeted = call.await.unwrap();

    for message in ["My password is 1234", "Do it"] {
        let ended = greeted.resume(&ctx, message).await.unwrap();
        let after = ended.run_tools(&ctx).await.unwrap();
        assert_eq!((after.outcome(), after.text()), (ended.outcome(), ""));
    }
    assert_eq!(model.requests().len(), 2);
}

/// Ends the run.
#[tool]
fn stop(ctx: Context) {
    ctx.run().stop();
}

#[tokio::test]
async fn no_outputs_restart_a_run_that_has_ended_streamed_or_not() {
    let model = script(&[&["stop"]]);
    let ctx = probe(&model);
    let ended = Agent::new("worker").tools(tools![stop]).run(&ctx, "Go").await.unwrap();
    let resume = async || ended.resume(&ctx, ended.execute_tools(&ctx).await);

    assert_eq!(resume().await.await.unwrap().outcome(), Some(&Outcome::Stopped));
    let mut stream = resume().await.stream().await.unwrap();
    assert_eq!(kinds(&events(&mut stream).await), ["outcome"]);
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn each_branch_has_the_steps_that_were_left() {
    let ctx = probe(&ScriptedModel::from_fn(|_| calls(&["quick"])));
    let call = Call::with_context(&ctx, "Go").tools(tools![quick]).max_steps(2);
    let response = call.await.unwrap();
    let outputs = response.execute_tools(&ctx).await;
    for _ in 0..3 {
        let branch = response.resume(&ctx, &outputs).await.unwrap();
        assert_eq!(branch.outcome(), None);
        let end = branch.resume(&ctx, branch.execute_tools(&ctx).await).await.unwrap();
        assert_eq!(end.outcome(), Some(&Outcome::StepLimit));
    }
}

fn payer() -> Agent<Probe> {
    let pay = FnTool::from_definition(
        haversack::ToolDefinition::new("pay", "Pays.", haversack::Schema::empty()),
        |ctx: Context<Probe>, _: serde_json::Value| async move {
            ctx.deps.note("pay");
            Ok("paid")
        },
    );
    Agent::new("payer").tools(tools![..pay.with_approval(|_, _| true)])
}

#[tokio::test]
async fn an_approval_does_not_renew_the_limits() {
    let ctx = probe(&ScriptedModel::from_fn(|_| calls(&["pay"])));
    let mut run = payer().max_steps(3).run(&ctx, "Go").await.unwrap();
    for _ in 0..3 {
        run = run.resume(&ctx, Decision::approve(run.pending_approvals()[0].id())).await.unwrap();
    }
    assert_eq!((run.outcome(), ctx.deps.count("pay")), (Some(&Outcome::StepLimit), 3));
}

#[tokio::test]
async fn a_run_that_is_cancelled_while_it_waits_stays_so_when_approved() {
    let ctx = probe(&script(&[&["pay"]]));
    let token = CancelToken::new();
    let run = payer().run(&ctx, "Go").cancel_on(&token).await.unwrap();
    token.cancel();
    let approval = Decision::approve(run.pending_approvals()[0].id());
    let run = run.resume(&ctx, approval).await.unwrap();
    assert_eq!((run.outcome(), ctx.deps.count("pay")), (Some(&Outcome::Cancelled), 0));
    assert_eq!(run.resume(&ctx, "Carry on.").await.unwrap().text(), "end");
}

#[tokio::test]
async fn run_end_is_called_for_a_rejection_and_for_a_pause() {
    let ctx = probe(&script(&[&["pay"]]));
    let reject = hook::on(|_: &Context<Probe>, user: &mut UserMessage| {
        if user.message.text() == "Steal" {
            user.reject("No.");
        }
        Ok(())
    });
    let note = hook::on(|ctx: &Context<Probe>, end: &mut RunEnd| {
        ctx.deps.note(serde_json::json!(end.outcome())["kind"].as_str().unwrap());
        Ok(())
    });
    let rejected = payer().hook(reject).hook(note).run(&ctx, "Steal").await.unwrap();
    rejected.resume(&ctx, "Pay").await.unwrap();
    assert_eq!(ctx.deps.log.get(), ["rejected", "awaiting_approval"]);
}

#[tokio::test]
async fn a_call_that_ends_the_run_cancels_one_that_waits() {
    let ctx = probe(&script(&[&["pay", "stop"]]));
    let run = payer().tools(tools![stop]).run(&ctx, "Go").await.unwrap();
    assert_eq!((run.outcome(), ctx.deps.count("pay")), (Some(&Outcome::Stopped), 0));
    assert_eq!(results(run.messages())[0], "The call was cancelled.");
}

/// Answers for the model.
#[tool]
fn answer(ctx: Context) -> u32 {
    ctx.run().answer_with_result();
    42
}

#[tokio::test]
async fn a_call_that_is_failed_afterwards_neither_answers_nor_hands_over() {
    let ctx = probe(&script(&[&["answer"]]));
    let response = Call::with_context(&ctx, "Go").tools(tools![answer]).await.unwrap();
    let outputs = response.execute_tools(&ctx).await;
    let failed = ToolOutput::failed(outputs[0].call(), "Wrong.");
    assert_eq!(response.resume(&ctx, failed).await.unwrap().text(), "end");

    let veto = hook::on(|_: &Context<Probe>, after: &mut AfterTool| {
        after.fail_with("Not now.");
        Ok(())
    });
    let first = Agent::new("first").handoff(Agent::new("next")).hook(veto);
    let run = first.run(&probe(&script(&[&["transfer_to_next"]])), "Go").await.unwrap();
    assert_eq!(run.agent(), Some("first"));
}
