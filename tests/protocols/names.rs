//! The names that models give their calls.

use haversack::{History, ToolStatus, tools};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;
use serde_json::Value;

use crate::fixtures::BREST;
use crate::vendor::tide;

fn names_in<'v>(value: &'v Value, found: &mut Vec<&'v str>) {
    match value {
        Value::Object(fields) => {
            found.extend(fields.get("name").and_then(Value::as_str));
            fields.values().for_each(|inner| names_in(inner, found));
        }
        Value::Array(items) => items.iter().for_each(|item| names_in(item, found)),
        _ => {}
    }
}

#[tokio::test]
async fn a_made_up_name_fails_its_call_and_no_later_request() {
    let long = "n".repeat(140);
    for name in ["shop.tide", "send the refund", "marée", "9lives", "wind<|channel|>x", &long] {
        for wire in Wire::all() {
            let server = Server::new([wire.reply("", &[("a", name, BREST)]), wire.text("Sorry.")]);
            let model = wire.model(&server);
            let call = model.call("When?").tools(tools![tide]).run_tools();
            let response = wire.send(call).await.unwrap();
            assert_eq!(response.messages().tool_calls().next().unwrap().name(), name);
            assert!(server.requests()[1].body.contains("Unknown tool"), "{name}");

            let stored = History::from_json(response.messages().to_json()).unwrap();
            wire.send(model.call(stored).tools(tools![tide])).await.unwrap();
            for sent in &server.requests()[1..] {
                let body = sent.json();
                let mut names = Vec::new();
                names_in(&body, &mut names);
                names.retain(|name| !["tide", "read_stored_result"].contains(name));
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
                let fits = |name: &&str| {
                    name.len() <= 64
                        && name.starts_with(char::is_alphabetic)
                        && name.chars().all(is_allowed)
                };
                assert!(!names.is_empty() && names.iter().all(fits), "{wire:?}: {names:?}");
                assert!(names.iter().all(|name| *name == names[0]), "{wire:?}: {names:?}");
            }
        }
    }
}

#[tokio::test]
async fn a_tools_name_is_freed_of_the_marks_of_a_chat_format() {
    for name in ["tide<|channel|>commentary", "functions.tide", "default_api:tide", " tide\n"] {
        for wire in Wire::all() {
            let server = Server::new([wire.reply("", &[("a", name, BREST)])]);
            let call = wire.model(&server).call("When?").tools(tools![tide]);
            let response = wire.send(call).await.unwrap();
            assert_eq!(response.tool_calls()[0].name(), "tide", "{wire:?}");
            assert_eq!(response.execute_tools().await[0].status(), ToolStatus::Succeeded);
        }
    }
}
