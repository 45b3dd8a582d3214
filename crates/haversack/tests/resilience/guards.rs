//! What a hook redacts reaches no follower and no stream.

use std::time::Duration;

use haversack::hook::{self, AfterModel, BeforeTool, HookResult, StreamChunk};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, BoxFuture, Context, Event, Hook, Model, Provider, ReplyBuilder, Request};
use haversack::{ErrorKind, PartKind, Result, SessionId, Sessions, tools};
use serde_json::json;
use tokio::time::Instant;

use crate::{own_session, session};

struct Redact;

impl Hook for Redact {
    async fn after_model(&self, _: &Context, after: &mut AfterModel) -> HookResult {
        after.set_text(after.reply.message.text().replace("1234", "****"));
        Ok(())
    }
}

struct Audit;

impl Hook for Audit {
    async fn before_tool(&self, _: &Context, _: &mut BeforeTool) -> HookResult {
        Ok(())
    }
}

const PAUSE: Duration = Duration::from_secs(5);

/// Pauses before it ends its reply.
struct Slow;

impl Provider for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    fn send<'a>(
        &'a self,
        _: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            reply.thought("They want the code.")?;
            reply.text("The code is 1234")?;
            tokio::time::sleep(PAUSE).await;
            Ok(())
        })
    }
}

/// The text that a follower is shown, and whether any came before the reply had ended.
async fn followed(agent: Agent) -> Result<(String, bool)> {
    let ctx = own_session();
    let agent = agent.model(Model::from_provider(Slow, "any"));
    let start = Instant::now();
    let mut follower = agent.run(&ctx, "And the code?").spawn().await?.follow();
    let mut shown = String::new();
    let mut is_early = false;
    while let Some(followed) = follower.next_event().await {
        if let Event::Text { text, .. } = followed?.event {
            shown += &text;
            is_early |= start.elapsed() < PAUSE;
        }
    }
    Ok((shown, is_early))
}

#[tokio::test(start_paused = true)]
async fn a_reply_is_shown_only_once_after_model_has_had_it() -> Result<()> {
    let closure = hook::on(|_: &Context, after: &mut AfterModel| {
        after.set_text("The code is ****");
        Ok(())
    });
    let clerk = || Agent::new("clerk").hook(Audit);
    let shared = hook::boxed(std::sync::Arc::new(Redact));
    for agent in [clerk().hook(Redact), clerk().hook(closure), clerk().hook(shared)] {
        assert_eq!(followed(agent).await?, ("The code is ****".into(), false));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn it_comes_in_pieces_if_no_hook_rewrites_it_or_one_sees_those() -> Result<()> {
    assert!(followed(Agent::new("clerk").hook(Audit)).await?.1);

    let clerk = Agent::new("clerk").hook(Redact).hook(of_texts());
    assert_eq!(followed(clerk).await?, ("The code is ****".into(), true));
    Ok(())
}

/// Of any depth.
fn text_of(event: &Event) -> &str {
    match event {
        Event::Text { text, .. } => text,
        Event::Child { event, .. } => text_of(event),
        _ => "",
    }
}

async fn streamed(agent: Agent) -> Result<Vec<Event>> {
    let mut stream = agent.run(&Context::new(()), "And the code?").stream().await?;
    let mut events = Vec::new();
    while let Some(event) = stream.next_event().await {
        events.push(event?);
    }
    Ok(events)
}

#[tokio::test]
async fn a_stream_gives_a_reply_as_after_model_leaves_it_at_any_depth() -> Result<()> {
    let clerk = || Agent::new("clerk").model(ScriptedModel::new().text("It is 1234.")).hook(Redact);
    let own = streamed(clerk()).await?;
    assert_eq!(own.iter().map(text_of).collect::<String>(), "It is ****.");

    let model = ScriptedModel::new().call("clerk", json!({"task": "The code?"})).text(" Done.");
    let desk = Agent::new("desk").model(model).tools(tools![..clerk()]).hook(Redact);
    let nested = streamed(desk).await?;
    assert_eq!(nested.iter().map(text_of).collect::<String>(), "It is ****. Done.");
    assert!(matches!(
        &nested[..3],
        [Event::ToolCallStart { .. }, Event::ToolCallDelta { .. }, Event::ToolCall { .. }]
    ));
    Ok(())
}

#[tokio::test]
async fn a_stream_gives_nothing_of_a_reply_that_after_model_refuses() {
    let refuse = hook::on(|_: &Context, _: &mut AfterModel| Err("not to be told".into()));
    let clerk = Agent::new("clerk").model(ScriptedModel::new().text("It is 1234.")).hook(refuse);
    let error = clerk.run(&Context::new(()), "And the code?").stream().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Hook);
}

#[tokio::test(start_paused = true)]
async fn a_stream_chunk_hook_that_does_nothing_brings_the_pieces_back() -> Result<()> {
    let pieces = hook::on(|_: &Context, _: &mut StreamChunk| Ok(()));
    let clerk = Agent::<()>::new("clerk").model(Model::from_provider(Slow, "any"));
    let start = Instant::now();
    clerk.hook(Redact).hook(pieces).run(&Context::new(()), "And the code?").stream().await?;
    assert!(start.elapsed() < PAUSE);
    Ok(())
}

#[tokio::test]
async fn thoughts_do_not_give_away_what_a_hook_took_out() -> Result<()> {
    let of_thoughts = hook::on(|_: &Context, chunk: &mut StreamChunk| {
        if let Event::Thought { text, .. } = &mut chunk.event {
            *text = text.replace("1234", "****");
        }
        Ok(())
    });
    let clerk = || Agent::new("clerk");
    for (agent, is_shown) in
        [(clerk(), true), (clerk().hook(Redact), false), (clerk().hook(of_thoughts), false)]
    {
        let sessions = Sessions::in_memory();
        let model = ScriptedModel::new().reply(ScriptedReply::new().thought("1234").text("No."));
        let mut stream = agent.run(&session(&sessions, &model), "And the code?").stream().await?;
        let mut streamed = Vec::new();
        while let Some(event) = stream.next_event().await {
            streamed.push(event?);
        }
        let id = SessionId::new("app", "ann", "s");
        for events in [streamed, sessions.transcript(&id).await?.events] {
            assert_eq!(format!("{events:?}").contains("\"1234\""), is_shown, "{events:?}");
            assert_eq!(events.iter().map(text_of).collect::<String>(), "No.");
        }
        let kept = sessions.history(&id).await?;
        assert_eq!(kept.last().unwrap().thoughts(), "1234", "its provider wants it back");
        assert_eq!(json!(kept.last())["redacted"] != true, is_shown, "as it is stored");
        assert_eq!(stream.finish().await?.pretty().contains("1234"), is_shown);
    }
    Ok(())
}

#[tokio::test]
async fn nor_does_a_refusal() -> Result<()> {
    for (agent, is_shown) in
        [(Agent::new("clerk"), true), (Agent::new("clerk").hook(Redact), false)]
    {
        let refusal = ScriptedReply::new().part(PartKind::Refusal("I keep 1234 to myself.".into()));
        let ctx = Context::new(()).with_model(ScriptedModel::new().reply(refusal));
        let response = agent.run(&ctx, "And the code?").await?;
        for shown in [response.pretty(), format!("{:?}", response.transcript())] {
            assert_eq!(shown.contains("keep 1234"), is_shown, "{shown}");
        }
    }
    Ok(())
}

fn of_texts() -> impl Hook {
    hook::on(|_: &Context, chunk: &mut StreamChunk| {
        if let Event::Text { text, .. } = &mut chunk.event {
            *text = text.replace("1234", "****");
        }
        Ok(())
    })
}

async fn all_followed(agent: Agent) -> Result<Vec<Event>> {
    let mut follower = agent.run(&own_session(), "And the code?").spawn().await?.follow();
    let mut events = Vec::new();
    while let Some(followed) = follower.next_event().await {
        events.push(followed?.event);
    }
    Ok(events)
}

#[tokio::test(start_paused = true)]
async fn a_follower_who_has_seen_thoughts_that_are_then_hidden_gets_the_reply_once() -> Result<()> {
    let clerk = Agent::new("clerk").model(Model::from_provider(Slow, "any")).hook(of_texts());
    let events = all_followed(clerk).await?;
    assert!(events.iter().any(|event| matches!(event, Event::Thought { .. })));
    assert_eq!(events.iter().map(text_of).collect::<String>(), "The code is ****");
    Ok(())
}

#[tokio::test]
async fn followers_are_shown_a_nested_reply_as_its_stream_chunk_hook_leaves_it() -> Result<()> {
    let clerk =
        Agent::new("clerk").model(ScriptedModel::new().text("It is 1234.")).hook(of_texts());
    let model = ScriptedModel::new().call("clerk", json!({"task": "The code?"})).text(" Done.");
    let events = all_followed(Agent::new("desk").model(model).tools(tools![..clerk])).await?;
    assert_eq!(events.iter().map(text_of).collect::<String>(), "It is ****. Done.");
    Ok(())
}
