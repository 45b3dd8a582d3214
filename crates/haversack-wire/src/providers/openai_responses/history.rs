//! Writing the conversation as input items.
//!
//! The API ties a reasoning item to the items that it led to, by their ids, and refuses either
//! without the other. A trim, a hook or the token limit may have taken one of them away, and
//! reasoning that is only an id is of no use to a server that has stored nothing.

use super::encode::begin_function;
use super::reply::{BY_CLIENT, ItemEcho};
use crate::codec::{Call, GO_ON, IdRule, JsonWriter, has_content, media_in, said, wire_name};
use crate::error::Result;
use crate::message::{Media, MediaSource, Message, Part, PartKind, Role, ToolCall, ToolResult};
use crate::request::{Search, ToolSpec};
use crate::text::Str;

const IDS: IdRule = IdRule::UpTo(64);

pub(super) fn write(
    call: &Call<'_>,
    system: Option<&Str>,
    body: &mut JsonWriter<'_>,
) -> Result<()> {
    body.key("input").begin_array();
    if let Some(system) = system {
        match call.marks_system_prompt() {
            true => begin_role("developer", body).marked_text("input_text", system),
            false => begin_role("system", body).text(system),
        };
        body.end_object();
    }
    let is_stored = is_stored(call);
    let has_input = match Search::of(call.request) {
        // What a search has found depends on the tools, so it is written anew.
        Some(search) => turns(call, Some(&search), 0, &mut false, body)?,
        None => body.conversation(call, is_stored, |body, written, state| {
            turns(call, None, written, state, body)
        })?,
    };
    if !has_input {
        begin_role("user", body).string(GO_ON).end_object();
    }
    body.end_array();
    Ok(())
}

/// Whether the user has overruled `store: false`.
fn is_stored(call: &Call<'_>) -> bool {
    call.extra("store").is_some_and(|store| *store != false)
}

fn begin_role<'w, 'b>(role: &str, body: &'w mut JsonWriter<'b>) -> &'w mut JsonWriter<'b> {
    body.begin_object().key("role").string(role).key("content")
}

/// Says whether anyone but the assistant has spoken.
fn turns(
    call: &Call<'_>,
    search: Option<&Search<'_>>,
    written: usize,
    has_input: &mut bool,
    body: &mut JsonWriter<'_>,
) -> Result<bool> {
    let mut turns = call.turns().skip(written).peekable();
    while let Some((message, answers)) = turns.next() {
        match message.role() {
            Role::Assistant => {
                // A search's output has no room for an error, so one that failed is a plain call.
                let answered = turns.peek().into_iter().flat_map(|(_, answers)| answers.clone());
                let searched =
                    answered.filter_map(|(tool, answer)| search?.found(tool, answer).map(|_| tool));
                assistant(call, message, search, &Vec::from_iter(searched), body);
            }
            Role::Tool => {
                for (tool, answer) in answers {
                    match search.and_then(|search| search.found(tool, answer)) {
                        Some(found) => search_output(call, tool, &found, body)?,
                        None => result(call, tool, answer, body)?,
                    }
                }
            }
            Role::User | Role::System if has_content(message.parts()) => user(call, message, body)?,
            Role::User | Role::System => continue,
        }
        *has_input |= message.role() != Role::Assistant;
    }
    Ok(*has_input)
}

fn user(call: &Call<'_>, message: &Message, body: &mut JsonWriter<'_>) -> Result<()> {
    let role = if message.role() == Role::System { "system" } else { "user" };
    begin_role(role, body);
    if let [only] = message.parts()
        && let Some(text) = only.as_text()
    {
        body.text(text);
    } else {
        contents(call, message.parts(), body.begin_array())?;
        body.end_array();
    }
    body.end_object();
    Ok(())
}

/// `searches` are those of its calls that go in the form of a search for tools.
fn assistant(
    call: &Call<'_>,
    message: &Message,
    search: Option<&Search<'_>>,
    searches: &[&ToolCall],
    body: &mut JsonWriter<'_>,
) {
    let parts = message.parts();
    // Reasoning waits here for an item of its own model, and is left out if none comes.
    let mut waiting = 0;
    let mut has_reasoned = false;
    for (index, part) in parts.iter().enumerate() {
        let echo = call.model_echo(part).filter(|echo| !is_reasoning(part, echo));
        let is_search = matches!(part.kind(), PartKind::ToolCall(tool) if searches.contains(&tool));
        // An item's id is of no use in an item of another type.
        let echo = echo.map(ItemEcho::read).filter(|echo| (echo.rest == BY_CLIENT) == is_search);
        if echo.is_some() {
            for thought in &parts[waiting..index] {
                let reasoning = call.model_echo(thought).filter(|echo| is_reasoning(thought, echo));
                let Some(reasoning) = reasoning else { continue };
                has_reasoned = is_stored(call) || stands_alone(call, reasoning);
                if has_reasoned {
                    body.begin_object().raw(reasoning).end_object();
                }
            }
            waiting = index;
        }
        let is_item = echo.is_some();
        let ItemEcho { follows_reasoning, identity, rest } = echo.unwrap_or_default();
        let identity = if follows_reasoning && !has_reasoned { "" } else { identity };
        match part.kind() {
            PartKind::Text(text) | PartKind::Thought(text) if !identity.is_empty() => {
                begin_output(body).raw(r#""type":"output_text","annotations":[]"#);
                body.key("text").text(text).end_object().end_array()
            }
            PartKind::Refusal(text) if !identity.is_empty() => {
                begin_output(body).raw(r#""type":"refusal""#);
                body.key("refusal").text(text).end_object().end_array()
            }
            PartKind::Text(text) | PartKind::Refusal(text) if !text.is_empty() => {
                begin_assistant(body).text(text)
            }
            PartKind::Thought(text) if is_item && !text.is_empty() => {
                begin_assistant(body).text(text)
            }
            PartKind::Media(media) => begin_assistant(body).media_note(media),
            PartKind::ToolCall(tool) if is_search => {
                body.begin_object().raw(r#""type":"tool_search_call","status":"completed""#);
                if !is_item {
                    body.raw(BY_CLIENT);
                }
                body.key("call_id").string(&IDS.id(tool)).key("arguments").arguments_object(tool)
            }
            PartKind::ToolCall(tool) => {
                body.begin_object().raw(r#""type":"function_call""#);
                // A tool that was found is in a namespace of its name, which another model's call lacks.
                if search.is_some_and(|it| it.defers(tool.name()))
                    && !rest.starts_with(r#""namespace""#)
                {
                    body.key("namespace").string(tool.name());
                }
                body.key("call_id").string(&IDS.id(tool)).key("name").string(&wire_name(tool));
                body.key("arguments").text(tool.arguments())
            }
            PartKind::Opaque if !identity.is_empty() => body.begin_object(),
            _ => continue,
        };
        for fields in [identity, rest].into_iter().filter(|fields| !fields.is_empty()) {
            body.raw(fields);
        }
        body.end_object();
    }
}

/// A thought may also be a message of commentary, which was kept out of a typed answer.
fn is_reasoning(part: &Part, echo: &str) -> bool {
    matches!(part.kind(), PartKind::Thought(_)) && !ItemEcho::is_one(echo)
}

/// Whether a reasoning item holds the reasoning itself: encrypted, or from an open model as text.
fn stands_alone(call: &Call<'_>, fields: &str) -> bool {
    let encrypted = fields.split_once(r#""encrypted_content":""#);
    encrypted.is_some_and(|(_, value)| !value.starts_with('"'))
        || (!call.quirks.strict_tools && fields.contains(r#""content":[{"#))
}

fn begin_assistant<'w, 'b>(body: &'w mut JsonWriter<'b>) -> &'w mut JsonWriter<'b> {
    body.begin_object().raw(r#""type":"message","role":"assistant""#).key("content")
}

fn begin_output<'w, 'b>(body: &'w mut JsonWriter<'b>) -> &'w mut JsonWriter<'b> {
    begin_assistant(body).begin_array().begin_object()
}

fn search_output(
    call: &Call<'_>,
    search: &ToolCall,
    found: &[&ToolSpec],
    body: &mut JsonWriter<'_>,
) -> Result<()> {
    body.begin_object().raw(r#""type":"tool_search_output","status":"completed""#).raw(BY_CLIENT);
    body.key("call_id").string(&IDS.id(search)).key("tools").begin_array();
    for tool in found {
        begin_function(call, tool, body)?.raw(r#""defer_loading":true"#).end_object();
    }
    body.end_array().end_object();
    Ok(())
}

fn result(
    call: &Call<'_>,
    tool: &ToolCall,
    result: &ToolResult,
    body: &mut JsonWriter<'_>,
) -> Result<()> {
    let content = &*call.fit_media(result.content(), |media| !is_played(media));
    body.begin_object().raw(r#""type":"function_call_output""#);
    body.key("call_id").string(&IDS.id(tool)).key("output");
    if media_in(content).next().is_none() {
        body.begin_string().push_str(if result.is_error() { "Error: " } else { "" });
        body.push_texts(content).end_string();
    } else {
        body.begin_array();
        if result.is_error() {
            body.raw(r#"{"type":"input_text","text":"Error:"}"#);
        }
        contents(call, content, body)?;
        body.end_array();
    }
    body.end_object();
    Ok(())
}

fn contents(call: &Call<'_>, parts: &[Part], body: &mut JsonWriter<'_>) -> Result<()> {
    for part in parts {
        if let PartKind::Media(file) = part.kind() {
            media(call, file, body)?;
        } else if let Some(text) = said(part) {
            body.begin_object().raw(r#""type":"input_text""#).key("text").text(text).end_object();
        }
    }
    Ok(())
}

fn is_played(media: &Media) -> bool {
    media.mime_type().starts_with("audio/") || media.mime_type().starts_with("video/")
}

fn media(call: &Call<'_>, media: &Media, body: &mut JsonWriter<'_>) -> Result<()> {
    let mime_type = media.mime_type();
    let (kind, subtype) = mime_type.split_once('/').unwrap_or((mime_type, "bin"));
    call.check_reach(media)?;
    body.begin_object();
    match (kind, media.source()) {
        _ if is_played(media) => {
            let advice = "for sound, use an audio model over Chat Completions, or Gemini";
            return Err(call.unsupported(&format!("`{mime_type}` media"), advice));
        }
        ("image", MediaSource::Uploaded { .. }) => {
            body.raw(r#""type":"input_image","detail":"auto""#).key("file_id")
        }
        (_, MediaSource::Uploaded { .. }) => body.raw(r#""type":"input_file""#).key("file_id"),
        ("image", _) => body.raw(r#""type":"input_image","detail":"auto""#).key("image_url"),
        (_, MediaSource::Url(_)) => body.raw(r#""type":"input_file""#).key("file_url"),
        (_, MediaSource::Base64(_)) => {
            let extension = if kind == "text" && subtype != "csv" { "txt" } else { subtype };
            let name = media.name().map_or_else(|| format!("document.{extension}"), str::to_owned);
            body.raw(r#""type":"input_file""#).key("filename").string(&name).key("file_data")
        }
    };
    match media.source() {
        MediaSource::Url(name) | MediaSource::Uploaded { id: name, .. } => body.text(name),
        MediaSource::Base64(data) => {
            body.begin_string().push_str("data:").push_str(mime_type).push_str(";base64,");
            body.push_text(data).end_string()
        }
    };
    body.end_object();
    Ok(())
}
