//! Replies without end, and the limits that stop them.

use haversack::{ErrorKind, Limits};
use haversack_workspace::replies::Wire;
use haversack_workspace::server::{Answer, Ending};

use crate::trial::{Trial, limits};

fn endless(start: &str, again: &str) -> Answer {
    let block = again.repeat(65_536 / again.len());
    Answer::new(200, start).then(Ending::Repeat(block.into()))
}

#[tokio::test]
async fn each_limit_can_be_lowered_and_names_itself() {
    let long = "x".repeat(3000);
    let arguments = format!(r#"{{"text":"{long}"}}"#);
    for wire in Wire::all() {
        let mut trial = Trial::begin(wire, |model| model).await;
        let reply = wire.reply(&long, &[("a", "count", &arguments), ("b", "count", "{}")]);
        trial.meet(reply.clone()).await.unwrap();
        let event =
            wire.stream.then(|| ("event_bytes", limits(|limits| limits.event_bytes = 2000)));
        let others: [(&str, Limits); 3] = [
            ("reply_bytes", limits(|limits| limits.reply_bytes = 5000)),
            ("argument_bytes", limits(|limits| limits.argument_bytes = 2000)),
            ("tool_calls", limits(|limits| limits.tool_calls = 1)),
        ];
        for (name, limits) in others.into_iter().chain(event) {
            trial.model = trial.model.limits(limits);
            trial.fails(reply.clone(), ErrorKind::LimitExceeded, &format!("Limits::{name}")).await;
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn endless_text_comments_and_space_are_stopped() {
    for wire in Wire::all() {
        let small = limits(|limits| limits.reply_bytes = 20_000);
        let trial = Trial::begin(wire, |model| model.limits(small)).await;
        let word = "x".repeat(1000);
        let events = Wire { stream: true, ..wire }.pieces(&word, &[]);
        let delta = events.iter().find(|event| event.contains(&word)).unwrap();
        for again in [&format!("data: {delta}\n\n"), ": ping\n\n", "\n"] {
            trial.fails(endless("", again), ErrorKind::LimitExceeded, "Limits::reply_bytes").await;
        }
        trial.recover().await;
    }
}

#[tokio::test]
async fn punctuation_in_a_long_text_is_only_text() {
    let text = r#"\"{[,"#.repeat(40_000);
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        assert!(trial.meet(wire.text(&text)).await.unwrap().text() == text, "{wire:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_limits_hold_a_process_under_256_mib() {
    use haversack_workspace::child::Child;
    use haversack_workspace::server::Server;

    let child = Child::of(|input| {
        let (index, url) = input.split_once(' ').unwrap();
        let wire = Wire::all().nth(index.parse().unwrap()).unwrap();
        let model =
            haversack::Model::new(wire.model_id()).base_url(url).retry(haversack::Retry::none());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        format!(
            "{:?}",
            runtime.block_on(crate::trial::in_time(wire.send(model.call("Hi")))).unwrap_err()
        )
    })
    .with_memory_cap(256);

    // Well within the limits as text, and up to a gigabyte once parsed.
    let crumbs = "{},".repeat(1_000_000);
    for (index, wire) in Wire::all().enumerate() {
        let (frame, limit) =
            if wire.stream { ("data: ", "event_bytes") } else { ("", "reply_bytes") };
        let crumbs = |field| Answer::new(200, format!("{frame}{{\"{field}\":[{crumbs}{{}}]}}\n\n"));
        for (fault, cause) in [
            (endless(&format!("{frame}{{\"text\":\""), "x"), limit),
            (crumbs(["choices", "output", "content", "candidates"][index / 2]), "reply_bytes"),
            (crumbs("error"), "reply_bytes"),
        ] {
            let server = Server::new([fault]);
            let error = child.run(&format!("{index} {}", server.url()), &[]);
            assert!(
                error.starts_with("LimitExceeded") && error.contains(cause),
                "{wire:?}: {error}"
            );
        }
    }
}
