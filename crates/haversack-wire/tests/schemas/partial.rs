//! Values of JSON that is still being written.

use haversack_testkit::property::check;
use haversack_wire::{Limits, PartialJson, Schema};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::generate::any_json;

fn reader() -> PartialJson {
    PartialJson::new(&Schema::of::<Value>(), &Limits::default())
}

fn after(text: &str) -> Option<Value> {
    let mut partial = reader();
    partial.push(text);
    partial.value().cloned()
}

fn is_beginning_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::String(part), Value::String(whole)) => whole.starts_with(part),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() <= whole.len() && part.iter().zip(whole).all(|(p, w)| is_beginning_of(p, w))
        }
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, p)| whole.get(key).is_some_and(|w| is_beginning_of(p, w)))
        }
        _ => part == whole,
    }
}

#[test]
fn wherever_the_text_is_cut_the_value_grows_towards_the_whole() {
    let cases = (any_json(4), any::<bool>(), any::<bool>(), 1..8_usize);
    check(500, cases, |(whole, is_pretty, is_escaped, size)| {
        let json = json!({"value": whole});
        let json = if is_pretty { format!("{json:#}") } else { json.to_string() };
        let json = if is_escaped {
            json.replace('🦀', r"\ud83e\uDD80").replace('é', r"\u00e9")
        } else {
            json
        };
        let text: Vec<char> =
            format!("Sure:\n```json\n{json}\n```\nDone {{\"x\": 1}}").chars().collect();
        let mut partial = reader();
        let mut before = None;
        for piece in text.chunks(size) {
            let has_grown = partial.push(&String::from_iter(piece));
            let now = partial.value().cloned();
            assert_eq!(has_grown, now != before, "{now:?} of {json}");
            assert!(
                now.as_ref().is_none_or(|now| is_beginning_of(now, &whole)),
                "{now:?} of {json}"
            );
            assert!(before.is_none_or(|before| is_beginning_of(&before, now.as_ref().unwrap())));
            before = now;
        }
        assert_eq!(before, Some(whole));
    });
}

#[test]
fn any_text_gives_the_same_value_however_it_is_cut() {
    let pieces = vec![
        "{", "}", "[", "]", "\"", "\"a\"", ":", ",", "\\", "u", "d83e", "1", "e", "true", " ",
        "\n", "é",
    ];
    check(3000, vec(select(pieces), 0..30), |text| {
        let mut partial = reader();
        for piece in &text {
            partial.push(piece);
        }
        assert_eq!(partial.value().cloned(), after(&text.concat()));
    });
}

#[test]
fn only_what_is_certain_is_shown() {
    assert_eq!(after(r#"{"val"#), None);
    assert_eq!(after(r#"{"a": 12"#), None);
    assert_eq!(after(r#"{"a": 12, "b": tr"#), Some(json!({"a": 12})));
    assert_eq!(after(r#"{"a": "x\u00"#), Some(json!({"a": "x"})));
    assert_eq!(after(r#"{"a": 1, "b": 2, "a": "ag"#), Some(json!({"a": "ag", "b": 2})));
    assert_eq!(after(r#"{"a": 1, "b": oops, "c": {"d": 1}}"#), Some(json!({"a": 1})));
}

#[test]
fn brackets_in_prose_are_passed_over() {
    assert_eq!(after("[1] says {name} is [\"here\"]:\n[\"a\", \"b"), Some(json!(["a", "b"])));
}

#[test]
fn nesting_stops_at_the_limit() {
    assert_eq!(after(&"[".repeat(100_000)).unwrap().to_string().len(), 2 * Limits::default().depth);
}

#[test]
fn a_long_answer_is_built_in_place() {
    let whole = json!({"text": "word ".repeat(100_000), "list": vec![json!({"n": 1}); 60_000]});
    let mut partial = reader();
    for piece in whole.to_string().as_bytes().chunks(4) {
        partial.push(str::from_utf8(piece).unwrap());
        std::hint::black_box(partial.value());
    }
    assert_eq!(partial.value(), Some(&whole));
}
