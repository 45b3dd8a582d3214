//! Plain replies, as each vendor writes them.
//!
//! All that a vendor wants back, and that no other may see, holds the word `Private`. Every reply
//! costs 75 tokens of input, 70 of them cached, and 9 of output, 4 of them reasoning.

use haversack::Protocol;
use serde_json::{Value, json};

use crate::vendor::{DEEPSEEK, MISTRAL, ROUTER, protocol_of};

pub(crate) const THOUGHT: &str = "Two ports, so \"two\" calls.";
pub(crate) const REMARK: &str = "I shall look up the \"marée\" 🌊\nfor both of them.";
pub(crate) const ANSWER: &str = "High water is at six.";
pub(crate) const BREST: &str = r#"{"port":"Brest"}"#;
pub(crate) const CADIZ: &str = r#"{"port":"Cádiz"}"#;

/// [`ANSWER`], and nothing else.
pub(crate) fn answering(id: &str) -> Value {
    match protocol_of(id) {
        Protocol::OpenAiChat => completion(json!({"content": ANSWER}), "stop"),
        Protocol::OpenAiResponses => response(json!([output_message("msg_2", ANSWER)])),
        Protocol::Anthropic => message(json!([{"type": "text", "text": ANSWER}]), "end_turn"),
        _ => candidate(json!([{"text": ANSWER}]), "STOP"),
    }
}

/// [`THOUGHT`] if the model shows any, [`REMARK`], and calls of `tide` for [`BREST`] and [`CADIZ`].
pub(crate) fn calling(id: &str) -> Value {
    let brest = json!({"port": "Brest"});
    let cadiz = json!({"port": "Cádiz"});
    match protocol_of(id) {
        Protocol::OpenAiChat => completion(chat_message(id), "tool_calls"),
        Protocol::OpenAiResponses => response(json!([
            reasoning(),
            output_message("msg_Private", REMARK),
            function_call("a", "tide", BREST),
            function_call("b", "tide", CADIZ),
        ])),
        Protocol::Anthropic => message(
            json!([
                {"type": "thinking", "thinking": THOUGHT, "signature": "PrivateSignature"},
                {"type": "redacted_thinking", "data": "PrivateData"},
                {"type": "text", "text": REMARK},
                {"type": "tool_use", "id": "toolu_a", "name": "tide", "input": brest},
                {"type": "tool_use", "id": "toolu_b", "name": "tide", "input": cadiz},
            ]),
            "tool_use",
        ),
        _ => candidate(
            json!([
                {"text": THOUGHT, "thought": true},
                {"text": REMARK},
                {"functionCall": {"name": "tide", "args": brest}, "thoughtSignature": "PrivateA"},
                {"functionCall": {"name": "tide", "args": cadiz}},
            ]),
            "STOP",
        ),
    }
}

fn chat_message(id: &str) -> Value {
    let ids = match id {
        MISTRAL => ["aaaaaaaa1", "bbbbbbbb2"].map(str::to_owned),
        // Too long for OpenAI, and with characters that Anthropic refuses.
        ROUTER => [0, 1].map(|n| format!("functions.tide:{n}:{}", "k".repeat(60))),
        _ => ["call_a", "call_b"].map(str::to_owned),
    };
    let calls = [tool_call(&ids[0], BREST), tool_call(&ids[1], CADIZ)];
    let mut message = json!({"role": "assistant", "content": REMARK, "tool_calls": calls});
    match id {
        DEEPSEEK => message["reasoning_content"] = THOUGHT.into(),
        ROUTER => {
            message["reasoning_details"] = json!([
                {"type": "reasoning.text", "text": THOUGHT, "index": 0, "signature": "PrivateSignature"},
                {"type": "reasoning.encrypted", "data": "PrivateData", "index": 1},
            ]);
        }
        _ => {}
    }
    message
}

pub(crate) fn tool_call(id: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": "tide", "arguments": arguments}})
}

pub(crate) fn completion(message: Value, finish_reason: &str) -> Value {
    json!({
        "id": "reply_1",
        "model": "snapshot-1",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": 75, "completion_tokens": 9, "total_tokens": 84,
            "prompt_tokens_details": {"cached_tokens": 70, "cache_write_tokens": 3},
            "completion_tokens_details": {"reasoning_tokens": 4},
        },
    })
}

pub(crate) fn response(output: Value) -> Value {
    json!({
        "id": "reply_1",
        "model": "snapshot-1",
        "status": "completed",
        "error": null,
        "output": output,
        "usage": {
            "input_tokens": 75, "input_tokens_details": {"cached_tokens": 70, "cache_write_tokens": 3},
            "output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 4},
        },
    })
}

pub(crate) fn reasoning() -> Value {
    let summary = [json!({"type": "summary_text", "text": THOUGHT})];
    json!({"type": "reasoning", "id": "rs_Private", "summary": summary, "encrypted_content": "PrivateData"})
}

pub(crate) fn output_message(id: &str, text: &str) -> Value {
    let content = [json!({"type": "output_text", "text": text, "annotations": []})];
    json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "phase": "commentary", "content": content})
}

pub(crate) fn function_call(id: &str, name: &str, arguments: &str) -> Value {
    let item_id = format!("fc_Private_{id}");
    let call_id = format!("call_{id}");
    json!({"type": "function_call", "id": item_id, "call_id": call_id, "name": name, "arguments": arguments})
}

pub(crate) fn message(content: Value, stop_reason: &str) -> Value {
    json!({
        "id": "reply_1",
        "type": "message",
        "model": "snapshot-1",
        "content": content,
        "stop_reason": stop_reason,
        "usage": {
            "input_tokens": 2, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 3,
            "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4},
        },
    })
}

pub(crate) fn candidate(parts: Value, finish_reason: &str) -> Value {
    json!({
        "responseId": "reply_1",
        "modelVersion": "snapshot-1",
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish_reason}],
        "usageMetadata": {
            "promptTokenCount": 75, "cachedContentTokenCount": 70,
            "candidatesTokenCount": 5, "thoughtsTokenCount": 4,
        },
    })
}

/// The start of a PNG, as far as its sides.
pub(crate) fn png_of(width: u32, height: u32) -> Vec<u8> {
    let start = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    [&start[..], &width.to_be_bytes(), &height.to_be_bytes(), &[8, 2, 0, 0, 0]].concat()
}
