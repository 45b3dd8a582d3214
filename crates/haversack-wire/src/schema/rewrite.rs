//! The canonical schema in a provider's form.
//!
//! A rewrite may allow more than the original, since every value is validated here afterwards, and
//! then says in the description what it left out. It never allows less: a strict form that would
//! have to is refused.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::canonical::MAX_NAME;
use super::dialect::Form;
use super::explain::cut;
use super::flatten::{Allowance, flatten, is_compound};
use super::names::StandIns;
use super::nullable::{one_type_a_branch, or_null, split_annotations};
use super::tree::{self, DEFS, Node, has_type, into_node, node_of, one_or_many, take_list};

/// A definition that is used more than once is written out in place if it refers to no other and has
/// at most this many bytes.
const SMALL_DEFINITION: usize = 600;
/// Below this depth nothing more is expanded, so that the stack stays bounded.
const MAX_EXPANDED_DEPTH: usize = 40;

/// Why a schema cannot have a strict form, naming the field.
type Refusal = String;

/// Rewrites a canonical schema whose root is an object. Only strict forms fail.
///
/// `derived` says that it came from a Rust type, in which an object without fields is just that. In
/// a hand-written schema it stands for any object.
pub(super) fn rewrite(
    schema: &Value,
    form: Form,
    derived: bool,
    stand_ins: Option<&StandIns>,
) -> Result<Node, Refusal> {
    let mut root = into_node(schema.clone());
    let defs = root.shift_remove("$defs").map(into_node).unwrap_or_default();
    root.shift_remove("title");
    let mut uses = HashMap::new();
    for top in defs.values().filter_map(Value::as_object).chain([&root]) {
        for name in tree::descendants(top, |_| true).into_iter().filter_map(tree::target) {
            *uses.entry(name).or_insert(0) += 1;
        }
    }
    let recursive = tree::cyclic(&defs, |_| true);
    let is_small = |def: String| def.len() <= SMALL_DEFINITION && !def.contains(DEFS);
    let is_shared =
        |name: &str, def: &Value| uses.get(name) > Some(&1) && !is_small(def.to_string());
    let shared =
        defs.iter().filter(|(name, def)| is_shared(name, def)).map(|(name, _)| name.as_str());
    let mut rewriter = Rewriter {
        form,
        derived,
        stand_ins,
        defs: &defs,
        shared: shared.collect(),
        recursive,
        referred: Vec::new(),
        recursive_references: 0,
        allowance: Allowance::new(),
    };
    let mut root = rewriter.node(root, &Place::default())?;
    root.entry("properties").or_insert(json!({}));

    let mut kept = Node::new();
    while let Some((name, path)) = rewriter.referred.get(kept.len()).cloned() {
        let unrolled = vec![name.clone()];
        let place = Place { path, depth: 1, in_definition: true, in_field: false, unrolled };
        let def = rewriter.definition(&name, defs[&name].clone());
        kept.insert(name, rewriter.node(def, &place)?.into());
    }
    if !kept.is_empty() {
        root.insert("$defs".into(), kept.into());
    }
    Ok(root)
}

/// Where a node stands.
#[derive(Clone, Default)]
struct Place {
    /// As in `stops[].city`.
    path: String,
    depth: usize,
    in_definition: bool,
    in_field: bool,
    /// The recursive definitions that have been written out on the way here.
    unrolled: Vec<String>,
}

impl Place {
    fn below(&self, step: &str) -> Self {
        let path = format!("{}{step}", self.path);
        Self { path, depth: self.depth + 1, unrolled: self.unrolled.clone(), ..*self }
    }

    fn field(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { in_field: true, ..self.below(&format!("{dot}{}", cut(name, MAX_NAME))) }
    }

    fn refusal(&self, what: &str) -> Refusal {
        if self.path.is_empty() { format!("it {what}") } else { format!("`{}` {what}", self.path) }
    }
}

struct Rewriter<'a> {
    form: Form,
    derived: bool,
    stand_ins: Option<&'a StandIns>,
    defs: &'a Node,
    /// Definitions too large to repeat.
    shared: HashSet<&'a str>,
    recursive: HashSet<&'a str>,
    /// The definitions that are still referred to, each with the path of its first use.
    referred: Vec<(String, String)>,
    recursive_references: usize,
    allowance: Allowance,
}

impl Rewriter<'_> {
    fn node(&mut self, mut node: Node, at: &Place) -> Result<Node, Refusal> {
        let mut notes = Vec::new();
        let mut place = at.clone();
        if is_compound(&node) {
            node = match self.flattened(&node, &mut place) {
                Some(flat) => flat,
                None => self.without_combinators(node, &mut notes, at)?,
            };
        }
        let at = &place;
        if let Some(name) = tree::target(&node).map(str::to_owned) {
            node.shift_remove("$ref");
            return self.reference(&name, node, at);
        }
        spell_out_type(&mut node);
        let is_union = node.contains_key("anyOf") || node.contains_key("oneOf");
        if !is_union && !node.contains_key("type") {
            self.refuse_if_strict(at, "may be any JSON value")?;
        }
        let mut inner = Node::new();
        if let Some(branches) =
            take_list(&mut node, "anyOf").or_else(|| take_list(&mut node, "oneOf"))
        {
            inner.insert("anyOf".into(), self.branches(branches, at)?.into());
        }
        if has_type(&node, "object") {
            inner.extend(self.object(&mut node, &mut notes, at)?);
        }
        if has_type(&node, "array") {
            inner.extend(self.array(&mut node, &mut notes, at)?);
        }
        let mut node = self.with_notes(node, notes, at);
        node.extend(inner);
        let has_many_types = one_or_many(node.get("type")).len() > 1;
        Ok(if self.form == Form::Gemini && has_many_types { one_type_a_branch(node) } else { node })
    }

    fn refuse_if_strict(&self, at: &Place, what: &str) -> Result<(), Refusal> {
        if self.form.is_strict() { Err(at.refusal(what)) } else { Ok(()) }
    }

    /// A compound node in one piece. A recursive definition is written out only once on any path.
    fn flattened(&mut self, node: &Node, at: &mut Place) -> Option<Node> {
        if at.depth >= MAX_EXPANDED_DEPTH {
            return None;
        }
        flatten(node, self.defs, &mut self.allowance, |name| {
            let is_new = at.unrolled.iter().all(|other| other != name);
            at.unrolled.extend(self.recursive.contains(name).then(|| name.to_owned()));
            is_new
        })
    }

    /// A compound node as its reference, or else as its own keywords. The rest goes into words.
    fn without_combinators(
        &self,
        mut node: Node,
        notes: &mut Vec<String>,
        at: &Place,
    ) -> Result<Node, Refusal> {
        self.refuse_if_strict(at, "combines schemas that cannot be merged")?;
        if let Some(reference) = node.shift_remove("$ref") {
            let (annotations, demands) = split_annotations(node);
            let notes = demands.iter().map(|(keyword, value)| format!("{keyword}: {value}"));
            let mut node = self.with_notes(annotations, notes.collect(), at);
            node.insert("$ref".into(), reference);
            return Ok(node);
        }
        for keyword in ["allOf", "anyOf", "oneOf", "unevaluatedProperties"] {
            notes.extend(node.shift_remove(keyword).map(|value| format!("{keyword}: {value}")));
        }
        if has_type(&node, "object") {
            node.entry("additionalProperties").or_insert(true.into());
        }
        Ok(node)
    }

    /// A definition's schema, without a title that only repeats its name.
    fn definition(&self, name: &str, def: Value) -> Node {
        let mut def = into_node(def);
        def.retain(|keyword, value| keyword != "title" || value != name);
        def
    }

    /// A reference to `name`, beside `annotations`. Small models and some servers do better without
    /// references, so most are written out.
    fn reference(&mut self, name: &str, annotations: Node, at: &Place) -> Result<Node, Refusal> {
        let is_recursive = self.recursive.contains(name);
        if !is_recursive
            && !self.shared.contains(name)
            && at.depth < MAX_EXPANDED_DEPTH
            && let Some(def) = self.allowance.copy(&self.defs[name])
        {
            let mut def = self.definition(name, def);
            for (keyword, mut value) in annotations {
                if let (Some(own), Some(of_type)) =
                    (value.as_str(), def.get(&keyword).and_then(Value::as_str))
                    && keyword == "description"
                    && own != of_type
                {
                    value = format!("{own}\n\n{of_type}").into();
                }
                def.insert(keyword, value);
            }
            return self.node(def, &at.below(""));
        }
        if is_recursive {
            match self.form {
                Form::AnthropicStrict => return Err(at.refusal("has a recursive type")),
                // Gemini takes a cycle only through an optional field.
                Form::Gemini if at.in_definition && !at.in_field => {
                    return Ok(self.with_notes(annotations, vec![format!("another {name}")], at));
                }
                _ => self.recursive_references += 1,
            }
        }
        if self.referred.iter().all(|(known, _)| known != name) {
            self.referred.push((name.to_owned(), at.path.clone()));
        }
        let reference = node_of("$ref", format!("{DEFS}{name}"));
        let mut node = self.with_notes(annotations, Vec::new(), at);
        if !node.is_empty() && matches!(self.form, Form::OpenAiStrict | Form::Gemini) {
            // These allow nothing beside `$ref`.
            node.insert("anyOf".into(), json!([reference]));
        } else {
            node.extend(reference);
        }
        Ok(node)
    }

    fn branches(&mut self, branches: Vec<Value>, at: &Place) -> Result<Vec<Value>, Refusal> {
        let mut rewritten = Vec::new();
        for branch in branches {
            let mut branch = self.node(into_node(branch), &at.below(""))?;
            if branch.len() == 1 && branch.contains_key("anyOf") {
                rewritten.extend(take_list(&mut branch, "anyOf").unwrap_or_default());
            } else {
                rewritten.push(branch.into());
            }
        }
        Ok(rewritten)
    }

    /// Takes the keywords of an object out of `node`, and gives them rewritten.
    fn object(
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
    fn array(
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

    /// `node` with the keywords that the form does not take moved into its description.
    fn with_notes(&self, node: Node, mut notes: Vec<String>, at: &Place) -> Node {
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

fn add_notes(node: &mut Node, notes: &[String]) {
    if !notes.is_empty() {
        let description = node.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{description} ({})", notes.join("; "));
        node.insert("description".into(), description.trim_start().into());
    }
}

/// A schema that takes what any of `schemas` takes.
fn any_of(schemas: impl IntoIterator<Item = Value>) -> Value {
    let mut seen = HashSet::new();
    let mut schemas: Vec<_> =
        schemas.into_iter().filter(|schema| seen.insert(schema.to_string())).collect();
    if schemas.len() == 1 { schemas.remove(0) } else { json!({"anyOf": schemas}) }
}

/// Writes `const` as an `enum`, which every provider takes, and adds a `type` that is implied.
fn spell_out_type(node: &mut Node) {
    if let Some(value) = node.shift_remove("const") {
        node.insert("enum".into(), json!([value]));
    }
    if node.contains_key("type") {
        return;
    }
    let has = |keywords: &[&str]| keywords.iter().any(|keyword| node.contains_key(*keyword));
    let mut types: Vec<_> = one_or_many(node.get("enum")).iter().map(tree::type_of).collect();
    if has(&["properties", "additionalProperties", "patternProperties"]) {
        types.push("object");
    } else if has(&["items", "prefixItems"]) {
        types.push("array");
    }
    types.sort_unstable();
    types.dedup();
    match types.as_slice() {
        [] => None,
        [kind] => node.insert("type".into(), (*kind).into()),
        _ => node.insert("type".into(), types.into()),
    };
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

/// Whether a title is only the field's name in other letters, as generators write it.
fn repeats_name(title: &str, path: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    letters(title) == letters(path.rsplit('.').next().unwrap_or_default())
}
