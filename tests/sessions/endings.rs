//! How a run ended, and what the next one makes of it.

use haversack::hook::{self, AfterStep, BeforeHandoff};
use haversack::{Agent, CancelToken, Context, ContextResponse, ErrorKind, Input, Outcome, Result};
use haversack::{tool, tools};
use serde_json::json;

use crate::obedient::{results, said};
use crate::shop::{Desk, Shop, ShopCall};

haversack_testkit::test_on!([memory, sqlite, postgres]: [] each_way: [
    restore_gives_the_outcome_until_the_session_moves_on,
    a_refused_handoff_does_not_fail_later_turns,
    a_failed_step_hook_does_not_fail_later_turns,
]);

/// The kinds of outcome that are stored.
pub(crate) const ENDINGS: [&str; 8] = [
    "answered",
    "stopped",
    "aborted",
    "cancelled",
    "escalated",
    "transferred",
    "step_limit",
    "token_limit",
];

/// End the run.
#[tool]
fn end(ctx: Context<Desk>, how: String) -> &'static str {
    match &*how {
        "answered" => ctx.run().answer_with_result(),
        "stopped" => ctx.run().stop(),
        "aborted" => ctx.run().abort(),
        "escalated" => ctx.run().escalate("too hard"),
        "transferred" => ctx.run().transfer_to("billing"),
        _ => {}
    }
    "ended"
}

async fn end_run(shop: &Shop<'_>, ctx: &Context<Desk>, how: &str) -> Result<ContextResponse<Desk>> {
    let call = shop.call(ctx, format!("end how={how}")).tools(tools![end]);
    let call = match how {
        "step_limit" => call.max_steps(1),
        "token_limit" => call.max_total_tokens(1),
        "cancelled" => {
            let token = CancelToken::new();
            token.cancel();
            call.cancel_on(&token)
        }
        _ => call,
    };
    shop.way.finish(ctx, call).await
}

async fn restore_gives_the_outcome_until_the_session_moves_on(shop: &Shop<'_>) -> Result<()> {
    let ctx = shop.context().await;
    let other = shop.context().await;
    // An agent has no transfers that are left to the application.
    for how in ENDINGS.into_iter().filter(|how| *how != "transferred" || !shop.way.is_agent()) {
        let ended = end_run(shop, &ctx, how).await?;
        let restored = shop.call(&other, Input::none()).restore().await?;
        assert_eq!(json!(restored.outcome())["kind"], how);
        assert_eq!((restored.outcome(), restored.text()), (ended.outcome(), ended.text()));
    }
    shop.run(Input::none()).await?;
    let restored = shop.call(&other, Input::none()).restore().await?;
    assert_eq!((restored.outcome(), restored.text()), (Some(&Outcome::Finished), "ended"));

    let stop = hook::on(|ctx: &Context<Desk>, _: &mut AfterStep| {
        ctx.run().stop();
        Ok(())
    });
    shop.run_with("Hello", |call| call.hook(stop)).await?;
    let restored = shop.call(&other, Input::none()).restore().await?;
    assert_eq!((restored.outcome(), restored.text()), (Some(&Outcome::Stopped), "Noted."));
    Ok(())
}

async fn a_refused_handoff_does_not_fail_later_turns(shop: &Shop<'_>) -> Result<()> {
    let guarded = |call: ShopCall| {
        let refuse = hook::on(|_: &Context<Desk>, _: &mut BeforeHandoff| Err("closed".into()));
        call.handoff(Agent::<Desk>::new("billing")).hook(refuse)
    };
    for input in [Input::from("transfer_to_billing"), Input::none()] {
        assert_eq!(shop.run_with(input, guarded).await.unwrap_err().kind(), ErrorKind::Hook);
    }
    for _ in 0..2 {
        let later = shop.run_with("log", guarded).await?;
        assert_eq!(later.text(), "logged");
        assert_ne!(later.agent(), Some("billing"));
    }
    Ok(())
}

async fn a_failed_step_hook_does_not_fail_later_turns(shop: &Shop<'_>) -> Result<()> {
    let guarded = |call: ShopCall| {
        call.hook(hook::on(|_: &Context<Desk>, step: &mut AfterStep| {
            if step.outputs().is_empty() { Ok(()) } else { Err("no tools today".into()) }
        }))
    };
    for input in [Input::from("log"), Input::none()] {
        assert_eq!(shop.run_with(input, guarded).await.unwrap_err().kind(), ErrorKind::Hook);
    }
    let later = shop.run_with("Hello", guarded).await?;
    assert_eq!(said(later.messages()), ["log", "Hello"]);
    assert_eq!(results(later.messages().iter()), ["logged"]);
    assert_eq!(shop.run_with("ship", guarded).await.unwrap_err().kind(), ErrorKind::Hook);
    assert_eq!(shop.desk.done(), ["logged", "shipped"]);
    Ok(())
}
