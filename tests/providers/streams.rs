//! Streams as the network delivers them.

use std::time::Duration;

use haversack::{ErrorKind, Event, Protocol};
use haversack_testkit::counter::{Counter, counting};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Ending, Server};

use crate::quick_retries;

const CHAT: Wire = Wire { stream: true, ..Wire::CHAT };

fn streams() -> impl Iterator<Item = Wire> {
    Wire::all().filter(|wire| wire.stream)
}

/// The events of a reply, up to the one that holds `word`.
fn events_through(wire: Wire, text: &str, word: &str) -> Vec<String> {
    let mut events = wire.pieces(text, &[]);
    events.truncate(events.iter().position(|event| event.contains(word)).unwrap() + 1);
    events
}

#[tokio::test]
async fn a_character_survives_a_cut_at_any_byte() {
    for (wire, end) in streams().flat_map(|wire| [(wire, "\n\n"), (wire, "\r\n\r\n: ping\r\n\r\n")])
    {
        let events = wire.pieces("é🦀", &[]);
        let body: String = events.iter().map(|data| format!("data: {data}{end}")).collect();
        let offsets = body.len();
        let server = Server::with(move |_, index| Answer::sse(body.clone()).split_at(index));
        for offset in 0..offsets {
            let response = wire.send(wire.model(&server).call("Hi")).await.unwrap();
            assert_eq!(response.text(), "é🦀", "{wire:?} cut at {offset}");
        }
    }
}

#[tokio::test]
async fn a_call_without_arguments_runs_once_and_goes_back_as_an_empty_object() {
    let mut without_deltas =
        Wire { protocol: Protocol::Anthropic, stream: true }.pieces("", &[("c", "count", "")]);
    without_deltas.retain(|event| !event.contains("input_json_delta"));
    let call = |wire: Wire| wire.reply("", &[("c", "count", "")]);
    let [chat, responses, anthropic, _] = streams().collect::<Vec<_>>()[..] else { unreachable!() };
    for (wire, answer, echo) in [
        (chat, call(chat), r#""arguments":"{}""#),
        (Wire::CHAT, call(Wire::CHAT), r#""arguments":"{}""#),
        (responses, call(responses), r#""arguments":"{}""#),
        (anthropic, Answer::events(without_deltas), r#""input":{}"#),
    ] {
        let server = Server::new([answer, wire.text("Done")]);
        let ctx = Counter::context();
        wire.send(counting(&wire.model(&server), &ctx).run_tools()).await.unwrap();
        assert_eq!(ctx.deps.runs(), 1, "{wire:?}");
        assert!(server.requests()[1].body.contains(echo), "{wire:?}");
    }
}

#[tokio::test]
async fn a_stream_needs_a_finish_reason_or_its_closing_word() {
    let events = CHAT.pieces("4", &[]);
    let [delta, reason, done] = &events[..] else { panic!("three events") };
    let server =
        Server::new([vec![delta], vec![delta, done], vec![delta, reason]].map(Answer::events));
    let ask = || CHAT.send(CHAT.model(&server).call("Total?"));
    assert_eq!(ask().await.unwrap_err().kind(), ErrorKind::CutStream);
    assert_eq!(ask().await.unwrap().text(), "4");
    assert_eq!(ask().await.unwrap().text(), "4");
}

#[tokio::test]
async fn an_overload_inside_a_stream_is_retried_only_while_unseen() {
    for wire in streams() {
        let overload = wire.overloaded().to_string();
        let late = events_through(wire, "Hel lo", "Hel").into_iter().chain([overload.clone()]);
        let server =
            Server::new([Answer::events([overload]), Answer::events(late), wire.text("Hello")]);
        let mut stream =
            wire.model(&server).retry(quick_retries()).call("Hi").stream().await.unwrap();

        let first = stream.next_event().await.unwrap().unwrap();
        assert!(matches!(first, Event::Text { text, .. } if text == "Hel "), "{wire:?}");
        let error = stream.next_event().await.unwrap().unwrap_err();
        assert_eq!(
            (error.kind(), error.status(), error.message()),
            (ErrorKind::Server, Some(200), "Overloaded")
        );
        assert!(stream.next_event().await.is_none());
        assert_eq!(server.requests().len(), 2, "{wire:?}");
    }
}

#[tokio::test]
async fn the_idle_timeout_is_on_each_gap_and_not_on_their_sum() {
    let text = "tick ".repeat(60);
    let stalled = Answer::events(events_through(CHAT, &text, "tick")).then(Ending::Stall);
    let server = Server::new([CHAT.text(&text).paced(Duration::from_millis(50)), stalled]);
    let model = CHAT.model(&server).idle_timeout(Duration::from_secs(2));
    assert_eq!(CHAT.send(model.call("Hi")).await.unwrap().text(), text);

    let error =
        CHAT.send(model.idle_timeout(Duration::from_millis(200)).call("Hi")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(error.message().contains("idle_timeout"), "{error}");
}

#[tokio::test]
async fn a_complete_stream_does_not_wait_for_the_socket_to_close() {
    // Gemini has no closing event: its stream ends with its body.
    for wire in streams().filter(|wire| wire.protocol != Protocol::Gemini) {
        let server = Server::new([wire.text("Hello").then(Ending::Stall)]);
        let call = wire.send(wire.model(&server).call("Hi"));
        let response = tokio::time::timeout(Duration::from_secs(60), call).await.unwrap();
        assert_eq!(response.unwrap().text(), "Hello", "{wire:?}");
    }
}

#[tokio::test]
async fn a_server_may_stream_unasked_or_not_stream_when_asked() {
    for wire in Wire::all() {
        let server = Server::new([Wire { stream: !wire.stream, ..wire }.text("Hello there")]);
        let response = wire.send(wire.model(&server).call("Hi")).await.unwrap();
        assert_eq!(response.text(), "Hello there", "{wire:?}");
    }
}
