//! The ids of evidence and proposals, which reach a model and differ in every run, and so do those of
//! stored results that quote them.

use serde_json::Value;

use crate::compaction::{HANDLE_DIGITS, HANDLE_PREFIX};

/// Each prefix, and how many digits follow it.
const FORMS: [(&str, usize); 3] = [("ev_", 32), ("prop_", 32), (HANDLE_PREFIX, HANDLE_DIGITS)];

/// The distinct ids in a request, in order of appearance.
pub(super) fn ids_in(request: &Value) -> Vec<String> {
    let text = request.to_string();
    let places = |(prefix, digits): (&'static str, usize)| {
        text.match_indices(prefix).map(move |(start, _)| (start, prefix, digits))
    };
    let mut found: Vec<_> = FORMS.into_iter().flat_map(places).collect();
    found.sort_unstable();
    let mut ids = Vec::new();
    for (start, prefix, digits) in found {
        if let Some(id) = text.get(start..start + prefix.len() + digits)
            && id[prefix.len()..].bytes().all(|byte| byte.is_ascii_hexdigit())
            && !ids.iter().any(|known| known == id)
        {
            ids.push(id.to_owned());
        }
    }
    ids
}

/// `value`, with each of the `recorded` ids changed to the one in its place in `current`.
pub(super) fn renamed(value: &Value, recorded: &[String], current: &[String]) -> Value {
    if recorded == current {
        return value.clone();
    }
    let pairs = recorded.iter().zip(current);
    let text = pairs.fold(value.to_string(), |text, (old, new)| text.replace(old, new));
    serde_json::from_str(&text).unwrap_or_else(|_| value.clone())
}
