//! Each BIND reaches each table, or `prepare` fails.

use haversack::{Context, ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::{AgentContext, Capability, Catalog, Trusted};
use haversack_testkit::backend::Backend;
use serde_json::json;

use super::desk::{self, assert_fails, database_of, shown, texts};

haversack_testkit::test_on!([sqlite, postgres]: [
    a_root_needs_every_bind,
    a_search_needs_every_bind,
    shared_waives_only_where_nothing_constrains,
    only_a_bound_root_may_lack_the_principal,
    a_registered_version_is_mapped_at_prepare,
    a_parent_must_be_one_row_that_the_bind_reaches,
]);

const TABLES: &str = r#"
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, tenant_id TEXT, subject TEXT, status TEXT);
    CREATE TABLE notes (id INTEGER PRIMARY KEY, org_id TEXT, "Principal" TEXT, body TEXT);
    CREATE TABLE pages (id INTEGER PRIMARY KEY, "tenantId" TEXT, lang TEXT, body TEXT);
    CREATE TABLE faq (id INTEGER PRIMARY KEY, live BOOLEAN, body TEXT);
    CREATE TABLE boards (tenant_id TEXT, id INTEGER, PRIMARY KEY (tenant_id, id));
    CREATE TABLE cards (id INTEGER PRIMARY KEY, board_id INTEGER, ticket_id INTEGER, body TEXT);
    INSERT INTO tickets VALUES (1, 'a', 'ours', 'open'), (2, 'b', 'theirs', 'open');
    INSERT INTO notes VALUES (1, 'a', 'me', 'my text'), (2, 'b', 'me', 'their text'),
        (3, 'a', 'you', 'your text');
    INSERT INTO pages VALUES (1, 'a', 'en', 'our text'), (2, 'b', 'en', 'their text');
    INSERT INTO faq VALUES (1, TRUE, 'any text'), (2, FALSE, 'draft text');
    INSERT INTO cards VALUES (1, 1, 1, 'our text'), (2, 1, 2, 'their text')"#;

const BINDS: &str = "BIND tenant_id FROM SESSION tenant_id BIND principal FROM SESSION principal";

fn session(ticket: i64) -> Trusted {
    let names = [("tenant_id", "a"), ("principal", "me"), ("lang", "en")];
    Trusted::from_iter(names).with("current_ticket_id", ticket)
}

fn root(rest: &str) -> String {
    format!(
        "CREATE AGENT CONTEXT t VERSION 1 ROOT tickets AS ticket
         LOOKUP ticket.id = SESSION current_ticket_id {rest} OUTPUT SLOTS subject AS ticket.subject"
    )
}

fn draft(rest: &str) -> String {
    root(rest).replace("VERSION 1", "")
}

fn search(table: &str, rest: &str) -> String {
    format!(
        "CREATE AGENT CONTEXT s {BINDS} SEARCH {table} AS s USING HYBRID(s.body) QUERY ARG q {rest}"
    )
}

async fn found(database: &Database, statement: String) -> Result<Vec<String>> {
    let context = AgentContext::prepare(database, statement).await?;
    context.index().await?;
    texts(&context, &session(1), "s", "text").await
}

async fn a_root_needs_every_bind(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    let misspelled = "BIND tenant FROM SESSION tenant_id";
    assert_eq!(
        AgentContext::prepare(&database, draft(misspelled)).await.unwrap_err().message(),
        "context `t` does not fit the database:\n- BIND `tenant` does not reach `tickets` AS \
         `ticket`: the table has no column of that name (it has id, tenant_id, subject, status). \
         Write `MAP tenant TO ticket.tenant_id`, or `WAIVE tenant FOR ticket` if its rows are not \
         divided that way"
    );
    for (rest, finds_theirs) in [
        (format!("{misspelled} MAP tenant TO ticket.tenant_id"), false),
        (format!("{misspelled} FILTER ticket.tenant_id = SESSION tenant_id"), false),
        (format!("{BINDS} WAIVE tenant_id FOR ticket"), false),
        (format!("{misspelled} WAIVE tenant FOR ticket"), true),
        (String::new(), true),
    ] {
        let tickets = AgentContext::prepare(&database, draft(&rest)).await?;
        assert_eq!(shown(&tickets, &session(1), "").await?["found"], true, "{rest}");
        assert_eq!(shown(&tickets, &session(2), "").await?["found"], finds_theirs, "{rest}");
    }
    let mapped = draft(&format!("{misspelled} MAP tenant TO ticket.tenant"));
    assert_fails(
        AgentContext::prepare(&database, mapped).await,
        ErrorKind::Config,
        "no column `tenant`",
    );
    Ok(())
}

async fn a_search_needs_every_bind(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    for (table, rest, why) in [
        ("notes", "TOP 9", "BIND `tenant_id` does not reach `notes` AS `s`"),
        ("pages", "TOP 9", r#"`MAP tenant_id TO s."tenantId"`"#),
        ("pages", r#"TOP 9 MAP tenant_id TO s."tenantId""#, "`WAIVE principal FOR s`"),
        ("pages", "FILTER s.lang = SESSION lang TOP 9", "BIND `tenant_id` does not reach"),
    ] {
        assert_fails(found(&database, search(table, rest)).await, ErrorKind::Config, why);
    }
    for (table, rest, only) in [
        ("notes", "TOP 9 MAP tenant_id TO s.org_id", "my text"),
        ("notes", "FILTER s.org_id = SESSION tenant_id TOP 9", "my text"),
        ("pages", r#"TOP 9 MAP tenant_id TO s."tenantId" WAIVE principal FOR s"#, "our text"),
    ] {
        assert_eq!(found(&database, search(table, rest)).await?, [only], "{rest}");
    }
    Ok(())
}

async fn shared_waives_only_where_nothing_constrains(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    let live = search("faq", "FILTER s.live = TRUE TOP 9 SHARED");
    assert_eq!(found(&database, live).await?, ["any text"]);
    for (table, filter) in [("notes", ""), ("pages", "FILTER s.lang = SESSION lang")] {
        let refused = found(&database, search(table, &format!("{filter} TOP 9 SHARED"))).await;
        assert_fails(refused, ErrorKind::Config, "SHARED waives nothing");
    }
    Ok(())
}

async fn only_a_bound_root_may_lack_the_principal(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    let tickets = AgentContext::prepare(&database, draft(BINDS)).await?;
    assert_eq!(shown(&tickets, &session(1), "").await?["slots"]["subject"], "ours");
    for (binds, missing) in [
        ("BIND principal FROM SESSION principal", "principal"),
        (
            "BIND principal FROM SESSION principal BIND org FROM SESSION o WAIVE org FOR ticket",
            "principal",
        ),
        ("BIND tenant_id FROM SESSION tenant_id BIND actor FROM SESSION principal", "actor"),
    ] {
        let refused = AgentContext::prepare(&database, draft(binds)).await;
        assert_fails(refused, ErrorKind::Config, &format!("BIND `{missing}` does not reach"));
    }
    Ok(())
}

async fn a_registered_version_is_mapped_at_prepare(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    let catalog = Catalog::open(&database).await?;
    catalog.register(root("BIND tenant FROM SESSION tenant_id")).await?;
    let version = catalog.pinned("t", 1).await?;
    let prepare = |clauses: &str| AgentContext::prepare(&database, &version).mappings(clauses);
    assert_fails(prepare("").await, ErrorKind::Config, "does not reach");
    assert_fails(
        prepare("BIND a FROM SESSION a").await,
        ErrorKind::Config,
        "expected `MAP` or `WAIVE`",
    );
    assert_fails(prepare("MAP tenant TO ticket.subject").await, ErrorKind::Config, "would expose");

    // Unconstrained, it makes the proposals that the first release made.
    let before = prepare("WAIVE tenant FOR ticket").await?;
    let close = Capability::propose("close", &before, &["status"])?;
    let own = desk::propose(&close, &session(1), json!({ "status": "closed" })).await?;
    let foreign = desk::propose(&close, &session(2), json!({ "status": "closed" })).await?;

    let after = prepare("MAP tenant TO ticket.tenant_id").await?;
    assert_eq!(after.digest(), before.digest());
    assert_eq!(after.definition(), &version);
    let close = Capability::propose("close", &after, &["status"])?;
    let evidence = close.approve(&session(1), &own, "lead").await?.evidence_id;
    assert!(after.evidence(&session(1), &evidence).await?.is_some());
    close.apply(&session(1), &own).await?;
    close.approve(&session(2), &foreign, "lead").await?;
    assert_fails(close.apply(&session(2), &foreign).await, ErrorKind::Conflict, "is stale");
    let again = close.call_json(&Context::new(session(2)), json!({ "status": "closed" })).await?;
    assert_eq!(again["found"], false);
    assert_eq!(backend.query("SELECT status FROM tickets ORDER BY id").await, ["closed", "open"]);
    Ok(())
}

async fn a_parent_must_be_one_row_that_the_bind_reaches(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    let cards = |join: &str, mappings: &str| {
        search("cards", &format!("JOIN {join} TOP 9 WAIVE principal FOR s, p {mappings}"))
    };
    let through = "MAP tenant_id FOR s THROUGH p";
    let ticket = "tickets AS p ON p.id = s.ticket_id";
    assert_eq!(found(&database, cards(ticket, through)).await?, ["our text"]);

    let faq = "faq AS p ON p.id = s.id";
    for (join, mappings, why) in [
        (ticket, "", "or `MAP tenant_id FOR s THROUGH p`"),
        ("boards AS p ON p.id = s.board_id", through, "such as (tenant_id, id)"),
        (faq, &format!("{through} WAIVE tenant_id FOR p"), "THROUGH `p`, which it does not reach"),
        (faq, &format!("{through} MAP tenant_id FOR p THROUGH s"), "which it does not reach"),
    ] {
        assert_fails(found(&database, cards(join, mappings)).await, ErrorKind::Config, why);
    }

    // Board 1 of one tenant is not board 1 of another.
    let statement = "CREATE AGENT CONTEXT b ROOT boards AS b LOOKUP b.id = SESSION board
        BIND tenant_id FROM SESSION tenant_id ROWS cards AS c ON c.board_id = b.id TOP 9
        MAP tenant_id FOR c THROUGH b OUTPUT SLOTS body AS c.body";
    let refused = AgentContext::prepare(&database, statement).await;
    assert_fails(refused, ErrorKind::Config, "the ON covers no key of `boards`");
    let unbound = "CREATE AGENT CONTEXT b ROOT boards AS b
        LOOKUP b.tenant_id = SESSION tenant_id AND b.id = SESSION board
        ROWS cards AS c ON c.board_id = b.id TOP 9 OUTPUT SLOTS body AS c.body";
    let refused = AgentContext::prepare(&database, unbound).await;
    assert_fails(refused, ErrorKind::Config, "ROWS `c` could belong to other rows");
    Ok(())
}
