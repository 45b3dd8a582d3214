//! Lets a model read one tenant's ticket and help articles, and propose a change to the ticket.
//!
//! ```text
//! cargo run --example agent_context
//! cargo run --release --features local --example agent_context -- "How do I fix error E-4012?"
//! ```
//!
//! Without a question it calls the capabilities itself, and needs no model. With one, the model
//! of `Model::from_env` calls them. The feature `local` adds search by meaning.

use haversack::{Context, Model, tools};
use haversack_sql::agent_context;
use haversack_sql::contexts::{Capability, Hit, ProposalStatus, Trusted};
use serde_json::json;
use sqlx::sqlite::SqlitePoolOptions;

const TABLES: &str = "
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, tenant_id TEXT, subject TEXT, status TEXT);
    CREATE TABLE articles (id INTEGER PRIMARY KEY, tenant_id TEXT, body TEXT);
    INSERT INTO tickets VALUES
        (1, 'north', 'The printer shows E-4012', 'open'),
        (2, 'south', 'An invoice is wrong', 'open');
    INSERT INTO articles VALUES
        (1, 'north', 'Error E-4012 is a paper jam. Open the rear tray and pull the sheet out.'),
        (2, 'north', 'Refunds reach your account within five days.'),
        (3, 'south', 'Error E-4012 means that the card was declined.');";

/// Known from the sign-in and the open page. The model neither sees nor sets them.
struct Support {
    tenant_id: &'static str,
    current_ticket_id: i64,
}

/// Reads the open ticket, and finds help articles that answer a question.
#[agent_context(deps = Support, file = "examples/contexts/ticket.sql")]
struct Ticket {
    subject: String,
    status: String,
    help: Vec<Hit>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let pool = SqlitePoolOptions::new().max_connections(1).connect("sqlite::memory:").await?;
    sqlx::raw_sql(TABLES).execute(&pool).await?;

    let tickets = Ticket::prepare(pool);
    #[cfg(feature = "local")]
    let tickets =
        tickets.embedder(haversack::local::LocalEmbedder::new(haversack::local::DEFAULT_EMBEDDER));
    let tickets = tickets.await?;
    tickets.index().await?;
    let read = tickets.tool();
    let set_status = Capability::propose("set_status", &tickets, &["status"])?
        .with_choices("status", ["open", "solved"])?;

    let ctx = Context::new(Support { tenant_id: "north", current_ticket_id: 1 });
    if let Some(question) = std::env::args().nth(1) {
        let toolkit = tools![..read, set_status.clone()];
        let mut response = Model::from_env()?.context_call(&ctx, question).tools(toolkit).await?;
        while !response.tool_calls().is_empty() {
            let outputs = response.execute_tools(&ctx).await;
            outputs.iter().for_each(|output| println!("{output}"));
            response = response.resume(&ctx, outputs).await?;
        }
        println!("answer: {}", response.text());
    } else {
        let question = json!({ "question": "E-4012" });
        println!("own ticket: {}", read.call_json(&ctx, question.clone()).await?);
        let foreign = Context::new(Support { tenant_id: "north", current_ticket_id: 2 });
        println!("foreign ticket: {}", read.call_json(&foreign, question).await?);
        let change = json!({ "question": "E-4012", "status": "solved" });
        println!("proposal: {}", set_status.call_json(&ctx, change).await?);
    }

    // Only the application can do this. A real one would ask a person first.
    let queue = set_status.reviewer_queue(Trusted::new().with("tenant_id", "north"))?;
    for proposal in queue.proposals(ProposalStatus::Pending).await? {
        if let Some(evidence) = queue.evidence_of(&proposal.id).await? {
            println!(
                "it rests on: {:?}",
                Vec::from_iter(evidence.hits.iter().map(|hit| &hit.text))
            );
        }
        queue.approve(&proposal.id, "reviewer").await?;
        queue.apply(&proposal.id).await?;
    }
    if let Some(ticket) = Ticket::load(&tickets, &ctx, "").await?.found() {
        println!("{:?} is {}", ticket.subject, ticket.status);
    }
    Ok(())
}
