//! The `messages` of a request. Each has one text, and its images beside that.

use crate::codec::{Call, JsonWriter, media_in, wire_name};
use crate::error::Result;
use crate::message::{Media, MediaSource, Message, Part, PartKind, Role};
use crate::text::Str;

pub(super) fn write(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    body.key("messages").begin_array();
    if let Some(system) = call.request.system_prompt() {
        begin(body, "system").key("content").text(&system).end_object();
    }
    body.conversation(call, false, |body, written, _: &mut ()| turns(call, written, body))?;
    body.end_array();
    Ok(())
}

fn turns(call: &Call<'_>, written: usize, body: &mut JsonWriter<'_>) -> Result<()> {
    for (message, results) in call.turns().skip(written) {
        match message.role() {
            Role::Assistant => assistant(call, message, body),
            Role::Tool => {
                for (tool_call, result) in results {
                    begin(body, "tool").key("tool_name").string(&wire_name(tool_call));
                    body.key("tool_call_id").string(tool_call.provider_id());
                    let parts = call.fit_media(result.content(), is_taken);
                    // `fit_media` takes every protocol to have a form for an image by URL.
                    let parts = parts.iter().map(|part| match part.kind() {
                        PartKind::Media(media) if !is_taken(media) => {
                            media.omitted("this model fetches nothing")
                        }
                        _ => part.clone(),
                    });
                    let start = if result.is_error() { "Error: " } else { "" };
                    content(start, &Vec::from_iter(parts), body);
                    body.end_object();
                }
            }
            // Many chat templates allow one system message, at the start.
            Role::User | Role::System => {
                if let Some(media) = media_in(message.parts()).find(|media| !is_taken(media)) {
                    let what = format!("this `{}` media", media.mime_type());
                    return Err(
                        call.unsupported(&what, "send the bytes of an image or a text file")
                    );
                }
                content("", message.parts(), begin(body, "user"));
                body.end_object();
            }
        }
    }
    Ok(())
}

fn begin<'b, 'w>(body: &'b mut JsonWriter<'w>, role: &str) -> &'b mut JsonWriter<'w> {
    body.begin_object().key("role").string(role)
}

fn is_taken(media: &Media) -> bool {
    is_text(media) || binary(media).is_some()
}

fn is_text(media: &Media) -> bool {
    let mime_type = media.mime_type();
    (mime_type.starts_with("text/") || mime_type.ends_with("/json"))
        && matches!(media.source(), MediaSource::Base64(_))
}

/// The base64 for `images`, which holds sound too.
fn binary(media: &Media) -> Option<&Str> {
    let MediaSource::Base64(data) = media.source() else { return None };
    let mime_type = media.mime_type();
    let is_wav = matches!(mime_type, "audio/wav" | "audio/wave" | "audio/x-wav");
    (is_wav || mime_type.starts_with("image/")).then_some(data)
}

fn content(start: &str, parts: &[Part], body: &mut JsonWriter<'_>) {
    body.key("content").begin_string().push_str(start);
    let mut separator = "";
    for part in parts {
        match part.kind() {
            PartKind::Text(text) => body.push_str(separator).push_text(text),
            PartKind::Media(file) if is_text(file) => {
                body.push_str(separator);
                if let Some(name) = file.name() {
                    body.push_str(name).push_str(":\n");
                }
                body.push_str(&String::from_utf8_lossy(&file.to_bytes().unwrap_or_default()))
            }
            _ => continue,
        };
        separator = "\n";
    }
    body.end_string();
    let mut images = media_in(parts).filter_map(binary).peekable();
    if images.peek().is_some() {
        images.fold(body.key("images").begin_array(), |body, data| body.text(data)).end_array();
    }
}

fn assistant(call: &Call<'_>, message: &Message, body: &mut JsonWriter<'_>) {
    let mut texts = (message.parts().iter())
        .filter_map(|part| match part.kind() {
            PartKind::Text(text) | PartKind::Refusal(text) if !text.is_empty() => Some(text),
            _ => None,
        })
        .peekable();
    let has_calls = message.tool_calls().next().is_some();
    if texts.peek().is_none() && !has_calls {
        return;
    }
    let string = begin(body, "assistant").key("content").begin_string();
    texts.fold(string, |body, text| body.push_text(text)).end_string();
    // The protocol is not compared, since a history may have begun over Chat Completions.
    let thought = message.parts().iter().find_map(|part| match part.kind() {
        PartKind::Thought(text) if part.echo()?.origin().provider() == call.provider => Some(text),
        _ => None,
    });
    if let Some(thought) = thought {
        body.key("thinking").text(thought);
    }
    if has_calls {
        body.key("tool_calls").begin_array();
        for tool_call in message.tool_calls() {
            body.begin_object().key("id").string(tool_call.provider_id());
            body.key("function").begin_object().key("name").string(&wire_name(tool_call));
            body.key("arguments").arguments_object(tool_call).end_object().end_object();
        }
        body.end_array();
    }
    body.end_object();
}
