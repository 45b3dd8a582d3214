//! What the model and the caller are told when a call goes wrong.

use std::sync::atomic::Ordering::SeqCst;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Call, Context, ErrorKind, ToolCall, ToolError, ToolOutput, ToolStatus, Toolkit, tool, tools,
};

use crate::fixtures::{CUT_SHORT, Probe, endless, probe, quick, results, script};

/// Takes two arguments.
#[tool]
fn lend(title: &str, days: u8) -> String {
    format!("{title} for {days}")
}

/// Fails in the way that it is told to.
#[tool(timeout = "50ms")]
async fn fail(how: &str) -> Result<(), ToolError> {
    match how {
        "told" => Err(ToolError::new("No such shelf.")),
        "string" => Err(String::from("No such shelf.").into()),
        "hidden" => Err(std::io::Error::other("postgres://app:hunter2@db").into()),
        "panic" => panic!("hunter2"),
        _ => std::future::pending().await,
    }
}

/// Panics on its own thread.
#[tool]
fn panic_sync() {
    panic!("hunter2");
}

/// Runs one call, and checks that the model is told what the output says.
async fn failure_of(name: &str, arguments: &str) -> ToolOutput {
    let reply = ScriptedReply::new().part(ToolCall::new("c1", name, arguments));
    let model = ScriptedModel::new().reply(reply).text("Sorry.");
    let response = model.model().call("Go").tools(tools![lend, fail, panic_sync]).await.unwrap();
    let output = response.execute_tools().await[0].clone();

    assert_eq!(response.resume(output.clone()).await.unwrap().text(), "Sorry.");
    assert_eq!((output.status(), output.result().is_error()), (ToolStatus::Failed, true));
    assert_eq!(results(&model.requests()[1].history), [output.text().as_str()]);
    output
}

#[tokio::test]
async fn a_mistake_of_the_model_is_named_to_it() {
    for (name, arguments, told) in [
        ("lend", r#"{"title": "Dune""#, "JSON"),
        ("lend", r#"{"title": "Dune"}"#, "days"),
        ("lend", r#"{"title": 7, "days": 1}"#, "title"),
        ("lend", r#"{"title": "Dune", "days": 900}"#, "days"),
        ("lend", r#"{"title": "Dune", "days": 1, "ctx": {}}"#, "ctx"),
        ("lend", "[]", "object"),
        ("borrow", "{}", "Unknown tool `borrow`. The tools are: lend, fail, panic_sync."),
    ] {
        let output = failure_of(name, arguments).await;
        assert!(output.text().contains(told), "{arguments}: {output}");
    }
}

#[tokio::test]
async fn an_error_written_for_the_model_is_shown() {
    for how in ["told", "string"] {
        let output = failure_of("fail", &format!(r#"{{"how": "{how}"}}"#)).await;
        assert_eq!(output.text(), "No such shelf.");
    }
}

#[tokio::test]
async fn any_other_error_and_a_panic_are_for_the_caller_alone() {
    for (name, arguments) in
        [("fail", r#"{"how": "hidden"}"#), ("fail", r#"{"how": "panic"}"#), ("panic_sync", "")]
    {
        let output = failure_of(name, arguments).await;
        assert!(!output.text().contains("hunter2"), "{output}");
        assert!(output.error().unwrap().to_string().contains("hunter2"), "{output:?}");
    }
}

#[tokio::test]
async fn a_timeout_is_a_failed_result() {
    let output = failure_of("fail", r#"{"how": "hang"}"#).await;
    assert_eq!(output.text(), "The tool timed out after 50ms. It may have taken effect.");
}

/// Fails the run once its sibling is under way.
#[tool]
async fn fatal(ctx: Context<Probe>) -> Result<(), ToolError> {
    ctx.deps.wait_for("endless").await;
    Err(ToolError::fatal(std::io::Error::other("the ledger is corrupt")))
}

#[tokio::test]
async fn a_fatal_error_fails_the_run_and_stops_the_siblings() {
    let model = script(&[&["quick", "fatal", "endless"]]);
    let ctx = probe(&model);
    let response = Call::with_context(&ctx, "Go").tools(tools![quick, fatal, endless]);
    let response = response.await.unwrap();

    let error = response.resume(&ctx, response.execute_tools(&ctx).await).await.unwrap_err();

    assert_eq!((error.kind(), model.requests().len()), (ErrorKind::Tool, 1));
    assert_eq!(error.to_string(), "the tool `fatal` failed the run: the ledger is corrupt");
    assert_eq!(ctx.deps.guards_dropped.load(SeqCst), 1);
    error.history().unwrap().validate().unwrap();

    let later = response.resume(&ctx, "Carry on.").await.unwrap();
    let told = ["done", "The tool failed with an internal error.", CUT_SHORT];
    assert_eq!(results(later.messages()), told);
}

#[tokio::test]
async fn a_name_used_twice_at_run_time_is_an_error_of_the_call() {
    let model = ScriptedModel::new();
    let once: Toolkit = tools![lend];
    let error = model.model().call("Go").tools(once.clone()).tools(once).await.unwrap_err();
    assert!(error.to_string().contains("two tools are called `lend`"), "{error}");
    assert!(model.requests().is_empty());
}
