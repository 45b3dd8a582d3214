//! Hooks, trims and handoffs beside compaction.

use std::sync::{Arc, Mutex};

use futures_util::TryStreamExt;
use haversack::hook::{self, AfterCompaction, BeforeCompaction, BeforeModel};
use haversack::serde_json::json;
use haversack::testing::ScriptedReply;
use haversack::{
    Agent, Context, ErrorKind, Event, Handoff, History, Message, Role, ToolCall, Trim, tools,
};

use crate::reader::*;

#[tokio::test]
async fn streams_and_hooks_are_told_the_same() {
    let told = Arc::new(Mutex::new(Vec::new()));
    let kept = told.clone();
    let listen = hook::on(move |_: &Context, done: &mut AfterCompaction| {
        kept.lock().unwrap().push((
            done.results(),
            done.messages(),
            done.summary().map(str::to_owned),
        ));
        Ok(())
    });
    let run = pilot(known(&reading(80))).hook(listen).run(&Context::new(()), TASK);
    let events: Vec<Event> = run.stream().await.unwrap().try_collect().await.unwrap();
    let streamed = events.iter().filter_map(|event| match event {
        Event::Compacted { results, messages, summary, .. } => {
            Some((*results, *messages, summary.clone()))
        }
        _ => None,
    });
    let told = told.lock().unwrap();
    assert_eq!(streamed.collect::<Vec<_>>(), *told);
    assert!(told[0].0 > 0 && told.iter().any(|it| it.1 > 0 && it.2.as_deref() == Some(SUMMARY)));
    assert!(
        !events
            .iter()
            .any(|it| matches!(it, Event::Text { text, .. } if text.contains("anchorage")))
    );
}

#[tokio::test]
async fn a_strategy_of_your_own_takes_the_place_of_the_summary() {
    type Strategy = fn(&mut BeforeCompaction);
    let strategies: [(Strategy, &str); 3] = [
        (|older| older.summarize_as("Mine."), "Mine."),
        (|older| older.replace_with(vec![Message::assistant("Mine.")]), "Mine."),
        (|older| older.replace_with(History::new()), "has been summarized"),
    ];
    for (strategy, shown) in strategies {
        let script = reading(40);
        let own = hook::on(move |_: &Context, older: &mut BeforeCompaction| {
            assert!(older.messages().last_user_message().is_none());
            strategy(older);
            Ok(())
        });
        let run = pilot(known(&script)).hook(own).run(&Context::new(()), TASK).await.unwrap();
        let view = script.requests().pop().unwrap().history;
        assert!(view.to_json().contains(shown) && view.get(0).unwrap().text() == TASK);
        assert_eq!((summaries(&script).len(), results(run.messages())), (0, pages(40)));
    }
}

#[tokio::test]
async fn a_strategy_that_breaks_the_history_fails_the_run() {
    let broken = hook::on(|_: &Context, older: &mut BeforeCompaction| {
        older.replace_with(vec![Message::assistant(ToolCall::new("a", "read", "{}"))]);
        Ok(())
    });
    let error =
        pilot(known(&reading(40))).hook(broken).run(&Context::new(()), TASK).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Hook);
    error.history().unwrap().validate().unwrap();
}

#[tokio::test]
async fn what_a_hook_keeps_out_of_requests_reaches_neither_a_summary_nor_the_tool() {
    let redact = hook::on(|_: &Context, event: &mut BeforeModel| {
        let json = event.request.history.to_json().replace("ledge", "#####");
        event.request.history = History::from_json(json)?;
        Ok(())
    });
    let script = reading(30);
    pilot(known(&script)).hook(redact).run(&Context::new(()), TASK).await.unwrap();
    assert!(!summaries(&script).is_empty());
    for request in script.requests() {
        assert!(!request.history.to_json().contains("ledge") && ids(&request.history).is_empty());
    }
}

#[tokio::test]
async fn nothing_gives_way_to_a_note_if_a_hook_withholds_the_tool() {
    let allow = hook::on(|_: &Context, event: &mut BeforeModel| {
        event.request.tools =
            event.request.tools.iter().filter(|it| it.name() == "read").cloned().collect();
        Ok(())
    });
    let script = reading(30);
    pilot(known(&script)).hook(allow).run(&Context::new(()), TASK).await.unwrap();
    assert!(script.requests().iter().all(|request| ids(&request.history).is_empty()));
    assert_eq!(refusals(&script), 0);
}

#[tokio::test]
async fn a_hook_that_trims_each_request_is_left_to_it() {
    let trim = hook::on(|_: &Context, event: &mut BeforeModel| {
        event.request.history = event.request.history.trimmed(Trim::Messages(5));
        Ok(())
    });
    let run = pilot(known(&reading(30))).hook(trim).run(&Context::new(()), TASK).await.unwrap();
    assert!(compactions(&run.transcript()).is_empty());
}

#[tokio::test]
async fn a_trim_drops_what_the_notes_and_the_summary_stood_for() {
    let trim = hook::on(|ctx: &Context, _: &mut BeforeModel| {
        if ctx.run().steps() == 150 {
            ctx.run().trim_messages(Trim::Messages(5));
        }
        Ok(())
    });
    let run = pilot(known(&reading(150))).hook(trim).run(&Context::new(()), TASK).await.unwrap();
    let kept = results(run.messages());
    assert!(kept.len() == 2 && pages(150).ends_with(&kept), "{}", kept.len());
}

#[tokio::test]
async fn what_a_handoffs_filter_drops_cannot_be_fetched() {
    let seen = Arc::new(Mutex::new(String::new()));
    let kept = seen.clone();
    let first = reading_then(10, move |request| {
        *kept.lock().unwrap() = ids(&request.history)[0].clone();
        Some(ScriptedReply::new().call("transfer_to_mate", json!({})))
    });
    let second = reading_then(0, move |it| fetch(it, json!({"id": *seen.lock().unwrap()})));
    let mate = Agent::new("mate").model(&second).tools(tools![read]);
    let users = |history: History| history.by_role(Role::User).cloned().collect();
    let agent = pilot(known(&first)).handoff(Handoff::to(mate).filter(users));
    let run = agent.run(&Context::new(()), TASK).await.unwrap();
    assert_eq!(results(run.messages()), ["No result is stored under that id."]);
}
