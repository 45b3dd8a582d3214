//! Messages and tools as JSON in the shape that the conventions give them.
//!
//! The bytes of media and what a provider wants echoed are left out.

use haversack_wire::{
    FinishReason, Limits, Media, MediaSource, Message, Part, PartKind, Reply, Request, Role,
    ToolSpec,
};
use serde_json::{Value, json};

pub(super) fn instructions(request: &Request) -> Option<String> {
    request.system_prompt().map(|text| json!([{"type": "text", "content": text}]).to_string())
}

pub(super) fn tools(tools: &[ToolSpec]) -> Option<String> {
    let definitions = tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name(),
            "description": tool.description(),
            "parameters": tool.schema().for_model(),
        })
    });
    (!tools.is_empty()).then(|| Value::from_iter(definitions).to_string())
}

pub(super) fn input(request: &Request) -> String {
    Value::from_iter(request.conversation().map(message)).to_string()
}

pub(super) fn output(reply: &Reply) -> String {
    let mut message = message(&reply.message);
    message["finish_reason"] = finish_reason(&reply.finish_reason).into();
    json!([message]).to_string()
}

pub(super) fn finish_reason(reason: &FinishReason) -> &str {
    match reason {
        FinishReason::Stop => "stop",
        FinishReason::ToolCalls => "tool_call",
        FinishReason::MaxTokens => "length",
        FinishReason::Refusal => "content_filter",
        FinishReason::Other(reason) if !reason.is_empty() => reason,
        _ => "unknown",
    }
}

fn message(message: &Message) -> Value {
    let role = match message.role() {
        Role::System => "system",
        Role::Assistant => "assistant",
        Role::Tool => "tool",
        _ => "user",
    };
    json!({"role": role, "parts": Value::from_iter(message.parts().iter().filter_map(part))})
}

fn part(part: &Part) -> Option<Value> {
    Some(match part.kind() {
        PartKind::Text(text) | PartKind::Refusal(text) => json!({"type": "text", "content": text}),
        PartKind::Thought(text) if !text.is_empty() => {
            json!({"type": "reasoning", "content": text})
        }
        PartKind::Media(attached) => media(attached),
        PartKind::ToolCall(call) => {
            let text = call.arguments().to_text();
            let json = Some(&*text).filter(|json| !Limits::default().has_too_many_values(json));
            let parsed = json.and_then(|json| serde_json::from_str::<Value>(json).ok());
            let arguments = parsed.unwrap_or_else(|| json!(text));
            json!({"type": "tool_call", "id": call.id(), "name": call.name(), "arguments": arguments})
        }
        PartKind::ToolResult(result) => {
            json!({"type": "tool_call_response", "id": result.call_id(), "response": result.text()})
        }
        _ => return None,
    })
}

fn media(media: &Media) -> Value {
    let mime_type = media.mime_type();
    let known = ["image", "audio", "video"].into_iter().find(|kind| mime_type.starts_with(kind));
    let modality = known.unwrap_or("document");
    match media.source() {
        MediaSource::Url(url) => {
            json!({"type": "uri", "modality": modality, "mime_type": mime_type, "uri": url})
        }
        MediaSource::Uploaded { id, .. } => {
            json!({"type": "file", "modality": modality, "mime_type": mime_type, "file_id": id})
        }
        _ => json!({"type": "blob", "modality": modality, "mime_type": mime_type, "content": ""}),
    }
}
