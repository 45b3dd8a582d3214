use haversack::{Context, ErrorKind, Result};
use haversack_sql::contexts::AgentContext;
use haversack_testkit::backend::Backend;
use serde_json::json;

use super::desk::{self, STATEMENT, Support, Ticket, as_tenant, assert_fails, support, trusted};

haversack_testkit::test_on!([sqlite, postgres]: [
    records_what_was_read,
    records_a_miss,
    opens_only_with_the_same_bindings,
    is_guarded_by_the_lookup_where_nothing_binds_the_row,
    a_read_that_cannot_be_recorded_fails,
]);

async fn records_what_was_read(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let reading = Ticket::load(&tickets, &as_tenant(1), "password \0").await?;
    backend.execute("DELETE FROM articles").await;
    let evidence = tickets.evidence(&support(1, 1), reading.evidence_id().unwrap()).await?.unwrap();

    assert_eq!(
        (&*evidence.context, evidence.version, &*evidence.digest),
        ("support.ticket_context", 1, tickets.digest())
    );
    assert_eq!(
        json!([evidence.arguments, evidence.lookup]),
        json!([{ "question": "password \0" }, { "id": 1 }])
    );
    assert_eq!(
        json!(evidence.rows),
        json!([{ "table": "tickets", "slots": reading.to_json()["slots"] }])
    );
    let best = &evidence.hits[0];
    assert_eq!(
        (evidence.hits.len(), &*best.table, json!(best.key)),
        (3, "articles", json!({ "id": 102 }))
    );
    assert_eq!(
        (&*best.text, best.range.clone(), best.score),
        ("Reset your password at owner1x", 0..30, 1.0)
    );
    assert!(best.keyword_score.unwrap() > 0.0 && best.similarity.unwrap() > 0.3);
    assert!(evidence.call_id.is_none() && evidence.created > std::time::UNIX_EPOCH);

    let stored = backend.query("SELECT seal || body FROM haversack_context_evidence").await;
    assert!(stored.len() == 1 && !stored[0].contains("secret"), "{stored:?}");
    Ok(())
}

async fn records_a_miss(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let reading = Ticket::load(&tickets, &Context::new(support(1, 2)), "password").await?;
    let evidence = tickets.evidence(&support(1, 2), reading.evidence_id().unwrap()).await?.unwrap();
    assert_eq!(
        json!([evidence.lookup, evidence.rows, evidence.hits]),
        json!([{ "id": 2 }, [], []])
    );
    Ok(())
}

async fn opens_only_with_the_same_bindings(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let reading = Ticket::load(&tickets, &as_tenant(1), "password").await?;
    let id = reading.evidence_id().unwrap();
    let other_tenant = Support { tenant_id: Some(desk::tenant(2)), ..support(1, 1) };
    let other_principal = Support { principal: "colleague".into(), ..support(1, 1) };
    let no_tenant = Support { tenant_id: None, ..support(1, 1) };
    for deps in [other_tenant, other_principal, no_tenant, support(1, 2)] {
        assert_eq!(tickets.evidence(&deps, id).await?, None);
    }
    assert_eq!(tickets.evidence(&support(1, 1), "ev_\0' OR ''='").await?, None);

    // A later version opens it, but not with fewer bindings; another context never does.
    let database = haversack_sql::Database::connect(&backend.url).await?;
    let looser = AgentContext::prepare(&database, desk::without_principal(STATEMENT)).await?;
    assert!(looser.evidence(&trusted(1, 1), id).await?.is_some());
    assert!(looser.evidence(&trusted(1, 1).with("principal", "colleague"), id).await?.is_none());
    let renamed = AgentContext::prepare(&database, STATEMENT.replace("support.", "sales.")).await?;
    assert!(renamed.evidence(&trusted(1, 1), id).await?.is_none());
    Ok(())
}

async fn is_guarded_by_the_lookup_where_nothing_binds_the_row(backend: &Backend) -> Result<()> {
    let statement =
        "CREATE AGENT CONTEXT a ROOT tickets AS t LOOKUP t.id = SESSION current_ticket_id
                     OUTPUT SLOTS subject AS t.subject EVIDENCE ON";
    let context = AgentContext::prepare(desk::seed(backend).await?, statement).await?;
    let reading = context.load(&Context::new(trusted(1, 1)), json!({})).await?;
    assert!(context.evidence(&trusted(1, 1), reading.evidence_id().unwrap()).await?.is_some());
    assert!(context.evidence(&trusted(1, 2), reading.evidence_id().unwrap()).await?.is_none());
    Ok(())
}

async fn a_read_that_cannot_be_recorded_fails(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    backend.execute("DROP TABLE haversack_context_evidence").await;
    assert_fails(
        Ticket::load(&tickets, &as_tenant(1), "password").await,
        ErrorKind::Store,
        "context_evidence",
    );
    Ok(())
}
