//! Any schema is refused, or can be rewritten for every provider and enforced on any value. No
//! rewrite is huge, and none but a strict one refuses a value that the schema allows.
//!
//! The input is a value on its first line, and then a schema.

#![no_main]

use haversack_fuzz::{encoded, first_line};
use haversack_wire::{ErrorKind, Limits, Message, Request, Schema, ToolSpec};
use serde_json::{Value, json};

const MAX_REQUEST_BYTES: usize = 4 * 1024 * 1024;

/// Each form of a schema: the provider, whether it is strict, and where it stands in the request.
const FORMS: [(&str, bool, &str); 5] = [
    ("anthropic", false, "/tools/0/input_schema"),
    ("anthropic", true, "/tools/0/input_schema"),
    ("google", false, "/tools/0/functionDeclarations/0/parametersJsonSchema"),
    ("ollama", false, "/tools/0/function/parameters"),
    ("openai", true, "/tools/0/parameters"),
];

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    haversack_fuzz::mutate("schemas", data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
    let (value, schema) = first_line(input);
    let (Ok(value), Ok(schema)) = (serde_json::from_slice(value), serde_json::from_slice(schema))
    else {
        return libfuzzer_sys::Corpus::Reject;
    };
    if let Ok(schema) = Schema::new(schema) {
        check(&schema, value);
    }
    libfuzzer_sys::Corpus::Keep
});

fn check(schema: &Schema, value: Value) {
    let mut accepted: Vec<_> = values(value).filter_map(|value| accept(schema, value)).collect();
    let narrowed = as_narrowed_on_purpose(schema);
    accepted.retain(|value| narrowed.as_ref().is_some_and(|schema| schema.validate(value).is_ok()));
    for (prefix, strict, place) in FORMS {
        let mut request = Request::new("model", vec![Message::user("Hi")].into());
        request.tools = [ToolSpec::new("tool", "", schema.clone()).with_strict(strict)].into();
        let body = match encoded(prefix, &request) {
            Err(error) if strict && error.kind() == ErrorKind::Unsupported => continue,
            body => body.unwrap(),
        };
        assert!(body.len() < MAX_REQUEST_BYTES, "{prefix}: {} bytes", body.len());
        let mut body: Value = match serde_json::from_slice(&body) {
            Err(error) if error.to_string().starts_with("recursion limit") => continue,
            body => body.unwrap(),
        };
        let rewritten = Schema::new(body.pointer_mut(place).unwrap().take()).unwrap();
        assert!(!rewritten.is_wrapped(), "{prefix}: {rewritten:?}");
        // A field that is sent under a stand-in is another field to the rewritten schema.
        let is_renamed = rewritten.as_value().to_string().contains("stands for");
        for value in accepted.iter().filter(|_| !strict && !is_renamed) {
            read(&rewritten, value).unwrap_or_else(|why| panic!("{prefix}: {why}: {rewritten:?}"));
        }
    }
}

/// `value`, and plain values that many schemas allow, alone and in a list or an object.
fn values(value: Value) -> impl Iterator<Item = Value> {
    let plain = [json!(null), json!(true), json!(1), json!(1.5), json!("a"), json!([]), json!({})];
    let placed = |value| [json!([value]), json!({"a": value}), json!({"a": 1, "b": value}), value];
    plain.into_iter().flat_map(placed).chain([value])
}

/// `value` as a model should have written it, if the schema allows it.
fn accept(schema: &Schema, value: Value) -> Option<Value> {
    let written = |value| if schema.is_wrapped() { json!({"value": value}) } else { value };
    let mended = read(schema, &written(value)).inspect_err(|why| assert!(!why.is_empty())).ok()?;
    assert_eq!(read(schema, &written(mended.clone())).as_ref(), Ok(&mended));
    Some(written(mended))
}

fn read(schema: &Schema, value: &Value) -> Result<Value, String> {
    schema.read(&value.to_string(), &Limits::default()).map_err(|invalid| invalid.to_string())
}

/// What a rewrite must allow: the schema with the types that `properties` or `items` imply.
fn as_narrowed_on_purpose(schema: &Schema) -> Option<Schema> {
    let mut typed = schema.for_model().clone();
    add_implied_types(&mut typed);
    Schema::new(typed).ok()
}

fn add_implied_types(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(add_implied_types),
        Value::Object(node) => {
            node.values_mut().for_each(add_implied_types);
            let has = |keywords: &[&str]| keywords.iter().any(|k| node.contains_key(*k));
            if has(&["properties", "additionalProperties", "patternProperties"]) {
                node.entry("type").or_insert("object".into());
            } else if has(&["items", "prefixItems"]) {
                node.entry("type").or_insert("array".into());
            }
        }
        _ => {}
    }
}
