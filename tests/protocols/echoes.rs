//! What a provider wants back goes back to it, also after saving, and to no other.

use haversack::{History, Message, Model, Part, ToolCall, ToolResult, tools};
use serde_json::{Value, json};

use crate::fixtures::{BREST, CADIZ, REMARK, THOUGHT, answering, calling};
use crate::vendor::{
    CLAUDE, DEEPSEEK, GEMINI, GPT, GPT_CHAT, MISTRAL, ROUTER, THINKERS, Vendor, both_ways, items,
    tide,
};

/// The conversation that answers the calls of `id`.
async fn follow_up(id: &str, stream: bool) -> Value {
    let vendor = Vendor::new(id, stream, [calling(id), answering(id)]);
    vendor.answer(&vendor.ask().await).await;
    vendor.conversation()
}

#[tokio::test]
async fn openai_gets_its_items_back_in_order() {
    let mut expected = vec![json!({"role": "user", "content": "When is high water?"})];
    expected.extend_from_slice(items(&calling(GPT)["output"]));
    expected
        .push(json!({"type": "function_call_output", "call_id": "call_a", "output": "Brest: six"}));
    expected
        .push(json!({"type": "function_call_output", "call_id": "call_b", "output": "Cádiz: six"}));
    for stream in [false, true] {
        assert_eq!(items(&follow_up(GPT, stream).await), expected);
    }
}

#[tokio::test]
async fn anthropic_gets_its_blocks_back_in_order() {
    let results = json!([
        {"type": "tool_result", "tool_use_id": "toolu_a", "content": "Brest: six"},
        {"type": "tool_result", "tool_use_id": "toolu_b", "content": "Cádiz: six"},
    ]);
    for stream in [false, true] {
        let sent = follow_up(CLAUDE, stream).await;
        assert_eq!(sent[1], json!({"role": "assistant", "content": calling(CLAUDE)["content"]}));
        assert_eq!(sent[2], json!({"role": "user", "content": results}));
    }
}

#[tokio::test]
async fn gemini_gets_each_signature_back_on_its_own_part() {
    for stream in [false, true] {
        let sent = follow_up(GEMINI, stream).await;
        let call = |id, port| json!({"id": id, "name": "tide", "args": {"port": port}});
        let parts = json!([
            {"text": REMARK},
            {"functionCall": call("c00000001", "Brest"), "thoughtSignature": "PrivateA"},
            {"functionCall": call("c00000002", "Cádiz")},
        ]);
        assert_eq!(sent[1], json!({"role": "model", "parts": parts}));
        let result = |id, text| json!({"functionResponse": {"id": id, "name": "tide", "response": {"output": text}}});
        let parts = [result("c00000001", "Brest: six"), result("c00000002", "Cádiz: six")];
        assert_eq!(sent[2], json!({"role": "user", "parts": parts}));
    }
}

#[tokio::test]
async fn compatible_servers_get_their_message_back() {
    for (id, stream) in both_ways([GPT_CHAT, ROUTER, DEEPSEEK, MISTRAL]) {
        assert_eq!(follow_up(id, stream).await[1], calling(id)["choices"][0]["message"], "{id}");
    }
}

/// Field case 20.
#[tokio::test]
async fn a_saved_history_sends_the_same_bytes_as_the_live_one() {
    for (id, stream) in both_ways(THINKERS) {
        let vendor = Vendor::new(id, stream, [calling(id), answering(id)]);
        let live = vendor.ask().await;
        vendor.answer(&live).await;
        let expected = vendor.last().body;
        assert!(expected.contains("Private"), "{id}");

        let saved = History::from_json(live.messages().to_json()).unwrap();
        let restored = vendor.model().call(saved).tools(tools![tide]).restore().await.unwrap();
        vendor.answer(&restored).await;
        assert_eq!(vendor.last().body, expected, "{id}");
    }
}

/// Field case 20.
#[tokio::test]
async fn calls_that_have_no_signature_get_geminis_placeholder_on_the_first() {
    let calls = [ToolCall::new("a", "tide", BREST), ToolCall::new("b", "tide", CADIZ)];
    let history = [
        Message::user("When is high water?"),
        Message::assistant(calls.clone().map(Part::from)),
        Message::tool_results(calls.iter().map(|call| ToolResult::new(call, "six"))),
    ];
    let vendor = Vendor::new(GEMINI, false, [answering(GEMINI)]);
    vendor.send(vendor.model().call(history).tools(tools![tide])).await;
    let parts = &vendor.conversation()[1]["parts"];
    assert_eq!(parts[0]["thoughtSignature"], "skip_thought_signature_validator");
    assert_eq!(parts[1].get("thoughtSignature"), None);
}

/// The ids of the calls in a conversation of any protocol, and those of the results.
fn call_and_result_ids(conversation: &Value) -> [Vec<&str>; 2] {
    let mut calls = Vec::new();
    let mut results = Vec::new();
    for message in items(conversation) {
        match message["type"].as_str() {
            Some("function_call") => calls.push(&message["call_id"]),
            _ => results.extend([&message["call_id"], &message["tool_call_id"]]),
        }
        calls.extend(items(&message["tool_calls"]).iter().map(|call| &call["id"]));
        for part in items(&message["content"]).iter().chain(items(&message["parts"])) {
            calls.extend([&part["id"], &part["functionCall"]["id"]]);
            results.extend([&part["tool_use_id"], &part["functionResponse"]["id"]]);
        }
    }
    [calls, results].map(|ids| ids.into_iter().filter_map(Value::as_str).collect())
}

fn takes_id(vendor: &str, id: &str) -> bool {
    match vendor {
        GPT => id.len() <= 64,
        GPT_CHAT => id.len() <= 40,
        CLAUDE => id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
        MISTRAL => id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()),
        _ => !id.is_empty(),
    }
}

#[tokio::test]
async fn a_conversation_moves_between_any_two_providers_in_mid_loop_and_back() {
    const ALL: [&str; 7] = [GPT, GPT_CHAT, CLAUDE, GEMINI, ROUTER, DEEPSEEK, MISTRAL];
    for (from, stream) in both_ways(ALL) {
        let home = Vendor::new(from, stream, [calling(from), answering(from)]);
        let first = home.ask().await;
        home.answer(&first).await;
        let at_home = home.conversation();
        for to in ALL.into_iter().filter(|to| *to != from) {
            let away = Vendor::new(to, stream, [answering(to)]);
            let answered = away.answer(&first).await;
            let sent = away.conversation();
            let body = away.last().body;
            let [calls, results] = call_and_result_ids(&sent);
            assert!(calls.len() == 2 && calls[0] != calls[1], "{from} to {to}: {body}");
            assert_eq!(calls, results, "{from} to {to}");
            assert!(calls.iter().all(|id| takes_id(to, id)), "{from} to {to}: {calls:?}");
            assert!(
                body.contains("marée") && body.contains("Cádiz: six"),
                "{from} to {to}: {body}"
            );
            assert!(
                !body.contains("Private") && !body.contains(&THOUGHT[..9]),
                "{from} to {to}: {body}"
            );
            assert_eq!(body.contains("skip_thought_signature_validator"), to == GEMINI);
            assert_eq!(body.contains(r#""reasoning_content":"""#), to == DEEPSEEK);

            home.send(answered.resume("And low water?").model(home.model())).await;
            assert!(
                items(&home.conversation()).starts_with(items(&at_home)),
                "{to} back to {from}"
            );
        }
    }
}

#[tokio::test]
async fn another_model_or_another_server_of_the_protocol_gets_no_echo() {
    for id in THINKERS {
        let first = Vendor::new(id, false, [calling(id)]).ask().await;
        let sibling = Vendor::new(&format!("{id}-other"), false, [answering(id)]);
        sibling.answer(&first).await;
        assert!(!sibling.last().body.contains("Private"), "{id}");

        let gateway = sibling.gateway("gateway");
        let same_name = Model::from_provider(gateway, id.split_once('/').unwrap().1);
        first.resume(first.execute_tools().await).model(same_name).await.unwrap();
        assert_eq!(sibling.requests().len(), 2);
        assert!(!sibling.last().body.contains("Private"), "{id}");
    }
}
