//! A tool ends the run while its siblings' results are on their way to a database.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Result, tool, tools};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::obedient::results;

haversack_testkit::test_on!([sqlite, postgres]: [no_waiting_call_starts_while_a_stop_is_being_stored]);

/// Finishes together with one other call, and may stop the run.
#[tool]
async fn paired(ctx: Context<tokio::sync::Barrier>, stops: bool) {
    ctx.deps.wait().await;
    if stops {
        ctx.run().stop();
    }
}

/// Waits for its turn.
#[tool]
async fn third() {}

async fn no_waiting_call_starts_while_a_stop_is_being_stored(backend: &Backend) -> Result<()> {
    for stops in [false, true] {
        let pair = ScriptedReply::new()
            .call("paired", json!({"stops": stops}))
            .call("paired", json!({"stops": !stops}));
        let ctx = Context::new(tokio::sync::Barrier::new(2))
            .with_model(ScriptedModel::new().reply(pair.call("third", json!({}))))
            .with_session(backend.open().await, "app", "ann", stops.to_string());
        let agent = Agent::new("a").tools(tools![paired, third]).max_concurrent_tools(2);
        let run = agent.run(&ctx, "Go").await?;
        assert_eq!(results(run.messages().iter())[2], "The call was cancelled.");
    }
    Ok(())
}
