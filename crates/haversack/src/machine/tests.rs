//! The machine, driven by hand.

use std::sync::Arc;

use haversack_wire::{Message, Part, Reply, ToolCall, ToolResult};

use super::{Awaited, CallFact, Edit, Effect, Fact, Finished, Replied, Rules, RunState, Wait};
use crate::outcome::{Outcome, ToolStatus};

const RULES: Rules<'_> = Rules {
    runs_calls: true,
    reviews_steps: false,
    checks_answers: false,
    answer_retries: 1,
    max_steps: None,
    max_tokens: None,
    max_own_steps: None,
    is_sequential: &|name| name.starts_with("alone"),
};

fn asked() -> RunState {
    let question = Fact::Messages(vec![Message::user("Go")].into());
    RunState::fold(&[question, Fact::Began { is_limited: true }])
}

/// Each call has its tool's name for an id.
fn call(name: &str) -> ToolCall {
    ToolCall::new(name, name, "{}")
}

fn reply(calls: &[&str]) -> Fact {
    let parts = calls.iter().map(|name| Part::from(call(name))).chain(["Text.".into()]);
    let message = Message::assistant(parts.collect::<Vec<_>>());
    Fact::Replied(Arc::new(Replied::new(Reply::new(message))))
}

fn finished(name: &str, edits: Vec<Edit>) -> Fact {
    let result = ToolResult::new(&call(name), "Done.");
    let finished = Finished { edits, ..Finished::new(result, ToolStatus::Succeeded) };
    Fact::of_call(name, CallFact::Finished(Arc::new(finished)))
}

fn waits(name: &str) -> Fact {
    Fact::of_call(name, CallFact::Waits(Arc::new(Wait::new(Awaited::Decision, "{}".into()))))
}

fn within(name: &str, fact: Fact) -> Fact {
    Fact::of_call(name, CallFact::Child { key: "child".into(), fact: Box::new(fact) })
}

fn due(state: &RunState) -> Vec<usize> {
    state.open().unwrap().due(RULES.is_sequential).collect()
}

#[test]
fn a_turn_asks_runs_settles_and_ends() {
    let mut state = asked();
    assert_eq!(state.next(&RULES), Effect::Ask);
    state.apply(&reply(&["a"]));
    assert_eq!(state.next(&RULES), Effect::RunCalls);
    assert_eq!(state.next(&Rules { runs_calls: false, ..RULES }), Effect::HandBack);
    state.apply(&finished("a", Vec::new()));
    assert_eq!(state.next(&RULES), Effect::Settle);
    state.apply(&state.settlement());
    assert_eq!(state.next(&Rules { reviews_steps: true, ..RULES }), Effect::Review);
    assert_eq!(state.next(&RULES), Effect::Ask);
    assert_eq!(state.next(&Rules { max_steps: Some(1), ..RULES }), Effect::End(Outcome::StepLimit));
    state.apply(&reply(&[]));
    assert_eq!(state.next(&RULES), Effect::End(Outcome::Finished));
    state.history().validate().unwrap();
}

#[test]
fn a_sequential_call_runs_alone_and_behind_one_that_waits() {
    let mut state = asked();
    state.apply(&reply(&["a", "b", "alone", "c"]));
    assert_eq!(due(&state), [0, 1]);
    state.apply(&waits("a"));
    state.apply(&finished("b", Vec::new()));
    assert!(matches!(state.next(&RULES), Effect::End(Outcome::AwaitingApproval { .. })));
    state.apply(&finished("a", Vec::new()));
    assert_eq!(due(&state), [2]);
    state.apply(&finished("alone", Vec::new()));
    assert_eq!(due(&state), [3]);
}

#[test]
fn edits_are_made_in_call_order_and_a_handoff_comes_before_the_ending() {
    let mut state = asked();
    state.apply(&reply(&["a", "b"]));
    state.apply(&finished("b", vec![Edit::Transfer("second".into()), Edit::Stop]));
    state.apply(&finished("a", vec![Edit::Transfer("first".into())]));
    state.apply(&state.settlement());
    assert_eq!(state.next(&RULES), Effect::HandOff("first".into()));
    state.apply(&Fact::HandedOff("first".into()));
    assert_eq!(state.next(&RULES), Effect::End(Outcome::Stopped));
}

#[test]
fn a_decision_reaches_a_child_and_wakes_its_call() {
    let mut state = asked();
    state.apply(&reply(&["outer"]));
    state.apply(&within("outer", reply(&["inner"])));
    state.apply(&within("outer", waits("inner")));
    state.apply(&Fact::of_call("outer", CallFact::Suspended));
    assert_eq!(
        state.next(&RULES),
        Effect::End(Outcome::AwaitingApproval { calls: vec![call("inner")] })
    );
    assert_eq!(state.spent().map(|spent| (spent.steps, spent.own_steps)), Some((2, 1)));

    let approval =
        state.open().unwrap().waiting()[0].addressed(CallFact::Approved { edited: None });
    state.apply(&approval);
    assert_eq!(state.next(&RULES), Effect::RunCalls);
}

#[test]
fn a_rejected_answer_is_asked_for_again_within_the_retries() {
    let rules = Rules { checks_answers: true, ..RULES };
    let mut state = asked();
    for is_last in [false, true] {
        state.apply(&reply(&[]));
        assert_eq!(state.next(&rules), Effect::CheckAnswer);
        state.apply(&Fact::Checked { objection: Some("No.".into()) });
        match state.next(&rules) {
            Effect::Nudge(nudge) if !is_last => state.apply(&Fact::Nudged(nudge)),
            effect => assert_eq!((effect, is_last), (Effect::End(Outcome::Finished), true)),
        }
    }
}

#[test]
fn a_fact_that_does_not_fit_changes_nothing() {
    let mut state = asked();
    state.apply(&finished("a", vec![Edit::Stop]));
    state.apply(&state.settlement());
    assert_eq!(state, asked());
}
