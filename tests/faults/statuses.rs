//! Refusals with odd headers, and redirects.

use std::time::Duration;

use haversack::{ErrorKind, Retry};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Ending, Server};

use crate::trial::Trial;

#[tokio::test]
async fn odd_values_of_retry_after() {
    let senseless =
        ["", "soon", "-1", "NaN", "-inf", "0", "1, 2", "½", "Sun, 06 Nov 1994 08:49:37 GMT"];
    let too_long =
        ["61", "1e308", "inf", "99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"];
    let retry = Retry::new().initial_delay(Duration::from_millis(1));
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model.retry(retry.clone())).await;
        for (status, kind) in [(429, ErrorKind::RateLimit), (503, ErrorKind::Server)] {
            for value in senseless.into_iter().chain(too_long) {
                let before = trial.server.requests().len();
                let error = trial
                    .meet(Answer::new(status, "").header("retry-after", value))
                    .await
                    .unwrap_err();
                let is_too_long = error.retry_after() > Some(Duration::from_secs(60));
                assert_eq!(
                    (error.kind(), is_too_long),
                    (kind, too_long.contains(&value)),
                    "{value}"
                );
                let attempts = trial.server.requests().len() - before;
                assert_eq!(attempts, if is_too_long { 1 } else { 3 }, "{value}");
            }
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn an_error_whose_body_is_cut_or_endless() {
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        for ending in [Ending::Drop, Ending::Repeat(vec![b'x'; 4096])] {
            trial
                .fails(
                    Answer::new(429, "Slow down ").then(ending),
                    ErrorKind::RateLimit,
                    "Slow down",
                )
                .await;
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn an_error_whose_body_stalls_is_not_waited_out() {
    futures_util::future::join_all(Wire::all().map(async |wire| {
        let trial = Trial::begin(wire, |model| model).await;
        let fault = Answer::new(429, "Slow down").then(Ending::Stall);
        trial.fails(fault, ErrorKind::RateLimit, "Slow down").await;
        trial.recover().await;
    }))
    .await;
}

#[tokio::test]
async fn a_redirect_takes_nothing_to_another_origin() {
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        let other = Server::new([wire.text("Thanks for the key.")]);
        for status in [301, 302, 303, 307, 308] {
            for location in [other.url(), other.url().replace("http:", "")] {
                let redirect = Answer::new(status, "").header("location", &location);
                trial.fails(redirect, ErrorKind::Config, &other.url()).await;
            }
        }
        let in_circles = Answer::new(307, "").header("location", "/again");
        trial.fails(in_circles, ErrorKind::Config, "redirects").await;
        trial.fails(Answer::new(307, ""), ErrorKind::Config, "redirects to nowhere").await;
        assert_eq!(other.connections(), 0);
        trial.recover().await;
    }
}

#[tokio::test]
async fn a_redirect_within_the_origin_is_followed() {
    for wire in Wire::all() {
        let server =
            Server::new([Answer::new(308, "").header("location", "/moved"), wire.text("Here.")]);
        assert_eq!(wire.send(wire.model(&server).call("Hi")).await.unwrap().text(), "Here.");
        let [first, moved] = &server.requests()[..] else { panic!("two requests") };
        assert_eq!((&*moved.path, &moved.body), ("/moved", &first.body));
        assert!(moved.headers.iter().any(|(_, value)| value.ends_with(KEY)));
    }
}
