//! Anthropic's Messages.

use serde_json::{Value, json};

use super::protocol::{Protocol, named};

pub(super) const PROTOCOL: Protocol = Protocol { call, answer, stream };

fn call(id: &str, name: &str, arguments: &Value) -> Value {
    let id = format!("toolu_{id}");
    let block = json!({"type": "tool_use", "id": id, "name": name, "input": arguments});
    message(json!([block]), Some("tool_use"))
}

fn answer(text: &str) -> Value {
    message(json!([{"type": "text", "text": text}]), Some("end_turn"))
}

fn stream(deltas: &[&str]) -> Vec<String> {
    let block = json!({"type": "text", "text": ""});
    let opening = [
        json!({"type": "message_start", "message": message(json!([]), None)}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
    ];
    let texts = deltas.iter().map(|text| {
        let delta = json!({"type": "text_delta", "text": text});
        json!({"type": "content_block_delta", "index": 0, "delta": delta})
    });
    let stop = json!({"stop_reason": "end_turn", "stop_sequence": null});
    let closing = [
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": stop, "usage": {"output_tokens": deltas.len()}}),
        json!({"type": "message_stop"}),
    ];
    // Anthropic hides the length of a delta with spaces before the last brace.
    let padded = |(index, event): (usize, Value)| {
        let mut event = named(&event);
        event.insert_str(event.len() - "}\n\n".len(), &" ".repeat(index * 7 % 16));
        event
    };
    opening.into_iter().chain(texts).chain(closing).enumerate().map(padded).collect()
}

fn message(content: Value, reason: Option<&str>) -> Value {
    json!({
        "model": "claude-haiku-4-5-20251001", "id": "msg_0123456789abcdefghijklmn",
        "type": "message", "role": "assistant", "content": content, "stop_reason": reason,
        "stop_sequence": null,
        "usage": {
            "input_tokens": 900, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0,
            "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
            "output_tokens": 30, "service_tier": "standard",
        },
    })
}
