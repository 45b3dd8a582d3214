//! Runs that are dropped, cancelled, or meet another writer.

use std::time::Duration;

use haversack::hook::{self, AfterModel, AfterStep};
use haversack::store::Commit;
use haversack::{CancelToken, Context, ErrorKind, Input, Outcome, Result};

use crate::obedient::{results, said};
use crate::shop::{Desk, Shop};

haversack_testkit::test_on!([memory, sqlite, postgres]: [] each_way: [
    field_case_10_a_dropped_run_leaves_a_session_that_goes_on,
    a_started_call_is_of_unknown_outcome_and_an_unstarted_one_runs,
    a_restored_response_moves_on_with_a_new_message,
    an_idempotent_call_runs_again,
    an_idempotent_call_that_is_left_behind_is_of_unknown_outcome,
    a_cancelled_run_is_stored_whole,
    field_case_19_of_two_runs_at_one_revision_the_second_is_a_conflict,
    a_second_writer_is_refused_for_as_long_as_a_tool_runs,
    a_dead_writer_blocks_only_until_its_lease_ends,
    a_run_does_not_bring_a_deleted_session_back,
    nor_does_a_first_turn,
]);

const UNKNOWN: &str = "outcome is unknown";

async fn field_case_10_a_dropped_run_leaves_a_session_that_goes_on(shop: &Shop<'_>) -> Result<()> {
    shop.interrupt("log, wait, ship").await;
    let run = shop.run("Carry on").await?;
    let [quick, never_returned, unstarted] = &results(run.messages().iter())[..] else {
        panic!("{:?}", run.messages())
    };
    assert_eq!((&**quick, &**unstarted), ("logged", "The call was cancelled."));
    assert!(never_returned.contains("cancelled") && never_returned.contains(UNKNOWN));
    assert_eq!((run.text(), shop.desk.done()), ("Noted.", vec!["logged".into(), "waited".into()]));
    Ok(())
}

async fn a_started_call_is_of_unknown_outcome_and_an_unstarted_one_runs(
    shop: &Shop<'_>,
) -> Result<()> {
    shop.interrupt("log, wait, ship").await;
    let run = shop.run(Input::none()).await?;
    assert!(results(run.messages().iter())[1].contains(UNKNOWN));
    assert_eq!(shop.desk.done(), ["logged", "waited", "shipped"]);
    Ok(())
}

async fn a_restored_response_moves_on_with_a_new_message(shop: &Shop<'_>) -> Result<()> {
    let fail =
        hook::on(
            |_: &Context<Desk>, step: &mut AfterStep| {
                if step.outputs().is_empty() { Ok(()) } else { Err("no tools today".into()) }
            },
        );
    shop.interrupt("wait, ship").await;
    let ctx = shop.context().await;
    let restored = shop.call(&ctx, Input::none()).hook(fail).restore().await?;
    let run = shop.way.finish(&ctx, restored.resume(&ctx, "Carry on")).await?;
    assert_eq!(results(run.messages().iter())[1], "The call was cancelled.");
    assert_eq!((run.text(), shop.desk.done()), ("Noted.", vec!["waited".into()]));
    Ok(())
}

async fn an_idempotent_call_runs_again(shop: &Shop<'_>) -> Result<()> {
    shop.interrupt("log, poll").await;
    shop.desk.open_door();
    assert_eq!(shop.run(Input::none()).await?.text(), "logged | polled");
    assert_eq!(shop.desk.done(), ["logged", "polled", "polled"]);
    Ok(())
}

async fn an_idempotent_call_that_is_left_behind_is_of_unknown_outcome(
    shop: &Shop<'_>,
) -> Result<()> {
    shop.interrupt("poll").await;
    assert!(results(shop.run("Carry on").await?.messages().iter())[0].contains(UNKNOWN));
    assert_eq!(shop.desk.done(), ["polled"]);
    Ok(())
}

async fn a_cancelled_run_is_stored_whole(shop: &Shop<'_>) -> Result<()> {
    let token = CancelToken::new();
    let (run, ()) =
        tokio::join!(shop.run_with("log, wait", |call| call.cancel_on(&token)), async {
            shop.desk.arrival().await;
            token.cancel();
        });
    let stored = shop.backend.open().await.history(&shop.id("ann", "s")).await?;
    assert_eq!(run?.outcome(), Some(&Outcome::Cancelled));
    stored.validate()?;
    let cut_short = "The call was cancelled after it had started. It may have taken effect.";
    assert_eq!(results(stored.iter()), ["logged", cut_short]);
    assert_eq!(shop.run("Carry on").await?.text(), "Noted.");
    Ok(())
}

async fn field_case_19_of_two_runs_at_one_revision_the_second_is_a_conflict(
    shop: &Shop<'_>,
) -> Result<()> {
    shop.run("count key=n").await?;
    let one = shop.context().await;
    let two = shop.context().await;
    let first = shop.call(&one, Input::none()).restore().await?;
    let second = shop.call(&two, Input::none()).restore().await?;
    let won = shop.way.finish(&one, first.resume(&one, "log")).await?;
    let lost = shop.way.finish(&two, second.resume(&two, "ship")).await.unwrap_err();
    assert_eq!((lost.kind(), shop.desk.done()), (ErrorKind::Conflict, vec!["logged".into()]));
    assert_eq!(&shop.backend.open().await.history(one.session()).await?, won.messages());
    Ok(())
}

async fn a_second_writer_is_refused_for_as_long_as_a_tool_runs(shop: &Shop<'_>) -> Result<()> {
    let ctx = shop.context().await;
    let (first, ()) = tokio::join!(shop.run_in(&ctx, "wait"), async {
        shop.desk.arrival().await;
        for input in [Input::from("log"), Input::none()] {
            assert_eq!(shop.run(input).await.unwrap_err().kind(), ErrorKind::Conflict);
        }
        shop.desk.open_door();
    });
    assert_eq!((first?.text(), shop.model.requests().len()), ("waited", 2));
    assert_eq!(said(shop.run("log").await?.messages()), ["wait", "log"]);
    Ok(())
}

async fn a_dead_writer_blocks_only_until_its_lease_ends(shop: &Shop<'_>) -> Result<()> {
    let sessions = shop.backend.open().await;
    let id = shop.id("ann", "s");
    let hold = async |lease| {
        let mut commit = Commit::new(sessions.store().load(&id).await?.revision, "dead");
        commit.lease = Some(lease);
        sessions.store().commit(&id, commit).await
    };
    hold(Duration::from_secs(3600)).await?;
    assert_eq!(shop.run("log").await.unwrap_err().kind(), ErrorKind::Conflict);
    hold(Duration::from_millis(10)).await?;
    tokio::time::sleep(Duration::from_millis(30)).await;
    assert_eq!(shop.run("log").await?.text(), "logged");
    Ok(())
}

async fn a_run_does_not_bring_a_deleted_session_back(shop: &Shop<'_>) -> Result<()> {
    let sessions = shop.backend.open().await;
    let id = shop.id("ann", "s");
    let (run, deleted) = tokio::join!(shop.run("wait, ship"), async {
        shop.desk.arrival().await;
        let deleted = sessions.delete_user(id.app(), "ann").await;
        shop.desk.open_door();
        deleted
    });
    deleted?;
    assert_eq!(run.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(sessions.list_all(id.app()).await?, []);
    assert_eq!(shop.desk.done(), ["waited"]);
    Ok(())
}

async fn nor_does_a_first_turn(shop: &Shop<'_>) -> Result<()> {
    let sessions = shop.backend.open().await;
    let id = shop.id("ann", "s");
    let eraser = sessions.clone();
    let erase = hook::on_async(move |ctx: Context<Desk>, event: AfterModel| {
        let sessions = eraser.clone();
        async move {
            sessions.delete_user(ctx.session().app(), "ann").await?;
            Ok(event)
        }
    });
    let error = shop.run_with("log", |call| call.hook(erase)).await.unwrap_err();
    assert_eq!((error.kind(), shop.desk.done().len()), (ErrorKind::Conflict, 0));
    assert_eq!(sessions.list_all(id.app()).await?, []);
    Ok(())
}

#[tokio::test]
async fn a_living_writer_renews_its_lease() -> Result<()> {
    let backend = haversack_testkit::backend::Backend::memory().await;
    let shop = Shop::new(&backend, crate::shop::Way::Agent);
    let sessions = backend.open().await.with_lease(Duration::from_secs(3));
    let ctx = shop.bind(&sessions, &shop.id("ann", "s"));
    let (first, second) = tokio::join!(shop.run_in(&ctx, "wait"), async {
        shop.desk.arrival().await;
        tokio::time::sleep(Duration::from_millis(4500)).await;
        let second = shop.run("log").await;
        shop.desk.open_door();
        second
    });
    assert_eq!((first?.text(), second.unwrap_err().kind()), ("waited", ErrorKind::Conflict));
    Ok(())
}
