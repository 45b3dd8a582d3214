//! MCP allows tool names that providers refuse: with dots or slashes, or of 128 characters.

use std::collections::HashMap;

const MAX_LEN: usize = 64;
const HASH_LEN: usize = "_00000000".len();

/// A name for each of `remote` that every provider takes. One that is fit already stays as it is.
/// None depends on the order of the list, since stored sessions know tools by name.
pub(super) fn for_model(prefix: &str, remote: &[&str]) -> Vec<String> {
    let plain: Vec<String> = remote.iter().map(|name| plain(prefix, name)).collect();
    let mut uses = HashMap::<&str, usize>::new();
    for name in &plain {
        *uses.entry(name).or_default() += 1;
    }
    let unique = |(name, remote): (&String, &&str)| {
        let is_unchanged = name.strip_prefix(prefix) == Some(remote);
        if name.len() <= MAX_LEN && (is_unchanged || uses[name.as_str()] == 1) {
            return name.clone();
        }
        format!("{}_{:08x}", &name[..name.len().min(MAX_LEN - HASH_LEN)], fnv1a(remote))
    };
    plain.iter().zip(remote).map(unique).collect()
}

pub(super) fn plain(prefix: &str, remote: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = prefix.chars().chain(remote.chars()).map(allowed).collect();
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well { name } else { format!("_{name}") }
}

/// The standard library's hash may change between releases.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
