//! Writing the conversation, which must open and close with a turn of the user's.

use std::slice;

use super::TOKEN_FIELD;
use crate::codec::{Call, GO_ON, JsonWriter, has_content, media_in, said, wire_name};
use crate::error::Result;
use crate::message::{Media, MediaSource, Message, Part, PartKind, Role, ToolCall, ToolResult};

/// What Google takes in place of a signature, for a call that this model did not make.
const NO_SIGNATURE: &str = r#""thoughtSignature":"skip_thought_signature_validator""#;

pub(super) fn write(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    body.key("contents").begin_array();
    let last_role = body.conversation(call, false, |body, written, last_role| {
        turns(call, written, last_role, body)?;
        Ok(*last_role)
    })?;
    if last_role.is_none_or(|role| role == Role::Assistant) {
        go_on(body);
    }
    body.end_array();
    Ok(())
}

fn turns(
    call: &Call<'_>,
    written: usize,
    last_role: &mut Option<Role>,
    body: &mut JsonWriter<'_>,
) -> Result<()> {
    for (message, answers) in call.turns().skip(written) {
        match message.role() {
            Role::Tool => results(call, answers, body),
            // The next segment is asked for by the same request, and the token.
            Role::Assistant if token_in(call, message).is_some() => continue,
            Role::Assistant if has_substance(call, message) => {
                if last_role.is_none() {
                    go_on(body);
                }
                assistant(call, message, body);
            }
            Role::User | Role::System if has_content(message.parts()) => {
                media_in(message.parts()).try_for_each(|file| call.check_reach(file))?;
                user(message, body);
            }
            _ => continue,
        }
        *last_role = Some(message.role());
    }
    Ok(())
}

/// The field with the token, if `message` is a reply whose next segment is still to come.
pub(super) fn token_in<'m>(call: &Call<'_>, message: &'m Message) -> Option<&'m str> {
    let echo = call.model_echo(message.parts().last()?)?;
    echo.strip_prefix('"')?.starts_with(TOKEN_FIELD).then_some(echo)
}

fn has_substance(call: &Call<'_>, message: &Message) -> bool {
    let counts = |part: &Part| match part.kind() {
        PartKind::ToolCall(_) => true,
        PartKind::Opaque => call.model_echo(part).is_some(),
        _ => false,
    };
    message.parts().iter().any(counts) || has_content(message.parts())
}

fn user(message: &Message, body: &mut JsonWriter<'_>) {
    begin("user", body);
    text_and_media(message.role(), message.parts(), body);
    end(body);
}

fn text_and_media(role: Role, parts: &[Part], body: &mut JsonWriter<'_>) {
    for part in parts {
        if let PartKind::Media(file) = part.kind() {
            media(file, body.begin_object()).end_object();
        } else if let Some(text) = said(part) {
            body.begin_object().key("text").user_text(role, text).end_object();
        }
    }
}

fn go_on(body: &mut JsonWriter<'_>) {
    begin("user", body);
    end(body.begin_object().key("text").string(GO_ON).end_object());
}

fn assistant(call: &Call<'_>, message: &Message, body: &mut JsonWriter<'_>) {
    let mut first_call = true;
    begin("model", body);
    for part in message.parts() {
        let mut echo = call.model_echo(part);
        match part.kind() {
            PartKind::Text(text) | PartKind::Refusal(text)
                if echo.is_some() || !text.is_empty() =>
            {
                body.begin_object().key("text").text(text)
            }
            PartKind::Thought(text) if echo.is_some() => {
                body.begin_object().key("text").text(text).raw(r#""thought":true"#)
            }
            PartKind::ToolCall(tool) => {
                echo = echo.or(std::mem::take(&mut first_call).then_some(NO_SIGNATURE));
                body.begin_object().key("functionCall").begin_object();
                body.key("id").string(tool.provider_id()).key("name").string(&wire_name(tool));
                body.key("args").arguments_object(tool).end_object()
            }
            PartKind::Media(file) if echo.is_some() => media(file, body.begin_object()),
            PartKind::Media(_) => {
                text_and_media(
                    Role::Assistant,
                    &call.fit_media(slice::from_ref(part), |_| true),
                    body,
                );
                continue;
            }
            PartKind::Opaque if echo.is_some() => body.begin_object(),
            _ => continue,
        };
        if let Some(echo) = echo {
            body.raw(echo);
        }
        body.end_object();
    }
    end(body);
}

/// One content with exactly one part for each call, and then one with the media that they cannot hold.
fn results<'a>(
    call: &Call<'_>,
    answers: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>,
    body: &mut JsonWriter<'_>,
) {
    let fits = |file: &&Media| call.family().mixes_tools && fits_in_result(file);
    let mut left_over = Vec::new();
    begin("user", body);
    for (tool, result) in answers {
        let content = call.fit_media(result.content(), |_| true);
        body.begin_object().key("functionResponse").begin_object();
        body.key("id").string(tool.provider_id()).key("name").string(&wire_name(tool));
        // Always a string: the API would take a `$ref` in an object for a reference to media.
        body.key("response").begin_object().key(if result.is_error() { "error" } else { "output" });
        body.begin_string().push_texts(&content).end_string().end_object();
        let files = media_in(&content);
        left_over.extend(files.clone().filter(|file| !fits(file)).map(|file| (tool, file.clone())));
        if files.clone().any(|file| fits(&file)) {
            body.key("parts").begin_array();
            for file in files.filter(fits) {
                media(file, body.begin_object()).end_object();
            }
            body.end_array();
        }
        body.end_object().end_object();
    }
    end(body);
    if left_over.is_empty() {
        return;
    }
    begin("user", body);
    for (tool, file) in left_over {
        let label = format!("From the call of `{}` (id `{}`):", tool.name(), tool.provider_id());
        body.begin_object().key("text").string(&label).end_object();
        media(&file, body.begin_object()).end_object();
    }
    end(body);
}

fn fits_in_result(file: &Media) -> bool {
    const TYPES: [&str; 5] =
        ["image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain"];
    matches!(file.source(), MediaSource::Base64(_)) && TYPES.contains(&file.mime_type())
}

fn media<'w, 'b>(file: &Media, body: &'w mut JsonWriter<'b>) -> &'w mut JsonWriter<'b> {
    const FILES: &str = "https://generativelanguage.googleapis.com/v1beta/";
    let (kind, field, start, value) = match file.source() {
        MediaSource::Base64(data) => ("inlineData", "data", "", data),
        MediaSource::Uploaded { id, .. } if id.as_str().starts_with("files/") => {
            ("fileData", "fileUri", FILES, id)
        }
        MediaSource::Url(uri) | MediaSource::Uploaded { id: uri, .. } => {
            ("fileData", "fileUri", "", uri)
        }
    };
    body.key(kind).begin_object().key("mimeType").string(file.mime_type());
    body.key(field).begin_string().push_str(start).push_text(value).end_string().end_object()
}

fn begin(role: &str, body: &mut JsonWriter<'_>) {
    body.begin_object().key("role").string(role).key("parts").begin_array();
}

fn end(body: &mut JsonWriter<'_>) {
    body.end_array().end_object();
}
