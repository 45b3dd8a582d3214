//! A stored conversation as UI messages. They are made from the chunks that a stream would have, so
//! a page that loads them shows what one that never left shows.

use std::sync::Arc;

use haversack::{Media, MediaSource};
use serde_json::{Value, json};

use super::REPLY;
use super::had::kind;
use super::writer::Writer;
use crate::record::{Record, Turn};
use crate::settings::Settings;

pub(super) fn messages(record: &Record, settings: &Arc<Settings>) -> Vec<Value> {
    let mut messages = Vec::new();
    for (index, turn) in record.turns.iter().enumerate() {
        messages.extend(question(turn));
        let mut writer = Writer::new(settings.clone());
        writer.replay(turn);
        writer.finish(Ok(record.status_of(index).clone()));
        messages.push(answer(&turn.id, writer.take()));
    }
    messages.extend(record.unread.iter().filter_map(question));
    messages
}

fn question(turn: &Turn) -> Option<Value> {
    let question = turn.question.as_ref()?;
    let mut parts: Vec<Value> = question.media.iter().filter_map(file).collect();
    if !question.text.is_empty() || parts.is_empty() {
        parts.push(json!({"type": "text", "text": question.text}));
    }
    Some(json!({"id": turn.id, "role": "user", "parts": parts}))
}

fn file(media: &Media) -> Option<Value> {
    let url = match media.source() {
        MediaSource::Base64(data) => format!("data:{};base64,{data}", media.mime_type()),
        MediaSource::Url(url) => url.to_string(),
        _ => return None,
    };
    let mut part = json!({"type": "file", "mediaType": media.mime_type(), "url": url});
    if let Some(name) = media.name() {
        part["filename"] = name.into();
    }
    Some(part)
}

fn answer(turn_id: &str, chunks: Vec<Value>) -> Value {
    let mut parts: Vec<Value> = Vec::new();
    let mut metadata = Value::Null;
    let mut text = String::new();
    let mut text_part = 0;
    for mut chunk in chunks {
        let kind = kind(&chunk).to_owned();
        match kind.as_str() {
            "start-step" => parts.push(json!({"type": "step-start"})),
            "text-start" | "reasoning-start" => {
                text_part = parts.len();
                parts.push(json!({"type": kind.trim_end_matches("-start"), "state": "done"}));
            }
            "text-delta" | "reasoning-delta" => text.extend(chunk["delta"].as_str()),
            "text-end" | "reasoning-end" => {
                parts[text_part]["text"] = std::mem::take(&mut text).into()
            }
            "message-metadata" => metadata = chunk["messageMetadata"].take(),
            kind if kind.starts_with("tool-") => update_call(&mut parts, kind, chunk),
            kind if kind.starts_with("data-") || kind == "source-url" => parts.push(chunk),
            _ => {}
        }
    }
    let id = format!("{turn_id}{REPLY}");
    json!({"id": id, "role": "assistant", "metadata": metadata, "parts": parts})
}

fn update_call(parts: &mut Vec<Value>, kind: &str, mut chunk: Value) {
    let id = chunk["toolCallId"].take();
    let at = parts.iter().rposition(|part| part["toolCallId"] == id).unwrap_or_else(|| {
        let name = chunk["toolName"].as_str().unwrap_or_default();
        parts.push(json!({"type": format!("tool-{name}"), "toolCallId": id}));
        parts.len() - 1
    });
    let part = &mut parts[at];
    for field in ["input", "output", "errorText", "providerExecuted", "toolMetadata"] {
        if let Some(value) = chunk.get_mut(field) {
            part[field] = value.take();
        }
    }
    part["state"] = kind.trim_start_matches("tool-").into();
    if kind == "tool-approval-request" {
        part["state"] = "approval-requested".into();
        part["approval"] = json!({"id": id});
    } else if kind == "tool-output-denied" {
        part["approval"] = json!({"id": id, "approved": false});
    }
}
