//! What reaches `tracing`, at every level and from every crate, the database's driver included.

use std::fmt::Debug;
use std::sync::{Mutex, Once};

use haversack::testing::ScriptedModel;
use haversack::{Context, Result, tools};
use haversack_sql::contexts::{AgentContext, Capability, ProposalStatus, Trusted};
use haversack_testkit::backend::Backend;
use serde_json::json;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use super::desk::{self, STATEMENT};
use super::isolation::converse;

haversack_testkit::test_on!([sqlite, postgres]: [no_hidden_value_is_logged]);

static FIELDS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Global, since SQLite's statements run on threads of their own.
struct Recorder;

fn keep(_: &Field, value: &dyn Debug) {
    FIELDS.lock().unwrap().push(format!("{value:?}"));
}

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        span.record(&mut keep);
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut keep);
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut keep);
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

fn start_recording() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
}

fn is_logged(text: &str) -> bool {
    FIELDS.lock().unwrap().iter().any(|field| field.contains(text))
}

async fn no_hidden_value_is_logged(backend: &Backend) -> Result<()> {
    start_recording();
    let database = desk::seed(backend).await?;
    // In halves, since this statement is logged too.
    for table in ["tickets", "articles"] {
        backend.execute(&format!("UPDATE {table} SET tenant_id = 'hu' || 'sh-tenant'")).await;
    }
    let tickets = AgentContext::prepare(&database, STATEMENT).await?;
    tickets.index().await?;
    let triage = Capability::propose("triage", &tickets, &["priority"])?;
    let session =
        desk::trusted(1, 1).with("tenant_id", "hush-tenant").with("principal", "hush-user");
    let ctx = Context::new(session);

    let script = ScriptedModel::new()
        .call("support_ticket_context", json!({ "question": "password" }))
        .call("triage", json!({ "question": "", "priority": 99 }))
        .text("Done.");
    let toolkit = tools![tickets.tool(), triage.clone()];
    let outputs = converse::<Trusted>(&script.model(), &ctx, toolkit, "Go").await?;
    assert!(outputs[0].text().contains("Reset your password"));
    let id = triage.proposals(&ctx.deps, ProposalStatus::Pending).await?.remove(0).id;
    triage.approve(&ctx.deps, &id, "lead").await?;
    // Postgres quotes the whole row that breaks a constraint.
    let refused = triage.apply(&ctx.deps, &id).await.unwrap_err();
    tracing::error!(?refused, ?ctx, ?tickets, ?triage, ?outputs);

    assert!(is_logged("haversack_context_proposals"), "the driver's statements are recorded");
    assert!(!is_logged("hush-"));
    Ok(())
}
