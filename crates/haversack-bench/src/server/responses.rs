//! OpenAI's Responses.

use serde_json::{Value, json};

use super::protocol::{Protocol, named, obfuscation};

pub(super) const PROTOCOL: Protocol = Protocol { call, answer, stream };

const ITEM: &str = "msg_0123456789abcdef0123456789abcdef0123456789abcdef01";

fn call(id: &str, name: &str, arguments: &Value) -> Value {
    let item = json!({
        "id": format!("fc_{id:0>50}"), "type": "function_call", "status": "completed",
        "arguments": arguments.to_string(), "call_id": format!("call_{id}"), "name": name,
    });
    response("completed", json!([item]))
}

fn answer(text: &str) -> Value {
    response("completed", json!([message("completed", json!([part(text)]))]))
}

fn stream(deltas: &[&str]) -> Vec<String> {
    let whole = deltas.concat();
    let of_item = |kind: &str, item: Value| json!({"type": kind, "output_index": 0, "item": item});
    let of_part = |kind: &str, field: &str, value: Value| {
        let mut event = json!({"type": kind, "item_id": ITEM, "output_index": 0});
        event["content_index"] = 0.into();
        event[field] = value;
        event
    };
    let opening = [
        json!({"type": "response.created", "response": response("in_progress", json!([]))}),
        of_item("response.output_item.added", message("in_progress", json!([]))),
        of_part("response.content_part.added", "part", part("")),
    ];
    let texts = deltas.iter().enumerate().map(|(index, text)| {
        let mut event = of_part("response.output_text.delta", "delta", json!(text));
        event["logprobs"] = json!([]);
        event["obfuscation"] = obfuscation(index).into();
        event
    });
    let closing = [
        of_part("response.output_text.done", "text", json!(whole)),
        of_part("response.content_part.done", "part", part(&whole)),
        of_item("response.output_item.done", message("completed", json!([part(&whole)]))),
        json!({"type": "response.completed", "response": answer(&whole)}),
    ];
    let numbered = |(number, mut event): (usize, Value)| {
        event["sequence_number"] = number.into();
        named(&event)
    };
    opening.into_iter().chain(texts).chain(closing).enumerate().map(numbered).collect()
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "annotations": [], "logprobs": [], "text": text})
}

fn message(status: &str, parts: Value) -> Value {
    json!({"id": ITEM, "type": "message", "status": status, "content": parts, "role": "assistant"})
}

fn response(status: &str, output: Value) -> Value {
    json!({
        "id": "resp_0123456789abcdef0123456789abcdef0123456789abcdef01", "object": "response",
        "created_at": 1_770_000_000, "status": status, "error": null, "incomplete_details": null,
        "model": "gpt-4o-mini-2024-07-18", "output": output, "service_tier": "default",
        "usage": {
            "input_tokens": 900, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 30,
            "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 930,
        },
    })
}
