//! Editing a message, and asking for another answer.

use haversack::hook::{self, AfterStep, UserMessage};
use haversack::{Agent, Context, ErrorKind, History, Input, Message, Result, Role, tool, tools};
use serde_json::json;

use crate::obedient::said;
use crate::shop::{Desk, Shop, ShopCall, approval};

haversack_testkit::test_on!([memory, sqlite, postgres]: [] each_way: [
    a_rewind_restores_all_but_the_record,
    a_reply_is_regenerated,
    what_hooks_did_for_a_message_goes_with_it,
    a_fork_starts_before_a_message,
    a_rewind_drops_what_waits_and_spares_a_run,
]);

/// Steers, and sets a key outright.
#[tool]
async fn steer(ctx: Context<Desk>) -> Result<()> {
    ctx.run().set_instructions("tone", "Be brief.");
    ctx.state().set("seeded", "changed").await
}

fn full(call: ShopCall) -> ShopCall {
    call.tools(tools![steer]).handoff(Agent::<Desk>::new("billing"))
}

fn last_id(history: &History, role: Role) -> &str {
    history.by_role(role).next_back().unwrap().id().unwrap()
}

async fn two_turns(shop: &Shop<'_>) -> Result<History> {
    shop.context().await.state().set("seeded", "by the application").await?;
    shop.run_with("count key=n", full).await?;
    let second = Message::user("count key=n, count key=m; steer, log; transfer_to_billing");
    Ok(shop.run_with(second.with_id("second"), full).await?.messages().clone())
}

async fn a_rewind_restores_all_but_the_record(shop: &Shop<'_>) -> Result<()> {
    let sessions = shop.backend.open().await;
    let id = shop.id("ann", "s");
    let before = two_turns(shop).await?;
    assert!(
        sessions.history(&id).await?.iter().map(Message::id).eq(before.iter().map(Message::id))
    );

    let rewound = sessions.rewind(&id, "second").await?;
    let names: Vec<_> = rewound.calls.iter().map(|call| call.name()).collect();
    assert_eq!(names, ["count", "count", "steer", "log", "transfer_to_billing"]);
    let state = shop.context().await.state().entries().await?;
    assert_eq!(json!(state), json!({"n": 1, "seeded": "by the application"}));

    let edited = shop.run_with(Message::user("count key=n").with_id("second"), full).await?;
    assert_eq!((edited.text(), said(edited.messages()).len()), ("2", 2));
    assert_ne!(edited.agent(), Some("billing"));
    assert_eq!(shop.last_request().system_prompt(), None);
    assert_eq!(edited.total_usage().total_tokens(), 8 * 11, "what was paid stays paid");
    assert!(!json!(edited.transcript()).to_string().contains("billing"));
    assert!(shop.export().await?.to_string().contains("billing"));

    sessions.rewind(&id, before.get(0).unwrap().id().unwrap()).await?;
    assert_eq!(shop.context().await.state().get::<u32>("n").await?, None);
    assert_eq!(sessions.transcript(&id).await?.events, []);
    assert_eq!(sessions.rewind(&id, "second").await.unwrap_err().kind(), ErrorKind::NotFound);
    Ok(())
}

async fn a_reply_is_regenerated(shop: &Shop<'_>) -> Result<()> {
    let first = shop.run("log").await?;
    let reply = last_id(first.messages(), Role::Assistant);
    assert_eq!(shop.backend.open().await.rewind(&shop.id("ann", "s"), reply).await?.calls, []);
    let second = shop.run(Input::none()).await?;
    assert_eq!((second.messages(), shop.desk.done().len()), (first.messages(), 1));
    assert_ne!(last_id(second.messages(), Role::Assistant), reply);
    Ok(())
}

async fn a_fork_starts_before_a_message(shop: &Shop<'_>) -> Result<()> {
    let sessions = shop.backend.open().await;
    let id = shop.id("ann", "s");
    let before = two_turns(shop).await?;
    let fork = sessions.fork_before(&id, "t", "second").await?;
    assert!(!sessions.export(&fork).await?.to_string().contains("billing"));
    assert_eq!(shop.run_in(&shop.context_of("ann", "t").await, "count key=n").await?.text(), "2");
    assert_eq!(sessions.history(&id).await?, before);
    Ok(())
}

async fn a_rewind_drops_what_waits_and_spares_a_run(shop: &Shop<'_>) -> Result<()> {
    let sessions = shop.backend.open().await;
    let id = shop.id("ann", "s");
    let paused = shop.run("refund amount=5").await?;
    sessions.rewind(&id, last_id(paused.messages(), Role::User)).await?;
    assert_eq!(shop.run(approval(&paused)).await.unwrap_err().kind(), ErrorKind::NotFound);

    let (run, rewound) = tokio::join!(shop.run(Message::user("wait").with_id("w")), async {
        shop.desk.arrival().await;
        let rewound = sessions.rewind(&id, "w").await;
        shop.desk.open_door();
        rewound
    });
    assert_eq!((run?.text(), rewound.unwrap_err().kind()), ("waited", ErrorKind::Conflict));
    Ok(())
}

async fn what_hooks_did_for_a_message_goes_with_it(shop: &Shop<'_>) -> Result<()> {
    let route = hook::on(|ctx: &Context<Desk>, _: &mut UserMessage| {
        ctx.run().transfer_to("billing");
        Ok(())
    });
    let tally = hook::on_async(async |ctx: Context<Desk>, step: AfterStep| {
        ctx.state().set("steps", ctx.run().steps()).await?;
        Ok(step)
    });
    let sessions = shop.backend.open().await;
    let id = shop.id("ann", "s");
    shop.run_with(Message::user("Hello").with_id("m"), |call| full(call).hook(route)).await?;
    sessions.rewind(&id, "m").await?;
    let edited = shop.run_with("log", |call| full(call).hook(tally)).await?;
    assert_ne!(edited.agent(), Some("billing"));

    sessions.rewind(&id, last_id(edited.messages(), Role::Assistant)).await?;
    assert_eq!(shop.context().await.state().get("steps").await?, Some(1));
    Ok(())
}
