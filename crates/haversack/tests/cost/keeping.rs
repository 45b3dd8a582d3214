//! A model may keep the requests that it was sent.

use std::sync::Arc;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Call, Context, Result, Sessions, tool, tools};

#[tokio::test]
async fn a_kept_request_does_not_keep_its_model_alive() -> Result<()> {
    let held = Arc::new(());
    let of_model = held.clone();
    let model = ScriptedModel::from_fn(move |_| {
        ScriptedReply::new().text(Arc::strong_count(&of_model).to_string())
    });
    let ctx = Context::new(()).with_model(model);
    assert_eq!(Agent::new("clerk").run(&ctx, "Count.").await?.text(), "2");
    drop(ctx);
    assert_eq!(Arc::strong_count(&held), 1);
    Ok(())
}

/// Ask in another session.
#[tool]
async fn consult(ctx: Context) -> Result<String> {
    let aside = ctx.with_session(Sessions::in_memory(), "shop", "ann", "aside");
    Ok(Call::with_context(&aside, "And?").await?.text().to_owned())
}

#[tokio::test]
async fn nor_does_one_that_a_tool_made_in_another_session() -> Result<()> {
    let held = Arc::new(());
    let of_model = held.clone();
    let model =
        ScriptedModel::from_fn(move |request| match &*request.history.last().unwrap().text() {
            "Go." => ScriptedReply::new().call("consult", serde_json::json!({})),
            _ => ScriptedReply::new().text(Arc::strong_count(&of_model).to_string()),
        });
    let ctx = Context::new(()).with_model(model);
    assert_eq!(Agent::new("clerk").tools(tools![consult]).run(&ctx, "Go.").await?.text(), "2");
    drop(ctx);
    assert_eq!(Arc::strong_count(&held), 1);
    Ok(())
}
