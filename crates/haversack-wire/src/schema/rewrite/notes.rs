//! Saying in words what a form has no keyword for.

use serde_json::Value;

use super::{Place, Rewriter};
use crate::schema::tree::{Node, has_type};

impl Rewriter<'_> {
    /// `node` with the keywords that the form does not take moved into its description.
    pub(super) fn with_notes(&self, node: Node, mut notes: Vec<String>, at: &Place) -> Node {
        let is_text = has_type(&node, "string");
        let mut kept = Node::new();
        for (keyword, value) in node {
            let says_nothing = match keyword.as_str() {
                "format" => !is_text,
                "default" => value.is_null(),
                "title" => value.as_str().is_none_or(|title| repeats_name(title, &at.path)),
                other => {
                    other.starts_with("x-")
                        || matches!(other, "discriminator" | "readOnly" | "writeOnly")
                }
            };
            if says_nothing {
                continue;
            }
            if self.form.takes(&keyword, &value) {
                kept.insert(keyword, value);
            } else {
                notes.push(format!("{keyword}: {value}"));
            }
        }
        add_notes(&mut kept, &notes);
        kept
    }
}

pub(super) fn add_notes(node: &mut Node, notes: &[String]) {
    if !notes.is_empty() {
        let description = node.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{description} ({})", notes.join("; "));
        node.insert("description".into(), description.trim_start().into());
    }
}

/// Whether a title is only the field's name in other letters, as generators write it.
fn repeats_name(title: &str, path: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    letters(title) == letters(path.rsplit('.').next().unwrap_or_default())
}
