//! What is read, counted in bytes.

use futures_util::TryStreamExt;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Decision, Input, Message, Model, Request, Result, Sessions};
use haversack_testkit::backend::Backend;
use haversack_testkit::test_on;
use serde_json::json;

use crate::chat::{BOUND, chat, clerk, context, lines, question, store};
use crate::counting::Counting;

test_on!([memory, sqlite, postgres]: [
    nothing_that_a_turn_needs_reads_an_old_session,
    a_long_turn_has_checkpoints_of_its_own,
    a_session_of_format_1_gets_one_on_its_next_turn,
]);

async fn nothing_that_a_turn_needs_reads_an_old_session(backend: &Backend) -> Result<()> {
    let counting = Counting::new(backend.open().await);
    let sessions = Sessions::new(counting.clone());
    let ctx = context(&sessions, "s");
    let id = ctx.session();
    for number in 0..250 {
        let read = counting.read_by(chat(&ctx, number..number + 1)).await;
        // One that makes a checkpoint reads twice.
        assert!(read < 2 * BOUND, "turn {number} read {read} bytes");
    }
    let (checkpoints, facts) = lines(&sessions, id).await?;
    let [checkpoints, facts] = [checkpoints, facts].map(|lines| lines.concat().len());
    assert!(facts > 6 * BOUND && checkpoints < facts / 2, "{checkpoints} beside {facts}");

    let cursor = sessions.recent_transcript(id, 1).await?.cursor;
    let waiting = clerk().run(&ctx, "pay rent").await?;
    let approval = Decision::approve(waiting.pending_approvals()[0].id());
    let follow = sessions.follow(id, Some(cursor)).until_idle().try_collect::<Vec<_>>();
    let reads = [
        ("status", counting.read_by(sessions.status(id)).await),
        ("follow", counting.read_by(follow).await),
        ("decide", counting.read_by(clerk().run(&ctx, approval)).await),
        ("send", counting.read_by(sessions.send(id, question(250))).await),
        ("stop", counting.read_by(sessions.stop(id)).await),
        ("go on", counting.read_by(clerk().run(&ctx, Input::none())).await),
        ("resend", counting.read_by(clerk().run(&ctx, question(248))).await),
        ("a page", counting.read_by(sessions.recent_transcript(id, 3)).await),
        ("rewind", counting.read_by(sessions.rewind(id, "m249")).await),
    ];
    for (what, read) in reads {
        assert!((1..2 * BOUND).contains(&read), "{what} read {read} bytes");
    }
    Ok(())
}

async fn a_long_turn_has_checkpoints_of_its_own(backend: &Backend) -> Result<()> {
    let counting = Counting::new(backend.open().await);
    let sessions = Sessions::new(counting.clone());
    let ctx = context(&sessions, "s");
    let page = json!({"name": "p"});
    let endless = move |_: &Request| ScriptedReply::new().call("read", page.clone());
    clerk().model(ScriptedModel::from_fn(endless)).run(&ctx, "Read on.").max_steps(150).await?;

    let (_, facts) = lines(&sessions, ctx.session()).await?;
    let read = counting.read_by(sessions.status(ctx.session())).await;
    assert!(read < facts.concat().len() / 2, "{read}");
    Ok(())
}

async fn a_session_of_format_1_gets_one_on_its_next_turn(backend: &Backend) -> Result<()> {
    let counting = Counting::new(backend.open().await);
    let sessions = Sessions::new(counting.clone());
    let ctx = context(&sessions, "s");
    let turn = |number| {
        let asked = Message::user(format!("Question {number} {}", "x".repeat(1000)));
        let step = json!({"messages": [asked, Message::assistant("Yes.")], "outcome": null});
        json!({"version": 1, "entry": {"step": step}}).to_string()
    };
    store(&sessions, ctx.session(), (0..1000).map(turn).collect()).await?;
    let before = sessions.transcript(ctx.session()).await?.events;

    // Compaction alone makes its state small.
    let model = ScriptedModel::from_fn(|_: &Request| ScriptedReply::new().text("Yes."));
    let agent = Agent::new("clerk").model(Model::from(model).context_window(100_000));
    assert!(counting.read_by(agent.run(&ctx, "Still there?")).await > 3 * BOUND);
    assert!(counting.read_by(agent.run(&ctx, "And now?")).await < BOUND);
    assert_eq!(sessions.history(ctx.session()).await?.len(), 2004);
    assert!(sessions.transcript(ctx.session()).await?.events.starts_with(&before));
    assert_eq!(crate::pages::paged(&sessions, ctx.session(), 300).await?[..before.len()], before);
    Ok(())
}
