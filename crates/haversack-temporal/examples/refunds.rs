//! A refund waits for approval on Temporal. Kill the worker at any moment, and start another.
//!
//! ```text
//! temporal server start-dev
//! cargo run --example refunds -- work
//! cargo run --example refunds -- "Refund 20 dollars."
//! cargo run --example refunds -- approve CALL_ID
//! ```
//!
//! The worker takes its model from `Model::from_env()`. The session is kept in the temporary folder,
//! or in the database that `SESSIONS_URL` names.

use haversack::{CancelToken, Context, Decision, Model, Result, SessionId, Sessions, agent, tool};
use haversack_sql::SqlStore;
use haversack_temporal::{Temporal, Worker};

/// A real one would hold pools and keys. Only a worker has it.
struct Shop {
    tenant: String,
}

/// Refund money to the customer.
#[tool(approval, deadline = "72h")]
fn refund(ctx: Context<Shop>, dollars: u32) -> String {
    format!("{} has refunded {dollars} dollars.", ctx.deps.tenant)
}

#[agent(tools = [refund])]
fn support(_ctx: Context<Shop>) -> &'static str {
    "Make the refunds that customers ask for, with the refund tool."
}

async fn work(temporal: &Temporal<String>) -> Result<()> {
    let model = Model::from_env()?;
    let context = move |tenant, _session| {
        let ctx = Context::new(Shop { tenant }).with_model(&model);
        async { Ok(ctx) }
    };
    let shutdown = CancelToken::new();
    let interrupted = shutdown.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| interrupted.cancel()) });
    Worker::new(temporal, context)
        .agent(support())
        .on_error(|session, error| eprintln!("{session}: {error}"))
        .run(&shutdown)
        .await
}

#[tokio::main]
async fn main() -> Result<()> {
    let file = std::env::temp_dir().join("haversack-refunds.db");
    let url = std::env::var("SESSIONS_URL").unwrap_or(format!("sqlite:{}", file.display()));
    let sessions = Sessions::new(SqlStore::connect(&url).await?);
    let temporal = Temporal::connect(&sessions, "shop", "support").await?;
    let id = SessionId::new("shop", "u1", "chat-1");

    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let turn = match &arguments[..] {
        [] => return work(&temporal).await,
        [verb] if verb == "work" => return work(&temporal).await,
        [verb, call] if verb == "approve" => temporal.resume(&id, Decision::approve(call)).await?,
        words => temporal.start(&support(), &id, &"Acme".to_owned(), words.join(" ")).await?,
    };

    eprintln!("The turn is stored, and waits for a worker.");
    let response = turn.await?;
    println!("{}", response.pretty());
    for call in response.pending_approvals() {
        println!("{}({}) waits. To let it run:", call.name(), call.arguments());
        println!("  cargo run --example refunds -- approve {}", call.id());
    }
    Ok(())
}
