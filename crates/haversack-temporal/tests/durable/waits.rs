//! Approvals, results from outside, and their deadlines.

use haversack::{Decision, ErrorKind, Input, Result, SessionStatus};

use crate::rig::{Rig, beside, id, on_temporal, until};

on_temporal![
    a_sub_agents_approval_comes_after_every_worker_is_replaced,
    a_run_that_waits_holds_no_worker_and_its_deadline_is_a_timer,
];

async fn a_sub_agents_approval_comes_after_every_worker_is_replaced(rig: &mut Rig) -> Result<()> {
    let mut workers = [rig.worker_process(100), rig.worker_process(100)];
    let waiting = rig.start("approved", "billing").await?.await?;
    let [call] = waiting.pending_approvals() else { panic!("{waiting:?}") };
    assert_eq!(call.name(), "refund");
    let workflow = rig.workflow("approved", None).await;
    let events = async || workflow.fetch_history(Default::default()).into_events().await.unwrap();
    until(async || format!("{:?}", events().await).contains("TimerStarted")).await;

    for worker in &mut workers {
        worker.kill().await.unwrap();
    }
    let successor = rig.worker_process(100);
    let approve = async || rig.temporal.resume(&id("approved"), Decision::approve(call.id())).await;
    let turn = approve().await?;
    assert_eq!(approve().await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(turn.await?.text(), "Refunded for acme.");
    assert_eq!(rig.effects(), [(successor.id().unwrap(), "approved refund".into())]);
    assert_eq!(rig.history("approved", None).await.count("TimerCanceled"), 1);
    Ok(())
}

async fn a_run_that_waits_holds_no_worker_and_its_deadline_is_a_timer(rig: &mut Rig) -> Result<()> {
    beside(rig.worker().max_concurrent_turns(1), async {
        let waiting = rig.start("stock", "stock").await?.await?;
        assert!(matches!(rig.sessions.status(&id("stock")).await?, SessionStatus::Waiting { .. }));

        rig.start("overdue", "courier").await?;
        assert_eq!(rig.history("overdue", None).await.count("TimerFired"), 1);
        let ended = rig.temporal.resume(&id("overdue"), Input::none()).await?.await?;
        assert!(ended.text().contains("No result came in time"), "{}", ended.text());

        let call = waiting.pending_results()[0].id();
        let unfit = rig.temporal.resume(&id("stock"), Decision::result(call, "many")).await;
        assert_eq!(unfit.unwrap_err().kind(), ErrorKind::InvalidInput);
        let turn = rig.temporal.resume(&id("stock"), Decision::result(call, 12)).await?;
        assert_eq!(turn.await?.text(), "12");
        Ok(())
    })
    .await
}
