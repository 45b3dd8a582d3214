//! A refund waits for approval in a stored session, and a later process gives it.
//!
//! ```text
//! cargo run --example approval -- "Refund 20 dollars."
//! cargo run --example approval -- approve CALL_ID
//! cargo run --example approval -- deny CALL_ID
//! ```
//!
//! The session is kept in the temporary folder, or in the database that `SESSIONS_URL` names.

use haversack::{Context, Decision, Input, Model, ToolError, agent, tool};
use haversack_sql::SqlStore;

/// Refund money to the customer.
#[tool(approval)]
async fn refund(ctx: Context, dollars: u32) -> Result<String, ToolError> {
    let add = |total: Option<u32>| total.unwrap_or(0).saturating_add(dollars);
    let total = ctx.state().update("user:refunded", add).await?;
    Ok(format!("Refunded {dollars} dollars, {total} in all."))
}

#[agent(tools = [refund])]
fn support(_ctx: Context) -> &'static str {
    "Make the refunds that customers ask for, with the refund tool."
}

#[tokio::main]
async fn main() -> haversack::Result<()> {
    let model = Model::from_env()?;
    let file = std::env::temp_dir().join("haversack-approval.db");
    let url = std::env::var("SESSIONS_URL").unwrap_or(format!("sqlite:{}", file.display()));
    eprintln!("Model: {model}");
    let store = SqlStore::connect(&url).await?;
    let ctx = Context::new(()).with_model(model).with_session(store, "shop", "u1", "chat-1");

    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let input: Input = match &arguments[..] {
        [verb, id] if verb == "approve" => Decision::approve(id).into(),
        [verb, id] if verb == "deny" => Decision::deny(id, "The manager said no.").into(),
        [] if support().run(&ctx, Input::none()).restore().await?.messages().is_empty() => {
            "Refund 20 dollars.".into()
        }
        [] => Input::none(),
        words => words.join(" ").into(),
    };

    let run = support().run(&ctx, input).await?;
    println!("{}", run.pretty());
    for call in run.pending_approvals() {
        println!("{}({}) waits. To let it run:", call.name(), call.arguments());
        println!("  cargo run --example approval -- approve {}", call.id());
    }
    Ok(())
}
