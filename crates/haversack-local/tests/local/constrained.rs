//! A model with random weights knows no JSON, so whatever is valid here is so by construction.

use crate::tiny::{Family, Tiny};
use crate::{send, tool};
use haversack_wire::{ErrorKind, FinishReason, OutputSpec, Params, Schema, ToolChoice, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Loan {
    #[schemars(length(min = 1, max = 6))]
    title: String,
    #[schemars(range(min = 1, max = 28))]
    days: u8,
    #[expect(dead_code, reason = "parsing it is the check")]
    card: Option<u32>,
    #[schemars(length(max = 2))]
    copies: Vec<Medium>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "parsing it is the check")]
enum Medium {
    Paper,
    Audio { discs: u8 },
}

fn check_loan(json: &str) {
    let loan: Loan = serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"));
    let fits = (1..=6).contains(&loan.title.chars().count()) && (1..=28).contains(&loan.days);
    assert!(fits && loan.copies.len() <= 2, "{json}");
}

fn hot(seed: i64) -> Params {
    Params::new().temperature(3.0).seed(seed)
}

#[tokio::test]
async fn typed_output_fits_its_schema() {
    for family in Family::ALL {
        let tiny = Tiny::random_of(family);
        let mut request = tiny.request("Hi");
        request.output = Some(OutputSpec::new("loan", Schema::of::<Loan>()));
        for seed in 0..8 {
            request.params = hot(seed);
            let reply = send(&tiny.local, &request).await.unwrap();
            assert_eq!(reply.finish_reason, FinishReason::Stop);
            check_loan(&reply.message.text());
        }
        request.output = Some(OutputSpec::new("small", Schema::of::<i8>()));
        send(&tiny.local, &request).await.unwrap().message.text().parse::<i8>().unwrap();
    }
}

#[tokio::test]
async fn tool_arguments_fit_the_schema_of_the_tool_that_is_named() {
    for family in Family::ALL {
        let tiny = Tiny::random_of(family);
        let mut request = tiny.request("Hi");
        let lend = ToolSpec::new("lend", "", Schema::of::<Loan>());
        request.tools = [lend, ToolSpec::new("close", "", Schema::empty())].into();
        let mut called = std::collections::BTreeSet::new();
        for seed in 0..8 {
            request.params = hot(seed).tool_choice(ToolChoice::Required).parallel_tool_calls(false);
            let reply = send(&tiny.local, &request).await.unwrap();
            let [call] = reply.message.tool_calls().collect::<Vec<_>>()[..] else {
                panic!("{reply:?}")
            };
            match call.name() {
                "lend" => check_loan(call.arguments()),
                name => assert_eq!((name, call.arguments().as_str()), ("close", "{}")),
            }
            called.insert(call.name().to_owned());

            request.params.tool_choice = Some(ToolChoice::Tool("close".into()));
            let reply = send(&tiny.local, &request).await.unwrap();
            assert_eq!(
                reply.message.tool_calls().map(|call| call.name()).collect::<Vec<_>>(),
                ["close"]
            );
        }
        assert_eq!(called.len(), 2);
    }
}

#[tokio::test]
async fn arguments_that_are_no_object_are_written_in_their_wrapper() {
    let tiny = Tiny::random();
    let schema = Schema::of::<Medium>();
    let mut request = tiny.request("Hi");
    request.tools = [ToolSpec::new("choose", "", schema.clone())].into();
    request.params = hot(0).tool_choice(ToolChoice::Required).parallel_tool_calls(false);
    let reply = send(&tiny.local, &request).await.unwrap();
    let call = reply.message.tool_calls().next().unwrap();
    schema.read(call.arguments(), &request.limits).unwrap();
}

#[tokio::test]
async fn a_typed_answer_may_quote_the_marker_of_calls() {
    let tiny = Tiny::scripted(&[b"\"<tool_call>[", b"]\""]);
    let mut request = tiny.request("Hi");
    request.tools = [ToolSpec::new("close", "", Schema::empty())].into();
    request.output = Some(OutputSpec::new("text", Schema::of::<String>()));
    assert_eq!(send(&tiny.local, &request).await.unwrap().message.text(), r#""<tool_call>[]""#);
}

#[tokio::test]
async fn a_string_may_spell_any_character_by_its_number() {
    let tiny = Tiny::scripted(&[br#""caf\u00"#, br"e9 \ud83d", br#"\udcda""#]);
    let mut request = tiny.request("Hi");
    request.output = Some(OutputSpec::new("text", Schema::of::<String>()));
    let text = send(&tiny.local, &request).await.unwrap().message.text();
    assert_eq!(serde_json::from_str::<String>(&text).unwrap(), "café 📚");
}

#[tokio::test]
async fn a_keyword_beyond_any_grammar_is_refused_only_for_a_strict_tool() {
    let tiny = Tiny::random();
    let set =
        json!({"type": "array", "uniqueItems": true, "items": {"type": "boolean"}, "maxItems": 1});
    let spec = tool("mark", json!({"type": "object", "properties": {"set": set}}));
    let mut request = tiny.request("Hi");
    request.params = Params::new().tool_choice(ToolChoice::Required).parallel_tool_calls(false);
    request.tools = [spec.clone().with_strict(true)].into();
    let error = send(&tiny.local, &request).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.message().contains("uniqueItems"),
        "{error}"
    );

    request.tools = [spec].into();
    assert_eq!(send(&tiny.local, &request).await.unwrap().message.tool_calls().count(), 1);
}
