//! Replays recorded provider traffic through the public API, over loopback HTTP.
//!
//! ```text
//! HAVERSACK_WIRE_CORPUS=folder cargo test --test wire_corpus -- --ignored
//! ```
//!
//! Each reply is compared with what the vendor's own SDK made of it. After a reply with tool calls,
//! the request that `resume` builds must echo all that the recorded next request did. If
//! `HAVERSACK_REQUESTS_OUT` names a file, those to first-party APIs are appended to it as JSON lines.

mod compare;
mod controls;
mod costs;
mod differences;
mod echo;
mod recording;
mod replay;

use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;

use futures_util::FutureExt;
use haversack_testkit::requests;
use recording::{Conversation, Exchange};
use replay::Replayer;

/// What is wrong, if anything.
type Verdict<T = ()> = Result<T, String>;

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
}

impl Tally {
    fn count(&mut self, name: &str, verdict: Verdict) {
        match verdict {
            Ok(()) => self.passed += 1,
            Err(fault) => {
                self.failed += 1;
                say(&format!("FAILED {name}: {fault}"));
            }
        }
    }

    fn print(&self, label: &str) {
        let Self { passed, failed, skipped } = self;
        say(&format!("{label}: {passed} passed, {failed} failed, {skipped} skipped"));
    }
}

/// Prints past the test harness's capture, so that a run that passes shows its counts too.
fn say(line: &str) {
    writeln!(std::io::stdout(), "{line}").expect("standard output is open");
}

#[derive(Default)]
struct Report {
    wire: Tally,
    echo: Tally,
    /// The exchanges that were compared with something other than the SDK's reading.
    by_rule: usize,
}

#[tokio::test]
#[ignore = "needs the folder of recordings named by HAVERSACK_WIRE_CORPUS"]
async fn recorded_replies_are_read_and_echoed() {
    let folder = std::env::var_os("HAVERSACK_WIRE_CORPUS").map(PathBuf::from);
    let folder = folder.expect("HAVERSACK_WIRE_CORPUS names the folder of recordings");
    let replayer = Replayer::new();
    let mut report = Report::default();
    say("");
    for path in recording::files(&folder) {
        let file = path.strip_prefix(&folder).unwrap_or(&path).display().to_string();
        let conversation = match Conversation::read(&path) {
            Ok(conversation) => conversation,
            Err(fault) => {
                report.wire.count(&file, Err(fault));
                continue;
            }
        };
        for index in 0..conversation.exchanges.len() {
            let name = format!("{file}#{index}");
            let checking = check(&replayer, &conversation, index, &name, &mut report);
            if AssertUnwindSafe(checking).catch_unwind().await.is_err() {
                report.wire.count(&name, Err("it caused a panic".into()));
            }
        }
    }
    let Report { wire, echo, by_rule } = report;
    say(&format!("rules: {by_rule} exchanges differ from the SDK on purpose"));
    echo.print("echo");
    wire.print("wire");
    assert!(wire.failed + echo.failed == 0, "the failures are named above");
    assert!(wire.passed > 0, "{} holds no recordings", folder.display());
}

async fn check(
    replayer: &Replayer,
    conversation: &Conversation,
    index: usize,
    name: &str,
    report: &mut Report,
) {
    let exchange: &Exchange = &conversation.exchanges[index];
    let verdict = if conversation.api.ends_with("-embeddings") {
        compare::embeddings(exchange, &replayer.embed(conversation, exchange).await)
    } else if let Some(protocol) = conversation.protocol() {
        let outcome = replayer.call(protocol, conversation, exchange).await;
        let next = conversation.exchanges.get(index + 1);
        match (&outcome, next.filter(|_| !exchange.expected_calls().is_empty())) {
            (Ok(response), Some(next)) if !response.tool_calls().is_empty() => {
                let sent = replayer.resume(protocol, response).await;
                if let (Ok(sent), true) = (&sent, conversation.is_first_party()) {
                    requests::export(name, protocol, sent);
                }
                report.echo.count(name, sent.and_then(|sent| echo::check(exchange, next, &sent)));
            }
            // Its calls were withheld, so there is nothing to answer.
            (_, Some(_)) => report.echo.skipped += 1,
            (_, None) => {}
        }
        report.by_rule += usize::from(differences::change(protocol, exchange));
        compare::reply(protocol, exchange, &outcome)
    } else {
        Err(format!("`{}` is no protocol that haversack speaks", conversation.api))
    };
    if exchange.expect.is_null() {
        report.wire.skipped += 1;
    } else {
        report.wire.count(name, verdict);
    }
}
