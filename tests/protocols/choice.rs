//! Whether the model may, or must, call a tool.

use haversack::{ErrorKind, Params, Thinking, ToolChoice};
use serde_json::{Value, json};

use crate::fixtures::{ANSWER, answering, calling};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, Vendor, both_ways};

fn choose(choice: ToolChoice) -> Params {
    Params::new().tool_choice(choice)
}

fn choice_in(body: &Value) -> &Value {
    body.get("tool_choice").unwrap_or(&body["toolConfig"]["functionCallingConfig"])
}

#[tokio::test]
async fn each_choice_has_its_form_in_each_protocol() {
    for (id, stream) in both_ways([GPT, GPT_CHAT, CLAUDE, GEMINI]) {
        let expected = match id {
            GPT => json!(["auto", "none", "required", {"type": "function", "name": "tide"}]),
            GPT_CHAT => {
                json!(["auto", "none", "required", {"type": "function", "function": {"name": "tide"}}])
            }
            CLAUDE => {
                json!([{"type": "auto"}, {"type": "none"}, {"type": "any"}, {"type": "tool", "name": "tide"}])
            }
            _ => {
                json!([{"mode": "AUTO"}, {"mode": "NONE"}, {"mode": "ANY"}, {"mode": "ANY", "allowedFunctionNames": ["tide"]}])
            }
        };
        let vendor = Vendor::new(id, stream, [answering(id)]);
        let mut sent = Vec::new();
        let named = ToolChoice::Tool("tide".into());
        for choice in [ToolChoice::Auto, ToolChoice::None, ToolChoice::Required, named] {
            vendor.send(vendor.question().params(choose(choice))).await;
            sent.push(choice_in(&vendor.last().json()).clone());
        }
        assert_eq!(json!(sent), expected, "{id}");
    }
}

#[tokio::test]
async fn a_forced_choice_lapses_after_the_first_reply_so_that_the_loop_ends() {
    for (id, stream) in both_ways([GPT, GPT_CHAT, CLAUDE, GEMINI]) {
        let vendor = Vendor::new(id, stream, [calling(id), answering(id)]);
        let call = vendor.question().params(choose(ToolChoice::Required)).run_tools();
        assert_eq!(vendor.send(call).await.text(), ANSWER);
        let forced = vendor.requests().into_iter().map(|sent| !choice_in(&sent.json()).is_null());
        assert_eq!(forced.collect::<Vec<_>>(), [true, false], "{id}");
    }
}

#[tokio::test]
async fn a_choice_needs_its_tool() {
    for id in [GPT, GPT_CHAT, CLAUDE, GEMINI] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let unknown = vendor.question().params(choose(ToolChoice::Tool("wind".into())));
        let error = vendor.refusal(unknown).await;
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.message().contains("wind"),
            "{error}"
        );

        let bare = |choice| vendor.model().call("Hi").params(choose(choice));
        assert_eq!(
            vendor.refusal(bare(ToolChoice::Required)).await.kind(),
            ErrorKind::InvalidInput
        );
        vendor.send(bare(ToolChoice::None)).await;
        assert_eq!(choice_in(&vendor.last().json()), &Value::Null, "{id}");
    }
}

#[tokio::test]
async fn a_model_that_cannot_be_forced_says_so() {
    let forced = || choose(ToolChoice::Required);
    for (id, params) in [
        (CLAUDE, forced().thinking(Thinking::Low)),
        ("anthropic/claude-opus-5-5", forced()),
        ("deepseek/deepseek-reasoner", forced()),
    ] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let error = vendor.refusal(vendor.question().params(params)).await;
        assert!(error.kind() == ErrorKind::Unsupported && error.message().contains("tool_choice"));
    }
}

#[tokio::test]
async fn one_call_at_a_time_is_asked_for_where_it_can_be() {
    let serial = || Params::new().parallel_tool_calls(false);
    for (id, pointer, value) in [
        (GPT, "/parallel_tool_calls", false),
        (GPT_CHAT, "/parallel_tool_calls", false),
        (CLAUDE, "/tool_choice/disable_parallel_tool_use", true),
    ] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        vendor.send(vendor.question().params(serial())).await;
        assert_eq!(vendor.last().json().pointer(pointer), Some(&json!(value)), "{id}");
    }
    let vendor = Vendor::new(GEMINI, false, [answering(GEMINI)]);
    assert_eq!(
        vendor.refusal(vendor.question().params(serial())).await.kind(),
        ErrorKind::Unsupported
    );
}
