//! A server's result as the model gets it.

use encoding_rs::{Encoding, UTF_8};
use haversack::{Content, Media, MediaSource, Part, ToolError};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

/// A failure is not held to the limit on results, and may carry a whole log.
const MAX_ERROR_BYTES: usize = 64 * 1024;

const UNKNOWN_TYPE: &str = "application/octet-stream";
/// Anything shorter costs little, and might occur by chance.
const SHORTEST_REPEAT: usize = 64;
/// Each is a search through the whole result.
const MAX_REPEATS: usize = 64;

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
    let attached = attached(&result.content);
    let once = |text: String| {
        attached.iter().fold(text, |text, data| text.replace(data, "[given as an attachment]"))
    };
    let parts = result.content.into_iter().map(|block| match block {
        ContentBlock::Text(text) => once(text.text).into(),
        other => part(other, is_taken),
    });
    let content: Content = parts.chain(structured.map(|it| once(it.to_string()).into())).collect();
    if failed { Err(failure(&content.text().to_text())) } else { Ok(content) }
}

/// The data of a result's media and resources, as JSON would repeat it.
fn attached(blocks: &[ContentBlock]) -> Vec<String> {
    let data = blocks.iter().filter_map(|block| match block {
        ContentBlock::Image(image) => Some(&image.data),
        ContentBlock::Audio(audio) => Some(&audio.data),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::BlobResourceContents { blob, .. } => Some(blob),
            ResourceContents::TextResourceContents { text, .. } => Some(text),
            _ => None,
        },
        _ => None,
    });
    let spellings = |data: &String| {
        let quoted = Value::from(data.as_str()).to_string();
        let plain = quoted[1..quoted.len() - 1].to_owned();
        // As pydantic writes bytes.
        let url_safe = plain.replace('+', "-").replace('/', "_");
        [plain, url_safe]
    };
    data.filter(|data| data.len() >= SHORTEST_REPEAT)
        .take(MAX_REPEATS)
        .flat_map(spellings)
        .collect()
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

pub(super) fn part(block: ContentBlock, is_taken: &MediaFilter) -> Part {
    match block {
        ContentBlock::Text(text) => text.text.into(),
        ContentBlock::Image(image) => media(&image.mime_type, image.data, is_taken),
        ContentBlock::Audio(audio) => media(&audio.mime_type, audio.data, is_taken),
        ContentBlock::Resource(embedded) => resource(embedded.resource, is_taken, true),
        // As text, so that a server cannot have the provider fetch an address.
        ContentBlock::ResourceLink(link) => {
            let about = link.description.map(|text| format!(" {text}")).unwrap_or_default();
            format!("[link to {}: {}]{about}", link.name, link.uri).into()
        }
        _ => "[content of an unknown kind was left out]".into(),
    }
}

pub(super) fn resource(contents: ResourceContents, is_taken: &MediaFilter, is_named: bool) -> Part {
    let (uri, text) = match contents {
        ResourceContents::TextResourceContents { uri, text, .. } => (uri, text),
        ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
            let mime_type = mime_type.as_deref().unwrap_or(UNKNOWN_TYPE);
            match text_of(mime_type, &blob) {
                Some(text) => (uri, text),
                None => return media(mime_type, blob, is_taken),
            }
        }
        _ => return "[a resource of an unknown kind was left out]".into(),
    };
    if is_named { format!("[resource {uri}]\n{text}").into() } else { text.into() }
}

/// A blob is text if it reads as text, unless its type says that it is media.
fn text_of(mime_type: &str, base64: &str) -> Option<String> {
    let essence = essence(mime_type);
    let kinds = ["image/", "audio/", "video/", "application/pdf"];
    if kinds.iter().any(|kind| essence.starts_with(kind)) && !essence.ends_with("+xml") {
        return None;
    }
    let bytes = Media::from_source(UNKNOWN_TYPE, MediaSource::Base64(base64.into())).to_bytes()?;
    let parameters = mime_type.to_ascii_lowercase();
    let charset = parameters.split(';').find_map(|it| it.trim().strip_prefix("charset="));
    let encoding = charset.and_then(|it| Encoding::for_label(it.trim_matches('"').as_bytes()));
    let (text, _, is_garbled) = encoding.unwrap_or(UTF_8).decode(&bytes);
    let is_binary = text.contains('\0') || (is_garbled && !essence.starts_with("text/"));
    (!is_binary).then(|| text.into_owned())
}

fn essence(mime_type: &str) -> String {
    mime_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn media(mime_type: &str, base64: String, is_taken: &MediaFilter) -> Part {
    let mime_type = essence(mime_type);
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
