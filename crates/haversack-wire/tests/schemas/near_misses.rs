//! Values that stray from their schema, and have one meaning or several.

use haversack_wire::{Limits, Schema};
use serde_json::{Value, json};

use crate::read;
use crate::shapes::*;

/// What `written` is read as for `field`, which must be the same at every depth.
#[track_caller]
fn meaning(field: &Value, written: &Value) -> Option<Value> {
    let object = |field| json!({"type": "object", "properties": {"x": field}, "required": ["x"]});
    let list = json!({"type": "array", "items": {"additionalProperties": field}});
    let nested = object(json!({"anyOf": [{"type": "null"}, list]}));
    let read_at = |schema, value, place| {
        read(&Schema::new(schema).unwrap(), &value).ok()?.pointer(place).cloned()
    };
    let at_the_top = read_at(object(field.clone()), json!({"x": written}), "/x");
    assert_eq!(read_at(nested, json!({"x": [{"y": written}]}), "/x/0/y"), at_the_top);
    at_the_top
}

#[test]
fn what_has_one_meaning_is_taken() {
    let numbers = json!({"type": "array", "items": {"type": "integer"}});
    for (field, written, meant) in [
        (json!({"type": "integer"}), json!("500"), json!(500)),
        (json!({"type": "integer"}), json!(" -5.0 "), json!(-5)),
        (json!({"type": "integer"}), json!("18446744073709551615"), json!(u64::MAX)),
        (json!({"type": "number"}), json!("5.5"), json!(5.5)),
        (json!({"type": "boolean"}), json!("true"), json!(true)),
        (json!({"type": "boolean"}), json!("False"), json!(false)),
        (json!({"type": ["integer", "null"]}), json!(""), json!(null)),
        (json!({"enum": ["a", null]}), json!("null"), json!(null)),
        (json!({"enum": [1, 2]}), json!("2"), json!(2)),
        (json!({"enum": ["celsius", "kelvin"]}), json!("Celsius"), json!("celsius")),
        (numbers, json!(r#"[1, "2"]"#), json!([1, 2])),
        (json!({"type": "object"}), json!(r#"{"a": "1"}"#), json!({"a": "1"})),
        (
            json!({"prefixItems": [{"type": "string"}, {"type": "integer"}]}),
            json!(["1", "1"]),
            json!(["1", 1]),
        ),
    ] {
        assert_eq!(meaning(&field, &written), Some(meant), "{written} for {field}");
    }
}

#[test]
fn what_is_in_doubt_is_refused() {
    let integers = [
        "5.5",
        "1,500",
        "1.000",
        "",
        "007",
        "5 cents",
        "1e400",
        "18446744073709551616",
        "1.00000000000000000001",
    ];
    for written in integers {
        assert_eq!(meaning(&json!({"type": "integer"}), &json!(written)), None, "{written}");
    }
    let of = |kind| json!({"properties": {"a": {"type": kind}, "b": {"type": "integer"}}});
    let listed = json!({"properties": {"a": {"enum": ["NONE"]}, "b": {"type": "integer"}}});
    for (field, written) in [
        (json!({"type": "integer", "maximum": 5}), json!("6")),
        (json!({"type": "integer"}), json!(1e30)),
        (json!({"type": "number"}), json!("NaN")),
        (json!({"type": "boolean"}), json!("yes")),
        (json!({"type": "boolean"}), json!(1)),
        (json!({"type": "string"}), json!(2134)),
        (json!({"type": "array"}), json!("a")),
        (json!({"type": "array"}), json!("[1, 2")),
        (json!({"enum": ["MW"]}), json!("mW")),
        (json!({"enum": ["polish", "Polish"]}), json!("POLISH")),
        (json!({"enum": ["none", null]}), json!("None")),
        (json!({"type": ["string", "null"], "minLength": 1}), json!("")),
        (json!({"anyOf": [of("integer"), of("string")]}), json!({"a": "1", "b": "2"})),
        (json!({"anyOf": [of("null"), listed]}), json!({"a": "None", "b": "2"})),
    ] {
        assert_eq!(meaning(&field, &written), None, "{written} for {field}");
    }
}

#[test]
fn where_text_is_allowed_it_stays_text() {
    for field in [
        json!({"type": "string"}),
        json!({"type": ["integer", "boolean", "null", "string"]}),
        json!({}),
    ] {
        for text in ["500", "true", "", "null", "[1]"] {
            assert_eq!(meaning(&field, &json!(text)), Some(json!(text)), "{field}");
        }
    }
}

#[test]
fn a_blank_for_an_optional_field_leaves_it_out() {
    let written = json!({"query": "ab", "limit": "", "size": ""});
    assert_eq!(read(&Schema::of::<Search>(), &written), Ok(json!({"query": "ab", "size": null})));
}

#[test]
fn variants_are_mended_and_only_what_is_left_is_told() {
    let written =
        json!({"value": {"id": "1", "kind": "card", "last4": "0042", "t": "Number", "c": "7"}});
    let meant = json!({"id": 1, "kind": "Card", "last4": "0042", "t": "Number", "c": 7});
    assert_eq!(read(&Schema::of::<Flat>(), &written), Ok(meant));
    let square = json!({"value": {"Square": {"side": "300", "filled": "true"}}});
    let problem = read(&Schema::of::<Shape>(), &square).unwrap_err();
    assert_eq!(problem, "`value.Square.side` must be at most 255, not 300");
}

#[test]
fn only_json_with_one_reading_is_repaired() {
    let read = |json| Schema::of::<Stop>().read(json, &Limits::default()).ok();
    assert_eq!(read("{\"city\": \"a,]\n\t\\\"b\",\n}"), Some(json!({"city": "a,]\n\t\"b"})));
    assert_eq!(read(r#""{\"city\": \"a\"}""#), Some(json!({"city": "a"})));
    for json in [
        "{\"city\": \"a\n",
        r#"{"city": "a","#,
        r#"{"city": "C:\dos"}"#,
        r#"{"city": "a",,}"#,
        "{'city': 'a'}",
    ] {
        assert_eq!(read(json), None, "{json}");
    }
}
