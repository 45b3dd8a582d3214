//! Google's Gemini.

use serde_json::{Value, json};

use super::protocol::Protocol;

pub(super) const PROTOCOL: Protocol = Protocol { call, answer, stream };

fn call(_: &str, name: &str, arguments: &Value) -> Value {
    response(json!({"functionCall": {"name": name, "args": arguments}}), 30, true)
}

fn answer(text: &str) -> Value {
    response(json!({"text": text}), 30, true)
}

/// Every event counts the tokens so far.
fn stream(deltas: &[&str]) -> Vec<String> {
    let event = |(text, tokens): (&&str, usize)| {
        format!("data: {}\r\n\r\n", response(json!({"text": text}), tokens, tokens == deltas.len()))
    };
    deltas.iter().zip(1..).map(event).collect()
}

fn response(part: Value, tokens: usize, is_last: bool) -> Value {
    let mut candidate = json!({"content": {"parts": [part], "role": "model"}, "index": 0});
    if is_last {
        candidate["finishReason"] = "STOP".into();
    }
    json!({
        "candidates": [candidate],
        "usageMetadata": {
            "promptTokenCount": 900, "candidatesTokenCount": tokens, "totalTokenCount": 900 + tokens,
            "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 900}],
        },
        "modelVersion": "gemini-2.5-flash", "responseId": "0123456789abcdefghijklm",
    })
}
