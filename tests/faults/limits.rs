//! Replies without end, and the limits that stop them.

use haversack::{ErrorKind, Limits};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Ending};

use crate::trial::{Trial, limits};

pub(crate) fn endless(start: &str, again: &str) -> Answer {
    let block = again.repeat(65_536_usize.div_ceil(again.len()));
    Answer::new(200, start).then(Ending::Repeat(block.into()))
}

/// The event that adds `word` to a reply's text.
pub(crate) fn text_delta(wire: Wire, word: &str) -> String {
    let events = Wire { stream: true, ..wire }.pieces(word, &[]);
    format!("data: {}\n\n", events.iter().find(|event| event.contains(word)).unwrap())
}

#[tokio::test]
async fn each_limit_can_be_lowered_and_names_itself() {
    let long = "x".repeat(3000);
    let arguments = format!(r#"{{"text":"{long}"}}"#);
    for wire in Wire::all() {
        let mut trial = Trial::begin(wire, |model| model).await;
        let reply = wire.reply(&long, &[("a", "count", &arguments), ("b", "count", "{}")]);
        trial.meet(reply.clone()).await.unwrap();
        let event =
            wire.stream.then(|| ("event_bytes", limits(|limits| limits.event_bytes = 2000)));
        let others: [(&str, Limits); 3] = [
            ("reply_bytes", limits(|limits| limits.reply_bytes = 5000)),
            ("argument_bytes", limits(|limits| limits.argument_bytes = 2000)),
            ("tool_calls", limits(|limits| limits.tool_calls = 1)),
        ];
        for (name, limits) in others.into_iter().chain(event) {
            trial.model = trial.model.limits(limits);
            trial.fails(reply.clone(), ErrorKind::LimitExceeded, &format!("Limits::{name}")).await;
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn endless_text_comments_and_space_are_stopped() {
    for wire in Wire::all() {
        let small = limits(|limits| limits.reply_bytes = 20_000);
        let trial = Trial::begin(wire, |model| model.limits(small)).await;
        for again in [&text_delta(wire, &"x".repeat(1000)), ": ping\n\n", "\n"] {
            trial.fails(endless("", again), ErrorKind::LimitExceeded, "Limits::reply_bytes").await;
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn punctuation_in_a_long_text_is_only_text() {
    let text = r#"\"{[,"#.repeat(40_000);
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        assert!(trial.meet(wire.text(&text)).await.unwrap().text() == text, "{wire:?}");
    }
}
