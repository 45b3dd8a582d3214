//! Prompt caches: asking for one, and keeping the start of a request the same.

use haversack::{Content, ErrorKind, Media, Message, Params, tools};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::fixtures::{ANSWER, answering, calling};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, MISTRAL, ROUTER, Vendor, both_ways, tide};

/// The bytes of a request up to the end of its last message.
fn through_conversation<'b>(body: &'b str, field: &str) -> &'b str {
    let start = body.find(&format!("\"{field}\":[")).unwrap() + field.len() + 3;
    let mut values = serde_json::Deserializer::from_str(&body[start..]).into_iter();
    let _: serde::de::IgnoredAny = values.next().unwrap().unwrap();
    &body[..start + values.byte_offset() - 1]
}

#[tokio::test]
async fn each_request_begins_with_the_bytes_of_the_one_before() {
    for (id, stream) in both_ways([GPT, GPT_CHAT, CLAUDE, GEMINI, ROUTER, MISTRAL]) {
        // The second round of calls repeats the ids of the first.
        let vendor = Vendor::new(id, stream, [calling(id), calling(id), answering(id)]);
        // Long enough to be sent from where it lies, in a piece of its own.
        let table = "Brest\t06:00\n".repeat(2_000);
        let question = Content::from(table).with(Media::new("image/png", b"chart"));
        let prompt = [Message::system("You know the tides."), Message::user(question)];
        let answer = vendor.send(vendor.model().call(prompt).tools(tools![tide]).run_tools()).await;
        vendor.send(answer.resume("And low water?")).await;

        let requests = vendor.requests();
        assert_eq!(requests.len(), 4, "{id}");
        for pair in requests.windows(2) {
            let prefix = through_conversation(&pair[0].body, vendor.conversation_field());
            assert!(prefix.contains("You know the tides.") && prefix.contains("The time of high"));
            assert!(pair[1].body.starts_with(prefix), "{id}, streamed: {stream}");
        }
    }
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_unless_that_is_turned_off() {
    let vendor = Vendor::new(CLAUDE, false, [answering(CLAUDE)]);
    let prompt = [Message::system("You know the tides."), Message::user("When?")];
    let call = || vendor.model().call(prompt.clone()).tools(tools![tide]);
    call().await.unwrap();
    let body = vendor.last().json();
    for marked in [&body["tools"][0], &body["system"][0], &body] {
        assert_eq!(marked["cache_control"], json!({"type": "ephemeral"}));
    }
    assert_eq!(vendor.last().body.matches("cache_control").count(), 3);

    call().params(Params::new().cache(false)).await.unwrap();
    assert!(!vendor.last().body.contains("cache"));
}

#[tokio::test]
async fn providers_that_cache_by_themselves_are_told_nothing() {
    for id in [GPT, GPT_CHAT, GEMINI] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        vendor.send(vendor.question().params(Params::new().cache(true))).await;
        assert!(!vendor.last().body.contains("cache"), "{id}");
    }
}

#[tokio::test]
async fn the_system_prompt_has_a_breakpoint_from_gpt_5_6_unless_caching_is_turned_off() {
    let prompt = [Message::system("You know the tides."), Message::user("When?")];
    for (id, role, kind) in [
        ("openai/gpt-6-luna", "developer", "input_text"),
        ("openai/gpt-5.6-sol:completions", "system", "text"),
        ("openrouter/openai/gpt-6-luna", "system", "text"),
    ] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        vendor.send(vendor.model().call(prompt.clone())).await;
        let explicit = json!({"mode": "explicit"});
        let text = json!({"type": kind, "text": "You know the tides.", "prompt_cache_breakpoint": explicit});
        assert_eq!(vendor.conversation()[0], json!({"role": role, "content": [text]}));
        assert_eq!(vendor.last().body.matches("You know").count(), 1);
        assert_eq!(vendor.last().json().get("prompt_cache_options"), None);

        vendor.send(vendor.model().call(prompt.clone()).params(Params::new().cache(false))).await;
        assert_eq!(vendor.last().json()["prompt_cache_options"], explicit, "{id}");
        assert!(
            vendor.last().body.contains("You know") && !vendor.last().body.contains("breakpoint")
        );
    }
    for id in ["openai/gpt-5.5", "azure/gpt-prod"] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        for cache in [true, false] {
            let call = vendor.model().call(prompt.clone());
            vendor.send(call.params(Params::new().cache(cache))).await;
            assert!(!vendor.last().body.contains("cache"), "{id}");
        }
    }
}

#[tokio::test]
async fn all_of_anthropics_marks_have_the_lifetime_that_the_user_gave() {
    let vendor = Vendor::new(CLAUDE, false, [answering(CLAUDE)]);
    let mark = json!({"type": "ephemeral", "ttl": "1h"});
    let model = vendor.model().extra_body("cache_control", mark.clone());
    let prompt = [Message::system("You know the tides."), Message::user("When?")];
    model.call(prompt).tools(tools![tide]).await.unwrap();
    let body = vendor.last().json();
    for marked in [&body["tools"][0], &body["system"][0], &body] {
        assert_eq!(marked["cache_control"], mark);
    }
}

#[tokio::test]
async fn a_router_is_asked_to_cache_for_claude_under_an_alias_too() {
    for (name, is_asked) in [
        ("anthropic/claude-haiku-4.5", true),
        ("~anthropic/claude-sonnet-latest", true),
        ("z/glm", false),
    ] {
        let vendor = Vendor::new(&format!("openrouter/{name}"), false, [answering(ROUTER)]);
        vendor.ask().await;
        assert_eq!(vendor.last().json().get("cache_control").is_some(), is_asked, "{name}");
    }
}

#[tokio::test]
async fn a_lifetime_becomes_the_shortest_of_the_models_that_is_long_enough() {
    let cases = [
        ("anthropic/claude-haiku-4-5", 5, vec![]),
        ("anthropic/claude-haiku-4-5", 6, vec![r#""ttl":"1h""#; 3]),
        ("anthropic/claude-haiku-4-5", 600, vec![r#""ttl":"1h""#; 3]),
        ("openrouter/anthropic/claude-haiku-4.5", 60, vec![r#""ttl":"1h""#]),
        ("openai/gpt-6-luna", 30, vec![]),
        ("openai/gpt-6-luna", 60, vec![r#""ttl":"12h""#]),
        ("openai/gpt-6-luna:completions", 30, vec![]),
        ("openai/gpt-5.2", 60, vec![r#"retention":"24h""#]),
    ];
    for (id, minutes, expected) in cases {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let params = Params::new().cache_ttl(std::time::Duration::from_secs(minutes * 60));
        let prompt = [Message::system("Be brief."), Message::user("When?")];
        let call = vendor.model().call(prompt.to_vec()).tools(tools![tide]);
        vendor.send(call.params(params)).await;
        let sent = vendor.last().body;
        let lifetimes = sent.matches("\"ttl\"").chain(sent.matches("retention")).count();
        assert_eq!(lifetimes, expected.len(), "{id}, {minutes}");
        assert!(expected.iter().all(|field| sent.contains(field)), "{id}, {minutes}");
    }
}

#[tokio::test]
async fn a_lifetime_that_cannot_be_sent_is_an_error_and_a_fallback_goes_without() {
    let hour = Params::new().cache_ttl(std::time::Duration::from_secs(3600));
    for id in [GEMINI, "ollama/qwen3", "groq/openai/gpt-oss-120b", "openai/gpt-6-luna:completions"]
    {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let error = vendor.refusal(vendor.question().params(hour.clone())).await;
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{id}");
        assert!(error.message().contains("`cache_ttl`"), "{error}");
    }
    let down = Vendor::on(CLAUDE, false, Server::new([Answer::new(500, "down")]));
    let next = Vendor::new(GEMINI, false, [answering(GEMINI)]);
    let model = down.model().params(hour).fallback(next.model());
    assert_eq!(model.call("When?").await.unwrap().text(), ANSWER);
}
