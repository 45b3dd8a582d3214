//! Compaction over each protocol.

use std::sync::atomic::{AtomicU32, Ordering};

use haversack::serde_json::json;
use haversack::testing::ScriptedReply;
use haversack::{Compaction, Context, Echo, Message, Origin, Part, PartKind};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};

use crate::reader::*;

#[tokio::test]
async fn every_protocol_takes_notes_and_summaries_after_its_own_refusal() {
    for wire in Wire::all() {
        let read = AtomicU32::new(0);
        let server = Server::with(move |request, _| {
            if request.body.len() > 20_000 {
                return Answer::json(json!({"error": {"message": "The prompt is too long"}}))
                    .status(400);
            }
            if request.body.contains("You summarize") {
                return wire.text(SUMMARY);
            }
            match read.fetch_add(1, Ordering::Relaxed) {
                40 => wire.text("Off the quay."),
                number => {
                    let arguments = json!({"number": number}).to_string();
                    wire.reply(
                        &"Next. ".repeat(60),
                        &[(&format!("call_{number}"), "read", &arguments)],
                    )
                }
            }
        });
        let run = wire.send(pilot(wire.model(&server)).run(&Context::new(()), TASK)).await;
        assert_eq!(results(run.unwrap().messages()), pages(40), "{wire:?}");
        let last = server.requests().pop().unwrap().body;
        assert!(last.contains(SUMMARY) && last.contains(TASK), "{wire:?}");
    }
}

#[tokio::test]
async fn echoes_stay_on_the_newest_steps_and_reach_no_summary() {
    let signed =
        |part: Part| part.with_echo(Some(Echo::new(Origin::new("a", "b", "c"), "signature")));
    let read = AtomicU32::new(0);
    let script = within(WINDOW, move |_| match read.fetch_add(1, Ordering::Relaxed) {
        80 => ScriptedReply::new().text("Off the quay."),
        number => ScriptedReply::new()
            .part(signed(PartKind::Thought("In private.".into()).into()))
            .call("read", json!({"number": number})),
    });
    let writer = talking();
    let agent = pilot(known(&script)).compaction(Compaction::new().model(&writer));
    agent.run(&Context::new(()), TASK).await.unwrap();
    for request in script.requests() {
        let calls = |it: &&Message| it.tool_calls().next().is_some() && !it.is_summary();
        assert!(
            request.history.iter().filter(calls).all(|reply| reply.parts()[0].echo().is_some())
        );
    }
    let sent: String = writer.requests().iter().map(|it| it.history.to_json()).collect();
    assert!(sent.contains("read") && !sent.contains("signature") && !sent.contains("In private"));
}
