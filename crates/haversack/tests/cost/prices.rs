//! Amounts, rates, and what each protocol says of them.

use haversack::{Cost, ErrorKind, Price, Protocol, Usage, Usd};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;
use serde_json::{Value, json};

use crate::shop::{reply_with, served, usd};

async fn cost(id: &str, protocol: Protocol, fields: Value) -> Cost {
    let server = Server::new([reply_with(Wire { protocol, stream: false }, &fields)]);
    served(id, &server).call("Hello?").await.unwrap().cost()
}

async fn total(id: &str, protocol: Protocol, fields: Value) -> Option<Usd> {
    cost(id, protocol, fields).await.total()
}

#[test]
fn amounts_are_exact() {
    assert_eq!((0..10).map(|_| usd("0.1")).sum::<Usd>(), Usd::dollars(1));
    let read = [
        (" $12.50 ", 12_500_000_000),
        (".5", 500_000_000),
        ("1.13e-5", 11_300),
        ("2E2", 200_000_000_000),
        ("1e-30", 1),
        ("0e-30", 0),
    ];
    for (text, nanos) in read {
        assert_eq!(usd(text).nanos(), nanos, "{text}");
    }
    for text in
        ["", ".", "$", "-1", "1,50", "1.2.3", "NaN", "1e", "1e999", "1e30", "99999999999", "٣"]
    {
        assert_eq!(text.parse::<Usd>().unwrap_err().kind(), ErrorKind::InvalidInput, "{text}");
    }
    assert_eq!(Usd::MAX + Usd::MAX, Usd::MAX);
    assert_eq!(
        format!("{} {:.0} {:>7.2}", usd("0.000015"), usd("9.5"), usd("0.995")),
        "$0.000015 $10   $1.00"
    );
    for amount in [Usd::ZERO, usd("0.000000001"), Usd::MAX] {
        assert_eq!(serde_json::from_value::<Usd>(json!(amount)).unwrap(), amount);
    }
}

#[test]
fn a_model_has_its_price_by_every_route() {
    let same = [
        ("anthropic/claude-haiku-4-5", "anthropic/Claude-Haiku-4-5-20251001"),
        ("anthropic/claude-haiku-4-5", "foundry/claude-haiku-4-5@mine"),
        ("anthropic/claude-haiku-4-5", "vertex/claude-haiku-4-5@20251001"),
        ("anthropic/claude-haiku-4-5", "bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("google/gemini-2.5-flash", "vertex/gemini-2.5-flash"),
        ("google/gemini-2.5-flash", "google/models/gemini-2.5-flash"),
        ("openai/gpt-6-luna", "openai/gpt-6-luna-20260901:completions"),
        ("openai/gpt-6-luna", "azure/gpt-6-luna@production"),
        (
            "bedrock/us.amazon.nova-pro-v1:0",
            "bedrock/arn:aws:bedrock:us-east-1:1:inference-profile/us.amazon.nova-pro-v1:0",
        ),
        (
            "bedrock/us.amazon.nova-pro-v1:0",
            "bedrock/amazon.nova-pro-v1:0@arn:aws:bedrock:us-east-1:1:provisioned-model/a1",
        ),
    ];
    let cost =
        |id| Price::of(id).unwrap_or_else(|| panic!("{id}")).cost_of(&Usage::new(9_000, 700));
    for (first, second) in same {
        assert!(cost(first) > Usd::ZERO && cost(first) == cost(second), "{second}");
    }
    assert!(
        cost("bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0")
            > cost("anthropic/claude-haiku-4-5")
    );
    for id in [
        "xai/grok-4.3",
        "openrouter/openai/gpt-6-luna",
        "groq/openai/gpt-oss-120b",
        "deepseek/deepseek-flash",
    ] {
        assert!(cost(id) > Usd::ZERO, "{id}");
    }
    for id in ["local/default", "ollama/qwen3:8b", "vllm/gpt-6-luna", "llamacpp/any"] {
        assert_eq!(cost(id), Usd::ZERO, "{id}");
    }
    for id in [
        "openai/made-up",
        "acme/gpt-6-luna",
        "ollama/gpt-oss:120b-cloud",
        "openai/whisper-1",
        "openai/",
        "/",
        "é",
    ] {
        assert_eq!(Price::of(id), None, "{id}");
    }
}

#[tokio::test]
async fn caches_and_searches_have_their_own_rates() {
    let usage = json!({"usage": {
        "input_tokens": 1000, "output_tokens": 100, "cache_read_input_tokens": 10_000,
        "cache_creation_input_tokens": 6000, "cache_creation": {"ephemeral_1h_input_tokens": 2000},
        "server_tool_use": {"web_search_requests": 2},
    }});
    let parts = ["0.001", "0.0005", "0.001", "0.005", "0.004", "0.02"];
    let expected = parts.into_iter().map(usd).sum();
    assert_eq!(
        total("anthropic/claude-haiku-4-5", Protocol::Anthropic, usage).await,
        Some(expected)
    );
}

#[tokio::test]
async fn a_long_request_and_a_service_tier_change_all_rates() {
    for (input, tier, expected) in [
        (272_000, "default", "0.0277"),
        (272_001, "default", "0.0551502"),
        (272_000, "flex", "0.01385"),
        (272_000, "priority", "0.0554"),
    ] {
        let fields =
            json!({"service_tier": tier, "usage": {"input_tokens": input, "output_tokens": 1000}});
        let total = total("openai/gpt-6-luna", Protocol::OpenAiResponses, fields).await;
        assert_eq!(total, Some(usd(expected)), "{input} {tier}");
    }
}

#[tokio::test]
async fn sound_is_dearer_than_text() {
    let details = json!([{"modality": "TEXT", "tokenCount": 1000}, {"modality": "AUDIO", "tokenCount": 2000}]);
    let usage =
        json!({"usageMetadata": {"promptTokenCount": 3000, "promptTokensDetails": details}});
    assert_eq!(
        total("google/gemini-3-flash-preview", Protocol::Gemini, usage).await,
        Some(usd("0.0025"))
    );
}

#[tokio::test]
async fn a_providers_own_figure_comes_before_the_table_and_the_users_before_both() {
    let listed = "openrouter/openai/gpt-6-luna";
    let counted = |mut usage: Value| {
        usage["prompt_tokens"] = json!(1_000_000);
        json!({"usage": usage})
    };
    let stated = [
        ("openrouter/made-up", json!({"cost": 0.000_011_3}), "0.0000113"),
        (listed, json!({"cost": 0}), "0"),
        (
            listed,
            json!({"cost": 0.1, "is_byok": true, "cost_details": {"upstream_inference_cost": 2}}),
            "2.1",
        ),
        (listed, json!({"cost": {"total_cost": 0.25}}), "0.25"),
        ("xai/grok-4.3:completions", json!({"cost_in_usd_ticks": 37_756_000}), "0.0037756"),
    ];
    for (id, usage, expected) in stated {
        assert_eq!(
            total(id, Protocol::OpenAiChat, counted(usage)).await,
            Some(usd(expected)),
            "{expected}"
        );
    }
    let of_table = total(listed, Protocol::OpenAiChat, counted(json!({}))).await;
    for nonsense in [json!(-1), json!("much"), json!(1e300), json!([]), json!(null)] {
        assert_eq!(
            total(listed, Protocol::OpenAiChat, counted(json!({"cost": nonsense}))).await,
            of_table
        );
    }

    let server = Server::new([reply_with(Wire::CHAT, &counted(json!({"cost": 9})))]);
    let model = served(listed, &server).price(Price::per_million(Usd::dollars(2), Usd::ZERO));
    assert_eq!(model.call("Hello?").await.unwrap().cost().total(), Some(Usd::dollars(2)));
}

#[tokio::test]
async fn an_alias_costs_what_the_model_that_answered_does() {
    let fields = json!({"model": "gpt-6-luna-2026-09-01", "usage": {"prompt_tokens": 100_000}});
    let cost = cost("azure/production:completions", Protocol::OpenAiChat, fields).await;
    assert_eq!(cost.total(), Some(Usd::cents(1)));
}

#[tokio::test]
async fn what_is_not_known_is_not_zero() {
    let usage = json!({"usage": {"prompt_tokens": 100_000}});
    let known = cost("openai/gpt-6-luna:completions", Protocol::OpenAiChat, usage.clone()).await;
    let unlisted = cost("openai/made-up:completions", Protocol::OpenAiChat, usage).await;
    let uncounted = cost("openai/gpt-6-luna:completions", Protocol::OpenAiChat, json!({})).await;
    assert_eq!((unlisted.total(), uncounted.total()), (None, None));
    assert_eq!(unlisted.to_string(), "unknown");
    let both: Cost = [known, unlisted].into_iter().sum();
    assert_eq!((both.total(), both.to_string()), (None, "at least $0.01".into()));
    assert_eq!(
        Vec::from_iter(both.by_model().map(|(_, it)| it.total())),
        [Some(Usd::cents(1)), None]
    );
    assert_eq!(serde_json::from_value::<Cost>(json!(both)).unwrap(), both);
}

#[tokio::test]
async fn absurd_counts_saturate() {
    let most = u64::MAX;
    let usage = json!({"usage": {
        "input_tokens": most, "output_tokens": most, "cache_read_input_tokens": most,
        "cache_creation_input_tokens": 1, "cache_creation": {"ephemeral_1h_input_tokens": most},
        "server_tool_use": {"web_search_requests": most},
    }});
    assert_eq!(
        total("anthropic/claude-haiku-4-5", Protocol::Anthropic, usage).await,
        Some(Usd::MAX)
    );
}

#[tokio::test]
async fn a_recording_keeps_the_providers_own_figure() {
    use haversack::testing::Recording;

    let usage = json!({"usage": {"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25}});
    let server = Server::new([reply_with(Wire::CHAT, &usage)]);
    let name = format!("stated-{}.json", std::process::id());
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    for _ in 0..2 {
        let model = Recording::once(&path).unwrap().model(served("openrouter/made-up", &server));
        assert_eq!(model.call("Hello?").await.unwrap().cost().total(), Some(Usd::cents(25)));
    }
    assert_eq!(server.requests().len(), 1);
    std::fs::remove_file(path).unwrap();
}
