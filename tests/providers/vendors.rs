//! What each row of the vendor table does to a request.

use haversack::{ErrorKind, History, Params, Providers, Request, Thinking, ToolChoice};
use haversack_testkit::child::Child;
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::{model_at, quick_retries};

/// The body of a request with a tool and `params`.
async fn body(id: &str, params: Params) -> haversack::Result<Value> {
    let server = Server::new([Wire::CHAT.text("Hello")]);
    let sent = counting(&model_at(id, &server).params(params), &Counter::context()).await;
    assert_eq!(server.requests().len(), usize::from(sent.is_ok()));
    sent.map(|_| server.requests()[0].json())
}

/// The assistant's message and the tool's, in the request that answers `message`.
async fn echo_of(id: &str, message: Value) -> (Value, Value) {
    let reply = json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]});
    let server = Server::new([Answer::json(reply), Wire::CHAT.text("Done")]);
    counting(&model_at(id, &server), &Counter::context()).run_tools().await.unwrap();
    let mut body = server.requests()[1].json();
    (body["messages"][1].take(), body["messages"][2].take())
}

fn calls() -> Value {
    json!([{"id": "call_abc-1", "type": "function", "function": {"name": "count", "arguments": "{}"}}])
}

/// Nothing is sent: the provider only says where it would go.
#[test]
fn each_vendor_has_its_own_address() {
    let child = Child::of(|prefix| {
        let server =
            Providers::new().get(prefix).unwrap().server(&Request::new("m", History::new()));
        server.map(|(host, port)| format!("{host}:{port}")).unwrap_or_default()
    });
    for (prefix, address) in [
        ("openai", "api.openai.com:443"),
        ("anthropic", "api.anthropic.com:443"),
        ("google", "generativelanguage.googleapis.com:443"),
        ("groq", "api.groq.com:443"),
        ("deepseek", "api.deepseek.com:443"),
        ("openrouter", "openrouter.ai:443"),
        ("mistral", "api.mistral.ai:443"),
        ("together", "api.together.xyz:443"),
        ("xai", "api.x.ai:443"),
        ("ollama", "localhost:11434"),
        ("vllm", "localhost:8000"),
        ("llamacpp", "localhost:8080"),
        ("azure", ""),
    ] {
        assert_eq!(child.run(prefix, &[("OPENAI_BASE_URL", "")]), address);
    }
}

#[tokio::test]
async fn no_parameter_is_sent_unless_it_was_set() {
    for prefix in Providers::new().prefixes() {
        let body = body(&format!("{prefix}/m:completions"), Params::new()).await.unwrap();
        let fields: Vec<_> = body.as_object().unwrap().keys().collect();
        assert_eq!(fields, ["model", "tools", "messages"], "{prefix}");
    }
}

#[tokio::test]
async fn every_parameter_is_either_sent_or_reported() {
    let new = Params::new;
    let each = [
        ("temperature", new().temperature(0.5)),
        ("max_tokens", new().max_tokens(77)),
        ("top_p", new().top_p(0.5)),
        ("top_k", new().top_k(7)),
        ("seed", new().seed(7)),
        ("stop", new().stop(["END"])),
        ("frequency_penalty", new().frequency_penalty(0.5)),
        ("presence_penalty", new().presence_penalty(0.5)),
        ("thinking", new().thinking(Thinking::High)),
        ("tool_choice", new().tool_choice(ToolChoice::Required)),
        ("parallel_tool_calls", new().parallel_tool_calls(false)),
        ("web_search", new().web_search(true)),
    ];
    let providers = Providers::new();
    let others = providers.prefixes().into_iter().map(|prefix| format!("{prefix}/m:completions"));
    for id in Wire::all()
        .map(|wire| wire.model_id().to_owned())
        .step_by(2)
        .chain(others)
        .chain(["ollama/m".into()])
    {
        let server = Server::new([Answer::new(418, "")]);
        let model = model_at(&id, &server);
        let ctx = Counter::context();
        counting(&model, &ctx).await.unwrap_err();
        for (name, params) in &each {
            let error = counting(&model, &ctx).params(params.clone()).await.unwrap_err();
            let requests = server.requests();
            if error.status().is_some() {
                assert_ne!(requests.last().unwrap().body, requests[0].body, "{id} dropped {name}");
            } else {
                assert_eq!(error.kind(), ErrorKind::Unsupported, "{id}: {error}");
                assert!(error.message().contains(name), "{id}: {error}");
            }
        }
    }
}

#[tokio::test]
async fn parameters_go_by_each_vendors_name() {
    let new = Params::new;
    let named = || new().tool_choice(ToolChoice::Tool("count".into()));
    let low = || new().thinking(Thinking::Low);
    for (id, params, field, value) in [
        ("openai/m:completions", new().max_tokens(9), "max_completion_tokens", json!(9)),
        ("ollama/m:completions", new().max_tokens(9), "max_tokens", json!(9)),
        ("mistral/m", new().seed(9), "random_seed", json!(9)),
        ("openai/m:completions", low(), "reasoning_effort", json!("low")),
        ("openrouter/m", low(), "reasoning", json!({"effort": "low"})),
        ("deepseek/m", new().thinking(Thinking::Off), "thinking", json!({"type": "disabled"})),
        ("vllm/m", low(), "chat_template_kwargs", json!({"enable_thinking": true})),
        (
            "groq/m",
            named(),
            "tool_choice",
            json!({"type": "function", "function": {"name": "count"}}),
        ),
        ("llamacpp/m", named(), "tool_choice", json!("required")),
        ("ollama/m:completions", new().tool_choice(ToolChoice::None), "tools", Value::Null),
        ("openrouter/m", new().web_search(true), "plugins", json!([{"id": "web"}])),
        ("openrouter/anthropic/m", new(), "cache_control", json!({"type": "ephemeral"})),
        ("openrouter/anthropic/m", new().cache(false), "cache_control", Value::Null),
    ] {
        assert_eq!(body(id, params).await.unwrap()[field], value, "{id}");
    }
    let refused = body("openai/m:completions", new().top_k(1)).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Unsupported);
    let not_a_number = body("vllm/m", new().temperature(f64::NAN)).await.unwrap_err();
    assert_eq!(not_a_number.kind(), ErrorKind::InvalidInput);
}

#[tokio::test]
async fn reasoning_goes_back_where_a_vendor_needs_it() {
    let thought = json!({"reasoning_content": "Hm.", "tool_calls": calls()});
    assert_eq!(echo_of("deepseek/m", thought).await.0["reasoning_content"], "Hm.");
    assert_eq!(
        echo_of("deepseek/m", json!({"tool_calls": calls()})).await.0["reasoning_content"],
        ""
    );

    let details = json!([{"type": "reasoning.encrypted", "data": "c2ln", "index": 0}]);
    let thought = json!({"reasoning_details": details, "tool_calls": calls()});
    assert_eq!(echo_of("openrouter/m", thought).await.0["reasoning_details"], details);

    let mut signed = calls();
    let extra = json!({"google": {"thought_signature": "c2ln"}});
    signed[0]["extra_content"] = extra.clone();
    let (echo, _) = echo_of("google/m:completions", json!({"tool_calls": signed})).await;
    assert_eq!(echo["tool_calls"][0]["extra_content"], extra);
}

#[tokio::test]
async fn mistral_gets_ids_of_nine_alphanumerics() {
    let (call, result) = echo_of("mistral/m", json!({"tool_calls": calls()})).await;
    let id = call["tool_calls"][0]["id"].as_str().unwrap();
    assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
    assert_eq!(result["tool_call_id"], id);
}

#[tokio::test]
async fn groqs_model_is_told_when_groq_rejects_its_call() {
    let rejected = json!({"error": {"code": "tool_use_failed", "message": "no such tool"}});
    let server = Server::new([Answer::json(rejected).status(400), Wire::CHAT.reply("", &[COUNT])]);
    let model = model_at("groq/m", &server).retry(quick_retries());
    let response = counting(&model, &Counter::context()).await.unwrap();
    assert!(server.requests()[1].body.contains("no such tool"));
    assert_eq!((response.tool_calls().len(), response.messages().len()), (1, 2));
}

#[tokio::test]
async fn deepseek_says_that_it_would_ignore_a_temperature_while_it_thinks() {
    let warm = || Params::new().temperature(0.5);
    for id in ["deepseek/deepseek-v4-flash", "deepseek/deepseek-v4-flash:responses"] {
        let error = body(id, warm()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.message().contains("Thinking::Off"), "{error}");
    }
    for (id, params) in [
        ("deepseek/deepseek-v4-flash", warm().thinking(Thinking::Off)),
        ("deepseek/deepseek-chat", warm()),
    ] {
        assert_eq!(body(id, params).await.unwrap()["temperature"], 0.5);
    }
}

#[tokio::test]
async fn azure_uses_responses_for_the_models_that_need_it_to_call_tools() {
    let server = Server::new([Answer::new(418, "")]);
    for (name, path) in [
        ("gpt-5.4", "responses"),
        ("gpt-5.6-sol", "responses"),
        ("gpt-5.6-sol:completions", "chat/completions"),
        ("gpt-5-mini", "chat/completions"),
        ("gpt-35-turbo", "chat/completions"),
        ("gpt-4o-2024-08-06", "chat/completions"),
        ("gpt-oss-120b", "chat/completions"),
    ] {
        model_at(&format!("azure/{name}"), &server).call("Hi").await.unwrap_err();
        assert_eq!(server.requests().last().unwrap().path, format!("/openai/v1/{path}"), "{name}");
    }
}

#[tokio::test]
async fn a_search_that_cannot_be_forced_says_so() {
    let server = Server::new([Wire::CHAT.text("Hello")]);
    let forced = Params::new().web_search(true).tool_choice(ToolChoice::Required);
    let error = model_at("openrouter/m", &server).params(forced).call("Hi").await.unwrap_err();
    assert_eq!((error.kind(), server.requests().len()), (ErrorKind::Unsupported, 0));
}
