//! Schemas that a provider would refuse as they are.

use haversack_wire::{ErrorKind, Limits, PartialJson, Schema};
use serde_json::{Value, json};

use crate::{ANTHROPIC, ANTHROPIC_STRICT, COMPATIBLE, GEMINI, OPENAI, ROUTED, read, sent};

fn keys(schema: &Value) -> Vec<&str> {
    schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[tokio::test]
async fn a_name_that_claude_refuses_is_sent_as_a_stand_in_and_read_back() {
    let long = "n".repeat(70);
    let text = json!({"type": "string", "maxLength": 4});
    let page = json!({"type": "object", "properties": {"$top": text}});
    let fields = json!({"filter[status]": text, "filter_status": text, "città": page, &long: text});
    let schema =
        Schema::new(json!({"properties": fields, "required": ["filter[status]"]})).unwrap();
    for target in [ANTHROPIC, ANTHROPIC_STRICT, ("openrouter/anthropic/claude-haiku-4.5", None)] {
        let (sent, _) = sent(target, &schema).await.unwrap();
        assert_eq!(keys(&sent), ["filter_status_2", "filter_status", "citt", &long[..64]]);
        assert_eq!(keys(&sent["properties"]["citt"]), ["top"]);
        assert_eq!(sent["required"], json!(["filter_status_2"]));
    }
    assert_eq!(keys(&sent(OPENAI, &schema).await.unwrap().0)[0], "filter[status]");

    let written = json!({"filter_status_2": "open", "filter_status": "b", "citt": {"top": "c"}});
    let meant = json!({"filter[status]": "open", "filter_status": "b", "città": {"$top": "c"}});
    assert_eq!(read(&schema, &written).as_ref(), Ok(&meant));
    let mut partial = PartialJson::new(&schema, &Limits::default());
    partial.push(&written.to_string());
    assert_eq!(partial.value(), Some(&meant));
    let too_long = json!({"filter[status]": "a", "città": {"top": "longer"}});
    assert!(read(&schema, &too_long).unwrap_err().contains("at most 4 characters"));
}

#[tokio::test]
async fn a_literal_that_strict_mode_forbids_is_sent_without_it() {
    for literal in ["\n", "a\tb", "5\" disk"] {
        for fields in [json!({"x": {"enum": [literal, "b"]}}), json!({literal: {"type": "null"}})] {
            let schema = Schema::new(json!({"properties": fields})).unwrap();
            assert!(!sent(OPENAI, &schema).await.unwrap().1, "{schema:?}");
            let error = sent(("openai", Some(true)), &schema).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.message().contains(&json!(literal).to_string()), "{error}");
        }
    }
    let values: Vec<_> = (0..300).map(|n| format!("{n:060}")).collect();
    let schema = Schema::new(json!({"properties": {"x": {"enum": values}}})).unwrap();
    assert!(!sent(OPENAI, &schema).await.unwrap().1);
}

#[tokio::test]
async fn a_tuple_has_items_behind_a_gateway_but_not_in_a_grammar() {
    let tuple =
        async |target, schema| sent(target, &schema).await.unwrap().0["properties"]["value"].take();
    let point = tuple(ROUTED, Schema::of::<(f64, f64)>()).await;
    assert_eq!(point["items"], json!({"type": "number"}));
    assert_eq!(point["maxItems"], 2);
    let mixed = tuple(ROUTED, Schema::of::<(bool, String)>()).await;
    assert_eq!(mixed["items"], json!({"anyOf": [{"type": "boolean"}, {"type": "string"}]}));
    assert_eq!(tuple(COMPATIBLE, Schema::of::<(bool, String)>()).await.get("items"), None);
}

#[tokio::test]
async fn an_enum_that_gemini_refuses_goes_into_words() {
    for (target, values) in
        [(GEMINI, json!(["", "a"])), (ROUTED, json!(["", "a"])), (ROUTED, json!([1, 2]))]
    {
        let schema = Schema::new(json!({"properties": {"x": {"enum": values}}})).unwrap();
        let field = sent(target, &schema).await.unwrap().0["properties"]["x"].take();
        assert_eq!(field.get("enum"), None);
        assert_eq!(field["description"], format!("(enum: {values})"));
    }
}

#[tokio::test]
async fn a_type_whose_schema_cannot_be_enforced_is_neither_sent_nor_read() {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    struct Doubled {
        #[schemars(regex(pattern = r"^(.)\1$"))]
        letters: String,
    }
    let schema = Schema::of::<Doubled>();
    let error = sent(OPENAI, &schema).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.message().contains("tool `tool`") && error.message().contains("backreferences"));
    read(&schema, &json!(Doubled { letters: "ab".into() })).unwrap_err();
}
