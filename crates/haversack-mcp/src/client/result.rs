//! A server's result as the model gets it.

use haversack::{Content, Media, MediaSource, Part, ToolError};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

/// A failure is not held to the limit on results, and may carry a whole log.
const MAX_ERROR_BYTES: usize = 64 * 1024;

pub(super) type MediaFilter = dyn Fn(&str) -> bool + Send + Sync;

pub(super) fn is_widely_taken(mime_type: &str) -> bool {
    matches!(mime_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp" | "application/pdf")
}

pub(super) fn read(result: CallToolResult, is_taken: &MediaFilter) -> Result<Content, ToolError> {
    let failed = result.is_error == Some(true);
    // An error is text alone, so its media become notes.
    let is_taken = if failed { &|_: &str| false } else { is_taken };
    let texts: Vec<&str> =
        result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    let structured = result.structured_content.filter(|value| !is_repeated_in(&texts, value));
    let parts = result.content.into_iter().map(|block| part(block, is_taken));
    let content: Content = parts.chain(structured.map(|value| value.to_string().into())).collect();
    if failed { Err(failure(&content.text().to_text())) } else { Ok(content) }
}

fn failure(text: &str) -> ToolError {
    ToolError::new(match text.len() {
        0 => "The tool failed, and its server did not say why.".to_owned(),
        1..=MAX_ERROR_BYTES => text.to_owned(),
        len => {
            let start = &text[..text.floor_char_boundary(MAX_ERROR_BYTES)];
            format!("{start}\n[cut from {len} bytes]")
        }
    })
}

/// Most servers give structured data as text too, and the model need not pay for both. The official
/// SDKs wrap a value that is no object in one field, and write a list as one text for each item.
fn is_repeated_in(texts: &[&str], structured: &Value) -> bool {
    let says = |text: &str, value: &Value| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    let is_said = |value: &Value| {
        let one_by_one = |items: &Vec<Value>| {
            !items.is_empty()
                && items.len() == texts.len()
                && texts.iter().zip(items).all(|(text, item)| says(text, item))
        };
        texts.iter().any(|text| says(text, value)) || value.as_array().is_some_and(one_by_one)
    };
    let wrapper = structured.as_object().filter(|fields| fields.len() == 1);
    is_said(structured) || wrapper.is_some_and(|fields| fields.values().all(is_said))
}

fn part(block: ContentBlock, is_taken: &MediaFilter) -> Part {
    match block {
        ContentBlock::Text(text) => text.text.into(),
        ContentBlock::Image(image) => media(&image.mime_type, image.data, is_taken),
        ContentBlock::Audio(audio) => media(&audio.mime_type, audio.data, is_taken),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                format!("[resource {uri}]\n{text}").into()
            }
            ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                media(mime_type.as_deref().unwrap_or("application/octet-stream"), blob, is_taken)
            }
            _ => "[a resource of an unknown kind was left out]".into(),
        },
        // As text, so that a server cannot have the provider fetch an address.
        ContentBlock::ResourceLink(link) => {
            let about = link.description.map(|text| format!(" {text}")).unwrap_or_default();
            format!("[link to {}: {}]{about}", link.name, link.uri).into()
        }
        _ => "[content of an unknown kind was left out]".into(),
    }
}

fn media(mime_type: &str, base64: String, is_taken: &MediaFilter) -> Part {
    let mime_type = mime_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let media = Media::from_source(&mime_type, MediaSource::Base64(base64.into()));
    let Some(bytes) = media.to_bytes() else {
        return format!("[{mime_type} that is not valid base64 was left out]").into();
    };
    // Providers refuse an image whose label is wrong, so its bytes have the last word.
    let media = match mime_type.starts_with("image/") {
        true => Media::from_bytes(&bytes).unwrap_or(media),
        false => media,
    };
    if !bytes.is_empty() && is_taken(media.mime_type()) {
        return media.into();
    }
    format!("[{} of {} bytes was left out]", media.mime_type(), bytes.len()).into()
}
