//! Any JSON, and values that a schema's structure allows.

use haversack_testkit::property::{Seeded, samples};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rand::seq::IndexedRandom as _;
use serde_json::{Map, Value, json};

pub(crate) fn text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &["a", "7", "é", "🦀", "\"", "\\", "\n", "\u{1}", "{", "]", "```", " "];
    vec(select(PIECES), 0..5).prop_map(|pieces| pieces.concat())
}

pub(crate) fn any_json(depth: usize) -> BoxedStrategy<Value> {
    let words = select(vec![json!(null), json!(true), json!(false)]);
    let numbers = select(vec![json!(0), json!(-12), json!(1.5e-9), json!(u64::MAX)]);
    let scalar = prop_oneof![1 => words, 1 => numbers, 2 => text().prop_map(Value::from)];
    let Some(inner) = depth.checked_sub(1).map(any_json) else { return scalar.boxed() };
    let array = vec(inner.clone(), 0..4).prop_map(Value::from);
    let object = vec((text(), inner), 0..4).prop_map(Value::from_iter);
    prop_oneof![4 => scalar, 1 => array, 2 => object].boxed()
}

/// Walks a schema, which may be recursive, and chooses as it goes.
pub(crate) struct Instances {
    random: Seeded,
    texts: Vec<String>,
    free_values: Vec<Value>,
}

impl Instances {
    pub(crate) fn new(random: Seeded) -> Self {
        Self { random, texts: samples(200, text()), free_values: samples(200, any_json(2)) }
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        choices.choose(&mut self.random).unwrap()
    }

    /// A value of the types, fields and enums that `node` asks for. Bounds are tried, not kept.
    pub(crate) fn instance(&mut self, node: &Value, root: &Value, depth: usize) -> Value {
        if let Some(reference) = node["$ref"].as_str() {
            let target = root.pointer(&reference[1..]).expect("no dangling reference");
            return self.instance(target, root, depth);
        }
        if let Some(branches) = node["anyOf"].as_array() {
            // The last branch of each recursive shape is the one that ends it.
            let branch =
                if depth > 5 { &branches[branches.len() - 1] } else { self.pick(branches) };
            return self.instance(branch, root, depth);
        }
        if let Some(values) = node["enum"].as_array() {
            return self.pick(values).clone();
        }
        let kind = node["type"].as_array().map_or(&node["type"], |kinds| self.pick(kinds));
        match kind.as_str() {
            Some("null") => Value::Null,
            Some("boolean") => self.random.random_bool(0.5).into(),
            Some("integer" | "number") if self.random.random_ratio(5, 6) => {
                self.random.random_range(0..50).into()
            }
            Some("integer") => {
                self.pick(&[json!(-1), json!(256), json!(3.0), json!(1_u64 << 40)]).clone()
            }
            Some("number") => json!(-0.25),
            Some("string")
                if node.to_string().contains("ipv4") && self.random.random_ratio(3, 4) =>
            {
                json!("10.0.0.1")
            }
            Some("string") => json!(self.texts.choose(&mut self.random)),
            Some("array") => self.array(node, root, depth + 1),
            Some("object") => self.object(node, root, depth + 1),
            _ => json!(self.free_values.choose(&mut self.random)),
        }
    }

    fn array(&mut self, node: &Value, root: &Value, depth: usize) -> Value {
        let free = if depth > 5 { 0 } else { self.random.random_range(0..4) };
        let length = node["maxItems"].as_u64().map_or(free, |most| most as usize);
        let item = |index| node["prefixItems"].get(index).unwrap_or(&node["items"]);
        (0..length).map(|index| self.instance(item(index), root, depth)).collect()
    }

    fn object(&mut self, node: &Value, root: &Value, depth: usize) -> Value {
        let mut object = Map::new();
        for (name, field) in node["properties"].as_object().into_iter().flatten() {
            let is_required =
                node["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            if is_required || (depth <= 5 && self.random.random_ratio(2, 3)) {
                object.insert(name.clone(), self.instance(field, root, depth));
            }
        }
        if node["additionalProperties"].is_object() {
            for _ in 0..self.random.random_range(0..3) {
                let key = self.pick(&["1", "22", "300", "key"]).to_string();
                object.insert(key, self.instance(&node["additionalProperties"], root, depth));
            }
        }
        object.into()
    }
}
