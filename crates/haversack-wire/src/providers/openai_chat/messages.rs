//! The `messages` of a request.

use serde_json::value::RawValue;

use super::echo::{Kept, ThoughtField};
use super::media;
use crate::codec::{Call, JsonWriter, Reasoning};
use crate::error::Result;
use crate::message::{Message, Part, PartKind, Role, ToolCall, ToolResult};
use crate::text::Str;

/// What Gemini takes in place of the signature of a call that it did not make.
const NO_SIGNATURE: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;

pub(super) fn write(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    body.key("messages").begin_array();
    if let Some(system) = call.request.system_prompt() {
        begin(body, "system").key("content").text(&system).end_object();
    }
    body.conversation(call, false, |body, written, state| turns(call, written, state, body))?;
    body.end_array();
    Ok(())
}

fn turns(
    call: &Call<'_>,
    written: usize,
    after_results: &mut bool,
    body: &mut JsonWriter<'_>,
) -> Result<()> {
    let mut turns = call.turns().skip(written).peekable();
    while let Some((message, results)) = turns.next() {
        match message.role() {
            Role::Assistant => {
                assistant(call, message, turns.peek().map(|(next, _)| *next), body);
                *after_results = false;
            }
            Role::Tool => *after_results = !tool_results(call, results, body)?,
            Role::System if call.vendor.chat.late_system => {
                begin(body, "system").key("content").text(&message.text()).end_object();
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

fn begin<'b, 'w>(body: &'b mut JsonWriter<'w>, role: &str) -> &'b mut JsonWriter<'w> {
    body.begin_object().key("role").string(role)
}

fn begin_user(call: &Call<'_>, after_results: bool, body: &mut JsonWriter<'_>) {
    if after_results && !call.vendor.chat.user_after_tool {
        body.raw(r#"{"role":"assistant","content":"OK"}"#);
    }
    begin(body, "user").key("content");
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
    results: impl Iterator<Item = (&'r ToolCall, &'r ToolResult)> + Clone,
    body: &mut JsonWriter<'_>,
) -> Result<bool> {
    let ids = call.vendor.chat.ids;
    let has_media = |result: &ToolResult| result.content().iter().any(is_media);
    let mut any_media = false;
    for (tool_call, result) in results.clone() {
        body.begin_object().raw(r#""role":"tool""#).key("tool_call_id").string(&ids.id(tool_call));
        body.key("content");
        body.begin_string().push_str(if result.is_error() { "Error: " } else { "" });
        body.push_texts(result.content());
        if has_media(result) {
            any_media = true;
            body.push_str(if result.text().is_empty() { "" } else { "\n" });
            body.push_str("(The result's files follow in the next user message.)");
        }
        body.end_string().end_object();
    }
    if any_media {
        let mut parts = Vec::new();
        for (tool_call, result) in results.filter(|(_, result)| has_media(result)) {
            parts.push(format!("Files from the result of call {}:", ids.id(tool_call)).into());
            parts.extend(result.content().iter().filter(|part| is_media(part)).cloned());
        }
        begin_user(call, true, body);
        user_content(call, &parts, body)?;
        body.end_object();
    }
    Ok(any_media)
}

fn assistant(
    call: &Call<'_>,
    message: &Message,
    next: Option<&Message>,
    body: &mut JsonWriter<'_>,
) {
    let parts = message.parts();
    let texts = parts.iter().filter_map(|part| match part.kind() {
        PartKind::Text(text) | PartKind::Refusal(text) if !text.is_empty() => Some(text),
        _ => None,
    });
    let (has_text, has_calls) =
        (texts.clone().next().is_some(), message.tool_calls().next().is_some());
    if !has_text && !has_calls {
        return;
    }
    let thought = parts.iter().find_map(|part| match part.kind() {
        PartKind::Thought(text) => Some((text, Kept::of(call, part)?)),
        _ => None,
    });
    body.begin_object().raw(r#""role":"assistant""#).key("content");
    match &thought {
        Some((thought, Kept { field: Some(ThoughtField::Content), .. })) => {
            body.begin_array().begin_object().key("type").string("thinking").key("thinking");
            text_part(body.begin_array(), thought);
            body.end_array().end_object();
            texts.for_each(|text| text_part(body, text));
            body.end_array();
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
        _ if has_calls && call.vendor.chat.reasoning == Reasoning::DeepSeek => {
            body.key("reasoning_content").string("")
        }
        _ => body,
    };
    let mut opaque = parts.iter().filter(|part| matches!(part.kind(), PartKind::Opaque));
    let extra = opaque.find_map(|part| Kept::of(call, part)?.extra_content);
    body.optional("extra_content", &extra);
    if has_calls {
        tool_calls(call, parts, next, extra.is_some(), body);
    }
    body.end_object();
}

fn tool_calls(
    call: &Call<'_>,
    parts: &[Part],
    next: Option<&Message>,
    mut signed: bool,
    body: &mut JsonWriter<'_>,
) {
    let quirks = &call.vendor.chat;
    let mut results = next.into_iter().flat_map(Message::results);
    body.key("tool_calls").begin_array();
    for part in parts {
        let PartKind::ToolCall(tool_call) = part.kind() else { continue };
        body.begin_object().key("id").string(&quirks.ids.id(tool_call));
        body.raw(r#""type":"function""#).key("function").begin_object();
        body.key("name").string(tool_call.name()).key("arguments");
        // Servers that render a chat template fail on arguments that are not JSON. Such a call has
        // failed, so the others need no check.
        let arguments = tool_call.arguments();
        if results.next().is_some_and(ToolResult::is_error) && !tool_call.has_object_arguments() {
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
