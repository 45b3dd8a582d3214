//! The keywords of older drafts, and of those who follow none, in today's spelling.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::tree::{self, Node};

/// `source` with the keywords of older drafts respelt, and without those that only name things.
/// A keyword may then come twice.
pub(super) fn modernized(source: &Node) -> Vec<(&str, Cow<'_, Value>)> {
    let mut node = Vec::new();
    let mut required = Vec::new();
    for (keyword, value) in source {
        let keyword = match (keyword.as_str(), value) {
            ("const" | "default", _) => keyword,
            // Servers written in Go send `null` for a keyword that is not set.
            (_, Value::Null) | ("required" | "nullable", Value::Bool(_)) => continue,
            ("$schema" | "$id" | "id" | "$anchor" | "$dynamicAnchor" | "$recursiveAnchor", _)
            | ("$defs" | "definitions" | "$comment" | "$vocabulary", _)
            | ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) => continue,
            ("$recursiveRef", _) => "$dynamicRef",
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
        let most = get("maxItems").and_then(Value::as_f64).map_or(length, |most| most as u64);
        node.remove(at);
        node.retain(|(keyword, _)| *keyword != "maxItems");
        node.push(("maxItems", Cow::Owned(most.min(length).into())));
    }
    node
}
