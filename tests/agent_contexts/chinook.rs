//! The layout of the Chinook sample database, with made-up rows: quoted names in mixed case, and a
//! tenant, the sales representative, that only a customer's row names.

use haversack::{Context, ErrorKind, Result};
use haversack_sql::agent_context;
use haversack_sql::contexts::{AgentContext, Capability, Prepare, Retention, Trusted};
use haversack_testkit::backend::Backend;
use serde::Deserialize;
use serde_json::json;

use super::desk::{self, assert_fails, database_of, from_the_manual, shown, texts};

haversack_testkit::test_on!([sqlite, postgres]: [
    the_manuals_invoice_is_read_with_its_lines,
    rows_are_ordered_bounded_and_recorded,
    a_proposal_follows_the_tenant_through_the_parent,
    a_search_follows_the_tenant_through_two_parents,
]);

const TABLES: &str = r#"
    CREATE TABLE "Customer" ("CustomerId" INTEGER PRIMARY KEY, "LastName" VARCHAR(20) NOT NULL,
        "SupportRepId" INTEGER);
    CREATE TABLE "Invoice" ("InvoiceId" INTEGER PRIMARY KEY,
        "CustomerId" INTEGER NOT NULL REFERENCES "Customer", "InvoiceDate" TIMESTAMP NOT NULL,
        "BillingCity" VARCHAR(40), "Total" NUMERIC(10,2) NOT NULL);
    CREATE TABLE "Track" ("TrackId" INTEGER PRIMARY KEY, "Name" VARCHAR(200) NOT NULL);
    CREATE TABLE "InvoiceLine" ("InvoiceLineId" INTEGER PRIMARY KEY,
        "InvoiceId" INTEGER NOT NULL REFERENCES "Invoice", "TrackId" INTEGER NOT NULL REFERENCES "Track",
        "UnitPrice" NUMERIC(10,2) NOT NULL, "Quantity" INTEGER NOT NULL);
    CREATE TABLE "Playlist" ("PlaylistId" INTEGER PRIMARY KEY, "Name" VARCHAR(120));
    CREATE TABLE "PlaylistTrack" ("PlaylistId" INTEGER, "TrackId" INTEGER,
        PRIMARY KEY ("PlaylistId", "TrackId"));
    INSERT INTO "Customer" VALUES (1, 'First', 3), (2, 'Second', 4), (3, 'Unassigned', NULL);
    INSERT INTO "Invoice" VALUES (10, 1, '2031-01-02 00:00:00', 'Oslo harbour', 2.98),
        (11, 1, '2031-03-04 00:00:00', 'Bergen harbour', 0.99),
        (12, 1, '2031-02-03 00:00:00', NULL, 0.99),
        (20, 2, '2031-01-02 00:00:00', 'Porto harbour', 0.99),
        (30, 3, '2031-01-02 00:00:00', 'Cork harbour', 0.99);
    INSERT INTO "Track" VALUES (1, 'Slow Tide'), (2, 'Fast Tide');
    INSERT INTO "InvoiceLine" VALUES (2, 10, 2, 1.99, 1), (1, 10, 1, 0.99, 1), (3, 20, 1, 0.99, 1);
    INSERT INTO "Playlist" VALUES (1, 'Morning'), (2, 'Evening');
    INSERT INTO "PlaylistTrack" VALUES (1, 1), (2, 1), (2, 2)"#;

struct Desk {
    rep_id: i32,
    invoice_id: i32,
}

#[agent_context(deps = Desk, text = r#"
    CREATE AGENT CONTEXT invoice
    ROOT "Invoice" AS invoice LOOKUP invoice."InvoiceId" = SESSION invoice_id
      JOIN "Customer" AS customer ON customer."CustomerId" = invoice."CustomerId"
      FILTER customer."SupportRepId" = SESSION rep_id
    ROWS "InvoiceLine" AS lines ON lines."InvoiceId" = invoice."InvoiceId"
      JOIN "Track" AS track ON track."TrackId" = lines."TrackId" TOP 50
    OUTPUT SLOTS customer_name AS customer."LastName", total AS invoice."Total",
      track AS track."Name", price AS lines."UnitPrice""#)]
struct Invoice {
    customer_name: String,
    total: f64,
    lines: Vec<Line>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Line {
    track: String,
    price: f64,
}

fn manuals() -> &'static str {
    from_the_manual("CREATE AGENT CONTEXT store.invoice")
}

fn rep(id: i32, invoice: i32) -> Trusted {
    Trusted::new().with("rep_id", id).with("invoice_id", invoice)
}

async fn the_manuals_invoice_is_read_with_its_lines(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    let own = Invoice::prepare(&database).await?;
    for invoices in [own, Prepare::<Invoice>::new(&database, manuals()).await?] {
        let load = async |invoice_id| {
            Invoice::load(&invoices, &Context::new(Desk { rep_id: 3, invoice_id })).await
        };
        let reading = load(10).await?;
        let lines = json!([{ "track": "Slow Tide", "price": 0.99 }, { "track": "Fast Tide", "price": 1.99 }]);
        let slots = json!({ "customer_name": "First", "total": 2.98 });
        assert_eq!(
            reading.to_json(),
            json!({ "found": true, "slots": slots, "rows": { "lines": lines } })
        );
        assert_eq!(
            reading.found().unwrap().lines[1],
            Line { track: "Fast Tide".into(), price: 1.99 }
        );
        assert_eq!(load(11).await?.found().unwrap().lines, []);
        for foreign in [20, 30] {
            assert_eq!(load(foreign).await?.to_json(), json!({ "found": false }));
        }
    }

    // Without any one of its mappings, the error has that very line.
    for line in manuals().lines().filter(|line| line.contains("rep FOR")) {
        let refused = AgentContext::prepare(&database, manuals().replace(line, "")).await;
        assert_fails(refused, ErrorKind::Config, &format!("`{line}`"));
    }
    Ok(())
}

async fn rows_are_ordered_bounded_and_recorded(backend: &Backend) -> Result<()> {
    let statement = r#"CREATE AGENT CONTEXT history
        ROOT "Customer" AS c LOOKUP c."CustomerId" = SESSION customer
        BIND "SupportRepId" FROM SESSION rep_id
        ROWS "Invoice" AS latest ON latest."CustomerId" = c."CustomerId"
          ORDER BY latest."InvoiceDate" DESC TOP 2
        ROWS "Invoice" AS cities ON cities."CustomerId" = c."CustomerId"
          ORDER BY cities."BillingCity" TOP 3
        MAP "SupportRepId" FOR latest THROUGH c MAP "SupportRepId" FOR cities THROUGH c
        OUTPUT SLOTS id AS latest."InvoiceId", id AS cities."InvoiceId" EVIDENCE ON"#;
    let history = AgentContext::prepare(database_of(backend, TABLES).await?, statement).await?;
    let ctx = Context::new(rep(3, 0).with("customer", 1));
    let reading = history.load(&ctx, json!({})).await?;
    let ids = |ids: &[i32]| Vec::from_iter(ids.iter().map(|id| json!({ "id": id })));
    assert_eq!(reading.found().unwrap().rows::<serde_json::Value>("latest")?, ids(&[11, 12]));
    assert_eq!(reading.to_json()["rows"]["cities"], json!(ids(&[11, 10, 12])), "NULL is last");
    assert_eq!(reading.cut_short(), ["latest"]);
    assert_eq!(reading.to_json()["more_rows_exist_in"], json!(["latest"]));
    assert_fails(
        reading.found().unwrap().rows::<Line>("latest"),
        ErrorKind::Config,
        "missing field `track`",
    );

    let evidence = history.evidence(&ctx.deps, reading.evidence_id().unwrap()).await?.unwrap();
    assert_eq!(evidence.rows.len(), 6);
    let first = json!({ "name": "latest", "table": "\"Invoice\"", "slots": { "id": 11 } });
    assert_eq!(json!(evidence.rows[1]), first);
    Ok(())
}

async fn a_proposal_follows_the_tenant_through_the_parent(backend: &Backend) -> Result<()> {
    let invoices = AgentContext::prepare(database_of(backend, TABLES).await?, manuals()).await?;
    let moves = Capability::propose("move", &invoices, &["CustomerId"]);
    assert_fails(moves, ErrorKind::Config, "whose it is");

    let edit = Capability::propose("edit", &invoices, &["BillingCity"])?;
    let change = json!({ "BillingCity": "Turku" });
    assert_eq!(edit.call_json(&Context::new(rep(3, 20)), change.clone()).await?["found"], false);
    let queue = edit.reviewer_queue(Trusted::new().with("rep_id", "3"))?;
    let mut ids = Vec::new();
    for invoice in [10, 11] {
        let id = desk::propose(&edit, &rep(3, invoice), change.clone()).await?;
        ids.push(queue.approve(&id, "lead").await?.id);
    }
    queue.apply(&ids[0]).await?;
    backend.execute(r#"UPDATE "Customer" SET "SupportRepId" = 4"#).await;
    assert_fails(queue.apply(&ids[1]).await, ErrorKind::Conflict, "is stale");
    let changed =
        r#"SELECT CAST("InvoiceId" AS TEXT) FROM "Invoice" WHERE "BillingCity" = 'Turku'"#;
    assert_eq!(backend.query(changed).await, ["10"]);
    Ok(())
}

async fn a_search_follows_the_tenant_through_two_parents(backend: &Backend) -> Result<()> {
    let notes = r#"CREATE TABLE "InvoiceNote" ("InvoiceId" INTEGER, "No" INTEGER, "Text" TEXT,
            PRIMARY KEY ("InvoiceId", "No"));
        INSERT INTO "InvoiceNote" VALUES (10, 1, 'paid late'), (20, 1, 'paid twice'), (30, 1, 'paid')"#;
    let database = database_of(backend, &format!("{TABLES}; {notes}")).await?;
    let statement = r#"CREATE AGENT CONTEXT notes
        ROOT "PlaylistTrack" AS entry
          LOOKUP entry."PlaylistId" = SESSION playlist AND entry."TrackId" = SESSION track
          JOIN "Playlist" AS list ON list."PlaylistId" = entry."PlaylistId"
        BIND rep FROM SESSION rep_id
        SEARCH "InvoiceNote" AS notes USING HYBRID(notes."Text") QUERY ARG q
          JOIN "Invoice" AS i ON i."InvoiceId" = notes."InvoiceId"
          JOIN "Customer" AS c ON c."CustomerId" = i."CustomerId" TOP 9
        MAP rep TO c."SupportRepId" MAP rep FOR i THROUGH c MAP rep FOR notes THROUGH i
        WAIVE rep FOR entry, list
        OUTPUT SLOTS playlist_name AS list."Name", customer AS c."LastName""#;
    let notes = AgentContext::prepare(&database, statement).await?;
    notes.index().await?;
    let session = |id| rep(id, 0).with("playlist", 2).with("track", 2);
    let all = shown(&notes, &session(3), "paid").await?;
    assert_eq!(all["slots"]["playlist_name"], "Evening");
    let hit = json!({ "text": "paid late", "score": 0.5, "slots": { "customer": "First" } });
    assert_eq!(all["searches"]["notes"], json!([hit]));
    assert_eq!(shown(&notes, &session(3).with("playlist", 1), "paid").await?["found"], false);

    backend.execute(r#"UPDATE "Customer" SET "SupportRepId" = 4 WHERE "CustomerId" = 1"#).await;
    assert_eq!(texts(&notes, &session(3), "notes", "paid").await?, [""; 0]);
    notes.index_row("InvoiceNote", (10, 1)).await?;
    assert_eq!(texts(&notes, &session(4), "notes", "paid").await?, ["paid late", "paid twice"]);
    let retention = Retention::open(&database).await?;
    assert_eq!(retention.erase(&Trusted::new().with("rep_id", 4)).await?.chunks, 2);
    Ok(())
}
