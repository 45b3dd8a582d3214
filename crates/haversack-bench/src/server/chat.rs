//! OpenAI's Chat Completions.

use serde_json::{Value, json};

use super::protocol::{Protocol, obfuscation};

pub(super) const PROTOCOL: Protocol = Protocol { call, answer, stream };

fn call(id: &str, name: &str, arguments: &Value) -> Value {
    let function = json!({"name": name, "arguments": arguments.to_string()});
    let calls = json!([{"id": format!("call_{id}"), "type": "function", "function": function}]);
    whole(json!({"role": "assistant", "content": null, "tool_calls": calls}), "tool_calls")
}

fn answer(text: &str) -> Value {
    whole(json!({"role": "assistant", "content": text}), "stop")
}

fn whole(mut message: Value, reason: &str) -> Value {
    message["refusal"] = Value::Null;
    message["annotations"] = json!([]);
    let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": reason});
    completion("chat.completion", json!([choice]), usage())
}

fn stream(deltas: &[&str]) -> Vec<String> {
    let first = choices(json!({"role": "assistant", "content": "", "refusal": null}), None);
    let texts = deltas.iter().map(|text| choices(json!({"content": text}), None));
    let all = [first].into_iter().chain(texts).chain([choices(json!({}), Some("stop"))]);
    let chunks = all.map(|choices| (choices, Value::Null)).chain([(json!([]), usage())]);
    let events = chunks.enumerate().map(|(index, (choices, usage))| {
        let mut chunk = completion("chat.completion.chunk", choices, usage);
        chunk["obfuscation"] = obfuscation(index).into();
        format!("data: {chunk}\n\n")
    });
    events.chain(["data: [DONE]\n\n".to_owned()]).collect()
}

fn choices(delta: Value, reason: Option<&str>) -> Value {
    json!([{"index": 0, "delta": delta, "logprobs": null, "finish_reason": reason}])
}

fn completion(object: &str, choices: Value, usage: Value) -> Value {
    json!({
        "id": "chatcmpl-0123456789abcdefghijklmnopqrs", "object": object, "created": 1_770_000_000,
        "model": "gpt-4o-mini-2024-07-18", "service_tier": "default",
        "system_fingerprint": "fp_0123456789", "choices": choices, "usage": usage,
    })
}

fn usage() -> Value {
    json!({
        "prompt_tokens": 900, "completion_tokens": 30, "total_tokens": 930,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
    })
}
