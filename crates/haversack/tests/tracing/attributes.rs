//! What each span says.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, BoxFuture, Context, Model, Params, Protocol, Provider, ReplyBuilder, Request, Retry,
    call, prompt, tool,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use opentelemetry::Value;
use opentelemetry::trace::{SpanKind, Status};
use serde_json::json;
use tracing::level_filters::LevelFilter;

use crate::recorder::{Recorder, assert_attributes, attribute, tree};

/// Doubles a number.
#[tool]
fn double(n: u8) -> u16 {
    u16::from(n) * 2
}

#[call("openai/gpt-5-mini", tools = [double])]
fn sums(question: &str) -> String {
    question.to_owned()
}

fn served(id: &str, server: &Server) -> Model {
    Model::new(id).base_url(server.url()).api_key("key").retry(Retry::none())
}

#[tokio::test]
async fn a_chat_span_has_the_request_the_reply_and_the_usage() {
    let recorder = Recorder::new();
    let server = Server::new([Answer::json(json!({
        "id": "reply-1",
        "model": "gpt-4.1-2025-04-14",
        "choices": [{"message": {"role": "assistant", "content": "[4"}, "finish_reason": "length"}],
        "usage": {
            "prompt_tokens": 30,
            "completion_tokens": 9,
            "prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 5},
            "completion_tokens_details": {"reasoning_tokens": 7},
        },
    }))]);
    let params = Params::new().temperature(0.5).top_p(0.9).max_tokens(9).seed(1).stop(["END"]);
    let model = served("openai/gpt-4.1:completions", &server).params(params);
    model.call("Go").format::<Vec<u8>>().await.unwrap();

    let [chat] = &recorder.take()[..] else { panic!("not one span") };
    assert_eq!((&chat.span_kind, &chat.status), (&SpanKind::Client, &Status::Unset));
    let port: i64 = server.url().rsplit(':').next().unwrap().parse().unwrap();
    assert_attributes!(chat, {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.stream": false,
        "gen_ai.request.temperature": 0.5,
        "gen_ai.request.top_p": 0.9,
        "gen_ai.request.max_tokens": 9,
        "gen_ai.request.seed": 1,
        "gen_ai.request.stop_sequences": r#"["END"]"#,
        "gen_ai.output.type": "json",
        "server.address": "127.0.0.1",
        "server.port": port,
        "gen_ai.response.id": "reply-1",
        "gen_ai.response.model": "gpt-4.1-2025-04-14",
        "gen_ai.response.finish_reasons": r#"["length"]"#,
        "gen_ai.usage.input_tokens": 30,
        "gen_ai.usage.output_tokens": 9,
        "gen_ai.usage.cache_read.input_tokens": 20,
        "gen_ai.usage.cache_write.input_tokens": 5,
        "gen_ai.usage.reasoning.output_tokens": 7,
    });
    assert_eq!(attribute(chat, "gen_ai.request.top_k"), None);
}

#[tokio::test]
async fn every_protocol_names_its_provider_and_times_its_first_chunk() {
    let recorder = Recorder::new();
    for wire in Wire::all() {
        let server = Server::new([wire.text("One two three.")]);
        let call = served(wire.model_id(), &server).call("Go");
        if wire.stream { call.stream().await.unwrap().finish().await } else { call.await }.unwrap();

        let [chat] = &recorder.take()[..] else { panic!("not one span") };
        let model = wire.model_id().split_once('/').unwrap().1;
        assert_eq!(chat.name, format!("chat {model}"));
        assert_attributes!(chat, {
            "gen_ai.request.model": model,
            "gen_ai.request.stream": wire.stream,
            "gen_ai.response.finish_reasons": r#"["stop"]"#,
            "gen_ai.provider.name": match wire.protocol {
                Protocol::Anthropic => "anthropic",
                Protocol::Gemini => "gcp.gemini",
                _ => "openai",
            },
        });
        let first_chunk = attribute(chat, "gen_ai.response.time_to_first_chunk");
        assert_eq!(matches!(first_chunk, Some(Value::F64(seconds)) if seconds > 0.0), wire.stream);
    }
}

#[tokio::test]
async fn a_fallback_has_a_span_of_its_own_and_a_retry_has_not() {
    let recorder = Recorder::new();
    let wire = Wire { protocol: Protocol::Anthropic, stream: false };
    let down =
        Server::new([Answer::json(wire.overloaded()).status(529).header("retry-after", "0")]);
    let model = served(wire.model_id(), &down).retry(Retry::default());
    let model = model.fallback(ScriptedModel::new().text("Here."));
    Agent::new("desk").model(model).run(&Context::new(()), "Go").await.unwrap();

    let spans = recorder.take();
    assert!(down.requests().len() > 1);
    assert_eq!(tree(&spans), ["invoke_agent desk", "  chat claude-haiku-4-5", "  chat model"]);
    let statuses = Vec::from_iter(spans.iter().map(|span| span.status.clone()));
    assert_eq!(statuses, [Status::Unset, Status::error(""), Status::Unset]);
    assert_attributes!(spans[1], {"error.type": "Server"});
    assert_eq!(spans[0].span_kind, SpanKind::Internal);
    assert_attributes!(spans[0], {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "desk",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "claude-haiku-4-5",
    });
}

#[tokio::test]
async fn a_run_that_fails_marks_its_agent() {
    let recorder = Recorder::new();
    let server = Server::new([Answer::json(json!({"error": {"message": "No."}})).status(401)]);
    let desk = Agent::new("desk").model(served("openai/gpt-5-mini", &server));
    desk.run(&Context::new(()), "Go").await.unwrap_err();
    let [agent, chat] = &recorder.take()[..] else { panic!("not two spans") };
    assert_attributes!(agent, {"error.type": "Auth"});
    assert_attributes!(chat, {"error.type": "Auth"});
}

#[tokio::test]
async fn a_tool_span_names_the_call_and_says_whether_it_failed() {
    let recorder = Recorder::new();
    let reply = ScriptedReply::new().call("double", json!({"n": 2}));
    let reply = reply.call("double", json!({"n": -1})).call("made_up", json!({}));
    let response = sums("Go").model(ScriptedModel::new().reply(reply)).await.unwrap();
    response.execute_tools().await;
    response.execute_tools().await;

    let [_, good, invalid, unknown] = &recorder.take()[..] else { panic!("not four spans") };
    assert_eq!((&good.span_kind, &good.status), (&SpanKind::Internal, &Status::Unset));
    assert_attributes!(good, {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "double",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.description": "Doubles a number.",
        "gen_ai.tool.call.id": response.tool_calls()[0].id().to_owned(),
    });
    assert_attributes!(invalid, {"gen_ai.tool.name": "double", "error.type": "Failed"});
    assert_attributes!(unknown, {"gen_ai.tool.name": "(unknown)", "error.type": "Failed"});
}

#[tokio::test]
async fn every_span_has_its_prompts_name_and_a_version_that_follows_the_text() {
    mod edited {
        #[super::prompt(tools = [super::double])]
        pub(super) fn sums(question: &str) -> String {
            format!("Briefly: {question}")
        }
    }
    let recorder = Recorder::new();
    let model = || ScriptedModel::new().call("double", json!({"n": 2})).text("4");
    let mut versions = Vec::new();
    for call in
        [sums("a").model(model()), sums("b").model(model()), edited::sums("a").call(model())]
    {
        call.run_tools().await.unwrap();
        let spans = recorder.take();
        let version = attribute(&spans[0], "gen_ai.prompt.version").unwrap();
        assert_eq!(spans.len(), 4);
        for span in spans {
            assert_attributes!(span, {"gen_ai.prompt.name": "sums", "gen_ai.prompt.version": version.clone()});
        }
        versions.push(version);
    }
    assert_eq!(versions[0], versions[1]);
    assert_ne!(versions[0], versions[2]);
}

/// Counts how often it is asked for what only a span needs.
struct Counting(Arc<AtomicUsize>);

impl Provider for Counting {
    fn name(&self) -> &str {
        "counting"
    }

    fn send<'a>(
        &'a self,
        _: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, haversack::Result<()>> {
        Box::pin(async { reply.text("Hi.").map(drop) })
    }

    fn server(&self, _: &Request) -> Option<(String, u16)> {
        self.0.fetch_add(1, Ordering::Relaxed);
        None
    }
}

#[tokio::test]
async fn attributes_are_not_worked_out_for_a_subscriber_that_wants_no_spans() {
    for (level, expected) in [(LevelFilter::WARN, 0), (LevelFilter::INFO, 1)] {
        let recorder = Recorder::up_to(level);
        let asked = Arc::new(AtomicUsize::new(0));
        let model = Model::from_provider(Counting(asked.clone()), "model").trace_content(true);
        model.call("Go").await.unwrap();
        assert_eq!((asked.load(Ordering::Relaxed), recorder.take().len()), (expected, expected));
    }
}
