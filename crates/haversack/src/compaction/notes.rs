//! What stands in a result's place.

use std::sync::Arc;

use haversack_wire::{Content, Part, PartKind, ToolCall, ToolResult};

use super::reader::READER;

pub(crate) const HANDLE_PREFIX: &str = "res_";
pub(crate) const HANDLE_DIGITS: usize = 12;

/// What the model asks for a result by. It comes from the content, so that it is the same in every
/// run, and proves that what a store gives back is what the model was to have.
pub(crate) fn handle_of(result: &ToolResult) -> Arc<str> {
    let json = serde_json::to_vec(result.content()).expect("content has only string keys");
    let digest = crate::digest::stable(&json);
    // The last bytes have reached only some of the bits.
    let folded = (digest ^ (digest >> 48) ^ (digest >> 96)) & ((1 << (4 * HANDLE_DIGITS)) - 1);
    format!("{HANDLE_PREFIX}{folded:0HANDLE_DIGITS$x}").into()
}

/// Whether it is only text and media. Anything else is there for a provider to act on.
pub(super) fn is_plain(result: &ToolResult) -> bool {
    let is_plain = |part: &Part| matches!(part.kind(), PartKind::Text(_) | PartKind::Media(_));
    result.content().iter().all(|part| is_plain(part) && part.echo().is_none())
}

pub(super) fn media_of(result: &ToolResult) -> impl Iterator<Item = Part> {
    result.content().iter().filter(|part| matches!(part.kind(), PartKind::Media(_))).cloned()
}

pub(super) fn note(call: &ToolCall, result: &ToolResult, handle: &str) -> ToolResult {
    like(call, result, format!("[Stored as {handle}. Read it with `{READER}`.]").into())
}

/// In the place of a result that the provider will not take, and so must not be fetched.
pub(super) fn left_out(call: &ToolCall, result: &ToolResult) -> ToolResult {
    like(call, result, "[The result is left out, since it is too large for the model.]".into())
}

/// About `bytes` of a result's text, and its media.
pub(super) fn excerpt(
    call: &ToolCall,
    result: &ToolResult,
    handle: &str,
    bytes: usize,
) -> ToolResult {
    let text = result.text();
    let text = text.to_text();
    let (start, end) = ends(&text, bytes);
    let told = format!(
        "{start}\n[Bytes {} to {} of {} are left out. The whole is stored as {handle}. Search it or \
         read on with `{READER}`.]\n{end}",
        start.len(),
        text.len() - end.len(),
        text.len(),
    );
    like(call, result, media_of(result).fold(Content::from(told), Content::with))
}

/// The start and the end of `text`, in `bytes` together. A log has its verdict at the end.
pub(super) fn ends(text: &str, bytes: usize) -> (&str, &str) {
    let start = clipped(text, bytes - bytes / 3);
    let rest = &text[start.len()..];
    (start, &rest[rest.ceil_char_boundary(rest.len().saturating_sub(bytes / 3))..])
}

fn like(call: &ToolCall, result: &ToolResult, content: Content) -> ToolResult {
    if result.is_error() {
        ToolResult::failed(call, content)
    } else {
        ToolResult::new(call, content)
    }
}

pub(super) fn clipped(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
