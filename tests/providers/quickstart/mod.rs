//! The first program that a user meets.

use haversack::Protocol;
use haversack_testkit::child::Child;
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::Server;
use serde_json::json;

use crate::environment::assert_loopback;

// A file that begins with `//!` cannot be included, so this is the example without its heading.
include!("program.rs");

#[test]
fn the_example_runs_on_responses() {
    let child = Child::of(|_| {
        assert_loopback("openai");
        main().unwrap();
        String::new()
    });
    let example = include_str!("../../../examples/quickstart.rs");
    assert!(example.ends_with(include_str!("program.rs")), "copy the example to program.rs");

    let wire = Wire { protocol: Protocol::OpenAiResponses, stream: false };
    let server = Server::new([
        wire.reply("", &[("call_1", "get_author", r#"{"title":"Dune"}"#)]),
        wire.text("Dune is by Frank Herbert."),
    ]);
    let url = server.url() + "/v1";
    let printed = child.run("", &[("OPENAI_BASE_URL", &url), ("OPENAI_API_KEY", KEY)]);
    assert_eq!(printed, "Dune is by Frank Herbert.\n");

    let [first, second] = &server.requests()[..] else { panic!("two requests") };
    assert_eq!((&*first.method, &*first.path), ("POST", "/v1/responses"));
    let body = first.json();
    assert_eq!(body["model"], "gpt-6-luna");
    assert_eq!(body["tools"][0]["description"], "Get the author of a book.");
    assert_eq!(body["tools"][0]["parameters"]["properties"], json!({"title": {"type": "string"}}));
    assert!(!first.body.contains("Herbert"), "the deps reached the provider");
    assert_eq!(
        second.json()["input"].as_array().unwrap().last().unwrap(),
        &json!({"type": "function_call_output", "call_id": "call_1", "output": "Frank Herbert"})
    );
}
