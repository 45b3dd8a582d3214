//! Workers and servers that die, or are replaced.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::try_join_all;
use haversack::{Decision, Message, Response, Result};
use haversack_testkit::property::samples;

use crate::rig::{Rig, beside, id, on_temporal, until};

on_temporal![
    fifty_kills_repeat_no_effect_and_lose_no_turn,
    a_restart_of_the_server_loses_nothing,
    a_worker_that_shuts_down_finishes_its_tool_and_leaves_the_rest,
];

/// Checks that the turn has ended, and that each box which it knows of was packed. Gives how many of
/// its calls were cut off.
fn check_packed(rig: &Rig, name: &str, response: &Response) -> usize {
    let effects: Vec<_> = rig.effects().into_iter().map(|(_, what)| what).collect();
    let distinct: HashSet<_> = effects.iter().collect();
    assert_eq!(distinct.len(), effects.len(), "an effect came twice");

    response.messages().validate().unwrap();
    let results: Vec<_> = response.messages().iter().flat_map(Message::results).collect();
    assert_eq!(response.text(), format!(r#"{{"boxes":{}}}"#, results.len()), "{name}");
    for (number, result) in results.iter().enumerate() {
        assert!(result.is_error() || distinct.contains(&format!("{name} pack {number}")), "{name}");
    }
    results.iter().filter(|result| result.is_error()).count()
}

async fn fifty_kills_repeat_no_effect_and_lose_no_turn(rig: &mut Rig) -> Result<()> {
    let mut workers = [rig.worker_process(100), rig.worker_process(100)];
    let names: Vec<_> = (0..100).map(|number| format!("s{number}")).collect();
    let turns = try_join_all(names.iter().map(|name| rig.start(name, "pack 900 700"))).await?;

    for (victim, millis) in samples(50, (0..2_usize, 0..900_u64)) {
        let process = workers[victim].id().unwrap();
        until(async || rig.effects().iter().any(|(by, _)| *by == process)).await;
        tokio::time::sleep(Duration::from_millis(millis)).await;
        workers[victim].kill().await.unwrap();
        workers[victim] = rig.worker_process(100);
    }
    std::fs::write(rig.folder.path().join("enough"), "").unwrap();

    let mut cut_off = 0;
    for (name, turn) in names.iter().zip(turns) {
        cut_off += check_packed(rig, name, &turn.await?);
    }
    println!("{} effects, {cut_off} calls cut off", rig.effects().len());
    assert!(cut_off >= 25, "only {cut_off} calls were cut off, so the kills proved little");
    Ok(())
}

async fn a_restart_of_the_server_loses_nothing(rig: &mut Rig) -> Result<()> {
    rig.use_lasting_server().await?;
    let _worker = rig.worker_process(100);
    let waiting = rig.start("waiting", "refund").await?.await?;
    let running = rig.start("running", "pack 45 100").await?;
    until(async || !rig.effects().is_empty()).await;

    rig.server.kill().await;
    let approval = Decision::approve(waiting.pending_approvals()[0].id());
    let approved = rig.temporal.resume(&id("waiting"), approval).await?;
    let untold = rig.start("untold", "pack 2 0").await?;
    rig.server.restart().await;

    let running = running.await?;
    assert_eq!((check_packed(rig, "running", &running), running.messages().len()), (0, 92));
    assert_eq!(approved.await?.text(), "Refunded for acme.");
    assert_eq!(check_packed(rig, "untold", &untold.await?), 0);
    Ok(())
}

async fn a_worker_that_shuts_down_finishes_its_tool_and_leaves_the_rest(
    rig: &mut Rig,
) -> Result<()> {
    let begun = async {
        let turn = rig.start("s", "pack 999 500").await?;
        until(async || !rig.effects().is_empty()).await;
        Ok(turn)
    };
    let turn = beside(rig.worker(), begun).await?;
    assert!(rig.effects().len() < 20, "it left before its activity was over");
    std::fs::write(rig.folder.path().join("enough"), "").unwrap();

    let response = beside(rig.worker(), turn.into_future()).await?;
    assert_eq!(check_packed(rig, "s", &response), 0);
    Ok(())
}
