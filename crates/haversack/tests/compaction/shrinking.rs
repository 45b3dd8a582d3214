//! What gives way, and when.

use haversack::serde_json::json;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Call, Compaction, Context, ErrorKind, Message, Role, Usage, agent, tools};

use crate::reader::*;

#[tokio::test]
async fn a_long_run_keeps_its_task_and_newest_step_and_is_never_refused() {
    let script = reading(150);
    let run = pilot(known(&script)).run(&Context::new(()), TASK).await.unwrap();
    assert_eq!((run.text(), run.steps(), refusals(&script)), ("Off the quay.", 151, 0));
    for (number, request) in (0..).zip(steps(&script)) {
        assert_eq!(request.system_prompt().unwrap(), RULES);
        assert_eq!(request.history.last_user_message().unwrap().text(), TASK);
        assert_eq!(results(&request.history).pop(), (number > 0).then(|| page(number - 1)));
    }
    // Summaries are paid for, and are no steps.
    assert!(!summaries(&script).is_empty());
    let paid = script.requests().iter().map(|it| Usage::new(tokens(it), 10)).reduce(|a, b| a + b);
    assert_eq!(Some(run.total_usage()), paid);
}

#[tokio::test]
async fn it_acts_seldom_and_changes_nothing_in_between() {
    let script = reading(60);
    let run = pilot(known(&script)).run(&Context::new(()), TASK).await.unwrap();
    let requests = steps(&script);
    let breaks = requests.windows(2).filter(|pair| {
        let [before, after] = [&pair[0], &pair[1]].map(|it| &it.history);
        assert!(std::sync::Arc::ptr_eq(&pair[0].tools, &pair[1].tools));
        !before.iter().eq(after.iter().take(before.len()))
    });
    let breaks = breaks.count();
    assert_eq!(breaks, compactions(&run.transcript()).len());
    assert!((1..=12).contains(&breaks), "{breaks}");
}

#[tokio::test]
async fn notes_come_first_and_the_model_can_fetch_what_they_stand_for() {
    let script = reading_then(10, |it| fetch(it, json!({"id": ids(&it.history)[0]})));
    pilot(known(&script)).run(&Context::new(()), TASK).await.unwrap();
    let last = results(&steps(&script).pop().unwrap().history);
    assert!(summaries(&script).is_empty());
    assert!(last[0].starts_with("[Stored as res_"), "{}", last[0]);
    assert_eq!(last.last(), Some(&page(0)));
}

#[tokio::test]
async fn a_summary_of_results_comes_as_a_result_and_names_some_that_can_be_fetched() {
    let script = reading_then(150, |it| fetch(it, json!({"id": ids(&it.history)[0]})));
    pilot(known(&script)).run(&Context::new(()), TASK).await.unwrap();
    let last = steps(&script).pop().unwrap();
    let told = results(&last.history);
    assert!(told[0].contains(SUMMARY) && told[0].contains(&ids(&last.history)[0]), "{}", told[0]);
    assert!(last.history.iter().all(|message| !message.text().contains(SUMMARY)));
    assert!(pages(150).contains(told.last().unwrap()));
    assert!(summaries(&script).iter().all(|request| request.tools.is_empty()));
}

#[tokio::test]
async fn an_agent_without_tools_is_offered_none_and_its_talk_is_summarized() {
    let script = talking();
    let agent = Agent::new("talker").model(known(&script));
    let ctx = Context::new(());
    let mut run = agent.run(&ctx, "Question 0").await.unwrap();
    for turn in 1..40 {
        run = run.resume(&ctx, format!("Question {turn}")).await.unwrap();
    }
    assert_eq!((refusals(&script), run.messages().len()), (0, 80));
    assert!(script.requests().iter().all(|request| request.tools.is_empty()));
    let view = steps(&script).pop().unwrap().history;
    let first = view.get(0).unwrap();
    assert!(first.is_summary() && first.is_nudge() && first.text().contains(SUMMARY));
    assert_eq!((view.tool_calls().count(), view.last().unwrap().text()), (0, "Question 39".into()));
}

#[tokio::test]
async fn a_named_model_summarizes_in_pieces_that_fit_it() {
    let small = within(1_200, |_| unreachable!("it only summarizes"));
    let script = talking();
    let said = |turn| [Message::user(format!("Question {turn}")), Message::assistant(page(turn))];
    let history: Vec<_> = (0..12).flat_map(said).chain([Message::user("And now?")]).collect();
    let agent =
        Agent::new("talker").model(known(&script)).compaction(Compaction::new().model(&small));
    agent.run(&Context::new(()), history).await.unwrap();

    assert_eq!(script.requests().len(), 1);
    let pieces: Vec<_> = small.requests().into_iter().filter(|it| tokens(it) <= 1_200).collect();
    let pieces: Vec<_> = pieces.iter().map(|it| it.history.last().unwrap().text()).collect();
    assert!(pieces.len() > 5 && pieces[1..].iter().all(|piece| piece.contains(SUMMARY)));
    for turn in 0..11 {
        let light = format!("The light is number {turn}.");
        assert_eq!(pieces.iter().filter(|piece| piece.contains(&light)).count(), 1, "{turn}");
    }
}

#[tokio::test]
async fn the_providers_count_decides_and_not_the_estimate() {
    let ask = async |counted| {
        let reply = |tokens| ScriptedReply::new().text(page(1)).usage(tokens, 0);
        let script =
            ScriptedModel::new().reply(reply(100)).reply(reply(counted)).text(SUMMARY).text("Yes.");
        let agent = Agent::new("talker").model(known(&script));
        let ctx = Context::new(());
        let run = agent.run(&ctx, "One").await.unwrap().resume(&ctx, "Two").await.unwrap();
        run.resume(&ctx, "Three").await.unwrap();
        summaries(&script).len()
    };
    assert_eq!((ask(6_000).await, ask(7_000).await > 0), (0, true));
}

#[tokio::test]
async fn the_task_stays_beside_a_later_go_on() {
    let script = reading(150);
    let ctx = Context::new(());
    let stopped = pilot(known(&script)).run(&ctx, TASK).max_steps(3).await.unwrap();
    stopped.resume(&ctx, "Go on.").max_steps(1_000).await.unwrap();
    let view = steps(&script).pop().unwrap().history;
    let said: Vec<_> = view.by_role(Role::User).map(|message| message.text()).collect();
    assert!(view.iter().any(Message::is_summary));
    assert_eq!(said, [TASK, "Go on."]);
}

#[tokio::test]
async fn a_loop_of_your_own_has_it_on_request() {
    let by_hand = async |compaction: Option<Compaction>| {
        let script = reading_then(12, |it| fetch(it, json!({"id": ids(&it.history)[0]})));
        let call = known(&script).call(TASK).tools(tools![read]);
        let mut response = compaction.into_iter().fold(call, Call::compaction).await?;
        while !response.tool_calls().is_empty() {
            let outputs = response.execute_tools().await;
            response = response.resume(outputs).await?;
        }
        Ok::<_, haversack::Error>(results(response.messages()).pop())
    };
    assert_eq!(by_hand(None).await.unwrap_err().kind(), ErrorKind::ContextLength);
    assert_eq!(by_hand(Some(Compaction::new())).await.unwrap(), Some(page(0)));
}

/// Reads.
#[agent(tools = [read], compaction = Compaction::off())]
fn unaided() -> &'static str {
    RULES
}

#[tokio::test]
async fn it_can_be_turned_off() {
    let script = reading(20);
    let error =
        unaided().run(&Context::new(()).with_model(known(&script)), TASK).await.unwrap_err();
    assert_eq!((error.kind(), refusals(&script)), (ErrorKind::ContextLength, 1));
    assert!(script.requests().iter().all(|request| request.tools.len() == 1));
}
