//! Images, sounds and documents as content parts.

use crate::codec::{Call, Documents, JsonWriter};
use crate::error::Result;
use crate::message::{Media, MediaSource};

/// What keeps the vendor from taking `media`, and what to do instead.
pub(super) fn obstacle(call: &Call<'_>, media: &Media) -> Option<(&'static str, &'static str)> {
    let is_like_openai = call.quirks.documents == Documents::Inline;
    let (family, subtype) = split_type(media);
    match (family, media.source()) {
        ("image" | "audio" | "video", MediaSource::Uploaded { .. }) => {
            Some((" by its id", "send its bytes"))
        }
        (_, MediaSource::Uploaded { .. }) | ("image", _) => None,
        ("video", _) => is_like_openai.then_some(("", "send frames as images")),
        ("audio", MediaSource::Base64(_)) => {
            let is_usual = matches!(audio_format(subtype), "mp3" | "wav");
            (is_like_openai && !is_usual).then_some(("", "send WAV or MP3"))
        }
        (_, MediaSource::Url(_)) if is_like_openai || family == "audio" => {
            Some((" by URL", "send its bytes"))
        }
        _ => None,
    }
}

pub(super) fn write(call: &Call<'_>, media: &Media, body: &mut JsonWriter<'_>) -> Result<()> {
    call.check_reach(media)?;
    if let Some((how, advice)) = obstacle(call, media) {
        return Err(call.unsupported(&format!("`{}`{how}", media.mime_type()), advice));
    }
    let (family, subtype) = split_type(media);
    body.begin_object().key("type");
    match (family, media.source()) {
        // Mistral has the id in the part itself.
        (_, MediaSource::Uploaded { id, .. }) if call.quirks.documents == Documents::AsUrl => {
            body.string("file").key("file_id").text(id)
        }
        (_, MediaSource::Uploaded { id, .. }) => {
            kind(body, "file").begin_object().key("file_id").text(id).end_object()
        }
        ("image", _) => {
            address(kind(body, "image_url").begin_object().key("url"), media).end_object()
        }
        ("video", _) => {
            address(kind(body, "video_url").begin_object().key("url"), media).end_object()
        }
        ("audio", MediaSource::Base64(data)) => {
            kind(body, "input_audio").begin_object().key("data").text(data);
            body.key("format").string(audio_format(subtype)).end_object()
        }
        (_, MediaSource::Base64(_)) if family == "text" || subtype == "json" => {
            let bytes = media.to_bytes().unwrap_or_default();
            kind(body, "text").begin_string();
            if let Some(name) = media.name() {
                body.push_str(name).push_str(":\n");
            }
            body.push_str(&String::from_utf8_lossy(&bytes)).end_string()
        }
        _ if call.quirks.documents == Documents::AsUrl => {
            address(kind(body, "document_url"), media)
        }
        _ => {
            let unnamed = if subtype == "pdf" { "document.pdf" } else { "document" };
            kind(body, "file")
                .begin_object()
                .key("filename")
                .string(media.name().unwrap_or(unnamed));
            address(body.key("file_data"), media).end_object()
        }
    };
    body.end_object();
    Ok(())
}

fn split_type(media: &Media) -> (&str, &str) {
    media.mime_type().split_once('/').unwrap_or((media.mime_type(), ""))
}

fn audio_format(subtype: &str) -> &str {
    match subtype.trim_start_matches("x-") {
        "mpeg" => "mp3",
        "wave" => "wav",
        "mp4" => "m4a",
        other => other,
    }
}

/// Writes a part's type, and begins the field of the same name.
fn kind<'b, 'w>(body: &'b mut JsonWriter<'w>, kind: &str) -> &'b mut JsonWriter<'w> {
    body.string(kind).key(kind)
}

fn address<'b, 'w>(body: &'b mut JsonWriter<'w>, media: &Media) -> &'b mut JsonWriter<'w> {
    match media.source() {
        MediaSource::Url(name) | MediaSource::Uploaded { id: name, .. } => body.text(name),
        MediaSource::Base64(data) => {
            body.begin_string().push_str("data:").push_str(media.mime_type()).push_str(";base64,");
            body.push_text(data).end_string()
        }
    }
}
