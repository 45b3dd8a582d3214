//! Messages and stops that come just as a turn ends.

use haversack::hook::{AfterModel, Hook, HookResult, RunEnd, UserMessage};
use haversack::{Context, Event, Input, Message, Outcome, Result, SessionStatus, hook};
use haversack_testkit::backend::Backend;

use crate::obedient::said;
use crate::shop::{Desk, Shop, Way};
use crate::talker::wait_for;

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    a_sent_message_that_is_then_run_is_stored_once,
    a_rejected_message_leaves_those_that_were_sent,
    a_follower_sees_the_turn_of_a_message_sent_during_the_last_reply,
    a_message_sent_to_a_run_that_fails_has_its_turn,
    a_stop_as_a_turn_ends_spares_the_next,
    a_stop_as_a_turn_comes_to_wait_ends_it,
]);

struct HoldReply;

impl Hook<Desk> for HoldReply {
    async fn after_model(&self, ctx: &Context<Desk>, _: &mut AfterModel) -> HookResult {
        ctx.deps.wait("replied").await;
        Ok(())
    }
}

struct HoldEnd;

impl Hook<Desk> for HoldEnd {
    async fn run_end(&self, ctx: &Context<Desk>, _: &mut RunEnd) -> HookResult {
        ctx.deps.wait("ended").await;
        Ok(())
    }
}

async fn a_sent_message_that_is_then_run_is_stored_once(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let sessions = backend.open().await;
    let id = shop.id("ann", "s");
    let message = Message::user("Hello").with_id("a");
    sessions.send(&id, message.clone()).await?;
    assert_eq!(said(shop.run(message).await?.messages()), ["Hello"]);
    assert_eq!(sessions.status(&id).await?, SessionStatus::Idle);
    Ok(())
}

async fn a_rejected_message_leaves_those_that_were_sent(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let sessions = backend.open().await;
    let id = shop.id("ann", "s");
    sessions.send(&id, Message::user("Hello")).await?;
    let guard = hook::on(|_: &Context<Desk>, event: &mut UserMessage| {
        if event.message.text() == "Rude" {
            event.reject("No.");
        }
        Ok(())
    });
    let run = shop.call(&shop.context().await, "Rude").hook(guard).await?;
    assert!(matches!(run.outcome(), Some(Outcome::Rejected { .. })));
    assert_eq!(sessions.interrupted(id.app()).await?, [id]);
    assert_eq!(said(shop.run(Input::none()).await?.messages()), ["Hello"]);
    Ok(())
}

async fn a_follower_sees_the_turn_of_a_message_sent_during_the_last_reply(
    backend: &Backend,
) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let elsewhere = backend.open().await;
    let id = shop.id("ann", "s");
    let run = shop.call(&shop.context().await, "Hello").hook(HoldReply).spawn().await?;
    let mut follower = run.follow();
    follower.next_event().await.unwrap()?;
    shop.desk.arrival().await;
    elsewhere.send(&id, Message::user("And this")).await?;
    shop.desk.open_door();
    let mut outcomes = 0;
    while let Some(followed) = follower.next_event().await {
        outcomes += usize::from(matches!(followed?.event, Event::Outcome { .. }));
    }
    assert_eq!((outcomes, elsewhere.status(&id).await?), (2, SessionStatus::Idle));
    Ok(())
}

async fn a_message_sent_to_a_run_that_fails_has_its_turn(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let elsewhere = backend.open().await;
    let id = shop.id("ann", "s");
    let fail_once = hook::on(
        |ctx: &Context<Desk>, _: &mut AfterModel| {
            if ctx.deps.done().len() == 1 { Err("down".into()) } else { Ok(()) }
        },
    );
    let call = shop.call(&shop.context().await, "Hello").hook(HoldReply).hook(fail_once);
    let run = call.spawn().await?;
    shop.desk.arrival().await;
    assert_eq!(elsewhere.send(&id, Message::user("And this")).await?, SessionStatus::Running);
    shop.desk.open_door();
    run.await.unwrap_err();
    wait_for(&elsewhere, &id, &SessionStatus::Idle).await;
    let history = elsewhere.history(&id).await?;
    assert_eq!(said(&history).last().unwrap(), "And this");
    assert_eq!(history.last().unwrap().text(), "Noted.");
    Ok(())
}

async fn a_stop_as_a_turn_ends_spares_the_next(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let elsewhere = backend.open().await;
    let id = shop.id("ann", "s");
    let run = shop.call(&shop.context().await, "Hello").hook(HoldEnd).spawn().await?;
    shop.desk.arrival().await;
    elsewhere.stop(&id).await?;
    shop.desk.open_door();
    run.await?;
    elsewhere.send(&id, Message::user("Next")).await?;
    // The spawned task may still be looking for messages, and then takes this one.
    let _ = shop.run(Input::none()).await;
    wait_for(&elsewhere, &id, &SessionStatus::Idle).await;
    let history = elsewhere.history(&id).await?;
    assert_eq!((said(&history).len(), &*history.last().unwrap().text()), (2, "Noted."));
    Ok(())
}

async fn a_stop_as_a_turn_comes_to_wait_ends_it(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let elsewhere = backend.open().await;
    let id = shop.id("ann", "s");
    let run = shop.call(&shop.context().await, "refund amount=1").hook(HoldEnd).spawn().await?;
    shop.desk.arrival().await;
    assert!(elsewhere.stop(&id).await?);
    shop.desk.open_door();
    run.await?;
    assert_eq!(elsewhere.status(&id).await?, SessionStatus::Idle);
    Ok(())
}
