//! Replies that are cut, late or garbled.

use std::time::Duration;

use haversack::{ErrorKind, Protocol};
use haversack_testkit::property::seeded;
use haversack_testkit::replies::{Call, Wire};
use haversack_testkit::server::{Answer, Ending};
use rand::RngExt as _;

use crate::trial::Trial;

const TEXT: &str = "Counting é🦀 twice more.";
const CALLS: [Call<'_>; 2] = [("a", "count", r#"{"why":"é"}"#), ("b", "count", r#"{"why":[1,2]}"#)];
const SHORT: Duration = Duration::from_millis(150);

/// Checks that `cut` is reported as cut, or else lacks nothing. Says which.
async fn is_reported(trial: &Trial, cut: Answer) -> bool {
    let sent = format!("{:?}: {}", trial.wire, String::from_utf8_lossy(&cut.body()));
    match trial.meet(cut).await {
        Ok(response) => {
            let calls = response.tool_calls().iter();
            let calls: Vec<_> = calls
                .map(|call| (call.provider_id(), call.name(), call.arguments().as_str()))
                .collect();
            assert_eq!((response.text(), &calls[..]), (TEXT, &CALLS[..]), "{sent}");
            false
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::CutStream, "{error} after {sent}");
            true
        }
    }
}

#[tokio::test]
async fn a_stream_cut_at_every_event() {
    for wire in Wire::all().filter(|wire| wire.stream) {
        let trial = Trial::begin(wire, |model| model).await;
        let events = wire.pieces(TEXT, &CALLS);
        for kept in 0..events.len() {
            let cut = Answer::events(&events[..kept]);
            assert!(is_reported(&trial, cut.clone().then(Ending::Drop)).await);
            // A finish reason has come by then, and some servers never send more.
            let lacks_only_done = events[kept] == "[DONE]";
            assert_eq!(is_reported(&trial, cut).await, !lacks_only_done, "{wire:?} at {kept}");
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn a_reply_cut_at_seeded_bytes() {
    let mut random = seeded(9);
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        let whole = wire.reply(TEXT, &CALLS);
        let len = whole.body().len();
        let seeded: Vec<usize> = (0..100).map(|_| random.random_range(0..len)).collect();
        for kept in (0..8).chain(len - 20..len).chain(seeded) {
            let ending = if random.random_bool(0.5) { Ending::Clean } else { Ending::Drop };
            let is_reported = is_reported(&trial, whole.clone().truncated(kept).then(ending)).await;
            assert!(is_reported || (wire.stream && kept >= len - 20), "{wire:?} at {kept}");
        }
        assert!(!is_reported(&trial, whole.in_pieces(1)).await);
        trial.recover().await;
    }
}

#[tokio::test]
async fn a_server_that_never_answers_or_stalls() {
    for wire in Wire::all() {
        let mut trial = Trial::begin(wire, |model| model.idle_timeout(SHORT)).await;
        let reply = wire.text(TEXT);
        let half = reply.clone().truncated(reply.body().len() / 2);
        for fault in [Answer::silence(), reply.truncated(0), half] {
            trial.fails(fault.then(Ending::Stall), ErrorKind::Timeout, "idle_timeout").await;
        }
        trial.model = wire.model(&trial.server).total_timeout(SHORT);
        trial.fails(Answer::silence(), ErrorKind::Timeout, "total_timeout").await;
        trial.recover().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out_with_nothing_set() {
    for wire in Wire::all() {
        let server = haversack_testkit::server::Server::new([Answer::silence()]);
        // The paused clock would leap past the connect timeout before the socket is ready.
        let model = wire.model(&server).connect_timeout(Duration::MAX);
        let error = wire.send(model.call("Hi")).await.unwrap_err();
        let expected = if wire.stream { "silent for 300s" } else { "not complete after 600s" };
        assert!(
            error.kind() == ErrorKind::Timeout && error.message().contains(expected),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_server_that_drips_for_ever() {
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model.total_timeout(SHORT)).await;
        for (start, drop) in [("", " "), ("{", " "), (": wait\n\n", ": wait\n\n")] {
            let drip = Answer::new(200, start).paced(SHORT / 30).then(Ending::Repeat(drop.into()));
            trial.fails(drip, ErrorKind::Timeout, "total_timeout").await;
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn a_server_that_hangs_up_or_speaks_another_language() {
    let page = "<!DOCTYPE html><style>p{}</style><h1>Sign in</h1>\n<p>to the Wi-Fi</p>";
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        trial.fails(Answer::hang_up(), ErrorKind::Connection, "gave no HTTP response").await;
        for (status, kind) in
            [(200, ErrorKind::Protocol), (403, ErrorKind::Auth), (502, ErrorKind::Server)]
        {
            trial
                .fails(Answer::new(status, page), kind, "from a proxy: Sign in to the Wi-Fi")
                .await;
        }
        for garbled in [
            Answer::json(r#"{"hello":"world"}"#),
            Answer::json(r#"{"choices":[{}],"candidates":[{}]}"#),
            Answer::json("{not json}"),
            Answer::new(200, b"\x7f\x45\x08\0\xff\xfe\0\0".to_vec()),
            Answer::events(["{not json}"]),
        ] {
            trial.fails(garbled, ErrorKind::Protocol, "check the base URL").await;
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn a_good_reply_with_deeply_nested_data_to_send_back() {
    for wire in Wire::all() {
        let (usual, odd) = match wire.protocol {
            Protocol::OpenAiChat => {
                (r#""type":"function""#, r#""type":"function","extra_content":"#)
            }
            Protocol::OpenAiResponses => (r#""type":"message""#, r#""type":"novel","data":"#),
            Protocol::Anthropic => (r#""type":"text""#, r#""type":"novel","data":"#),
            _ => (r#""text":"""#, r#""executableCode":"#),
        };
        let nested = |levels: usize| {
            let deep = format!(r#"{odd}{{"deep":{}{}}}"#, "[".repeat(levels), "]".repeat(levels));
            let pieces = wire.pieces("", &[("call_2", "count", "{}")]);
            let pieces: Vec<_> = pieces.iter().map(|piece| piece.replace(usual, &deep)).collect();
            if wire.stream { Answer::events(pieces) } else { Answer::json(&pieces[0]) }
        };
        let trial = Trial::begin(wire, |model| model).await;
        let kept = trial.meet(nested(100)).await.unwrap().messages().to_json();
        assert!(kept.contains(&"[".repeat(100)), "{wire:?}: {kept}");
        trial.fails(nested(20_000), ErrorKind::Protocol, "nested more than 120 levels").await;
        trial.recover().await;
    }
}

#[tokio::test]
async fn a_deeply_nested_body() {
    let deep = "[".repeat(20_000) + &"]".repeat(20_000);
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        let fields = ["choices", "output", "content", "candidates", "error", "type", "usage"];
        for body in fields.map(|field| format!(r#"{{"{field}":{deep}}}"#)).iter().chain([&deep]) {
            for fault in
                [Answer::json(body), Answer::events([body]), Answer::json(body).status(500)]
            {
                let error = trial.meet(fault).await.unwrap_err();
                let kinds = [ErrorKind::Protocol, ErrorKind::Server, ErrorKind::CutStream];
                assert!(kinds.contains(&error.kind()) && error.message().len() < 1000, "{error:?}");
            }
        }
        trial.recover().await;
    }
}
