//! What belongs to a reply's text, and what only came with it.

use haversack::{ErrorKind, Event, Format, OutputMode, Protocol};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::{
    ANSWER, answering, calling, completion, function_call, output_message, reasoning, response,
};
use crate::streamer::{self, with};
use crate::vendor::{
    DEEPSEEK, GPT, GPT_CHAT, ROUTER, THINKERS, Vendor, events_of, protocol_of, tide,
};

/// The text and the thoughts in `events`.
fn heard(events: &[Event]) -> (String, String) {
    let mut heard = (String::new(), String::new());
    for event in events {
        match event {
            Event::Text { text, .. } => heard.0.push_str(text),
            Event::Thought { text, .. } => heard.1.push_str(text),
            _ => {}
        }
    }
    heard
}

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

/// Writes `‹` and `›` as the halves of 😀, and `«` as the first half of 🌊, whose second is `»`.
fn with_halves(json: &Value) -> String {
    let halves = [('‹', r"\ud83d"), ('›', r"\ude00"), ('«', r"\uD83C"), ('»', r"\uDF0A")];
    halves.iter().fold(json.to_string(), |json, (mark, half)| json.replace(*mark, half))
}

#[tokio::test]
async fn a_character_that_is_cut_between_deltas_is_whole_in_text_thoughts_and_arguments() {
    for id in THINKERS.into_iter().chain([DEEPSEEK]) {
        // Of nine in a row, at least one is cut by pieces of eight.
        let smile = |text: &str| format!("{}{text}", "‹›.".repeat(9));
        let reply = ["Two ports", "I shall", "Brest"]
            .iter()
            .fold(calling(id).to_string(), |reply, word| reply.replace(word, &smile(word)));
        let reply: Value = serde_json::from_str(&reply).unwrap();
        let events: Vec<_> =
            streamer::events(protocol_of(id), &reply).iter().map(with_halves).collect();
        assert!(events.iter().any(|event| event.contains(r#"\ud83d""#)), "{id}");

        let (events, streamed) = events_of(Vendor::streaming(id, events).question()).await;
        let (text, thoughts) = heard(&events);
        let smiles = "😀.".repeat(9);
        assert!(text.starts_with(&smiles) && thoughts.starts_with(&smiles), "{id}: {text}");
        assert_eq!((streamed.text(), streamed.thoughts().as_str()), (&*text, &*thoughts));
        let arguments: Value = serde_json::from_str(streamed.tool_calls()[0].arguments()).unwrap();
        assert_eq!(arguments["port"], smiles + "Brest", "{id}");
    }
}

#[tokio::test]
async fn the_halves_of_calls_that_are_written_at_once_are_kept_apart() {
    let piece = |index: u8, name: Option<&str>, arguments: &str| {
        chunk(
            json!({"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}}]}),
        )
    };
    let chunks = [
        piece(0, Some("tide"), r#"{"port":"‹"#),
        piece(1, Some("tide"), r#"{"port":"«"#),
        piece(1, None, r#"»"}"#),
        piece(0, None, r#"›"}"#),
    ];
    let events = chunks.iter().map(with_halves).chain(["[DONE]".into()]);
    let response = Vendor::streaming(ROUTER, events).ask().await;
    let calls: Vec<_> =
        response.tool_calls().iter().map(|call| call.arguments().as_str()).collect();
    assert_eq!(calls, [r#"{"port":"😀"}"#, r#"{"port":"🌊"}"#]);
}

#[tokio::test]
async fn half_a_character_does_not_cost_the_reply() {
    let reply = with_halves(&completion(json!({"content": r"a›b‹c \ud83d ‹"}), "stop"));
    let vendor = Vendor::on(ROUTER, false, Server::new([Answer::json(reply)]));
    assert_eq!(vendor.ask().await.text(), "a\u{FFFD}b\u{FFFD}c \\ud83d \u{FFFD}");
}

#[tokio::test]
async fn a_leading_think_block_is_a_thought_wherever_the_chunks_are_cut() {
    for (content, thought, text) in [
        (
            "\n<think>\nIs 1 < 2? </thinks>\n</think>\n\nAt <six>.",
            "Is 1 < 2? </thinks>",
            "At <six>.",
        ),
        ("<think>\n\n</think>\n\nAt six.", "", "At six."),
        ("<think>Still at it </thi", "Still at it </thi", ""),
        ("Use <think>a</think>.", "", "Use <think>a</think>."),
        (" <thing>é", "", " <thing>é"),
        ("<thi", "", "<thi"),
    ] {
        let plain = completion(json!({"content": content}), "length");
        let response = Vendor::new(ROUTER, false, [plain]).ask().await;
        assert_eq!((response.text(), response.thoughts().as_str()), (text, thought));
        let characters: Vec<char> = content.chars().collect();
        for size in 1..=9 {
            let pieces = characters.chunks(size).map(String::from_iter);
            let end = json!({"choices": [{"delta": {}, "finish_reason": "length"}]});
            let events = pieces.map(|piece| chunk(json!({"content": piece}))).chain([end]);
            let (events, _) = events_of(Vendor::streaming(ROUTER, events).question()).await;
            assert_eq!(heard(&events), (text.to_owned(), thought.to_owned()), "pieces of {size}");
        }
    }
}

#[tokio::test]
async fn a_think_block_goes_back_only_to_its_model_and_openais_tags_are_text() {
    let content = format!("<think>\nHm.\n</think>\n\n{ANSWER}");
    let reply = completion(json!({"content": content}), "stop");
    let vendor = Vendor::new(ROUTER, false, [reply.clone()]);
    let response = vendor.ask().await;
    vendor.send(response.resume("Sure?")).await;
    assert_eq!(vendor.conversation()[1]["content"], content);

    let other = Vendor::new(GPT_CHAT, false, [reply]);
    assert_eq!(other.send(response.resume("Sure?").model(other.model())).await.text(), content);
    assert_eq!(other.conversation()[1]["content"], ANSWER);
}

#[derive(Debug, PartialEq, serde::Deserialize, haversack::schemars::JsonSchema)]
#[schemars(crate = "haversack::schemars")]
struct Verdict {
    approve: bool,
    reason: String,
}

const DRAFT: &str = r#"{"approve":true,"reason":"the invoice looks settled at first sight"}"#;
const FINAL: &str = r#"{"approve":false,"reason":"unpaid"}"#;

fn drafting() -> Value {
    let answer = with(&output_message("msg_2", FINAL), json!({"phase": "final_answer"}));
    response(json!([reasoning(), output_message("msg_1", DRAFT), answer]))
}

#[tokio::test]
async fn commentary_is_no_part_of_a_typed_answer_and_goes_back_as_it_came() {
    let own = || Format::parser("Answer in JSON.", |text: &str| serde_json::from_str(text));
    let in_mode = |mode| Format::<Verdict>::new().mode(mode);
    for stream in [false, true] {
        for format in [OutputMode::Auto, OutputMode::Json, OutputMode::Tool]
            .map(in_mode)
            .into_iter()
            .chain([own()])
        {
            let vendor = Vendor::new(GPT, stream, [drafting()]);
            let call = vendor.model().call("Paid?").format_with(format);
            let response =
                if stream { call.stream().await.unwrap().finish().await } else { call.await };
            let response = response.unwrap();
            assert_eq!(
                response.parse().unwrap(),
                Verdict { approve: false, reason: "unpaid".into() }
            );
            assert_eq!(response.text(), FINAL);
            assert!(response.thoughts().ends_with(DRAFT));

            response.resume("Sure?").await.unwrap();
            let sent = vendor.conversation();
            assert_eq!(
                json!(
                    sent.as_array().unwrap().iter().rev().skip(1).take(3).rev().collect::<Vec<_>>()
                ),
                drafting()["output"]
            );
        }
    }
}

#[tokio::test]
async fn a_streamed_draft_is_a_thought_and_is_found_out_even_if_its_phase_comes_late() {
    let events = streamer::events(Protocol::OpenAiResponses, &drafting());
    let vendor = Vendor::streaming(GPT, &events);
    let call = vendor.model().call("Paid?").format::<Verdict>();
    let mut stream = call.stream().await.unwrap();
    let mut all = Vec::new();
    while let Some(event) = stream.next_event().await {
        all.push(event.unwrap());
    }
    assert_eq!(heard(&all).0, FINAL);

    let unannounced = events.iter().filter(|event| event["type"] != "response.output_item.added");
    let vendor = Vendor::streaming(GPT, unannounced);
    let call = vendor.model().call("Paid?").format::<Verdict>();
    assert_eq!(call.stream().await.unwrap().finish().await.unwrap().text(), FINAL);
}

#[tokio::test]
async fn commentary_alone_is_no_typed_answer_but_may_go_with_a_call() {
    let ask = |vendor: &Vendor| {
        vendor.model().call("Paid?").tools(haversack::tools![tide]).format::<Verdict>()
    };
    let alone = Vendor::new(GPT, false, [answering(GPT)]);
    assert_eq!(ask(&alone).await.unwrap_err().kind(), ErrorKind::Server);

    let output = json!([output_message("msg_1", DRAFT), function_call("a", "tide", "{}")]);
    let calling = Vendor::new(GPT, false, [response(output)]);
    assert_eq!(ask(&calling).await.unwrap().tool_calls().len(), 1);
}
