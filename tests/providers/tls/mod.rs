//! The default client over TLS, in a process that trusts the test's own certificate.

mod certificate;
mod front;

use std::time::Duration;

use futures_util::future::join_all;
use haversack::{Model, Response, Result};
use haversack_testkit::child::Child;
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::Server;
use rustls::version::{TLS12, TLS13};
use tokio::sync::Barrier;

use self::certificate::Certificate;
use self::front::{Front, Inside};
use crate::relay::Relay;

const LOOPBACK: [u8; 4] = [127, 0, 0, 1];
/// Ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(60);

fn model(id: &str, url: &str) -> Model {
    Model::new(id).base_url(url).api_key(KEY).retry(crate::quick_retries())
}

/// What `child` says about `front`, with `roots` for the system's.
fn visit(child: &Child, front: &Front, roots: &str) -> String {
    visit_by_proxy(child, &front.url, roots, "")
}

fn visit_by_proxy(child: &Child, url: &str, roots: &str, proxy: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, roots).unwrap();
    child.run(url, &[("SSL_CERT_FILE", file.path().to_str().unwrap()), ("ALL_PROXY", proxy)])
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
                let model = model(wire.model_id(), url);
                let ctx = Counter::context();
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
fn more_calls_are_under_way_at_once_than_one_connection_allows() {
    const CALLS: usize = 250;
    let child = Child::of(|url| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let model = model("vllm/m", url).total_timeout(PATIENCE);
            let ask = async |_| shown(model.call("Hi").await);
            // The slash asks for one call first, from which the client learns the host's version.
            let first = if url.ends_with('/') { ask(0).await } else { String::new() };
            first + &join_all((0..CALLS).map(ask)).await.concat()
        })
    });
    let certificate = Certificate::for_address(LOOPBACK);
    for alone in [0, 1] {
        let crowd = Barrier::new(CALLS);
        let answer = Wire::CHAT.text("Hello");
        let front = Front::new(&certificate, &TLS13, Inside::Http2Crowd { alone, crowd, answer });
        let url = front.url.clone() + &"/".repeat(alone);
        let said = visit_by_proxy(&child, &url, &certificate.pem(), "");
        assert_eq!(said, "Hello".repeat(alone + CALLS));
        assert!(alone == 0 || front.connections() == 3, "{}", front.connections());
    }
}

#[test]
fn streams_that_are_not_read_do_not_hold_up_other_calls() {
    const STREAMS: usize = 40;
    let child = Child::of(|url| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let model = model("vllm/m", url).total_timeout(PATIENCE);
            let mut unread = Vec::new();
            for _ in 0..STREAMS {
                unread.push(model.call("Hi").stream().await.unwrap());
            }
            let said = shown(model.call("Hi").await);
            format!("{said} {}", unread.swap_remove(0).finish().await.unwrap().text().len())
        })
    });
    let certificate = Certificate::for_address(LOOPBACK);
    let long = Wire { stream: true, ..Wire::CHAT }.text(&"tide ".repeat(4_000));
    let mut answers = vec![Some(long); STREAMS];
    answers.push(Some(Wire::CHAT.text("Hello")));
    let front = Front::new(&certificate, &TLS13, Inside::Http2(answers));
    assert_eq!(visit(&child, &front, &certificate.pem()), "Hello 20000");
    assert_eq!(front.requests().len(), STREAMS + 1);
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

#[test]
fn http2_runs_through_a_tunnel_whose_login_the_server_never_sees() {
    let child = Child::of(|url| ask(url, "Hi"));
    let certificate = Certificate::for_address(LOOPBACK);
    for (scheme, login) in
        [("http", "Basic YW5uOnNlY3JldA=="), ("socks5", "ann:secret"), ("socks", "ann:secret")]
    {
        let inside = Inside::Http2(vec![Some(Wire::CHAT.text("Hello"))]);
        let front = Front::new(&certificate, &TLS13, inside);
        let relay = Relay::new();
        let proxy = format!("{scheme}://ann:secret@{}", relay.address);
        assert_eq!(visit_by_proxy(&child, &front.url, &certificate.pem(), &proxy), "Hello");
        assert_eq!(relay.asked().login.as_deref(), Some(login));
        assert_eq!(front.requests()[0].header("proxy-authorization"), None);
    }
}

#[test]
fn a_proxy_may_itself_speak_tls() {
    let child = Child::of(|url| ask(url, "Hi"));
    let certificate = Certificate::for_address(LOOPBACK);
    let inside = Inside::Http1(Server::new([Wire::CHAT.text("By proxy")]));
    let proxy = Front::new(&certificate, &TLS13, inside);
    let origin = Server::new([Wire::CHAT.text("Hello")]);
    assert_eq!(visit_by_proxy(&child, &origin.url(), &certificate.pem(), &proxy.url), "By proxy");
    assert_eq!(proxy.requests()[0].path, origin.url() + "/v1/chat/completions");
}

#[test]
fn the_connect_timeout_covers_a_handshake_that_never_comes() {
    let child = Child::of(|url| {
        let model = model("vllm/m", url).connect_timeout(Duration::from_millis(50));
        format!("{:?}", model.call("Hi").blocking().call().unwrap_err())
    });
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", silent.local_addr().unwrap());
    for proxy in [String::new(), url.replace("https", "http"), url.replace("https", "socks5")] {
        let said = child.run(&url, &[("ALL_PROXY", &proxy)]);
        assert!(said.starts_with("Timeout") && said.contains("`connect_timeout`"), "{said}");
    }
}
