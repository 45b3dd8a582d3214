use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use haversack::hook::{self, AfterTool, UserMessage};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Decision, ErrorKind, Later, Message, Outcome, Result, Sessions};
use haversack::{BoxFuture, CancelToken, SessionStatus, ToolCall, tool, tools};
use serde_json::json;

use crate::{last_request, own_session, results, said, session};

/// Work while the user says more.
#[tool]
async fn work(ctx: Context) -> Result<()> {
    ctx.sessions().unwrap().send(ctx.session(), Message::user("In blue.")).await.map(drop)
}

/// Render the film.
#[tool]
fn render() -> Later<String> {
    Later::new()
}

/// Render the film at once.
#[tool]
fn rush() -> Later<String> {
    Later::within(Duration::ZERO)
}

/// Have a colleague do it.
#[tool]
async fn delegate(ctx: Context) -> String {
    colleagues_answer(ctx).await
}

fn colleagues_answer(ctx: Context) -> BoxFuture<'static, String> {
    Box::pin(async move {
        let answer = clerk().run(&ctx, "Do it.").await;
        answer.map_or_else(|error| error.to_string(), |it| it.text().to_owned())
    })
}

fn clerk() -> Agent {
    Agent::new("clerk").tools(tools![work, render, delegate])
}

#[tokio::test]
async fn a_known_id_gives_the_whole_turn_that_another_message_joined() -> Result<()> {
    let model = ScriptedModel::new().call("work", json!({})).text("Painted.").text("Welcome.");
    let ctx = session(&Sessions::in_memory(), &model);
    let message = || Message::user("Paint it.").with_id("m1");
    clerk().run(&ctx, message()).spawn().await?.await?;
    assert_eq!(said(&last_request(&model)), ["Paint it.", "In blue."]);
    let as_newest = clerk().run(&ctx, message()).await?;
    clerk().run(&ctx, "Thanks.").await?;
    for again in [as_newest, clerk().run(&ctx, message()).await?] {
        assert_eq!((again.text(), again.outcome()), ("Painted.", Some(&Outcome::Finished)));
    }
    Ok(())
}

#[tokio::test]
async fn a_result_from_outside_outlasts_a_message_that_comes_before_its_worker() -> Result<()> {
    let sessions = Sessions::in_memory();
    let model = ScriptedModel::new().call("render", json!({})).text("Yes.");
    let ctx = session(&sessions, &model);
    let waiting = clerk().run(&ctx, "Render it.").await?;
    let result = Decision::result(waiting.pending_results()[0].id(), "films/1.mp4");
    clerk().submit(&sessions, ctx.session(), result, "clerk").await?;
    clerk().run(&ctx, "Is it ready?").await?;
    assert_eq!(results(&last_request(&model)), ["films/1.mp4"]);
    Ok(())
}

#[tokio::test]
async fn a_result_from_outside_outlasts_a_fork_and_a_stop() -> Result<()> {
    let sessions = Sessions::in_memory();
    let model = ScriptedModel::new().call("render", json!({})).text("Yes.").text("Yes.");
    let ctx = session(&sessions, &model);
    let waiting = clerk().run(&ctx, "Render it.").await?;
    let result = Decision::result(waiting.pending_results()[0].id(), "films/1.mp4");
    clerk().submit(&sessions, ctx.session(), result, "clerk").await?;

    sessions.fork(ctx.session(), "copy").await?;
    assert!(sessions.stop(ctx.session()).await?);
    assert_eq!(sessions.status(ctx.session()).await?, SessionStatus::Idle);
    assert!(!sessions.stop(ctx.session()).await?);
    for id in ["s", "copy"] {
        let ctx = Context::new(()).with_model(&model).with_session(&sessions, "app", "ann", id);
        // No hook has seen it yet.
        assert!(results(&sessions.history(ctx.session()).await?).is_empty());
        clerk().run(&ctx, "Is it ready?").await?;
        assert_eq!(results(&last_request(&model)), ["films/1.mp4"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_result_from_outside_passes_its_hooks_in_a_run_that_is_cancelled() -> Result<()> {
    let redact = hook::on(|_: &Context, after: &mut AfterTool| {
        after.set_content(after.output().text().replace("secret", "1"));
        Ok(())
    });
    let clerk = clerk().hook(redact);
    let cancelled = CancelToken::new();
    cancelled.cancel();
    let model = || ScriptedModel::new().call("render", json!({}));
    for ctx in [session(&Sessions::in_memory(), &model()), Context::new(()).with_model(model())] {
        let waiting = clerk.run(&ctx, "Render it.").await?;
        let result = Decision::result(waiting.pending_results()[0].id(), "films/secret.mp4");
        let ended = waiting.resume(&ctx, result).cancel_on(&cancelled).await?;
        assert_eq!(ended.outcome(), Some(&Outcome::Cancelled));
        assert_eq!(results(ended.messages()), ["films/1.mp4"]);
    }
    Ok(())
}

/// Its hook takes a while, in which the session does not yet have the message.
fn screening(screened: &Arc<AtomicU32>) -> Agent {
    let screened = screened.clone();
    clerk().hook(hook::on_async(move |_: Context, event: UserMessage| {
        screened.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_secs(1)).map(|()| Ok(event))
    }))
}

#[tokio::test(start_paused = true)]
async fn one_message_that_is_sent_twice_at_once_is_one_turn_for_both() -> Result<()> {
    for delay in [0, 500] {
        let model = ScriptedModel::new().text("Painted.");
        let ctx = own_session().with_model(&model);
        let screened = Arc::default();
        let clerk = screening(&screened);
        let send = async |delay| {
            tokio::time::sleep(Duration::from_millis(delay)).await;
            clerk.run(&ctx, Message::user("Paint it.").with_id("m1")).await
        };
        let (first, second) = tokio::join!(send(0), send(delay));
        assert_eq!([first?.text(), second?.text()], ["Painted."; 2]);
        assert_eq!((model.requests().len(), screened.load(Ordering::Relaxed)), (1, 1));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn of_two_messages_at_once_one_is_refused() -> Result<()> {
    let model = ScriptedModel::new().text("Painted.");
    let ctx = own_session().with_model(&model);
    let clerk = screening(&Arc::default());
    let send = async |id| clerk.run(&ctx, Message::user("Paint it.").with_id(id)).await;
    let (first, second) = tokio::join!(send("m1"), send("m2"));
    assert_eq!(first?.text(), "Painted.");
    assert_eq!(second.unwrap_err().kind(), ErrorKind::Conflict);
    Ok(())
}

#[tokio::test]
async fn a_session_is_listed_as_interrupted_after_a_late_decision() -> Result<()> {
    let sessions = Sessions::in_memory();
    let model = ScriptedModel::new().call("rush", json!({})).text("Too late.");
    let ctx = session(&sessions, &model);
    let studio = Agent::new("studio").tools(tools![rush]);
    let waiting = studio.run(&ctx, "Render it.").await?;
    let result = Decision::result(waiting.pending_results()[0].id(), "films/1.mp4");
    assert_eq!(studio.run(&ctx, result).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(sessions.interrupted("app").await?, [ctx.session().clone()]);

    assert_eq!(studio.run(&ctx, haversack::Input::none()).await?.text(), "Too late.");
    assert!(sessions.interrupted("app").await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_recursion_through_a_tools_own_code_ends() -> Result<()> {
    let model = ScriptedModel::from_fn(|request| match results(&request.history).pop() {
        Some(result) => ScriptedReply::new().text(result),
        None => ScriptedReply::new().call("delegate", json!({})),
    });
    let sessions = Sessions::in_memory();
    let ctx = session(&sessions, &model);
    assert!(clerk().run(&ctx, "Do it.").await?.text().contains("nested 16 deep"));
    assert_eq!(model.requests().len(), 2 * 17);
    assert_eq!(sessions.history(ctx.session()).await?.len(), 4);
    Ok(())
}

#[tokio::test]
async fn a_history_whose_open_calls_share_an_id_is_refused() {
    let call = || ToolCall::new("c", "render", "{}").into();
    let calls: [haversack::Part; 2] = [call(), call()];
    let history = [Message::user("Render it."), Message::assistant(calls)];
    let error = clerk().run(&Context::new(()), history).restore().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}
