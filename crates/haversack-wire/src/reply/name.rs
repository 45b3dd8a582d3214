//! The tool that a model meant.

use crate::request::ToolSpec;

/// What models are trained to put before a tool's name, and some servers leave there.
const NAMESPACES: [&str; 4] = ["functions.", "functions/", "default_api.", "default_api:"];

/// The name among `tools` that `written` is, but for marks of the model's own chat format, as in
/// `pay<|channel|>commentary`. Any other name is left as it is.
pub(super) fn meant<'n>(written: &'n str, tools: &[ToolSpec]) -> &'n str {
    let is_offered = |name: &str| tools.iter().any(|tool| tool.name() == name);
    if is_offered(written) {
        return written;
    }
    let name = written.split_once("<|").map_or(written, |(name, _)| name).trim();
    let name = NAMESPACES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    if is_offered(name) { name } else { written }
}
