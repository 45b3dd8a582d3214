//! Azure's many forms of address, and its deployments.

use haversack::{Connection, Embedder, EmbeddingModel};
use haversack_testkit::counter::{Counter, counting};
use haversack_testkit::replies::KEY;
use haversack_testkit::server::{Answer, Received, Server};

use crate::model_at;

/// The request of the model `azure/name`, whose base URL has the path `base`.
async fn request(name: &str, base: &str) -> Received {
    let server = Server::new([Answer::new(418, "")]);
    let model = model_at(&format!("azure/{name}"), &server).base_url(server.url() + base);
    counting(&model, &Counter::context()).await.unwrap_err();
    server.requests().remove(0)
}

#[tokio::test]
async fn each_form_of_address_serves_each_api() {
    let project = "/api/projects/openai";
    for (base, before_openai) in [
        ("", ""),
        ("/?api-version=2024-10-21", ""),
        ("/openai", ""),
        ("/openai/v1/", ""),
        ("/openai/v1/responses", ""),
        ("/anthropic", ""),
        ("/anthropic/v1/messages", ""),
        (project, project),
        (&format!("{project}/openai"), project),
        (&format!("{project}/openai/v1"), project),
    ] {
        let openai = format!("{before_openai}/openai/v1");
        assert_eq!(request("m", base).await.path, format!("{openai}/chat/completions"), "{base}");
        assert_eq!(
            request("m:responses", base).await.path,
            format!("{openai}/responses"),
            "{base}"
        );
        assert_eq!(request("m:messages", base).await.path, "/anthropic/v1/messages", "{base}");
    }
}

#[tokio::test]
async fn a_whole_address_and_a_gateways_path_are_kept() {
    let whole = "/openai/responses?api-version=2025-04-01-preview";
    assert_eq!(request("m:responses", whole).await.path, whole);
    assert_eq!(request("m", "/team/openai").await.path, "/team/openai/chat/completions");
    let preview = request("m", "/openai/v1?api-version=preview").await;
    assert_eq!(preview.path, "/openai/v1/chat/completions?api-version=preview");
}

#[tokio::test]
async fn a_model_can_be_stated_beside_its_deployment() {
    for (name, path) in [
        ("gpt-6-luna@prod", "/openai/v1/responses"),
        ("gpt-6-luna@prod:completions", "/openai/v1/chat/completions"),
        ("claude-haiku-4-5@prod", "/anthropic/v1/messages"),
    ] {
        let sent = request(name, "").await;
        assert_eq!((&*sent.path, sent.json()["model"].as_str()), (path, Some("prod")), "{name}");
        assert_eq!(sent.header("api-key"), Some(KEY));
        assert_eq!(sent.header("x-api-key"), name.starts_with("claude").then_some(KEY));
    }
}

#[tokio::test]
async fn responses_stays_off_a_deployments_path() {
    let version = "?api-version=2024-10-21";
    for end in ["", "/chat/completions"] {
        let base = format!("/openai/deployments/prod{end}{version}");
        let sent = request("gpt-6-luna", &base).await;
        assert_eq!(
            (&*sent.path, sent.json()["model"].as_str()),
            ("/openai/v1/responses", Some("prod"))
        );
        let chat = format!("/openai/deployments/prod/chat/completions{version}");
        assert_eq!(request("gpt-6-luna:completions", &base).await.path, chat);
    }
}

#[tokio::test]
async fn embeddings_take_the_same_forms() {
    let server = Server::new([Answer::new(418, "")]);
    for (base, path) in [
        ("/openai", "/openai/v1/embeddings"),
        ("/openai/deployments/e", "/openai/deployments/e/embeddings"),
    ] {
        let connection = Connection::new().base_url(server.url() + base).api_key(KEY);
        EmbeddingModel::new("azure/e").connection(connection).embed(&["tea"]).await.unwrap_err();
        assert_eq!(server.requests().pop().unwrap().path, path);
    }
}
