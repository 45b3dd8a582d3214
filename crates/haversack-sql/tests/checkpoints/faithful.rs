//! Checkpoints change nothing but the cost.

use futures_util::{StreamExt, TryStreamExt};
use haversack::store::Journal;
use haversack::{Decision, ErrorKind, Event, Followed, Input, Result, Sessions};
use haversack_testkit::backend::Backend;
use haversack_testkit::property::{Pick as _, seeded};
use haversack_testkit::test_on;
use rand::RngExt as _;
use serde_json::{Value, json};

use crate::chat::{chat, clerk, context, lines, question, questions, store, twin};
use crate::pages::paged;

test_on!([memory, sqlite, postgres]: [
    a_fork_has_the_checkpoints_before_its_point,
    a_follower_goes_on_from_any_cursor,
    an_export_has_every_fact_and_an_erasure_leaves_none,
]);

#[tokio::test]
async fn a_session_reads_as_it_would_without_them() -> Result<()> {
    for seed in 0..3 {
        let mut random = seeded(seed);
        let sessions = Sessions::in_memory();
        let ctx = context(&sessions, "s");
        let id = ctx.session();
        let mut standing = Vec::new();
        for round in 0..8 {
            let turns = round * 100..round * 100 + 5 + random.random_range(0..30);
            chat(&ctx, turns.clone()).await?;
            standing.extend(turns);

            let known = random.pick(&standing);
            let again = clerk().run(&ctx, question(known)).await?;
            assert_eq!(again.text(), format!("Done: p{known}"), "seed {seed}");

            if random.random_bool(0.5) {
                let undone = standing.split_off(1 + random.random_range(0..standing.len() - 1));
                let [first, last] = [undone[0], undone[undone.len() - 1]].map(|n| format!("m{n}"));
                assert_eq!(sessions.rewind(id, &first).await?.calls.len(), undone.len());
                let page = format!("p{}", standing[standing.len() - 1]);
                assert_eq!(ctx.state().get::<String>("page").await?, Some(page), "seed {seed}");
                let twice = sessions.rewind(id, &last).await;
                assert_eq!(twice.unwrap_err().kind(), ErrorKind::NotFound, "seed {seed}");
            }

            let twin = twin(&sessions, id).await?;
            let plain = twin.transcript(id).await?;
            let expected: Vec<_> = standing.iter().map(|number| format!("m{number}")).collect();
            assert_eq!(questions(&plain.events), expected, "seed {seed}");
            assert_eq!(
                paged(&sessions, id, 1 + random.random_range(0..9)).await?,
                plain.events,
                "seed {seed}"
            );
            assert_eq!(sessions.status(id).await?, plain.status);
            assert_eq!(sessions.history(id).await?, twin.history(id).await?);
            let restored = clerk().run(&ctx, Input::none()).restore().await?;
            let folded = clerk().run(&context(&twin, "s"), Input::none()).restore().await?;
            assert_eq!(json!(restored.messages()), json!(folded.messages()), "seed {seed}");
            assert_eq!(restored.total_usage(), folded.total_usage(), "seed {seed}");
        }
        assert!(lines(&sessions, id).await?.0.len() > 3);
    }
    Ok(())
}

#[tokio::test]
async fn one_that_cannot_be_read_is_passed_over() -> Result<()> {
    let sessions = Sessions::in_memory();
    let ctx = context(&sessions, "s");
    chat(&ctx, 0..30).await?;
    let waiting = clerk().run(&ctx, "pay rent").await?;
    let mut entries = sessions.store().load(ctx.session()).await?.entries;
    let last = entries.iter().rposition(|it| Journal::checkpoint_line(it).is_some()).unwrap();
    entries[last].truncate(100);

    let damaged = Sessions::in_memory();
    store(&damaged, ctx.session(), entries).await?;
    let approval = Decision::approve(waiting.pending_approvals()[0].id());
    assert_eq!(clerk().run(&context(&damaged, "s"), approval).await?.text(), "Done: Paid");
    let newest = damaged.store().load_part(ctx.session(), usize::MAX, usize::MAX).await?;
    assert!(newest.first_line > last, "it gets a new one");
    Ok(())
}

async fn a_fork_has_the_checkpoints_before_its_point(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let ctx = context(&sessions, "s");
    chat(&ctx, 0..70).await?;
    let fork = sessions.fork_before(ctx.session(), "fork", "m50").await?;

    let whole = sessions.store().load(&fork).await?.entries;
    assert!(!whole.concat().contains("p50") && lines(&sessions, &fork).await?.0.len() > 1);
    let newest = sessions.store().load_part(&fork, usize::MAX, usize::MAX).await?;
    assert!(newest.first_line > 0 && newest.entries == whole[newest.first_line..]);

    chat(&context(&sessions, "fork"), 100..101).await?;
    let events = paged(&sessions, &fork, 7).await?;
    let expected: Vec<_> = (0..50).chain([100]).map(|number| format!("m{number}")).collect();
    assert_eq!(questions(&events), expected);
    Ok(())
}

async fn a_follower_goes_on_from_any_cursor(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let ctx = context(&sessions, "s");
    chat(&ctx, 0..50).await?;
    let follow = |after| sessions.follow(ctx.session(), after).until_idle();
    let all: Vec<Followed> = follow(None).try_collect().await?;
    let events: Vec<Event> = all.iter().map(|followed| followed.event.clone()).collect();
    assert_eq!(events, sessions.transcript(ctx.session()).await?.events);

    // Each finds the reader of one that began later.
    let mut later = Vec::new();
    for at in (0..all.len() - 1).rev().step_by(37) {
        let mut follower = follow(Some(all[at].cursor.clone()));
        assert_eq!((&mut follower).take(1).try_collect::<Vec<_>>().await?, all[at + 1..at + 2]);
        later.push((at + 2, follower));
    }
    for (at, follower) in later {
        assert_eq!(follower.try_collect::<Vec<_>>().await?, all[at..]);
    }
    Ok(())
}

async fn an_export_has_every_fact_and_an_erasure_leaves_none(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let ctx = context(&sessions, "s");
    chat(&ctx, 0..30).await?;
    let (checkpoints, facts) = lines(&sessions, ctx.session()).await?;
    let facts: Value = facts.iter().map(|it| it.parse::<Value>().unwrap()).collect();
    assert!(!checkpoints.is_empty());
    assert_eq!(sessions.export(ctx.session()).await?["journal"], facts);

    sessions.delete_user("app", "ann").await?;
    if !backend.url.is_empty() {
        assert_eq!(backend.tables_with_rows().await, [""; 0]);
    }
    assert_eq!(clerk().run(&ctx, question(3)).await?.messages().len(), 4);
    Ok(())
}
