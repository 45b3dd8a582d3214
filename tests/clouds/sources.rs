//! When a source of credentials is asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use haversack::{Connection, Credential, CredentialSource, ErrorKind, HttpProvider, Model};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};

use crate::{block_on, model_at};

const CHAT: &str = "openai/m:completions";
const HOUR: Duration = Duration::from_secs(3600);
/// Lets the other calls of a burst arrive.
const ASKING: Duration = Duration::from_millis(20);

/// Gives `token-number-1` and so on, or fails at the askings that `fails` picks.
fn counting(life: Duration, fails: fn(usize) -> bool) -> (CredentialSource, Arc<AtomicUsize>) {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let source = CredentialSource::from_fn(move || {
        let number = counter.fetch_add(1, Ordering::SeqCst) + 1;
        async move {
            tokio::time::sleep(ASKING).await;
            if fails(number) {
                return Err("the vault is sealed".into());
            }
            Ok(Credential::bearer(format!("token-number-{number}\n")).expires_in(life))
        }
    });
    (source, asked)
}

/// Refuses the tokens that `is_refused` picks, and quotes them.
fn guard(is_refused: fn(&str) -> bool) -> Server {
    Server::with(move |request, _| match request.header("authorization").unwrap_or_default() {
        token if is_refused(token) => Answer::new(401, format!("{token} is no good")),
        _ => Wire::CHAT.text("Hello"),
    })
}

/// The last character of each request's token.
fn tokens(server: &Server) -> String {
    let requests = server.requests();
    requests.iter().map(|it| it.header("authorization").map_or('-', last)).collect()
}

fn last(text: &str) -> char {
    text.chars().next_back().unwrap()
}

async fn burst(model: &Model) -> Vec<haversack::Result<String>> {
    join_all((0..20).map(async |_| Ok(model.call("Hi").await?.text().to_owned()))).await
}

#[tokio::test]
async fn a_burst_asks_once_and_every_protocol_sends_the_token() {
    let (source, asked) = counting(HOUR, |_| false);
    for wire in Wire::all() {
        let server = Server::new([wire.text("Hello")]);
        let model = wire.model(&server).credentials(&source);
        assert!(burst(&model).await.iter().all(Result::is_ok));
        for request in server.requests() {
            assert_eq!(request.header("authorization"), Some("Bearer token-number-1"));
            assert!(!request.headers.iter().any(|(name, _)| name.ends_with("api-key")));
        }
    }
    assert_eq!(asked.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_key_from_a_source_goes_in_the_providers_own_header() {
    let wire = Wire { protocol: haversack::Protocol::Anthropic, stream: false };
    let server = Server::new([wire.text("Hello")]);
    wire.model(&server).credentials(Credential::api_key("rotated")).call("Hi").await.unwrap();
    assert_eq!(server.requests()[0].header("x-api-key"), Some("rotated"));
}

/// Moves the runtime's clock. By the wall clock no credential expires.
async fn skip_minutes(minutes: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(60 * minutes)).await;
    tokio::time::resume();
}

#[tokio::test]
async fn it_is_asked_again_before_the_credential_expires() {
    let (source, asked) = counting(HOUR, |_| false);
    let server = guard(|_| false);
    let model = model_at(CHAT, &server).credentials(source);
    for minutes in [0, 40, 16, 40] {
        skip_minutes(minutes).await;
        model.call("Hi").await.unwrap();
        // Ends after any asking that this call has begun.
        tokio::time::sleep(ASKING * 2).await;
    }
    assert_eq!((&*tokens(&server), asked.load(Ordering::SeqCst)), ("1112", 2));
}

#[tokio::test]
async fn no_call_waits_for_a_renewal_while_the_old_credential_works() {
    let asked = AtomicUsize::new(0);
    let token = Arc::new("token-number-1");
    let holders = Arc::downgrade(&token);
    let source = CredentialSource::from_fn(move || {
        let is_renewal = asked.fetch_add(1, Ordering::SeqCst) > 0;
        let token = token.clone();
        async move {
            if is_renewal {
                std::future::pending::<()>().await;
            }
            Ok(Credential::bearer(*token).expires_in(HOUR))
        }
    });
    let server = guard(|_| false);
    let model = model_at(CHAT, &server).credentials(source);
    model.call("Hi").await.unwrap();
    skip_minutes(56).await;
    assert!(burst(&model).await.iter().all(Result::is_ok));
    assert_eq!(holders.strong_count(), 2, "the source, and one renewal that still hangs");
}

#[tokio::test]
async fn a_credential_that_still_works_outlasts_a_failed_renewal() {
    let (source, asked) = counting(HOUR, |number| number > 1);
    let server = guard(|_| false);
    let model = model_at(CHAT, &server).credentials(source);
    model.call("Hi").await.unwrap();
    skip_minutes(56).await;
    assert!(burst(&model).await.iter().all(Result::is_ok));
    assert_eq!((tokens(&server), asked.load(Ordering::SeqCst)), ("1".repeat(21), 2));
}

#[tokio::test]
async fn a_burst_of_refusals_asks_once_and_uses_up_no_retry() {
    let (source, asked) = counting(HOUR, |_| false);
    let server = guard(|token| token.ends_with('1'));
    let said = burst(&model_at(CHAT, &server).credentials(source)).await;
    assert!(said.iter().all(Result::is_ok), "{said:?}");
    assert_eq!(asked.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn a_second_refusal_is_final_and_shows_no_token() {
    let server = guard(|_| true);
    let model = model_at(CHAT, &server).credentials(counting(HOUR, |_| false).0);
    let error = model.call("Hi").await.unwrap_err();
    assert_eq!((error.kind(), &*tokens(&server)), (ErrorKind::Auth, "12"));
    assert_eq!(error.message(), "Bearer [redacted] is no good");

    let server = guard(|_| true);
    let fixed = model_at(CHAT, &server).credentials(Credential::bearer("always-the-same"));
    fixed.call("Hi").await.unwrap_err();
    assert_eq!(server.requests().len(), 1);
    assert!(!format!("{:?}", Credential::bearer("always-the-same")).contains("same"));
}

#[tokio::test]
async fn a_failure_is_shared_by_its_burst_and_not_kept() {
    let (source, asked) = counting(HOUR, |number| number == 1);
    let server = guard(|_| false);
    let model = model_at(CHAT, &server).credentials(source);
    for error in burst(&model).await.into_iter().map(Result::unwrap_err) {
        assert!(error.kind() == ErrorKind::Auth && error.message().contains("sealed"), "{error}");
    }
    assert_eq!((asked.load(Ordering::SeqCst), server.requests().len()), (1, 0));
    model.call("Hi").await.unwrap();
}

#[tokio::test]
async fn an_asking_outlives_a_call_that_is_dropped_or_left_unpolled() {
    for is_dropped in [true, false] {
        let (source, asked) = counting(HOUR, |_| false);
        let server = guard(|_| false);
        let model = model_at(CHAT, &server).credentials(source);
        let mut first = Box::pin(async { model.call("Hi").await });
        assert!(futures_util::FutureExt::now_or_never(&mut first).is_none());
        let _parked = Some(first).filter(|_| !is_dropped);
        model.call("Hi").await.unwrap();
        assert_eq!((&*tokens(&server), asked.load(Ordering::SeqCst)), ("1", 1));
    }
}

#[test]
fn an_asking_that_ends_with_its_runtime_or_in_a_panic_is_made_again() {
    let server = guard(|_| false);
    let model = model_at(CHAT, &server).credentials(counting(HOUR, |_| false).0);
    let call = async || model.call("Hi").await;
    assert!(block_on(async { futures_util::FutureExt::now_or_never(call()) }).is_none());
    block_on(call()).unwrap();

    let (panicking, _) = counting(HOUR, |number| {
        assert!(number > 1, "the vault is on fire");
        false
    });
    let model = model_at(CHAT, &server).credentials(panicking);
    let error = block_on(async { model.call("Hi").await }).unwrap_err();
    assert!(error.message().contains("panicked"), "{error}");
    block_on(async { model.call("Hi").await }).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_source_that_hangs_or_gives_nothing_usable_sends_no_request() {
    let server = guard(|_| false);
    for (source, kind) in [
        (CredentialSource::from_fn(std::future::pending), ErrorKind::Timeout),
        (Credential::bearer(" ").into(), ErrorKind::Auth),
        (Credential::bearer("one\r\nx-two: 2").into(), ErrorKind::Config),
        (Credential::aws("id", "secret", None).into(), ErrorKind::Config),
    ] {
        let error = model_at(CHAT, &server).credentials(source).call("Hi").await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_providers_source_stays_with_its_address() {
    let [home, elsewhere] = [(); 2].map(|()| guard(|_| false));
    let connection =
        Connection::new().base_url(home.url()).credentials(counting(HOUR, |_| false).0);
    let provider = HttpProvider::built_in("vllm").unwrap().connection(connection);
    let model = Model::from_provider(provider, "m");
    model.call("Hi").await.unwrap();
    model.clone().api_key("own-key").call("Hi").await.unwrap();
    model.base_url(elsewhere.url()).call("Hi").await.unwrap();
    assert_eq!([tokens(&home), tokens(&elsewhere)], ["1y", "-"]);
}
