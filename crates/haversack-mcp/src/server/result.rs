//! A tool's output as a client gets it.

use haversack::{Media, MediaSource, Part, PartKind, ToolOutput};
use rmcp::model::{CallToolResult, ContentBlock, Resource, ResourceContents};

/// Made from what a model would be told, and so from nothing that is hidden.
pub(super) fn write(output: &ToolOutput) -> CallToolResult {
    let result = output.result();
    let block = |(index, part): (usize, &Part)| match part.kind() {
        PartKind::Text(text) => ContentBlock::text(text.to_text()),
        PartKind::Media(found) => media(found, &format!("haversack:{}/{index}", result.call_id())),
        _ => ContentBlock::text("[content that MCP cannot carry was left out]"),
    };
    let blocks = result.content().iter().enumerate().map(block).collect();
    if result.is_error() { CallToolResult::error(blocks) } else { CallToolResult::success(blocks) }
}

/// A document travels as a resource, which needs a `uri`.
fn media(media: &Media, uri: &str) -> ContentBlock {
    let mime_type = media.mime_type();
    match (media.source(), mime_type.split('/').next()) {
        (MediaSource::Base64(data), Some("image")) => {
            ContentBlock::image(data.to_text(), mime_type)
        }
        (MediaSource::Base64(data), Some("audio")) => {
            ContentBlock::audio(data.to_text(), mime_type)
        }
        (MediaSource::Base64(data), kind) => {
            let bytes = if kind == Some("text") { media.to_bytes() } else { None };
            let contents = match bytes.and_then(|bytes| String::from_utf8(bytes).ok()) {
                Some(text) => ResourceContents::text(text, uri),
                None => ResourceContents::blob(data.to_text(), uri),
            };
            ContentBlock::resource(contents.with_mime_type(mime_type))
        }
        (MediaSource::Url(url), _) => {
            let link = Resource::new(url.to_text(), media.name().unwrap_or(mime_type));
            ContentBlock::resource_link(link.with_mime_type(mime_type))
        }
        _ => ContentBlock::text(format!("[{mime_type} was left out]")),
    }
}
