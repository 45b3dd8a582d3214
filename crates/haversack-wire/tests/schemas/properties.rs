//! What must hold of every rewritten schema, tried on seeded values.

use haversack_wire::{ErrorKind, Schema};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::generate::Rng;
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
        let (mut rng, mut rewrites, mut real_values) = (Rng(seed), Vec::new(), Vec::new());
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
                let written = rng.instance(&rewritten, &rewritten, 0);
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

#[test]
fn no_schema_and_no_value_makes_reading_panic() {
    let keywords = [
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
    fn node(rng: &mut Rng, keywords: &[&str], depth: usize) -> Value {
        let entry = |rng: &mut Rng| {
            let keyword = *rng.pick(keywords);
            let value = match keyword {
                _ if depth == 0 || rng.below(12) == 0 => rng.json(1),
                "type" => json!(rng.pick(&["object", "array", "string", "integer"])),
                "$ref" => json!(rng.pick(&["#", "#/items", "#/properties/a"])),
                "properties" | "dependencies" => json!({"a": node(rng, keywords, depth - 1)}),
                "anyOf" | "oneOf" | "allOf" | "prefixItems" => {
                    (0..2).map(|_| node(rng, keywords, depth - 1)).collect()
                }
                "required" | "enum" => json!(["a"]),
                "minimum" | "multipleOf" | "maxLength" => rng.below(3).into(),
                "pattern" | "format" | "const" => rng.text().into(),
                _ => node(rng, keywords, depth - 1),
            };
            (keyword, value)
        };
        (0..rng.below(if depth == 0 { 1 } else { 4 })).map(|_| entry(rng)).collect()
    }
    let (mut rng, mut refused) = (Rng(1), 0);
    for _ in 0..1500 {
        let Ok(schema) = Schema::new(node(&mut rng, &keywords, 3)) else { continue };
        for _ in 0..8 {
            let value = rng.json(2);
            let value = if schema.is_wrapped() { json!({"value": value}) } else { value };
            if let Err(problem) = read(&schema, &value) {
                assert!(!problem.is_empty(), "{schema:?} refuses {value} without a reason");
                refused += 1;
            }
        }
    }
    assert!(refused > 500);
}
