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
fn only_so_many_huge_patterns_are_compiled() {
    let field = |n| (format!("f{n}"), json!({"pattern": "^(?:a{100}){50}$"}));
    let mut fields: Map<_, _> = (0..200).map(field).collect();
    fields.insert("small".into(), json!({"pattern": "^a$"}));
    let schema = Schema::new(json!({"properties": fields})).unwrap();
    read(&schema, &json!({"f0": "b"})).unwrap_err();
    read(&schema, &json!({"f199": "b"})).unwrap();
    read(&schema, &json!({"small": "b"})).unwrap_err();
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
