//! Turning "this and that" into one schema, since providers take only "this or that".

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::nullable::split_annotations;
use super::tree::{self, Node, into_node, is_annotation, one_or_many, take_list};

/// The bytes of schema that one rewrite may still copy. A small schema can describe an
/// exponentially large one.
pub(super) struct Allowance(usize);

impl Allowance {
    pub(super) fn new() -> Self {
        Self(512 * 1024)
    }

    /// A copy of `schema`, if it is within the allowance.
    pub(super) fn copy(&mut self, schema: &Value) -> Option<Value> {
        if self.0 > 0 {
            self.0 = self.0.saturating_sub(schema.to_string().len());
        }
        (self.0 > 0).then(|| schema.clone())
    }
}

/// Whether `node` asks more than one thing of a value through references and combinators.
pub(super) fn is_compound(node: &Node) -> bool {
    let demands = node.keys().filter(|keyword| !is_annotation(keyword)).count();
    node.contains_key("allOf")
        || (demands > 1 && ["$ref", "anyOf", "oneOf"].iter().any(|k| node.contains_key(*k)))
}

/// A compound node as a plain one, or as a union whose branches each carry what the node shared
/// among them. `None` if its parts clash or it grows too large.
pub(super) fn flatten(node: &Node, defs: &Node, allowance: &mut Allowance) -> Option<Node> {
    let (mut merged, mut unions) = (Node::new(), Vec::new());
    let mut parts = VecDeque::from([node.clone()]);
    while let Some(mut part) = parts.pop_front() {
        if let Some(name) = tree::target(&part) {
            parts.push_back(into_node(allowance.copy(defs.get(name)?)?));
            part.shift_remove("$ref");
        }
        parts.extend(take_list(&mut part, "allOf").into_iter().flatten().map(into_node));
        unions.extend(["anyOf", "oneOf"].into_iter().filter_map(|k| take_list(&mut part, k)));
        merge(&mut merged, part)?;
    }
    let mut unions = unions.into_iter();
    let Some(branches) = unions.next() else { return Some(merged) };
    let (mut outer, mut shared) = split_annotations(merged);
    let others: Vec<_> = unions.map(|branches| json!({"anyOf": branches})).collect();
    if !others.is_empty() {
        shared.insert("allOf".into(), others.into());
    }
    let shared = Value::from(shared);
    let branches =
        branches.into_iter().map(|b| Some(json!({"allOf": [b, allowance.copy(&shared)?]})));
    outer.insert("anyOf".into(), branches.collect::<Option<_>>()?);
    Some(outer)
}

fn merge(node: &mut Node, part: Node) -> Option<()> {
    for (keyword, new) in part {
        let Some(old) = node.get_mut(&keyword) else {
            node.insert(keyword, new);
            continue;
        };
        match (keyword.as_str(), old, new) {
            (keyword, old, new) if *old == new || is_annotation(keyword) => {}
            ("properties", Value::Object(fields), Value::Object(more)) => {
                for (name, field) in more {
                    let both = |old: &mut Value| *old = json!({"allOf": [old.take(), field]});
                    fields.entry(name).and_modify(both).or_insert(field);
                }
            }
            ("required", Value::Array(names), Value::Array(mut more)) => {
                more.retain(|name| !names.contains(name));
                names.extend(more);
            }
            ("type" | "enum", old, new) => {
                let allowed = one_or_many(Some(&new));
                let mut both = one_or_many(Some(old)).to_vec();
                both.retain(|value| allowed.contains(value));
                *old = match both.as_slice() {
                    [] => return None,
                    [kind] if keyword == "type" => kind.clone(),
                    _ => both.into(),
                };
            }
            (keyword, old, new) if keyword.starts_with("min") || keyword.starts_with("max") => {
                if (new.as_f64()? > old.as_f64()?) == keyword.starts_with("min") {
                    *old = new;
                }
            }
            _ => return None,
        }
    }
    Some(())
}
