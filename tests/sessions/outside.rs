//! Results that come from outside, deadlines, and approvals that edit.

use std::time::{Duration, SystemTime};

use haversack::hook::{self, AfterTool, BeforeTool};
use haversack::{Context, Decision, ErrorKind, Input, Later, Outcome, Result, tool, tools};
use serde_json::json;

use crate::shop::{Desk, Shop, ShopCall, approval};

haversack_testkit::test_on!([memory, sqlite, postgres]: [] each_way: [
    a_result_is_checked_and_taken_once,
    a_result_passes_the_hooks_and_can_be_a_failure,
    a_deadline_fails_the_call_and_refuses_a_late_result,
    a_tool_needs_no_body,
    a_predicate_can_look_things_up_and_an_approval_can_expire,
    an_approval_can_edit_the_arguments,
    an_edit_does_not_get_past_a_hook,
]);

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Place {
    city: String,
}

/// Ask the browser where the user is.
#[tool]
async fn locate(ctx: Context<Desk>, #[default(3_600_000)] millis: u64) -> Result<Later<Place>> {
    ctx.state().update("asked", |times: Option<u32>| times.unwrap_or(0) + 1).await?;
    ctx.run().set_instructions("place", "Mind the place.");
    Ok(Later::within(Duration::from_millis(millis)))
}

fn full(call: ShopCall) -> ShopCall {
    call.tools(tools![locate])
}

async fn a_result_is_checked_and_taken_once(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run_with("locate, refund amount=1", full).await?;
    let id = paused.pending_results()[0].id();
    let waiting = shop.run_with(approval(&paused), full).await?;
    assert!(
        matches!(waiting.outcome(), Some(Outcome::AwaitingResults { calls, .. }) if calls[0].id() == id)
    );
    assert!(waiting.deadline().unwrap() > SystemTime::now());

    let wrong: [Input; 3] = [
        Decision::result(id, json!({"city": [1]})).into(),
        Decision::approve(id).into(),
        "Hello".into(),
    ];
    for input in wrong {
        assert_eq!(shop.run_with(input, full).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    let result = json!(Decision::result(id, json!({"city": "Brest"})));
    let result = || serde_json::from_value::<Decision>(result.clone()).unwrap();
    assert_eq!(
        shop.run_with(result(), full).await?.text(),
        r#"{"city":"Brest"} | refunded 1 to ann"#
    );
    assert_eq!(shop.last_request().system_prompt().as_deref(), Some("Mind the place."));
    assert_eq!(shop.run_with(result(), full).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(shop.context().await.state().get("asked").await?, Some(1));
    Ok(())
}

async fn a_result_passes_the_hooks_and_can_be_a_failure(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run_with("locate, locate", full).await?;
    let [first, second] = paused.pending_results() else { panic!("{paused:?}") };
    let redact = hook::on(|_: &Context<Desk>, after: &mut AfterTool| {
        after.set_content(after.output().text().replace("Brest", "…"));
        Ok(())
    });
    let given = [
        Decision::result(first.id(), json!({"city": "Brest"})),
        Decision::deny(second.id(), "No GPS."),
    ];
    let done = shop.run_with(given, |call| full(call).hook(redact)).await?;
    assert_eq!(done.text(), r#"{"city":"…"} | The call failed. No GPS."#);
    Ok(())
}

async fn a_deadline_fails_the_call_and_refuses_a_late_result(shop: &Shop<'_>) -> Result<()> {
    let overdue = || shop.run_with("locate millis=0", |call| full(call).run_tools());
    let paused = overdue().await?;
    let late = Decision::result(paused.pending_results()[0].id(), json!({"city": "Brest"}));
    assert_eq!(shop.run_with(late, full).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(
        shop.run_with(Input::none(), full).await?.text().starts_with("No result came in time.")
    );

    overdue().await?;
    assert_eq!(shop.run_with("Hello", full).await?.text(), "Noted.");
    Ok(())
}

async fn an_approval_can_edit_the_arguments(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run("refund amount=900").await?;
    let edit = |arguments| Decision::approve_with(paused.pending_approvals()[0].id(), arguments);
    assert_eq!(
        shop.run(edit(json!({"sum": 9}))).await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    let done = shop.run(edit(json!({"amount": 9}))).await?;
    assert_eq!(
        done.text(),
        "(A reviewer changed the arguments to {\"amount\":9}.)\nrefunded 9 to ann"
    );
    let transcript =
        json!(shop.backend.open().await.transcript(&shop.id("ann", "s")).await?.events);
    let start = transcript.as_array().unwrap().iter().find(|event| event["type"] == "tool_start");
    assert_eq!(start.unwrap()["call"]["arguments"], r#"{"amount":9}"#);
    Ok(())
}

async fn an_edit_does_not_get_past_a_hook(shop: &Shop<'_>) -> Result<()> {
    let capped = |call: ShopCall| {
        call.hook(hook::on(|_: &Context<Desk>, tool: &mut BeforeTool| {
            tool.arguments["amount"] = tool.arguments["amount"].as_u64().min(Some(100)).into();
            Ok(())
        }))
    };
    let paused = shop.run_with("refund amount=5", capped).await?;
    let edit = Decision::approve_with(paused.pending_approvals()[0].id(), json!({"amount": 900}));
    let again = shop.run_with(edit, capped).await?;
    assert_eq!(again.pending_approvals()[0].arguments().as_str(), r#"{"amount":100}"#);
    shop.run_with(approval(&again), capped).await?;
    assert_eq!(shop.desk.done(), ["refunded 100 to ann"]);
    Ok(())
}

/// Ask the user to pick a number.
#[tool]
fn pick(below: u32) -> u32;

async fn a_tool_needs_no_body(shop: &Shop<'_>) -> Result<()> {
    let full = |call: ShopCall| call.tools(tools![pick]);
    let paused = shop.run_with("pick below=9", full).await?;
    let result =
        |value: serde_json::Value| Decision::result(paused.pending_results()[0].id(), value);
    assert_eq!(
        shop.run_with(result(json!("many")), full).await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    assert_eq!(shop.run_with(result(json!(7)), full).await?.text(), "7");
    Ok(())
}

/// Send money.
#[tool(approval = async |ctx, sum| Some(sum) > ctx.state().get::<u32>("limit").await?, deadline = "1ms")]
async fn wire(ctx: Context, sum: u32) -> String {
    format!("wired {sum} for {}", ctx.session().user())
}

async fn a_predicate_can_look_things_up_and_an_approval_can_expire(shop: &Shop<'_>) -> Result<()> {
    let full = |call: ShopCall| call.tools(tools![wire]).run_tools();
    shop.context().await.state().set("limit", 10).await?;
    assert_eq!(shop.run_with("wire sum=10", full).await?.text(), "wired 10 for ann");
    let paused = shop.run_with("wire sum=11", full).await?;
    tokio::time::sleep(Duration::from_millis(5)).await;
    assert_eq!(
        shop.run_with(approval(&paused), full).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert!(
        shop.run_with(Input::none(), full).await?.text().ends_with("No decision came in time.")
    );
    Ok(())
}
