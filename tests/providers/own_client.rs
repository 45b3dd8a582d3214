//! An HTTP client of the user's own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use haversack::bytes::Bytes;
use haversack::http::{Request, Response};
use haversack::{BoxError, Error, ErrorKind, HttpClient, Model};
use haversack_workspace::replies::{KEY, Wire};
use haversack_workspace::server::{Answer, Ending, Server};
use http_body_util::Full;

fn reqwest() -> reqwest::ClientBuilder {
    #[allow(deprecated, reason = "ring is the provider that is built already")]
    rustls::crypto::ring::default_provider().install_default().ok();
    reqwest::Client::builder().no_proxy()
}

#[tokio::test]
async fn reqwest_serves_every_protocol_under_its_own_name() {
    let client = reqwest().user_agent("mine").build().unwrap();
    for wire in Wire::all() {
        let server = Server::new([wire.text("Hello")]);
        let model = wire.model(&server).http_client(client.clone());
        assert_eq!(wire.send(model.call("Hi")).await.unwrap().text(), "Hello", "{wire:?}");
        assert_eq!(server.requests()[0].header("user-agent"), Some("mine"));
    }
}

#[tokio::test]
async fn reqwests_failures_are_typed_and_leave_out_the_address() {
    let client = reqwest().timeout(Duration::from_millis(200)).build().unwrap();
    let begun = || Answer::new(200, r#"{"choices":"#);
    for (answer, kind) in [
        (Answer::silence(), ErrorKind::Timeout),
        (begun().then(Ending::Stall), ErrorKind::Timeout),
        (Answer::hang_up(), ErrorKind::Connection),
    ] {
        let server = Server::new([answer]);
        let model = Wire::CHAT.model(&server).base_url(format!("{}?sig={KEY}", server.url()));
        let error = model.http_client(client.clone()).call("Hi").await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error:?}");
        assert!(!format!("{error:?}").contains(KEY), "{error:?}");
    }
}

/// Answers without a socket.
struct Script {
    outcomes: Mutex<Vec<Result<Answer, BoxError>>>,
    requests: Mutex<Vec<Request<Bytes>>>,
}

impl HttpClient for Script {
    type Body = Full<Bytes>;

    async fn send(&self, request: Request<Bytes>) -> Result<Response<Self::Body>, BoxError> {
        self.requests.lock().unwrap().push(request);
        Ok(Response::new(self.outcomes.lock().unwrap().remove(0)?.body().into()))
    }
}

fn scripted(outcomes: Vec<Result<Answer, BoxError>>) -> (Model, Arc<Script>) {
    let script = Arc::new(Script { outcomes: outcomes.into(), requests: Mutex::default() });
    let model = Model::new("vllm/m").base_url("http://127.0.0.1:1").api_key(KEY);
    (model.retry(crate::quick_retries()).http_client(script.clone()), script)
}

#[tokio::test]
async fn a_client_gets_the_whole_request_and_is_tried_again() {
    let (model, script) = scripted(vec![Err("the line is down".into()), Ok(Wire::CHAT.text("Ok"))]);
    let prompt = "A \"tide\"\n".repeat(5000);
    assert_eq!(model.call(prompt.clone()).await.unwrap().text(), "Ok");
    let requests = script.requests.lock().unwrap();
    assert_eq!(requests.len(), 2);
    for request in &*requests {
        assert_eq!(request.method(), "POST");
        assert_eq!(request.uri(), "http://127.0.0.1:1/v1/chat/completions");
        assert!(request.headers()["authorization"].is_sensitive());
        let body: serde_json::Value = serde_json::from_slice(request.body()).unwrap();
        assert!(body["messages"][0]["content"] == prompt);
    }
}

#[tokio::test]
async fn a_clients_own_error_is_passed_on() {
    let (model, script) = scripted(vec![Err(Error::new(ErrorKind::Auth, "no token").into())]);
    let error = model.call("Hi").await.unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Auth, "no token"));
    assert_eq!(script.requests.lock().unwrap().len(), 1);
}
