//! A model may keep the requests that it was sent.

use std::sync::Arc;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Result};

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
