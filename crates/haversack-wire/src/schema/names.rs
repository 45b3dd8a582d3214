//! Stand-ins for the names of fields that Anthropic refuses.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::tree::{self, Node};

const MAX_NAME_BYTES: usize = 64;

/// A stand-in for each name in a schema that does not fit `[a-zA-Z0-9_.-]{1,64}`. No stand-in is
/// the name of any field in that schema.
#[derive(Debug, Default)]
pub(crate) struct StandIns {
    by_name: HashMap<String, String>,
    names: HashMap<String, String>,
}

impl StandIns {
    pub(super) fn new(root: &Node) -> Self {
        let defs = root.get("$defs").and_then(Value::as_object).into_iter().flat_map(Node::values);
        let tops = defs.filter_map(Value::as_object).chain([root]);
        let nodes = tops.flat_map(|top| tree::descendants(top, |_| true));
        let listed = nodes.filter_map(|node| node.get("properties")?.as_object());
        let names: Vec<&str> = listed.flat_map(Node::keys).map(String::as_str).collect();
        let taken: HashSet<&str> = names.iter().copied().collect();

        let mut stand_ins = Self::default();
        let mut number = 1;
        for name in names {
            let fits = (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed);
            if fits || stand_ins.by_name.contains_key(name) {
                continue;
            }
            let mut stand_in = spelt(name, "");
            while taken.contains(&*stand_in) || stand_ins.names.contains_key(&stand_in) {
                number += 1;
                stand_in = spelt(name, &format!("_{number}"));
            }
            stand_ins.by_name.insert(name.to_owned(), stand_in.clone());
            stand_ins.names.insert(stand_in, name.to_owned());
        }
        stand_ins
    }

    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub(super) fn for_name(&self, name: &str) -> Option<&str> {
        self.by_name.get(name).map(String::as_str)
    }

    /// The name that `key` stands in for.
    pub(crate) fn name_of(&self, key: &str) -> Option<&str> {
        self.names.get(key).map(String::as_str)
    }
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-')
}

fn spelt(name: &str, suffix: &str) -> String {
    let words: Vec<_> = name.split(|c| !is_allowed(c)).filter(|word| !word.is_empty()).collect();
    let mut stand_in = if words.is_empty() { "field".into() } else { words.join("_") };
    stand_in.truncate(MAX_NAME_BYTES - suffix.len());
    stand_in + suffix
}
