//! What a schema allows is neither refused here nor ruled out by a rewrite.

use haversack_wire::Schema;
use serde_json::{Value, json};

use crate::{COMPATIBLE, GEMINI, OPENAI_PLAIN, read, sent};

fn with_x(field: Value) -> Schema {
    Schema::new(json!({"properties": {"x": field}})).unwrap()
}

/// Checks that `value` passes `field`, and each rewrite that is not strict.
async fn allows(field: Value, value: Value) {
    let schema = with_x(field);
    let value = json!({"x": value});
    read(&schema, &value).unwrap_or_else(|problem| panic!("{schema:?}: {problem}"));
    for target in [OPENAI_PLAIN, GEMINI, COMPATIBLE] {
        let rewritten = Schema::new(sent(target, &schema).await.unwrap().0).unwrap();
        read(&rewritten, &value).unwrap_or_else(|problem| panic!("{rewritten:?}: {problem}"));
    }
}

#[track_caller]
fn refuses(field: Value, value: Value) {
    read(&with_x(field), &json!({"x": value})).unwrap_err();
}

#[tokio::test]
async fn an_integer_is_a_number_when_types_are_merged() {
    let parts = json!([{"type": ["integer", "string"]}, {"type": ["number", "string"]}]);
    allows(json!({"allOf": parts}), json!(1)).await;
}

#[tokio::test]
async fn a_number_is_the_same_with_and_without_a_fraction() {
    allows(json!({"allOf": [{"enum": [1, 2]}, {"enum": [1.0, 2]}]}), json!(1)).await;
    allows(json!({"const": [1.0]}), json!([1])).await;
    allows(json!({"type": ["integer", "string"], "enum": [1.0, "a"]}), json!(1)).await;
    refuses(json!({"uniqueItems": true}), json!([1, 1.0]));
}

#[test]
fn a_constant_list_that_holds_null_is_not_null() {
    let field = json!({"const": [null], "nullable": true});
    assert_eq!(read(&with_x(field), &json!({"x": null})), Ok(json!({"x": null})));
}

#[tokio::test]
async fn a_pattern_that_a_provider_lacks_rules_nothing_out() {
    let upper = json!({"pattern": r"^\p{Lu}"});
    let lower = json!({"pattern": r"^\p{Ll}"});
    allows(json!({"not": upper}), json!("a")).await;
    allows(json!({"oneOf": [upper, lower]}), json!("a")).await;
    allows(json!({"if": upper, "then": {"minLength": 2}}), json!("a")).await;
    allows(json!({"contains": upper, "maxContains": 1}), json!(["A", "a"])).await;
    let letters = json!({"patternProperties": {r"^\p{L}$": {}}, "unevaluatedProperties": false});
    allows(letters, json!({"a": 1})).await;
    refuses(json!({"not": upper}), json!(1));
    refuses(json!({"not": upper}), json!("É"));
}

#[tokio::test]
async fn fields_that_another_part_evaluates_stay_allowed() {
    let b = json!({"properties": {"b": {}}});
    let closed = |mut node: Value| {
        node["properties"] = json!({"a": {}});
        node["unevaluatedProperties"] = false.into();
        node
    };
    let both = json!({"a": 1, "b": 1});
    allows(closed(json!({"if": {"required": ["a"]}, "then": b})), both.clone()).await;
    allows(closed(json!({"dependentSchemas": {"a": b}})), both.clone()).await;
    let clashing = json!([b, {"pattern": "a"}, {"pattern": "b"}]);
    allows(closed(json!({"allOf": clashing})), both.clone()).await;
    let either = json!({"anyOf": [b, {"properties": {"c": {}}}]});
    allows(closed(either), json!({"b": 1, "c": 1})).await;
    let open = json!({"unevaluatedProperties": true});
    allows(json!({"allOf": [open], "unevaluatedProperties": {"type": "string"}}), both).await;
}

#[test]
fn nulls_that_strict_mode_forces_are_not_counted_as_fields() {
    let text = json!({"type": "string"});
    let schema = Schema::new(json!({"properties": {"a": text, "b": text}, "maxProperties": 1}));
    let schema = schema.unwrap();
    assert_eq!(read(&schema, &json!({"a": "x", "b": null})), Ok(json!({"a": "x"})));
    read(&schema, &json!({"a": "x", "b": "y"})).unwrap_err();
}
