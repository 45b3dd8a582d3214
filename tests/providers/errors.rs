//! What a failure says, and what it keeps to itself.

use std::time::Duration;

use haversack::{
    Connection, Context, EmbeddingModel, ErrorKind, HttpProvider, Model, Protocol, Providers, Retry,
};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

#[tokio::test]
async fn kinds_are_told_apart_in_every_vendors_form() {
    use ErrorKind::{
        Auth, BadRequest, ContextLength, Quota, RateLimit, Refusal, Server as Failed, Timeout,
    };
    let said = |words: &str| json!({"error": {"message": format!("Why. {words}")}});
    let over_a_minute = json!({"error": {
        "code": "rate_limit_exceeded",
        "message": "Why. Request too large for `m` on tokens per minute (TPM): Limit 6000, Requested 9000",
    }});
    let openai = |code: &str| json!({"error": {"code": code, "message": "Why."}});
    let anthropic = |kind: &str, message: &str| json!({"type": "error", "error": {"type": kind, "message": message}});
    let gemini = |detail| json!([{"error": {"message": "Why.", "details": [detail]}}]);
    let spent = json!({"error": {"message": "Why.", "details": {"error_code": "enforced_spend_limit_reached"}}});
    let quota = |id: &str| gemini(json!({"violations": [{"quotaId": id}]}));
    for (status, body, kind) in [
        (401, openai("invalid_api_key"), Auth),
        (403, anthropic("permission_error", "Why."), Auth),
        (400, gemini(json!({"reason": "API_KEY_INVALID"})), Auth),
        (429, openai("rate_limit_exceeded"), RateLimit),
        (429, quota("GenerateRequestsPerMinute"), RateLimit),
        (429, quota("GenerateRequestsPerDay"), Quota),
        (429, openai("insufficient_quota"), Quota),
        (429, spent, Quota),
        (402, json!({"error": {"code": 402, "message": "Why."}}), Quota),
        (400, openai("context_length_exceeded"), ContextLength),
        (400, anthropic("invalid_request_error", "Why. The prompt is too long"), ContextLength),
        (
            400,
            said("The prompt (length 9000) is longer than the maximum model length"),
            ContextLength,
        ),
        (400, said("Your request exceeded model token limit: 8192"), ContextLength),
        (413, over_a_minute.clone(), ContextLength),
        (429, over_a_minute, ContextLength),
        (413, anthropic("request_too_large", "Why."), ContextLength),
        (
            400,
            json!({"code": "invalid-argument", "error": "Why. Incorrect API key provided: x"}),
            Auth,
        ),
        (400, openai("content_filter"), Refusal),
        (
            400,
            json!({"error": {"message": "Why.", "innererror": {"code": "ResponsibleAIPolicyViolation"}}}),
            Refusal,
        ),
        (400, openai("content_policy_violation"), Refusal),
        (404, openai("model_not_found"), BadRequest),
        (422, json!({"detail": "Why."}), BadRequest),
        (408, json!({"message": "Why."}), Timeout),
        (500, json!({"error": "Why."}), Failed),
        (529, anthropic("overloaded_error", "Why."), Failed),
    ] {
        let server =
            Server::new([Answer::json(&body).status(status).header("x-request-id", "req_1")]);
        for wire in Wire::all() {
            let call = wire.model(&server).context_call(&Context::new(7), "Hi");
            let error = wire.send(call).await.unwrap_err();
            assert_eq!((error.kind(), error.status()), (kind, Some(status)), "{body}");
            assert!(error.message().starts_with("Why."), "{error}");
            assert_eq!(error.request_id(), Some("req_1"));
            assert_eq!(error.provider(), wire.model_id().split('/').next());
        }
    }
}

#[tokio::test]
async fn a_failed_response_is_asked_for_again_only_if_the_server_is_at_fault() {
    for (code, kind, requests) in [
        ("bio_policy", ErrorKind::Refusal, 1),
        ("misalignment_policy_violation", ErrorKind::Refusal, 1),
        ("image_content_policy_violation", ErrorKind::Refusal, 1),
        ("data_residency_mismatch", ErrorKind::BadRequest, 1),
        ("image_too_small", ErrorKind::BadRequest, 1),
        ("empty_image_file", ErrorKind::BadRequest, 1),
        ("failed_to_download_image", ErrorKind::BadRequest, 1),
        ("server_error", ErrorKind::Server, 3),
        ("vector_store_timeout", ErrorKind::Server, 3),
    ] {
        let response = json!({"status": "failed", "error": {"code": code, "message": "Why."}});
        let event = json!({"type": "response.failed", "response": response});
        for (stream, answer) in [(false, Answer::json(&response)), (true, Answer::events([event]))]
        {
            let wire = Wire { protocol: Protocol::OpenAiResponses, stream };
            let server = Server::new([answer]);
            let model = wire.model(&server).retry(crate::quick_retries());
            assert_eq!(wire.send(model.call("Hi")).await.unwrap_err().kind(), kind, "{code}");
            assert_eq!(server.requests().len(), requests, "{code}");
        }
    }
}

#[tokio::test]
async fn an_error_reads_as_one_line() {
    let body = json!({"error": {"message": "Slow down."}, "request_id": "req_2"});
    let server = Server::new([Answer::json(body).status(429)]);
    let error = Wire::CHAT.model(&server).call("Hi").await.unwrap_err();
    assert_eq!(error.to_string(), "openai: Slow down. (HTTP 429, request req_2)");
}

#[tokio::test]
async fn a_server_that_is_down_is_named_without_the_key_in_its_address() {
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let origin = format!("http://{}", not_listening.local_addr().unwrap());
    let model =
        Model::new("vllm/m").base_url(format!("{origin}/v1?key={KEY}")).retry(Retry::none());
    let error = model.call("Hi").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Connection);
    assert!(error.message().contains(&origin) && !format!("{error:?}").contains(KEY), "{error:?}");
}

#[tokio::test]
async fn a_handshake_that_never_ends_meets_the_connect_timeout() {
    let never_accepting = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let model = Model::new("vllm/m")
        .base_url(format!("https://{}", never_accepting.local_addr().unwrap()))
        .connect_timeout(Duration::from_millis(100))
        .retry(Retry::none());
    let error = model.call("Hi").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(error.message().contains("connect_timeout"), "{error}");
}

#[tokio::test]
async fn a_key_that_the_server_quotes_is_removed() {
    let secrets = [KEY, "in-a-header", "in-the-query", "in-the-body"];
    let quoted = json!({"error": {"message": format!("Refused: {}", secrets.join(", "))}});
    for answer in [
        Answer::json(&quoted).status(401).header("x-request-id", KEY),
        Answer::json(&quoted),
        Answer::events([&quoted]),
        Answer::new(200, format!("Refused: {}", secrets.join(" "))),
    ] {
        let server = Server::new([answer]);
        for wire in Wire::all() {
            let model = wire
                .model(&server)
                .base_url(server.url() + "?api-key=in-the-query")
                .header("x-gateway-auth", "Bearer in-a-header")
                .extra_body("api_key", "in-the-body");
            let shown = format!("{:?}", wire.send(model.call("Hi")).await.unwrap_err());
            assert!(shown.contains("Refused: [redacted]"), "{wire:?}: {shown}");
            assert!(secrets.iter().all(|secret| !shown.contains(secret)), "{wire:?}: {shown}");
        }
    }
}

#[tokio::test]
async fn a_login_that_the_server_quotes_is_removed_in_every_form() {
    let server = Server::with(|request, _| {
        let header = request.header("authorization").unwrap();
        Answer::new(401, format!("Refused: {header}, p@ssword, p%40ssword, the-token."))
    });
    let url = server.url().replace("//", "//the-token:p%40ssword@");
    let error = Model::new("vllm/m").base_url(url).api_key("").call("Hi").await.unwrap_err();
    assert!(
        error.message().contains("Basic [redacted], [redacted], [redacted], [redacted]."),
        "{error:?}"
    );
}

#[tokio::test]
async fn a_placeholder_key_is_not_taken_for_a_secret() {
    let server = Server::new([Answer::new(404, r#"{"error":"try ollama pull"}"#)]);
    let error = Wire::CHAT.model(&server).api_key("ollama").call("Hi").await.unwrap_err();
    assert_eq!(error.message(), "try ollama pull");
}

#[tokio::test]
async fn nothing_shows_a_key_in_debug() {
    let server = Server::new([Wire::CHAT.text("Hello")]);
    let url = format!("{}?key={KEY}", server.url());
    let connection = Connection::new().api_key(KEY).base_url(&url).header("x-auth", KEY);
    let provider =
        HttpProvider::new("acme", Protocol::OpenAiChat, &url).connection(connection.clone());
    let providers = Providers::new().with("acme", provider.clone());
    let embedder = EmbeddingModel::new("openai/e").connection(connection.clone());
    let model = Wire::CHAT.model(&server).base_url(&url).extra_body("key", KEY);
    let script = haversack::testing::ScriptedModel::new().text("Hello");
    script.model().api_key(KEY).call("Hi").await.unwrap();
    let ctx = Context::new(KEY).with_model(&model).with_providers(providers.clone());
    let call = model.context_call(&ctx, "Hi");
    let before = format!("{:?}", (connection, provider, providers, embedder, &model, &ctx, &call));
    let after = format!("{:?}", (call.await.unwrap(), script.requests()));
    assert!(!before.contains(KEY) && !after.contains(KEY), "{before}{after}");
}
