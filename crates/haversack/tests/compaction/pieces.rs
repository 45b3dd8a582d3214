//! A summary that takes several requests, of which some fail.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::TryStreamExt;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Compaction, Context, Error, ErrorKind, History, Input, Message, Outcome, Price,
    Sessions, Usd,
};

use crate::reader::*;

const TURNS: u32 = 40;

/// Five times the window.
fn old_conversation() -> History {
    let said = |turn| [Message::user("And then?"), Message::assistant(page(turn))];
    (0..TURNS).flat_map(said).chain([Message::user(TASK)]).collect()
}

/// A model whose every third summary fails.
fn flaky() -> ScriptedModel {
    let asked = AtomicUsize::new(0);
    ScriptedModel::from_fn(move |request| match is_for_summary(request) {
        true if asked.fetch_add(1, Ordering::Relaxed) % 3 == 2 => {
            ScriptedReply::new().error(Error::new(ErrorKind::Server, "down"))
        }
        true => ScriptedReply::new().text(SUMMARY),
        false => ScriptedReply::new().text("Off the quay."),
    })
}

/// How many of the requests for a summary held the end of the page `number`.
fn readings(script: &ScriptedModel, number: u32) -> usize {
    let end = format!("is number {number}.");
    summaries(script).iter().filter(|request| request.history.to_json().contains(&end)).count()
}

#[tokio::test]
async fn each_attempt_goes_on_where_the_last_one_failed() {
    let sessions = Sessions::in_memory();
    for ctx in [Context::new(()), Context::new(()).with_session(&sessions, "app", "ann", "s")] {
        let script = flaky();
        let agent = Agent::new("talker").model(known(&script));
        let mut input = Input::from(old_conversation());
        let mut failures = 0;
        let run = loop {
            let error = match agent.run(&ctx, input).await {
                Ok(run) => break run,
                Err(error) => error,
            };
            failures += 1;
            assert!(error.kind() == ErrorKind::Server && failures < 10, "{error}");
            input = match ctx.sessions() {
                Some(_) => Input::none(),
                None => error.history().unwrap().clone().into(),
            };
        };
        assert!(failures > 1 && run.text() == "Off the quay.");
        assert_eq!(readings(&script, 0), 1);
        let last = script.requests().pop().unwrap().history.to_json();
        let is_known = |it| readings(&script, it) > 0 || last.contains(&page(it));
        assert!((0..TURNS).all(is_known));
    }
    let record = sessions.history(&haversack::SessionId::new("app", "ann", "s")).await.unwrap();
    assert_eq!(record.len(), old_conversation().len() + 1);
}

#[tokio::test]
async fn a_cap_below_the_price_of_the_whole_summary_still_lets_it_be_made() {
    let script = within(WINDOW, |_| ScriptedReply::new().text("Off the quay."));
    let model = known(&script).price(Price::per_million(Usd::dollars(10), Usd::ZERO));
    let agent = Agent::new("talker").model(model).max_cost(Usd::cents(20));
    let ctx = Context::new(());
    let mut run = agent.run(&ctx, old_conversation()).await.unwrap();
    assert!(matches!(run.outcome(), Some(Outcome::CostLimit { .. })));
    for _ in 0..10 {
        run = run.resume(&ctx, Input::none()).await.unwrap();
        if run.outcome() == Some(&Outcome::Finished) {
            break;
        }
    }
    assert_eq!((run.text(), readings(&script, 0)), ("Off the quay.", 1));
}

#[tokio::test]
async fn the_runs_own_model_goes_on_from_the_pieces_of_a_writer_that_fails() {
    let writer = flaky();
    let script = talking();
    let compaction = Compaction::new().model(known(&writer));
    let agent = Agent::new("talker").model(known(&script)).compaction(compaction);
    let mut stream = agent.run(&Context::new(()), old_conversation()).stream().await.unwrap();
    let printed: String = stream.pretty_stream().try_collect().await.unwrap();
    assert!(printed.starts_with("[summarized] 79 messages\nThe tide"), "{printed}");
    assert_eq!((readings(&writer, 0), readings(&script, 0)), (1, 0));
    assert!(summaries(&script)[0].history.to_json().contains(SUMMARY));
}
