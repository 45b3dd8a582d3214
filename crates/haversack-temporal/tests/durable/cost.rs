//! What a step costs on Temporal beside the same run without it, and how many steps a second one
//! worker and two make.
//!
//! `cargo bench --bench cost [-- SESSIONS]`, with `HAVERSACK_TEST_TEMPORAL` and `HAVERSACK_TEST_POSTGRES` as for the
//! tests. The model is scripted, so the times are those of the library, Postgres and the server.

#![allow(dead_code, unused_imports, unused_macros, reason = "the tests use the rest of the rig")]

mod rig;
mod server;
mod shop;

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use haversack::{Context, Result};
use rig::{Rig, beside, id};
use shop::{SECRET, Shop};

const SAMPLES: usize = 5;
const STEPS_EACH: u32 = 10;

/// How many run at once. The long turn has twice as many steps.
fn sessions() -> u32 {
    std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(100).max(1)
}

async fn median(turn: impl AsyncFn(usize) -> Result<()>) -> Result<Duration> {
    let mut times = Vec::new();
    for sample in 0..SAMPLES {
        let started = Instant::now();
        turn(sample).await?;
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[SAMPLES / 2])
}

async fn steps(rig: &Rig) -> Result<()> {
    println!("| | spawned | on Temporal |\n|---|---|---|");
    for (what, steps) in [("a turn of one step", 1), ("a step of a long turn", 2 * sessions())] {
        let order = format!("pack {} 0", steps - 1);
        let spawned = median(async |sample| {
            let shop =
                Shop { tenant: "acme".into(), key: SECRET, folder: rig.folder.path().into() };
            let session = id(&format!("spawned {steps} {sample}"));
            let ctx = Context::new(shop).with_session_id(&rig.sessions, &session);
            rig.clerk.run(&ctx, &order).spawn().await?.await.map(drop)
        });
        let durable = median(async |sample| {
            rig.start(&format!("durable {steps} {sample}"), &order).await?.await.map(drop)
        });
        println!("| {what} | {:.1?} | {:.1?} |", spawned.await? / steps, durable.await? / steps);
    }
    Ok(())
}

/// Steps a second.
async fn throughput(rig: &Rig, workers: usize, turns: usize, millis: u64) -> Result<f64> {
    let mut processes: Vec<_> = (0..workers).map(|_| rig.worker_process(turns)).collect();
    let run = async |round: &str, sessions: u32| {
        let turn = async |number| {
            let name = format!("{round} {workers} {turns} {number}");
            rig.start(&name, format!("pack {} {millis}", STEPS_EACH - 1)).await?.await
        };
        try_join_all((0..sessions).map(turn)).await
    };
    run("warming", 4).await?;
    let started = Instant::now();
    run("timed", sessions()).await?;
    let rate = f64::from(sessions() * STEPS_EACH) / started.elapsed().as_secs_f64();
    for process in &mut processes {
        process.kill().await.expect("it is a child");
    }
    Ok(rate)
}

fn main() -> Result<()> {
    Rig::with(async |rig| {
        beside(rig.worker(), steps(rig)).await?;
        println!(
            "\n| steps a second of {} sessions | one worker | two |\n|---|---|---|",
            sessions()
        );
        for (turns, millis) in [(10, 200), (100, 0)] {
            let one = throughput(rig, 1, turns, millis).await?;
            let two = throughput(rig, 2, turns, millis).await?;
            println!("| {turns} turns at once, tools of {millis} ms | {one:.0} | {two:.0} |");
        }
        Ok(())
    })
}
