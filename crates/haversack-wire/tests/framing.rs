//! A stream means the same however it is spelt and wherever its bytes are cut.

use std::sync::{Arc, Mutex};

use haversack_testkit::property::samples;
use haversack_testkit::server::{Answer, Server};
use haversack_wire::{
    Chunk, History, HttpProvider, Message, Protocol, Request, Result, Retry, send,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

/// The texts of the deltas that reach the caller.
async fn deltas(server: &Server) -> Result<Vec<String>> {
    let provider = HttpProvider::new("mock", Protocol::OpenAiChat, server.url());
    let mut request = Request::new("model", History::from(vec![Message::user("Hi")]));
    request.stream = true;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = seen.clone();
    let sink = Arc::new(move |chunk| match chunk {
        Chunk::Text(text) => sink.lock().unwrap().push(text),
        other => panic!("only text was sent: {other:?}"),
    });
    let reply = send(&provider, &request, &Retry::none(), Some(sink)).await?;
    let seen = seen.lock().unwrap().clone();
    assert_eq!(reply.message.text().as_str(), seen.concat());
    Ok(seen)
}

const PIECES: &[&str] =
    &["a", "word", " ", "é", "🦀", "\n", "\r\n", "\"", "\\", "data: ", ":", "\"}}]}", "[DONE]"];
const NOISE: &[&str] =
    &["", "", ": ping\n", ":\n\n", "id: 7\n", "retry: 10\n", "event: message\n", "\n", "data:\n\n"];

prop_compose! {
    /// A delta's text, and one of the many ways to write it as an event.
    fn event(ending: &'static str)(
        pieces in vec(select(PIECES), 1..5),
        noise in select(NOISE),
        field in select(&["data: ", "data: ", "data:"][..]),
        is_pretty in prop::bool::weighted(0.25),
    ) -> (String, String) {
        let text = pieces.concat() + ending;
        let chunk = json!({"choices": [{"index": 0, "delta": {"content": text}}]});
        let json = if is_pretty { format!("{chunk:#}") } else { chunk.to_string() };
        let lines: String = json.lines().map(|line| format!("{field}{line}\n")).collect();
        (text, format!("{noise}{lines}\n"))
    }
}

prop_compose! {
    /// The texts of some deltas, and a stream of them.
    fn stream()(
        // Blanks at the very start wait for what follows, which may be `<think>`.
        first in event("a"),
        others in vec(event(""), 0..8),
        start in select(&["", "\u{feff}", "\n"][..]),
        last_ends in 0..3_usize,
        line_end in select(&["\n", "\r\n", "\r"][..]),
    ) -> (Vec<String>, Vec<u8>) {
        let (texts, events): (Vec<_>, String) = std::iter::once(first).chain(others).unzip();
        let stream = format!("{start}{events}data: [DONE]{}", "\n".repeat(last_ends));
        (texts, stream.replace('\n', line_end).into_bytes())
    }
}

#[tokio::test]
async fn any_spelling_in_any_pieces_gives_the_same_deltas() {
    let cases = samples(400, (stream(), prop_oneof![1..9_usize, 1..401_usize]));
    let answers =
        cases.iter().map(|((_, bytes), size)| Answer::sse(bytes.clone()).in_pieces(*size));
    let server = Server::new(answers);
    for ((texts, bytes), size) in &cases {
        let seen = deltas(&server).await.unwrap();
        assert_eq!(&seen, texts, "{} in pieces of {size}", bytes.escape_ascii());
    }
}

#[tokio::test]
async fn a_damaged_stream_gives_an_answer_or_an_error_and_the_same_in_any_pieces() {
    let damage = vec((any::<Index>(), select(&b"\n\r:\"\\{}\0\xff\xc3 "[..])), 1..4);
    let damaged = (stream(), damage).prop_map(|((_, mut bytes), damage)| {
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes
    });
    let cases = samples(300, (damaged, 1..10_usize));
    let server = Server::new(cases.iter().flat_map(|(bytes, size)| {
        [Answer::sse(bytes.clone()), Answer::sse(bytes.clone()).in_pieces(*size)]
    }));
    for (bytes, size) in &cases {
        let whole = deltas(&server).await.map_err(|error| error.kind());
        let cut = deltas(&server).await.map_err(|error| error.kind());
        assert_eq!(cut, whole, "{} in pieces of {size}", bytes.escape_ascii());
    }
}

#[tokio::test]
async fn an_event_that_only_looks_like_the_last_is_read_in_full() {
    let event = |content: &str| format!(r#"{{"choices":[{{"delta":{{"content":"{content}"}}}}]}}"#);
    let events = [
        event("a"),
        event(r#"b","role":"assistant"#),
        event(r"\u00e9\n"),
        event(""),
        "[DONE]".into(),
    ];
    let server = Server::new([Answer::events(events)]);
    assert_eq!(deltas(&server).await.unwrap(), ["a", "b", "é\n"]);
}

#[tokio::test]
async fn byte_order_marks_among_leading_blanks_are_skipped_in_any_pieces() {
    let stream =
        "\n\u{feff}\u{feff}data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\ndata: [DONE]";
    for size in [1, 4, 1000] {
        let server = Server::new([Answer::sse(stream).in_pieces(size)]);
        assert_eq!(deltas(&server).await.unwrap(), ["a"], "pieces of {size}");
    }
}
