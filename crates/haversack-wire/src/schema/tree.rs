//! Finding one's way in a canonical schema.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

/// One schema, without its `true` and `false` shorthands.
pub(super) type Node = Map<String, Value>;

/// What every reference in a canonical schema starts with.
pub(super) const DEFS: &str = "#/$defs/";

/// Keywords whose value is a schema.
pub(super) const ONE: [&str; 10] = [
    "items",
    "unevaluatedItems",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
];
/// Keywords whose value is a list of schemas.
pub(super) const LIST: [&str; 4] = ["anyOf", "oneOf", "allOf", "prefixItems"];
/// Keywords whose value gives a schema for each name.
pub(super) const NAMED: [&str; 3] = ["properties", "patternProperties", "dependentSchemas"];
/// Keywords whose schemas apply to the value itself, and not to a part of it.
pub(super) const IN_PLACE: [&str; 8] =
    ["anyOf", "oneOf", "allOf", "not", "if", "then", "else", "dependentSchemas"];

/// Whether a keyword only informs the reader.
pub(super) fn is_annotation(keyword: &str) -> bool {
    keyword.starts_with("x-")
        || matches!(
            keyword,
            "description"
                | "title"
                | "default"
                | "examples"
                | "deprecated"
                | "readOnly"
                | "writeOnly"
        )
}

pub(super) fn into_node(schema: Value) -> Node {
    match schema {
        Value::Object(node) => node,
        _ => Node::new(),
    }
}

pub(super) fn node_of(keyword: &str, value: impl Into<Value>) -> Node {
    Node::from_iter([(keyword.to_owned(), value.into())])
}

pub(super) fn take_list(node: &mut Node, keyword: &str) -> Option<Vec<Value>> {
    match node.shift_remove(keyword)? {
        Value::Array(list) => Some(list),
        _ => None,
    }
}

/// A list's items, or the one value that stands for a list.
pub(super) fn one_or_many(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(list)) => list,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    }
}

pub(super) fn has_type(node: &Node, name: &str) -> bool {
    one_or_many(node.get("type")).iter().any(|kind| kind == name)
}

/// Tells values apart while their tree is not changed.
pub(super) fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

/// The name of a value's type in a schema.
pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The name of the definition that `node` refers to.
pub(super) fn target(node: &Node) -> Option<&str> {
    node.get("$ref")?.as_str()?.strip_prefix(DEFS)
}

/// The schemas directly inside `node`, each with its keyword.
pub(super) fn children(node: &Node) -> Vec<(&str, &Node)> {
    let mut found = Vec::new();
    for (keyword, value) in node {
        let keyword = keyword.as_str();
        let mut add = |child| found.extend(Value::as_object(child).map(|child| (keyword, child)));
        if ONE.contains(&keyword) || LIST.contains(&keyword) {
            one_or_many(Some(value)).iter().for_each(add);
        } else if let Some(named) = value.as_object().filter(|_| NAMED.contains(&keyword)) {
            named.values().for_each(&mut add);
        }
    }
    found
}

/// `node` and every schema inside it that is reached by keywords which `follow` accepts.
pub(super) fn descendants(node: &Node, follow: impl Fn(&str) -> bool) -> Vec<&Node> {
    let mut found = Vec::new();
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        found.push(node);
        pending.extend(children(node).into_iter().filter(|(by, _)| follow(by)).map(|(_, c)| c));
    }
    found
}

/// The definitions that lead back to themselves by keywords which `follow` accepts.
pub(super) fn cyclic(defs: &Node, follow: impl Fn(&str) -> bool) -> HashSet<&str> {
    let index: HashMap<&str, usize> = defs.keys().map(String::as_str).zip(0..).collect();
    let uses = |def: &Value| -> HashSet<usize> {
        let inside = def.as_object().map(|def| descendants(def, &follow)).unwrap_or_default();
        inside.into_iter().filter_map(|node| index.get(target(node)?).copied()).collect()
    };
    let edges: Vec<_> = defs.values().map(uses).collect();
    let returns_to = |start: usize| {
        let mut seen = vec![false; edges.len()];
        let mut pending = vec![start];
        while let Some(def) = pending.pop() {
            pending
                .extend(edges[def].iter().filter(|&&to| !std::mem::replace(&mut seen[to], true)));
        }
        seen[start]
    };
    index.iter().filter(|&(_, &def)| returns_to(def)).map(|(&name, _)| name).collect()
}

/// Whether `value` has more than `levels` levels of lists and objects.
pub(super) fn is_deeper_than(value: &Value, levels: usize) -> bool {
    let below = |child| is_deeper_than(child, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(below),
        Value::Object(fields) => levels == 0 || fields.values().any(below),
        _ => false,
    }
}
