//! Schemas written by hand, in any draft.

use haversack_wire::{ErrorKind, Schema};
use serde_json::{Value, json};

use crate::read;

/// Checks `field` as the schema of `x`.
#[track_caller]
fn expect(field: Value, good: Value, bad: Value, complaint: &str) {
    let schema = json!({
        "type": "object",
        "properties": {"x": field, "twin": {"$anchor": "twin", "type": "boolean"}},
        "definitions": {"a b/c": {"type": "string"}},
    });
    let schema = Schema::new(schema).unwrap();
    assert_eq!(read(&schema, &json!({"x": good})), Ok(json!({"x": good})));
    assert_eq!(read(&schema, &json!({"x": bad})), Err(complaint.to_owned()));
}

#[test]
fn older_drafts_mean_what_they_did() {
    let above = json!({"minimum": 1, "exclusiveMinimum": true});
    expect(above, json!(2), json!(1), "`x` must be greater than 1, not 1");
    let tuple = json!({"items": [{"type": "string"}], "additionalItems": false});
    expect(tuple, json!(["a"]), json!(["a", 1]), "`x` must have at most 1 item, not 2");
    let nullable = json!({"type": "STRING", "nullable": true, "required": null});
    expect(nullable, json!(null), json!(1), "`x` must be a string or null, not 1");
    let marked = json!({"properties": {"a": {"required": true}}});
    expect(marked, json!({"a": 1}), json!({}), "`x.a` is required but missing");
    let depends = json!({"dependencies": {"a": ["b"]}});
    expect(depends, json!({"b": 1}), json!({"a": 1}), "`x.b` is required but missing");
}

#[test]
fn references_point_anywhere_in_the_schema() {
    let encoded = json!({"allOf": [{"$ref": "#/definitions/a%20b~1c"}], "description": "d"});
    expect(encoded, json!("a"), json!(1), "`x` must be a string, not 1");
    for reference in ["#/properties/twin", "#twin"] {
        expect(json!({"$ref": reference}), json!(true), json!(1), "`x` must be a boolean, not 1");
    }
    expect(
        json!({"$ref": "#"}),
        json!({"x": {}}),
        json!({"x": 1}),
        "`x.x` must be an object, not 1",
    );
}

#[test]
fn patterns_formats_and_conditions_are_checked() {
    let pattern = json!({"pattern": r"^\d{4}$"});
    expect(
        pattern,
        json!("1234"),
        json!("12"),
        r#"`x` must be a string that matches the pattern `^\d{4}$`, not "12""#,
    );
    let date = json!({"format": "date"});
    expect(
        date,
        json!("2024-02-29"),
        json!("2026-02-29"),
        r#"`x` must be a date such as 2026-01-31, not "2026-02-29""#,
    );
    let moment = json!({"format": "date-time"});
    let complaint = r#"`x` must be a date and time such as 2026-01-31T09:30:00Z, not "noon""#;
    expect(moment, json!("2026-01-31T09:30:00.5-05:00"), json!("noon"), complaint);
    expect(
        json!({"multipleOf": 0.1}),
        json!(0.3),
        json!(0.35),
        "`x` must be a multiple of 0.1, not 0.35",
    );
    let condition =
        json!({"if": {"type": "string"}, "then": {"minLength": 1}, "else": {"not": {"const": 0}}});
    expect(condition, json!("a"), json!(0), "`x` must not be 0");
    let keys = json!({"propertyNames": {"maxLength": 1}});
    expect(
        keys,
        json!({"a": 1}),
        json!({"ab": 1}),
        "the name of `x.ab` must have at most 1 character, not 2",
    );
    let closed = json!({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false});
    expect(closed, json!({"a": 1}), json!({"b": 1}), "`x.b` is unknown (expected `a`)");
    let one = json!({"oneOf": [{"minimum": 1}, {"maximum": 5}]});
    expect(
        one,
        json!(9),
        json!(3),
        "`x` fits more than one of its allowed forms, and must fit exactly one",
    );
}

#[test]
fn a_null_cannot_satisfy_a_requirement_made_elsewhere() {
    let schema = json!({"properties": {"a": {"type": "string"}}, "allOf": [{"required": ["a"]}]});
    let problem = read(&Schema::new(schema).unwrap(), &json!({"value": {"a": null}})).unwrap_err();
    assert_eq!(problem, "`value.a` is required but missing");
}

#[test]
fn what_is_no_schema_is_refused_with_the_place() {
    for (schema, complaint) in [
        (json!("object"), "`#` must be an object or a boolean"),
        (json!({"properties": {"a": {"type": "str"}}}), "`#/properties/a/type` is \"str\""),
        (json!({"required": "a"}), "`#/required` must be a list of names"),
        (json!({"dependentRequired": {"a": {"$ref": "#"}}}), "must be an object of lists of names"),
        (json!({"items": {"$ref": "#/$defs/Gone"}}), "refers to `#/$defs/Gone`"),
        (json!({"$ref": "other.json#/a"}), "refers to `other.json#/a`"),
        (json!({"$ref": "#"}), "is defined as itself"),
        (
            json!({"$ref": "#/$defs/a", "$defs": {"a": {"anyOf": [{"not": {"$ref": "#"}}]}}}),
            "is defined as itself",
        ),
        ((0..300).fold(json!({}), |items, _| json!({"items": items})), "levels deep"),
    ] {
        let error = Schema::new(schema).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.message().contains(complaint), "{error}");
    }
}

#[test]
fn an_id_that_a_generator_left_on_a_part_does_not_hide_the_root() {
    for id in ["id", "$id"] {
        let part = json!({id: "Part", "items": {"$ref": "#/definitions/a%20b~1c"}});
        expect(part, json!(["a"]), json!([1]), "`x[0]` must be a string, not 1");
    }
}

#[test]
fn only_what_a_fitting_branch_evaluates_is_allowed() {
    let branch =
        |name: &str| json!({"properties": {name: {"type": "integer"}}, "required": [name]});
    let closed = json!({"anyOf": [branch("a"), branch("b")], "unevaluatedProperties": false});
    expect(closed, json!({"a": 1}), json!({"a": 1, "b": "../"}), "`x.b` is unknown (expected `a`)");
    let pair = json!({"allOf": [{"prefixItems": [{}, {}]}], "unevaluatedItems": false});
    expect(pair, json!([1, 2]), json!([1, 2, 3]), "`x[2]` is an item too many");
}

#[test]
fn large_numbers_are_compared_exactly() {
    let most = Schema::new(json!({"maximum": 9_007_199_254_740_992.0})).unwrap();
    most.validate(&json!(9_007_199_254_740_992_u64)).unwrap();
    most.validate(&json!(9_007_199_254_740_993_u64)).unwrap_err();
    let step = Schema::new(json!({"multipleOf": 0.3})).unwrap();
    step.validate(&json!(30_000_000_000_000_000_u64)).unwrap();
    step.validate(&json!(30_000_000_000_000_001_u64)).unwrap_err();
}

#[test]
fn a_blank_schema_is_an_object_and_true_is_anything() {
    assert!(!Schema::new(json!({})).unwrap().is_wrapped());
    assert_eq!(read(&Schema::new(json!(true)).unwrap(), &json!({"value": 1})), Ok(json!(1)));
}
