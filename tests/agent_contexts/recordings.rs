//! A recorded run replays, although the ids of evidence and proposals are new each time.

use haversack::testing::{Recording, ScriptedModel};
use haversack::{ErrorKind, Model, Result, tools};
use haversack_sql::contexts::Capability;
use haversack_testkit::backend::Backend;
use serde_json::json;

use super::desk::{self, Ticket, as_tenant, assert_fails};
use super::isolation::converse;

#[tokio::test]
async fn a_run_with_evidence_and_a_proposal_replays() -> Result<()> {
    let backend = Backend::sqlite().await;
    let tickets = desk::open(&backend).await?;
    let file = backend.folder().join("run.json");
    let ctx = as_tenant(1);
    let read = async || Ticket::load(&tickets, &ctx, "password").await;
    let run = async |model: Model, prompt: String| {
        let close = Capability::propose("close", &tickets, &["status"])?;
        converse(&model, &ctx, tools![tickets.tool(), ..close], &prompt).await
    };

    // The model quotes the prompt's id in its first call.
    let first = read().await?;
    let script = ScriptedModel::new()
        .call("support_ticket_context", json!({ "question": first.evidence_id() }))
        .call("close", json!({ "question": "refunds", "status": "closed" }))
        .text("Done.");
    run(Recording::record(&file).model(script.model()), first.to_string()).await?;

    let second = read().await?;
    let recording = Recording::replay(&file)?;
    let outputs = run(recording.model(script.model()), second.to_string()).await?;
    assert_eq!(recording.remaining(), 0);
    assert!(outputs[0].call().arguments().contains(second.evidence_id().unwrap()));
    assert!(outputs[1].text().contains("proposal_id"));

    backend.execute("UPDATE tickets SET subject = 'Another'").await;
    let changed = run(Recording::replay(&file)?.model(script.model()), read().await?.to_string());
    assert_fails(changed.await, ErrorKind::NotFound, "is not in the recording");
    Ok(())
}
