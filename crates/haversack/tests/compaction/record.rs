//! Without a session the conversation stays whole, and its summary travels with it.

use haversack::serde_json::{self, json};
use haversack::testing::ScriptedReply;
use haversack::{
    Context, Error, ErrorKind, Event, History, Input, Message, SavedRun, Sessions, tools,
};

use crate::reader::*;

#[tokio::test]
async fn messages_and_the_transcript_are_whole() {
    let script = reading(150);
    let run = pilot(known(&script)).run(&Context::new(()), TASK).await.unwrap();
    assert_eq!((run.messages().len(), results(run.messages())), (302, pages(150)));
    assert!(!run.messages().iter().any(Message::is_summary));
    let ends = run.transcript().into_iter().filter_map(|event| match event {
        Event::ToolEnd { text, .. } => Some(text),
        _ => None,
    });
    assert_eq!(ends.collect::<Vec<_>>(), pages(150));

    let mut sent = steps(&script).pop().unwrap().history;
    sent.push(Message::assistant("Off the quay."));
    assert_eq!(run.messages().view(), Some(sent));
}

#[tokio::test]
async fn a_saved_history_brings_its_summary_and_its_stored_results() {
    let first = pilot(known(&reading(150))).run(&Context::new(()), TASK).await.unwrap();
    let mut history = History::from_json(first.messages().to_json()).unwrap();
    history.push(Message::user("Which light?"));
    let stored = Context::new(()).with_session(Sessions::in_memory(), "app", "ann", "s");
    for ctx in [Context::new(()), stored] {
        let script = reading_then(0, |it| fetch(it, json!({"id": ids(&it.history)[0]})));
        let model = script.model().context_window(WINDOW * 2);
        let run = pilot(model).run(&ctx, &history).await.unwrap();
        assert_eq!(Some(&script.requests()[0].history), history.view().as_ref());
        assert!(summaries(&script).is_empty() && compactions(&run.transcript()).is_empty());
        assert!(pages(150).contains(&results(run.messages()).pop().unwrap()));
    }
}

#[tokio::test]
async fn a_plain_call_keeps_its_system_message_once() {
    let script = reading(150);
    let asked = [Message::system(RULES), Message::user(TASK)];
    let call = || known(&script).call(asked.clone()).tools(tools![read]).run_tools().max_steps(200);
    let mut history = call().await.unwrap().messages().clone();
    assert_eq!((history.get(0), history.len()), (Some(&asked[0]), 303));

    let made = summaries(&script).len();
    history.push(Message::user("Sure?"));
    call().input(history).await.unwrap();
    assert_eq!(summaries(&script).len(), made);
    assert!(steps(&script).iter().all(|request| request.system_prompt().unwrap() == RULES));
}

#[tokio::test]
async fn a_saved_run_and_an_errors_history_go_on_without_another_summary() {
    let ctx = Context::new(());
    let down = ScriptedReply::new().error(Error::new(ErrorKind::Server, "down"));
    let failing = reading_then(150, move |_| Some(down.clone()));
    let error = pilot(known(&failing)).run(&ctx, TASK).await.unwrap_err();
    let stopped = pilot(known(&reading(200))).run(&ctx, TASK).max_steps(150).await.unwrap();
    let saved: SavedRun = serde_json::from_value(json!(stopped.save())).unwrap();

    for input in [Input::from(error.history().unwrap()), saved.into()] {
        let script = reading(0);
        let run = pilot(script.model().context_window(WINDOW * 2)).run(&ctx, input).await.unwrap();
        assert_eq!((script.requests().len(), results(run.messages())), (1, pages(150)));
    }
}

#[tokio::test]
async fn a_view_that_does_not_fit_its_history_is_ignored() {
    let history = History::from(vec![Message::user(TASK)]);
    for view in [vec![], vec![Message::user("Other").into_summary()], vec![Message::user("Other")]]
    {
        let script = reading(0);
        pilot(&script)
            .run(&Context::new(()), history.clone().with_view(&view.into()))
            .await
            .unwrap();
        assert_eq!(script.requests()[0].history, history);
    }
}

#[tokio::test]
async fn a_call_without_tools_gets_the_results_that_it_could_not_fetch() {
    let first = pilot(known(&reading(10))).run(&Context::new(()), TASK).await.unwrap();
    let mut history = first.messages().clone();
    assert!(!ids(&history.view().unwrap()).is_empty());
    history.push(Message::user("List the lights."));
    let script = haversack::testing::ScriptedModel::new().text("Ten.");
    script.model().call(history).await.unwrap();
    let request = script.requests().pop().unwrap();
    assert_eq!((request.tools.len(), results(&request.history)), (0, pages(10)));
}
