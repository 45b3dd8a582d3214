//! A window that is found out the hard way, and summaries that fail.

use haversack::serde_json::json;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Compaction, Content, Context, Error, ErrorKind, Input, Media, Message, Outcome, Price,
    Request, Sessions, Usd, tool, tools,
};

use crate::reader::*;

#[tokio::test]
async fn an_unknown_window_is_found_once_and_remembered() {
    let script = reading(100);
    let run = pilot(&script).run(&Context::new(()), TASK).await.unwrap();
    assert_eq!((run.steps(), refusals(&script)), (101, 1));
    assert_eq!(results(run.messages()), pages(100));
}

#[tokio::test]
async fn a_session_remembers_it_from_turn_to_turn() {
    let script = talking();
    let ctx = Context::new(()).with_session(Sessions::in_memory(), "app", "ann", "s");
    for turn in 0..60 {
        script.model().context_call(&ctx, format!("Question {turn}")).await.unwrap();
    }
    assert_eq!(refusals(&script), 1);
}

#[tokio::test]
async fn a_history_many_times_the_window_comes_to_fit() {
    let script = talking();
    let said = |turn| [Message::user("And then?"), Message::assistant(page(turn))];
    let history: Vec<_> = (0..200).flat_map(said).chain([Message::user(TASK)]).collect();
    let run = Agent::new("talker").model(&script).run(&Context::new(()), history).await.unwrap();
    assert_eq!(run.messages().len(), 402);
}

#[tokio::test]
async fn a_message_that_cannot_fit_is_an_error_and_costs_the_session_nothing() {
    for is_known in [false, true] {
        let script = talking();
        let model = if is_known { known(&script) } else { script.model() };
        let agent = Agent::new("talker").model(model);
        let ctx = Context::new(()).with_session(Sessions::in_memory(), "app", "ann", "s");
        for _ in 0..3 {
            agent.run(&ctx, "When is high water?").await.unwrap();
        }
        let error = agent.run(&ctx, pages(30).concat()).await.unwrap_err();
        assert_eq!((error.kind(), refusals(&script)), (ErrorKind::ContextLength, 1));
        assert_eq!(agent.run(&ctx, "And low?").await.unwrap().messages().len(), 8);
        assert!(summaries(&script).is_empty());
    }
}

#[tokio::test]
async fn a_smaller_fallback_gets_what_fits_and_does_not_shrink_the_first_model() {
    let is_down = std::sync::atomic::AtomicBool::new(true);
    let first = within(WINDOW * 10, move |request| {
        let is_last = request.history.last().unwrap().text() == "Again";
        is_down.fetch_and(!is_last, std::sync::atomic::Ordering::Relaxed);
        match is_down.load(std::sync::atomic::Ordering::Relaxed) {
            true => ScriptedReply::new().error(Error::new(ErrorKind::Server, "down")),
            false => ScriptedReply::new().text(pages(12).concat()),
        }
    });
    let second = reading(20);
    let ctx = Context::new(());
    let model = first.model().context_window(WINDOW * 10).fallback(&second);
    let run = pilot(model).run(&ctx, TASK).await.unwrap();
    assert_eq!(run.text(), "Off the quay.");

    let before = compactions(&run.transcript()).len();
    let run = run.resume(&ctx, "Again").await.unwrap().resume(&ctx, "More").await.unwrap();
    assert_eq!(compactions(&run.transcript()).len(), before);
}

async fn talk_on(writer: ScriptedModel) -> (ScriptedModel, Vec<ErrorKind>, usize) {
    let script = talking();
    let agent =
        Agent::new("talker").model(known(&script)).compaction(Compaction::new().model(writer));
    let sessions = Sessions::in_memory();
    let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
    let mut errors = Vec::new();
    for turn in 0..30 {
        errors.extend(agent.run(&ctx, format!("Question {turn}")).await.err().map(|it| it.kind()));
    }
    (script, errors, sessions.history(ctx.session()).await.unwrap().len())
}

#[tokio::test]
async fn what_cannot_be_summarized_is_left_out_and_the_model_is_told() {
    let declined = ScriptedReply::new().error(Error::new(ErrorKind::Refusal, "no"));
    for reply in [declined, ScriptedReply::new().text(" "), too_long()] {
        let (script, errors, messages) =
            talk_on(ScriptedModel::from_fn(move |_| reply.clone())).await;
        assert_eq!((errors, messages), (Vec::new(), 60));
        let view = script.requests().pop().unwrap().history;
        assert!(view.get(0).unwrap().text().contains("could not be summarized"));
    }
}

#[tokio::test]
async fn the_runs_own_model_takes_over_from_a_writer_that_fails() {
    let failure = ScriptedReply::new().error(Error::new(ErrorKind::NotFound, "no such model"));
    let (script, errors, messages) =
        talk_on(ScriptedModel::from_fn(move |_| failure.clone())).await;
    assert_eq!((errors, messages), (Vec::new(), 60));
    assert!(script.requests().pop().unwrap().history.to_json().contains(SUMMARY));
}

/// A model that talks, and fails with `kind` so often when it is asked for a summary.
fn failing_to_summarize(kind: ErrorKind, times: usize) -> ScriptedModel {
    let failed = std::sync::atomic::AtomicUsize::new(0);
    ScriptedModel::from_fn(move |request| {
        let fails = || failed.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < times;
        match tokens(request) {
            tokens if tokens > WINDOW => too_long(),
            _ if is_for_summary(request) && fails() => {
                ScriptedReply::new().error(Error::new(kind, "no"))
            }
            tokens => ScriptedReply::new().text(page(1)).usage(tokens, 1_000),
        }
    })
}

#[tokio::test]
async fn a_summary_that_is_always_refused_does_not_end_the_session() {
    let script = failing_to_summarize(ErrorKind::BadRequest, usize::MAX);
    let agent = Agent::new("talker").model(known(&script));
    let ctx = Context::new(()).with_session(Sessions::in_memory(), "app", "ann", "s");
    for turn in 0..20 {
        let run = agent.run(&ctx, format!("Question {turn}")).await.unwrap();
        let has_gap = run.messages().to_json().contains("could not be summarized");
        assert_eq!(has_gap, refusals(&script) > 0, "turn {turn}");
    }
    assert!(refusals(&script) > 0);
}

#[tokio::test]
async fn an_outage_during_a_summary_is_an_error_that_loses_nothing() {
    let script = failing_to_summarize(ErrorKind::Quota, 1);
    let agent = Agent::new("talker").model(known(&script));
    let sessions = Sessions::in_memory();
    let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
    let mut errors = Vec::new();
    for turn in 0..20 {
        errors.extend(agent.run(&ctx, format!("Question {turn}")).await.err().map(|it| it.kind()));
    }
    assert_eq!(errors, [ErrorKind::Quota]);
    assert_eq!(sessions.history(ctx.session()).await.unwrap().len(), 39);
}

#[tokio::test]
async fn a_summary_that_cannot_be_paid_for_is_made_once_there_is_money() {
    let script = talking();
    let dear = Price::per_million(Usd::dollars(1_000), Usd::dollars(1_000));
    let writer = talking();
    let agent = Agent::new("talker")
        .model(known(&script).price(Price::per_million(Usd::ZERO, Usd::ZERO)))
        .compaction(Compaction::new().model(writer.model().price(dear)));
    let ctx = Context::new(()).with_session(Sessions::in_memory(), "app", "ann", "s");
    let mut outcome = Some(Outcome::Finished);
    for turn in 0..30 {
        if outcome == Some(Outcome::Finished) {
            let run = agent.run(&ctx, format!("Question {turn}")).max_cost(Usd::cents(1));
            outcome = run.await.unwrap().outcome().cloned();
        }
    }
    assert!(outcome != Some(Outcome::Finished) && writer.requests().is_empty(), "{outcome:?}");
    let run = agent.run(&ctx, Input::none()).max_cost(Usd::dollars(1_000)).await.unwrap();
    assert_eq!(run.outcome(), Some(&Outcome::Finished));
    assert!(run.messages().to_json().contains(SUMMARY));
}

/// Scan the charts.
#[tool]
fn scan() -> Content {
    Content::from("The charts.").with(Media::new("application/pdf", b"%PDF-1.7"))
}

#[tokio::test]
async fn a_document_that_the_provider_will_not_take_is_left_out_and_says_nothing_of_the_window() {
    let script =
        ScriptedModel::from_fn(|request: &Request| match request.history.tool_calls().next() {
            _ if request.history.to_json().contains("application/pdf") => too_long(),
            None => ScriptedReply::new().call("scan", json!({})).usage(9_000, 10),
            Some(_) => ScriptedReply::new().text(page(1)).usage(9_000, 1_000),
        });
    let agent = Agent::new("pilot").model(&script).tools(tools![scan]);
    let sessions = Sessions::in_memory();
    let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
    for _ in 0..6 {
        agent.run(&ctx, TASK).await.unwrap();
    }
    let view = script.requests().pop().unwrap().history;
    assert!(results(&view)[0].contains("too large") && summaries(&script).is_empty());
    assert!(sessions.history(ctx.session()).await.unwrap().to_json().contains("application/pdf"));
}

#[tokio::test]
async fn a_summary_that_runs_on_is_cut() {
    let wordy = ScriptedModel::from_fn(|_| ScriptedReply::new().text(pages(20).concat()));
    let (script, errors, _) = talk_on(wordy).await;
    assert_eq!((errors, refusals(&script)), (Vec::new(), 0));
}
