//! In a stored session the run holds the view, and the store the record.

use futures_util::TryStreamExt;
use haversack::hook::{self, AfterStep};
use haversack::serde_json::json;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Context, Error, ErrorKind, Event, History, Input, Message, Sessions, ToolResult,
};

use crate::reader::*;

fn session() -> (Sessions, Context) {
    let sessions = Sessions::in_memory();
    let ctx = Context::new(()).with_session(&sessions, "app", "ann", "s");
    (sessions, ctx)
}

#[tokio::test]
async fn the_response_has_the_view_and_the_session_the_record() {
    let (sessions, ctx) = session();
    let run = pilot(known(&reading(150))).run(&ctx, TASK).await.unwrap();
    assert!(run.messages().len() < 150 && run.messages().iter().any(Message::is_summary));
    let record = sessions.history(ctx.session()).await.unwrap();
    assert_eq!((results(&record), record.view().as_ref()), (pages(150), Some(run.messages())));
    assert!(sessions.export(ctx.session()).await.unwrap().to_string().contains(&page(3)));

    // Another worker fetches from the journal, also in a fork: behind the summary, and from a note.
    let fork = sessions.fork(ctx.session(), "fork").await.unwrap();
    for (id, from_end) in [("s", false), (fork.id(), true)] {
        let script = reading_then(0, move |request| {
            let ids = ids(&request.history);
            fetch(request, json!({"id": if from_end { ids.last() } else { ids.first() }}))
        });
        let ctx = Context::new(()).with_session(&sessions, "app", "ann", id);
        let model = script.model().context_window(WINDOW * 2);
        let run = pilot(model).run(&ctx, "Which light?").await.unwrap();
        assert!(pages(150).contains(&results(run.messages()).pop().unwrap()));
        assert!(summaries(&script).is_empty());
    }
}

#[tokio::test]
async fn a_summary_outlasts_a_failure_of_the_request_that_it_was_made_for() {
    let (_, ctx) = session();
    let script = within(WINDOW, |request| match request.history.iter().any(Message::is_summary) {
        true => ScriptedReply::new().error(Error::new(ErrorKind::Server, "down")),
        false => ScriptedReply::new().text(page(1)),
    });
    while Agent::new("talker").model(known(&script)).run(&ctx, "More.").await.is_ok() {}
    let script = talking();
    Agent::new("talker").model(known(&script)).run(&ctx, Input::none()).await.unwrap();
    assert_eq!(script.requests().len(), 1);
    assert!(script.requests()[0].history.get(0).unwrap().is_summary());
}

#[tokio::test]
async fn a_rewind_goes_back_behind_a_summary_or_keeps_it() {
    let (sessions, ctx) = session();
    let agent = Agent::new("talker").model(known(&talking()));
    for turn in 0..30 {
        agent.run(&ctx, Message::user("More.").with_id(format!("m{turn}"))).await.unwrap();
    }
    for turn in [29, 3] {
        sessions.rewind(ctx.session(), &format!("m{turn}")).await.unwrap();
        let run = agent.run(&ctx, "Instead.").await.unwrap();
        assert_eq!(run.messages().iter().any(Message::is_summary), turn == 29);
        assert_eq!(sessions.history(ctx.session()).await.unwrap().len(), turn * 2 + 2);
    }
}

#[tokio::test]
async fn what_the_program_has_redacted_is_fetched_redacted() {
    let redact = hook::on(|ctx: &Context, _: &mut AfterStep| {
        let history = ctx.run().messages();
        if history.len() == 3 {
            let call = history.tool_calls().next().unwrap();
            let result = ToolResult::new(call, page(0).replace("light", "#####"));
            let earlier = history.iter().take(2).cloned();
            ctx.run().set_messages(
                earlier.chain([Message::tool_results([result])]).collect::<History>(),
            )?;
        }
        Ok(())
    });
    let script = reading_then(10, |it| fetch(it, json!({"id": ids(&it.history)[0]})));
    let run = pilot(known(&script)).hook(redact).run(&session().1, TASK).await.unwrap();
    assert_eq!(results(run.messages()).pop().unwrap(), page(0).replace("light", "#####"));
}

#[tokio::test]
async fn followers_are_told_as_the_transcript_is() {
    let (sessions, ctx) = session();
    let run = pilot(known(&reading(80))).run(&ctx, TASK).spawn().await.unwrap();
    let follower = run.follow();
    let followed: Vec<Event> = follower.map_ok(|it| it.event).try_collect().await.unwrap();
    run.await.unwrap();
    let transcript = sessions.transcript(ctx.session()).await.unwrap().events;
    assert!(compactions(&followed).len() > 5);
    assert_eq!(compactions(&followed), compactions(&transcript));
    assert_eq!(transcript.iter().filter(|it| matches!(it, Event::ToolEnd { .. })).count(), 80);
}

#[tokio::test]
async fn a_child_compacts_by_itself_and_fetches_its_own_results() {
    let child = reading_then(150, |it| fetch(it, json!({"id": ids(&it.history)[0]})));
    let parent = ScriptedModel::new().call("pilot", json!({"task": TASK})).text("Done.");
    let tools = haversack::tools![pilot(known(&child)).into_tool()];
    let run =
        Agent::new("master").model(&parent).tools(tools).run(&session().1, "Go").await.unwrap();
    assert!(pages(150).contains(&results(&steps(&child).pop().unwrap().history).pop().unwrap()));
    let paid: u64 = child.requests().iter().map(tokens).sum();
    assert_eq!((run.messages().len(), run.total_usage().input_tokens), (4, paid));
}

#[tokio::test]
async fn checkpoints_stay_small_with_notes_summaries_costs_and_ids() {
    let (sessions, ctx) = session();
    let script = within(WINDOW, |request| match request.history.last().unwrap().text() == "On." {
        true => ScriptedReply::new().call("read", json!({"number": request.history.len()})),
        false => ScriptedReply::new().text("Nothing yet."),
    });
    let price = haversack::Price::per_million(haversack::Usd::cents(1), haversack::Usd::cents(1));
    let agent = pilot(known(&script).price(price));
    let asked = |turn: usize| Message::user("On.").with_id(format!("m{turn}"));
    let mut run = agent.run(&ctx, asked(0)).await.unwrap();
    for turn in 1..400 {
        run = run.resume(&ctx, asked(turn)).await.unwrap();
    }
    let mut since_checkpoint = 0;
    let mut all = 0;
    for line in sessions.store().load(ctx.session()).await.unwrap().entries {
        if haversack::store::Journal::checkpoint_line(&line).is_some() {
            since_checkpoint = 0;
        }
        since_checkpoint += line.len();
        all += line.len();
        assert!(since_checkpoint < 400_000, "{since_checkpoint} of {all}");
    }
    assert!(all > 2_000_000 && summaries(&script).len() > 3, "{all}");
}
