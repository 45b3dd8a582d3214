//! A canonical schema compiled for checking values.

use std::collections::{HashMap, HashSet};

use regex_lite::{Regex, RegexBuilder};
use serde_json::{Number, Value};

use super::formats::{self, Format};
use super::tree::{self, Node, one_or_many};

/// A pattern of twenty bytes can compile to megabytes, so only some may be larger than most are.
const USUAL_PATTERN_BYTES: usize = 8 * 1024;
const LARGE_PATTERN_BYTES: usize = 512 * 1024;
const LARGE_PATTERNS: usize = 128;

/// The index of one schema in [`Rules`].
pub(super) type Id = usize;

/// The rules of a schema and of every schema inside it. The root's come first.
#[derive(Debug)]
pub(super) struct Rules(Vec<Vec<Rule>>);

/// One demand on a value. Most concern one type of value, and let the others pass.
#[derive(Debug)]
pub(super) enum Rule {
    Type(Vec<&'static str>),
    Enum(Vec<Value>),
    Bound(Bound, Number),
    MultipleOf(Number),
    /// The least and the most characters, items or fields, for a value of the named type.
    Size(&'static str, u64, u64),
    Pattern(Regex),
    /// A pattern that cannot be checked, for a value of the named type.
    Unchecked(&'static str),
    Format(&'static Format),
    Items {
        first: Vec<Id>,
        rest: Option<Id>,
    },
    Unique,
    Contains(Id, u64, u64),
    Fields(Box<Fields>),
    Keys(Id),
    /// What the fields must be that no schema in the same place mentions.
    Unevaluated(Others),
    /// If the field is there, the object must also fit the schema.
    Dependent(String, Id),
    Ref(Id),
    Also(Id),
    AnyOf(Vec<Id>),
    OneOf(Vec<Id>),
    Not(Id),
    If(Id, Option<Id>, Option<Id>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Bound {
    AtLeast,
    AtMost,
    Above,
    Below,
}

#[derive(Debug)]
pub(super) struct Fields {
    pub(super) listed: Vec<(String, Id)>,
    pub(super) required: Vec<String>,
    pub(super) patterns: Vec<(Regex, Id)>,
    pub(super) others: Others,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Others {
    Unmentioned,
    Forbidden,
    Fit(Id),
}

impl Fields {
    pub(super) fn schema_of(&self, key: &str) -> Option<Id> {
        self.listed.iter().find(|(name, _)| name == key).map(|&(_, id)| id)
    }

    pub(super) fn requires(&self, key: &str) -> bool {
        self.required.iter().any(|name| name == key)
    }

    pub(super) fn mentions(&self, key: &str) -> bool {
        matches!(self.others, Others::Fit(_))
            || self.schema_of(key).is_some()
            || self.patterns.iter().any(|(pattern, _)| pattern.is_match(key))
    }
}

impl Rules {
    pub(super) const ROOT: Id = 0;

    pub(super) fn new(schema: &Value) -> Self {
        let defs = schema["$defs"].as_object().into_iter().flatten();
        let ids: HashMap<_, _> = defs.clone().map(|(name, _)| name.as_str()).zip(1..).collect();
        let rules = (0..=ids.len()).map(|_| Vec::new()).collect();
        let mut compiler = Compiler { rules, ids, large_patterns: 0 };
        for (id, top) in [schema].into_iter().chain(defs.map(|(_, def)| def)).enumerate() {
            compiler.rules[id] =
                top.as_object().map(|top| compiler.rules_of(top)).unwrap_or_default();
        }
        Self(compiler.rules)
    }

    pub(super) fn of(&self, id: Id) -> &[Rule] {
        &self.0[id]
    }

    /// The rules of `id` and of the schemas that always apply with it; with `or_may`, also of those
    /// that may.
    pub(super) fn in_place(&self, id: Id, or_may: bool) -> Vec<&Rule> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![id], HashSet::new());
        while let Some(id) = pending.pop() {
            for rule in if seen.insert(id) { self.of(id) } else { &[] } {
                match rule {
                    Rule::Ref(id) | Rule::Also(id) => pending.push(*id),
                    Rule::AnyOf(ids) | Rule::OneOf(ids) if or_may => pending.extend(ids),
                    Rule::Dependent(_, id) if or_may => pending.push(*id),
                    Rule::If(test, then, or) if or_may => {
                        pending.extend([Some(*test), *then, *or].into_iter().flatten());
                    }
                    _ => found.push(rule),
                }
            }
        }
        found
    }
}

struct Compiler<'a> {
    rules: Vec<Vec<Rule>>,
    ids: HashMap<&'a str, Id>,
    large_patterns: usize,
}

impl Compiler<'_> {
    fn add(&mut self, schema: &Value) -> Id {
        let rules = schema.as_object().map(|node| self.rules_of(node)).unwrap_or_default();
        self.rules.push(rules);
        self.rules.len() - 1
    }

    fn add_all(&mut self, schemas: Option<&Value>) -> Vec<Id> {
        one_or_many(schemas).iter().map(|schema| self.add(schema)).collect()
    }

    fn rules_of(&mut self, node: &Node) -> Vec<Rule> {
        let mut rules = scalar_rules(node);
        if let Some(pattern) = node.get("pattern").and_then(Value::as_str) {
            rules.push(self.regex(pattern).map_or(Rule::Unchecked("string"), Rule::Pattern));
        }
        if node.contains_key("items") || node.contains_key("prefixItems") {
            let first = self.add_all(node.get("prefixItems"));
            rules.push(Rule::Items { first, rest: node.get("items").map(|items| self.add(items)) });
        }
        let of_fields = ["properties", "required", "patternProperties", "additionalProperties"];
        if of_fields.iter().any(|keyword| node.contains_key(*keyword)) {
            let (fields, knows_others) = self.fields(node);
            rules.extend((!knows_others).then_some(Rule::Unchecked("object")));
            rules.push(Rule::Fields(Box::new(fields)));
        }
        rules.extend(
            tree::target(node).and_then(|name| self.ids.get(name)).map(|&id| Rule::Ref(id)),
        );
        for (keyword, value) in node {
            match keyword.as_str() {
                "allOf" => rules.extend(self.add_all(Some(value)).into_iter().map(Rule::Also)),
                "anyOf" => rules.push(Rule::AnyOf(self.add_all(Some(value)))),
                "oneOf" => rules.push(Rule::OneOf(self.add_all(Some(value)))),
                "not" => rules.push(Rule::Not(self.add(value))),
                "propertyNames" => rules.push(Rule::Keys(self.add(value))),
                "unevaluatedProperties" => rules.push(Rule::Unevaluated(self.others(Some(value)))),
                "contains" => {
                    let (least, most) = (count(node, "minContains"), count(node, "maxContains"));
                    rules.push(Rule::Contains(
                        self.add(value),
                        least.unwrap_or(1),
                        most.unwrap_or(u64::MAX),
                    ));
                }
                "if" => {
                    let [then, or] = ["then", "else"].map(|k| node.get(k).map(|s| self.add(s)));
                    rules.push(Rule::If(self.add(value), then, or));
                }
                "dependentSchemas" | "dependentRequired" => {
                    for (name, need) in value.as_object().into_iter().flatten() {
                        let listed =
                            need.is_array().then(|| tree::node_of("required", need.clone()).into());
                        rules.push(Rule::Dependent(
                            name.clone(),
                            self.add(listed.as_ref().unwrap_or(need)),
                        ));
                    }
                }
                _ => {}
            }
        }
        rules
    }

    /// The rule for an object's fields, and whether all its patterns can be checked.
    fn fields(&mut self, node: &Node) -> (Fields, bool) {
        let named = |keyword| node.get(keyword).and_then(Value::as_object).into_iter().flatten();
        let listed =
            named("properties").map(|(name, field)| (name.clone(), self.add(field))).collect();
        let patterns: Vec<_> = named("patternProperties")
            .filter_map(|(key, field)| Some((self.regex(key)?, self.add(field))))
            .collect();
        // Without all the patterns there is no telling which fields are the others.
        let knows_others = patterns.len() == named("patternProperties").count();
        let required = one_or_many(node.get("required")).iter().filter_map(Value::as_str);
        let required = required.map(str::to_owned).collect();
        let others =
            if knows_others { node.get("additionalProperties") } else { Some(&Value::Bool(true)) };
        (Fields { listed, required, patterns, others: self.others(others) }, knows_others)
    }

    fn regex(&mut self, pattern: &str) -> Option<Regex> {
        let within = |bytes| RegexBuilder::new(pattern).size_limit(bytes).build();
        let larger = |error| {
            self.large_patterns += 1;
            if self.large_patterns > LARGE_PATTERNS {
                Err(error)
            } else {
                within(LARGE_PATTERN_BYTES)
            }
        };
        let warn =
            |error: &_| tracing::warn!(pattern, %error, "a schema's pattern cannot be checked");
        within(USUAL_PATTERN_BYTES).or_else(larger).inspect_err(warn).ok()
    }

    fn others(&mut self, schema: Option<&Value>) -> Others {
        match schema {
            None => Others::Unmentioned,
            Some(Value::Bool(false)) => Others::Forbidden,
            Some(schema) => Others::Fit(self.add(schema)),
        }
    }
}

/// The rules of `node` that hold no schema. The type comes first.
fn scalar_rules(node: &Node) -> Vec<Rule> {
    let mut rules = Vec::new();
    if node.contains_key("type") {
        let types = ["string", "integer", "number", "boolean", "array", "object", "null"];
        rules.push(Rule::Type(
            types.into_iter().filter(|kind| tree::has_type(node, kind)).collect(),
        ));
    }
    for (keyword, value) in node {
        let bound = |bound| value.as_number().map(|limit| Rule::Bound(bound, limit.clone()));
        rules.extend(match keyword.as_str() {
            "enum" => value.as_array().cloned().map(Rule::Enum),
            "const" => Some(Rule::Enum(vec![value.clone()])),
            "minimum" => bound(Bound::AtLeast),
            "maximum" => bound(Bound::AtMost),
            "exclusiveMinimum" => bound(Bound::Above),
            "exclusiveMaximum" => bound(Bound::Below),
            "multipleOf" => {
                value.as_number().filter(|n| n.as_f64() > Some(0.0)).cloned().map(Rule::MultipleOf)
            }
            "format" => value.as_str().and_then(formats::named).map(Rule::Format),
            "uniqueItems" if value == true => Some(Rule::Unique),
            _ => None,
        });
    }
    if let Some((least, most)) =
        node.get("format").and_then(Value::as_str).and_then(formats::integer_range)
    {
        let lacks = |keyword| !node.contains_key(keyword);
        rules.extend(lacks("minimum").then(|| Rule::Bound(Bound::AtLeast, least.into())));
        rules.extend(lacks("maximum").then(|| Rule::Bound(Bound::AtMost, most.into())));
    }
    for (kind, least, most) in [
        ("string", "minLength", "maxLength"),
        ("array", "minItems", "maxItems"),
        ("object", "minProperties", "maxProperties"),
    ] {
        let (least, most) = (count(node, least), count(node, most));
        rules.extend(
            least.or(most).map(|_| Rule::Size(kind, least.unwrap_or(0), most.unwrap_or(u64::MAX))),
        );
    }
    rules
}

fn count(node: &Node, keyword: &str) -> Option<u64> {
    node.get(keyword)?.as_f64().map(|count| count as u64)
}
