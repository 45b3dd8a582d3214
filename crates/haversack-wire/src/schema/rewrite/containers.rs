//! Rewriting objects and arrays.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::notes::add_notes;
use super::{Place, Refusal, Rewriter};
use crate::schema::dialect::Form;
use crate::schema::nullable::or_null;
use crate::schema::tree::{Node, into_node, node_of, take_list};

impl Rewriter<'_> {
    /// Takes the keywords of an object out of `node`, and gives them rewritten.
    pub(super) fn object(
        &mut self,
        node: &mut Node,
        notes: &mut Vec<String>,
        at: &Place,
    ) -> Result<Node, Refusal> {
        let fields = node.shift_remove("properties").map(into_node);
        let mut required = take_list(node, "required").unwrap_or_default();
        let mut others = other_fields(node, notes);
        if self.form.is_strict() {
            let lists_fields =
                fields.as_ref().is_some_and(|fields| !fields.is_empty() || at.depth == 0);
            if others.as_ref().map_or(!lists_fields && !self.derived, |others| others != false) {
                return Err(at.refusal("is a map, whose keys are not known in advance"));
            }
            let is_listed =
                |name: &str| fields.as_ref().is_some_and(|fields| fields.contains_key(name));
            if let Some(name) =
                required.iter().filter_map(Value::as_str).find(|name| !is_listed(name))
            {
                return Err(at.field(name).refusal("may be any JSON value"));
            }
            if has_dependent_fields(node) {
                return Err(at.refusal("has fields that depend on others"));
            }
            others = Some(false.into());
        }

        let mut object = Node::new();
        let has_fields = fields.is_some() || self.form.is_strict();
        let mut rewritten = Node::new();
        let demanded: HashSet<_> = required.iter().cloned().collect();
        for (name, field) in fields.unwrap_or_default() {
            let references_before = self.recursive_references;
            let mut field = self.node(into_node(field), &at.field(&name))?;
            let is_required = demanded.contains(&name.as_str().into());
            let closes_cycle = at.in_definition && self.recursive_references > references_before;
            if self.form == Form::OpenAiStrict && !is_required {
                field = or_null(field);
            } else if self.form == Form::Gemini && is_required && closes_cycle {
                required.retain(|listed| *listed != name);
                notes.push(format!("`{name}` is required"));
            }
            match self.stand_ins.and_then(|stand_ins| stand_ins.for_name(&name)) {
                Some(stand_in) => {
                    required
                        .iter_mut()
                        .filter(|listed| **listed == name)
                        .for_each(|listed| *listed = stand_in.into());
                    add_notes(&mut field, &[format!("stands for {}", Value::from(name))]);
                    rewritten.insert(stand_in.to_owned(), field.into())
                }
                None => rewritten.insert(name, field.into()),
            };
        }
        if self.form == Form::OpenAiStrict {
            required = rewritten.keys().map(|name| name.as_str().into()).collect();
        }
        if has_fields {
            object.insert("properties".into(), rewritten.into());
        }
        if !required.is_empty() || self.form.is_strict() {
            object.insert("required".into(), required.into());
        }
        if let Some(mut others) = others {
            if others.is_object() {
                others = self.node(into_node(others), &at.below(".*"))?.into();
            }
            object.insert("additionalProperties".into(), others);
        }
        Ok(object)
    }

    /// Takes the keywords of an array out of `node`, and gives them rewritten.
    pub(super) fn array(
        &mut self,
        node: &mut Node,
        notes: &mut Vec<String>,
        at: &Place,
    ) -> Result<Node, Refusal> {
        let at = at.below("[]");
        let mut first = Vec::new();
        for item in take_list(node, "prefixItems").unwrap_or_default() {
            first.push(Value::from(self.node(into_node(item), &at)?));
        }
        let most = node.get("maxItems").and_then(Value::as_u64);
        let is_tuple = !first.is_empty() && most.is_some_and(|most| most <= first.len() as u64);
        let rest = node.shift_remove("items").map(into_node).unwrap_or_default();
        let rest = if is_tuple { None } else { Some(Value::from(self.node(rest, &at)?)) };
        if first.is_empty() {
            return Ok(node_of("items", rest));
        }
        if !self.form.is_strict() {
            let rest = match self.form {
                // OpenAI wants `items` on every array, and llama.cpp lets it hide `prefixItems`.
                Form::Plain => rest.or(Some(json!({}))),
                // A gateway may drop `prefixItems`, and Gemini wants a type for the items.
                Form::Routed => {
                    let all = first.iter().chain(&rest).map(|item| self.allowance.copy(item));
                    Some(all.collect::<Option<Vec<_>>>().map_or(json!({}), any_of))
                }
                _ => rest,
            };
            let mut array = node_of("prefixItems", first);
            array.extend(rest.map(|rest| ("items".to_owned(), rest)));
            return Ok(array);
        }
        let kinds: Vec<_> =
            first.iter().map(|item| item["type"].as_str().unwrap_or("a listed form")).collect();
        notes.push(format!("items, in order: {}", kinds.join(", ")));
        Ok(node_of("items", any_of(first.into_iter().chain(rest))))
    }
}

/// A schema that takes what any of `schemas` takes.
fn any_of(schemas: impl IntoIterator<Item = Value>) -> Value {
    let mut seen = HashSet::new();
    let mut schemas: Vec<_> =
        schemas.into_iter().filter(|schema| seen.insert(schema.to_string())).collect();
    if schemas.len() == 1 { schemas.remove(0) } else { json!({"anyOf": schemas}) }
}

fn has_dependent_fields(node: &Node) -> bool {
    node.contains_key("if") || node.contains_key("dependentSchemas")
}

/// Takes out of `node` all that it says of unlisted fields, as one `additionalProperties`.
fn other_fields(node: &mut Node, notes: &mut Vec<String>) -> Option<Value> {
    let knows_all_fields = !has_dependent_fields(node);
    let unevaluated =
        knows_all_fields.then(|| node.shift_remove("unevaluatedProperties")).flatten();
    let others = node.shift_remove("additionalProperties").or(unevaluated);
    let patterns = node.shift_remove("patternProperties").map(into_node).unwrap_or_default();
    if patterns.is_empty() {
        return others;
    }
    let (keys, mut schemas): (Vec<_>, Vec<_>) = patterns.into_iter().unzip();
    match others {
        Some(Value::Bool(false)) => notes.push(format!("keys match: {}", keys.join(" or "))),
        others => {
            let pairs = keys.iter().zip(&schemas);
            notes
                .extend(pairs.map(|(key, schema)| format!("keys that match {key} hold: {schema}")));
            schemas.push(others.filter(Value::is_object).unwrap_or(json!({})));
        }
    }
    if schemas.len() == 1 { schemas.pop() } else { Some(json!({"anyOf": schemas})) }
}
