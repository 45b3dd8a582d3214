//! An answer is the final one or an error, never a draft.

use haversack_wire::{Limits, PartialJson, Schema};
use serde_json::{Value, json};

use crate::shapes::Stop;

const DRAFT: &str = r#"{"city": "Bergen, at first sight"}"#;
const ANSWER: &str = r#"{"city": "Oslo"}"#;

/// The answer in `text`, which is also what its partial value must end as.
#[track_caller]
fn answer<T: schemars::JsonSchema + 'static>(text: &str) -> Option<Value> {
    let text = text.replace("DRAFT", DRAFT).replace("ANSWER", ANSWER);
    let limits = Limits::default();
    let answer = Schema::of::<T>().read_answer(&text, &limits).ok();
    let mut partial = PartialJson::new(&Schema::of::<T>(), &limits);
    partial.push(&text);
    partial.settle(&text, &limits);
    assert_eq!(partial.value().filter(|value| !value.is_null()), answer.as_ref(), "{text}");
    answer
}

#[test]
fn two_attempts_are_no_answer_wherever_they_stand() {
    for text in [
        "My first guess was DRAFT, but the map says otherwise. Final answer: ANSWER",
        "ANSWER (I first thought DRAFT)",
        "DRAFTANSWER",
        "```json\nDRAFT\n```\nOn second thought: ANSWER",
        "ANSWER\nThe draft was:\n```json\nDRAFT\n```",
        "```\nDRAFT\n```\n```\nANSWER\n```",
        "DRAFT No: {\"city\": 7}",
        "DRAFT No: {\"town\": \"Oslo\"}",
        "DRAFT No: {\"city\": \"Os",
        "DRAFT No: {city: 'Oslo'}",
        "DRAFT No: [ANSWER]",
        "My first guess was DRAFT, but it is Oslo.",
        "<think>DRAFT",
        "<think>DRAFT</think>I cannot say.",
        "DRAFT</think>I cannot say.",
    ] {
        assert_eq!(answer::<Stop>(text), None, "{text}");
    }
    for text in ["```\ntrue\n```\n```\nfalse\n```", "{\"value\": true}\nFinal answer: **false**"] {
        assert_eq!(answer::<bool>(text), None, "{text}");
    }
    for text in ["First [1, 2], then [3].", "First [1, 2], then [].", "First [1], then [300]."] {
        assert_eq!(answer::<Vec<u8>>(text), None, "{text}");
    }
}

#[test]
fn a_draft_in_thoughts_is_passed_over() {
    for text in [
        "<think>DRAFT</think>ANSWER",
        "Let me see. <thinking>\n```json\nDRAFT\n```\n</thinking>\nANSWER",
        "ANSWER <think>Or DRAFT</think>",
        "<think>DRAFT</think><think>DRAFT {\"a</think>ANSWER",
        "DRAFT</think>ANSWER",
        "ANSWER To repeat: ```{\"city\":\"Oslo\"}```",
        "If a < b, <b>ANSWER</b>",
    ] {
        assert_eq!(answer::<Stop>(text), Some(json!({"city": "Oslo"})), "{text}");
    }
    assert_eq!(answer::<u8>("<think>{\"value\": 1}</think> 2"), Some(json!(2)));
    assert_eq!(answer::<Stop>(r#"So: {"city": "</think>"}"#), Some(json!({"city": "</think>"})));
}

#[test]
fn a_thought_never_shows_in_a_partial_value() {
    let mut partial = PartialJson::new(&Schema::of::<Stop>(), &Limits::default());
    for c in format!("<think>{DRAFT} <b> </thinking></think>").chars() {
        assert!(!partial.push(&c.to_string()));
    }
    partial.push(ANSWER);
    assert_eq!(partial.value(), Some(&json!({"city": "Oslo"})));
}
