//! Reading what a model wrote.

use haversack_wire::{Limits, Schema};
use serde_json::{Value, json};

use crate::read;
use crate::shapes::*;

fn problem<T: schemars::JsonSchema + 'static>(value: Value) -> String {
    read(&Schema::of::<T>(), &value).unwrap_err()
}

fn answer<T: schemars::JsonSchema + 'static>(text: &str) -> Result<Value, String> {
    Schema::of::<T>().read_answer(text, &Limits::default()).map_err(|invalid| invalid.to_string())
}

#[test]
fn each_problem_names_its_field() {
    assert_eq!(
        problem::<Search>(json!({"limit": 0, "tags": ["a", "a"], "colour": 1})),
        "`query` is required but missing; `limit` must be at least 1, not 0; \
         `tags` must not repeat an item, and has \"a\" twice; \
         `colour` is unknown (expected `query`, `limit`, `tags` or `size`)"
    );
    assert_eq!(
        problem::<Route>(
            json!({"first": {"city": "Oslo"}, "rest": [{"city": "Rome"}, {"city": 7}]})
        ),
        "`rest[1].city` must be a string, not 7"
    );
    assert_eq!(problem::<Stop>(json!([])), "the JSON must be an object, not []");
    assert_eq!(
        problem::<i32>(json!({"value": 1_u64 << 31})),
        "`value` must be at most 2147483647, not 2147483648"
    );
}

#[test]
fn lengths_are_in_characters() {
    read(&Schema::of::<Search>(), &json!({"query": "🦀🦀🦀🦀🦀"})).unwrap();
    assert_eq!(
        problem::<Search>(json!({"query": "🦀"})),
        "`query` must have 2 to 5 characters, not 1"
    );
}

#[test]
fn a_union_explains_the_branch_that_was_meant_or_lists_them_all() {
    assert_eq!(
        problem::<Order>(json!({"pay": {"kind": "Card"}})),
        "`pay.last4` is required but missing"
    );
    assert_eq!(
        problem::<Order>(json!({"pay": {"kind": "Cash"}, "refund": {"kind": "Gold"}})),
        r#"`refund` must be {"kind": "Cash"}, {"kind": "Card", "last4": …} or {"kind": "Collect", "city": …}, not {"kind":"Gold"}"#
    );
    assert_eq!(
        problem::<Search>(json!({"query": "ab", "size": "Huge"})),
        r#"`size` must be "Small", "Large" or null, not "Huge""#
    );
    assert_eq!(
        problem::<Shape>(json!({"value": {"Square": {"side": -1}}})),
        "`value.Square.side` must be at least 0, not -1"
    );
}

#[test]
fn nulls_that_strict_mode_forces_mean_the_default() {
    let written = json!({"query": "ab", "limit": null, "tags": null, "size": null});
    let value = read(&Schema::of::<Search>(), &written).unwrap();
    assert_eq!(value, json!({"query": "ab", "size": null}));
    assert_eq!(Schema::deserialize::<Search>(value).unwrap().limit, 10);

    let square = json!({"value": {"Square": {"side": 2.0, "filled": null}}});
    assert_eq!(read(&Schema::of::<Shape>(), &square).unwrap(), json!({"Square": {"side": 2}}));
    assert_eq!(
        problem::<Search>(json!({"query": null, "limit": null})),
        "`query` must be a string, not null"
    );
}

#[test]
fn deserializing_names_the_path() {
    let value =
        read(&Schema::of::<Shelves>(), &json!({"by_number": {"300": {"city": "Oslo"}}})).unwrap();
    let problem = Schema::deserialize::<Shelves>(value).unwrap_err().to_string();
    assert!(problem.starts_with("`by_number") && problem.contains("300"), "{problem}");
}

#[test]
fn limits_are_kept_and_messages_stay_short() {
    let schema = Schema::of::<Nest>();
    let mut limits = Limits::default();
    let nested = |depth| format!(r#"{{"value":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    schema.read(&nested(63), &limits).unwrap();
    for depth in [64, 100_000] {
        assert!(
            schema
                .read(&nested(depth), &limits)
                .unwrap_err()
                .to_string()
                .contains("more than 64 levels")
        );
    }
    limits.argument_bytes = 10;
    assert!(schema.read(&nested(1), &limits).unwrap_err().to_string().contains("limit of 10"));
    assert!(problem::<Vec<u8>>(json!({"value": vec!["x".repeat(1000); 1000]})).len() < 1000);
}

#[test]
fn deeply_nested_unions_take_no_exponential_time() {
    let mut limits = Limits::default();
    limits.depth = 127;
    let nested = |leaf| (0..120).fold(leaf, |of, _| json!({"of": of, "op": "Abs"})).to_string();
    let schema = Schema::of::<Expr>();
    schema.read_answer(&nested(json!({"op": "One"})), &limits).unwrap();
    let problem = schema.read_answer(&nested(json!({"op": "Sum"})), &limits).unwrap_err();
    assert!(problem.to_string().ends_with(".of.terms` is required but missing"), "{problem}");
}

#[test]
fn an_answer_is_found_in_fences_and_prose() {
    for text in [
        "\u{feff} {\"city\": \"Oslo\"}\r\n",
        "```json\n{\"city\": \"Oslo\"}\n```",
        "As {asked} [1], here: {\"city\": \"Oslo\"}. Use {} for none.",
        "Not {\"city\": \"Bergen\"} but\n```\n{\"city\": \"Oslo\"}\n```",
        "<think>Perhaps {\"city\": \"Bergen\"}</think>{\"city\": \"Oslo\"}",
    ] {
        assert_eq!(answer::<Stop>(text), Ok(json!({"city": "Oslo"})), "{text}");
    }
    assert_eq!(answer::<Stop>("I do not know."), Err("the answer holds no JSON".into()));
}

#[test]
fn a_piece_of_a_broken_answer_is_no_answer() {
    for text in [
        r#"{"a": oops, "b": {"city": "Oslo"}}"#,
        r#"{a: 1, "b": {"city": "Oslo"}}"#,
        r#"{"b": {"city": "Oslo"}"#,
        r#"Both: [{"city": "Oslo"}, {"city": "Rome"}]"#,
    ] {
        answer::<Stop>(text).unwrap_err();
    }
    answer::<Vec<u8>>(r#"See [1]: {"value": ["x"]}"#).unwrap_err();
}

#[test]
fn an_answer_may_lack_its_wrapper() {
    for text in [r#"{"value": [1, 2]}"#, "[1, 2]", "They are [1, 2]."] {
        assert_eq!(answer::<Vec<u8>>(text), Ok(json!([1, 2])));
    }
    assert_eq!(answer::<u8>("```json\n7\n```"), Ok(json!(7)));
    assert_eq!(answer::<Pay>(r#"{"kind": "Cash"}"#), Ok(json!({"kind": "Cash"})));
}
