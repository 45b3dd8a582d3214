//! Replies that Gemini writes in segments.

use std::time::Duration;

use haversack::{ErrorKind, Event, FinishReason, Protocol, Retry, tools};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::candidate;
use crate::streamer::{self, with};
use crate::vendor::{events_of, tide};

fn segment(parts: Value, token: &str) -> Value {
    let mut reply = candidate(parts, "CONTINUATION");
    reply["candidates"][0]["continuationToken"] = token.into();
    reply
}

fn wires() -> impl Iterator<Item = Wire> {
    Wire::all().filter(|wire| wire.protocol == Protocol::Gemini)
}

fn answer(wire: Wire, reply: &Value) -> Answer {
    if wire.stream { streamer::answer(wire.protocol, reply) } else { Answer::json(reply) }
}

fn three_segments() -> [Value; 3] {
    [
        segment(json!([{"text": "Hm.", "thought": true}, {"text": "High wa"}]), "b25l"),
        segment(json!([{"text": "ter is "}]), "dHdv"),
        candidate(json!([{"text": "at six.", "thoughtSignature": "PrivateA"}]), "STOP"),
    ]
}

#[tokio::test]
async fn the_same_request_is_sent_with_each_token_and_the_segments_are_one_reply() {
    for wire in wires() {
        let server = Server::new(three_segments().map(|reply| answer(wire, &reply)));
        let response = wire.send(wire.model(&server).call("When?").max_steps(1)).await.unwrap();
        assert_eq!(response.text(), "High water is at six.");
        assert_eq!(response.finish_reason(), Some(&FinishReason::Stop));
        assert_eq!((response.messages().len(), response.usage().total_tokens()), (2, 3 * 84));

        let bodies: Vec<Value> = server.requests().iter().map(|sent| sent.json()).collect();
        let with_token = |token| with(&bodies[0], json!({"continuationToken": token}));
        assert_eq!(bodies[1..], [with_token("b25l"), with_token("dHdv")]);

        wire.send(response.resume("Sure?").max_steps(2)).await.unwrap();
        let next = server.requests()[3].json();
        let said = json!([{"text": "High water is at six.", "thoughtSignature": "PrivateA"}]);
        assert_eq!((&next["contents"][1]["parts"], next.get("continuationToken")), (&said, None));
    }
}

#[tokio::test]
async fn a_segment_that_fails_is_asked_for_again_without_the_earlier_ones() {
    let wire = Wire { protocol: Protocol::Gemini, stream: true };
    let mut answers = three_segments().map(|reply| answer(wire, &reply)).to_vec();
    answers.insert(1, Answer::json(wire.overloaded()).status(503));
    let server = Server::new(answers);
    let model = wire.model(&server).retry(Retry::new().initial_delay(Duration::ZERO));
    let (events, _) = events_of(model.call("When?")).await;
    let texts = events.iter().filter_map(|event| match event {
        Event::Text { text, .. } => Some(text.as_str()),
        _ => None,
    });
    assert_eq!(texts.collect::<String>(), "High water is at six.");
    assert_eq!(server.requests()[1].body, server.requests()[2].body);
}

#[tokio::test]
async fn calls_wait_for_the_last_segment() {
    let call = |port| json!([{"functionCall": {"name": "tide", "args": {"port": port}}}]);
    for (wire, (reason, calls)) in wires().zip([("STOP", 2), ("MAX_TOKENS", 0)]) {
        let replies = [segment(call("Brest"), "b25l"), candidate(call("Vigo"), reason)];
        let server = Server::new(replies.map(|reply| answer(wire, &reply)));
        let call = wire.model(&server).call("When?").tools(tools![tide]);
        let response = wire.send(call).await.unwrap();
        let mut ids: Vec<_> = response.tool_calls().iter().map(|call| call.provider_id()).collect();
        ids.dedup();
        assert_eq!(ids.len(), calls);
    }
}

#[tokio::test]
async fn a_reply_without_end_is_an_error() {
    let wire = Wire { protocol: Protocol::Gemini, stream: false };
    let server = Server::new([answer(wire, &segment(json!([{"text": "And "}]), "b25l"))]);
    let error = wire.model(&server).call("When?").await.unwrap_err();
    assert_eq!((error.kind(), server.requests().len()), (ErrorKind::LimitExceeded, 64));
}

#[tokio::test]
async fn segments_of_nothing_but_thought_are_no_answer() {
    for wire in wires() {
        let thinking = segment(json!([{"text": "Hm.", "thought": true}]), "b25l");
        let replies = [thinking, candidate(json!([]), "STOP")];
        let server = Server::new(replies.map(|reply| answer(wire, &reply)));
        let error = wire.send(wire.model(&server).call("When?")).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Server);
    }
}
