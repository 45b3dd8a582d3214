//! Reasoning that a handoff, a trim or new instructions leave stranded.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use haversack::{Agent, Context, Handoff, History, Message, PartKind, Thinking, tools};
use haversack_testkit::server::{Answer, Received, Server};
use serde_json::{Value, json};

use crate::fixtures::{
    ANSWER, BREST, answering, calling, function_call, message, reasoning, response,
};
use crate::vendor::{GPT, Vendor, items, tide};

/// The kinds and ids of the items that `billing` is first sent.
async fn handed_over(stream: bool, shape: fn(Handoff) -> Handoff) -> Vec<String> {
    let transfer = function_call("t", "transfer_to_billing", "{}");
    let output = json!([reasoning(), transfer, function_call("a", "tide", BREST)]);
    let vendor = Vendor::new(GPT, stream, [response(output), answering(GPT)]);
    let billing = Agent::new("billing").instructions("You bill.");
    let triage = Agent::new("triage").model(vendor.model()).tools(tools![tide]);
    let triage = triage.handoff(shape(Handoff::to(billing)));
    let run = vendor.send(triage.run(&Context::new(()), "My invoice is wrong.")).await;
    assert_eq!((run.agent(), run.text()), (Some("billing"), ANSWER));
    assert_eq!(vendor.last().json()["instructions"], "You bill.");
    let describe = |item: &Value| {
        let words = ["role", "type", "id", "call_id"].map(|field| item[field].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    items(&vendor.conversation()).iter().map(describe).collect()
}

/// Field case 11.
#[tokio::test]
async fn an_unfiltered_handoff_answers_its_call_and_the_sibling() {
    let expected = [
        "user",
        "reasoning rs_Private",
        "function_call fc_Private_t call_t",
        "function_call fc_Private_a call_a",
        "function_call_output call_t",
        "function_call_output call_a",
    ];
    for stream in [false, true] {
        assert_eq!(handed_over(stream, |handoff| handoff).await, expected);
    }
}

/// Field case 11.
#[tokio::test]
async fn a_filtered_handoff_drops_the_reasoning_with_its_calls() {
    for stream in [false, true] {
        assert_eq!(handed_over(stream, Handoff::without_tool_traffic).await, ["user"]);
    }
}

fn keeping(history: &History, keep: fn(&PartKind) -> bool) -> History {
    let thinned = history.iter().map(|message| {
        let parts = message.parts().iter().filter(|part| keep(part.kind())).cloned();
        Message::new(message.role(), parts.collect::<Vec<_>>())
    });
    thinned.filter(|message| !message.parts().is_empty()).collect()
}

/// Field case 11, with filters that know nothing of the rule.
#[tokio::test]
async fn neither_reasoning_nor_an_item_id_is_sent_without_the_other() {
    let without_calls = |handoff: Handoff| {
        handoff.filter(|all| {
            keeping(&all, |kind| matches!(kind, PartKind::Text(_) | PartKind::Thought(_)))
        })
    };
    assert_eq!(handed_over(false, without_calls).await, ["user", "user"]);

    let without_thoughts = |handoff: Handoff| {
        handoff.filter(|all| keeping(&all, |kind| !matches!(kind, PartKind::Thought(_))))
    };
    let sent = handed_over(false, without_thoughts).await;
    assert_eq!(sent[1..3], ["function_call call_t", "function_call call_a"]);
}

const BINDING_CLAUDE: &str = "anthropic/claude-opus-5-5";

/// What a thinking block in the message at `index` is bound to.
fn prefix(body: &Value, index: usize) -> Value {
    json!([body["system"], body["tools"], items(&body["messages"])[..index]])
}

fn asks_to_drop(request: &Received) -> bool {
    let beta = request.header("anthropic-beta").unwrap_or_default();
    beta.contains("thinking-binding-controls-2026-08-01")
        && request.json()["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block"
}

/// A Claude that signs its thinking with all that stood before it, and refuses it after a change.
/// `stale` counts the blocks that no longer fitted.
fn binding_claude(stale: &'static AtomicUsize) -> Vendor {
    let signed = Mutex::new(Vec::new());
    let server = Server::with(move |request, _| {
        let body = request.json();
        let mut signed = signed.lock().unwrap();
        let messages = items(&body["messages"]);
        for (index, message) in messages.iter().enumerate() {
            let Some(signature) = message["content"][0]["signature"].as_str() else { continue };
            if signed[signature.parse::<usize>().unwrap()] != prefix(&body, index) {
                stale.fetch_add(1, Ordering::Relaxed);
                if !asks_to_drop(request) {
                    return Answer::json(json!({"error": {"message": "stale thinking"}}))
                        .status(400);
                }
            }
        }
        let thinking =
            json!({"type": "thinking", "thinking": "", "signature": signed.len().to_string()});
        signed.push(prefix(&body, messages.len()));
        Answer::json(message(json!([thinking, {"type": "text", "text": ANSWER}]), "end_turn"))
    });
    Vendor::on(BINDING_CLAUDE, false, server)
}

/// Field case 12.
#[tokio::test]
async fn thinking_stays_valid_while_nothing_changes_and_is_given_up_after() {
    static STALE: AtomicUsize = AtomicUsize::new(0);
    let vendor = binding_claude(&STALE);
    let step = |n: u8| Agent::new("guide").model(vendor.model()).instructions(format!("Step {n}"));
    let ctx = Context::new(());
    let mut history = History::new();
    let agents = [step(1), step(1), step(1), step(2), step(2), step(2).tools(tools![tide])];
    let mut stale = Vec::new();
    for agent in agents {
        history.push(Message::user("Go on."));
        history = agent.run(&ctx, history).await.unwrap().messages().clone();
        stale.push(STALE.swap(0, Ordering::Relaxed));
    }
    assert_eq!(stale, [0, 0, 0, 3, 3, 5]);
    assert_eq!(vendor.requests()[2].body.matches(r#""type":"thinking""#).count(), 2);
    assert!(!asks_to_drop(&vendor.requests()[0]), "there is nothing to drop yet");
}

/// Field case 12.
#[tokio::test]
async fn with_thinking_off_bound_thinking_is_left_out() {
    let id = "anthropic/claude-haiku-5-5";
    let vendor = Vendor::new(id, false, [calling(id), answering(id)]);
    let first = vendor.ask().await;
    let off = vendor.model().thinking(Thinking::Off);
    first.resume(first.execute_tools().await).model(off).await.unwrap();
    assert!(!vendor.last().body.contains("Private") && !asks_to_drop(&vendor.last()));
    assert_eq!(vendor.conversation()[1]["content"][0]["type"], "text");
}
