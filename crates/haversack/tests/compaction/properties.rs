//! Seeded conversations of every shape.

use std::sync::Mutex;

use haversack::serde_json::json;
use haversack::testing::ScriptedReply;
use haversack::{Agent, Context, Error, ErrorKind, History, Message, Sessions, tool, tools};
use haversack_testkit::property::{Pick as _, seeded};
use rand::RngExt as _;

use crate::reader::*;

/// Gives so many bytes.
#[tool]
fn sized(bytes: usize, salt: usize) -> String {
    format!("{salt} {}", "é".repeat(bytes / 2))
}

fn agent(seed: u64) -> (Agent, haversack::testing::ScriptedModel) {
    let random = Mutex::new(seeded(seed));
    let script = within(WINDOW, move |request| {
        let random = &mut *random.lock().unwrap();
        let reply = ScriptedReply::new().text("Aye. ".repeat(random.pick(&[1, 1, 50, 700])));
        let stored = ids(&request.history);
        match random.random_range(0..12) {
            0 => reply.error(Error::new(ErrorKind::Server, "down")),
            1 | 2 => reply,
            3 | 4 if !stored.is_empty() => {
                reply.call(READER, json!({"id": stored[random.random_range(0..stored.len())]}))
            }
            _ => (0..=random.pick(&[0, 0, 1, 6])).fold(reply, |reply, _| {
                let bytes = random.pick(&[0, 200, 2_000, 5_000, 40_000, 100_000]);
                reply.call(
                    "sized",
                    json!({"bytes": bytes, "salt": random.random_range(0..1_000_000)}),
                )
            }),
        }
    });
    let model = if seed.is_multiple_of(2) { known(&script) } else { script.model() };
    (Agent::new("pilot").model(model).tools(tools![sized]).max_steps(9), script)
}

/// Nothing stands for anything else, and every fetch found its result.
fn check_whole(record: &History, seed: u64) {
    record.validate().unwrap();
    assert!(!record.iter().any(Message::is_summary), "seed {seed}");
    for result in record.iter().flat_map(Message::results) {
        assert!(!result.is_error() && !result.text().contains("tored as res_"), "seed {seed}");
    }
}

#[tokio::test]
async fn no_turn_fails_for_its_size_and_the_record_only_grows() {
    let mut summarized = 0;
    for seed in 0..12 {
        let (agent, script) = agent(seed);
        let sessions = Sessions::in_memory();
        let is_stored = seed % 4 < 2;
        let plain = Context::new(());
        let ctx = if is_stored { plain.with_session(&sessions, "app", "ann", "s") } else { plain };
        let mut record = History::new();
        for turn in 1..=8 {
            let question = Message::user(format!("Turn {turn}"));
            let mut given = if is_stored { History::new() } else { record.clone() };
            given.push(question.clone());
            let asked_before = steps(&script).len();
            let whole = match agent.run(&ctx, given).await {
                Ok(run) => run.messages().clone(),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Server, "seed {seed}: {error}");
                    error.history().unwrap().clone()
                }
            };
            // After a failure, the last results may not yet have joined the stored history.
            let stored = sessions.history(ctx.session()).await.unwrap().repaired();
            let whole = if is_stored { stored } else { whole };
            check_whole(&whole, seed);
            // A message that has failed twice leaves the conversation.
            let answered = record.iter().rposition(|it| !it.text().starts_with("Turn"));
            let answered = answered.map_or(0, |at| at + 1);
            assert!(record.iter().take(answered).eq(whole.iter().take(answered)), "seed {seed}");
            for request in &steps(&script)[asked_before..] {
                assert_eq!(request.history.last_user_message(), Some(&question), "seed {seed}");
            }
            record = whole;
        }
        summarized += summaries(&script).len();
    }
    assert!(summarized > 24, "{summarized}");
}
