//! Our client against our server, over both transports.

use std::time::Duration;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    CancelToken, Context, Decision, Media, Outcome, PartKind, ToolStatus, call, tool, tools,
};
use haversack_mcp::RemoteTool;
use serde_json::json;

use crate::shop::{PDF, PNG, clients};
use crate::{check_cancellation, run, soon, text, toolkit, until_waiting};

struct Assistant {
    city: &'static str,
    shop: Vec<RemoteTool>,
}

/// Where we are.
#[tool]
fn city(ctx: Context<Assistant>) -> &'static str {
    ctx.deps.city
}

#[call(tools = [city, ..ctx.deps.shop.clone()])]
fn assist(ctx: Context<Assistant>, query: &str) -> String {
    query.to_owned()
}

fn context(shop: Vec<RemoteTool>, script: &ScriptedModel) -> Context<Assistant> {
    Context::new(Assistant { city: "Oslo", shop }).with_model(script)
}

#[tokio::test]
async fn a_deferred_remote_tool_is_found_and_run() {
    let client = clients().await.into_iter().next().unwrap();
    let remote = client.tools().await.unwrap();
    let script = ScriptedModel::new()
        .call("search_tools", json!({"query": "say something back"}))
        .call("echo", json!({"text": "marco"}))
        .text("Done.");
    let call = script.model().call("Echo.").tools(tools![..remote].deferred());
    let response = call.run_tools().await.unwrap();

    let offers_echo =
        |request: &haversack::Request| request.tools.iter().any(|it| it.name() == "echo");
    assert_eq!(Vec::from_iter(script.requests().iter().map(offers_echo)), [false, true, true]);
    assert_eq!(response.messages().get(4).unwrap().results().next().unwrap().text(), "marco");
}

#[tokio::test]
async fn an_agent_lists_the_tools_of_the_client_in_its_deps() {
    #[haversack::agent(tools = [..ctx.deps.tools().prefix("shop_").await?])]
    fn shopper(ctx: Context<haversack_mcp::Client>) -> &'static str {
        "Shop."
    }
    for client in clients().await {
        let script = ScriptedModel::new().call("shop_who_am_i", json!({})).text("Done.");
        let run = shopper().model(script).run(&Context::new(client), "Who?").await.unwrap();
        let mut results = run.messages().iter().flat_map(|message| message.results());
        assert_eq!(results.next().unwrap().text(), "a1");
    }
}

#[tokio::test]
async fn remote_tools_run_beside_local_ones() {
    for client in clients().await {
        assert_eq!(client.instructions(), Some("Be brief."));
        let shop = client.tools().prefix("shop_").filter(|name| name == "who_am_i").await.unwrap();
        let both = ScriptedReply::new().call("shop_who_am_i", json!({})).call("city", json!({}));
        let script = ScriptedModel::new().reply(both).text("Done.");

        let response = assist(&context(shop, &script), "Who and where?").run_tools().await.unwrap();

        assert_eq!(response.text(), "Done.");
        let last = script.requests().pop().unwrap();
        let own = last.tools.iter().filter(|tool| tool.name() != "read_stored_result");
        let offered: Vec<_> = own.map(|t| (t.name(), t.description())).collect();
        assert_eq!(
            offered,
            [("city", "Where we are."), ("shop_who_am_i", "Say who is signed in.")]
        );
        let parts = last.history.iter().flat_map(|message| message.parts());
        let results = parts.filter_map(|part| match part.kind() {
            PartKind::ToolResult(result) => Some(result.text().to_string()),
            _ => None,
        });
        assert_eq!(results.collect::<Vec<_>>(), ["a1", "Oslo"]);
    }
}

#[tokio::test]
async fn text_and_media_arrive_whole() {
    for client in clients().await {
        let tools = toolkit(&client).await;
        let odd = "\"}\n\ndata: \u{0}\u{2028} 日本語 🎒".repeat(5_000);
        assert!(text(&tools, "echo", json!({"text": odd})).await == odd);

        let output = run(&tools, "receipt", json!({})).await;
        let [intro, image, pdf, csv, link] = &output.result().content()[..] else {
            panic!("{output:?}")
        };
        assert_eq!(*intro, "Here it is.".into());
        assert_eq!(*image, Media::new("image/png", PNG).into());
        assert_eq!(*pdf, Media::new("application/pdf", PDF).into());
        assert!(csv.as_text().unwrap().as_str().ends_with("]\nitem,price"));
        assert_eq!(*link, "[link to copy: https://example.com/receipt.png]".into());
    }
}

#[tokio::test]
async fn arguments_that_are_no_object_are_wrapped_once() {
    for client in clients().await {
        assert_eq!(text(&toolkit(&client).await, "total", json!({"value": [1, 2]})).await, "3");
    }
}

#[tokio::test]
async fn what_is_hidden_from_a_model_is_hidden_from_a_client() {
    for client in clients().await {
        let tools = toolkit(&client).await;
        for (how, told) in [
            ("openly", "The shop is closed."),
            ("quietly", "The tool failed with an internal error."),
            ("fatally", "The tool failed with an internal error."),
            ("by panic", "The tool failed unexpectedly."),
        ] {
            let output = run(&tools, "fail", json!({"how": how})).await;
            assert_eq!((output.status(), output.text().as_str()), (ToolStatus::Failed, told));
            assert!(!format!("{output:?}").contains("hunter2"));
        }
    }
}

#[tokio::test]
async fn a_served_call_that_needs_approval_does_not_run() {
    for client in clients().await {
        let tools = toolkit(&client).await;
        let large = run(&tools, "refund", json!({"amount": 500})).await;
        assert_eq!(large.status(), ToolStatus::Failed);
        assert_eq!(large.text(), "The call needs approval and has not run.");
        text(&tools, "refund", json!({"amount": 5})).await;
        assert_eq!(text(&tools, "refunded", json!({})).await, "5");
    }
}

#[tokio::test]
async fn a_remote_tool_can_be_made_to_wait_for_approval() {
    let [client, _] = clients().await;
    let direct = toolkit(&client).await;
    let shop = client.tools().await.unwrap();
    let shop = shop.into_iter().map(|tool| tool.with_approval(|_| true)).collect();
    let script = ScriptedModel::new().call("refund", json!({"amount": 5})).text("Done.");
    let ctx = context(shop, &script);

    let paused = assist(&ctx, "Refund me.").run_tools().await.unwrap();
    assert_eq!(text(&direct, "refunded", json!({})).await, "0");

    let approval = Decision::approve(paused.pending_approvals()[0].id());
    assert_eq!(paused.resume(&ctx, approval).run_tools().await.unwrap().text(), "Done.");
    assert_eq!(text(&direct, "refunded", json!({})).await, "5");
}

#[tokio::test]
async fn served_calls_have_their_own_ids_and_keep_state() {
    for client in clients().await {
        let tools = toolkit(&client).await;
        assert_ne!(
            text(&tools, "call_id", json!({})).await,
            text(&tools, "call_id", json!({})).await
        );
        assert_eq!(text(&tools, "visit", json!({})).await, "1");
        assert_eq!(text(&tools, "visit", json!({})).await, "2");
    }
}

#[tokio::test]
async fn dropping_a_call_stops_the_servers_tool() {
    for client in clients().await {
        check_cancellation(&toolkit(&client).await).await;
    }
}

#[tokio::test]
async fn cancelling_a_run_stops_the_servers_tools() {
    for client in clients().await {
        let direct = toolkit(&client).await;
        let token = CancelToken::new();
        let twice = ScriptedReply::new().call("wait", json!({})).call("wait", json!({}));
        let ctx = context(client.tools().await.unwrap(), &ScriptedModel::new().reply(twice));
        let cancel = async {
            until_waiting(&direct, 2).await;
            token.cancel();
        };
        let running = soon(assist(&ctx, "Wait.").run_tools().cancel_on(&token));
        let (response, ()) = tokio::join!(running, cancel);
        assert_eq!(response.unwrap().outcome(), Some(&Outcome::Cancelled));
        until_waiting(&direct, 0).await;
    }
}

#[tokio::test]
async fn a_call_that_times_out_fails_and_leaves_the_connection_usable() {
    for client in clients().await {
        let hasty = client.tools().call_timeout(Duration::from_millis(200)).await.unwrap();
        let output = run(&tools![..hasty.clone()], "wait", json!({})).await;
        assert_eq!(
            output.text(),
            "The tool timed out after 200ms. The call may or may not have taken effect."
        );

        let longer = Duration::from_millis(400);
        let own = hasty.into_iter().map(|tool| tool.map_definition(|d| d.with_timeout(longer)));
        let output = run(&tools![..own], "wait", json!({})).await;
        assert_eq!(output.text(), "The tool timed out after 400ms. It may have taken effect.");
        until_waiting(&toolkit(&client).await, 0).await;
    }
}

#[tokio::test]
async fn closing_fails_the_calls_under_way() {
    for client in clients().await {
        let tools = toolkit(&client).await;
        let close = async {
            until_waiting(&tools, 1).await;
            soon(client.close()).await;
        };
        let (output, ()) = tokio::join!(run(&tools, "wait", json!({})), close);
        assert_eq!(output.status(), ToolStatus::Failed);
    }
}
