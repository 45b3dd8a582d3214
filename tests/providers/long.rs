//! Plain calls that may take long.

use std::time::Duration;

use haversack::{ErrorKind, Limits, Model, Protocol, Thinking};
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Ending, Received, Server};
use serde_json::json;

use crate::{model_at, quick_retries};

fn is_stream(request: &Received) -> bool {
    request.json()["stream"] == true || request.path.contains(":streamGenerateContent")
}

fn streams() -> impl Iterator<Item = Wire> {
    Wire::all().filter(|wire| wire.stream)
}

fn long(wire: Wire, server: &Server) -> Model {
    wire.model(server).max_tokens(30_000).retry(quick_retries())
}

#[tokio::test]
async fn a_long_call_is_streamed_and_gives_what_a_plain_one_does() {
    for wire in streams() {
        let server = Server::with(move |request, index| {
            let wire = Wire { stream: is_stream(request), ..wire };
            if index % 2 == 0 { wire.reply("I count.", &[COUNT]) } else { wire.text("It is one.") }
        });
        let mut limits = Limits::default();
        limits.event_bytes = 10;
        let mut seen = Vec::new();
        for model in [wire.model(&server), long(wire, &server).limits(limits)] {
            let response = counting(&model, &Counter::context()).run_tools().await.unwrap();
            let texts = Vec::from_iter(response.messages().iter().map(|it| it.text().to_string()));
            seen.push((texts, response.finish_reason().cloned(), response.steps()));
        }
        assert_eq!(seen[0], seen[1], "{wire:?}");
        assert!(server.requests().iter().map(is_stream).eq([false, false, true, true]), "{wire:?}");
    }
}

#[tokio::test]
async fn which_calls_are_long() {
    let server = Server::new([Answer::new(418, "")]);
    let at = |id| model_at(id, &server);
    for (model, is_long) in [
        (at("anthropic/claude-haiku-4-5"), false),
        (at("anthropic/claude-haiku-4-5").thinking(Thinking::Low), true),
        (at("anthropic/claude-opus-5-5"), true),
        (at("anthropic/claude-opus-5-5").max_tokens(21_333), false),
        (at("openai/gpt-6-luna"), false),
        (at("openai/gpt-6-luna").thinking(Thinking::Max), true),
        (at("openai/gpt-6-luna").thinking(Thinking::Max).max_tokens(500), false),
        (at("openai/gpt-5.2-pro"), true),
        (at("google/gemini-3.5-flash"), false),
        (at("google/gemini-3.5-flash").thinking(Thinking::High), true),
        (at("google/gemini-4-neon"), true),
        (at("google/gemini-4-carbon"), true),
        (at("groq/m").max_tokens(30_000), true),
    ] {
        model.call("Hi").await.unwrap_err();
        assert_eq!(is_stream(&server.requests().pop().unwrap()), is_long, "{model}");
    }
    // Groq does not stream under a schema.
    at("groq/m").max_tokens(30_000).call("Hi").format::<Vec<String>>().await.unwrap_err();
    assert!(!is_stream(&server.requests().pop().unwrap()));
}

#[tokio::test]
async fn a_long_call_that_is_cut_is_asked_for_again_and_no_text_comes_twice() {
    for wire in streams() {
        let pieces = wire.pieces("Hello there", &[]);
        let cut = Answer::events(&pieces[..pieces.len() - 2]).then(Ending::Drop);
        let server = Server::new([cut, wire.text("Hello there")]);
        assert_eq!(long(wire, &server).call("Hi").await.unwrap().text(), "Hello there");
        assert_eq!(server.requests().len(), 2, "{wire:?}");
    }
}

#[tokio::test]
async fn a_long_call_is_never_generated_three_times() {
    for wire in streams() {
        let pieces = wire.pieces("Hello there", &[]);
        let cut = Answer::events(&pieces[..pieces.len() - 2]).then(Ending::Drop);
        // An overload that comes before any output costs nothing, and does not count.
        let server = Server::new([Answer::events([wire.overloaded()]), cut]);
        let model = long(wire, &server).retry(quick_retries().max_retries(9));
        assert_eq!(model.call("Hi").await.unwrap_err().kind(), ErrorKind::CutStream);
        assert_eq!(server.requests().len(), 3, "{wire:?}");
    }
}

#[tokio::test]
async fn a_server_that_will_not_stream_is_asked_plainly() {
    let wire = Wire { protocol: Protocol::OpenAiResponses, stream: false };
    for (message, requests) in
        [("Your organization must be verified to stream this model.", 2), ("Upstream said no.", 1)]
    {
        let refusal = Answer::json(json!({"error": {"message": message}})).status(400);
        let server = Server::new([refusal, wire.text("Hello")]);
        assert_eq!(long(wire, &server).call("Hi").await.is_ok(), requests == 2);
        assert!(
            server.requests().iter().map(is_stream).eq([true, false].into_iter().take(requests))
        );
    }
}

#[tokio::test]
async fn a_total_timeout_is_not_tried_again() {
    let begun = Answer::sse(": wait\n\n").header("x-should-retry", "true").then(Ending::Stall);
    for wire in Wire::all() {
        for answer in [Answer::silence(), begun.clone()] {
            let server = Server::new([answer, wire.text("Paid for twice.")]);
            let model = wire.model(&server).retry(quick_retries());
            let call = model.total_timeout(Duration::from_millis(100)).call("Hi");
            let error = wire.send(call).await.unwrap_err();
            assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::Timeout, false));
            assert!(server.requests().len() <= 1, "{wire:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nor_is_a_long_call_that_thinks_in_silence() {
    let server = Server::new([Answer::silence()]);
    // The paused clock would leap past the connect timeout before the socket is ready.
    let model = long(Wire::CHAT, &server).connect_timeout(Duration::MAX);
    let error = model.call("Hi").await.unwrap_err();
    assert!(error.message().contains("silent for 600s") && !error.is_retryable(), "{error}");
}
