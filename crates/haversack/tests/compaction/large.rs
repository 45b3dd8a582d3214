//! Results that would take a large part of the window.

use haversack::serde_json::{Value, json};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Compaction, Context, FnTool, Request, Sessions, tool, tools};

use crate::reader::*;

fn book() -> String {
    pages(30).concat() + " Ankerplatz: ÖSTLICH der Mole."
}

/// Read the whole book.
#[tool]
fn read_all() -> String {
    book()
}

fn last_result(request: &Request) -> String {
    results(&request.history).pop().unwrap()
}

/// It reads the book, and then fetches with each of `asked`.
fn fetching(asked: Vec<Value>) -> ScriptedModel {
    let script = ScriptedModel::from_fn(move |request| {
        match asked.get(request.history.tool_calls().count() - 1).cloned() {
            Some(mut arguments) => {
                arguments
                    .as_object_mut()
                    .unwrap()
                    .entry("id")
                    .or_insert(json!(ids(&request.history)[0]));
                ScriptedReply::new().call(READER, arguments)
            }
            None => ScriptedReply::new().text("East of the mole."),
        }
    });
    script.call("read_all", json!({}))
}

fn scholar(script: &ScriptedModel) -> Agent {
    Agent::new("scholar").model(script).tools(tools![read_all])
}

#[tokio::test]
async fn the_model_gets_both_ends_and_can_read_and_search_the_rest() {
    let sessions = Sessions::in_memory();
    for ctx in [Context::new(()), Context::new(()).with_session(&sessions, "app", "ann", "s")] {
        let script = fetching(vec![
            json!({"search": "östlich"}),
            json!({"search": "ledge"}),
            json!({"search": "reef"}),
            json!({"offset": book().len() - 16}),
            json!({"offset": u64::MAX}),
            json!({"id": "res_000000000000"}),
            json!({}),
        ]);
        scholar(&script).run(&ctx, TASK).await.unwrap();
        let requests = script.requests();
        let told: Vec<_> = requests[1..].iter().map(last_result).collect();
        assert!(told[0].starts_with("Page 0.") && told[0].len() < 3_500, "{}", told[0].len());
        assert!(told[0].contains("Bytes 2000 to ") && told[0].ends_with("ÖSTLICH der Mole."));
        assert!(told[1].contains("ÖSTLICH der Mole") && told[1].len() < 400, "{}", told[1]);
        assert!(told[2].contains("There are more") && told[2].len() < 10_000);
        assert_eq!(told[3], "That text was not found.");
        assert!(
            told[4].starts_with("STLICH der Mole.") && told[4].contains("the end"),
            "{}",
            told[4]
        );
        assert!(told[5].contains("the end") && told[6].contains("No result is stored"));
        assert!(told[7].starts_with(&book()[..48_000]) && told[7].contains("offset 48000"));
        // Nothing that was sent changes, so the cache holds.
        for pair in requests.windows(2) {
            assert!(pair[0].history.iter().zip(pair[1].history.iter()).all(|(a, b)| a == b));
            assert_eq!(pair[0].tools.len(), pair[1].tools.len());
        }
    }
    let record = sessions.history(&haversack::SessionId::new("app", "ann", "s")).await.unwrap();
    assert_eq!(results(&record)[0], book());
}

#[tokio::test]
async fn a_result_that_alone_would_fill_the_window_leaves_the_earlier_ones_in_view() {
    let script = (0..4).fold(reading(0), |it, number| it.call("read", json!({"number": number})));
    let script = script.call("read_all", json!({}));
    pilot(known(&script)).tools(tools![read_all]).run(&Context::new(()), TASK).await.unwrap();
    let seen = results(&script.requests().pop().unwrap().history);
    assert_eq!(seen[..4], pages(4));
    assert!(seen[4].contains("left out") && summaries(&script).is_empty());
}

#[tokio::test]
async fn the_line_can_be_moved() {
    let script = fetching(Vec::new());
    let agent = scholar(&script).compaction(Compaction::new().offload_over(50_000));
    agent.run(&Context::new(()), TASK).await.unwrap();
    assert_eq!(last_result(&script.requests()[1]), book());
}

#[tokio::test]
async fn many_results_that_are_too_large_together_are_offloaded_too() {
    let all = |reply: ScriptedReply, number: u32| reply.call("read", json!({"number": number}));
    let script = reading(0).reply((0..16).fold(ScriptedReply::new(), all));
    let run = pilot(known(&script)).run(&Context::new(()), TASK).await.unwrap();
    assert_eq!((refusals(&script), results(run.messages())), (0, pages(16)));
    assert_eq!(ids(&script.requests()[1].history).len(), 16);
}

#[tokio::test]
async fn a_tool_of_the_programs_keeps_its_name() {
    let script = fetching(Vec::new());
    let own = FnTool::new(READER, "Mine.", async |_: Context, _: Value| Ok("Mine."));
    scholar(&script)
        .tools(haversack::Toolkit::new().with(own))
        .run(&Context::new(()), TASK)
        .await
        .unwrap();
    let request = script.requests().pop().unwrap();
    assert_eq!((request.tools.len(), last_result(&request)), (2, book()));
}
