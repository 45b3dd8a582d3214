//! From a canonical schema to its rules.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::WRAPPER_FIELD;
use super::canonical::MAX_NAME;
use super::explain::cut;
use super::formats;
use super::pattern::{Pattern, Patterns};
use super::rules::{Bound, Fields, Id, Others, Rule, Rules};
use super::tree::{self, Node, one_or_many};

/// The rules of every schema in `root`, or why they cannot be enforced.
pub(super) fn compile(
    root: &Node,
    implies_object: bool,
    is_wrapped: bool,
) -> Result<Vec<Vec<Rule>>, String> {
    const TYPED: Id = 2;
    const FIRST_DEFINITION: Id = 3;
    let defs = root.get("$defs").and_then(Value::as_object).into_iter().flatten();
    let ids: HashMap<_, _> =
        defs.clone().map(|(name, _)| name.as_str()).zip(FIRST_DEFINITION..).collect();
    let rules = (0..FIRST_DEFINITION + ids.len()).map(|_| Vec::new()).collect();
    let mut compiler = Compiler { rules, ids, patterns: Patterns::default(), fault: None };
    compiler.rules[Rules::AS_GIVEN] = compiler.rules_of(root);
    for (id, (_, def)) in (FIRST_DEFINITION..).zip(defs) {
        compiler.rules[id] = def.as_object().map(|def| compiler.rules_of(def)).unwrap_or_default();
    }

    let object = || Rule::Type(vec!["object"]);
    compiler.rules[TYPED] =
        implies_object.then(object).into_iter().chain([Rule::Also(Rules::AS_GIVEN)]).collect();
    let wrapper = Fields {
        listed: vec![(WRAPPER_FIELD.into(), TYPED)],
        required: vec![WRAPPER_FIELD.into()],
        patterns: Vec::new(),
        others: Others::Forbidden,
    };
    let inside =
        if is_wrapped { Rule::Fields(Box::new(wrapper)) } else { Rule::Also(Rules::AS_GIVEN) };
    compiler.rules[Rules::FOR_MODEL] = vec![object(), inside];
    compiler.fault.map_or(Ok(compiler.rules), Err)
}

struct Compiler<'a> {
    rules: Vec<Vec<Rule>>,
    ids: HashMap<&'a str, Id>,
    patterns: Patterns,
    fault: Option<String>,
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
            rules.extend(self.pattern(pattern).map(Rule::Pattern));
        }
        if node.contains_key("items") || node.contains_key("prefixItems") {
            let first = self.add_all(node.get("prefixItems"));
            rules.push(Rule::Items { first, rest: node.get("items").map(|items| self.add(items)) });
        }
        let of_fields = ["properties", "required", "patternProperties", "additionalProperties"];
        if of_fields.iter().any(|keyword| node.contains_key(*keyword)) {
            rules.push(Rule::Fields(Box::new(self.fields(node))));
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
                "unevaluatedProperties" => {
                    rules.push(Rule::UnevaluatedFields(self.others(Some(value))))
                }
                "unevaluatedItems" => rules.push(Rule::UnevaluatedItems(self.others(Some(value)))),
                "contains" => {
                    let [least, most] = ["minContains", "maxContains"].map(|k| count(node, k));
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

    fn fields(&mut self, node: &Node) -> Fields {
        let named = |keyword| node.get(keyword).and_then(Value::as_object).into_iter().flatten();
        let listed =
            named("properties").map(|(name, field)| (name.clone(), self.add(field))).collect();
        let patterns: Vec<_> = named("patternProperties")
            .filter_map(|(key, field)| Some((self.pattern(key)?, self.add(field))))
            .collect();
        let required = one_or_many(node.get("required")).iter().filter_map(Value::as_str);
        let required = required.map(str::to_owned).collect();
        Fields { listed, required, patterns, others: self.others(node.get("additionalProperties")) }
    }

    fn pattern(&mut self, source: &str) -> Option<Arc<Pattern>> {
        let fault =
            |why| format!("the pattern `{}` cannot be enforced: {why}", cut(source, MAX_NAME));
        self.patterns.parse(source).map_err(|why| self.fault.get_or_insert_with(|| fault(why))).ok()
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
        rules.push(Rule::Width(least, most));
    }
    for (kind, least, most) in [
        ("string", "minLength", "maxLength"),
        ("array", "minItems", "maxItems"),
        ("object", "minProperties", "maxProperties"),
    ] {
        let [least, most] = [least, most].map(|keyword| count(node, keyword));
        rules.extend(
            least.or(most).map(|_| Rule::Size(kind, least.unwrap_or(0), most.unwrap_or(u64::MAX))),
        );
    }
    rules
}

fn count(node: &Node, keyword: &str) -> Option<u64> {
    node.get(keyword)?.as_f64().map(|count| count as u64)
}
