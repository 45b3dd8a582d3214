//! A turn on Temporal is a turn like any other.

use futures::TryStreamExt;
use haversack::{ErrorKind, Event, Message, Outcome, Result, SessionStatus, Sessions};
use haversack_temporal::Temporal;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::rig::{Rig, beside, id, on_temporal, seed, until};
use crate::server::free_port;
use crate::shop::SECRET;

on_temporal![
    five_hundred_steps_leave_a_small_history_without_any_data,
    a_long_workflow_continues_as_new,
    a_turn_is_followed_sent_to_and_stopped,
];

#[derive(Deserialize, JsonSchema)]
struct Packed {
    boxes: usize,
}

#[tokio::test]
async fn without_a_server_the_error_says_how_to_start_one() {
    let address = format!("127.0.0.1:{}", free_port());
    let error = Temporal::<()>::connect_to(&address, &Sessions::in_memory(), "shop", "desk").await;
    let error = error.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Connection);
    assert!(error.message().contains(&address), "{error}");
    assert!(error.message().contains("temporal server start-dev"), "{error}");
}

async fn five_hundred_steps_leave_a_small_history_without_any_data(rig: &mut Rig) -> Result<()> {
    let clerk = rig.clerk.clone().format::<Packed>();
    let history = beside(rig.bare_worker().agent(clerk.clone()), async {
        let order = format!("pack 500 0 {SECRET}");
        let turn = rig.temporal.start(&clerk, &id("long"), &seed(), order).await?;
        assert_eq!(turn.await?.parse()?.boxes, 500);
        Ok(rig.history("long", None).await)
    });
    let history = history.await?;
    println!("500 steps: {} bytes of history", history.bytes);
    assert_eq!(rig.effects().len(), 500);
    assert!(history.count("ActivityTaskCompleted") >= 26, "all are in this one history");
    assert!(history.bytes < 1_000_000, "{}", history.bytes);

    assert!(history.holds(r#""user":"ann""#) && history.holds(r#""more""#), "payloads are read");
    for data in [SECRET, "pack", "Packed", "boxes", "acme"] {
        assert!(!history.holds(data), "{data}");
    }
    Ok(())
}

async fn a_long_workflow_continues_as_new(rig: &mut Rig) -> Result<()> {
    beside(rig.worker().requests_per_activity(1), async {
        assert_eq!(rig.start("continued", "pack 50 0").await?.await?.text(), r#"{"boxes":50}"#);
        let last = rig.history("continued", None).await;
        let first = rig.history("continued", Some(last.first_run_id.clone())).await;
        assert_eq!(first.count("WorkflowExecutionContinuedAsNew"), 1);
        assert_eq!(last.count("WorkflowExecutionCompleted"), 1);

        // The session outlives its workflows.
        let later = rig.start("continued", "pack 1 0").await?.await?;
        assert_eq!(later.messages().len(), 102 + 4);
        Ok(())
    })
    .await
}

async fn a_turn_is_followed_sent_to_and_stopped(rig: &mut Rig) -> Result<()> {
    let _worker = rig.worker_process(100);
    let is_packing = |name: &'static str| {
        let rig = &*rig;
        until(async move || rig.effects().iter().any(|(_, what)| what.starts_with(name)))
    };

    let turn = rig.start("sent", "pack 999 20").await?;
    let events = tokio::spawn(turn.follow().try_collect::<Vec<_>>());
    is_packing("sent pack 25").await;
    let status = rig.sessions.send(&id("sent"), Message::user("pack 0 0")).await?;
    assert_eq!(status, SessionStatus::Running);
    assert_eq!(turn.await?.text(), r#"{"boxes":0}"#);
    let events: Vec<Event> = events.await.unwrap()?.into_iter().map(|it| it.event).collect();
    assert_eq!(events, rig.sessions.transcript(&id("sent")).await?.events);

    let turn = rig.start("stopped", "pack 1 600000").await?;
    is_packing("stopped").await;
    assert!(rig.sessions.stop(&id("stopped")).await?);
    assert_eq!(turn.await?.outcome(), Some(&Outcome::Cancelled));

    let turn = rig.start("cancelled", "pack 1 600000").await?;
    is_packing("cancelled").await;
    rig.workflow("cancelled", None).await.cancel(Default::default()).await.unwrap();
    assert_eq!(turn.await?.outcome(), Some(&Outcome::Cancelled));
    assert_eq!(rig.history("cancelled", None).await.count("WorkflowExecutionCanceled"), 1);

    rig.start("erased", "pack 999 20").await?;
    is_packing("erased").await;
    rig.sessions.delete(&id("erased")).await?;
    rig.history("erased", None).await;
    assert!(rig.sessions.export(&id("erased")).await.is_err());
    assert_eq!(rig.sessions.assignment(&id("erased")).await?, None);
    until(async || rig.sessions.submitted("shop").await.unwrap().is_empty()).await;
    Ok(())
}
