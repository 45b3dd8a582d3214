//! From a schema of any draft to the one form that the rest of the module reads.
//!
//! The canonical form is draft 2020-12. Every reference is `#/$defs/NAME` and resolves, and
//! booleans stand for schemas only as `additionalProperties` and `unevaluatedProperties`.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::explain::cut;
use super::scalar::comparable;
use super::tree::{self, DEFS, IN_PLACE, LIST, NAMED, Node, ONE, into_node, is_annotation};

const MAX_DEPTH: usize = 200;
const MAX_DEFINITIONS: usize = 2_000;
/// Definitions may lie inside one another, and each is copied. Together they may be this many times
/// the schema's size, or [`MIN_ROOM`] bytes.
const MAX_GROWTH: usize = 8;
const MIN_ROOM: usize = 1024 * 1024;
/// A name is repeated wherever it is used, so a long one is cut to this many characters.
pub(super) const MAX_NAME: usize = 100;
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const NUMERIC: [&str; 13] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
];

/// The canonical form of `source`, and the first fault in it. Faulty parts are left out.
pub(super) fn canonical(source: &Value) -> (Node, Option<String>) {
    if tree::is_deeper_than(source, MAX_DEPTH) {
        return (Node::new(), Some(format!("it is nested more than {MAX_DEPTH} levels deep")));
    }
    let mut reader = Reader { source, anchors: HashMap::new(), targets: Vec::new(), fault: None };
    reader.find_anchors(source);
    let mut root = reader.node(source, "#");
    let mut defs = Node::new();
    let mut room = MIN_ROOM.max(source.to_string().len() * MAX_GROWTH);
    while let Some((name, target)) = reader.targets.get(defs.len()).cloned() {
        let Some(left) = room.checked_sub(target.to_string().len()) else {
            return (Node::new(), Some("its references make it many times its own size".into()));
        };
        room = left;
        let def = reader.node(target, &format!("{DEFS}{name}"));
        defs.insert(name, def.into());
    }
    if let Some(name) = tree::cyclic(&defs, |by| IN_PLACE.contains(&by)).into_iter().min() {
        reader.fail(&format!("{DEFS}{name}"), "is defined as itself");
    }
    // Providers want to see the root's type without following a reference.
    if root.keys().all(|keyword| keyword == "$ref" || is_annotation(keyword))
        && let Some(def) = tree::target(&root).and_then(|name| defs.get(name))
    {
        root.shift_remove("$ref");
        root = into_node(def.clone()).into_iter().chain(root).collect();
    }
    if !root.contains_key("type") && root.contains_key("properties") {
        root.insert("type".into(), "object".into());
    }
    if !defs.is_empty() {
        root.insert("$defs".into(), defs.into());
    }
    (root, reader.fault)
}

struct Reader<'a> {
    source: &'a Value,
    /// Schemas by their `$id`, or by `#` and their `$anchor`.
    anchors: HashMap<String, &'a Value>,
    /// What has been referred to, under its name in `$defs`.
    targets: Vec<(String, &'a Value)>,
    fault: Option<String>,
}

impl<'a> Reader<'a> {
    fn fail(&mut self, at: &str, what: &str) {
        self.fault.get_or_insert_with(|| format!("`{at}` {what}"));
    }

    fn find_anchors(&mut self, value: &'a Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.find_anchors(item)),
            Value::Object(node) => {
                for (keyword, child) in node {
                    let name = match (keyword.as_str(), child.as_str()) {
                        ("$id" | "id", Some(id)) => id.trim_end_matches('#').to_owned(),
                        ("$anchor" | "$dynamicAnchor", Some(name)) => format!("#{name}"),
                        _ => {
                            self.find_anchors(child);
                            continue;
                        }
                    };
                    self.anchors.entry(name).or_insert(value);
                }
            }
            _ => {}
        }
    }

    fn node(&mut self, schema: &Value, at: &str) -> Node {
        let source = match schema {
            Value::Object(source) => source,
            Value::Bool(true) => return Node::new(),
            Value::Bool(false) => return tree::node_of("not", Node::new()),
            _ => {
                self.fail(at, "must be an object or a boolean");
                return Node::new();
            }
        };
        let mut node = Node::new();
        for (keyword, value) in modernized(source) {
            if let Some(value) = self.keyword(keyword, &value, &below(at, keyword)) {
                node.insert(keyword.to_owned(), value);
            }
        }
        // Before 2019, a lone `allOf` was the way to describe a reference.
        if node.get("allOf").and_then(Value::as_array).is_some_and(|parts| parts.len() == 1)
            && node.keys().all(|keyword| keyword == "allOf" || is_annotation(keyword))
        {
            let parts = tree::take_list(&mut node, "allOf").unwrap_or_default();
            node = parts.into_iter().flat_map(into_node).chain(node).collect();
        }
        if source.get("nullable") == Some(&Value::Bool(true)) {
            super::nullable::or_null(node)
        } else {
            node
        }
    }

    fn keyword(&mut self, keyword: &str, value: &Value, at: &str) -> Option<Value> {
        let expected = match (keyword, value) {
            ("$ref", Value::String(reference)) => return self.reference(reference, at),
            ("type", _) => return self.types(value, at),
            ("additionalProperties" | "unevaluatedProperties", Value::Bool(_)) => None,
            _ if ONE.contains(&keyword) => return Some(self.node(value, at).into()),
            (_, Value::Array(list)) if LIST.contains(&keyword) => {
                let nodes =
                    list.iter().enumerate().map(|(i, s)| self.node(s, &format!("{at}/{i}")));
                return Some(nodes.collect()).filter(|_| !list.is_empty());
            }
            (_, Value::Object(named)) if NAMED.contains(&keyword) => {
                let nodes = named.iter().map(|(name, s)| (name, self.node(s, &below(at, name))));
                return Some(nodes.collect());
            }
            ("required", _) if !is_names(value) => Some("a list of names"),
            ("dependentRequired", Value::Object(needs)) if needs.values().all(is_names) => None,
            ("dependentRequired", _) => Some("an object of lists of names"),
            ("enum", Value::Array(_)) | ("const", _) => {
                return Some(comparable(value).into_owned());
            }
            _ if keyword == "enum" || LIST.contains(&keyword) => Some("a list"),
            _ if NAMED.contains(&keyword) => Some("an object"),
            _ if NUMERIC.contains(&keyword) && !value.is_number() => Some("a number"),
            ("$ref" | "pattern" | "format" | "description", _) if !value.is_string() => {
                Some("a string")
            }
            _ => None,
        };
        let Some(expected) = expected else { return Some(value.clone()) };
        self.fail(at, &format!("must be {expected}"));
        None
    }

    fn types(&mut self, given: &Value, at: &str) -> Option<Value> {
        let mut types = Vec::new();
        for kind in tree::one_or_many(Some(given)) {
            let name = kind.as_str().unwrap_or_default().to_ascii_lowercase();
            if !TYPES.contains(&name.as_str()) {
                if name != "any" {
                    self.fail(at, &format!("is {kind}, and must be one of {}", TYPES.join(", ")));
                }
                return None;
            }
            if !types.contains(&name) {
                types.push(name);
            }
        }
        if types.len() > 1 { Some(types.into()) } else { types.pop().map(Value::from) }
    }

    fn reference(&mut self, reference: &str, at: &str) -> Option<Value> {
        let Some(target) = self.resolve(reference) else {
            self.fail(at, &format!("refers to `{reference}`, which is not in the schema"));
            return None;
        };
        if let Some((name, _)) = self.targets.iter().find(|(_, t)| std::ptr::eq(*t, target)) {
            return Some(format!("{DEFS}{name}").into());
        }
        if self.targets.len() == MAX_DEFINITIONS {
            self.fail(at, &format!("is one more than the {MAX_DEFINITIONS} definitions allowed"));
            return None;
        }
        let last = reference.rsplit(['/', '#']).next().filter(|last| !last.is_empty());
        let name = last.or(target["title"].as_str()).unwrap_or("Root");
        let mut name = cut(name, MAX_NAME).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while self.targets.iter().any(|(taken, _)| *taken == name) {
            name = format!("{name}_{}", self.targets.len());
        }
        let reference = format!("{DEFS}{name}");
        self.targets.push((name, target));
        Some(reference.into())
    }

    fn resolve(&self, reference: &str) -> Option<&'a Value> {
        let (id, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let document = if id.is_empty() { self.source } else { *self.anchors.get(id)? };
        if fragment.is_empty() || fragment.starts_with('/') {
            document.pointer(fragment).or_else(|| document.pointer(&percent_decoded(fragment)?))
        } else {
            self.anchors.get(&format!("#{fragment}")).copied()
        }
    }
}

/// `source` with the keywords of older drafts respelt, and without those that only name things.
/// Of a keyword that comes twice, the last counts.
fn modernized(source: &Node) -> Vec<(&str, Cow<'_, Value>)> {
    let (mut node, mut required) = (Vec::new(), Vec::new());
    for (keyword, value) in source {
        let keyword = match (keyword.as_str(), value) {
            ("const" | "default", _) => keyword,
            // Servers written in Go send `null` for a keyword that is not set.
            (_, Value::Null) | ("required" | "nullable", Value::Bool(_)) => continue,
            ("$schema" | "$id" | "id" | "$anchor" | "$dynamicAnchor" | "$recursiveAnchor", _)
            | ("$defs" | "definitions" | "$comment" | "$vocabulary", _)
            | ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) => continue,
            ("$dynamicRef" | "$recursiveRef", _) => "$ref",
            ("minimum", _) if source.get("exclusiveMinimum") == Some(&json!(true)) => {
                "exclusiveMinimum"
            }
            ("maximum", _) if source.get("exclusiveMaximum") == Some(&json!(true)) => {
                "exclusiveMaximum"
            }
            ("items", Value::Array(_)) => "prefixItems",
            ("additionalItems", _) if source.get("items").is_some_and(Value::is_array) => "items",
            ("additionalItems", _) => continue,
            ("dependencies", Value::Object(named)) => {
                let (names, schemas): (Node, Node) =
                    named.clone().into_iter().partition(|(_, need)| need.is_array());
                let needs = [("dependentRequired", names), ("dependentSchemas", schemas)];
                let needs = needs.into_iter().filter(|(_, needs)| !needs.is_empty());
                node.extend(needs.map(|(modern, needs)| (modern, Cow::Owned(needs.into()))));
                continue;
            }
            ("properties", Value::Object(named)) => {
                let marked = named.iter().filter(|(_, field)| field["required"] == true);
                required.extend(marked.map(|(name, _)| name.clone()));
                keyword
            }
            _ => keyword,
        };
        node.push((keyword, Cow::Borrowed(value)));
    }
    if !required.is_empty() && !source.get("required").is_some_and(Value::is_array) {
        node.push(("required", Cow::Owned(required.into())));
    }
    if let Some(at) =
        node.iter().position(|(keyword, value)| *keyword == "items" && **value == false)
    {
        let get = |name| node.iter().rfind(|(keyword, _)| *keyword == name).map(|(_, v)| &**v);
        let length = tree::one_or_many(get("prefixItems")).len() as u64;
        let most = get("maxItems").and_then(Value::as_u64).unwrap_or(length);
        node.remove(at);
        node.push(("maxItems", Cow::Owned(most.min(length).into())));
    }
    node
}

fn below(at: &str, name: &str) -> String {
    format!("{at}/{}", cut(name, MAX_NAME))
}

fn is_names(value: &Value) -> bool {
    value.as_array().is_some_and(|names| names.iter().all(Value::is_string))
}

fn percent_decoded(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
