//! What a transcript holds, and what the journal costs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use haversack::hook::{self, BeforeModel};
use haversack::store::{Commit, InMemoryStore, Journal, Owner, SessionInfo, Store};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, BoxFuture, Context, FinishReason, Input, Message, Result, SessionId};
use haversack::{Sessions, Trim, tool, tools};
use serde_json::json;

use crate::shop::{Desk, Shop, ShopCall, approval};
use crate::turns::kinds;

haversack_testkit::test_on!([memory, sqlite, postgres]: [] each_way: [
    a_transcript_has_results_beside_a_call_that_waits,
    a_transcript_has_handoffs_and_how_each_reply_ended,
]);

async fn a_transcript_has_results_beside_a_call_that_waits(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("pay amount=5, refund amount=9").await?;
    let restored = shop.call(&shop.context().await, Input::none()).restore().await?;
    let transcript = restored.transcript();
    assert_eq!(transcript, paused.transcript());
    let [.., paid, waiting] = &transcript[..] else { panic!("{transcript:?}") };
    assert_eq!(json!(paid)["text"], "paid 5");
    assert_eq!(json!(waiting)["outcome"]["calls"][0]["name"], "refund");

    let done = shop.run(approval(&paused)).await?;
    let outcomes = kinds(&done.transcript()).into_iter().filter(|kind| kind == "outcome");
    assert_eq!(outcomes.count(), 1, "what waited no longer does");
    Ok(())
}

async fn a_transcript_has_handoffs_and_how_each_reply_ended(shop: &Shop<'_>) -> Result<()> {
    let model = ScriptedModel::new()
        .call("transfer_to_billing", json!({}))
        .reply(ScriptedReply::new().text("It is").finish_reason(FinishReason::MaxTokens));
    let full = |call: ShopCall| call.handoff(Agent::<Desk>::new("billing"));
    let ctx = shop.context().await.with_model(&model);
    shop.way.finish(&ctx, full(shop.call(&ctx, "Hello"))).await?;

    let restored = full(shop.call(&shop.context().await, Input::none())).restore().await?;
    let transcript = json!(restored.transcript());
    let [.., handoff, _, end, _] = &transcript.as_array().unwrap()[..] else { panic!() };
    assert_eq!([&handoff["to"], &end["finish_reason"]], ["billing", "max_tokens"]);
    assert_eq!(restored.parse().unwrap_err().kind(), haversack::ErrorKind::MaxTokens);
    Ok(())
}

/// Gives a page.
#[tool]
async fn read(ctx: Context, edits: bool) -> String {
    if edits {
        let kept = ctx.run().messages().trimmed(Trim::Messages(40));
        ctx.run().set_messages(kept).unwrap();
    }
    "page ".repeat(400)
}

fn reader(steps: usize, edits: bool) -> Agent {
    let call = || ScriptedReply::new().call("read", json!({ "edits": edits }));
    let model = (0..steps).fold(ScriptedModel::new(), |model, _| model.reply(call()));
    Agent::new("reader").model(model.text("Done.")).tools(tools![read]).max_steps(1000)
}

#[tokio::test]
async fn a_result_is_stored_once_however_often_the_history_is_trimmed() -> Result<()> {
    let trim = hook::on(|ctx: &Context, _: &mut BeforeModel| {
        ctx.run().trim_messages(Trim::Tokens(20_000));
        Ok(())
    });
    for agent in [reader(100, false).hook(trim), reader(100, true)] {
        let sessions = Sessions::in_memory();
        let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
        let run = agent.run(&ctx, "Read it all.").await?;
        assert!(
            run.messages().len() < 70 && &*run.messages().get(0).unwrap().text() == "Read it all."
        );
        assert_eq!(&sessions.history(ctx.session()).await?, run.messages());
        assert_eq!(kinds(&run.transcript()).iter().filter(|it| *it == "tool_end").count(), 100);
        let entries = sessions.store().load(ctx.session()).await?.entries;
        let facts = entries.iter().filter(|entry| Journal::checkpoint_line(entry).is_none());
        let stored: usize = facts.map(String::len).sum();
        assert!(stored < 100 * 3_500, "{stored}");
        assert!(entries.concat().len() - stored <= stored / 2, "checkpoints add at most half");
    }
    Ok(())
}

#[tokio::test]
async fn a_trim_keeps_the_task_beside_what_the_user_added() -> Result<()> {
    let run = reader(9, false).run(&Context::new(()), "The task.").max_steps(5).await?;
    let run = run.resume(&run.context(), [Message::user("Go on.")]).max_steps(9).await?;
    let trimmed = run.messages().trimmed(Trim::Tokens(100));
    assert_eq!(crate::obedient::said(&trimmed), ["The task.", "Go on."]);
    trimmed.validate()
}

#[derive(Default)]
struct Counting(InMemoryStore, AtomicUsize);

impl Store for Counting {
    fn load<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Journal>> {
        self.0.load(session)
    }

    fn commit<'a>(&'a self, session: &'a SessionId, commit: Commit) -> BoxFuture<'a, Result<u64>> {
        self.1.fetch_add(1, SeqCst);
        self.0.commit(session, commit)
    }

    fn list_sessions<'a>(
        &'a self,
        app: &'a str,
        user: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>>> {
        self.0.list_sessions(app, user)
    }

    fn delete_session<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<()>> {
        self.0.delete_session(session)
    }

    fn delete_user<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<()>> {
        self.0.delete_user(app, user)
    }

    fn get_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        self.0.get_state(owner, key)
    }

    fn list_state<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<(String, String)>>> {
        self.0.list_state(owner)
    }

    fn set_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        value: Option<&'a str>,
    ) -> BoxFuture<'a, Result<()>> {
        self.0.set_state(owner, key, value)
    }

    fn swap_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        expected: Option<&'a str>,
        new: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        self.0.swap_state(owner, key, expected, new)
    }
}

#[tokio::test]
async fn a_step_is_two_commits_and_the_lease_takes_none() -> Result<()> {
    let store = Arc::new(Counting::default());
    let ctx = Context::new(()).with_session(store.clone(), "app", "ann", "s");
    reader(10, false).run(&ctx, "Go.").await?;
    assert_eq!(store.1.load(SeqCst), 2 * 10 + 2);
    Ok(())
}
