//! An HTTP client of the user's own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use haversack::bytes::Bytes;
use haversack::http::{Request, Response};
use haversack::http_body::Frame;
use haversack::{BoxError, Error, ErrorKind, HttpClient, Model};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Ending, Server};
use http_body_util::StreamBody;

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

#[tokio::test]
async fn reqwests_own_redirects_do_not_post_the_prompt_to_another_origin() {
    let other = Server::new([Wire::CHAT.text("Astray")]);
    let server = Server::new([Answer::new(307, "").header("location", &other.url())]);
    let model = Wire::CHAT.model(&server).http_client(reqwest().build().unwrap());
    assert_eq!(model.call("Hi").await.unwrap_err().kind(), ErrorKind::Config);
    assert!(other.requests().is_empty());
}

type Pieces = BoxStream<'static, Result<Frame<Bytes>, BoxError>>;

/// It panics if it is polled after its end, as many a stream does.
fn body(bytes: impl Into<Bytes>) -> Result<Pieces, BoxError> {
    let next = async |bytes: Option<Bytes>| Some((Ok(Frame::data(bytes?)), None));
    Ok(stream::unfold(Some(bytes.into()), next).boxed())
}

/// Answers without a socket.
struct Script {
    outcomes: Mutex<Vec<Result<Pieces, BoxError>>>,
    requests: Mutex<Vec<Request<Bytes>>>,
}

impl HttpClient for Script {
    type Body = StreamBody<Pieces>;

    async fn send(&self, request: Request<Bytes>) -> Result<Response<Self::Body>, BoxError> {
        self.requests.lock().unwrap().push(request);
        Ok(Response::new(StreamBody::new(self.outcomes.lock().unwrap().remove(0)?)))
    }
}

fn scripted(outcomes: Vec<Result<Pieces, BoxError>>) -> (Model, Arc<Script>) {
    let retry = crate::quick_retries().max_retries(outcomes.len() as u32 - 1);
    let script = Arc::new(Script { outcomes: outcomes.into(), requests: Mutex::default() });
    let model = Model::new("vllm/m").base_url("http://127.0.0.1:1").api_key(KEY);
    (model.retry(retry).http_client(script.clone()), script)
}

#[tokio::test]
async fn a_client_gets_the_whole_request_and_is_tried_again() {
    let (model, script) = scripted(vec![Err("no line".into()), body(Wire::CHAT.text("Ok").body())]);
    let prompt = "A \"tide\"\n".repeat(5000);
    assert_eq!(model.call(prompt.clone()).await.unwrap().text(), "Ok");
    let requests = script.requests.lock().unwrap();
    assert_eq!(requests.len(), 2);
    for request in &*requests {
        assert_eq!(request.method(), "POST");
        assert_eq!(request.uri(), "http://127.0.0.1:1/v1/chat/completions");
        assert!(request.headers()["authorization"].is_sensitive());
        assert_eq!(request.headers()["accept-encoding"], "identity");
        let body: serde_json::Value = serde_json::from_slice(request.body()).unwrap();
        assert!(body["messages"][0]["content"] == prompt);
    }
}

#[tokio::test]
async fn a_clients_own_error_is_passed_on() {
    let refusal = Error::new(ErrorKind::Auth, "no token");
    let (model, script) = scripted(vec![Err(refusal.into()), body("")]);
    let error = model.call("Hi").await.unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Auth, "no token"));
    assert_eq!(script.requests.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_key_in_a_clients_error_is_blanked() {
    let failure = || BoxError::from(format!("cannot send {KEY}"));
    for outcome in [Err(failure()), Ok(stream::iter([Err(failure())]).boxed())] {
        let shown = format!("{:?}", scripted(vec![outcome]).0.call("Hi").await.unwrap_err());
        assert!(shown.contains("cannot send [redacted]") && !shown.contains(KEY), "{shown}");
    }
}

#[tokio::test]
async fn a_body_is_not_read_past_its_end() {
    let error = scripted(vec![body("{}")]).0.call("Hi").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Protocol, "{error:?}");
}

#[tokio::test]
async fn a_body_of_endless_nothing_can_be_given_up_on() {
    let nothing = stream::repeat_with(|| Ok(Frame::data(Bytes::new()))).boxed();
    let (model, _) = scripted(vec![Ok(nothing)]);
    let call = model.total_timeout(Duration::from_secs(60)).call("Hi").into_future();
    tokio::time::timeout(Duration::from_millis(20), call).await.unwrap_err();
}
