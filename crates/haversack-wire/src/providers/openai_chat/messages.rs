//! The `messages` of a request.

use serde_json::value::RawValue;

use super::echo::{Kept, ThoughtField};
use super::{media, think_tags};
use crate::codec::{Call, GO_ON, JsonWriter, Reasoning, wire_name};
use crate::error::Result;
use crate::message::{Message, Part, PartKind, Role, ToolCall, ToolResult};
use crate::text::Str;

/// What Gemini takes in place of the signature of a call that it did not make.
const NO_SIGNATURE: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;

const SYSTEM: &str = r#"{"role":"system","content":"#;
const USER: &str = r#"{"role":"user","content":"#;

pub(super) fn write(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    body.key("messages").begin_array();
    if let Some(system) = call.request.system_prompt() {
        body.begin_object_with(SYSTEM);
        match call.marks_system_prompt() {
            true => body.marked_text("text", &system),
            false => body.text(&system),
        };
        body.end_object();
    }
    body.conversation(call, false, |body, written, state| turns(call, written, state, body))?;
    let ends_open = call.request.history.last().is_some_and(|last| last.role() == Role::Assistant);
    if ends_open && !call.family().prefill {
        body.begin_object_with(USER).string(GO_ON).end_object();
    }
    body.end_array();
    Ok(())
}

fn turns(
    call: &Call<'_>,
    written: usize,
    after_results: &mut bool,
    body: &mut JsonWriter<'_>,
) -> Result<()> {
    for (message, results) in call.turns().skip(written) {
        match message.role() {
            Role::Assistant => {
                assistant(call, message, body);
                *after_results = false;
            }
            Role::Tool => *after_results = !tool_results(call, results, body)?,
            Role::System if call.quirks.late_system => {
                body.begin_object_with(SYSTEM).text(&message.text()).end_object();
            }
            Role::User | Role::System => {
                begin_user(call, std::mem::take(after_results), body);
                user_content(call, message.parts(), body)?;
                body.end_object();
            }
        }
    }
    Ok(())
}

fn begin_user(call: &Call<'_>, after_results: bool, body: &mut JsonWriter<'_>) {
    if after_results && !call.quirks.user_after_tool {
        body.raw(r#"{"role":"assistant","content":"OK"}"#);
    }
    body.begin_object_with(USER);
}

fn user_content(call: &Call<'_>, parts: &[Part], body: &mut JsonWriter<'_>) -> Result<()> {
    // A string is the one form that every server takes.
    if !parts.iter().any(is_media) {
        joined(body, parts.iter().filter_map(Part::as_text), "\n");
        return Ok(());
    }
    body.begin_array();
    for part in parts {
        match part.kind() {
            PartKind::Text(text) if !text.is_empty() => text_part(body, text),
            PartKind::Media(item) => media::write(call, item, body)?,
            _ => {}
        }
    }
    body.end_array();
    Ok(())
}

/// Says whether a user message followed, which it does when a result has media: a tool message
/// can hold only text.
fn tool_results<'r>(
    call: &Call<'_>,
    results: impl Iterator<Item = (&'r ToolCall, &'r ToolResult)>,
    body: &mut JsonWriter<'_>,
) -> Result<bool> {
    let ids = call.quirks.ids;
    let mut files: Vec<Part> = Vec::new();
    for (tool_call, result) in results {
        let content = call.fit_media(result.content(), |it| media::obstacle(call, it).is_none());
        body.begin_object_with(r#"{"role":"tool","tool_call_id":"#).string(&ids.id(tool_call));
        body.key("content");
        body.begin_string().push_str(if result.is_error() { "Error: " } else { "" });
        body.push_texts(&content);
        if content.iter().any(is_media) {
            body.push_str(if content.iter().all(is_media) { "" } else { "\n" });
            body.push_str("(The result's files follow in the next user message.)");
            files.push(format!("Files from the result of call {}:", ids.id(tool_call)).into());
            files.extend(content.iter().filter(|part| is_media(part)).cloned());
        }
        body.end_string().end_object();
    }
    if !files.is_empty() {
        begin_user(call, true, body);
        user_content(call, &files, body)?;
        body.end_object();
    }
    Ok(!files.is_empty())
}

fn assistant(call: &Call<'_>, message: &Message, body: &mut JsonWriter<'_>) {
    let parts = message.parts();
    let texts = parts.iter().filter_map(|part| match part.kind() {
        PartKind::Text(text) | PartKind::Refusal(text) if !text.is_empty() => Some(text),
        _ => None,
    });
    let has_text = texts.clone().next().is_some();
    let has_calls = message.tool_calls().next().is_some();
    if !has_text && !has_calls {
        return;
    }
    let thought = parts.iter().find_map(|part| match part.kind() {
        PartKind::Thought(text) => Some((text, Kept::of(call, part)?)),
        _ => None,
    });
    body.begin_object_with(r#"{"role":"assistant","content":"#);
    match &thought {
        Some((thought, Kept { field: Some(ThoughtField::Content), .. })) => {
            body.begin_array().begin_object().key("type").string("thinking").key("thinking");
            text_part(body.begin_array(), thought);
            body.end_array().end_object();
            texts.for_each(|text| text_part(body, text));
            body.end_array();
        }
        Some((thought, Kept { field: Some(ThoughtField::Tags), .. })) => {
            body.begin_string().push_str(think_tags::OPEN).push_str("\n").push_text(thought);
            body.push_str("\n").push_str(think_tags::CLOSE).push_str("\n\n");
            texts.fold(&mut *body, JsonWriter::push_text).end_string();
        }
        _ if has_text => joined(body, texts, ""),
        _ => _ = body.raw("null"),
    }
    match thought.map(|(text, kept)| (text, kept.reasoning_details, kept.field)) {
        Some((_, Some(details), _)) => body.key("reasoning_details").raw(details.get()),
        Some((text, _, Some(ThoughtField::Reasoning))) => body.key("reasoning").text(text),
        Some((text, _, Some(ThoughtField::ReasoningContent))) => {
            body.key("reasoning_content").text(text)
        }
        _ if call.quirks.reasoning == Reasoning::DeepSeek => {
            body.key("reasoning_content").string("")
        }
        _ => body,
    };
    let mut opaque = parts.iter().filter(|part| matches!(part.kind(), PartKind::Opaque));
    let extra = opaque.find_map(|part| Kept::of(call, part)?.extra_content);
    body.optional("extra_content", &extra);
    if has_calls {
        tool_calls(call, parts, extra.is_some(), body);
    }
    body.end_object();
}

fn tool_calls(call: &Call<'_>, parts: &[Part], mut signed: bool, body: &mut JsonWriter<'_>) {
    let quirks = call.quirks;
    body.key("tool_calls").begin_array();
    for part in parts {
        let PartKind::ToolCall(tool_call) = part.kind() else { continue };
        body.begin_object_with(r#"{"id":"#).string(&quirks.ids.id(tool_call));
        body.raw(r#""type":"function""#).key("function").begin_object_with(r#"{"name":"#);
        body.string(&wire_name(tool_call)).key("arguments");
        // Servers that render a chat template fail on arguments that are not JSON.
        let arguments = tool_call.arguments();
        if !tool_call.has_object_arguments() {
            body.string(&serde_json::json!({ "invalid_arguments": arguments }).to_string());
        } else {
            body.text(arguments);
        }
        body.end_object();
        let own = Kept::of(call, part).and_then(|kept| kept.extra_content).map(RawValue::get);
        if let Some(extra) = own.or((quirks.signed_calls && !signed).then_some(NO_SIGNATURE)) {
            body.key("extra_content").raw(extra);
        }
        signed = true;
        body.end_object();
    }
    body.end_array();
}

fn is_media(part: &Part) -> bool {
    matches!(part.kind(), PartKind::Media(_))
}

fn text_part(body: &mut JsonWriter<'_>, text: &Str) {
    body.begin_object().key("type").string("text").key("text").text(text).end_object();
}

fn joined<'t>(body: &mut JsonWriter<'_>, texts: impl Iterator<Item = &'t Str>, separator: &str) {
    body.begin_string();
    for (index, text) in texts.enumerate() {
        if index > 0 {
            body.push_str(separator);
        }
        body.push_text(text);
    }
    body.end_string();
}
