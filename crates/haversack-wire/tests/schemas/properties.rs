//! What must hold of every rewritten schema, tried on seeded values.

use std::cell::Cell;

use haversack_testkit::property::{check, seeded};
use haversack_wire::{ErrorKind, Schema};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::generate::{Instances, any_json, text};
use crate::shapes::*;
use crate::{ANTHROPIC_STRICT, TARGETS, read, sent};

struct Shaped {
    schema: Schema,
    round_trip: fn(Value) -> Result<Value, String>,
}

fn shape<T: JsonSchema + Serialize + DeserializeOwned + 'static>() -> Shaped {
    let round_trip =
        |value| Schema::deserialize::<T>(value).map(|t| json!(t)).map_err(|e| e.to_string());
    Shaped { schema: Schema::of::<T>(), round_trip }
}

#[tokio::test]
async fn what_a_rewrite_allows_deserializes_or_is_refused_and_every_real_value_is_allowed() {
    let shapes = [
        shape::<Route>(),
        shape::<Order>(),
        shape::<Pay>(),
        shape::<Stock>(),
        shape::<Emit>(),
        shape::<Search>(),
        shape::<Scalars>(),
        shape::<Shape>(),
        shape::<Vec<Loose>>(),
        shape::<Flat>(),
        shape::<Pairs>(),
        shape::<Tree>(),
        shape::<Expr>(),
        shape::<Nest>(),
        shape::<Option<Size>>(),
        shape::<Adjacent>(),
        shape::<u16>(),
        shape::<Value>(),
    ];
    for (seed, Shaped { schema, round_trip }) in (0..).zip(shapes) {
        let mut instances = Instances::new(seeded(seed));
        let mut rewrites = Vec::new();
        let mut real_values = Vec::new();
        for target in TARGETS {
            let rewritten = match sent(target, &schema).await {
                Err(error)
                    if target == ANTHROPIC_STRICT && error.kind() == ErrorKind::Unsupported =>
                {
                    continue;
                }
                other => other.unwrap().0,
            };
            let accepted_before = real_values.len();
            for _ in 0..120 {
                let written = instances.instance(&rewritten, &rewritten, 0);
                if let Ok(value) = read(&schema, &written) {
                    let real =
                        round_trip(value).unwrap_or_else(|e| panic!("{target:?} {written}: {e}"));
                    real_values.push(if schema.is_wrapped() {
                        json!({"value": real})
                    } else {
                        real
                    });
                }
            }
            assert!(
                real_values.len() > accepted_before,
                "{target:?} lets nothing valid be said: {rewritten}"
            );
            rewrites.push((target, Schema::new(rewritten).unwrap()));
        }
        for (target, rewritten) in rewrites {
            for real in &real_values {
                read(&rewritten, real)
                    .unwrap_or_else(|e| panic!("{target:?} narrows {schema:?}: {e}"));
            }
        }
    }
}

const KEYWORDS: [&str; 24] = [
    "type",
    "properties",
    "required",
    "items",
    "prefixItems",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "enum",
    "const",
    "minimum",
    "multipleOf",
    "maxLength",
    "pattern",
    "format",
    "$ref",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "dependencies",
    "contains",
];

/// Mostly a schema, with now and then any value for a keyword.
fn node(depth: usize) -> BoxedStrategy<Value> {
    let Some(inner) = depth.checked_sub(1).map(node) else { return Just(json!({})).boxed() };
    let word = |words: &'static [&'static str]| select(words).prop_map(Value::from).boxed();
    let entries = KEYWORDS.map(|keyword| {
        let fitting = match keyword {
            "type" => word(&["object", "array", "string", "integer"]),
            "$ref" => word(&["#", "#/items", "#/properties/a"]),
            "properties" | "dependencies" => inner.clone().prop_map(|a| json!({"a": a})).boxed(),
            "anyOf" | "oneOf" | "allOf" | "prefixItems" => {
                vec(inner.clone(), 2).prop_map(Value::from).boxed()
            }
            "required" | "enum" => Just(json!(["a"])).boxed(),
            "minimum" | "multipleOf" | "maxLength" => (0..3).prop_map(Value::from).boxed(),
            "pattern" | "format" | "const" => text().prop_map(Value::from).boxed(),
            _ => inner.clone(),
        };
        (Just(keyword), prop_oneof![11 => fitting, 1 => any_json(1)])
    });
    vec(Union::new(entries), 0..4).prop_map(Value::from_iter).boxed()
}

#[test]
fn no_schema_and_no_value_makes_reading_panic() {
    let refused = Cell::new(0);
    check(1500, (node(3), vec(any_json(2), 8)), |(node, values)| {
        let Ok(schema) = Schema::new(node) else { return };
        for value in values {
            let value = if schema.is_wrapped() { json!({"value": value}) } else { value };
            if let Err(problem) = read(&schema, &value) {
                assert!(!problem.is_empty(), "{schema:?} refuses {value} without a reason");
                refused.update(|count| count + 1);
            }
        }
    });
    assert!(refused.get() > 500, "{refused:?}");
}
