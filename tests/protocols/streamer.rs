//! Turning a plain reply into the events that its server would stream.

use haversack::Protocol;
use haversack_testkit::server::Answer;
use serde_json::{Value, json};

use crate::vendor::items;

pub(crate) fn answer(protocol: Protocol, reply: &Value) -> Answer {
    let frame = |event: &Value| match (protocol, event["type"].as_str()) {
        (Protocol::Gemini, _) => format!("data: {event}\r\n\r\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (_, None) => format!(": working\n\ndata: {event}\n\n"),
    };
    let mut body: String = events(protocol, reply).iter().map(frame).collect();
    if protocol == Protocol::OpenAiChat {
        body.push_str("data: [DONE]\n\n");
    }
    Answer::sse(body)
}

pub(crate) fn events(protocol: Protocol, reply: &Value) -> Vec<Value> {
    match protocol {
        Protocol::OpenAiChat => chat(reply),
        Protocol::OpenAiResponses => responses(reply),
        Protocol::Anthropic => anthropic(reply),
        _ => gemini(reply),
    }
}

/// A string in pieces of eight characters.
fn pieces(text: &Value) -> Vec<String> {
    let characters: Vec<char> = text.as_str().unwrap_or_default().chars().collect();
    characters.chunks(8).map(String::from_iter).collect()
}

/// `object` with the fields of `changes`, less those that are null there.
pub(crate) fn with(object: &Value, changes: Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    for (name, value) in changes.as_object().into_iter().flatten() {
        match value {
            Value::Null => fields.shift_remove(name),
            _ => fields.insert(name.clone(), value.clone()),
        };
    }
    fields.into()
}

fn chat(reply: &Value) -> Vec<Value> {
    let choice = &reply["choices"][0];
    let message = &reply["choices"][0]["message"];
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    for detail in items(&message["reasoning_details"]) {
        let fragment = |changes| json!({"reasoning_details": [with(detail, changes)]});
        let texts = pieces(&detail["text"]).into_iter();
        deltas.extend(texts.map(|text| fragment(json!({"text": text, "signature": null}))));
        deltas.push(fragment(json!({"text": null})));
    }
    for field in ["reasoning_content", "content", "refusal"] {
        deltas.extend(pieces(&message[field]).into_iter().map(|text| json!({field: text})));
    }
    for (index, call) in items(&message["tool_calls"]).iter().enumerate() {
        let function = with(&call["function"], json!({"arguments": ""}));
        let first = with(call, json!({"index": index, "function": function}));
        let rest = pieces(&call["function"]["arguments"]).into_iter();
        let rest = rest.map(|text| json!({"index": index, "function": {"arguments": text}}));
        deltas.extend([first].into_iter().chain(rest).map(|call| json!({"tool_calls": [call]})));
    }
    deltas.push(json!({"annotations": message["annotations"]}));
    let chunk = |(n, choice): (usize, Value)| {
        with(reply, json!({"choices": [choice], "usage": null, "obfuscation": "x".repeat(n % 4)}))
    };
    let choices = deltas.into_iter().map(|delta| json!({"index": 0, "delta": delta}));
    let last = with(choice, json!({"message": null, "delta": {}}));
    let chunks = choices.chain([last]).enumerate().map(chunk);
    chunks.chain([with(reply, json!({"choices": []}))]).collect()
}

fn responses(reply: &Value) -> Vec<Value> {
    let started = with(reply, json!({"status": "in_progress", "output": [], "usage": null}));
    let mut events = vec![json!({"type": "response.created", "response": started})];
    for (index, item) in items(&reply["output"]).iter().enumerate() {
        let event = |kind: &str, more| {
            with(&json!({"type": format!("response.{kind}"), "output_index": index}), more)
        };
        let blank = json!({"content": null, "summary": null, "arguments": null, "action": null, "encrypted_content": null});
        events.push(event("output_item.added", json!({"item": with(item, blank)})));
        let summaries =
            items(&item["summary"]).iter().map(|s| ("reasoning_summary_text", &s["text"]));
        let contents = items(&item["content"]).iter();
        let contents =
            contents.flat_map(|c| [("output_text", &c["text"]), ("refusal", &c["refusal"])]);
        let texts =
            summaries.chain(contents).chain([("function_call_arguments", &item["arguments"])]);
        for (paragraph, (kind, text)) in texts.enumerate() {
            let delta =
                |text| json!({"item_id": item["id"], "summary_index": paragraph, "delta": text});
            events.extend(
                pieces(text)
                    .iter()
                    .map(|text| event(&format!("{kind}.delta"), delta(text.clone()))),
            );
        }
        events.push(event("output_item.done", json!({"item": item})));
    }
    let status = reply["status"].as_str().unwrap_or_default();
    events.push(json!({"type": format!("response.{status}"), "response": reply}));
    let count =
        |(n, event)| with(event, json!({"sequence_number": n, "obfuscation": "x".repeat(n % 4)}));
    events.iter().enumerate().map(count).collect()
}

fn anthropic(reply: &Value) -> Vec<Value> {
    let usage = with(&reply["usage"], json!({"output_tokens": 1, "output_tokens_details": null}));
    let started = with(reply, json!({"content": [], "stop_reason": null, "usage": usage}));
    let mut events =
        vec![json!({"type": "message_start", "message": started}), json!({"type": "ping"})];
    for (index, block) in items(&reply["content"]).iter().enumerate() {
        let mut start = with(block, json!({"citations": null}));
        let mut deltas: Vec<Value> = Vec::new();
        for citation in items(&block["citations"]) {
            deltas.push(json!({"type": "citations_delta", "citation": citation}));
        }
        for field in ["text", "thinking"].into_iter().filter(|field| block[field].is_string()) {
            let delta = |text| json!({"type": format!("{field}_delta"), field: text});
            deltas.extend(pieces(&block[field]).into_iter().map(delta));
            start[field] = "".into();
        }
        if block["signature"].is_string() {
            deltas.push(json!({"type": "signature_delta", "signature": block["signature"]}));
            start["signature"] = "".into();
        }
        if block["input"].is_object() {
            let delta = |text| json!({"type": "input_json_delta", "partial_json": text});
            deltas.extend(pieces(&block["input"].to_string().into()).into_iter().map(delta));
            start["input"] = json!({});
        }
        let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(deltas.into_iter().map(delta));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": reply["stop_reason"]});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": reply["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn gemini(reply: &Value) -> Vec<Value> {
    let candidate = &reply["candidates"][0];
    let mut parts = Vec::new();
    for part in items(&candidate["content"]["parts"]) {
        let texts = pieces(&part["text"]).into_iter();
        parts.extend(texts.map(|text| with(part, json!({"text": text, "thoughtSignature": null}))));
        match (part["text"].is_string(), part["thoughtSignature"].is_string()) {
            (false, _) => parts.push(part.clone()),
            (true, true) => parts.push(with(part, json!({"text": ""}))),
            (true, false) => {}
        }
    }
    // The last event leaves out what the earlier ones counted.
    let usage = &reply["usageMetadata"];
    let early = with(usage, json!({"candidatesTokenCount": 1}));
    let late = with(usage, json!({"cachedContentTokenCount": null, "thoughtsTokenCount": null}));
    let event =
        |candidate, usage| with(reply, json!({"candidates": [candidate], "usageMetadata": usage}));
    let contents =
        parts.into_iter().map(|part| json!({"content": {"role": "model", "parts": [part]}}));
    let last = event(with(candidate, json!({"content": null})), &late);
    contents.map(|content| event(content, &early)).chain([last]).collect()
}
