//! Each limit at its default, in a process with a cap on memory and time.
//!
//! The servers stay outside that process, so only what the library holds counts.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use haversack::{
    Connection, Context, Embedder, EmbeddingModel, Model, Protocol, Retry, ToolError, tool, tools,
};
use haversack_testkit::child::Child;
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Ending, Server};
use serde_json::{Value, json};

use crate::calls::{floods, takes};
use crate::compressed::compressed;
use crate::hoards::hoards;
use crate::limits::{endless, text_delta};
use crate::trial::Trial;

const MIB: usize = 1 << 20;
const CAP_MIB: usize = 256;
const CHAT_STREAM: Wire = Wire { stream: true, ..Wire::CHAT };
const REPLY: &str = "the size of the reply is over the limit of 67108864";

fn streams() -> impl Iterator<Item = Wire> {
    Wire::all().filter(|wire| wire.stream)
}

/// A child that runs `function` with a model of the server that [`ask`] sets up.
fn client(function: impl AsyncFnOnce(Wire, Model) -> String) -> Child {
    Child::capped(CAP_MIB, async |input| {
        let (name, url) = input.split_once('@').unwrap();
        let wire = Wire::all().find(|wire| format!("{wire:?}") == name).unwrap();
        function(wire, Model::new(wire.model_id()).base_url(url).retry(Retry::none())).await
    })
}

fn ask(child: &Child, wire: Wire, answers: impl IntoIterator<Item = Answer>) -> (String, Server) {
    let server = Server::new(answers);
    (child.run(&format!("{wire:?}@{}", server.url()), &[]), server)
}

/// Gives the error of a request in the middle of a conversation, which then goes on.
async fn meet_fault(wire: Wire, model: Model) -> String {
    let trial = Trial::begin(wire, |_| model).await;
    let error = trial.go_on().await.unwrap_err();
    assert_eq!(error.history().unwrap().last().unwrap().results().count(), 1);
    trial.recover().await;
    format!("{:?}: {}", error.kind(), error.message())
}

#[track_caller]
fn fails(child: &Child, wire: Wire, fault: Answer, kind: &str, cause: &str) {
    let (error, _) = ask(child, wire, [fault]);
    assert!(error.starts_with(kind) && error.contains(cause), "{wire:?}: {error}");
}

#[track_caller]
fn exceeds(child: &Child, wire: Wire, fault: Answer, cause: &str) {
    fails(child, wire, fault, "LimitExceeded", cause);
}

#[test]
fn an_endless_line_and_a_million_objects() {
    let child = client(meet_fault);
    // Well within the limits as text, and up to a gigabyte once parsed.
    let crumbs = "{},".repeat(1_000_000);
    for (index, wire) in Wire::all().enumerate() {
        let (frame, limit) = if wire.stream { ("data: ", "event_bytes") } else { ("", REPLY) };
        exceeds(&child, wire, endless(&format!("{frame}{{\"text\":\""), "x"), limit);
        for field in [["choices", "output", "content", "candidates"][index / 2], "error"] {
            let body = format!("{frame}{{\"{field}\":[{crumbs}{{}}]}}\n\n");
            exceeds(&child, wire, Answer::new(200, body), "once parsed");
        }
    }
}

#[test]
fn a_reply_within_the_limit_that_would_be_copied_or_swell() {
    let child = client(meet_fault);
    let filled = |start: &str, byte: u8, end: &str| {
        Answer::new(200, [start.as_bytes(), &vec![byte; 63 * MIB], end.as_bytes()].concat())
    };
    // Each of these bytes becomes the three of U+FFFD.
    exceeds(&child, Wire::CHAT, filled(r#"{"id":""#, 0xFF, r#""}"#), REPLY);
    let error = filled(r#"{"error":{"message":"Too busy. "#, b'x', r#""}}"#);
    fails(&child, Wire::CHAT, error, "Server", "Too busy.");
    fails(&child, Wire::CHAT, filled(r#"{"choices":""#, b'x', r#""}"#), "Protocol", "invalid type");
}

#[test]
fn a_small_body_that_inflates_without_end() {
    let child = client(meet_fault);
    let bomb = |start: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        let mut flushed = |bytes: &[u8]| {
            encoder.write_all(bytes).and_then(|()| encoder.flush()).unwrap();
            std::mem::take(encoder.get_mut())
        };
        let start = flushed(&[start.as_bytes(), &vec![b'x'; MIB]].concat());
        // It refers only to earlier x's, so it can be sent again and again.
        let more = flushed(&vec![b'x'; MIB]);
        assert!(more.len() < MIB / 500);
        Answer::new(200, start).header("content-encoding", "gzip").then(Ending::Repeat(more))
    };
    exceeds(&child, Wire::CHAT, bomb(r#"{"id":""#), REPLY);
    exceeds(&child, CHAT_STREAM, bomb("data: "), "event_bytes");
    fails(&child, Wire::CHAT, bomb("Busy ").status(503), "Server", "Busy");
    let whole = [br#"{"id":""#, &vec![b'x'; 65 * MIB][..], br#""}"#].concat();
    exceeds(&child, Wire::CHAT, compressed("br", &whole), REPLY);
}

#[test]
fn endless_text_and_comments() {
    let child = client(meet_fault);
    let word = "x".repeat(60_000);
    for wire in streams() {
        exceeds(&child, wire, endless("", &text_delta(wire, &word)), REPLY);
    }
    exceeds(&child, CHAT_STREAM, endless("", &format!(": {word}\n\n")), REPLY);
}

#[test]
fn endless_parts() {
    let child = client(meet_fault);
    let parts = vec![[json!({"text": "a"}), json!({"text": "b", "thought": true})]; 500].concat();
    let event = json!({"candidates": [{"content": {"parts": parts}}]});
    let wire = Wire { protocol: Protocol::Gemini, stream: true };
    exceeds(&child, wire, endless("", &format!("data: {event}\n\n")), REPLY);
}

#[test]
fn hoards_beside_the_reply() {
    let child = client(meet_fault);
    let short = "x".repeat(100);
    let long = "x".repeat(60_000);
    for wire in streams() {
        // Those without text to lengthen would take up to a million events.
        for hoard in hoards(wire.protocol).iter().filter(|it| it(1).to_string().contains(&short)) {
            let events = (0..1200).map(|n| hoard(n).to_string().replace(&short, &long));
            exceeds(&child, wire, Answer::events(events), REPLY);
        }
    }
}

#[test]
fn millions_of_citations_in_blocks_that_never_close() {
    let child = client(meet_fault);
    let block = json!({"type": "text", "citations": vec![json!([]); 50_000]}).to_string();
    let start =
        |n| format!(r#"{{"type":"content_block_start","index":{n},"content_block":{block}}}"#);
    let wire = Wire { protocol: Protocol::Anthropic, stream: true };
    // The limit is slow to reach. These are enough to pass the cap if each is kept by itself.
    fails(&child, wire, Answer::events((0..90).map(start)), "CutStream", "before it was complete");
}

#[test]
fn endless_arguments_and_calls() {
    let child = client(meet_fault);
    let call = |function| {
        let delta = json!({"tool_calls": [{"index": 0, "function": function}]});
        format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]}))
    };
    let start = call(json!({"name": "count"}));
    let more = json!({"arguments": "x".repeat(60_000)});
    exceeds(&child, CHAT_STREAM, endless(&start, &call(more)), "Limits::argument_bytes");
    let another = call(json!({"name": "count", "arguments": "{}"}));
    exceeds(&child, CHAT_STREAM, endless("", &another), "Limits::tool_calls");

    let ids: Vec<String> = (0..5000).map(|n| format!("call_{n}")).collect();
    let calls: Vec<_> = ids.iter().map(|id| (id.as_str(), "count", "{}")).collect();
    exceeds(&child, Wire::CHAT, Wire::CHAT.reply("", &calls), "Limits::tool_calls");
}

#[test]
fn calls_whose_arguments_fit_one_by_one_but_not_together() {
    let child = client(meet_fault);
    let arguments = format!(r#"{{"list":[{}0]}}"#, "[0],".repeat(200_000));
    let reply = Wire::CHAT.reply("", &[("a", "count", arguments.as_str()); 8]);
    exceeds(&child, Wire::CHAT, reply, "all calls' arguments once parsed");
}

/// Complain a lot.
#[tool]
fn grumbles(bytes: usize) -> Result<(), String> {
    Err("x".repeat(bytes))
}

/// Save a file, and say how that went.
#[tool]
async fn saves(ctx: Context, bytes: usize) -> Result<String, ToolError> {
    let saved = ctx.artifacts().save("file", "text/plain", vec![b'x'; bytes]).await;
    let outcome = saved.map_or_else(|error| format!("{error:?}"), |_| "Saved".into());
    Ok(format!("{outcome}, {} kept", ctx.artifacts().list().await?.len()))
}

/// Gives the history of a run.
async fn run_tools(wire: Wire, model: Model) -> String {
    let ctx = Context::new(());
    let tools = tools![floods, grumbles, saves, takes];
    let response = wire.send(model.context_call(&ctx, "Go.").tools(tools).run_tools()).await;
    let response = response.unwrap();
    assert_eq!(response.text(), "Noted.");
    response.messages().to_json()
}

/// The history and the last request of a run with this one call.
fn after_call(child: &Child, wire: Wire, tool: &str, arguments: &str) -> [String; 2] {
    let replies = [wire.reply("", &[("a", tool, arguments)]), wire.text("Noted.")];
    let (history, server) = ask(child, wire, replies);
    [history, server.requests().remove(1).body]
}

#[test]
fn a_result_or_an_error_of_100_mb_is_neither_sent_nor_kept() {
    let child = client(run_tools);
    for (wire, tool) in Wire::all().zip(["floods", "grumbles", "grumbles", "floods"].repeat(2)) {
        for text in after_call(&child, wire, tool, r#"{"bytes":100000000}"#) {
            assert!(text.len() < 3000 && text.contains("over the limit of 16777216"), "{wire:?}");
        }
    }
}

#[test]
fn an_artifact_at_its_limit_and_over_it() {
    let child = client(run_tools);
    let save = |bytes| after_call(&child, Wire::CHAT, "saves", &format!(r#"{{"bytes":{bytes}}}"#));
    let [at, _] = save(64 * MIB);
    let [over, _] = save(64 * MIB + 1);
    assert!(at.contains("Saved, 1 kept"), "{at}");
    for words in ["LimitExceeded", "Limits::artifact_bytes", "0 kept"] {
        assert!(over.contains(words), "{over}");
    }
}

/// JSON of 4 MB that is too deep, and that is too wide, each with the words that refuse it.
fn unwieldy(field: &str) -> [(String, &'static str); 2] {
    let deep = "[".repeat(2_000_000) + &"]".repeat(2_000_000);
    let wide = format!("[{}0]", "[0],".repeat(1_000_000));
    [(deep, "nested more than 64 levels"), (wide, "too many values")]
        .map(|(json, cause)| (format!(r#"{{"{field}":{json}}}"#), cause))
}

#[test]
fn arguments_too_deep_or_too_wide() {
    let child = client(run_tools);
    for (arguments, cause) in unwieldy("anything") {
        for text in after_call(&child, Wire::CHAT, "takes", &arguments) {
            assert!(text.contains(cause), "{cause}");
        }
    }
}

/// Gives the error of a typed answer, which is watched as it grows.
async fn parse_answer(_: Wire, model: Model) -> String {
    let mut stream = model.call("Go.").format::<Vec<Value>>().stream().await.unwrap();
    while let Some(partial) = stream.next_partial().await {
        partial.unwrap();
    }
    let error = stream.finish().await.unwrap().parse().unwrap_err();
    format!("{:?}: {}", error.kind(), error.message())
}

#[test]
fn a_typed_answer_too_deep_or_too_wide() {
    let child = client(parse_answer);
    for (answer, cause) in unwieldy("value") {
        fails(&child, CHAT_STREAM, CHAT_STREAM.text(&answer), "InvalidOutput", cause);
    }
}

#[test]
fn a_typed_answer_in_millions_of_pieces() {
    let child = client(async |wire, model| {
        let response = wire.send(model.call("Go.").format::<Vec<u8>>()).await.unwrap();
        format!("{:?}", response.parse().map_err(|error| error.kind()))
    });
    let stray = "[]".repeat(2_200_000);
    let answer = Wire::CHAT.text(&format!("{stray}[1,2]{stray}"));
    assert_eq!(ask(&child, Wire::CHAT, [answer]).0, "Err(InvalidOutput)");
}

#[test]
fn endless_or_countless_embeddings() {
    let child = Child::capped(CAP_MIB, async |url| {
        let model = EmbeddingModel::new("openai/e")
            .connection(Connection::new().base_url(url).api_key(KEY));
        let error = model.embed(&["tea"]).await.unwrap_err();
        format!("{:?}: {}", error.kind(), error.message())
    });
    let items = format!(r#"{{"data":[{}{{}}]}}"#, r#"{"values":0},"#.repeat(5_000_000));
    let pairs = format!(r#"{{"data":[{}[0,0]]}}"#, "[0,0],".repeat(5_000_000));
    for (fault, cause) in [
        (endless(r#"{"data":[{"embedding":["#, "0,"), REPLY),
        (Answer::new(200, items), "once parsed"),
        (Answer::new(200, pairs), "once parsed"),
    ] {
        let server = Server::new([fault]);
        let error = child.run(&server.url(), &[]);
        assert!(error.starts_with("LimitExceeded") && error.contains(cause), "{error}");
    }
}
