//! The canonical schema in a provider's form.
//!
//! A rewrite may allow more than the original, since every value is validated here afterwards, and
//! then says in the description what it left out. It never allows less: a strict form that would
//! have to is refused.

mod containers;
mod notes;

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::canonical::MAX_NAME;
use super::dialect::Form;
use super::explain::cut;
use super::flatten::{Allowance, flatten, is_compound};
use super::names::StandIns;
use super::nullable::{one_type_a_branch, split_annotations};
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
