//! Schemas that providers are known to refuse or to misread.

use std::collections::HashMap;

use haversack::{ErrorKind, Format, OutputMode, Protocol, tool, tools};
use haversack_testkit::replies::Wire;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::vendor::{GUEST, Turn, Vendor, answer, every_wire_and_mode};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Stop {
    city: String,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Pay {
    Cash,
    Card { last4: String },
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Order {
    pay: Pay,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Stock {
    counts: HashMap<String, u32>,
}

/// Plans a route.
#[tool]
fn route(first: Stop, rest: Vec<Stop>) -> String {
    rest.iter().fold(first.city, |route, stop| route + "-" + &stop.city)
}

/// Sends an event.
#[tool]
fn emit(payload: Value, extra: Vec<Value>) -> Value {
    json!([payload, extra])
}

/// `node`, or what it refers to in `root`.
fn resolved<'a>(root: &'a Value, node: &'a Value) -> &'a Value {
    let target = |to: &str| root.pointer(&to[1..]).expect("no reference dangles");
    node["$ref"].as_str().map_or(node, target)
}

#[tokio::test]
async fn a_nested_struct_keeps_its_fields_wherever_it_is_used() {
    for wire in Wire::all() {
        let arguments = json!({"first": {"city": "Oslo"}, "rest": [{"city": "Rome"}]});
        let vendor = Vendor::new(wire, [Turn::Call("route", arguments.to_string())]);
        let response = vendor.send(vendor.model().call("Go").tools(tools![route])).await.unwrap();
        assert_eq!(response.execute_tools().await[0].text(), "Oslo-Rome");

        let body = vendor.requests()[0].json();
        let (schema, _) = vendor.tool_schema(&body);
        for stop in [&schema["properties"]["first"], &schema["properties"]["rest"]["items"]] {
            let stop = resolved(schema, stop);
            assert_eq!(stop["type"], "object", "{wire:?}");
            assert_eq!(stop["properties"]["city"]["type"], "string", "{wire:?}");
        }
    }
}

#[tokio::test]
async fn an_enum_is_any_of_as_a_field_and_is_wrapped_as_the_root() {
    let card = || Pay::Card { last4: "4242".into() };
    let under =
        |field: &str| Turn::Answer(json!({field: {"kind": "Card", "last4": "4242"}}).to_string());
    for wire in Wire::all() {
        let vendor = Vendor::new(wire, [under("pay"), under("value")]);
        let order = vendor.send(vendor.model().call("Pay").format::<Order>()).await.unwrap();
        assert_eq!(order.parse().unwrap(), Order { pay: card() });
        let pay = vendor.send(vendor.model().call("Pay").format::<Pay>()).await.unwrap();
        assert_eq!(pay.parse().unwrap(), card());

        for (request, field) in vendor.requests().iter().zip(["pay", "value"]) {
            assert!(!request.body.contains("oneOf"), "{}", request.body);
            let body = request.json();
            let schema = vendor.native_schema(&body).unwrap();
            assert_eq!((&schema["type"], schema.get("anyOf")), (&json!("object"), None));
            let variants = &resolved(schema, &schema["properties"][field])["anyOf"];
            assert_eq!(variants.as_array().map(Vec::len), Some(2), "{schema}");
        }
    }
}

#[tokio::test]
async fn a_map_is_never_closed() {
    for (wire, mode) in every_wire_and_mode() {
        let vendor = Vendor::new(wire, [answer(r#"{"counts": {"tea": 3}}"#)]);
        let call = vendor.model().call("Stock?").format_with(Format::<Stock>::new().mode(mode));
        let result = vendor.send(call).await;
        if (wire.protocol, mode) == (Protocol::Anthropic, OutputMode::Native) {
            let error = result.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.message().contains("counts"), "{error}");
            continue;
        }
        assert_eq!(result.unwrap().parse().unwrap().counts, HashMap::from([("tea".into(), 3)]));

        let request = &vendor.requests()[0];
        assert!(!request.body.contains(r#""strict":true"#), "{}", request.body);
        if mode == OutputMode::Json {
            assert!(request.body.contains(r#"\"additionalProperties\":{\"type\":\"integer\""#));
            continue;
        }
        let body = request.json();
        let schema = vendor.native_schema(&body).unwrap_or(vendor.tool_schema(&body).0);
        assert_eq!(schema["properties"]["counts"]["additionalProperties"]["type"], "integer");
    }
}

#[tokio::test]
async fn any_value_is_an_empty_schema_and_not_strict() {
    let llama =
        (Wire { protocol: Protocol::OpenAiChat, stream: false }, format!("llamacpp/{GUEST}"));
    for (wire, id) in Wire::all().map(|wire| (wire, wire.model_id().to_owned())).chain([llama]) {
        let arguments = json!({"payload": {"a": null}, "extra": [1, "b"]});
        let vendor = Vendor::new(wire, [Turn::Call("emit", arguments.to_string())]);
        let response = vendor.send(vendor.named(&id).call("Go").tools(tools![emit])).await.unwrap();
        assert_eq!(response.execute_tools().await[0].text(), r#"[{"a":null},[1,"b"]]"#);

        let body = vendor.requests()[0].json();
        let (schema, is_strict) = vendor.tool_schema(&body);
        assert_eq!(schema["properties"]["payload"], json!({}), "{id}");
        assert_eq!(schema["properties"]["extra"]["items"], json!({}), "{id}");
        assert_eq!(schema["additionalProperties"], false, "{id}");
        assert!(!is_strict, "{id}");
    }
}
