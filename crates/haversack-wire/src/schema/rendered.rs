//! A rewritten schema as text, and what it counts towards a provider's limits.

use serde_json::Value;

use super::canonical::MAX_NAME;
use super::dialect::Form;
use super::explain::cut;
use super::tree::{self, Node, one_or_many};

/// A schema as one provider takes it. Its root is an object.
#[derive(Clone, Debug)]
pub(crate) struct Rendered {
    json: String,
    strict: bool,
    optional_fields: usize,
    unions: usize,
}

impl Rendered {
    /// Fails, with the reason, if the schema is too large for `form`.
    pub(super) fn new(root: Node, form: Form) -> Result<Self, String> {
        let defs = root.get("$defs").and_then(Value::as_object).into_iter().flat_map(Node::values);
        let tops: Vec<_> = defs.filter_map(Value::as_object).chain([&root]).collect();
        let nodes: Vec<_> = tops.iter().flat_map(|top| tree::descendants(top, |_| true)).collect();
        if form == Form::OpenAiStrict {
            check_openai_limits(&tops, &nodes)?;
        }
        let optional = |node: &&Node| {
            let required = one_or_many(node.get("required"));
            field_names(node).count().saturating_sub(required.len())
        };
        let is_union =
            |node: &&&Node| node.contains_key("anyOf") || one_or_many(node.get("type")).len() > 1;
        Ok(Self {
            optional_fields: nodes.iter().map(optional).sum(),
            unions: nodes.iter().filter(is_union).count(),
            strict: form.is_strict(),
            json: Value::from(root).to_string(),
        })
    }

    /// JSON text, ready to be put in a request.
    pub(crate) fn json(&self) -> &str {
        &self.json
    }

    /// Whether to send it with `strict: true`.
    pub(crate) fn is_strict(&self) -> bool {
        self.strict
    }

    pub(crate) fn optional_fields(&self) -> usize {
        self.optional_fields
    }

    pub(crate) fn unions(&self) -> usize {
        self.unions
    }
}

fn check_openai_limits(tops: &[&Node], nodes: &[&Node]) -> Result<(), String> {
    let names = || nodes.iter().flat_map(|node| field_names(node));
    let values = || nodes.iter().flat_map(|node| one_or_many(node.get("enum")));
    let texts = names().map(String::as_str).chain(values().filter_map(Value::as_str));
    if let Some(text) = texts.clone().find(|text| text.contains(is_refused_in_literal)) {
        let text = Value::from(cut(text, MAX_NAME));
        return Err(format!("{text} has a character that is not allowed in a name or an enum"));
    }
    let long_enums =
        nodes.iter().map(|node| one_or_many(node.get("enum"))).filter(|all| all.len() > 250);
    let characters = |values: &[Value]| values.iter().filter_map(Value::as_str).map(str::len).sum();
    let counts = [
        ("characters in a long enum", long_enums.map(characters).max().unwrap_or(0), 15_000),
        ("fields", names().count(), 5_000),
        ("levels of nesting", tops.iter().map(|top| levels(top)).max().unwrap_or(0), 10),
        ("enum values", values().count(), 1_000),
        ("characters in names and values", texts.map(|text| text.chars().count()).sum(), 120_000),
    ];
    match counts.into_iter().find(|(_, count, limit)| count > limit) {
        Some((what, count, limit)) => {
            Err(format!("it has {count} {what}, and {limit} are allowed"))
        }
        None => Ok(()),
    }
}

fn is_refused_in_literal(c: char) -> bool {
    c.is_control() || c == '"' || c == '\\'
}

fn field_names(node: &Node) -> impl Iterator<Item = &String> + Clone {
    node.get("properties").and_then(Value::as_object).into_iter().flat_map(Node::keys)
}

fn levels(node: &Node) -> usize {
    let below = tree::children(node).into_iter().map(|(_, child)| levels(child)).max();
    below.unwrap_or(0)
        + usize::from(tree::has_type(node, "object") || tree::has_type(node, "array"))
}
