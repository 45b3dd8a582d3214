//! What a `$ref` or a `$dynamicRef` points to. Only the schema itself is searched.

use std::collections::{BTreeMap, HashMap};

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::tree::{NAMED, address};

/// The address of a schema that gives itself none.
const DEFAULT_BASE: &str = "json-schema:///";
/// The dynamic anchor that draft 2019's `$recursiveAnchor` amounts to.
const RECURSIVE: &str = "";
/// Each definition keeps the dynamic anchors that are in force for it.
pub(super) const MAX_DYNAMIC_ANCHORS: usize = 64;
/// Each `$id` is resolved against those around it, and kept.
const MAX_BASE_BYTES: usize = 2_048;

/// The schema itself, or a part of it with an `$id`.
struct Resource<'a> {
    base: Url,
    root: &'a Value,
    anchors: HashMap<&'a str, &'a Value>,
    dynamic_anchors: HashMap<&'a str, &'a Value>,
}

/// Where a schema stands, and by which way it was reached.
#[derive(Clone, Default)]
pub(super) struct Scope<'a> {
    resource: usize,
    /// The outermost schema of each name on the way.
    dynamic_anchors: BTreeMap<&'a str, &'a Value>,
}

impl Scope<'_> {
    /// Whether every `$dynamicRef` means the same in both.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let targets = self.dynamic_anchors.values().copied().map(address);
        targets.eq(other.dynamic_anchors.values().copied().map(address))
    }
}

pub(super) struct References<'a> {
    resources: Vec<Resource<'a>>,
    by_base: HashMap<Url, usize>,
    /// The resource that each schema lies in, by the schema's address.
    homes: HashMap<usize, usize>,
    /// Schemas by their `id`, which generators also write where it is not meant as a base.
    by_id: HashMap<&'a str, &'a Value>,
    id_keyword: &'static str,
}

impl<'a> References<'a> {
    pub(super) fn new(source: &'a Value) -> Self {
        let is_draft_4 = source["$schema"].as_str().is_some_and(|uri| uri.contains("draft-04"));
        let mut references = Self {
            resources: Vec::new(),
            by_base: HashMap::new(),
            homes: HashMap::new(),
            by_id: HashMap::new(),
            id_keyword: if is_draft_4 { "id" } else { "$id" },
        };
        let home = references.add(Url::parse(DEFAULT_BASE).expect("a URL"), source);
        references.index(source, home);
        references
    }

    pub(super) fn dynamic_anchors(&self) -> usize {
        self.resources.iter().map(|resource| resource.dynamic_anchors.len()).sum()
    }

    fn add(&mut self, base: Url, root: &'a Value) -> usize {
        let index = self.resources.len();
        self.by_base.entry(base.clone()).or_insert(index);
        self.resources.push(Resource {
            base,
            root,
            anchors: HashMap::new(),
            dynamic_anchors: HashMap::new(),
        });
        index
    }

    fn joined(&self, home: usize, reference: &str) -> Option<Url> {
        // A URN has no path that a name could be joined to.
        let url = [home, 0].iter().find_map(|&home| self.resources[home].base.join(reference).ok());
        url.filter(|url| url.as_str().len() <= MAX_BASE_BYTES)
    }

    fn index(&mut self, schema: &'a Value, mut home: usize) {
        let Value::Object(node) = schema else {
            return schema.as_array().into_iter().flatten().for_each(|item| self.index(item, home));
        };
        let text = |keyword: &str| node.get(keyword).and_then(Value::as_str);
        let (base, anchor) = split(text(self.id_keyword).unwrap_or_default());
        if !base.is_empty()
            && let Some(base) = self.joined(home, base)
        {
            home = self.add(base, schema);
        }
        self.homes.insert(address(schema), home);
        for id in [text("id"), text("$id")].into_iter().flatten() {
            self.by_id.entry(id).or_insert(schema);
        }
        let resource = &mut self.resources[home];
        for name in [Some(anchor), text("$anchor"), text("$dynamicAnchor")].into_iter().flatten() {
            resource.anchors.entry(name).or_insert(schema);
        }
        let recursive = (schema["$recursiveAnchor"] == true).then_some(RECURSIVE);
        if let Some(name) = text("$dynamicAnchor").or(recursive) {
            resource.dynamic_anchors.entry(name).or_insert(schema);
        }
        for (keyword, value) in node {
            let is_named = NAMED.contains(&keyword.as_str())
                || matches!(keyword.as_str(), "$defs" | "definitions" | "dependencies");
            match value {
                _ if matches!(keyword.as_str(), "const" | "enum" | "default" | "examples") => {}
                Value::Object(named) if is_named => {
                    named.values().for_each(|child| self.index(child, home))
                }
                _ => self.index(value, home),
            }
        }
    }

    /// The scope inside `schema`, when it is reached from `outer`.
    pub(super) fn enter(&self, schema: &Value, outer: &Scope<'a>) -> Scope<'a> {
        let mut scope = outer.clone();
        scope.resource = self.homes.get(&address(schema)).copied().unwrap_or(outer.resource);
        for (name, target) in &self.resources[scope.resource].dynamic_anchors {
            scope.dynamic_anchors.entry(name).or_insert(target);
        }
        scope
    }

    pub(super) fn resolve(
        &self,
        reference: &str,
        is_dynamic: bool,
        scope: &Scope<'a>,
    ) -> Option<&'a Value> {
        self.by_the_rules(reference, is_dynamic, scope)
            // Generators put an `$id` on a part, and go on pointing from the root.
            .or_else(|| {
                self.by_the_rules(reference, false, &self.enter(self.resources[0].root, scope))
            })
            .or_else(|| self.by_id.get(reference).copied())
    }

    fn by_the_rules(
        &self,
        reference: &str,
        is_dynamic: bool,
        scope: &Scope<'a>,
    ) -> Option<&'a Value> {
        let (base, fragment) = split(reference);
        let home = match base {
            "" => scope.resource,
            _ => *self.by_base.get(&self.joined(scope.resource, base)?)?,
        };
        let resource = &self.resources[home];
        let name = percent_decode_str(fragment).decode_utf8_lossy();
        if is_dynamic
            && resource.dynamic_anchors.contains_key(&*name)
            && let Some(outermost) = scope.dynamic_anchors.get(&*name)
        {
            return Some(outermost);
        }
        if name.is_empty() || name.starts_with('/') {
            resource.root.pointer(&name).or_else(|| resource.root.pointer(fragment))
        } else {
            resource.anchors.get(&*name).copied()
        }
    }
}

/// The base and the fragment.
fn split(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}
