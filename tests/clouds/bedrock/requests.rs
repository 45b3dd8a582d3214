//! What parameters, tools and formats become.

use std::time::Duration;

use haversack::{Agent, Context, ErrorKind, Params, Result, Thinking, ToolChoice, tools};
use haversack_testkit::server::Answer;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ARN, CLAUDE, LLAMA, NOVA, body, model, outline, server, text, tide_call};
use crate::tide;

async fn sent(name: &str, params: Params) -> Result<Value> {
    let server = server([text("Hello")]);
    let messages = vec![haversack::Message::system("Be brief."), haversack::Message::user("Hi")];
    model(name, &server).params(params).call(messages).tools(tools![tide]).await?;
    Ok(server.requests()[0].json())
}

#[tokio::test]
async fn each_parameter_has_its_place() {
    let params = Params::new().temperature(0.5).top_p(0.25).top_k(7).max_tokens(99).stop(["END"]);
    let config =
        json!({"maxTokens": 99, "temperature": 0.5, "topP": 0.25, "stopSequences": ["END"]});
    for (name, own) in
        [(CLAUDE, json!({"top_k": 7})), (NOVA, json!({"inferenceConfig": {"topK": 7}}))]
    {
        let request = sent(name, params.clone()).await.unwrap();
        assert_eq!(request["inferenceConfig"], config);
        assert_eq!(request["additionalModelRequestFields"], own);
    }
    let plain = sent(LLAMA, Params::new()).await.unwrap();
    assert_eq!(plain["inferenceConfig"], json!({}));
    assert_eq!(plain["toolConfig"]["tools"][0]["toolSpec"]["name"], "tide");
    let searching = sent(NOVA, Params::new().web_search(true)).await.unwrap();
    assert_eq!(searching["toolConfig"]["tools"][0]["systemTool"]["name"], "nova_grounding");
}

#[tokio::test]
async fn each_maker_is_told_to_think_in_its_own_words() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let nova = json!({"type": "enabled", "maxReasoningEffort": "low"});
    let stated = format!("anthropic.claude-sonnet-4-5@{ARN}");
    let budget = json!({"thinking": {"type": "enabled", "budget_tokens": 2048}});
    for (name, own) in [
        (CLAUDE, budget.clone()),
        (&stated, budget),
        (
            "global.anthropic.claude-opus-4-7",
            json!({"thinking": adaptive, "output_config": {"effort": "low"}}),
        ),
        ("openai.gpt-oss-120b-1:0", json!({"reasoning_effort": "low"})),
        ("us.openai.gpt-6-luna", json!({"reasoning": {"effort": "low"}})),
        ("qwen.qwen3-32b-v1:0", json!({"reasoning_config": "low"})),
        ("deepseek.v3.2", json!({"reasoning_effort": "high"})),
        ("us.amazon.nova-2-lite-v1:0", json!({"reasoningConfig": nova})),
    ] {
        let request = sent(name, Params::new().thinking(Thinking::Low)).await.unwrap();
        assert_eq!(request["additionalModelRequestFields"], own, "{name}");
    }
}

#[tokio::test]
async fn what_the_family_or_converse_refuses_fails_before_it_is_sent() {
    let new = Params::new;
    for (name, params, word) in [
        ("us.anthropic.claude-opus-4-7", new().temperature(0.2), "temperature"),
        ("us.anthropic.claude-opus-5-5", new().tool_choice(ToolChoice::Required), "tool_choice"),
        ("us.anthropic.claude-opus-5-5", new().thinking(Thinking::Off), "Thinking::Off"),
        ("openai.gpt-oss-120b-1:0", new().thinking(Thinking::Off), "Thinking::Off"),
        ("us.openai.gpt-6-luna", new().temperature(0.2), "temperature"),
        ("qwen.qwen3-32b-v1:0", new().stop(["END"]), "stop"),
        (CLAUDE, new().seed(1), "seed"),
        (CLAUDE, new().web_search(true), "web_search"),
        (NOVA, new().temperature(1.5), "temperature"),
        (NOVA, new().thinking(Thinking::High), "thinking"),
        ("amazon.nova-2-lite-v1:0", new().thinking(Thinking::High).max_tokens(9), "max_tokens"),
        (LLAMA, new().top_k(1), "top_k"),
        (LLAMA, new().parallel_tool_calls(false), "parallel_tool_calls"),
        (ARN, new().thinking(Thinking::High), "model@arn"),
    ] {
        let error = sent(name, params).await.unwrap_err();
        assert_eq!((error.kind(), error.status()), (ErrorKind::Unsupported, None), "{name}");
        assert!(error.message().contains(word), "{error}");
    }
}

#[tokio::test]
async fn a_choice_of_tool_is_said_once() {
    let choosing = |choice| Params::new().tool_choice(choice);
    let serial = json!({"type": "any", "disable_parallel_tool_use": true});
    for (params, converses, claudes) in [
        (choosing(ToolChoice::Auto), json!(null), json!(null)),
        (choosing(ToolChoice::Required), json!({"any": {}}), json!(null)),
        (choosing(ToolChoice::Tool("tide".into())), json!({"tool": {"name": "tide"}}), json!(null)),
        (choosing(ToolChoice::None), json!(null), json!({"type": "none"})),
        (choosing(ToolChoice::Required).parallel_tool_calls(false), json!(null), serial),
    ] {
        let request = sent(CLAUDE, params).await.unwrap();
        assert_eq!(request["toolConfig"]["toolChoice"], converses);
        assert_eq!(request["additionalModelRequestFields"]["tool_choice"], claudes);
    }
    assert!(sent(NOVA, choosing(ToolChoice::None)).await.unwrap()["toolConfig"].is_null());
}

#[tokio::test]
async fn cache_points_stand_where_the_model_takes_them() {
    let hour = || Params::new().cache_ttl(Duration::from_secs(3600));
    for (name, params, points, hours) in [
        (CLAUDE, Params::new(), 3, 0),
        (CLAUDE, hour(), 3, 3),
        (CLAUDE, Params::new().cache(false), 0, 0),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", Params::new(), 3, 0),
        ("anthropic.claude-3-haiku-20240307-v1:0", Params::new(), 0, 0),
        (NOVA, Params::new(), 2, 0),
        (LLAMA, Params::new(), 0, 0),
        (ARN, Params::new(), 0, 0),
    ] {
        let request = sent(name, params).await.unwrap().to_string();
        let count = |text| request.matches(text).count();
        assert_eq!((count("cachePoint"), count(r#""ttl":"1h""#)), (points, hours), "{name}");
    }
    for name in ["us.anthropic.claude-sonnet-4-20250514-v1:0", NOVA, LLAMA] {
        assert_eq!(sent(name, hour()).await.unwrap_err().kind(), ErrorKind::Unsupported, "{name}");
    }
}

#[derive(Debug, Deserialize, JsonSchema, PartialEq)]
struct Tide {
    hour: u8,
}

#[tokio::test]
async fn typed_output_is_native_or_a_forced_tool_or_asked_for() {
    for (name, place) in [
        (CLAUDE, "/outputConfig/textFormat/structure/jsonSchema/schema"),
        (NOVA, "/toolConfig/tools/0/toolSpec/inputSchema/json"),
        (LLAMA, "/system/0/text"),
    ] {
        let server = haversack_testkit::server::Server::with(move |request, _| {
            haversack_testkit::requests::export(name, haversack::Protocol::Bedrock, request);
            let tool = request.json()["toolConfig"]["tools"][0]["toolSpec"]["name"].clone();
            let call = json!([{"toolUse": {"toolUseId": "a", "name": tool, "input": {"hour": 6}}}]);
            if tool.is_null() {
                text(r#"{"hour":6}"#)
            } else {
                Answer::json(body(call, "tool_use"))
            }
        });
        let response = model(name, &server).call("When?").format::<Tide>().await.unwrap();
        assert_eq!(response.parse().unwrap(), Tide { hour: 6 });
        let request = server.requests()[0].json();
        assert!(request.pointer(place).unwrap().to_string().contains("hour"), "{name}");
    }
}

#[tokio::test]
async fn extra_fields_join_ours() {
    let server = server([text("Hello")]);
    let guardrail = json!({"guardrailIdentifier": "abc123", "guardrailVersion": "1"});
    let model = model(CLAUDE, &server)
        .params(Params::new().top_k(7))
        .extra_body("guardrailConfig", guardrail.clone())
        .extra_body("additionalModelRequestFields", json!({"anthropic_beta": ["a"]}));
    model.call("Hi").await.unwrap();
    let request = server.requests()[0].json();
    assert_eq!(request["guardrailConfig"], guardrail);
    assert_eq!(
        request["additionalModelRequestFields"],
        json!({"top_k": 7, "anthropic_beta": ["a"]})
    );
    assert_eq!(outline(&request), "u:text,cachePoint");
}

#[tokio::test]
async fn tokens_are_counted_by_the_model_behind_the_profile() {
    let server = server([Answer::json(json!({"inputTokens": 42}))]);
    let model = model(CLAUDE, &server);
    assert_eq!(model.call("Hi").tools(tools![tide]).count_tokens().await.unwrap(), 42);
    let request = &server.requests()[0];
    assert_eq!(request.path, "/model/anthropic.claude-sonnet-4-5-20250929-v1%3A0/count-tokens");
    assert!(request.json()["input"]["converse"]["toolConfig"].is_object());
}

#[tokio::test]
async fn a_deferred_tool_is_offered_once_a_search_has_found_it() {
    let input = json!({"query": "high water"});
    let search = json!({"toolUse": {"toolUseId": "s", "name": "search_tools", "input": input}});
    for name in [CLAUDE, NOVA] {
        let calling = [&search, &tide_call()].map(|it| Answer::json(body(json!([it]), "tool_use")));
        let server = server(calling.into_iter().chain([text("At six.")]));
        let agent = Agent::new("a").model(model(name, &server)).tools(tools![tide].deferred());
        assert_eq!(agent.run(&Context::new(()), "When?").await.unwrap().text(), "At six.");
        let requests = server.requests();
        let offered = [0, 1, 2].map(|index| {
            let tools = requests[index].json()["toolConfig"].to_string();
            [r#""name":"search_tools""#, r#""name":"tide""#].map(|name| tools.contains(name))
        });
        assert_eq!(offered, [[true, false], [true, true], [true, true]], "{name}");
        assert!(requests[2].body.contains("Six o'clock in Brest."), "{name}");
    }
}
