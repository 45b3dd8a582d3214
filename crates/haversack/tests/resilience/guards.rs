//! What a hook redacts reaches no follower.

use haversack::hook::{self, AfterModel, BeforeTool, HookResult, StreamChunk};
use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Event, Hook, Result, Sessions};

use crate::session;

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

/// The texts that a follower is shown, and whether the reply was asked for in pieces.
async fn followed(agent: Agent) -> Result<(Vec<String>, bool)> {
    let model = ScriptedModel::new().text("The code is 1234");
    let ctx = session(&Sessions::in_memory(), &model);
    let mut follower = agent.run(&ctx, "And the code?").spawn().await?.follow();
    let mut shown = Vec::new();
    while let Some(followed) = follower.next_event().await {
        if let Event::Text { text, .. } = followed?.event {
            shown.push(text);
        }
    }
    Ok((shown, model.requests()[0].stream))
}

#[tokio::test]
async fn a_reply_is_shown_only_once_after_model_has_had_it() -> Result<()> {
    let closure = hook::on(|_: &Context, after: &mut AfterModel| {
        after.set_text("The code is ****");
        Ok(())
    });
    let clerk = || Agent::new("clerk").hook(Audit);
    let shared = hook::boxed(std::sync::Arc::new(Redact));
    for agent in [clerk().hook(Redact), clerk().hook(closure), clerk().hook(shared)] {
        assert_eq!(followed(agent).await?, (vec!["The code is ****".into()], false));
    }
    Ok(())
}

#[tokio::test]
async fn it_comes_in_pieces_if_no_hook_rewrites_it_or_one_sees_those() -> Result<()> {
    assert!(followed(Agent::new("clerk").hook(Audit)).await?.1);

    let pieces = hook::on(|_: &Context, chunk: &mut StreamChunk| {
        if let Event::Text { text, .. } = &mut chunk.event {
            *text = text.replace("1234", "****");
        }
        Ok(())
    });
    let (shown, is_streamed) = followed(Agent::new("clerk").hook(Redact).hook(pieces)).await?;
    assert_eq!((shown.concat().as_str(), is_streamed), ("The code is ****", true));
    Ok(())
}
