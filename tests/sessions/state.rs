//! `ctx.state()`.

use futures_util::future::try_join_all;
use haversack::hook::{self, BeforeTool, UserMessage};
use haversack::{Agent, Context, ErrorKind, Key, Result, tools};
use haversack_testkit::backend::Backend;
use serde_json::json;
use tokio::sync::mpsc;

use crate::obedient::{self, results};
use crate::shop::{Desk, Shop, Way, approval, count};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    takes_typed_keys_and_names_one_of_the_wrong_type,
    loses_no_update,
    a_float_comes_back_bit_for_bit,
] each_way: [
    a_prefix_says_who_shares_a_key,
    temp_lasts_one_turn_and_is_never_written,
    parallel_calls_lose_no_update,
    a_run_sees_what_the_application_writes_between_its_calls,
    a_removed_key_stays_removed,
    a_session_key_is_stored_with_its_result_and_a_user_key_at_once,
    hooks_and_nested_agents_write_to_the_session,
    a_nested_run_that_outlives_its_tool_writes_to_the_store,
]);

async fn takes_typed_keys_and_names_one_of_the_wrong_type(backend: &Backend) -> Result<()> {
    const CART: Key<Vec<String>> = Key::new("user:cart");
    let ctx = Shop::new(backend, Way::Agent).context().await;
    let state = ctx.state();
    assert_eq!(state.get(CART).await?, None);
    state.set(CART, vec!["tea".into()]).await?;
    assert_eq!(state.get::<Vec<String>>("user:cart").await?.unwrap(), ["tea"]);

    let read = state.get::<u32>("user:cart").await.unwrap_err();
    let updated = state.update("user:cart", |_: Option<u32>| 1).await.unwrap_err();
    for error in [read, updated] {
        assert!(error.message().contains("`user:cart`"), "{error}");
    }
    assert_eq!(json!(state.entries().await?), json!({ "user:cart": ["tea"] }));
    state.remove(CART).await?;
    assert_eq!(state.get(CART).await?, None);

    assert_eq!(state.set("temp:x", 1).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(state.set("k".repeat(513), 1).await.unwrap_err().kind(), ErrorKind::LimitExceeded);
    Ok(())
}

async fn loses_no_update(backend: &Backend) -> Result<()> {
    let ctx = Shop::new(backend, Way::Agent).context().await;
    for key in ["n", "user:n", "app:n"] {
        let updates = (0..12).map(|_| ctx.state().update(key, |n: Option<u32>| n.unwrap_or(0) + 1));
        let mut counts = try_join_all(updates).await?;
        counts.sort_unstable();
        assert_eq!(counts, Vec::from_iter(1..=12));
    }
    Ok(())
}

async fn a_prefix_says_who_shares_a_key(shop: &Shop<'_>) -> Result<()> {
    let orders = "count key=n, count key=user:n, count key=app:n";
    let turns = [
        ("ann", "s", "1 | 1 | 1"),
        ("ann", "s", "2 | 2 | 2"),
        ("ann", "t", "1 | 3 | 3"),
        ("bob", "s", "1 | 1 | 4"),
    ];
    for (user, id, counts) in turns {
        assert_eq!(shop.run_in(&shop.context_of(user, id).await, orders).await?.text(), counts);
    }
    Ok(())
}

async fn temp_lasts_one_turn_and_is_never_written(shop: &Shop<'_>) -> Result<()> {
    let leave_note = hook::on_async(|ctx: Context<Desk>, event: UserMessage| async move {
        ctx.state().set("temp:note", "for-this-turn").await?;
        Ok(event)
    });
    let orders = "count key=temp:n; count key=temp:n";
    let first = shop.run_with(orders, |call| call.hook(leave_note)).await?;
    assert_eq!(first.text(), "2");
    let ctx = first.context();
    assert_eq!(shop.way.finish(&ctx, first.resume(&ctx, orders)).await?.text(), "2");
    assert_eq!(shop.run("get key=temp:n").await?.text(), "null");

    // A pause does not end the turn.
    let paused = shop.run_in(&ctx, "count key=temp:n; refund amount=1; get key=temp:n").await?;
    assert_eq!(shop.way.finish(&ctx, paused.resume(&ctx, approval(&paused))).await?.text(), "1");

    // A reload does, though the run goes on.
    let paused = shop.run_in(&ctx, "count key=temp:n; refund amount=1; get key=temp:n").await?;
    assert_eq!(shop.run_in(&ctx, approval(&paused)).await?.text(), "null");

    let export = shop.backend.open().await.export_user(ctx.session().app(), "ann").await?;
    assert!(!export.to_string().contains("for-this-turn"));
    assert!(ctx.state().entries().await?.is_empty());
    Ok(())
}

async fn parallel_calls_lose_no_update(shop: &Shop<'_>) -> Result<()> {
    shop.run(["count key=n"; 8].join(", ")).await?;
    assert_eq!(shop.context().await.state().get("n").await?, Some(8));
    Ok(())
}

async fn a_run_sees_what_the_application_writes_between_its_calls(shop: &Shop<'_>) -> Result<()> {
    let ctx = shop.context().await;
    let (run, updated) =
        tokio::join!(shop.run("count key=n, poll; get key=n; count key=n"), async {
            shop.desk.arrival().await;
            let updated = ctx.state().update("n", |n: Option<u32>| n.unwrap_or(0) + 1).await;
            shop.desk.open_door();
            updated
        });
    assert_eq!(results(run?.messages().iter()), ["1", "polled", "2", "3"]);
    assert_eq!((updated?, ctx.state().get("n").await?), (2, Some(3)));
    Ok(())
}

async fn a_removed_key_stays_removed(shop: &Shop<'_>) -> Result<()> {
    shop.context().await.state().set("n", 5).await?;
    let run = shop.run("count key=n; unset key=n; get key=n").await?;
    assert_eq!((&*results(run.messages().iter())[0], run.text()), ("6", "null"));
    assert_eq!(shop.export().await?["state"], json!({}));

    // The run has held the key, and must still see what the caller writes between turns.
    let ctx = run.context();
    ctx.state().set("n", 9).await?;
    assert_eq!(shop.way.finish(&ctx, run.resume(&ctx, "count key=n")).await?.text(), "10");
    Ok(())
}

async fn a_session_key_is_stored_with_its_result_and_a_user_key_at_once(
    shop: &Shop<'_>,
) -> Result<()> {
    shop.interrupt("count key=n, wait").await;
    shop.run("Carry on").await?;
    let stored = shop.context().await.state().entries().await?;
    assert_eq!(json!(stored), json!({ "n": 1, "user:waiting": true }));
    Ok(())
}

async fn hooks_and_nested_agents_write_to_the_session(shop: &Shop<'_>) -> Result<()> {
    let count_turns = hook::on_async(|ctx: Context<Desk>, event: UserMessage| async move {
        ctx.state().update("turns", |n: Option<u32>| n.unwrap_or(0) + 1).await?;
        Ok(event)
    });
    let helper: Agent<Desk> = Agent::new("helper").description("Helps.").tools(tools![count]);
    let orders = r#"helper task="count\u0020key=nested""#;
    for _ in 0..2 {
        let hook = count_turns.clone();
        let helper = helper.clone().into_tool();
        shop.run_with(orders, |call| call.hook(hook).tools(tools![..helper])).await?;
    }
    assert_eq!(shop.export().await?["state"], json!({ "nested": 2, "turns": 2 }));
    let history = shop.backend.open().await.history(&shop.id("ann", "s")).await?;
    assert_eq!(obedient::said(&history), [orders; 2], "a nested run keeps no history");
    Ok(())
}

async fn a_nested_run_that_outlives_its_tool_writes_to_the_store(shop: &Shop<'_>) -> Result<()> {
    let (sender, mut contexts) = mpsc::unbounded_channel();
    let leak =
        hook::on(move |ctx: &Context<Desk>, _: &mut BeforeTool| Ok(sender.send(ctx.clone())?));
    shop.run_with("log", |call| call.hook(leak.clone())).await?;
    // An idempotent call that is dropped gets no result at all.
    tokio::select! {
        ended = shop.run_with("poll", |call| call.hook(leak)) => panic!("the run ended: {ended:?}"),
        () = shop.desk.arrival() => {}
    }
    for stored in [1, 2] {
        let of_tool = contexts.recv().await.unwrap();
        shop.run_in(&of_tool, "count key=n").await?;
        assert_eq!(shop.context().await.state().get("n").await?, Some(stored));
    }
    Ok(())
}

#[tokio::test]
async fn without_a_store_data_is_private_and_history_is_not_kept() -> Result<()> {
    let ctx = Context::new(()).with_model(obedient::model());
    let other = Context::new(());
    let agent = Agent::new("clerk").tools(tools![count]);
    agent.run(&ctx, "count key=n").await?;
    let second = agent.run(&ctx, "count key=n").await?;
    assert_eq!((second.text(), second.messages().len()), ("2", 4));
    ctx.memory().add("likes tea").await?;
    ctx.artifacts().save("a", "text/plain", "a").await?;

    let sizes = async |ctx: &Context| -> Result<_> {
        let state = ctx.state().entries().await?;
        let files = ctx.artifacts().list().await?;
        Ok([state.len(), files.len(), ctx.memory().list().await?.len()])
    };
    assert_eq!((sizes(&ctx).await?, sizes(&other).await?), ([1; 3], [0; 3]));
    Ok(())
}

async fn a_float_comes_back_bit_for_bit(backend: &Backend) -> Result<()> {
    let floats =
        vec![0.989_999_949_932_098_4, 0.1 + 0.2, -0.0, 5e-324, f64::MIN_POSITIVE, f64::MAX];
    let open = async || Context::new(()).with_session(backend.open().await, "app", "ann", "s");
    open().await.state().set("floats", &floats).await?;
    let read: Vec<f64> = open().await.state().get("floats").await?.unwrap();
    let bits = |floats: Vec<f64>| floats.into_iter().map(f64::to_bits).collect::<Vec<_>>();
    assert_eq!(bits(read), bits(floats));
    Ok(())
}
