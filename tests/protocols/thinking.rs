//! One thinking level, in each model's own terms.

use haversack::{ErrorKind, Params, Thinking};
use serde_json::{Value, json};

use crate::fixtures::answering;
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, ROUTER, Vendor};

/// What each level from `Off` to `Max` becomes at the first of `pointers` that the request has.
async fn levels(id: &str, pointers: &[&str]) -> String {
    use Thinking::{High, Low, Max, Medium, Minimal, Off};
    let vendor = Vendor::new(id, false, [answering(id)]);
    let mut words = Vec::new();
    for level in [Off, Minimal, Low, Medium, High, Max] {
        words.push(match vendor.question().params(Params::new().thinking(level)).await {
            Ok(_) => {
                let body = vendor.last().json();
                let found = pointers.iter().find_map(|pointer| body.pointer(pointer));
                found.map_or("unset".into(), |value| value.to_string().replace('"', ""))
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => "error".to_owned(),
            Err(error) => panic!("{id}: {error}"),
        });
    }
    words.join(" ")
}

#[tokio::test]
async fn openais_models_get_an_effort_that_they_take_by_either_protocol() {
    for (name, expected) in [
        ("gpt-4o", "unset error error error error error"),
        ("o3", "error low low medium high high"),
        ("gpt-5-mini", "error minimal low medium high high"),
        ("gpt-5.1", "none low low medium high high"),
        ("gpt-5.2", "none low low medium high xhigh"),
        ("gpt-5.6", "none low low medium high max"),
        ("gpt-6-astra", "error low low medium high max"),
        ("gpt-7", "none low low medium high max"),
        ("gpt-4o-2024-11-20", "unset error error error error error"),
    ] {
        assert_eq!(levels(&format!("openai/{name}"), &["/reasoning/effort"]).await, expected);
        let by_chat = format!("openai/{name}:completions");
        assert_eq!(levels(&by_chat, &["/reasoning_effort"]).await, expected);
    }
    assert_eq!(levels(ROUTER, &["/reasoning/effort"]).await, "none minimal low medium high xhigh");
}

#[tokio::test]
async fn other_makers_models_get_an_effort_that_they_take() {
    for (id, expected) in [
        ("deepseek/deepseek-flash", "disabled low low medium high max"),
        ("groq/openai/gpt-oss-120b", "error low low medium high high"),
        ("fireworks/accounts/fireworks/models/gpt-oss-120b", "error low low medium high high"),
        ("xai/grok-4.3", "none low low medium high high"),
        ("xai/grok-4.5", "error low low medium high high"),
        ("mistral/mistral-small-latest", "none high high high high high"),
    ] {
        assert_eq!(levels(id, &["/reasoning_effort", "/thinking/type"]).await, expected, "{id}");
    }
}

#[tokio::test]
async fn claude_gets_a_budget_or_an_effort() {
    let pointers = ["/thinking/budget_tokens", "/output_config/effort", "/thinking/type"];
    for (name, expected) in [
        ("claude-3-5-haiku-20241022", "unset error error error error error"),
        ("claude-sonnet-4-20250514", "disabled 1024 2048 8192 16384 24000"),
        ("claude-haiku-4-5", "disabled 1024 2048 8192 16384 48000"),
        ("claude-sonnet-4-6", "disabled low low medium high max"),
        ("claude-sonnet-5-5", "between_tools low low medium high max"),
        ("claude-sonnet-5-6", "error low low medium high max"),
        ("claude-sonnet-6", "disabled low low medium high max"),
        ("claude-opus-5-5", "error low low medium high max"),
        ("claude-fable-5-1", "error low low medium high max"),
    ] {
        assert_eq!(levels(&format!("anthropic/{name}"), &pointers).await, expected, "{name}");
    }
}

#[tokio::test]
async fn gemini_gets_a_budget_or_a_level() {
    let pointers = [
        "/generationConfig/thinkingConfig/thinkingBudget",
        "/generationConfig/thinkingConfig/thinkingLevel",
    ];
    for (name, expected) in [
        ("gemini-2.0-flash", "unset error error error error error"),
        ("gemini-2.5-flash", "0 128 2048 8192 16384 24576"),
        ("gemini-2.5-flash-lite", "0 512 2048 8192 16384 24576"),
        ("gemini-2.5-pro", "error 128 2048 8192 16384 32768"),
        ("gemini-3-flash", "error MINIMAL LOW MEDIUM HIGH HIGH"),
        ("gemini-3-pro", "error LOW LOW HIGH HIGH HIGH"),
        ("gemini-4-carbon", "error LOW LOW MEDIUM HIGH HIGH"),
        ("gemini-4-hydrogen", "error LOW LOW MEDIUM HIGH XHIGH"),
        ("gemini-4-neon", "error LOW LOW MEDIUM HIGH XHIGH"),
        ("gemini-flash-latest", "0 LOW LOW MEDIUM HIGH HIGH"),
    ] {
        assert_eq!(levels(&format!("google/{name}"), &pointers).await, expected, "{name}");
    }
}

#[tokio::test]
async fn a_level_asks_for_readable_thoughts_and_no_level_asks_for_nothing() {
    for (id, pointer, wish) in [
        (GPT, "/reasoning/summary", json!("auto")),
        (GPT_CHAT, "/reasoning_effort", json!("low")),
        ("anthropic/claude-sonnet-4-6", "/thinking/display", json!("summarized")),
        (GEMINI, "/generationConfig/thinkingConfig/includeThoughts", Value::Bool(true)),
    ] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        vendor.ask().await;
        let body = vendor.last().body.replace("reasoning.encrypted_content", "");
        assert!(!body.contains("think") && !body.contains("reason"));
        vendor.send(vendor.question().params(Params::new().thinking(Thinking::Low))).await;
        assert_eq!(vendor.last().json().pointer(pointer), Some(&wish), "{id}");
    }
}

#[tokio::test]
async fn claudes_budget_leaves_room_for_the_answer_and_rules_out_sampling() {
    let vendor = Vendor::new(CLAUDE, false, [answering(CLAUDE)]);
    let high = || Params::new().thinking(Thinking::High);
    vendor.send(vendor.question().params(high().max_tokens(4_000))).await;
    assert_eq!(vendor.last().json()["thinking"]["budget_tokens"], 3_000);
    for (params, name) in
        [(high().max_tokens(1_000), "max_tokens"), (high().temperature(0.2), "temperature")]
    {
        let error = vendor.refusal(vendor.question().params(params)).await;
        assert!(
            error.kind() == ErrorKind::Unsupported && error.message().contains(name),
            "{error}"
        );
    }
}
