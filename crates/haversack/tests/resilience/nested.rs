//! An agent that is a tool loses nothing to a stop, a limit or a fork.

use std::sync::Mutex;

use haversack::hook::{self, AfterStep, BeforeTool};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Advanced, Agent, CancelToken, Context, Decision, Event, Input, Later, Message};
use haversack::{Call, Outcome, Result, SessionStatus, Sessions, tool, tools};
use serde_json::json;

use crate::{last_request, results};

#[derive(Default)]
struct Desk {
    done: Mutex<Vec<&'static str>>,
    stop: CancelToken,
}

/// Pay the bill.
#[tool]
async fn pay(ctx: Context<Desk>) -> &'static str {
    ctx.deps.done.lock().unwrap().push("pay");
    "Paid."
}

/// Wait for the bank, in which time the user presses Ctrl-C.
#[tool]
async fn wait(ctx: Context<Desk>) {
    ctx.deps.done.lock().unwrap().push("wait");
    ctx.deps.stop.cancel();
    std::future::pending().await
}

/// Close the account.
#[tool(approval)]
async fn close(ctx: Context<Desk>) {
    ctx.deps.done.lock().unwrap().push("close");
}

/// Have the bank sign.
#[tool]
async fn sign() -> Later<String> {
    Later::new()
}

/// Hand the matter to a person.
#[tool]
async fn escalate(ctx: Context<Desk>) {
    ctx.run().escalate("Too large.");
}

/// Ask for a quote, and order by it.
#[tool(idempotent)]
async fn order(ctx: Context<Desk>) -> Result<Later<String>> {
    ctx.deps.done.lock().unwrap().push("order");
    Call::with_context(&ctx, "A quote?").model(ScriptedModel::new().text("Ten.")).await?;
    Ok(Later::new())
}

/// Makes the calls of each reply in turn, and then answers with all their results.
fn agent(name: &str, replies: &'static [&[&str]]) -> Agent<Desk> {
    let model = ScriptedModel::from_fn(|request| {
        let made = request.history.by_role(haversack::Role::Assistant).count();
        let Some(calls) = replies.get(made) else {
            return ScriptedReply::new().text(results(&request.history).join(" ")).usage(1, 1);
        };
        calls.iter().fold(ScriptedReply::new().usage(1, 1), |reply, &tool| {
            let is_agent = matches!(tool, "clerk" | "deputy");
            reply.call(tool, if is_agent { json!({"task": "Do it."}) } else { json!({}) })
        })
    });
    Agent::new(name).model(model).tools(tools![pay, wait, close, sign, escalate, order])
}

/// A manager, whose deputy's clerk makes these replies.
fn office(replies: &'static [&[&str]]) -> Agent<Desk> {
    let deputy = agent("deputy", &[&["clerk"]]).tools(tools![..agent("clerk", replies)]);
    agent("manager", &[&["deputy"]]).tools(tools![..deputy])
}

fn desk(sessions: &Sessions, id: &str) -> Context<Desk> {
    Context::new(Desk::default()).with_session(sessions, "app", "ann", id)
}

fn done(ctx: &Context<Desk>) -> Vec<&'static str> {
    ctx.deps.done.lock().unwrap().clone()
}

/// The text of each result in the transcript, at any depth.
async fn shown(ctx: &Context<Desk>, tool: &str) -> Result<Vec<String>> {
    let events = ctx.sessions().unwrap().transcript(ctx.session()).await?.events;
    let own = events.into_iter().map(|event| match event {
        Event::Child { event, .. } => *event,
        event => event,
    });
    let text = |event| match event {
        Event::ToolEnd { name, text, .. } if name == tool => Some(text),
        _ => None,
    };
    Ok(own.filter_map(text).collect())
}

#[tokio::test]
async fn it_goes_on_after_a_cancel() -> Result<()> {
    for ctx in [desk(&Sessions::in_memory(), "s"), Context::new(Desk::default())] {
        let manager = office(&[&["pay"], &["wait"]]);
        let stopped = manager.run(&ctx, "Pay.").cancel_on(&ctx.deps.stop).await?;
        assert_eq!(stopped.outcome(), Some(&Outcome::Cancelled));
        stopped.messages().validate()?;

        let ended = stopped.resume(&ctx, Input::none()).await?;
        assert!(ended.text().starts_with("Paid. The call was cancelled"), "{}", ended.text());
        assert_eq!(done(&ctx), ["pay", "wait"]);
        assert_eq!(results(ended.messages()), [ended.text()]);
        assert_eq!(ended.total_usage().input_tokens, 7, "each request counts once");
    }
    Ok(())
}

#[tokio::test]
async fn it_goes_on_after_each_limit_in_another_process() -> Result<()> {
    let sessions = Sessions::in_memory();
    let manager = office(&[&["pay"], &["pay"], &["pay"]]);
    let mut input = Input::from("Pay.");
    let mut paid = 0;
    let ended = loop {
        let ctx = desk(&sessions, "s");
        let run = manager.run(&ctx, input).max_steps(1).await?;
        paid += done(&ctx).len();
        if run.outcome() != Some(&Outcome::StepLimit) {
            break run;
        }
        input = Input::none();
    };
    assert_eq!((ended.text(), paid), ("Paid. Paid. Paid.", 3));
    assert_eq!(ended.total_usage().input_tokens, 8);
    let ctx = desk(&sessions, "s");
    assert_eq!(sessions.history(ctx.session()).await?, *ended.messages());
    for tool in ["deputy", "clerk"] {
        assert_eq!(shown(&ctx, tool).await?, [ended.text()]);
    }
    Ok(())
}

#[tokio::test]
async fn it_goes_on_after_a_limit_under_a_scheduler() -> Result<()> {
    let sessions = Sessions::in_memory();
    let ctx = desk(&sessions, "s");
    let manager = office(&[&["pay"]]).max_steps(3);
    for input in [Input::from("Pay."), Input::none()] {
        manager.submit(&sessions, ctx.session(), input, "manager").await?;
        while manager.advance(&ctx, 1, &CancelToken::new()).await? == Advanced::More {}
    }
    assert_eq!(sessions.history(ctx.session()).await?.last().unwrap().text(), "Paid.");
    assert_eq!(done(&ctx), ["pay"]);
    Ok(())
}

#[tokio::test]
async fn a_limit_of_its_own_is_left_to_the_model() -> Result<()> {
    let sessions = Sessions::in_memory();
    let ctx = desk(&sessions, "s");
    let clerk = agent("clerk", &[&["pay"], &["pay"]]).max_steps(1);
    let manager = agent("manager", &[&["clerk"]]).tools(tools![..clerk]);
    manager.submit(&sessions, ctx.session(), "Pay.", "manager").await?;
    while manager.advance(&ctx, 1, &CancelToken::new()).await? == Advanced::More {}
    let answer = sessions.history(ctx.session()).await?.last().unwrap().text();
    assert!(answer.contains("step limit"), "{answer}");
    assert_eq!(done(&ctx), ["pay"]);
    Ok(())
}

#[tokio::test]
async fn it_is_left_behind_when_the_user_moves_on() -> Result<()> {
    for is_sent in [false, true] {
        let sessions = Sessions::in_memory();
        let ctx = desk(&sessions, "s");
        let manager = office(&[&["wait"], &["pay"]]);
        manager.run(&ctx, "Pay.").cancel_on(&ctx.deps.stop).await?;
        let mut input = Input::from("Do not pay.");
        if is_sent {
            sessions.send(ctx.session(), Message::user("Do not pay.")).await?;
            input = Input::none();
        }
        let model = ScriptedModel::new().text("I will not.");
        manager.run(&ctx.with_model(&model), input).await?;
        assert!(results(&last_request(&model))[0].contains("unknown"));
        assert_eq!(done(&ctx), ["wait"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_stop_or_a_fork_keeps_its_result_from_outside_and_closes_what_waits() -> Result<()> {
    let sessions = Sessions::in_memory();
    let ctx = desk(&sessions, "s");
    let manager = office(&[&["pay"], &["sign", "close"]]);
    let waiting = manager.run(&ctx, "Pay.").await?;
    let result = Decision::result(waiting.pending_results()[0].id(), "Signed.");
    manager.submit(&sessions, ctx.session(), result, "manager").await?;

    sessions.fork(ctx.session(), "copy").await?;
    assert!(sessions.stop(ctx.session()).await?);
    assert_eq!(sessions.status(ctx.session()).await?, SessionStatus::Idle);
    for id in ["s", "copy"] {
        let ctx = desk(&sessions, id);
        assert_eq!(shown(&ctx, "sign").await?, ["Its result has come."], "no hook has seen it");
        assert_eq!(shown(&ctx, "close").await?, ["The call was cancelled."]);
    }
    let ended = manager.run(&ctx, Input::none()).await?;
    assert_eq!(ended.text(), "Paid. Signed. The call was cancelled.");
    assert_eq!(shown(&ctx, "sign").await?, ["Signed."]);
    assert_eq!(done(&ctx), ["pay"]);
    Ok(())
}

#[tokio::test]
async fn it_does_not_go_on_in_a_fork_too() -> Result<()> {
    let sessions = Sessions::in_memory();
    let ctx = desk(&sessions, "s");
    let manager = office(&[&["close"], &["pay"]]);
    manager.run(&ctx, "Close it.").await?;
    sessions.fork(ctx.session(), "of the waiting").await?;
    sessions.stop(ctx.session()).await?;
    sessions.fork(ctx.session(), "of the stopped").await?;
    for id in ["of the waiting", "of the stopped"] {
        let copy = desk(&sessions, id);
        assert!(manager.run(&copy, Input::none()).await?.text().contains("unknown"));
        assert!(done(&copy).is_empty());
    }
    manager.run(&ctx, Input::none()).await?;
    assert_eq!(done(&ctx), ["pay"]);
    Ok(())
}

#[tokio::test]
async fn the_hooks_see_a_result_beside_it_once() -> Result<()> {
    let audit = hook::on(|ctx: &Context<Desk>, step: &mut AfterStep| {
        let payments = step.outputs().iter().filter(|output| output.call().name() == "pay");
        ctx.deps.done.lock().unwrap().extend(payments.map(|_| "audited"));
        Ok(())
    });
    let ctx = desk(&Sessions::in_memory(), "s");
    let clerk = agent("clerk", &[&["wait"]]);
    let manager = agent("manager", &[&["pay", "clerk"]]).tools(tools![..clerk]).hook(audit);
    manager.run(&ctx, "Pay.").cancel_on(&ctx.deps.stop).await?;
    assert!(manager.run(&ctx, Input::none()).await?.text().starts_with("Paid. The call was"));
    assert_eq!(done(&ctx), ["pay", "wait", "audited"]);
    Ok(())
}

#[tokio::test]
async fn what_its_calls_asked_for_holds_when_it_goes_on() -> Result<()> {
    let ctx = desk(&Sessions::in_memory(), "s");
    let manager = office(&[&["wait", "escalate"], &["pay"]]);
    manager.run(&ctx, "Pay.").cancel_on(&ctx.deps.stop).await?;
    let ended = manager.run(&ctx, Input::none()).await?;
    assert!(matches!(ended.outcome(), Some(Outcome::Escalated { .. })), "{:?}", ended.outcome());
    assert_eq!(done(&ctx), ["wait"]);
    Ok(())
}

#[tokio::test]
async fn an_approval_does_not_outlast_an_abort() -> Result<()> {
    let ctx = Context::new(Desk::default());
    let abort_once = hook::on(|ctx: &Context<Desk>, _: &mut BeforeTool| {
        let mut done = ctx.deps.done.lock().unwrap();
        done.push("hook");
        if done.len() == 2 {
            ctx.run().abort();
        }
        Ok(())
    });
    let waiting = office(&[&["close"]]).hook(abort_once).run(&ctx, "Close it.").await?;
    let approval = Decision::approve(waiting.pending_approvals()[0].id());
    let aborted = waiting.resume(&ctx, approval).await?;
    assert_eq!(aborted.outcome(), Some(&Outcome::Aborted));
    assert_eq!(aborted.resume(&ctx, Input::none()).await?.text(), "The call was cancelled.");
    assert!(!done(&ctx).contains(&"close"));
    Ok(())
}

#[tokio::test]
async fn a_result_that_was_redacted_beside_it_stays_so() -> Result<()> {
    let ctx = desk(&Sessions::in_memory(), "s");
    let redact = hook::on(|ctx: &Context<Desk>, _: &mut AfterStep| {
        let json = ctx.run().messages().to_json().replace("Paid.", "Hidden.");
        ctx.run().set_messages(haversack::History::from_json(json)?)?;
        Ok(())
    });
    let clerk = agent("clerk", &[&["wait"]]);
    let manager = || agent("manager", &[&["pay", "clerk"]]).tools(tools![..clerk.clone()]);
    manager().hook(redact).run(&ctx, "Pay.").cancel_on(&ctx.deps.stop).await?;
    let ended = manager().run(&ctx, Input::none()).await?;
    assert!(ended.text().starts_with("Hidden. The call was cancelled"), "{}", ended.text());
    Ok(())
}

#[tokio::test]
async fn a_tool_that_has_left_its_result_for_later_does_not_run_again() -> Result<()> {
    let sessions = Sessions::in_memory();
    let ctx = desk(&sessions, "s");
    let manager = agent("manager", &[&["order"]]);
    manager.run(&ctx, "Order it.").await?;
    sessions.stop(ctx.session()).await?;
    assert!(manager.run(&ctx, Input::none()).await?.text().contains("unknown"));
    assert_eq!(done(&ctx), ["order"]);
    Ok(())
}
