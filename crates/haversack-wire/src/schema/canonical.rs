//! From a schema of any draft to the one form that the rest of the module reads.
//!
//! The canonical form is draft 2020-12. Every reference is `#/$defs/NAME` and resolves, and
//! booleans stand for schemas only where they speak of the other fields or items. A `$dynamicRef` is
//! resolved here, with a copy of a definition for each way to it that gives it another meaning.

use serde_json::Value;

use super::drafts::modernized;
use super::explain::cut;
use super::references::{MAX_DYNAMIC_ANCHORS, References, Scope};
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
    let references = References::new(source);
    if references.dynamic_anchors() > MAX_DYNAMIC_ANCHORS {
        return (
            Node::new(),
            Some(format!("it has more than {MAX_DYNAMIC_ANCHORS} dynamic anchors")),
        );
    }
    let mut reader =
        Reader { references, scope: Scope::default(), targets: Vec::new(), fault: None };
    let mut root = reader.node(source, "#");
    let mut defs = Node::new();
    let mut room = MIN_ROOM.max(source.to_string().len() * MAX_GROWTH);
    while let Some(Target { name, schema: target, scope }) = reader.targets.get(defs.len()).cloned()
    {
        let Some(left) = room.checked_sub(target.to_string().len()) else {
            return (Node::new(), Some("its references make it many times its own size".into()));
        };
        room = left;
        reader.scope = scope;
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
    if !defs.is_empty() {
        root.insert("$defs".into(), defs.into());
    }
    (root, reader.fault)
}

/// What has been referred to, under its name in `$defs`.
#[derive(Clone)]
struct Target<'a> {
    name: String,
    schema: &'a Value,
    scope: Scope<'a>,
}

struct Reader<'a> {
    references: References<'a>,
    /// That of the schema at hand.
    scope: Scope<'a>,
    targets: Vec<Target<'a>>,
    fault: Option<String>,
}

impl<'a> Reader<'a> {
    fn fail(&mut self, at: &str, what: &str) {
        self.fault.get_or_insert_with(|| format!("`{at}` {what}"));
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
        let inner = self.references.enter(schema, &self.scope);
        let outer = std::mem::replace(&mut self.scope, inner);
        let mut node = Node::new();
        let mut repeated = Vec::new();
        for (keyword, value) in modernized(source) {
            let Some(value) = self.keyword(keyword, &value, &below(at, keyword)) else { continue };
            let keyword = if keyword == "$dynamicRef" { "$ref" } else { keyword };
            if node.contains_key(keyword) {
                repeated.push(tree::node_of(keyword, value).into());
            } else {
                node.insert(keyword.to_owned(), value);
            }
        }
        self.scope = outer;
        if !repeated.is_empty() {
            repeated.extend(tree::take_list(&mut node, "allOf").into_iter().flatten());
            node.insert("allOf".into(), Value::Array(repeated));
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
            ("$ref" | "$dynamicRef", Value::String(reference)) => {
                return self.reference(reference, keyword != "$ref", at);
            }
            ("type", _) => return self.types(value, at),
            (
                "additionalProperties" | "unevaluatedProperties" | "unevaluatedItems",
                Value::Bool(_),
            ) => None,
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
            ("$ref" | "$dynamicRef" | "pattern" | "format" | "description", _)
                if !value.is_string() =>
            {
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

    fn reference(&mut self, reference: &str, is_dynamic: bool, at: &str) -> Option<Value> {
        let Some(target) = self.references.resolve(reference, is_dynamic, &self.scope) else {
            self.fail(at, &format!("refers to `{reference}`, which is not in the schema"));
            return None;
        };
        let scope = self.references.enter(target, &self.scope);
        let is_same =
            |known: &&Target<'_>| std::ptr::eq(known.schema, target) && known.scope.is_like(&scope);
        if let Some(Target { name, .. }) = self.targets.iter().find(is_same) {
            return Some(format!("{DEFS}{name}").into());
        }
        if self.targets.len() == MAX_DEFINITIONS {
            self.fail(at, &format!("is one more than the {MAX_DEFINITIONS} definitions allowed"));
            return None;
        }
        let last = reference.rsplit(['/', '#']).next().filter(|last| !last.is_empty());
        let name = last.or(target["title"].as_str()).unwrap_or("Root");
        let mut name = cut(name, MAX_NAME).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while self.targets.iter().any(|taken| taken.name == name) {
            name = format!("{name}_{}", self.targets.len());
        }
        let reference = format!("{DEFS}{name}");
        self.targets.push(Target { name, schema: target, scope });
        Some(reference.into())
    }
}

fn below(at: &str, name: &str) -> String {
    format!("{at}/{}", cut(name, MAX_NAME))
}

fn is_names(value: &Value) -> bool {
    value.as_array().is_some_and(|names| names.iter().all(Value::is_string))
}
