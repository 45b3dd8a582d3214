//! What is recorded only on request, and what never is.

use haversack::hook::{self, AfterTool};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Content, Context, Media, Model, Retry, Sessions, ToolError, tool, tools};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use opentelemetry::trace::Status;
use opentelemetry_sdk::trace::SpanData;
use serde_json::{Value, json};

use crate::recorder::{Recorder, assert_attributes, attribute};

#[derive(Debug, serde::Serialize)]
struct Vault {
    token: &'static str,
}

/// Looks a word up.
#[tool]
fn look_up(ctx: Context<Vault>, word: &str) -> Result<String, ToolError> {
    assert!(!ctx.deps.token.is_empty());
    match word {
        "private-argument" => Ok("private-result".into()),
        "panic" => panic!("private-panic"),
        _ => Err(std::io::Error::other("private-hidden-error").into()),
    }
}

const PRIVATE: [&str; 10] = [
    "private-instructions",
    "private-question",
    "private-thought",
    "private-argument",
    "private-result",
    "private-hidden-error",
    "private-panic",
    "private_tool_name",
    "private-server-error",
    "private-answer",
];

fn context() -> Context<Vault> {
    let ctx = Context::new(Vault { token: "never-deps" });
    ctx.with_session(Sessions::in_memory(), "never-app", "never-user", "chat-7")
}

/// The spans of a run that has all of [`PRIVATE`] in it. Each request fails once, and falls back.
async fn run(recorder: &Recorder, ctx: &Context<Vault>, on_model: bool) -> Vec<SpanData> {
    let calls = ["private-argument", "other", "panic"]
        .into_iter()
        .fold(ScriptedReply::new().thought("private-thought"), |reply, word| {
            reply.call("look_up", json!({"word": word}))
        });
    let script = ScriptedModel::new().reply(calls.call("private_tool_name", json!({})));
    let error = json!({"error": {"message": "private-server-error never-key"}});
    let server = Server::new([Answer::json(error).status(500)]);
    let model = Model::new("openai/gpt-5-mini").api_key("never-key").retry(Retry::none());
    let model = model.base_url(format!("{}/v1?key=never-query", server.url()));
    let model = model.fallback(script.text("private-answer")).trace_content(on_model);

    let desk = Agent::new("desk").instructions("private-instructions").tools(tools![look_up]);
    desk.model(model).run(ctx, "private-question").await.unwrap();
    recorder.take()
}

fn parsed(span: &SpanData, key: &str) -> Value {
    serde_json::from_str(&attribute(span, key).expect(key).as_str()).unwrap()
}

#[tokio::test]
async fn content_is_recorded_only_on_request_and_deps_and_keys_never() {
    let recorder = Recorder::new();
    for (on_context, on_model, is_recorded) in [
        (None, false, false),
        (None, true, true),
        (Some(true), false, true),
        (Some(false), true, false),
    ] {
        let ctx = on_context.map_or_else(context, |record| context().with_trace_content(record));
        let spans = run(&recorder, &ctx, on_model).await;
        assert_eq!(spans.len(), 9);
        let everything = format!("{spans:?}");
        for text in PRIVATE {
            assert_eq!(everything.contains(text), is_recorded, "{text}: {on_context:?} {on_model}");
        }
        assert!(!everything.contains("never-"), "{everything}");
    }
}

#[tokio::test]
async fn content_has_the_shape_of_the_conventions() {
    let recorder = Recorder::new();
    let calls = ScriptedReply::new().call("look_up", json!({"word": "private-argument"}));
    let model =
        ScriptedModel::new().reply(calls).call("look_up", json!({"word": "x"})).text("Done.");
    let desk = Agent::new("desk").instructions("Be brief.").tools(tools![look_up]).model(model);
    let question = Content::from("What?").with(Media::new("image/png", b"pixels"));
    desk.run(&context().with_trace_content(true), question).await.unwrap();

    let [agent, _, found, second, failed, last] = &recorder.take()[..] else { panic!("not six") };
    let id = attribute(found, "gen_ai.tool.call.id").unwrap().to_string();
    let arguments = json!({"word": "private-argument"});
    assert_eq!(
        parsed(second, "gen_ai.input.messages"),
        json!([
            {"role": "user", "parts": [
                {"type": "text", "content": "What?"},
                {"type": "blob", "modality": "image", "mime_type": "image/png", "content": ""},
            ]},
            {"role": "assistant", "parts": [
                {"type": "tool_call", "id": id, "name": "look_up", "arguments": arguments},
            ]},
            {"role": "tool", "parts": [
                {"type": "tool_call_response", "id": id, "response": "private-result"},
            ]},
        ])
    );
    let text = |text: &str| json!([{"type": "text", "content": text}]);
    assert_eq!(
        parsed(last, "gen_ai.output.messages"),
        json!([{"role": "assistant", "parts": text("Done."), "finish_reason": "stop"}])
    );
    assert_eq!(parsed(last, "gen_ai.system_instructions"), text("Be brief."));
    assert_eq!(parsed(last, "gen_ai.tool.definitions")[0]["parameters"]["required"][0], "word");
    assert_eq!(parsed(found, "gen_ai.tool.call.arguments"), arguments);
    assert_attributes!(found, {"gen_ai.tool.call.result": "private-result"});
    assert_attributes!(agent, {"gen_ai.conversation.id": "chat-7"});
    assert_eq!(failed.status, Status::error("private-hidden-error"));
}

#[tokio::test]
async fn a_result_that_a_hook_redacts_is_recorded_redacted() {
    let recorder = Recorder::new();
    let model =
        ScriptedModel::new().call("look_up", json!({"word": "private-argument"})).text("OK");
    let redact = hook::on(|_: &Context<Vault>, event: &mut AfterTool| {
        event.set_content("[redacted]");
        Ok(())
    });
    let desk = Agent::new("desk").tools(tools![look_up]).model(model).hook(redact);
    desk.run(&context().with_trace_content(true), "Go").await.unwrap();

    let spans = recorder.take();
    assert_attributes!(spans[2], {"gen_ai.tool.call.result": "[redacted]"});
    assert!(!format!("{spans:?}").contains("private-result"));
}

#[tokio::test]
async fn arguments_of_too_many_values_are_recorded_as_text() {
    let recorder = Recorder::new();
    let arguments = format!(r#"{{"word":[{}0]}}"#, "[0],".repeat(300_000));
    let server = Server::new([Wire::CHAT.reply("", &[("a", "look_up", &arguments)])]);
    Wire::CHAT.model(&server).trace_content(true).call("Go").await.unwrap();

    let messages = parsed(recorder.take().last().unwrap(), "gen_ai.output.messages");
    assert!(messages[0]["parts"][0]["arguments"] == arguments);
}
