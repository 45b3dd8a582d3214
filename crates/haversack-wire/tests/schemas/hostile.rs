//! Small schemas that would cost the stack, the memory or hours.

use haversack_wire::Schema;
use serde_json::{Map, json};

use crate::{GEMINI, OPENAI_PLAIN, read, sent};

#[tokio::test]
async fn a_field_in_thousands_of_parts_is_merged_without_nesting() {
    let part = |n| json!({"properties": {"a": {"type": "integer", "minimum": n}}});
    let parts: Vec<_> = (0..5_000).map(part).collect();
    let schema = Schema::new(json!({"properties": {"x": {"allOf": parts}}})).unwrap();
    let (rewritten, _) = sent(OPENAI_PLAIN, &schema).await.unwrap();
    assert_eq!(rewritten["properties"]["x"]["properties"]["a"]["minimum"], 4_999);
}

#[tokio::test]
async fn a_recursive_reference_with_keywords_beside_it_is_not_unrolled() {
    let child = json!({"$ref": "#", "type": "object"});
    let schema = Schema::new(json!({"properties": {"left": child, "right": child}})).unwrap();
    for target in [OPENAI_PLAIN, GEMINI] {
        let (rewritten, _) = sent(target, &schema).await.unwrap();
        assert!(rewritten.to_string().len() < 2_000);
        let rewritten = Schema::new(rewritten).unwrap();
        let nested = |leaf| (0..6).fold(leaf, |left, _| json!({"left": left}));
        read(&rewritten, &nested(json!({}))).unwrap();
        read(&rewritten, &nested(json!(1))).unwrap_err();
    }
}

#[test]
fn a_long_title_is_not_copied_into_every_reference() {
    let items = vec![json!({"$ref": "#"}); 1_000];
    let schema = json!({"title": "a".repeat(100_000), "prefixItems": items});
    assert!(Schema::new(schema).unwrap().as_value().to_string().len() < 1_000_000);
}

#[test]
fn references_into_one_another_cannot_multiply_a_schema() {
    let large = json!({"description": "a".repeat(100_000)});
    let mut schema = (0..150).fold(large, |items, _| json!({"items": items}));
    let reference = |depth| json!({"$ref": format!("#{}", "/items".repeat(depth))});
    schema["prefixItems"] = (1..150).map(reference).collect();
    let error = Schema::new(schema).unwrap_err();
    assert!(error.message().contains("many times its own size"), "{error}");
}

#[test]
fn long_repetitions_are_enforced_and_too_many_classes_are_refused() {
    let field = |n| (format!("f{n}"), json!({"pattern": format!("^(?:a{{100}}){{{n}}}$")}));
    let fields: Map<_, _> = (0..200).map(field).collect();
    let schema = Schema::new(json!({"properties": fields})).unwrap();
    read(&schema, &json!({"f199": "a".repeat(19_900)})).unwrap();
    read(&schema, &json!({"f199": "a".repeat(19_899)})).unwrap_err();

    for pattern in [r"\p{L}".repeat(10_000), format!("(?i){}", r"[\0-\uFFFF]".repeat(1_000))] {
        let error = Schema::new(json!({"pattern": pattern})).unwrap_err();
        assert!(error.message().contains("too large together"), "{error}");
    }
}

#[test]
fn a_match_that_would_take_too_long_refuses_the_value_even_under_not() {
    let schema = Schema::new(json!({"not": {"pattern": "(?:a?){4000000000}b"}})).unwrap();
    let problem = schema.validate(&json!("a".repeat(100))).unwrap_err();
    assert!(problem.to_string().contains("too long to check"), "{problem}");
}

#[test]
fn unevaluated_fields_in_nested_unions_take_no_exponential_time() {
    let closed = |inner, _| json!({"anyOf": [inner], "unevaluatedProperties": false});
    let schema = Schema::new((0..60).fold(json!({"properties": {"a": {}}}), closed)).unwrap();
    schema.validate(&json!({"a": 1})).unwrap();
    schema.validate(&json!({"b": 1})).unwrap_err();
}

#[test]
fn mending_in_nested_unions_gives_up_rather_than_take_exponential_time() {
    let branch =
        |name| json!({"type": "object", "properties": {"next": {"$ref": "#"}}, "required": [name]});
    let schema = Schema::new(json!({"anyOf": [branch("a"), branch("b")]})).unwrap();
    let nested = (0..60).fold(json!({}), |next, _| json!({"next": next}));
    read(&schema, &json!({"value": nested})).unwrap_err();
}

#[test]
fn json_inside_strings_is_held_to_the_limit_of_depth() {
    let list = json!({"type": "array", "items": {"$ref": "#"}});
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let schema = Schema::new(list).unwrap();
    read(&schema, &json!({"value": nested(63)})).unwrap();
    let problem = read(&schema, &json!({"value": [nested(63)]})).unwrap_err();
    assert!(problem.contains("more than 64 levels"), "{problem}");
}

#[test]
fn what_is_too_deep_to_check_is_refused_even_under_not() {
    let next = |n| json!({"$ref": format!("#/$defs/d{n}")});
    let mut defs: Map<_, _> = (0..600).map(|n| (format!("d{n}"), next(n + 1))).collect();
    defs.insert("d600".into(), json!({"const": "forbidden"}));
    let schema = json!({"properties": {"x": {"not": next(0)}}, "$defs": defs});
    let problem = read(&Schema::new(schema).unwrap(), &json!({"x": "forbidden"})).unwrap_err();
    assert!(problem.contains("too deeply"), "{problem}");
}
