//! What each family of models takes, on every route to its maker.

use haversack::{ErrorKind, Message, Params, Thinking, ToolChoice, tools};
use serde_json::json;

use crate::fixtures::answering;
use crate::vendor::{Vendor, tide};

/// The model's ids, directly and through OpenRouter.
fn routes(name: &str) -> [String; 2] {
    let maker = match name {
        _ if name.starts_with("claude") => "anthropic",
        _ if name.starts_with("gemini") => "google",
        _ if name.starts_with("grok") => "xai",
        _ => "openai",
    };
    [format!("{maker}/{name}"), format!("openrouter/~{maker}/{name}")]
}

/// Checks that `params` are refused before sending for the first names, and sent for the others.
async fn check(params: Params, word: &str, refused: &[&str], sent: &[&str]) {
    for id in refused.iter().flat_map(|name| routes(name)) {
        let vendor = Vendor::new(&id, false, [answering(&id)]);
        let error = vendor.try_send(vendor.question().params(params.clone())).await.expect_err(&id);
        assert!(
            error.kind() == ErrorKind::Unsupported && error.message().contains(word),
            "{error}"
        );
        assert!(vendor.requests().is_empty(), "{id}");
    }
    for id in sent.iter().flat_map(|name| routes(name)) {
        let vendor = Vendor::new(&id, false, [answering(&id)]);
        vendor.send(vendor.question().params(params.clone())).await;
    }
}

#[tokio::test]
async fn thinking_is_stopped_only_where_it_can_be() {
    let refused = [
        "gpt-6-astra",
        "gpt-6.1-sol",
        "gpt-oss-120b",
        "o3",
        "claude-sonnet-5-6",
        "claude-opus-5.6",
        "claude-fable-5",
        "gemini-4-neon",
        "grok-4.5",
    ];
    let sent = [
        "gpt-6-luna",
        "gpt-6-sol",
        "gpt-6.1-terra",
        "claude-sonnet-5-5",
        "claude-haiku-5-5",
        "gemini-2.5-flash",
        "grok-4.3",
    ];
    check(Params::new().thinking(Thinking::Off), "Thinking::Off", &refused, &sent).await;
}

#[tokio::test]
async fn a_tool_is_forced_only_where_it_can_be() {
    let refused = ["claude-opus-5-5", "claude-sonnet-5.5", "claude-fable-5-1", "claude-mythos-5-2"];
    let sent = ["claude-haiku-5-5", "claude-fable-5", "claude-opus-5", "gpt-6-luna"];
    check(Params::new().tool_choice(ToolChoice::Required), "tool_choice", &refused, &sent).await;
}

#[tokio::test]
async fn sampling_that_a_model_would_ignore_is_refused() {
    let refused = ["gemini-3.6-flash", "gemini-3.5-flash-lite", "gemini-4-carbon"];
    let sent = ["gemini-3.5-flash", "gemini-3.1-flash-lite", "gemini-3.1-pro-preview"];
    for (params, word) in [
        (Params::new().temperature(0.2), "temperature"),
        (Params::new().top_p(0.5), "top_p"),
        (Params::new().top_k(5), "top_k"),
        (Params::new().presence_penalty(0.5), "presence_penalty"),
        (Params::new().frequency_penalty(0.5), "frequency_penalty"),
    ] {
        check(params, word, &refused, &sent).await;
    }
    let cool = Params::new().temperature(0.2);
    check(cool, "temperature", &["claude-opus-4-7", "claude-haiku-5-5"], &["claude-haiku-4-5"])
        .await;
}

#[tokio::test]
async fn a_newer_name_an_alias_and_a_retired_name_are_left_to_the_server() {
    let names = [
        "gpt-6.2-sol",
        "gpt-7-astra",
        "claude-opus-6",
        "claude-fable-5-3",
        "claude-sonnet-latest",
        "gemini-5-neon",
        "gemini-flash-latest",
        "grok-5",
        "gpt-3.5-turbo",
        "claude-3-opus-20240229",
    ];
    let all = Params::new().thinking(Thinking::Off).temperature(0.2);
    check(all.tool_choice(ToolChoice::Required), "", &[], &names).await;
}

#[tokio::test]
async fn a_makers_word_inside_another_name_means_nothing() {
    let id = "vllm/acme/qwen3-claude-opus-5-5-distill";
    let vendor = Vendor::new(id, false, [answering(id)]);
    vendor.send(vendor.question().params(Params::new().temperature(0.2))).await;
    assert_eq!(vendor.last().json()["temperature"], 0.2);
}

#[tokio::test]
async fn a_typed_answer_through_a_router_forces_its_tool_only_where_that_is_known_to_work() {
    for (name, choice) in [
        ("anthropic/claude-opus-5.5", json!(null)),
        ("~anthropic/claude-sonnet-latest", json!(null)),
        ("anthropic/claude-haiku-5.5", json!("required")),
    ] {
        let id = format!("openrouter/{name}");
        let vendor = Vendor::new(&id, false, [answering(&id)]);
        let call = vendor.model().call("When?").tools(tools![tide]);
        call.format::<Vec<u8>>().await.unwrap();
        let body = vendor.requests()[0].json();
        assert_eq!(body["tools"][1]["function"]["name"], "final_answer");
        assert_eq!(body["tool_choice"], choice, "{id}");
    }
}

#[tokio::test]
async fn a_routed_model_that_takes_no_prefill_gets_a_last_turn_of_the_users() {
    for (name, last) in [("claude-haiku-4.5", "assistant"), ("claude-sonnet-5.6", "user")] {
        let id = format!("openrouter/anthropic/{name}");
        let vendor = Vendor::new(&id, false, [answering(&id)]);
        vendor.send(vendor.model().call([Message::user("When?"), Message::assistant("At")])).await;
        assert_eq!(vendor.conversation().as_array().unwrap().last().unwrap()["role"], last);
    }
}
