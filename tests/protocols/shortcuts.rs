//! Work that is skipped or put off for speed makes no difference to what is sent and read.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::StreamExt as _;
use haversack::{
    Agent, History, Message, Model, Protocol, Retry, Role, Thinking, ToolCall, ToolResult,
};
use haversack_testkit::property::seeded;
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use rand::RngExt as _;
use serde_json::{Value, json};

use crate::fixtures::{answering, calling};
use crate::vendor::{CLAUDE, DEEPSEEK, GEMINI, GPT, GPT_CHAT, MISTRAL, ROUTER, Vendor};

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
            let body = request.json();
            let mut found = Vec::new();
            strings_with_lines(&body, &mut found);
            assert!(found == texts, "{wire:?}");
        }
    }
}

#[tokio::test]
async fn a_history_that_was_sent_before_is_sent_as_a_new_one_would_be() {
    let wires: Vec<Wire> = Wire::all().filter(|wire| !wire.stream).collect();
    for seed in 0..8 {
        let mut random = seeded(seed);
        let mut which = seed as usize % wires.len();
        let mut history = History::new();
        let mut branches = Vec::new();
        for step in 0..40 {
            match random.random_range(0..12) {
                0 => which = random.random_range(0..wires.len()),
                1 if step > 0 => {
                    history = History::clone(&branches[random.random_range(0..branches.len())])
                }
                _ => {}
            }
            let text = LINE.repeat([1, 40, 40, 1200][random.random_range(0..4)]);
            // Ids repeat, and Anthropic takes each only once.
            let call = ToolCall::new(format!("call_{}", step % 5), "tide", "{}");
            history.extend(match random.random_range(0..4) {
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

/// Eleven messages, with the thoughts and signatures of the model `id`.
async fn signed_history(id: &str) -> History {
    let vendor = Vendor::new(id, false, [calling(id)]);
    let call = vendor.question().run_tools().max_steps(5);
    vendor.send(call).await.messages().iter().cloned().collect()
}

#[tokio::test]
async fn what_was_written_for_one_model_or_setting_is_not_sent_for_another() {
    const OPUS: &str = "anthropic/claude-opus-5-1";
    for (home, others) in [
        (GPT, &["openai/gpt-5", GPT_CHAT][..]),
        (CLAUDE, &["anthropic/claude-sonnet-4-5"]),
        (OPUS, &[]),
        (GEMINI, &["google/gemini-3-pro"]),
        (ROUTER, &["openrouter/other/model", "together/moonshotai/kimi"]),
        (DEEPSEEK, &[MISTRAL, "mistral/deepseek-v4-flash"]),
    ] {
        let history = signed_history(home).await;
        let at_home = Vendor::new(home, false, [answering(home)]);
        let name = home.split_once('/').unwrap().1;
        let mut cases = vec![
            (&at_home, Model::from_provider(at_home.gateway("gateway"), name), ""),
            (&at_home, at_home.model(), "Be brief."),
        ];
        cases.extend(
            (home == OPUS).then(|| (&at_home, at_home.model().thinking(Thinking::Off), "")),
        );
        let others =
            Vec::from_iter(others.iter().map(|id| Vendor::new(id, false, [answering(id)])));
        cases.extend(others.iter().map(|vendor| (vendor, vendor.model(), "")));

        let ctx = haversack::Context::new(());
        for (vendor, model, instructions) in cases {
            let agent = Agent::new("pilot").model(&model).instructions(instructions);
            let mut sent = at_home.model().call(history.clone()).await.unwrap().messages().clone();
            sent.push(Message::user("And tomorrow?"));
            let copy = || History::from_iter(sent.iter().cloned());
            at_home.model().call(copy()).await.unwrap();
            let usual = at_home.last().body;
            agent.run(&ctx, copy()).await.unwrap();
            let anew = vendor.last().body;
            assert_ne!(usual, anew, "{home}, and {model}");
            agent.run(&ctx, sent).await.unwrap();
            assert_eq!(vendor.last().body, anew, "{home}, and then {model}");
        }
    }
}

#[tokio::test]
async fn a_long_history_is_the_same_when_retried_redirected_or_sent_twice_at_once() {
    for id in [GPT, CLAUDE, GEMINI, ROUTER] {
        let history = signed_history(id).await;
        let moved = Answer::new(308, "").header("location", "/moved");
        let server = Server::new([Answer::new(500, ""), moved, Answer::json(answering(id))]);
        let retry = Retry::new().initial_delay(Duration::from_millis(1));
        let model = Model::new(id).base_url(server.url()).retry(retry);
        let send = async || model.call(history.clone()).await.unwrap();
        send().await;
        tokio::join!(send(), send());
        let requests = server.requests();
        assert_eq!(requests.len(), 5);
        assert!(requests.iter().all(|request| request.body == requests[0].body), "{id}");
    }
}

#[tokio::test]
async fn each_of_many_addresses_is_kept_apart_from_the_others() {
    let server = Server::new([Answer::new(404, "")]);
    let routes = [(GPT, "responses"), (GPT_CHAT, "chat/completions"), (CLAUDE, "v1/messages")];
    for base in [0, 1, 0, 2, 3, 4, 0, 4] {
        for (id, path) in routes {
            Model::new(id)
                .base_url(format!("{}/{base}", server.url()))
                .call("Hi")
                .await
                .unwrap_err();
            assert_eq!(server.requests().last().unwrap().path, format!("/{base}/{path}"));
        }
    }
}

#[tokio::test]
async fn a_stream_that_moves_to_another_task_wakes_that_one() {
    let wire = Wire { stream: true, ..Wire::CHAT };
    let server = Server::new([wire.text("At six sharp.").paced(Duration::from_millis(20))]);
    let mut stream = wire.model(&server).call("When?").stream().await.unwrap();
    let mut nobody = Context::from_waker(Waker::noop());
    while matches!(stream.poll_next_unpin(&mut nobody), Poll::Ready(Some(_))) {}
    let reader = tokio::time::timeout(Duration::from_secs(60), tokio::spawn(stream.finish()));
    assert_eq!(reader.await.unwrap().unwrap().unwrap().text(), "At six sharp.");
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
    let wire = Wire { protocol, stream: true };
    let server = Server::new([Answer::events(events)]);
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
