//! Writing the conversation, which must open and close with a turn of the user's.

use super::model::Model;
use crate::codec::{Call, GO_ON, JsonWriter, has_content, media_in, said};
use crate::error::Result;
use crate::message::{Media, MediaSource, Message, Part, PartKind, Role, ToolCall, ToolResult};

/// What Google takes in place of a signature, for a call that this model did not make.
const NO_SIGNATURE: &str = r#""thoughtSignature":"skip_thought_signature_validator""#;

pub(super) fn write(call: &Call<'_>, model: Model<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    body.key("contents").begin_array();
    let last_role = body.conversation(call, false, |body, written, last_role| {
        turns(call, model, written, last_role, body);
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
    model: Model<'_>,
    written: usize,
    last_role: &mut Option<Role>,
    body: &mut JsonWriter<'_>,
) {
    for (message, answers) in call.turns().skip(written) {
        match message.role() {
            Role::Tool => results(model, answers, body),
            Role::Assistant if has_substance(call, message) => {
                if last_role.is_none() {
                    go_on(body);
                }
                assistant(call, message, body);
            }
            Role::User | Role::System if has_content(message.parts()) => user(message, body),
            _ => continue,
        }
        *last_role = Some(message.role());
    }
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
    for part in message.parts() {
        if let PartKind::Media(file) = part.kind() {
            media(file, body.begin_object()).end_object();
        } else if let Some(text) = said(part) {
            body.begin_object().key("text").user_text(message.role(), text).end_object();
        }
    }
    end(body);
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
                body.key("id").string(tool.provider_id()).key("name").string(tool.name());
                body.key("args").arguments_object(tool).end_object()
            }
            PartKind::Media(file) => media(file, body.begin_object()),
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
    model: Model<'_>,
    answers: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)> + Clone,
    body: &mut JsonWriter<'_>,
) {
    let fits = |file: &&Media| model.mixes_tools() && fits_in_result(file);
    let mut has_more = false;
    begin("user", body);
    for (call, result) in answers.clone() {
        body.begin_object().key("functionResponse").begin_object();
        body.key("id").string(call.provider_id()).key("name").string(call.name());
        // Always a string: the API would take a `$ref` in an object for a reference to media.
        body.key("response").begin_object().key(if result.is_error() { "error" } else { "output" });
        body.begin_string().push_texts(result.content()).end_string().end_object();
        let files = media_in(result.content());
        has_more |= files.clone().any(|file| !fits(&file));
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
    if !has_more {
        return;
    }
    begin("user", body);
    for (call, result) in answers {
        for file in media_in(result.content()).filter(|file| !fits(file)) {
            let label =
                format!("From the call of `{}` (id `{}`):", call.name(), call.provider_id());
            body.begin_object().key("text").string(&label).end_object();
            media(file, body.begin_object()).end_object();
        }
    }
    end(body);
}

fn fits_in_result(file: &Media) -> bool {
    const TYPES: [&str; 5] =
        ["image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain"];
    matches!(file.source(), MediaSource::Base64(_)) && TYPES.contains(&file.mime_type())
}

fn media<'w, 'b>(file: &Media, body: &'w mut JsonWriter<'b>) -> &'w mut JsonWriter<'b> {
    let (kind, field, value) = match file.source() {
        MediaSource::Base64(data) => ("inlineData", "data", data),
        MediaSource::Url(url) => ("fileData", "fileUri", url),
    };
    body.key(kind).begin_object().key("mimeType").string(file.mime_type());
    body.key(field).text(value).end_object()
}

fn begin(role: &str, body: &mut JsonWriter<'_>) {
    body.begin_object().key("role").string(role).key("parts").begin_array();
}

fn end(body: &mut JsonWriter<'_>) {
    body.end_array().end_object();
}
