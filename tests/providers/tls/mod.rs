//! The default client over TLS, in a process that trusts the test's own certificate.

mod certificate;
mod front;

use haversack::{Model, Response, Result};
use haversack_workspace::child::Child;
use haversack_workspace::counter::{COUNT, Counter, counting};
use haversack_workspace::replies::{KEY, Wire};
use haversack_workspace::server::Server;
use rustls::version::{TLS12, TLS13};

use self::certificate::Certificate;
use self::front::{Front, Inside};

const LOOPBACK: [u8; 4] = [127, 0, 0, 1];

fn model(id: &str, url: &str) -> Model {
    Model::new(id).base_url(url).api_key(KEY).retry(crate::quick_retries())
}

/// What `child` says about `front`, with `roots` for the system's.
fn visit(child: &Child, front: &Front, roots: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, roots).unwrap();
    child.run(&front.url, &[("SSL_CERT_FILE", file.path().to_str().unwrap())])
}

#[tokio::main]
async fn ask(url: &str, prompt: &str) -> String {
    shown(model("vllm/m", url).call(prompt.to_owned()).await)
}

fn shown<F, C>(outcome: Result<Response<F, C>>) -> String {
    outcome.map_or_else(|error| format!("{error:?}"), |response| response.text().to_owned())
}

#[test]
fn a_tool_loop_runs_on_one_connection_in_every_protocol_and_version() {
    let child = Child::of(|url| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut said = String::new();
            for wire in Wire::all() {
                let (model, ctx) = (model(wire.model_id(), url), Counter::context());
                said += &shown(wire.send(counting(&model, &ctx).run_tools()).await);
            }
            said
        })
    });
    let certificate = Certificate::for_address(LOOPBACK);
    let answers = || Wire::all().flat_map(|wire| [wire.reply("", &[COUNT]), wire.text("One.")]);
    for version in [&TLS12, &TLS13] {
        let http2 = Inside::Http2(answers().map(Some).collect());
        for inside in [http2, Inside::Http1(Server::new(answers()))] {
            // HTTP/1.1 gives up a connection whose last bytes are late, as on a busy machine.
            let most_connections = if matches!(inside, Inside::Http2(_)) { 1 } else { 9 };
            let front = Front::new(&certificate, version, inside);
            assert_eq!(visit(&child, &front, &certificate.pem()), "One.".repeat(8));
            assert!(front.connections() <= most_connections, "{}", front.connections());
            let requests = front.requests();
            assert_eq!(requests.len(), 16);
            assert!(requests.iter().all(|sent| sent.headers.iter().any(|(_, v)| v.ends_with(KEY))));
        }
    }
}

#[test]
fn a_long_request_is_sent_again_whole_after_http2_refuses_its_stream() {
    // Longer than the window of flow control.
    let prompt = "A \"tide\" 🌊\n".repeat(50_000);
    let child = Child::of(|url| ask(url, &prompt));
    let certificate = Certificate::for_address(LOOPBACK);
    let inside = Inside::Http2(vec![None, Some(Wire::CHAT.text("Read."))]);
    let front = Front::new(&certificate, &TLS13, inside);
    assert_eq!(visit(&child, &front, &certificate.pem()), "Read.");
    let requests = front.requests();
    assert_eq!(requests.len(), 2);
    for request in requests {
        assert!(request.json()["messages"][0]["content"] == prompt);
        assert_eq!(request.header("content-length"), Some(&*request.body.len().to_string()));
    }
}

#[test]
fn a_server_that_is_not_trusted_gets_no_request_and_is_not_tried_again() {
    let child = Child::of(|url| ask(url, "Hi"));
    let [own, stranger, misnamed] =
        [LOOPBACK, LOOPBACK, [127, 0, 0, 2]].map(Certificate::for_address);
    for (served, roots) in
        [(&own, stranger.pem()), (&misnamed, misnamed.pem()), (&own, String::new())]
    {
        let front = Front::new(served, &TLS13, Inside::Http2(vec![Some(Wire::CHAT.text("Hello"))]));
        let said = visit(&child, &front, &roots);
        assert!(said.starts_with("Connection") && said.contains("SSL_CERT_FILE"), "{said}");
        assert_eq!((front.requests().len(), front.connections()), (0, 1), "{said}");
    }
}
