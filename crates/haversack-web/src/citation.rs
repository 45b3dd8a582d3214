//! A citation as a browser needs it.

use haversack::Citation;
use serde_json::{Value, json};

/// `said` is the reply's text. JavaScript indexes that by UTF-16 units, and not by bytes.
pub(crate) fn to_json(citation: &Citation, said: &str) -> Value {
    let units = |bytes: usize| said[..said.floor_char_boundary(bytes)].encode_utf16().count();
    let mut json = json!(citation);
    json["span"] = json!({"start": units(citation.span.start), "end": units(citation.span.end)});
    json
}
