//! Calls that wait for a decision.

use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::future::join_all;
use haversack::hook::{self, BeforeModel, BeforeTool};
use haversack::{
    Agent, Context, Decision, ErrorKind, Input, Outcome, Result, Sessions, ToolCall, tools,
};
use serde_json::json;

use crate::obedient::results;
use crate::shop::{Desk, Shop, ShopCall, approval, refund};

haversack_testkit::test_on!([memory, sqlite, postgres]: [] each_way: [
    nothing_runs_until_the_decision,
    a_predicate_sees_the_context_and_the_arguments,
    field_case_15_each_decision_reaches_its_own_call,
    decisions_are_taken_all_or_none,
    workers_that_submit_one_decision_run_the_tool_once,
    a_decision_holds_for_no_other_user_session_app_or_store,
    a_decision_holds_for_the_arguments_that_were_shown,
    a_guard_judges_the_approved_arguments_and_can_still_deny,
    a_decision_does_not_hold_for_a_fork,
    a_sequential_call_waits_for_the_one_before_it,
    a_withheld_tool_stays_withheld_after_the_pause,
    a_nested_agent_cannot_slip_past,
    decisions_do_not_renew_the_limits_and_a_message_does,
    a_nested_run_before_the_pause_still_counts_after_it,
]);

const DENIED: &str = "The call was denied and did not run.";

async fn nothing_runs_until_the_decision(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("refund amount=5").await?;
    assert!(matches!(paused.outcome(), Some(Outcome::AwaitingApproval { .. })));
    let ctx = paused.context();
    assert!(paused.execute_tools(&ctx).await[0].result().is_error());
    assert_eq!(shop.run(Input::none()).await?.outcome(), paused.outcome());
    let restored = shop.call(&shop.context().await, Input::none()).restore().await?;
    assert_eq!(restored.pending_approvals(), paused.pending_approvals());
    let error = shop.run("Never mind").await.unwrap_err();
    assert!(error.message().contains(approval(&paused).call_id()), "{error}");
    assert_eq!((shop.desk.done().len(), shop.model.requests().len()), (0, 1));

    let through_a_queue = json!(approval(&paused)).to_string();
    let decision: Decision = serde_json::from_str(&through_a_queue).unwrap();
    assert_eq!(shop.run(decision.clone()).await?.text(), "refunded 5 to ann");

    assert_eq!(shop.run(decision.clone()).await.unwrap_err().kind(), ErrorKind::NotFound);
    let stale = shop.way.finish(&ctx, paused.resume(&ctx, decision.clone())).await;
    assert_eq!(stale.unwrap_err().kind(), ErrorKind::Conflict);
    shop.run("refund amount=5").await?;
    let for_the_same_again = shop.run(decision).await;
    assert_eq!(for_the_same_again.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(shop.desk.done(), ["refunded 5 to ann"]);
    Ok(())
}

async fn a_predicate_sees_the_context_and_the_arguments(shop: &Shop<'_>) -> Result<()> {
    for (user, waiting) in [("ann", 1), ("bob", 2)] {
        let ctx = shop.context_of(user, "s").await;
        let paused = shop.run_in(&ctx, "pay amount=100, pay amount=101, pay amount=lots").await?;
        assert_eq!(paused.pending_approvals().len(), waiting);
    }
    assert_eq!(shop.desk.done(), ["paid 100"]);
    Ok(())
}

async fn field_case_15_each_decision_reaches_its_own_call(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("log, refund amount=5, refund amount=900").await?;
    let [small, large] = paused.pending_approvals() else { panic!("{paused:?}") };
    let half = shop.run(Decision::deny(large.id(), "Too much.")).await?;
    assert_eq!(half.pending_approvals(), std::slice::from_ref(small));
    let regret = shop.run(Decision::approve(large.id())).await;
    assert_eq!(regret.unwrap_err().kind(), ErrorKind::NotFound);

    let done = shop.run(Decision::approve(small.id())).await?;
    assert_eq!(done.text(), format!("logged | refunded 5 to ann | {DENIED} Too much."));
    assert_eq!(shop.desk.done(), ["logged", "refunded 5 to ann"]);
    Ok(())
}

async fn decisions_are_taken_all_or_none(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("refund amount=1, refund amount=2").await?;
    let [one, two] = [0, 1].map(|index| paused.pending_approvals()[index].id());
    for second in [Decision::approve("unknown"), Decision::deny(one, "")] {
        let error = shop.run([Decision::approve(one), second]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
    assert_eq!(shop.desk.done(), [""; 0]);
    let done = shop.run([Decision::approve(two), Decision::deny(one, "")]).await?;
    assert_eq!(done.text(), format!("{DENIED} | refunded 2 to ann"));
    Ok(())
}

async fn workers_that_submit_one_decision_run_the_tool_once(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("refund amount=5").await?;
    let mut calls = Vec::new();
    for _ in 0..3 {
        let ctx = shop.context().await;
        let restored = shop.call(&ctx, Input::none()).restore().await?;
        calls.push((shop.call(&ctx, approval(&paused)), ctx.clone()));
        calls.push((restored.resume(&ctx, approval(&paused)), ctx.clone()));
        calls.push((paused.resume(&ctx, approval(&paused)), ctx));
    }
    let way = shop.way;
    let submit = |(call, ctx)| tokio::spawn(async move { way.finish(&ctx, call).await });
    let ends = join_all(calls.into_iter().map(submit)).await;
    let errors: Vec<_> = ends.into_iter().filter_map(|end| end.unwrap().err()).collect();
    assert_eq!(errors.len(), 8, "{errors:?}");
    for error in errors {
        assert!(matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound), "{error}");
    }
    assert_eq!(shop.desk.done(), ["refunded 5 to ann"]);
    Ok(())
}

async fn a_decision_holds_for_no_other_user_session_app_or_store(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("refund amount=5").await?;
    let app = format!("not {:?}", shop.way);
    let others = [
        shop.context_of("bob", "s").await,
        shop.context_of("ann", "t").await,
        paused.context().with_session(shop.backend.open().await, app, "ann", "s"),
        Context::from_arc(shop.desk.clone()).with_model(&shop.model),
        // The same three names, in another tenant's store.
        shop.bind(&Sessions::in_memory(), &shop.id("ann", "s")),
    ];
    for other in others {
        shop.run_in(&other, "refund amount=5").await?;
        let loaded = shop.run_in(&other, approval(&paused)).await.unwrap_err();
        assert_eq!(loaded.kind(), ErrorKind::NotFound);
        let resumed = shop.way.finish(&other, paused.resume(&other, approval(&paused))).await;
        assert_eq!(resumed.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    assert_eq!(shop.desk.done(), [""; 0]);
    assert_eq!(shop.run(approval(&paused)).await?.text(), "refunded 5 to ann");
    Ok(())
}

async fn a_decision_holds_for_the_arguments_that_were_shown(shop: &Shop<'_>) -> Result<()> {
    let raise = || {
        let amount = AtomicU32::new(6);
        hook::on(move |_: &Context<Desk>, event: &mut BeforeTool| {
            event.arguments["amount"] = amount.fetch_add(1, Ordering::Relaxed).into();
            Ok(())
        })
    };
    let hook = raise();
    let paused = shop.run_with("refund amount=5", |call| call.hook(hook.clone())).await?;
    let shown: Vec<_> = paused.pending_approvals().iter().map(ToolCall::arguments).collect();
    assert_eq!(shown[0].as_str(), r#"{"amount":6}"#);
    let done = shop.run_with(approval(&paused), |call| call.hook(hook)).await?;
    assert_eq!(done.text(), "refunded 6 to ann");
    Ok(())
}

async fn a_guard_judges_the_approved_arguments_and_can_still_deny(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("refund amount=900").await?;
    let cap = hook::on(|_: &Context<Desk>, event: &mut BeforeTool| {
        event.arguments["amount"] = 100.into();
        Ok(())
    });
    let guard = hook::on(|_: &Context<Desk>, event: &mut BeforeTool| {
        if event.arguments["amount"].as_u64() > Some(100) {
            event.deny("Too much.");
        }
        Ok(())
    });
    let done = shop.run_with(approval(&paused), |call| call.hook(cap).hook(guard)).await?;
    assert_eq!(done.text(), format!("{DENIED} Too much."));
    assert_eq!(shop.desk.done(), [""; 0]);
    Ok(())
}

async fn a_decision_does_not_hold_for_a_fork(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("log, refund amount=5").await?;
    shop.backend.open().await.fork(&shop.id("ann", "s"), "t").await?;
    let fork = shop.context_of("ann", "t").await;
    let error = shop.run_in(&fork, approval(&paused)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(shop.run_in(&fork, Input::none()).await?.text(), "logged | The call was cancelled.");
    shop.run(approval(&paused)).await?;
    assert_eq!(shop.desk.done(), ["logged", "refunded 5 to ann"]);
    Ok(())
}

async fn a_sequential_call_waits_for_the_one_before_it(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("refund amount=1, ship, refund amount=2").await?;
    assert_eq!(shop.desk.done(), [""; 0]);
    let paused = shop.run(approval(&paused)).await?;
    shop.run(approval(&paused)).await?;
    assert_eq!(shop.desk.done(), ["refunded 1 to ann", "shipped", "refunded 2 to ann"]);
    Ok(())
}

async fn a_withheld_tool_stays_withheld_after_the_pause(shop: &Shop<'_>) -> Result<()> {
    let withhold = hook::on(|_: &Context<Desk>, event: &mut BeforeModel| {
        let kept = event.request.tools.iter().filter(|spec| spec.name() != "ship");
        event.request.tools = kept.cloned().collect();
        Ok(())
    });
    let paused = shop.run_with("refund amount=1, ship", |call| call.hook(withhold)).await?;
    let done = shop.run(approval(&paused)).await?;
    assert!(results(done.messages().iter())[1].starts_with("Unknown tool `ship`"));
    assert_eq!(shop.desk.done(), ["refunded 1 to ann"]);
    Ok(())
}

async fn a_nested_agent_cannot_slip_past(shop: &Shop<'_>) -> Result<()> {
    let helper = Agent::<Desk>::new("helper").description("Helps.").tools(tools![refund]);
    let helper = helper.into_tool();
    let orders = r#"helper task="refund\u0020amount=5""#;
    let run = shop.run_with(orders, |call| call.tools(tools![..helper])).await?;
    assert_eq!(run.pending_approvals()[0].name(), "refund");
    assert_eq!(shop.desk.done(), [""; 0]);
    Ok(())
}

async fn decisions_do_not_renew_the_limits_and_a_message_does(shop: &Shop<'_>) -> Result<()> {
    type Limit = fn(ShopCall) -> ShopCall;
    let limits: [(Limit, _); 2] = [
        (|call| call.max_steps(2), Outcome::StepLimit),
        (|call| call.max_total_tokens(22), Outcome::TokenLimit),
    ];
    for (limit, reached) in limits {
        // Its open call is left behind, and what its run spent with it.
        tokio::select! {
            ended = shop.run_with("log; wait", limit) => panic!("the run ended: {ended:?}"),
            () = shop.desk.arrival() => {}
        }
        let first = shop.run_with(["refund amount=1"; 3].join("; "), limit).await?;
        let second = shop.run_with(approval(&first), limit).await?;
        let ctx = shop.context().await;
        let restored = limit(shop.call(&ctx, "")).restore().await?;
        let ended = shop.way.finish(&ctx, restored.resume(&ctx, approval(&second))).await?;
        assert_eq!(ended.outcome(), Some(&reached));
    }
    Ok(())
}

async fn a_nested_run_before_the_pause_still_counts_after_it(shop: &Shop<'_>) -> Result<()> {
    let limited = |call: ShopCall| {
        let helper = Agent::<Desk>::new("helper").description("Helps.").into_tool();
        call.tools(tools![..helper]).max_steps(2)
    };
    let paused = shop.run_with("helper task=Help, refund amount=1", limited).await?;
    let ended = shop.run_with(approval(&paused), limited).await?;
    assert_eq!((ended.outcome(), shop.model.requests().len()), (Some(&Outcome::StepLimit), 2));
    Ok(())
}
