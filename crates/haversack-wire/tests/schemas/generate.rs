//! Seeded random values, and values that a schema's structure allows.

use serde_json::{Map, Value, json};

/// SplitMix64.
pub(crate) struct Rng(pub(crate) u64);

impl Rng {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((z ^ (z >> 31)) % bound as u64) as usize
    }

    pub(crate) fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    pub(crate) fn text(&mut self) -> String {
        let pieces = ["a", "7", "é", "🦀", "\"", "\\", "\n", "\u{1}", "{", "]", "```", " "];
        (0..self.below(5)).map(|_| *self.pick(&pieces)).collect()
    }

    pub(crate) fn json(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 4 } else { 7 }) {
            0 => self.pick(&[json!(null), json!(true), json!(false)]).clone(),
            1 => self.pick(&[json!(0), json!(-12), json!(1.5e-9), json!(u64::MAX)]).clone(),
            2 | 3 => self.text().into(),
            4 => (0..self.below(4)).map(|_| self.json(depth - 1)).collect(),
            _ => (0..self.below(4)).map(|_| (self.text(), self.json(depth - 1))).collect(),
        }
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
            Some("boolean") => (self.below(2) == 0).into(),
            Some("integer" | "number") if self.below(6) > 0 => self.below(50).into(),
            Some("integer") => {
                self.pick(&[json!(-1), json!(256), json!(3.0), json!(1_u64 << 40)]).clone()
            }
            Some("number") => json!(-0.25),
            Some("string") if node.to_string().contains("ipv4") && self.below(4) > 0 => {
                json!("10.0.0.1")
            }
            Some("string") => self.text().into(),
            Some("array") => self.array(node, root, depth + 1),
            Some("object") => self.object(node, root, depth + 1),
            _ => self.json(2),
        }
    }

    fn array(&mut self, node: &Value, root: &Value, depth: usize) -> Value {
        let free = if depth > 5 { 0 } else { self.below(4) };
        let length = node["maxItems"].as_u64().map_or(free, |most| most as usize);
        let item = |index| node["prefixItems"].get(index).unwrap_or(&node["items"]);
        (0..length).map(|index| self.instance(item(index), root, depth)).collect()
    }

    fn object(&mut self, node: &Value, root: &Value, depth: usize) -> Value {
        let mut object = Map::new();
        for (name, field) in node["properties"].as_object().into_iter().flatten() {
            let is_required =
                node["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            if is_required || (depth <= 5 && self.below(3) > 0) {
                object.insert(name.clone(), self.instance(field, root, depth));
            }
        }
        if node["additionalProperties"].is_object() {
            for _ in 0..self.below(3) {
                let key = self.pick(&["1", "22", "300", "key"]).to_string();
                object.insert(key, self.instance(&node["additionalProperties"], root, depth));
            }
        }
        object.into()
    }
}
