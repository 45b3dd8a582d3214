//! Entra's tokens, and Claude on Foundry.

use haversack::{
    BoxError, Connection, CredentialSource, Embedder, EmbeddingModel, HttpClient, Model, Protocol,
};
use haversack_testkit::child::Child;
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::{Offline, block_on, model_at};

pub(crate) fn answer(url: &str) -> String {
    let protocol = match url.rsplit('/').next() {
        Some("token") => {
            return json!({"access_token": "of-entra", "expires_in": 3600}).to_string();
        }
        Some("messages") => Protocol::Anthropic,
        _ => Protocol::OpenAiChat,
    };
    Wire { protocol, stream: false }.pieces("Hello", &[]).remove(0)
}

/// Each request of the models in `case`, as its address and its token or form. They have the
/// credentials of an application if `case` begins with `given`.
fn child() -> Child {
    Child::of(|case| {
        let client = Offline::new(answer);
        let application = CredentialSource::entra_client_secret("tenant", "client", "s3cret\n");
        for id in case.split(' ').skip(1) {
            let model = Model::new(id).http_client(client.clone());
            let model =
                if case.starts_with("given") { model.credentials(&application) } else { model };
            block_on(async { model.call("Hi").await }).unwrap();
        }
        let lines = client.addresses().into_iter().zip(client.header_or_body("authorization"));
        lines.map(|(address, secret)| format!("{address} {secret}\n")).collect()
    })
}

fn run(child: &Child, case: &str, variables: &[(&str, &str)]) -> Vec<String> {
    // Whatever went past the model's client would end here.
    let proxy = Server::new([Answer::new(502, "")]);
    let usual = [("ALL_PROXY", &*proxy.url()), ("AZURE_AUTHORITY_HOST", "https://login.test")];
    let said = child.run(case, &[&usual, variables].concat());
    assert_eq!(proxy.connections(), 0);
    said.lines().map(str::to_owned).collect()
}

#[test]
fn each_api_gets_a_token_of_its_own_scope_once() {
    let child = child();
    let variables =
        [("AZURE_OPENAI_ENDPOINT", "https://r.test"), ("ANTHROPIC_FOUNDRY_RESOURCE", "harbour")];
    let case = "given azure/m azure/claude-haiku-4-5 foundry/claude-haiku-4-5 azure/m";
    let login = |scope| {
        format!(
            "https://login.test/tenant/oauth2/v2.0/token client_id=client&client_secret=s3cret&\
             grant_type=client_credentials&scope=https%3A%2F%2F{scope}.azure.com%2F.default"
        )
    };
    let chat = "https://r.test/openai/v1/chat/completions Bearer of-entra";
    let wanted = [
        &*login("cognitiveservices"),
        chat,
        &login("ai"),
        "https://r.test/anthropic/v1/messages Bearer of-entra",
        "https://harbour.services.ai.azure.com/anthropic/v1/messages Bearer of-entra",
        chat,
    ];
    assert_eq!(run(&child, case, &variables), wanted);
    let project = [("AZURE_OPENAI_ENDPOINT", "https://r.test/api/projects/p")];
    assert_eq!(run(&child, "given azure/m", &project)[0], login("ai"));
}

#[test]
fn a_workloads_identity_is_found_in_the_environment() {
    let child = child();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("token");
    std::fs::write(&path, "of-the-cluster").unwrap();
    let variables = [
        ("AZURE_OPENAI_ENDPOINT", "https://r.test"),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "client"),
        ("AZURE_FEDERATED_TOKEN_FILE", path.to_str().unwrap()),
    ];
    let lines = run(&child, "ambient azure/m", &variables);
    assert!(lines[0].contains("client_assertion=of-the-cluster"), "{lines:?}");
    assert!(lines[1].ends_with("Bearer of-entra"), "{lines:?}");
}

/// An HTTP client that opens no socket, and fails.
struct Unplugged;

impl HttpClient for Unplugged {
    type Body = http_body_util::Full<bytes::Bytes>;

    async fn send(
        &self,
        _: http::Request<bytes::Bytes>,
    ) -> Result<http::Response<Self::Body>, BoxError> {
        Err("the network is down".into())
    }
}

#[test]
fn a_login_that_cannot_be_reached_is_worth_a_retry() {
    let child = Child::of(|_| {
        let server = Server::new([Answer::new(418, "")]);
        let application = CredentialSource::entra_client_secret("tenant", "client", "s3cret");
        let model = model_at("azure/m", &server).credentials(application).http_client(Unplugged);
        let error = block_on(async { model.call("Hi").await }).unwrap_err();
        format!("{} {error:?}", error.is_retryable())
    });
    let said = run(&child, "", &[]).concat();
    assert!(said.starts_with("true") && said.contains("no answer from login.test"), "{said}");
}

#[tokio::test]
async fn an_embedding_model_takes_a_deployment_after_its_name() {
    let server = Server::new([Answer::new(418, "")]);
    let connection = Connection::new().base_url(server.url()).api_key("key");
    let embedder = EmbeddingModel::new("azure/text-embedding-3-small@prod").connection(connection);
    embedder.embed(&["tea"]).await.unwrap_err();
    assert_eq!(server.requests()[0].json()["model"], "prod");
}
