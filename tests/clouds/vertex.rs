//! Vertex's addresses and Google's credentials.

use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use haversack::{Credential, CredentialSource, ErrorKind, Model, Protocol};
use haversack_testkit::child::Child;
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value, json};

use crate::{Offline, block_on, model_at};

pub(crate) const GEMINI: Wire = Wire { protocol: Protocol::Gemini, stream: false };

const GOOGLES_LOGIN: &str = "https://oauth2.googleapis.com/token";

static PRIVATE_KEY: LazyLock<String> = LazyLock::new(|| {
    let made = Command::new("openssl").args(["genpkey", "-algorithm", "RSA"]).output();
    String::from_utf8(made.expect("openssl is installed").stdout).unwrap()
});

/// A service account whose tokens come from `tokens`.
pub(crate) fn key(tokens: &Server) -> String {
    let key = json!({
        "type": "service_account", "project_id": "of-the-account", "private_key": *PRIVATE_KEY,
        "client_email": "bot@example.com", "token_uri": tokens.url(),
    });
    format!("{key:#}")
}

pub(crate) fn token_server() -> Server {
    Server::with(|_, index| {
        Answer::json(json!({"access_token": format!("google-token-{index}"), "expires_in": 3600}))
    })
}

#[test]
fn each_place_has_its_address() {
    let child = Child::of(|case| {
        let [name, region, project, secret] = Vec::from_iter(case.split(' '))[..] else { panic!() };
        let client = Offline::new(|_| String::new());
        let mut model = Model::new(format!("vertex/{name}")).http_client(client.clone());
        model = if region.is_empty() { model } else { model.region(region) };
        model = if project.is_empty() { model } else { model.project(project) };
        model = match secret {
            "key" => model.api_key("express"),
            _ => model.credentials(Credential::bearer("token")),
        };
        let model = model.retry(haversack::Retry::none());
        let error = block_on(async { model.call("Hi").await }).unwrap_err();
        client.addresses().pop().unwrap_or_else(|| format!("{:?}: {error}", error.kind()))
    });
    let gemini = "publishers/google/models/gemini-3-flash:generateContent";
    let claude = "publishers/anthropic/models/claude-haiku-4-5@20251001:rawPredict";
    #[rustfmt::skip]
    let cases = [
        ("gemini-3-flash  p token", format!("https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global/{gemini}")),
        ("gemini-3-flash eu p token", format!("https://aiplatform.eu.rep.googleapis.com/v1beta1/projects/p/locations/eu/{gemini}")),
        ("gemini-3-flash   key", format!("https://aiplatform.googleapis.com/v1beta1/{gemini}")),
        ("claude-haiku-4-5@20251001 us-east5 p token", format!("https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/{claude}")),
        ("endpoints/7  p token", "https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global/endpoints/7:generateContent".into()),
        ("meta/llama:completions  p token", "https://aiplatform.googleapis.com/v1/projects/p/locations/global/endpoints/openapi/chat/completions".into()),
        ("gemini-3-flash   token", "Config: vertex: no project".into()),
        ("gemini-3-flash europe-west4  key", "Config: vertex: no project".into()),
        ("gemini-3-flash other.test/ p token", "Config: vertex: the region".into()),
        ("gemini-3-flash  p/../q token", "Config: vertex: the project".into()),
    ];
    for (case, start) in cases {
        let said = child.run(case, &[]);
        assert!(said.starts_with(&start), "{case}: {said}");
    }
    let variables = [("GOOGLE_CLOUD_PROJECT", "q"), ("GOOGLE_CLOUD_LOCATION", "us")];
    assert!(child.run("gemini-3-flash   token", &variables).contains("/projects/q/locations/us/"));
}

fn in_project(name: &str, server: &Server) -> Model {
    model_at(&format!("vertex/{name}"), server)
        .credentials(Credential::bearer("token"))
        .project("p")
        .region("global")
}

#[tokio::test]
async fn claude_has_a_version_in_place_of_its_name_and_keeps_its_familys_rules() {
    let wire = Wire { protocol: Protocol::Anthropic, stream: true };
    let server = Server::new([wire.text("Hello")]);
    let model = in_project("claude-haiku-4-5", &server);
    assert_eq!(wire.send(model.call("Hi")).await.unwrap().text(), "Hello");
    model.clone().temperature(0.2).call("Hi").await.unwrap();
    model.extra_body("top_k", 5).call("Hi").await.unwrap();
    let requests = server.requests();
    assert!(
        requests[0].path.ends_with(":streamRawPredict") && requests[0].json()["model"].is_null()
    );
    let versions = [0, 1, 2].map(|index| requests[index].json()["anthropic_version"].take());
    assert_eq!(versions, ["2026-10-21", "vertex-2023-10-16", "vertex-2023-10-16"]);
    for name in ["claude-opus-4-7", "gemini-3.6-flash"] {
        let error = in_project(name, &server).temperature(0.2).call("Hi").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}

#[tokio::test]
async fn tokens_are_counted_in_vertexs_forms() {
    for (name, count, end, field) in [
        ("gemini-3-flash", "totalTokens", "/google/models/gemini-3-flash:countTokens", "contents"),
        ("claude-haiku-4-5", "input_tokens", "/anthropic/models/count-tokens:rawPredict", "model"),
    ] {
        let server = Server::new([Answer::json(json!({count: 42}))]);
        assert_eq!(in_project(name, &server).call("Hi").count_tokens().await.unwrap(), 42);
        let request = &server.requests()[0];
        assert!(request.path.ends_with(end) && !request.json()[field].is_null(), "{request:?}");
    }
}

#[tokio::test]
async fn a_service_account_gives_its_project_and_a_new_token_after_a_refusal() {
    let tokens = token_server();
    let server = Server::new([GEMINI.text("Hello"), Answer::new(401, ""), GEMINI.text("Hello")]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, key(&tokens)).unwrap();
    let account = CredentialSource::service_account_file(file.path());
    let model = model_at("vertex/gemini-3-flash", &server).credentials(account);
    for _ in 0..2 {
        model.call("Hi").await.unwrap();
    }
    let requests = server.requests();
    assert!(requests[0].path.starts_with("/v1beta1/projects/of-the-account/"));
    let sent = [0, 1, 2].map(|index| requests[index].header("authorization").unwrap());
    assert_eq!(sent, ["Bearer google-token-0", "Bearer google-token-0", "Bearer google-token-1"]);
    let form = tokens.requests().remove(0).body;
    let jwt = form.split_once("&assertion=").unwrap().1;
    let (signed, signature) = jwt.rsplit_once('.').unwrap();
    let claims = URL_SAFE_NO_PAD.decode(signed.split_once('.').unwrap().1).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!(claims["scope"], "https://www.googleapis.com/auth/cloud-platform");
    assert_eq!([&claims["iss"], &claims["aud"]], ["bot@example.com", GOOGLES_LOGIN]);

    let pem = Vec::from_iter(PRIVATE_KEY.lines().filter(|line| !line.starts_with('-'))).concat();
    let pair = RsaKeyPair::from_pkcs8(&STANDARD.decode(pem).unwrap()).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, pair.public());
    public.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
}

#[tokio::test]
async fn a_key_as_text_logs_in_only_at_google_and_by_the_models_client() {
    let tokens = token_server();
    let server = Server::new([Answer::new(418, "")]);
    let client = Offline::new(|url| match url {
        GOOGLES_LOGIN => json!({"access_token": "of-google"}).to_string(),
        _ => GEMINI.pieces("Hello", &[]).remove(0),
    });
    let with = |key: String| {
        let model = model_at("vertex/gemini-3-flash", &server).http_client(client.clone());
        model.credentials(CredentialSource::service_account(key))
    };
    let error = with(key(&tokens)).call("Hi").await.unwrap_err();
    assert!(error.message().contains("not Google's"), "{error}");
    assert_eq!((tokens.connections(), client.addresses().len()), (0, 0));

    with(key(&tokens).replace(&tokens.url(), GOOGLES_LOGIN)).call("Hi").await.unwrap();
    assert_eq!(client.header_or_body("authorization")[1], "Bearer of-google");
}

#[tokio::test]
async fn a_login_that_is_refused_says_why_and_one_that_is_down_is_tried_again() {
    let refused = json!({"error": "invalid_grant", "error_description": "Invalid JWT Signature."});
    let tokens = Server::new([
        Answer::new(400, refused.to_string()),
        Answer::new(503, ""),
        Answer::json(json!({"access_token": "of-google"})),
    ]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, key(&tokens)).unwrap();
    let server = Server::new([GEMINI.text("Hello")]);
    let model = in_project("gemini-3-flash", &server)
        .credentials(CredentialSource::service_account_file(file.path()))
        .retry(haversack::Retry::new().initial_delay(std::time::Duration::ZERO));
    let error = model.call("Hi").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Auth && error.message().contains("Invalid JWT"), "{error}");
    model.call("Hi").await.unwrap();
    assert_eq!(tokens.requests().len(), 3);
}

#[tokio::test]
async fn a_models_name_cannot_lead_out_of_its_place() {
    let server = Server::new([Answer::new(418, "")]);
    for name in ["../../x", "endpoints/../x", "claude-/../x#", "x@other.test/?a", ".."] {
        in_project(name, &server).call("Hi").await.unwrap_err();
        let path = server.requests().pop().unwrap().path;
        let rest = path.split_once("/projects/p/locations/global/").unwrap().1;
        let (place, last) = rest.rsplit_once('/').unwrap();
        assert!(place.ends_with("/models") || place == "endpoints", "{path}");
        assert!(
            last.ends_with(":generateContent") || last.ends_with(":streamRawPredict"),
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_key_file_works_as_it_was_saved_or_its_fault_is_named() {
    let tokens = token_server();
    let server = Server::new([GEMINI.text("Hello")]);
    let key = key(&tokens);
    let utf16 = format!("\u{feff}{key}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let user = json!({"type": "authorized_user", "refresh_token": "r", "token_uri": tokens.url()});
    let files: [(Vec<u8>, &str); 8] = [
        (format!("\u{feff}{}", key.replace('\n', "\r\n")).into(), ""),
        (utf16, ""),
        (user.to_string().into(), ""),
        (key[..900].into(), "is not JSON"),
        (json!(key).to_string().into(), "is not the whole key"),
        (key.replace("http://", "http:// ").into(), "is not the whole key"),
        (key.replace("BEGIN", "").into(), "is not usable"),
        (r#"{"type": "external_account"}"#.into(), "from_fn"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("key.json");
    for (bytes, fault) in files {
        std::fs::write(&path, bytes).unwrap();
        let account = CredentialSource::service_account_file(&path);
        let model = in_project("gemini-3-flash", &server).credentials(account);
        let said = model.call("Hi").await.err().map(|it| format!("{it:?}")).unwrap_or_default();
        assert!(said.contains(fault) && said.is_empty() == fault.is_empty(), "{said}");
        assert!(!said.contains("MII"), "{said}");
    }
}
