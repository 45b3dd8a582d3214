//! Has a scripted model call tools.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Context, Request, Tool, ToolOutput, ToolOutputs, ToolStatus, Toolkit};
use serde_json::Value;

/// The outputs of one reply that makes `calls`.
pub(crate) async fn run_all<D: ?Sized + Send + Sync + 'static>(
    ctx: &Context<D>,
    tools: Toolkit<D>,
    calls: &[(&str, Value)],
) -> ToolOutputs {
    let add = |reply: ScriptedReply, (name, arguments): &(&str, Value)| {
        reply.call(*name, arguments.clone())
    };
    let script = ScriptedModel::new().reply(calls.iter().fold(ScriptedReply::new(), add));
    let response = script.model().context_call(ctx, "Go").tools(tools).await.unwrap();
    response.execute_tools(ctx).await
}

/// The output of one call of a tool that needs no deps.
pub(crate) async fn run(tool: impl Tool, arguments: Value) -> ToolOutput {
    let name = tool.definition().name().to_owned();
    let tools = Toolkit::new().with(tool);
    run_all(&Context::new(()), tools, &[(&name, arguments)]).await[0].clone()
}

/// What the model is told of a call that must succeed.
pub(crate) async fn success(tool: impl Tool, arguments: Value) -> String {
    let output = run(tool, arguments).await;
    assert_eq!(output.status(), ToolStatus::Succeeded, "{output:?}");
    output.text().to_string()
}

/// What the model is told of a call that must fail.
pub(crate) async fn failure(tool: impl Tool, arguments: Value) -> String {
    let output = run(tool, arguments).await;
    assert_eq!(output.status(), ToolStatus::Failed, "{output:?}");
    assert!(output.result().is_error());
    output.text().to_string()
}

pub(crate) fn texts(outputs: &[ToolOutput]) -> Vec<String> {
    outputs.iter().map(|output| output.text().to_string()).collect()
}

pub(crate) fn schema(tool: impl Tool) -> Value {
    tool.definition().schema().as_value().clone()
}

/// The program's own tools.
pub(crate) fn offered(request: &Request) -> Vec<&str> {
    request.tools.iter().map(|tool| tool.name()).filter(|&it| it != "read_stored_result").collect()
}

/// A model that answers every request in the same words.
pub(crate) fn saying(text: &'static str) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| ScriptedReply::new().text(text))
}
