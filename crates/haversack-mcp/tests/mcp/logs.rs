//! A key in a server's URL reaches the server, and no log or error.

use std::fmt::Write;
use std::sync::Mutex;

use haversack_mcp::Client;
use haversack_testkit::child::Child;
use haversack_testkit::server::{Answer, Ending, Received, Server};
use serde_json::json;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::foreign::{error, handshake, result, tool};
use crate::{run, soon, toolkit};

const PATH: &str = "/s/secret-path/mcp?profile=secret%2Dquery&secret-bare";
const LOGIN: &str = "secret-user:secret-password";
const LOGIN_SENT: &str = "c2VjcmV0LXVzZXI6c2VjcmV0LXBhc3N3b3Jk";

static WRITTEN: Mutex<String> = Mutex::new(String::new());

fn note(what: impl std::fmt::Debug) {
    writeln!(WRITTEN.lock().unwrap(), "{what:?}").unwrap();
}

/// Notes every span, event and record, at every level.
struct Everything;

impl Subscriber for Everything {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        note(span.values());
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        note(values);
    }

    fn event(&self, event: &Event<'_>) {
        note(event);
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

impl log::Log for Everything {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        note(record);
    }

    fn flush(&self) {}
}

#[tokio::main]
async fn converse(url: &str) -> String {
    tracing::subscriber::set_global_default(Everything).unwrap();
    log::set_logger(&Everything).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    let connector = Client::http(url);
    note(&connector);
    let connected = soon(connector).await;
    note(&connected);
    if let Ok(client) = connected {
        let output = run(&toolkit(&client).await, "t", json!({})).await;
        note((&output, output.error().and_then(|error| error.source())));
        client.close().await;
    }
    WRITTEN.lock().unwrap().clone()
}

/// Each way to fail, quoting the address wherever a server could.
fn faults() -> [fn(&Received) -> Answer; 7] {
    [
        |_| Answer::hang_up(),
        // An id invites the client to pick the stream up again.
        |it| match &*it.method {
            "POST" => Answer::sse("id: 1\ndata:\n\n").then(Ending::Drop),
            _ => Answer::hang_up(),
        },
        |it| Answer::new(400, format!("Cannot {} {}", it.method, it.path)),
        |_| Answer::new(403, "neither secret-query nor secret-path nor secret-password is known"),
        |it| {
            Answer::new(401, "").header("www-authenticate", &format!("Bearer resource={}", it.path))
        },
        |it| Answer::json(format!("{{{}", it.path)),
        |it| {
            let mut refusal =
                error(&serde_json::from_str(&it.body).unwrap_or_default(), -32603, &it.path);
            refusal["error"]["data"] = json!({"path": it.path});
            Answer::json(refusal)
        },
    ]
}

#[test]
fn no_failure_at_any_stage_shows_the_url() {
    let child = Child::of(converse);
    for (number, fault) in faults().into_iter().enumerate() {
        for fails_at_once in [true, false] {
            let server = Server::with(move |received, _| {
                if fails_at_once
                    || received.method != "POST"
                    || received.body.contains("tools/call")
                {
                    return fault(received);
                }
                handshake(received, |request| result(request, json!({"tools": [tool("t")]})))
            });
            let url = server.url().replace("//", &format!("//{LOGIN}@")) + PATH;
            let written = child.run(&url, &[]);

            let is_leak = |line: &&str| line.contains("secret") || line.contains(LOGIN_SENT);
            assert_eq!(Vec::from_iter(written.lines().filter(is_leak)), [""; 0], "fault {number}");
            assert!(written.contains("reqwest::connect"), "records are captured");
            assert!(fails_at_once || written.contains("rmcp::"), "events are captured");
            assert!(written.contains("the MCP server"), "{written}");
            let requests = server.requests();
            assert_eq!(requests.iter().any(|it| it.method == "DELETE"), !fails_at_once);
            for request in requests {
                assert_eq!(request.path, PATH);
                assert_eq!(request.header("authorization"), Some(&*format!("Basic {LOGIN_SENT}")));
            }
        }
    }
}
