//! Following a run that has outlived its request.

use futures_util::{StreamExt, TryStreamExt};
use haversack::hook::{self, AfterModel, UserMessage};
use haversack::{
    Context, ErrorKind, Event, EventCursor, Follower, Result, SessionStatus, Sessions,
};
use haversack_testkit::backend::Backend;
use haversack_testkit::property::seeded;
use rand::RngExt as _;

use crate::talker::{Talker, agent, context, drawn, id, start_worker, wait_for};
use crate::turns::kinds;

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    followers_beside_the_run_get_the_same_however_often_they_leave,
    a_deleted_session_ends_its_followers,
]);

mod processes {
    use super::*;

    haversack_testkit::test_on!([sqlite, postgres]: [
        followers_elsewhere_get_the_same_however_often_they_leave,
        another_worker_finishes_and_the_half_reply_is_discarded,
    ]);
}

async fn all(follower: Follower) -> Result<Vec<Event>> {
    follower.until_idle().map_ok(|followed| followed.event).try_collect().await
}

/// Leaves after every few events, and joins again through any of `instances`.
async fn restless(instances: &[Sessions], seed: u64) -> Result<Vec<Event>> {
    let mut random = seeded(seed);
    let mut events = Vec::new();
    let mut cursor = None::<String>;
    loop {
        let after = cursor.as_deref().map(str::parse).transpose()?;
        let follower =
            instances[random.random_range(0..instances.len())].follow(&id(), after).until_idle();
        let some: Vec<_> = follower.take(1 + random.random_range(0..3)).try_collect().await?;
        let Some(last) = some.last() else { return Ok(events) };
        cursor = Some(last.cursor.to_string());
        events.extend(some.into_iter().map(|followed| followed.event));
    }
}

async fn check_followers(instances: &[Sessions]) -> Result<Vec<Event>> {
    let leavers = futures_util::future::try_join_all((0..4).map(|seed| restless(instances, seed)));
    let (steady, leavers) = tokio::try_join!(all(instances[0].follow(&id(), None)), leavers)?;
    let transcript = instances[0].transcript(&id()).await?;
    assert_eq!(transcript.status, SessionStatus::Idle);
    assert!(kinds(&transcript.events).contains(&"custom".into()));
    for events in leavers.iter().chain([&steady]) {
        assert_eq!(drawn(events), drawn(&transcript.events));
        assert!(!kinds(events).contains(&"reply_cut".into()), "nothing came twice");
    }
    assert_eq!(all(instances[0].follow(&id(), Some(transcript.cursor))).await?, []);
    let left = instances[0].store().list_state(haversack::store::Owner::Session(&id())).await?;
    assert_eq!(left, [], "the batches go with their reply");
    Ok(steady)
}

async fn followers_beside_the_run_get_the_same_however_often_they_leave(
    backend: &Backend,
) -> Result<()> {
    let instances = [backend.open().await, backend.open().await];
    let talker = agent(Talker { words: 50, hangs: false });
    drop(talker.run(&context(&instances[0]), "call").spawn().await?);
    assert_eq!(instances[1].status(&id()).await?, SessionStatus::Running);
    let steady = check_followers(&instances).await?;
    assert!(kinds(&steady).iter().filter(|kind| *kind == "text").count() > 2, "it came in pieces");
    Ok(())
}

async fn followers_elsewhere_get_the_same_however_often_they_leave(
    backend: &Backend,
) -> Result<()> {
    let instances = [backend.open().await, backend.open().await];
    let _worker = start_worker(backend, 80, false, Some("call"));
    check_followers(&instances).await.map(drop)
}

async fn another_worker_finishes_and_the_half_reply_is_discarded(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let worker = start_worker(backend, 9, true, Some("Hello"));
    let mut follower = sessions.follow(&id(), None);
    let mut events = Vec::new();
    let mut cursor = EventCursor::default();
    while !matches!(events.last(), Some(Event::Text { .. })) {
        let followed = follower.next_event().await.unwrap()?;
        events.push(followed.event);
        cursor = followed.cursor;
    }
    worker.kill();
    wait_for(&sessions, &id(), &SessionStatus::Interrupted).await;
    assert_eq!(sessions.interrupted("app").await?, [id()]);

    let mut worker = start_worker(backend, 3, false, None);
    assert_eq!(tokio::task::block_in_place(|| worker.listen()), "finished");
    let rejoined = [events.clone(), all(sessions.follow(&id(), Some(cursor))).await?].concat();
    while !matches!(events.last(), Some(Event::Outcome { .. })) {
        events.push(follower.next_event().await.unwrap()?.event);
    }
    let transcript = sessions.transcript(&id()).await?.events;
    for events in [events, rejoined] {
        assert_eq!(kinds(&events).iter().filter(|kind| *kind == "reply_cut").count(), 1);
        assert_eq!(drawn(&events), drawn(&transcript));
    }
    assert_eq!(sessions.interrupted("app").await?, []);
    assert_eq!(sessions.store().list_state(haversack::store::Owner::Session(&id())).await?, []);
    Ok(())
}

async fn a_deleted_session_ends_its_followers(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    agent(Talker { words: 1, hangs: false }).run(&context(&sessions), "Hello").await?;
    let mut follower = sessions.follow(&id(), None);
    let first = follower.next_event().await.unwrap()?;
    sessions.delete(&id()).await?;
    for follower in [follower, sessions.follow(&id(), Some(first.cursor))] {
        assert_eq!(follower.try_collect::<Vec<_>>().await.unwrap_err().kind(), ErrorKind::NotFound);
    }
    Ok(())
}

#[tokio::test]
async fn text_that_a_hook_rewrites_is_discarded_and_a_rejection_is_told() -> Result<()> {
    let redact = hook::on(|_: &Context, after: &mut AfterModel| {
        after.set_text("Redacted.");
        Ok(())
    });
    let guard = hook::on(|_: &Context, user: &mut UserMessage| {
        if &*user.message.text() == "Rude" {
            user.reject("No.");
        }
        Ok(())
    });
    let agent = agent(Talker { words: 9, hangs: false }).hook(redact).hook(guard);
    let ctx = context(&Sessions::in_memory());
    let events = all(agent.run(&ctx, "Hello").spawn().await?.follow()).await?;
    assert_eq!(drawn(&events)[1]["text"], "Redacted.", "with no thought before it");
    let events = all(agent.run(&ctx, "Rude").spawn().await?.follow()).await?;
    assert_eq!(kinds(&events), ["message_rejected"]);
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_followed_is_an_error() {
    for text in ["", "1", "1.", "g.0", "1.2.3", "ffffffffffffffffff.0", &"1.".repeat(9_999)] {
        assert_eq!(text.parse::<EventCursor>().unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    let unbound = agent(Talker { words: 1, hangs: false }).run(&Context::new(()), "Hello");
    assert_eq!(unbound.spawn().await.unwrap_err().kind(), ErrorKind::InvalidInput);
}
