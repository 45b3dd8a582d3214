//! Turns that are submitted in one place and advanced in another.

use std::time::Duration;

use futures_util::{FutureExt, TryStreamExt};
use haversack::hook::{self, UserMessage};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Advanced, Agent, CancelToken, Context, Decision, Error, ErrorKind, Event, Input};
use haversack::{Message, Outcome, Result, RunHandle, SessionStatus, Sessions, ToolError};
use haversack::{Model, Retry, tool, tools};
use serde_json::json;

/// Look.
#[tool]
fn look() {}

/// Remember something for this turn.
#[tool]
async fn note(ctx: Context) -> Result<(), ToolError> {
    Ok(ctx.state().set("temp:note", 1).await?)
}

/// Pay.
#[tool(approval)]
fn pay(dollars: u32) -> u32 {
    dollars
}

struct Desk {
    sessions: Sessions,
    ctx: Context,
    agent: Agent,
}

impl Desk {
    fn new(model: &ScriptedModel) -> Self {
        let sessions = Sessions::in_memory();
        let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
        Self {
            sessions,
            ctx,
            agent: Agent::new("clerk").model(model).tools(tools![look, note, pay]),
        }
    }

    async fn submit(&self, input: impl Into<Input>) -> Result<RunHandle> {
        self.agent.submit(&self.sessions, self.ctx.session(), input, "clerk").await
    }

    async fn advance(&self, requests: u32) -> Result<Advanced> {
        self.agent.advance(&self.ctx, requests, &CancelToken::new()).await
    }

    async fn status(&self) -> SessionStatus {
        self.sessions.status(self.ctx.session()).await.unwrap()
    }
}

fn retrying(model: &ScriptedModel) -> Model {
    model.model().retry(Retry::new().initial_delay(Duration::ZERO))
}

fn looking(times: usize) -> ScriptedModel {
    (0..times).fold(ScriptedModel::new(), |model, _| model.call("look", json!({})))
}

#[tokio::test]
async fn a_turn_is_running_from_its_submission_to_its_end() -> Result<()> {
    let model = looking(4).text("Done.");
    let desk = Desk::new(&model);
    let turn = desk.submit("Go.").await?;
    let events = tokio::spawn(turn.follow().try_collect::<Vec<_>>());
    for requests in [2, 4] {
        assert_eq!(desk.status().await, SessionStatus::Running);
        assert_eq!(desk.sessions.submitted("app").await?, [desk.ctx.session().clone()]);
        assert_eq!(desk.sessions.interrupted("app").await?, []);
        assert_eq!(desk.advance(2).await?, Advanced::More);
        assert_eq!(model.requests().len(), requests);
    }
    for _ in 0..2 {
        assert_eq!(desk.advance(2).await?, Advanced::Done);
    }
    let response = turn.await?;
    assert_eq!((response.text(), response.agent()), ("Done.", Some("clerk")));
    assert_eq!(response.resume("More.").await.unwrap_err().kind(), ErrorKind::Conflict);
    let last = events.await.unwrap()?.pop().unwrap().event;
    assert!(matches!(last, Event::Outcome { outcome: Outcome::Finished, .. }), "{last:?}");
    assert_eq!(desk.sessions.submitted("app").await?, []);
    Ok(())
}

#[tokio::test]
async fn a_turn_with_temporary_keys_stays_with_its_worker() -> Result<()> {
    let busy = ScriptedReply::new().error(Error::new(ErrorKind::RateLimit, "busy"));
    let model = ScriptedModel::new().call("note", json!({})).reply(busy).text("Done.");
    let mut desk = Desk::new(&model);
    desk.agent = desk.agent.model(retrying(&model));
    desk.submit("Go.").await?;
    assert_eq!(desk.advance(1).await?, Advanced::Done);
    Ok(())
}

#[tokio::test]
async fn a_message_counts_once_and_gets_its_own_turn_later() -> Result<()> {
    let model = ScriptedModel::new().text("One.").text("Two.");
    let desk = Desk::new(&model);
    let first = || Message::user("First.").with_id("m1");
    let early = [desk.submit(first()).await?, desk.submit(first()).await?];
    desk.advance(9).await?;
    let second = [desk.submit("Second.").await?, desk.submit("Second.").await?];
    desk.advance(9).await?;
    for turn in early.into_iter().chain([desk.submit(first()).await?]) {
        assert_eq!(turn.await?.text(), "One.");
    }
    for turn in second {
        assert_eq!(turn.await?.text(), "Two.");
    }
    assert_eq!(desk.advance(9).await?, Advanced::Done);
    assert_eq!(desk.sessions.history(desk.ctx.session()).await?.len(), 4);
    Ok(())
}

#[tokio::test]
async fn a_decision_is_checked_and_taken_once_without_the_agent() -> Result<()> {
    let model = ScriptedModel::new().call("pay", json!({"dollars": 9})).text("Paid.");
    let desk = Desk::new(&model);
    let decide = async |decision| desk.sessions.submit(desk.ctx.session(), decision).await;
    assert_eq!(decide(Decision::approve("c")).await.unwrap_err().kind(), ErrorKind::NotFound);
    let turn = desk.submit("Pay.").await?;
    assert_eq!(desk.advance(9).await?, Advanced::Waiting(None));
    let call = turn.await?.pending_approvals()[0].id().to_owned();
    assert_eq!(desk.submit("Hello?").await.unwrap_err().kind(), ErrorKind::InvalidInput);

    let edit = |dollars| Decision::approve_with(&call, json!({"dollars": dollars}));
    assert_eq!(decide(edit(json!("all"))).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    let turn = decide(edit(json!(5))).await?;
    assert_eq!(decide(edit(json!(6))).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(desk.status().await, SessionStatus::Running);
    assert_eq!(desk.advance(9).await?, Advanced::Done);
    let response = turn.await?;
    let result = response.messages().iter().flat_map(Message::results).next().unwrap().text();
    assert!(result.contains('5') && response.text() == "Paid.", "{result}");
    Ok(())
}

#[tokio::test]
async fn a_retryable_error_fails_the_turn_only_when_the_scheduler_gives_up() -> Result<()> {
    let down = || ScriptedReply::new().error(Error::new(ErrorKind::Server, "down"));
    let model = ScriptedModel::new().reply(down()).reply(down()).text("Up.");
    let mut desk = Desk::new(&model);
    desk.agent = desk.agent.model(retrying(&model));
    let mut turn = desk.submit("Go.").await?.into_future();
    desk.advance(9).await.unwrap_err();
    let error = desk.advance(9).await.unwrap_err();
    assert_eq!((model.requests().len(), desk.status().await), (2, SessionStatus::Running));
    assert!((&mut turn).now_or_never().is_none());

    assert_eq!(desk.sessions.give_up(desk.ctx.session(), &error).await?, Advanced::Done);
    assert_eq!(turn.await.unwrap_err().kind(), ErrorKind::Server);
    assert_eq!(desk.advance(9).await?, Advanced::Done, "it stays failed");
    let again = desk.submit(Input::none()).await?;
    desk.advance(9).await?;
    assert_eq!(again.await?.text(), "Up.");
    Ok(())
}

#[tokio::test]
async fn a_message_that_no_worker_can_take_is_kept() -> Result<()> {
    let desk = Desk::new(&ScriptedModel::new().text("Here."));
    let turn = desk.submit("Go.").await?;
    let error = Error::new(ErrorKind::Config, "no pool");
    for expected in [Advanced::More, Advanced::Done] {
        assert_eq!(desk.sessions.give_up(desk.ctx.session(), &error).await?, expected);
    }
    assert_eq!(turn.await.unwrap_err().kind(), ErrorKind::Config);
    let again = desk.submit(Input::none()).await?;
    desk.advance(9).await?;
    assert_eq!(again.await?.text(), "Here.");
    Ok(())
}

#[tokio::test]
async fn a_turn_is_stopped_before_its_first_worker_or_between_two() -> Result<()> {
    for requests in [0, 1] {
        let model = looking(2);
        let desk = Desk::new(&model);
        let turn = desk.submit("Go.").await?;
        if requests > 0 {
            desk.advance(requests).await?;
        }
        assert!(desk.sessions.stop(desk.ctx.session()).await?);
        assert_eq!(desk.advance(9).await?, Advanced::Done);
        let response = turn.await?;
        assert_eq!(response.outcome(), Some(&Outcome::Cancelled));
        assert_eq!(response.messages().iter().next().unwrap().text(), "Go.");
        assert_eq!(model.requests().len(), requests as usize);
    }
    Ok(())
}

#[tokio::test]
async fn the_workers_hooks_judge_a_message() -> Result<()> {
    let mut desk = Desk::new(&ScriptedModel::new());
    desk.agent = desk.agent.hook(hook::on(|_: &Context, event: &mut UserMessage| {
        event.reject("Not here.");
        Ok(())
    }));
    let turn = desk.submit("Go.").await?;
    assert_eq!(desk.advance(9).await?, Advanced::Done);
    assert!(matches!(turn.await?.outcome(), Some(Outcome::Rejected { .. })));
    let refused = desk.submit(Message::assistant("I agree.")).await;
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
    Ok(())
}

#[tokio::test]
async fn a_turn_keeps_the_assignment_that_it_began_with() -> Result<()> {
    let model = ScriptedModel::new().call("pay", json!({"dollars": 9})).text("Paid.");
    let desk = Desk::new(&model);
    let id = desk.ctx.session();
    let as_other = async |input: Input| desk.agent.submit(&desk.sessions, id, input, "other").await;
    let first = || Message::user("Pay.").with_id("m1");
    let turn = desk.submit(first()).await?;
    assert_eq!(as_other("Mine.".into()).await.unwrap_err().kind(), ErrorKind::Conflict);
    desk.advance(9).await?;
    as_other(Decision::approve(turn.await?.pending_approvals()[0].id()).into()).await?;
    desk.advance(9).await?;
    assert_eq!(as_other(first().into()).await?.await?.text(), "Paid.");
    assert_eq!(desk.sessions.assignment(id).await?.as_deref(), Some("clerk"));

    as_other("Mine.".into()).await?;
    assert_eq!(desk.sessions.assignment(id).await?.as_deref(), Some("other"));
    Ok(())
}
