//! The ids of evidence and proposals, which reach a model and differ in every run.

use serde_json::Value;

const PREFIXES: [&str; 2] = ["ev_", "prop_"];
const DIGITS: usize = 32;

/// The distinct ids in a request, in order of appearance.
pub(super) fn ids_in(request: &Value) -> Vec<String> {
    let text = request.to_string();
    let mut found: Vec<_> = PREFIXES.iter().flat_map(|prefix| text.match_indices(prefix)).collect();
    found.sort_unstable();
    let mut ids = Vec::new();
    for (start, prefix) in found {
        if let Some(id) = text.get(start..start + prefix.len() + DIGITS)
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
