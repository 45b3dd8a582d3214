//! A run's write to a session key, beside the application's.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::stream::{FuturesUnordered, StreamExt as _};
use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, ErrorKind, Input, Result};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::workshop::{Gate, add, context, has_result, run};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    a_run_is_told_when_its_update_gave_way,
    a_value_that_is_set_outright_clashes_with_nothing,
    every_update_counts_or_is_told,
    rival_updates_take_turns,
    an_update_that_is_not_polled_is_passed_over,
]);

async fn a_run_is_told_when_its_update_gave_way(backend: &Backend) -> Result<()> {
    // With 1, the application's value is the same as the run's, and still only one update counts.
    for (id, before, amount) in [("a", None, 10), ("b", Some(5), 10), ("c", None, 1)] {
        let sessions = backend.open().await;
        let outside = context(&backend.open().await, "ann", id);
        if let Some(before) = before {
            outside.state().set("n", before).await?;
        }
        let application = outside.clone();
        let ended = run(&context(&sessions, "ann", id), move |ctx| {
            let application = application.clone();
            async move {
                ctx.state().update("n", add(1)).await?;
                ctx.state().update("other", add(1)).await?;
                application.state().update("n", add(amount)).await.map(drop)
            }
        });
        let error = ended.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict);
        assert!(error.message().contains("key `n` was not stored"), "{error}");
        let state = json!({ "n": before.unwrap_or(0) + amount, "other": 1 });
        assert_eq!(json!(outside.state().entries().await?), state);
        assert!(has_result(&sessions, outside.session()).await?);

        let agent = Agent::new("worker").model(ScriptedModel::new().text("Done."));
        assert_eq!(agent.run(&outside, Input::none()).await?.text(), "Done.");
    }
    Ok(())
}

async fn a_value_that_is_set_outright_clashes_with_nothing(backend: &Backend) -> Result<()> {
    let outside = context(&backend.open().await, "ann", "s");
    let application = outside.clone();
    let job = move |ctx: Context| {
        let application = application.clone();
        async move {
            application.state().update("before", add(10)).await?;
            ctx.state().update("before", add(1)).await?;
            ctx.state().set("n", 5).await?;
            ctx.state().update("n", add(1)).await?;
            application.state().update("n", add(10)).await.map(drop)
        }
    };
    run(&outside, job).await?;
    assert_eq!(json!(outside.state().entries().await?), json!({ "before": 11, "n": 6 }));
    Ok(())
}

async fn every_update_counts_or_is_told(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let others = backend.open().await;
    for round in 0..20 {
        let outside = context(&others, "ann", &round.to_string());
        let gate = Gate::new();
        let in_tool = gate.clone();
        let job = move |ctx: Context| {
            let gate = in_tool.clone();
            async move {
                ctx.state().update("n", add(1)).await?;
                gate.pass().await;
                Ok(())
            }
        };
        // The application's update races with the commit of the tool's result.
        let (ran, updated) =
            tokio::join!(run(&context(&sessions, "ann", &round.to_string()), job), async {
                gate.arrivals(1).await;
                let open = async {
                    tokio::time::sleep(Duration::from_micros(round * 300)).await;
                    gate.open();
                };
                tokio::join!(outside.state().update("n", add(10)), open).0
            });
        updated?;
        let expected = match ran {
            Ok(_) => 11,
            Err(error) if error.kind() == ErrorKind::Conflict => 10,
            Err(error) => return Err(error),
        };
        assert_eq!(outside.state().get("n").await?, Some(expected));
    }
    Ok(())
}

async fn rival_updates_take_turns(backend: &Backend) -> Result<()> {
    const RIVALS: u32 = 500;
    let sessions = backend.open().await;
    let tries = AtomicU32::new(0);
    let updates = (0..RIVALS).map(async |user| {
        let count = |n| {
            tries.fetch_add(1, SeqCst);
            add(1)(n)
        };
        context(&sessions, &user.to_string(), "s").state().update("app:rivals", count).await
    });
    let mut counts = try_join_all(updates).await?;
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=RIVALS));
    // Each loses once at most, unless the machine stalls for long enough to pass a turn over.
    assert!(tries.load(SeqCst) < 4 * RIVALS, "{tries:?} tries");
    Ok(())
}

async fn an_update_that_is_not_polled_is_passed_over(backend: &Backend) -> Result<()> {
    let ctx = context(&backend.open().await, "ann", "s");
    let update = || Box::pin(ctx.state().update("app:paused", add(1)));
    let mut paused: FuturesUnordered<_> = (0..20).map(|_| update()).collect();
    // After the second, the others are waiting for their turns.
    for _ in 0..2 {
        paused.next().await.unwrap()?;
    }
    update().await?;
    try_join_all(paused).await?;
    assert_eq!(ctx.state().get("app:paused").await?, Some(21));
    Ok(())
}
