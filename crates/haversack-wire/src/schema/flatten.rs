//! Turning "this and that" into one schema, since providers take only "this or that".

use std::collections::{HashSet, VecDeque};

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
/// among them. `None` if its parts clash, it grows too large, or `may_open` refuses a definition.
pub(super) fn flatten(
    node: &Node,
    defs: &Node,
    allowance: &mut Allowance,
    mut may_open: impl FnMut(&str) -> bool,
) -> Option<Node> {
    let mut merged = Node::new();
    let mut unions = Vec::new();
    let mut opened = HashSet::new();
    let mut branches_overlap = false;
    let mut parts = VecDeque::from([node.clone()]);
    while let Some(mut part) = parts.pop_front() {
        if let Some(name) = tree::target(&part).filter(|name| opened.insert(name.to_string())) {
            let def = defs.get(name).filter(|_| may_open(name))?;
            parts.push_back(into_node(allowance.copy(def)?));
        }
        part.shift_remove("$ref");
        branches_overlap |= part.contains_key("anyOf");
        parts.extend(take_list(&mut part, "allOf").into_iter().flatten().map(into_node));
        unions.extend(["anyOf", "oneOf"].into_iter().filter_map(|k| take_list(&mut part, k)));
        merge(&mut merged, part)?;
    }
    if let Some(Value::Array(names)) = merged.get_mut("required") {
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
    }
    // A value may have the fields of several branches, and no one branch knows them all.
    if branches_overlap {
        merged.shift_remove("unevaluatedProperties");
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
                    match fields.get_mut(&name) {
                        Some(old) => also(old, field),
                        None => drop(fields.insert(name, field)),
                    }
                }
            }
            ("required", Value::Array(names), Value::Array(more)) => names.extend(more),
            ("type", old, new) => *old = common_types(old, &new)?,
            ("enum", Value::Array(values), Value::Array(allowed)) => {
                let allowed: HashSet<_> = allowed.iter().collect();
                values.retain(|value| allowed.contains(value));
                values.first()?;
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

/// Makes `schema` demand `more` too. However often that is done, it nests no deeper.
fn also(schema: &mut Value, more: Value) {
    let is_bare = schema.as_object().is_some_and(|node| node.len() == 1);
    match schema.get_mut("allOf") {
        Some(Value::Array(parts)) if is_bare => parts.push(more),
        _ => *schema = tree::node_of("allOf", vec![schema.take(), more]).into(),
    }
}

fn common_types(old: &Value, new: &Value) -> Option<Value> {
    let old = one_or_many(Some(old));
    let new = one_or_many(Some(new));
    let allows = |types: &[Value], kind: &Value| {
        types.iter().any(|other| other == kind || (other == "number" && kind == "integer"))
    };
    let only_new = new.iter().filter(|kind| !old.contains(kind));
    let both = old.iter().chain(only_new).filter(|kind| allows(old, kind) && allows(new, kind));
    let mut both: Vec<_> = both.cloned().collect();
    if both.len() > 1 { Some(both.into()) } else { both.pop() }
}
