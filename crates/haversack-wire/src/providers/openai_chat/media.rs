//! Images, sounds and documents as content parts.

use crate::codec::{Call, Documents, JsonWriter};
use crate::error::Result;
use crate::message::{Media, MediaSource};

pub(super) fn write(call: &Call<'_>, media: &Media, body: &mut JsonWriter<'_>) -> Result<()> {
    let (mime_type, documents) = (media.mime_type(), call.vendor.chat.documents);
    let (family, subtype) = mime_type.split_once('/').unwrap_or((mime_type, ""));
    let by_url = || call.unsupported(&format!("`{mime_type}` by URL"), "send its bytes");
    body.begin_object().key("type");
    match (family, media.source()) {
        ("image", _) => {
            address(kind(body, "image_url").begin_object().key("url"), media).end_object()
        }
        ("video", _) if documents == Documents::Inline => {
            return Err(call.unsupported("video", "send frames as images"));
        }
        ("video", _) => {
            address(kind(body, "video_url").begin_object().key("url"), media).end_object()
        }
        ("audio", MediaSource::Base64(data)) => {
            let format = match subtype.trim_start_matches("x-") {
                "mpeg" | "mp3" => "mp3",
                "wav" | "wave" => "wav",
                _ if documents == Documents::Inline => {
                    return Err(call.unsupported(&format!("`{mime_type}`"), "send WAV or MP3"));
                }
                "mp4" => "m4a",
                other => other,
            };
            kind(body, "input_audio").begin_object().key("data").text(data);
            body.key("format").string(format).end_object()
        }
        ("audio", _) => return Err(by_url()),
        (_, MediaSource::Base64(_)) if family == "text" || subtype == "json" => {
            let bytes = media.to_bytes().unwrap_or_default();
            kind(body, "text").begin_string();
            if let Some(name) = media.name() {
                body.push_str(name).push_str(":\n");
            }
            body.push_str(&String::from_utf8_lossy(&bytes)).end_string()
        }
        _ if documents == Documents::AsUrl => address(kind(body, "document_url"), media),
        (_, MediaSource::Url(_)) if documents == Documents::Inline => return Err(by_url()),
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

/// Writes a part's type, and begins the field of the same name.
fn kind<'b, 'w>(body: &'b mut JsonWriter<'w>, kind: &str) -> &'b mut JsonWriter<'w> {
    body.string(kind).key(kind)
}

fn address<'b, 'w>(body: &'b mut JsonWriter<'w>, media: &Media) -> &'b mut JsonWriter<'w> {
    match media.source() {
        MediaSource::Url(url) => body.text(url),
        MediaSource::Base64(data) => {
            body.begin_string().push_str("data:").push_str(media.mime_type()).push_str(";base64,");
            body.push_text(data).end_string()
        }
    }
}
