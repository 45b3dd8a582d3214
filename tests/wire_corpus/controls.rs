//! The comparison must fail when anything that it compares is wrong.

use haversack::Protocol;
use haversack_testkit::server::Received;
use serde_json::{Value, json};

use crate::recording::Conversation;
use crate::replay::Replayer;
use crate::{Verdict, compare, echo};

fn recording() -> Value {
    let call = json!({"id": "call_a", "function": {"name": "tide", "arguments": "{\"day\":1}"}});
    let message = json!({"content": "Wait.", "reasoning_content": "Hm.", "tool_calls": [call]});
    let body = json!({
        "choices": [{"message": message, "finish_reason": "tool_calls"}],
        "usage": {
            "prompt_tokens": 75, "completion_tokens": 9, "total_tokens": 84,
            "prompt_tokens_details": {"cached_tokens": 70},
        },
    });
    let expect = json!({
        "text": "Wait.",
        "tool_calls": [{"id": "call_a", "name": "tide", "args": {"day": 1}}],
        "has_reasoning": true,
        "finish": "tool_calls",
        "usage": {"input": 75, "output": 9, "cache_read": 70, "cache_write": 0, "reasoning": 0},
    });
    json!({"api": "openai-chat", "exchanges": [
        {"response": {"status": 200, "body": body}, "expect": expect},
        {"request": {"body": {"messages": [message]}}},
    ]})
}

async fn verdict(recording: Value) -> Verdict {
    let conversation: Conversation = serde_json::from_value(recording).unwrap();
    let protocol = Protocol::OpenAiChat;
    let exchange = &conversation.exchanges[0];
    let outcome = Replayer::new().call(protocol, &conversation, exchange).await;
    compare::reply(protocol, exchange, &outcome)
}

#[tokio::test]
async fn each_wrong_field_of_a_reply_is_found() {
    assert_eq!(verdict(recording()).await, Ok(()));
    for (field, wrong) in [
        ("/text", json!("Wait")),
        ("/tool_calls", json!([])),
        ("/tool_calls/0/id", json!("call_b")),
        ("/tool_calls/0/name", json!("wind")),
        ("/tool_calls/0/args/day", json!(2)),
        ("/has_reasoning", json!(false)),
        ("/finish", json!("refusal")),
        ("/usage/input", json!(5)),
        ("/usage/output", json!(8)),
        ("/usage/cache_read", json!(69)),
        ("/usage/cache_write", json!(70)),
        ("/usage/reasoning", json!(1)),
        ("", json!({"error": {"status": 200, "message": "Why."}})),
    ] {
        let mut recording = recording();
        *recording.pointer_mut(&format!("/exchanges/0/expect{field}")).unwrap() = wrong;
        assert!(verdict(recording).await.is_err(), "`{field}` is not compared");
    }
}

#[test]
fn a_count_is_not_allowed_under_the_name_of_another() {
    let events = [json!({"cache_write_tokens": 3, "prompt_cache_miss_tokens": 5})];
    let allows = |what, count| crate::differences::is_stated_elsewhere(what, count, &events);
    assert!(allows("cache_write", 3));
    assert!(!allows("cache_read", 3) && !allows("cache_read", 5) && !allows("input", 5));
}

#[test]
fn what_is_not_echoed_is_found() {
    let Conversation { exchanges, .. } = serde_json::from_value(recording()).unwrap();
    let check = |body: String| {
        let sent = Received { method: "POST".into(), path: "/".into(), headers: Vec::new(), body };
        echo::check(&exchanges[0], &exchanges[1], &sent)
    };
    let whole = exchanges[1].request["body"].to_string();
    assert_eq!(check(whole.clone()), Ok(()));
    for lost in ["Hm.", "call_a"] {
        assert!(check(whole.replace(lost, "other")).is_err(), "{lost}");
    }
}
