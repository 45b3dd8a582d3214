//! Keys, addresses, headers, clients and pools, and providers of the user's own.

use haversack::{
    BoxFuture, Call, Connection, Context, ErrorKind, HttpProvider, Model, Protocol, Provider,
    Providers, ReplyBuilder, Request, Result,
};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::model_at;

fn greeter() -> Server {
    Server::new([Wire::CHAT.text("Hello")])
}

#[tokio::test]
async fn base_urls_are_taken_as_people_write_them() {
    let gemini = "/v1beta/models/m:generateContent";
    for (id, written, path) in [
        ("openai/m", "/v1", "/v1/responses"),
        ("openai/m:completions", "/v1/", "/v1/chat/completions"),
        ("openai/m:completions", "/v1// \n", "/v1/chat/completions"),
        ("openai/m:completions", "/v1/chat/completions", "/v1/chat/completions"),
        (
            "azure/m",
            "/openai/deployments/d?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
        ("llamacpp/m:messages", "", "/v1/messages"),
        ("llamacpp/m:responses", "", "/v1/responses"),
        ("anthropic/m", "/v1/", "/v1/messages"),
        ("anthropic/m", "/gateway", "/gateway/v1/messages"),
        ("google/m", "/", gemini),
        ("google/m", "/v1beta", gemini),
        ("google/m:completions", "", "/v1beta/openai/chat/completions"),
    ] {
        let server = Server::new([Answer::new(404, "")]);
        let model = model_at(id, &server).base_url(server.url() + written);
        let error = model.call("Hi").await.unwrap_err();
        assert!(format!("{error:?}").contains("base URL"), "{error:?}");
        model.call("Hi").stream().await.unwrap_err();
        let streamed = path.replace(":generateContent", ":streamGenerateContent?alt=sse");
        let paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
        assert_eq!(paths, [path, &streamed], "{id} at {written:?}");
    }
}

#[tokio::test]
async fn a_wrong_setting_is_named_and_nothing_is_sent() {
    let server = greeter();
    let model = || Wire::CHAT.model(&server);
    for (model, cause) in [
        (model().base_url(server.url().replace("http://", "")), "begins with http://"),
        (model().base_url(""), "begins with http://"),
        (model().api_key("sk-\u{200b}pasted"), "the API key holds"),
        (model().header("x-team", "a\r\nx-admin: yes"), "the header `x-team` holds a line break"),
        (model().header("x team", "a"), "a header's name"),
        (model_at("gpt-5-mini", &server), "write `provider/name`"),
        (model_at("openai/", &server), "write `provider/name`"),
        (model_at("opnai/gpt-5-mini", &server), "no provider is called `opnai`"),
    ] {
        let error = model.call("Hi").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(error.message().contains(cause), "{error}");
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn headers_and_body_fields_reach_every_protocol() {
    for wire in Wire::all() {
        let server = Server::new([wire.text("Hello")]);
        let model =
            wire.model(&server).header("X-Team", "search").extra_body("tier", json!({"a": 1}));
        wire.send(model.call("Hi")).await.unwrap();
        let request = &server.requests()[0];
        assert_eq!(request.header("x-team"), Some("search"), "{wire:?}");
        assert_eq!(request.json()["tier"], json!({"a": 1}), "{wire:?}");
    }
}

#[tokio::test]
async fn a_body_field_is_merged_with_ours() {
    let server = greeter();
    let model = Wire::CHAT
        .model(&server)
        .params(haversack::Params::new().temperature(1.0).seed(1).stop(["a"]))
        .extra_body("stream_options", json!({"more": 1}))
        .extra_body("stop", json!(["b"]))
        .extra_body("seed", Value::Null)
        .extra_body("temperature", 0.5);
    model.call("Hi").stream().await.unwrap().finish().await.unwrap();
    let body = server.requests()[0].json();
    assert_eq!(body["stream_options"], json!({"include_usage": true, "more": 1}));
    assert_eq!((&body["stop"], &body["temperature"]), (&json!(["a", "b"]), &json!(0.5)));
    assert_eq!(body.get("seed"), None);
}

#[tokio::test]
async fn tenants_share_a_connection_and_not_a_key() {
    for wire in Wire::all() {
        let server = Server::new([wire.text("Hello")]);
        let keys = ["key-a", "key-b", "key-c", "key-d", "key-e", "key-f"];
        for key in keys {
            wire.send(wire.model(&server).api_key(key).call("Hi")).await.unwrap();
        }
        for (request, key) in server.requests().iter().zip(keys) {
            assert!(request.headers.iter().any(|(_, value)| value.ends_with(key)), "{wire:?}");
        }
        // A call may begin a moment before the last connection is back in the pool.
        assert!(server.connections() <= 2, "{wire:?}: {}", server.connections());
    }
}

#[test]
fn a_model_outlives_the_runtime_that_it_was_first_called_on() {
    let server = greeter();
    let model = Wire::CHAT.model(&server);
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let call = || async { model.call("Hi").await.unwrap().text().to_owned() };
    let idle = runtime();
    assert_eq!(idle.block_on(call()), "Hello");
    assert_eq!(runtime().block_on(call()), "Hello");
    assert_eq!(runtime().block_on(call()), "Hello");
    assert_eq!(model.call("Hi").blocking().call().unwrap().text(), "Hello");
}

#[tokio::test]
async fn a_user_and_password_in_the_address_stand_for_a_missing_key() {
    let server = greeter();
    let url = server.url().replace("//", "//ann:p%40ss@");
    let model = Model::new("vllm/m").base_url(url);
    for (key, sent) in [("", "Basic YW5uOnBAc3M="), ("a-key", "Bearer a-key")] {
        model.clone().api_key(key).call("Hi").await.unwrap();
        let request = server.requests().pop().unwrap();
        assert_eq!(request.header("authorization"), Some(sent));
        assert_eq!(request.header("host"), server.url().strip_prefix("http://"));
    }
}

#[tokio::test]
async fn a_server_can_be_given_a_prefix_in_any_protocol() {
    for wire in Wire::all() {
        let server = Server::new([wire.text("Hello")]);
        let acme = HttpProvider::new("acme", wire.protocol, server.url())
            .connection(Connection::new().api_key(KEY).header("x-team", "ours"));
        let ctx = Context::new(()).with_providers(Providers::new().with("acme", acme));
        let model = Model::new("acme/team/big:8b").header("x-team", "theirs");
        assert_eq!(wire.send(model.context_call(&ctx, "Hi")).await.unwrap().text(), "Hello");
        let request = &server.requests()[0];
        assert!(request.headers.iter().any(|(_, value)| value.ends_with(KEY)), "{wire:?}");
        assert_eq!(request.header("x-team"), Some("theirs"));
        if wire.protocol != Protocol::Gemini {
            assert_eq!(request.json()["model"], "team/big:8b");
        }
    }
}

struct Parrot;

impl Provider for Parrot {
    fn name(&self) -> &str {
        "parrot"
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        let heard = request.history.last().unwrap().text();
        let connection = &request.connection;
        if &*request.model == "nosy" {
            let given = (connection.get_api_key(), connection.get_base_url());
            assert_eq!(given, (Some("k"), Some("u")));
            assert!(connection.get_headers().eq([("a", "b")]));
        }
        Box::pin(async move { reply.text(&format!("{}: {heard}", request.model)).map(drop) })
    }
}

#[tokio::test]
async fn a_provider_of_the_users_own_comes_before_a_built_in_one() {
    let server = greeter();
    let ctx = Context::new(()).with_providers(Providers::new().with("vllm", Parrot));
    let call = || Call::with_context(&ctx, "Hi").model(model_at("vllm/polly", &server));
    assert_eq!(call().await.unwrap().text(), "polly: Hi");
    assert_eq!(call().stream().await.unwrap().finish().await.unwrap().text(), "polly: Hi");
    assert_eq!(Model::from_provider(Parrot, "joe").call("Hi").await.unwrap().text(), "joe: Hi");
    assert_eq!(model_at("vllm/polly", &server).call("Hi").await.unwrap().text(), "Hello");
}

#[tokio::test]
async fn a_providers_name_is_no_part_of_its_models_name() {
    let server = Server::new([Wire::CHAT.text("Hello")]);
    let provider = HttpProvider::new("acme/eu", Protocol::OpenAiChat, server.url());
    Model::from_provider(provider, "maker/small").call("Hi").await.unwrap();
    assert_eq!(server.requests()[0].json()["model"], "maker/small");
}

#[tokio::test]
async fn a_provider_of_the_users_own_can_be_shared_and_reads_its_models_settings() {
    let shared: std::sync::Arc<dyn Provider> = std::sync::Arc::new(Parrot);
    let model = Model::from_provider(shared, "nosy").api_key("k\n").base_url("u").header("a", "b");
    assert_eq!(model.call("Hi").await.unwrap().text(), "nosy: Hi");
}

#[tokio::test]
async fn anthropic_is_told_the_version_of_its_api_unless_the_model_names_another() {
    let server = Server::new([Wire { protocol: Protocol::Anthropic, stream: false }.text("Hi")]);
    let model = model_at("anthropic/m", &server);
    model.call("Hi").await.unwrap();
    model.header("anthropic-version", "2030-01-01").call("Hi").await.unwrap();
    let requests = server.requests();
    let versions = requests.iter().map(|request| request.header("anthropic-version"));
    assert!(versions.eq([Some("2023-06-01"), Some("2030-01-01")]));
}
