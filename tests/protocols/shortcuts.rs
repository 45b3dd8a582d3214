//! Work that is skipped or put off for speed makes no difference to what is sent and read.

use haversack::{History, Message, Protocol, Role, ToolCall, ToolResult};
use haversack_workspace::random::Random;
use haversack_workspace::replies::Wire;
use haversack_workspace::server::{Answer, Server};
use serde_json::{Value, json};

const LINE: &str = "A \"tide\" \\ 🌊\n";

fn strings_with_lines<'v>(value: &'v Value, found: &mut Vec<&'v str>) {
    match value {
        Value::String(text) if text.contains(LINE) => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| strings_with_lines(item, found)),
        Value::Object(fields) => fields.values().for_each(|item| strings_with_lines(item, found)),
        _ => {}
    }
}

#[tokio::test]
async fn texts_of_every_size_arrive_whole_and_in_order() {
    // Short ones, long ones side by side, and more of the middle ones than one piece holds.
    let lines = [1, 40, 2000, 2000, 1, 40].into_iter().chain([500; 80]).chain([2000]);
    let texts: Vec<String> =
        lines.enumerate().map(|(index, lines)| format!("{}{index}", LINE.repeat(lines))).collect();
    let roles = [Role::User, Role::Assistant].into_iter().cycle();
    let history: History = roles.zip(&texts).map(|(role, text)| Message::new(role, text)).collect();
    for wire in Wire::all().filter(|wire| !wire.stream) {
        let server = Server::new([wire.text("Read.")]);
        let model = wire.model(&server);
        model.call(&history).await.unwrap();
        // A field that the protocol writes too takes another way.
        model.extra_body("model", "other").call(&history).await.unwrap();
        assert_eq!(server.requests().len(), 2);
        for request in server.requests() {
            let (body, mut found) = (request.json(), Vec::new());
            strings_with_lines(&body, &mut found);
            assert!(found == texts, "{wire:?}");
        }
    }
}

#[tokio::test]
async fn a_history_that_was_sent_before_is_sent_as_a_new_one_would_be() {
    let wires: Vec<Wire> = Wire::all().filter(|wire| !wire.stream).collect();
    for seed in 0..8 {
        let (mut random, mut which) = (Random::new(seed), seed as usize % wires.len());
        let (mut history, mut branches) = (History::new(), Vec::new());
        for step in 0..40 {
            match random.below(12) {
                0 => which = random.below(wires.len()),
                1 if step > 0 => history = History::clone(&branches[random.below(branches.len())]),
                _ => {}
            }
            let text = LINE.repeat([1, 40, 40, 1200][random.below(4)]);
            // Ids repeat, and Anthropic takes each only once.
            let call = ToolCall::new(format!("call_{}", step % 5), "tide", "{}");
            history.extend(match random.below(4) {
                0 => [Message::assistant(&text), Message::user(format!("Step {step}?"))],
                1 => [Message::system("Be brief."), Message::user(text)],
                _ => {
                    let result = Message::tool_results([ToolResult::new(&call, text)]);
                    [Message::assistant(call), result]
                }
            });
            let server = Server::new([wires[which].text("Read.")]);
            let model = wires[which].model(&server);
            model.call(History::from_iter(history.iter().cloned())).await.unwrap();
            history = model.call(history).await.unwrap().messages().clone();
            let [anew, again] = &server.requests()[..] else { panic!("expected two requests") };
            assert!(again.body == anew.body, "seed {seed}, step {step}: {:?}", wires[which]);
            branches.push(history.clone());
        }
    }
}

#[test]
fn a_history_that_was_valid_is_checked_again_when_it_grows() {
    let call = ToolCall::new("1", "tide", "{}");
    let result = Message::tool_results([ToolResult::new(&call, "Six.")]);
    let mut history = History::from(vec![Message::user("When?")]);
    history.validate().unwrap();
    history.push(Message::assistant(call));
    history.validate().unwrap_err();

    let mut unanswered = history.clone();
    unanswered.push(Message::user("Well?"));
    history.push(result.clone());
    history.validate().unwrap();
    history.push(result);
    for _ in 0..2 {
        unanswered.validate().unwrap_err();
        history.validate().unwrap_err();
    }
}

fn gemini_event(text: &str, tokens: &str) -> String {
    let content = json!({"parts": [{"text": text}], "role": "model"});
    let usage = format!(r#"{{"promptTokenCount":7,"candidatesTokenCount":{tokens}}}"#);
    format!(r#"{{"candidates":[{{"content":{content}}}],"usageMetadata":{usage}}}"#)
}

async fn read(protocol: Protocol, events: Vec<String>) -> haversack::Result<haversack::Response> {
    let (wire, server) = (Wire { protocol, stream: true }, Server::new([Answer::events(events)]));
    wire.send(wire.model(&server).call("When?")).await
}

#[tokio::test]
async fn geminis_last_counts_are_kept_when_the_closing_event_has_none() {
    let end = json!({"candidates": [{"finishReason": "STOP"}]}).to_string();
    let events = |last| {
        let texts = [("At ", "1"), ("six ", "9"), ("sharp.", last)];
        Vec::from_iter(
            texts.map(|(text, n)| gemini_event(text, n)).into_iter().chain([end.clone()]),
        )
    };
    let response = read(Protocol::Gemini, events("120")).await.unwrap();
    let usage = response.usage();
    assert_eq!(
        (response.text(), usage.input_tokens, usage.output_tokens),
        ("At six sharp.", 7, 120)
    );
    for not_json in ["", "012", "1x"] {
        read(Protocol::Gemini, events(not_json)).await.unwrap_err();
    }
}

#[tokio::test]
async fn anthropics_padding_may_be_of_any_length() {
    let events =
        Wire { protocol: Protocol::Anthropic, stream: true }.pieces("At six on the dot.", &[]);
    let padded = |(index, event): (usize, &String)| {
        format!("{}{}}}", event.strip_suffix('}').unwrap(), " ".repeat(index * 2 % 5))
    };
    let response = read(Protocol::Anthropic, events.iter().enumerate().map(padded).collect()).await;
    assert_eq!(response.unwrap().text(), "At six on the dot.");
}
