//! Which failures are tried again, and when.

use std::time::{Duration, Instant};

use haversack::{ErrorKind, Model, Retry};
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::quick_retries;

#[tokio::test]
async fn by_default_there_are_two_retries_with_growing_waits() {
    let server = Server::new([Answer::new(503, "")]);
    let model = Model::new(Wire::CHAT.model_id()).base_url(server.url()).api_key(KEY);
    let start = Instant::now();
    assert_eq!(model.call("Hi").await.unwrap_err().kind(), ErrorKind::Server);
    assert_eq!(server.requests().len(), 3);
    assert!(start.elapsed() >= Duration::from_millis(375 + 750));
}

#[tokio::test]
async fn only_what_may_pass_is_retried() {
    let status = |status| Answer::new(status, "");
    let quota = Answer::json(json!({"error": {"code": "insufficient_quota"}})).status(429);
    let passing = [408, 409, 429, 500, 502, 529].map(status).into_iter().chain([
        Answer::hang_up(),
        Wire::CHAT.text("Hello").truncated(20),
        status(400).header("x-should-retry", "true"),
    ]);
    let lasting = [400, 401, 402, 404, 413].map(status).into_iter().chain([
        quota,
        Answer::new(200, "<html>Sign in</html>"),
        status(500).header("x-should-retry", "false"),
    ]);
    for (answer, is_retried) in passing.map(|a| (a, true)).chain(lasting.map(|a| (a, false))) {
        let server = Server::new([answer.clone(), Wire::CHAT.text("Hello")]);
        let result = Wire::CHAT.model(&server).retry(quick_retries()).call("Hi").await;
        assert_eq!(result.is_ok(), is_retried, "{answer:?}");
        assert_eq!(server.requests().len(), 1 + usize::from(is_retried), "{answer:?}");
    }
}

#[tokio::test]
async fn the_wait_that_a_provider_asks_for_replaces_the_backoff() {
    let limited = || Answer::new(429, "");
    let gemini = json!({"error": {"code": 429, "details": [{"retryDelay": "0.25s"}]}});
    let hour = Duration::from_secs(3600);
    for (answer, millis) in [
        (limited().header("retry-after", "0.2"), 200),
        (limited().header("retry-after-ms", "150").header("retry-after", "3600"), 150),
        (Answer::json(gemini).status(429), 250),
    ] {
        let server = Server::new([answer, Wire::CHAT.text("Hello")]);
        let model =
            Wire::CHAT.model(&server).retry(Retry::new().initial_delay(hour).max_delay(hour));
        let start = Instant::now();
        tokio::time::timeout(Duration::from_secs(60), model.call("Hi")).await.unwrap().unwrap();
        assert!(start.elapsed() >= Duration::from_millis(millis));
    }
}

#[tokio::test]
async fn a_retry_sends_the_same_request_and_runs_no_tool_again() {
    for wire in Wire::all() {
        let overloaded = Answer::json(wire.overloaded()).status(503);
        let server = Server::new([
            wire.reply("", &[COUNT]),
            overloaded,
            Answer::hang_up(),
            wire.text("One."),
        ]);
        let model = wire.model(&server).retry(quick_retries());
        let ctx = Counter::context();
        let response = wire.send(counting(&model, &ctx).run_tools()).await.unwrap();
        assert_eq!(
            (response.text(), response.steps(), ctx.deps.runs()),
            ("One.", 2, 1),
            "{wire:?}"
        );
        let requests = server.requests();
        assert_eq!(requests[1].body, requests[3].body);
    }
}

#[tokio::test]
async fn a_run_that_fails_can_go_on_from_its_errors_history() {
    for wire in Wire::all() {
        let server =
            Server::new([wire.reply("", &[COUNT]), Answer::new(500, ""), wire.text("One.")]);
        let model = wire.model(&server);
        let ctx = Counter::context();
        let error = wire.send(counting(&model, &ctx).run_tools()).await.unwrap_err();
        let again = counting(&model, &ctx).input(error.history().unwrap().clone()).run_tools();
        assert_eq!((wire.send(again).await.unwrap().text(), ctx.deps.runs()), ("One.", 1));
        let requests = server.requests();
        assert_eq!(requests[1].body, requests[2].body, "{wire:?}");
    }
}
