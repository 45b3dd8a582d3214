//! The schema that each provider receives.

use haversack_wire::{ErrorKind, Schema, ToolSpec};
use serde_json::{Map, Value, json};

use crate::shapes::*;
use crate::*;

#[tokio::test]
async fn a_nested_struct_keeps_its_fields_in_every_use() {
    for target in TARGETS {
        let (schema, _) = sent(target, &Schema::of::<Route>()).await.unwrap();
        let fields = &schema["properties"];
        assert_eq!(fields["first"]["properties"]["city"], json!({"type": "string"}));
        assert_eq!(fields["first"]["description"], "Where it starts.");
        assert_eq!(fields["rest"]["items"]["properties"]["city"], json!({"type": "string"}));
        assert!(!schema.to_string().contains('$'), "{schema}");
    }
}

#[tokio::test]
async fn enums_are_any_of_at_every_depth_and_a_root_enum_is_wrapped() {
    for target in TARGETS {
        let (order, _) = sent(target, &Schema::of::<Order>()).await.unwrap();
        let (pay, _) = sent(target, &Schema::of::<Pay>()).await.unwrap();
        assert_eq!(pay["properties"]["value"], order["$defs"]["Pay"]);
        let collect = &pay["properties"]["value"]["anyOf"][2]["properties"];
        assert_eq!(collect["kind"], json!({"type": "string", "enum": ["Collect"]}));
        assert_eq!(collect["city"], json!({"type": "string"}));
    }
    let (expr, strict) = sent(OPENAI, &Schema::of::<Expr>()).await.unwrap();
    assert!(
        strict && expr["$defs"]["Expr"]["anyOf"].is_array() && !expr.to_string().contains("oneOf")
    );
}

#[tokio::test]
async fn a_map_stays_open_and_cannot_be_strict() {
    let (schema, strict) = sent(OPENAI, &Schema::of::<Stock>()).await.unwrap();
    assert!(!strict);
    assert_eq!(schema["properties"]["counts"]["additionalProperties"]["type"], "integer");
    for prefix in ["openai", "anthropic"] {
        let error = sent((prefix, Some(true)), &Schema::of::<Stock>()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.message().contains("`counts` is a map"), "{error}");
    }
    let (schema, _) = sent(GEMINI, &Schema::of::<Shelves>()).await.unwrap();
    let shelves = &schema["properties"]["by_number"];
    assert_eq!(shelves["additionalProperties"]["required"], json!(["city"]));
    assert_eq!(shelves["description"], r"(keys match: ^\d+$)");
}

#[tokio::test]
async fn an_object_without_fields_is_open_only_when_written_by_hand() {
    let by_hand = json!({"type": "object", "properties": {"headers": {"type": "object"}}});
    assert!(!sent(OPENAI, &Schema::new(by_hand).unwrap()).await.unwrap().1);
    assert!(sent(OPENAI, &Schema::of::<Pairs>()).await.unwrap().1);
    assert!(sent(OPENAI, &Schema::empty()).await.unwrap().1);
}

#[tokio::test]
async fn any_value_is_an_empty_schema_and_not_strict() {
    for target in [OPENAI, GEMINI, COMPATIBLE] {
        let (schema, strict) = sent(target, &Schema::of::<Emit>()).await.unwrap();
        assert_eq!(
            schema["properties"],
            json!({"payload": {}, "extra": {"type": "array", "items": {}}})
        );
        assert!(!strict);
    }
    let (schema, _) = sent(COMPATIBLE, &Schema::of::<Search>()).await.unwrap();
    assert_eq!(schema["additionalProperties"], false);
}

#[tokio::test]
async fn dropped_constraints_move_into_the_description() {
    let (schema, strict) = sent(OPENAI, &Schema::of::<Search>()).await.unwrap();
    assert!(strict);
    assert_eq!(schema["required"], json!(["query", "limit", "tags", "size"]));
    let fields = &schema["properties"];
    assert_eq!(fields["query"]["description"], "What to look for. (minLength: 2; maxLength: 5)");
    assert_eq!(
        fields["limit"],
        json!({"type": ["integer", "null"], "minimum": 1, "maximum": 50, "description": "(default: 10)"})
    );
    let (schema, strict) = sent(ANTHROPIC_STRICT, &Schema::of::<Search>()).await.unwrap();
    assert!(strict);
    assert_eq!(
        schema["properties"]["limit"],
        json!({"type": "integer", "default": 10, "description": "(minimum: 1; maximum: 50)"})
    );
    assert!(!sent(ANTHROPIC, &Schema::of::<Search>()).await.unwrap().1);
}

#[tokio::test]
async fn recursion_is_written_as_each_provider_takes_it() {
    let tree = Schema::of::<Tree>();
    let error = sent(ANTHROPIC_STRICT, &tree).await.unwrap_err();
    assert!(error.message().contains("`children[]` has a recursive type"), "{error}");
    let (schema, _) = sent(GEMINI, &tree).await.unwrap();
    assert_eq!(schema["$defs"]["Tree"]["required"], json!(["name"]));
    assert_eq!(schema["$defs"]["Tree"]["description"], "(`children` is required)");
    let (schema, _) = sent(GEMINI, &Schema::of::<Nest>()).await.unwrap();
    assert!(!schema["$defs"].to_string().contains("$ref"), "{schema}");
}

#[tokio::test]
async fn a_schema_over_openais_limits_is_not_strict() {
    let values: Vec<_> = (0..1001).collect();
    let schema = Schema::new(json!({"properties": {"n": {"enum": values}}})).unwrap();
    assert!(!sent(OPENAI, &schema).await.unwrap().1);
    let error = sent(("openai", Some(true)), &schema).await.unwrap_err();
    assert!(error.message().contains("1001 enum values"), "{error}");
}

#[tokio::test]
async fn anthropics_budgets_hold_for_the_whole_request() {
    let tools = |count, schema: Schema| {
        (0..count)
            .map(|n| ToolSpec::new(format!("t{n}"), "", schema.clone()).with_strict(true))
            .collect()
    };
    for (allowed, schema, complaint) in [
        (20, Schema::of::<Stop>(), "21 strict tools"),
        (8, Schema::of::<Search>(), "27 optional fields"),
        (8, Schema::of::<Order>(), "18 unions"),
    ] {
        body_with("anthropic", tools(allowed, schema.clone())).await.unwrap();
        let error = body_with("anthropic", tools(allowed + 1, schema)).await.unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }
}

#[tokio::test]
async fn an_edited_tool_is_encoded_again() {
    let tool = ToolSpec::new("old", "", Schema::empty());
    body_with("anthropic", vec![tool.clone()]).await.unwrap();
    let body = body_with("anthropic", vec![tool.with_name("new")]).await.unwrap();
    assert_eq!(body["tools"][0]["name"], "new");
}

#[tokio::test]
async fn a_schema_that_doubles_at_each_step_stays_small_and_quick() {
    let doubling: [fn(Value) -> Value; 3] = [
        |next| json!({"anyOf": [next, next]}),
        |next| json!({"allOf": [next, next]}),
        |next| json!({"type": "object", "properties": {"a": next, "b": next}}),
    ];
    for step in doubling {
        let next = |n| json!({"$ref": format!("#/$defs/d{n}")});
        let mut defs: Map<_, _> = (0..60).map(|n| (format!("d{n}"), step(next(n + 1)))).collect();
        defs.insert("d60".into(), json!({"type": "string"}));
        let schema = Schema::new(json!({"properties": {"x": next(0)}, "$defs": defs})).unwrap();
        assert!(read(&schema, &json!({"x": 1})).unwrap_err().starts_with("`x` must be"));
        assert!(sent(GEMINI, &schema).await.unwrap().0.to_string().len() < 20_000);
    }
}
