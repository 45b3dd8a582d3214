//! Letting a schema take `null`, and spelling that without a list of types.

use serde_json::{Value, json};

use super::tree::{self, Node, is_annotation, one_or_many};

/// `node`, or `null`.
pub(super) fn or_null(mut node: Node) -> Node {
    if takes_null(&node) {
        return node;
    }
    let only_type_refuses =
        !["enum", "const", "$ref"].iter().chain(&tree::IN_PLACE).any(|k| node.contains_key(*k));
    if let Some(types) = node.get_mut("type").filter(|_| only_type_refuses) {
        *types = one_or_many(Some(types)).iter().cloned().chain([json!("null")]).collect();
        return node;
    }
    let (mut outer, mut inner) = split_annotations(node);
    let is_union = inner.len() == 1 && inner.contains_key("anyOf");
    let branches = is_union.then(|| tree::take_list(&mut inner, "anyOf")).flatten();
    let mut branches = branches.unwrap_or_else(|| vec![inner.into()]);
    branches.push(json!({"type": "null"}));
    outer.insert("anyOf".into(), branches.into());
    outer
}

fn takes_null(node: &Node) -> bool {
    node.iter().all(|(keyword, value)| match keyword.as_str() {
        "type" => tree::has_type(node, "null"),
        "enum" => one_or_many(Some(value)).contains(&Value::Null),
        "const" => value.is_null(),
        "anyOf" => one_or_many(Some(value)).iter().filter_map(Value::as_object).any(takes_null),
        other => other != "$ref" && !tree::IN_PLACE.contains(&other),
    })
}

/// A node with a list of types as a union with one branch for each.
pub(super) fn one_type_a_branch(node: Node) -> Node {
    let (mut outer, inner) = split_annotations(node);
    let branch = |kind: &Value| {
        let kind = kind.as_str()?;
        let applies = |keyword: &str| match keyword {
            "enum" => kind != "null",
            "minimum" | "maximum" => matches!(kind, "integer" | "number"),
            "items" | "prefixItems" | "minItems" | "maxItems" => kind == "array",
            _ => kind == "object",
        };
        let mut branch = tree::node_of("type", kind);
        let rest = inner.iter().filter(|(keyword, _)| *keyword != "type" && applies(keyword));
        branch.extend(rest.map(|(keyword, value)| (keyword.clone(), value.clone())));
        if let Some(Value::Array(values)) = branch.get_mut("enum") {
            values.retain(|v| tree::type_of(v) == kind || (kind == "number" && v.is_number()));
            if values.is_empty() {
                return None;
            }
        }
        Some(branch)
    };
    outer
        .insert("anyOf".into(), one_or_many(inner.get("type")).iter().filter_map(branch).collect());
    outer
}

/// What `node` tells the reader, and what it demands of a value.
pub(super) fn split_annotations(node: Node) -> (Node, Node) {
    node.into_iter().partition(|(keyword, _)| is_annotation(keyword))
}
