//! haversack-web, in a process that has no deps.

use haversack::{Context, Result};
use haversack_web::Chat;
use http::Request;
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::rig::{Rig, on_temporal, seed, until};
use crate::shop::Seed;

on_temporal![a_chat_streams_approves_and_stops_turns_that_workers_take];

/// The chunks of the answer to a request of `useChat`.
async fn post(rig: &Rig, path: &str, body: Value) -> Vec<Value> {
    let temporal = rig.temporal.clone();
    let clerk = rig.clerk.clone();
    let chat = Chat::started_by(move |ctx: Context<Seed>, input| {
        let temporal = temporal.clone();
        let clerk = clerk.clone();
        async move { temporal.start(&clerk, ctx.session(), &ctx.deps, input).await }
    })
    .browser_approves(["refund"]);
    let request = Request::post(path).header("content-type", "application/json");
    let context = |id: &str| Context::new(seed()).with_session(&rig.sessions, "shop", "ann", id);
    let response = chat.ai_sdk(request.body(body.to_string()).unwrap(), context).await;
    assert_eq!(response.status(), 200);
    let body = response.into_body().collect().await.unwrap().to_bytes();
    let lines = str::from_utf8(&body).unwrap().lines();
    lines.filter_map(|line| line.strip_prefix("data: ")?.parse().ok()).collect()
}

async fn say(rig: &Rig, id: &str, text: &str) -> Vec<Value> {
    let message = json!({"id": id, "role": "user", "parts": [{"type": "text", "text": text}]});
    post(rig, "/", json!({"id": "c", "messages": [message]})).await
}

fn of_type<'a>(chunks: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    chunks.iter().filter(move |chunk| chunk["type"] == kind)
}

fn text(chunks: &[Value]) -> String {
    of_type(chunks, "text-delta").filter_map(|chunk| chunk["delta"].as_str()).collect()
}

async fn a_chat_streams_approves_and_stops_turns_that_workers_take(rig: &mut Rig) -> Result<()> {
    let _worker = rig.worker_process(100);

    let chunks = say(rig, "m1", "pack 130 0").await;
    assert_eq!(of_type(&chunks, "tool-output-available").count(), 130, "across seven activities");
    assert_eq!(text(&chunks), r#"{"boxes":130}"#);

    let chunks = say(rig, "m2", "refund").await;
    let asked = of_type(&chunks, "tool-approval-request").next().unwrap();
    let decided = json!({
        "type": "tool-refund",
        "toolCallId": asked["toolCallId"],
        "state": "approval-responded",
        "input": {},
        "approval": {"id": asked["approvalId"], "approved": true},
    });
    let parts = [json!({"type": "step-start"}), decided];
    let answer = json!({"id": "m2-reply", "role": "assistant", "parts": parts});
    let chunks = post(rig, "/", json!({"id": "c", "messages": [answer]})).await;
    assert_eq!(text(&chunks), "Refunded for acme.");

    let stop = async {
        until(async || rig.effects().len() > 131).await;
        post(rig, "/c/stop", json!({})).await
    };
    let (chunks, _) = tokio::join!(say(rig, "m3", "pack 1 600000"), stop);
    assert!(json!(chunks).to_string().contains(r#""ending":"stopped""#), "{chunks:?}");
    Ok(())
}
