//! Deferred tools, in each maker's own form and without one.

use haversack::quirks::Quirks;
use haversack::{
    Call, Connection, History, Message, Model, Params, Protocol, Response, ToolChoice, ToolOutput,
    Toolkit, tool, tools,
};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::{
    ANSWER, answering, candidate, completion, function_call, message, reasoning, response,
};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, Vendor, both_ways, items, protocol_of, tide};

const GPT_6: &str = "openai/gpt-6-luna";

/// The depth of a berth.
#[tool]
fn depth(berth: &str) -> String {
    format!("{berth}: nine metres")
}

/// Book a pilot.
#[tool]
fn pilot() -> &'static str {
    "booked"
}

fn toolkit() -> Toolkit {
    tools![tide, ..tools![depth, pilot].deferred()]
}

fn question(vendor: &Vendor) -> Call<'static> {
    vendor.model().call("How deep is berth 4?").tools(toolkit())
}

fn calling(id: &str, name: &str, arguments: Value) -> Value {
    let text = arguments.to_string();
    match protocol_of(id) {
        _ if id == GPT_6 && name == "search_tools" => response(json!([
            reasoning(),
            {"type": "tool_search_call", "id": "tsc_1", "call_id": "call_search", "execution": "client", "status": "completed", "arguments": arguments},
        ])),
        Protocol::OpenAiResponses => {
            let mut call = function_call(name, name, &text);
            if id == GPT_6 {
                call["namespace"] = name.into();
            }
            response(json!([call]))
        }
        Protocol::Anthropic => {
            let id = format!("toolu_{name}");
            message(
                json!([{"type": "tool_use", "id": id, "name": name, "input": arguments}]),
                "tool_use",
            )
        }
        Protocol::Gemini => candidate(
            json!([{"functionCall": {"name": name, "args": arguments}, "thoughtSignature": "Private1"}]),
            "STOP",
        ),
        _ => {
            let call = json!({"id": name, "type": "function", "function": {"name": name, "arguments": text}});
            completion(json!({"tool_calls": [call]}), "tool_calls")
        }
    }
}

fn searching(id: &str) -> Value {
    calling(id, "search_tools", json!({"query": "berth depth"}))
}

fn whole_run(id: &str) -> [Value; 3] {
    [searching(id), calling(id, "depth", json!({"berth": "4"})), answering(id)]
}

/// The names of the tools that a request shows from its start.
fn shown(body: &Value) -> Vec<String> {
    let tools = body["tools"][0].get("functionDeclarations").unwrap_or(&body["tools"]);
    let loaded = items(tools).iter().filter(|tool| tool["defer_loading"] != true);
    let name = |tool: &Value| {
        let names = [&tool["name"], &tool["function"]["name"], &tool["type"]];
        names.into_iter().find_map(Value::as_str).unwrap().to_owned()
    };
    loaded.map(name).collect()
}

fn bodies(vendor: &Vendor) -> Vec<Value> {
    vendor.requests().iter().map(|request| request.json()).collect()
}

async fn finished(vendor: &Vendor) -> Response {
    let done = vendor.send(question(vendor).run_tools()).await;
    assert_eq!(done.text(), ANSWER);
    let last = done.messages().iter().flat_map(Message::results).last();
    assert_eq!(last.unwrap().text(), "4: nine metres");
    done
}

#[tokio::test]
async fn a_search_leaves_the_cached_start_of_claude_and_gpt_alone() {
    for (id, stream) in both_ways([CLAUDE, GPT_6]) {
        let vendor = Vendor::new(id, stream, whole_run(id));
        finished(&vendor).await;
        for pair in vendor.requests().windows(2) {
            let conversation = pair[0].json()[vendor.conversation_field()].to_string();
            let end = pair[0].body.find(&conversation).unwrap() + conversation.len() - 1;
            assert!(pair[1].body.starts_with(&pair[0].body[..end]), "{id}");
        }
    }
}

#[tokio::test]
async fn claude_is_given_references_to_deferred_tools() {
    let vendor = Vendor::new(CLAUDE, false, whole_run(CLAUDE));
    vendor.answer(&vendor.send(question(&vendor)).await).await;
    let body = vendor.last().json();
    let marks = |tool: &Value| (tool["defer_loading"] == true, tool["cache_control"].is_object());
    let marks: Vec<_> = items(&body["tools"]).iter().map(marks).collect();
    assert_eq!(marks, [(false, false), (true, false), (true, false), (false, true)]);
    assert_eq!(
        body["messages"][2]["content"][0]["content"],
        json!([{"type": "tool_reference", "tool_name": "depth"}])
    );
    assert!(body["system"][0]["text"].as_str().unwrap().ends_with("They are: depth, pilot."));
}

#[tokio::test]
async fn gpt_is_given_only_the_definitions_that_it_has_found() {
    let vendor = Vendor::new(GPT_6, false, whole_run(GPT_6));
    vendor.answer(&vendor.send(question(&vendor)).await).await;
    let body = vendor.last().json();
    assert_eq!(shown(&body), ["tide", "tool_search"]);
    assert_eq!(body["tools"][1]["execution"], "client");
    assert_eq!(items(&body["input"])[2..4], *items(&searching(GPT_6)["output"]));
    let output = &body["input"][4];
    assert_eq!(output["type"], "tool_search_output");
    assert_eq!(output["call_id"], "call_search");
    assert_eq!(output["tools"][0]["description"], "The depth of a berth.");
    assert!(!vendor.last().body.contains("Book a pilot"));
}

#[tokio::test]
async fn any_other_model_is_offered_what_it_has_found() {
    let older = ["anthropic/claude-opus-4-1", "openai/gpt-5.4-nano"];
    for (id, stream) in both_ways([GPT, GPT_CHAT, GEMINI, older[0], older[1]]) {
        let vendor = Vendor::new(id, stream, whole_run(id));
        vendor.answer(&vendor.answer(&vendor.send(question(&vendor)).await).await).await;
        let offered: Vec<_> = bodies(&vendor).iter().map(shown).collect();
        assert_eq!(offered[0], ["tide", "search_tools"], "{id}");
        assert_eq!(offered[1], ["tide", "depth", "search_tools"], "{id}");
        assert_eq!(offered[2], offered[1], "{id}");
        assert!(!vendor.last().body.contains("defer_loading"), "{id}");
    }
}

#[tokio::test]
async fn what_one_provider_found_is_loaded_for_every_other() {
    let all = [CLAUDE, GPT_6, GPT, GPT_CHAT, GEMINI];
    for (first, second) in all.into_iter().flat_map(|first| all.map(|second| (first, second))) {
        let done = finished(&Vendor::new(first, false, whole_run(first))).await;
        let mut saved = History::from_json(done.messages().to_json()).unwrap();
        saved.push(Message::user("And berth 5?"));
        let next = Vendor::new(second, false, [answering(second)]);
        next.send(next.model().call(saved).tools(toolkit())).await;

        let sent = next.last();
        let is_native = [CLAUDE, GPT_6].contains(&second);
        assert_eq!(shown(&sent.json()).contains(&"depth".into()), !is_native, "{first}, {second}");
        assert_eq!(sent.body.contains("tool_reference"), second == CLAUDE, "{first}, {second}");
        assert_eq!(sent.body.contains("tool_search_call"), second == GPT_6, "{first}, {second}");
        let namespaces = sent.body.matches(r#""namespace":"depth""#).count();
        assert_eq!(namespaces, usize::from(second == GPT_6), "{first}, {second}");
    }
}

#[tokio::test]
async fn a_search_is_a_plain_call_once_no_tool_is_deferred() {
    for id in [CLAUDE, GPT_6] {
        let vendor = Vendor::new(id, false, whole_run(id));
        let mut history = finished(&vendor).await.messages().clone();
        history.push(Message::user("Thanks."));
        vendor.send(vendor.model().call(history).tools(tools![tide])).await;
        let sent = vendor.last().body;
        for stale in ["tool_reference", "tool_search_", "tsc_1", "rs_Private"] {
            assert!(!sent.contains(stale), "{id}: {stale}");
        }
    }
}

#[tokio::test]
async fn a_search_that_fails_or_finds_nothing_says_so() {
    for id in [CLAUDE, GPT_6] {
        let vendor = Vendor::new(id, false, [searching(id), answering(id)]);
        let asked = vendor.send(question(&vendor)).await;
        let failed = ToolOutput::failed(&asked.tool_calls()[0], "The index is down.");
        vendor.send(asked.resume(vec![failed])).await;
        let sent = vendor.last().body;
        assert!(sent.contains("The index is down.") && !sent.contains("tsc_1"), "{id}");
    }
    let lost = calling(CLAUDE, "search_tools", json!({"query": "zebra"}));
    let vendor = Vendor::new(CLAUDE, false, [lost, answering(CLAUDE)]);
    vendor.send(question(&vendor).run_tools()).await;
    assert!(vendor.last().body.contains("No tool matches"));
}

#[tokio::test]
async fn a_tool_that_is_forced_or_called_unfound_is_shown_from_the_start() {
    for id in [CLAUDE, GPT_6, GEMINI] {
        let vendor = Vendor::new(id, false, [calling(id, "pilot", json!({})), answering(id)]);
        let forced = Params::new().tool_choice(ToolChoice::Tool("pilot".into()));
        vendor.answer(&vendor.send(question(&vendor).params(forced)).await).await;
        for body in bodies(&vendor) {
            assert_eq!(shown(&body)[..2], ["tide", "pilot"], "{id}");
        }
    }
}

#[tokio::test]
async fn a_gateway_gets_the_makers_form_only_if_it_takes_that() {
    let refusal = json!({"error": {"type": "invalid_request_error", "message": "tools.1.defer_loading: Extra inputs are not permitted"}});
    let answers = [Answer::json(refusal).status(400), Answer::json(answering(CLAUDE))];
    let vendor = Vendor::on(CLAUDE, false, Server::new(answers));
    assert_eq!(vendor.send(question(&vendor)).await.text(), ANSWER);

    let plain = vendor.gateway("acme").connection(Connection::new().api_key("test"));
    for gateway in [plain.clone(), plain.quirks(Quirks::new().tool_search(true))] {
        let model = Model::from_provider(gateway, "claude-haiku-4-5");
        vendor.send(question(&vendor).model(model)).await;
    }
    let native = vendor.requests().into_iter().map(|sent| sent.body.contains("defer_loading"));
    assert_eq!(native.collect::<Vec<_>>(), [true, false, false, true]);
}

#[tokio::test]
async fn a_search_that_finds_only_what_is_shown_already_names_it() {
    for id in [CLAUDE, GPT_6] {
        let [search, call, answer] = whole_run(id);
        let vendor = Vendor::new(id, false, [call, search, answer]);
        vendor.send(question(&vendor).run_tools()).await;
        let sent = vendor.last();
        assert!(shown(&sent.json()).contains(&"depth".into()), "{id}");
        assert!(sent.body.contains(r#"{\"loaded\":[\"depth\"]}"#), "{id}");
        assert!(!sent.body.contains("tool_search_output"), "{id}");
    }
}
