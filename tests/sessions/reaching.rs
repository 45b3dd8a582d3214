//! Sending to a run, stopping it, asking after it, and shutting its process down.

use std::time::Duration;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Error, ErrorKind, Event, Input, Message, Outcome, Result, SessionStatus};
use haversack_testkit::backend::Backend;
use haversack_testkit::property::seeded;
use rand::RngExt as _;

use crate::obedient::{results, said};
use crate::shop::{Shop, Way, approval};
use crate::talker::{self, Talker, start_worker, wait_for};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    a_message_reaches_the_next_request,
    a_message_waits_behind_an_approval_and_for_a_run,
    a_stop_reaches_a_run_and_no_later_one,
    a_stop_ends_a_turn_that_waits,
    a_failure_is_the_status,
    a_shutdown_leaves_the_run_to_another,
    a_known_id_is_spawned_once,
]);

mod processes {
    use super::*;

    haversack_testkit::test_on!([sqlite, postgres]: [
        a_stop_reaches_another_process,
        a_message_that_races_with_the_end_is_neither_lost_nor_doubled,
    ]);
}

async fn a_message_reaches_the_next_request(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let elsewhere = backend.open().await;
    let id = shop.id("ann", "s");
    let run = shop.call(&shop.context().await, "wait; log").spawn().await?;
    shop.desk.arrival().await;
    for text in ["Also this", "And that", "And that"] {
        let status = elsewhere.send(&id, Message::user(text).with_id(text)).await?;
        assert_eq!(status, SessionStatus::Running);
    }
    shop.desk.open_door();
    assert_eq!(run.await?.text(), "Noted.");
    assert_eq!(said(&shop.model.requests()[1].history), ["wait; log", "Also this", "And that"]);
    assert_eq!(elsewhere.status(&id).await?, SessionStatus::Idle);
    assert_eq!(
        elsewhere.send(&id, Message::assistant("No")).await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    Ok(())
}

async fn a_message_waits_behind_an_approval_and_for_a_run(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let sessions = backend.open().await;
    let id = shop.id("ann", "s");
    let paused = shop.run("refund amount=1").await?;
    let status = sessions.send(&id, Message::user("First")).await?;
    assert!(
        matches!(status, SessionStatus::Waiting { approvals, .. } if approvals == paused.pending_approvals())
    );
    assert_eq!(sessions.interrupted(id.app()).await?, []);
    assert_eq!(shop.run(approval(&paused)).await?.text(), "Noted.");

    assert_eq!(sessions.send(&id, Message::user("Second")).await?, SessionStatus::Interrupted);
    assert_eq!(sessions.interrupted(id.app()).await?, std::slice::from_ref(&id));
    assert_eq!(serde_json::json!(sessions.transcript(&id).await?.unread)[0]["text"], "Second");
    assert!(shop.context().await.state().entries().await?.is_empty());
    shop.run(Input::none()).await?;
    sessions.send(&id, Message::user("Third")).await?;
    let run = shop.run("Fourth").await?;
    assert_eq!(said(run.messages())[1..], ["First", "Second", "Third", "Fourth"]);
    Ok(())
}

async fn a_stop_reaches_a_run_and_no_later_one(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let elsewhere = backend.open().await;
    let id = shop.id("ann", "s");
    let (run, stopped) = tokio::join!(shop.run("wait"), async {
        shop.desk.arrival().await;
        elsewhere.stop(&id).await
    });
    assert_eq!((run?.outcome(), stopped?), (Some(&Outcome::Cancelled), true));
    assert!(!elsewhere.stop(&id).await?);
    assert_eq!(shop.run(Input::none()).await?.outcome(), Some(&Outcome::Finished));
    Ok(())
}

async fn a_stop_ends_a_turn_that_waits(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let sessions = backend.open().await;
    let id = shop.id("ann", "s");
    let paused = shop.run("log, refund amount=1").await?;
    assert!(sessions.stop(&id).await?);
    assert_eq!(sessions.status(&id).await?, SessionStatus::Idle);
    assert_eq!(shop.run(approval(&paused)).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(
        results(shop.run("Hello").await?.messages().iter()),
        ["logged", "The call was cancelled."]
    );
    Ok(())
}

async fn a_failure_is_the_status(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let sessions = backend.open().await;
    let id = shop.id("ann", "s");
    let down = ScriptedModel::new()
        .reply(ScriptedReply::new().error(Error::new(ErrorKind::Server, "down")));
    let run = shop.call(&shop.context().await, "Hello").model(down).spawn().await?;
    assert_eq!(run.await.unwrap_err().kind(), ErrorKind::Server);
    let status = serde_json::json!(sessions.status(&id).await?);
    assert_eq!(
        [&status["kind"], &status["error"], &status["message"]],
        ["failed", "Server", "down"]
    );
    assert_eq!(sessions.interrupted(id.app()).await?, []);
    Ok(())
}

async fn a_shutdown_leaves_the_run_to_another(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let leaving = backend.open().await;
    let id = shop.id("ann", "s");
    let ctx = shop.bind(&leaving, &id);
    let run = shop.call(&ctx, "wait, ship; log").spawn().await?;
    shop.desk.arrival().await;
    tokio::join!(biased; leaving.shut_down(), async { shop.desk.open_door() });
    assert_eq!((run.await?.outcome(), shop.desk.done()), (None, vec!["waited".into()]));
    assert_eq!(
        shop.call(&ctx, Input::none()).spawn().await.unwrap_err().kind(),
        ErrorKind::Conflict
    );

    assert_eq!(backend.open().await.interrupted(id.app()).await?, [id]);
    let run = shop.run(Input::none()).await?;
    assert_eq!(results(run.messages().iter()), ["waited", "shipped", "logged"]);
    Ok(())
}

async fn a_known_id_is_spawned_once(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let spawn = async |id| {
        shop.call(&shop.context().await, Message::user("wait").with_id(id)).spawn().await
    };
    let first = spawn("a").await?;
    shop.desk.arrival().await;
    let second = spawn("a").await?;
    assert_eq!(spawn("b").await.unwrap_err().kind(), ErrorKind::Conflict);
    shop.desk.open_door();
    assert_eq!([first.await?.text(), second.await?.text()], ["waited"; 2]);
    assert_eq!(shop.desk.done().len(), 1);
    Ok(())
}

async fn a_stop_reaches_another_process(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let mut worker = start_worker(backend, 2, true, Some("Hello"));
    let mut follower = sessions.follow(&talker::id(), None);
    while !matches!(follower.next_event().await.unwrap()?.event, Event::Text { .. }) {}
    assert!(sessions.stop(&talker::id()).await?);
    assert_eq!(tokio::task::block_in_place(|| worker.listen()), "cancelled");
    assert!(sessions.history(&talker::id()).await?.last().unwrap().text().starts_with("wörd0"));
    Ok(())
}

async fn a_message_that_races_with_the_end_is_neither_lost_nor_doubled(
    backend: &Backend,
) -> Result<()> {
    let sessions = backend.open().await;
    let id = talker::id();
    let agent = talker::agent(Talker { words: 1, hangs: false });
    let mut random = seeded(1);
    let mut sent = vec!["Hello".to_owned()];
    let _worker = start_worker(backend, 1, false, Some("Hello"));
    for number in 0..40 {
        sent.push(format!("Message {number}"));
        if sessions.send(&id, Message::user(&*sent[number + 1])).await?
            == SessionStatus::Interrupted
        {
            let spawned = agent.run(&talker::context(&sessions), Input::none()).spawn().await;
            assert!(spawned.is_ok() || spawned.unwrap_err().kind() == ErrorKind::Conflict);
        }
        tokio::time::sleep(Duration::from_millis(random.random_range(0..40))).await;
    }
    wait_for(&sessions, &talker::id(), &SessionStatus::Idle).await;
    let history = sessions.history(&id).await?;
    assert_eq!(
        (said(&history), history.last().unwrap().role()),
        (sent, haversack::Role::Assistant)
    );
    Ok(())
}
