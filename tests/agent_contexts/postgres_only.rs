//! What only Postgres has: row-level security, read-only transactions and strict types.

use haversack::{Context, ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::{AgentContext, Capability, Trusted};
use haversack_testkit::backend::Backend;
use serde_json::json;
use sqlx::postgres::PgPoolOptions;

use super::desk::{self, Synonyms, Ticket, as_tenant, assert_fails, found_ids, support, trusted};

haversack_testkit::test_on!([postgres]: [
    row_level_security_sees_the_bindings,
    a_read_cannot_write,
    values_are_cast_whole_and_never_quoted_back,
    an_embedder_needs_pgvector,
]);

async fn row_level_security_sees_the_bindings(backend: &Backend) -> Result<()> {
    desk::open(backend).await?;
    let role = backend.query("SELECT CAST(current_schema() AS TEXT)").await.remove(0);
    backend.execute(&format!("CREATE ROLE {role}")).await;
    backend.execute(&format!("GRANT USAGE ON SCHEMA {role} TO {role}")).await;
    backend
        .execute(&format!("GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA {role} TO {role}"))
        .await;
    for table in ["tickets", "articles"] {
        backend.execute(&format!("ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")).await;
        let policy = "tenant_id = current_setting('haversack.tenant_id', true)
                      AND current_setting('haversack.principal', true) <> 'suspended'";
        backend.execute(&format!("CREATE POLICY own ON {table} USING ({policy})")).await;
    }
    let url = backend.url.replace("options=", &format!("options=-c%20role%3D{role}%20"));
    let pool = PgPoolOptions::new().max_connections(1).connect(&url).await.unwrap();
    let tickets = Ticket::prepare(pool.clone()).embedder(Synonyms::default()).await?;

    assert_eq!(found_ids(&tickets, 1, "E-4012").await?, [103]);
    let suspended = Context::new(desk::Support { principal: "suspended".into(), ..support(1, 1) });
    assert!(Ticket::load(&tickets, &suspended, "").await?.found().is_none());
    let visible: i64 =
        sqlx::query_scalar("SELECT count(*) FROM tickets").fetch_one(&pool).await.unwrap();
    assert_eq!(visible, 0, "the settings end with the transaction");

    assert_fails(tickets.index().await, ErrorKind::Store, "a role that can read every row");
    let close = Capability::propose("close", &tickets, &["status"])?;
    let shown =
        close.call_json(&as_tenant(1), json!({ "question": "", "status": "closed" })).await?;
    let proposal =
        close.approve(&support(1, 1), shown["proposal_id"].as_str().unwrap(), "lead").await?;
    close.apply(&support(1, 1), &proposal.id).await?;

    pool.close().await;
    backend.execute(&format!("DROP OWNED BY {role}")).await;
    backend.execute(&format!("DROP ROLE {role}")).await;
    Ok(())
}

async fn a_read_cannot_write(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    backend
        .execute(
            "CREATE FUNCTION purge() RETURNS INT LANGUAGE sql AS 'DELETE FROM articles; SELECT 1'",
        )
        .await;
    backend.execute("CREATE VIEW purging AS SELECT id, purge() AS purged FROM tickets").await;
    let statement = "CREATE AGENT CONTEXT a ROOT purging AS p LOOKUP p.id = SESSION current_ticket_id OUTPUT SLOTS n AS p.purged";
    let context = AgentContext::prepare(&database, statement).await?;
    assert_fails(
        context.load(&Context::new(trusted(1, 1)), json!({})).await,
        ErrorKind::Store,
        "read-only transaction",
    );
    Ok(())
}

async fn values_are_cast_whole_and_never_quoted_back(backend: &Backend) -> Result<()> {
    let database = Database::connect(&backend.url).await?;
    backend.execute("CREATE DOMAIN code AS VARCHAR(4)").await;
    backend.execute("CREATE TYPE stage AS ENUM ('new', 'won')").await;
    backend.execute("CREATE TABLE deals (id INT PRIMARY KEY, org code, region CHAR(2), team INT, stage stage, due DATE)").await;
    backend.execute("INSERT INTO deals VALUES (1, 'acme', 'eu', 555, 'new', '2030-01-02')").await;
    let statement = "CREATE AGENT CONTEXT deal ROOT deals AS d LOOKUP d.id = SESSION deal BIND org FROM SESSION org
        BIND region FROM SESSION region BIND team FROM SESSION team OUTPUT SLOTS stage AS d.stage, due AS d.due";
    let deals = AgentContext::prepare(&database, statement).await?;
    let session =
        Trusted::from_iter([("deal", "1"), ("org", "acme"), ("region", "eu"), ("team", "555")]);
    let load = async |key: &str, value: &str| {
        deals.load(&Context::new(session.clone().with(key, value)), json!({})).await
    };

    assert_eq!(
        load("deal", "1").await?.to_json()["slots"],
        json!({ "stage": "new", "due": "2030-01-02" })
    );
    assert!(
        load("org", "acme-two").await?.found().is_none()
            && load("region", "eur").await?.found().is_none()
    );
    assert_fails(load("team", "secret-team").await, ErrorKind::Store, "invalid input syntax");

    let update = Capability::propose("update", &deals, &["stage", "due"])?;
    let ctx = Context::new(session.clone());
    assert_fails(
        update.call_json(&ctx, json!({ "stage": "lost" })).await,
        ErrorKind::InvalidInput,
        "`stage` cannot take",
    );
    let shown = update.call_json(&ctx, json!({ "stage": "won", "due": "2031-03-04" })).await?;
    let proposal = update.approve(&session, shown["proposal_id"].as_str().unwrap(), "lead").await?;
    update.apply(&session, &proposal.id).await?;
    assert_eq!(
        load("deal", "1").await?.to_json()["slots"],
        json!({ "stage": "won", "due": "2031-03-04" })
    );
    assert!(
        deals.evidence(&session, &proposal.evidence_id).await?.is_some(),
        "a proposal always has evidence"
    );
    Ok(())
}

async fn an_embedder_needs_pgvector(backend: &Backend) -> Result<()> {
    desk::seed(backend).await?;
    let without = Database::connect(&backend.url.replace(",public", "")).await?;
    let refused = Ticket::prepare(&without).embedder(Synonyms::default()).await;
    assert_fails(refused, ErrorKind::Config, "CREATE EXTENSION vector");
    let tickets = Ticket::prepare(&without).await?;
    tickets.index().await?;
    assert_eq!(found_ids(&tickets, 1, "refund").await?, [101]);
    Ok(())
}
