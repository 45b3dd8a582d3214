use haversack::testing::ScriptedModel;
use haversack::{Context, ErrorKind, Result, tools};
use haversack_sql::contexts::{AgentContext, ParseError, Trusted, read_definitions};
use haversack_sql::{Database, agent_context};
use haversack_testkit::backend::Backend;
use serde_json::json;

use super::desk::{self, STATEMENT, Support, Ticket, as_tenant, assert_fails, support, trusted};
use super::isolation::converse;

haversack_testkit::test_on!([sqlite, postgres]: [
    fills_the_struct,
    reads_inline_text_through_a_part_of_the_deps,
    loads_a_windows_file_at_run_time,
    a_foreign_row_looks_like_no_row,
    a_missing_session_value_fails_before_any_query,
    refuses_arguments_that_are_not_declared,
    names_all_that_the_database_lacks,
    says_when_a_lookup_is_not_unique_or_a_slot_does_not_fit,
    a_tool_checks_that_slots_fit,
]);

#[agent_context(deps = Support, name = "brief", text = "
    CREATE AGENT CONTEXT other ROOT t AS t LOOKUP t.id = SESSION id OUTPUT SLOTS id AS t.id;
    create agent context brief root TICKETS as t lookup t.id = session current_ticket_id
    bind tenant_id from session tenant_id output slots type as t.status;")]
#[derive(Debug)]
struct Brief {
    r#type: String,
}

async fn fills_the_struct(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    // Spawning shows that the future is `Send`.
    let reading =
        tokio::spawn(async move { Ticket::load(&tickets, &as_tenant(3), "password").await })
            .await
            .unwrap()?;
    let ticket = reading.found().unwrap();
    assert_eq!((ticket.ticket_id, &*ticket.subject), (3, "Printer of owner3x"));
    assert_eq!((ticket.status.as_deref(), ticket.urgent), (Some("open"), true));

    let shown = reading.to_json();
    assert_eq!(
        shown["slots"],
        json!({ "ticket_id": 3, "subject": "Printer of owner3x", "status": "open", "urgent": true })
    );
    let best = json!({ "text": "Reset your password at owner3x", "score": 1.0, "slots": { "article_id": 302 } });
    assert_eq!(shown["searches"]["kb"][0], best);
    assert_eq!(reading.to_string(), shown.to_string());
    Ok(())
}

async fn reads_inline_text_through_a_part_of_the_deps(backend: &Backend) -> Result<()> {
    #[derive(haversack::Deps)]
    struct App {
        #[provide]
        support: Support,
    }
    let briefs = Brief::prepare(desk::seed(backend).await?).await?;
    let reading = Brief::load(&briefs, &Context::new(App { support: support(2, 2) })).await?;
    assert_eq!(reading.found().unwrap().r#type, "open");
    assert_eq!(reading.to_json(), json!({ "found": true, "slots": { "type": "open" } }));
    assert!(Brief::load(&briefs, &Context::new(support(1, 2))).await?.found().is_none());
    assert!(backend.query("SELECT id FROM haversack_context_evidence").await.is_empty());
    Ok(())
}

async fn loads_a_windows_file_at_run_time(backend: &Backend) -> Result<()> {
    let path = backend.folder().join("desk.sql");
    let text = format!("\u{FEFF}{}", STATEMENT.replace('\n', "\r\n"));
    std::fs::write(&path, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    let database = desk::seed(backend).await?;
    let tickets = AgentContext::prepare(&database, read_definitions(&path)?.remove(0)).await?;
    tickets.index().await?;

    // A web framework hands over ids as text.
    let ctx = Context::new(trusted(4, 4).with("current_ticket_id", "4"));
    let fields = tickets.load(&ctx, json!({ "question": "refund" })).await?.into_found().unwrap();
    assert_eq!(fields.slot::<u32>("ticket_id")?, 4);
    assert_eq!(fields.hits("kb")?[0].text, "Refunds take five days at owner4x");
    assert_fails(fields.slot::<String>("tenant_id"), ErrorKind::NotFound, "no slot `tenant_id`");

    std::fs::write(&path, STATEMENT.replace("TOP", "LIMIT")).unwrap();
    assert_fails(
        read_definitions(&path),
        ErrorKind::Config,
        "desk.sql:9:3: expected `FILTER`, `JOIN`, `LEFT JOIN` or `TOP`",
    );
    let error = read_definitions(&path).unwrap_err();
    let source = std::error::Error::source(&error).unwrap().downcast_ref::<ParseError>().unwrap();
    assert_eq!((source.line(), source.column()), (9, 3));
    assert_fails(
        read_definitions(backend.folder().join("no.sql")),
        ErrorKind::Config,
        "cannot read",
    );
    assert_fails(
        AgentContext::prepare(&database, "SELECT 1").await,
        ErrorKind::Config,
        "expected `CREATE",
    );
    Ok(())
}

async fn a_foreign_row_looks_like_no_row(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    for ticket in [2, 999] {
        let reading = Ticket::load(&tickets, &Context::new(support(1, ticket)), "password").await?;
        assert!(reading.found().is_none());
        assert_eq!(
            reading.to_json(),
            json!({ "found": false, "evidence_id": reading.evidence_id().unwrap() })
        );
    }
    for tenant_id in ["' OR ''='", "%", "SECRET-TENANT-1", ""] {
        let ctx = Context::new(Support { tenant_id: Some(tenant_id.into()), ..support(1, 1) });
        assert!(Ticket::load(&tickets, &ctx, "password").await?.found().is_none());
    }
    Ok(())
}

async fn a_missing_session_value_fails_before_any_query(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    let typed = Ticket::prepare(&database).await?;
    let untyped = AgentContext::prepare(&database, STATEMENT).await?;
    let brief = Brief::prepare(&database).await?;
    // From here on, a query would fail in another way.
    database.close().await;

    let ctx = Context::new(Support { tenant_id: None, ..support(1, 1) });
    assert_fails(
        Ticket::load(&typed, &ctx, "x").await,
        ErrorKind::Config,
        "SESSION `tenant_id` is null",
    );
    assert_fails(Brief::load(&brief, &ctx).await, ErrorKind::Config, "SESSION `tenant_id` is null");
    for (session, problem) in [
        (
            Trusted::new().with("tenant_id", "t").with("current_ticket_id", 1),
            "`principal` is missing",
        ),
        (trusted(1, 1).with("tenant_id", ["secret"]), "`tenant_id` is not a string"),
    ] {
        assert_fails(
            untyped.load(&Context::new(session), json!({ "question": "x" })).await,
            ErrorKind::Config,
            problem,
        );
    }
    assert_fails(Ticket::load(&typed, &as_tenant(1), "x").await, ErrorKind::Store, "closed");
    Ok(())
}

async fn refuses_arguments_that_are_not_declared(backend: &Backend) -> Result<()> {
    let tool = desk::open(backend).await?.tool();
    assert_eq!(tool.name(), "support_ticket_context");
    assert_eq!(
        tool.schema()["properties"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["question"]
    );
    for (arguments, problem) in [
        (
            json!({ "question": "x", "tenant_id": desk::tenant(2) }),
            "not declared; send only `question`",
        ),
        (json!({ "question": "x", "current_ticket_id": 2 }), "not declared"),
        (json!({}), "`question` must be given"),
        (json!({ "question": 7 }), "as a string"),
        (json!(["x"]), "JSON object"),
        (json!({ "question": "x".repeat(70_000) }), "shorten it"),
    ] {
        assert_fails(
            tool.call_json(&as_tenant(1), arguments).await,
            ErrorKind::InvalidInput,
            problem,
        );
    }
    Ok(())
}

async fn names_all_that_the_database_lacks(backend: &Backend) -> Result<()> {
    let database = Database::connect(&backend.url).await?;
    backend.execute("CREATE TABLE tickets (id BIGINT, tenant_id TEXT, status TEXT)").await;
    let error = Ticket::prepare(&database).await.unwrap_err();
    assert_eq!(
        error.message(),
        "context `support.ticket_context` does not fit the database:
- table `tickets` has no column `subject` (it has id, tenant_id, status)
- table `tickets` has no column `urgent` (it has id, tenant_id, status)
- there is no table `articles`"
    );
    backend.execute("CREATE TABLE articles (text TEXT)").await;
    for problem in ["no column `tenant_id`", "no column `body`", "needs a primary key"] {
        assert_fails(Ticket::prepare(&database).await, ErrorKind::Config, problem);
    }
    assert_eq!(
        backend.tables().await.len(),
        2,
        "nothing is created for a context that does not fit"
    );
    Ok(())
}

async fn says_when_a_lookup_is_not_unique_or_a_slot_does_not_fit(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    let statement = "CREATE AGENT CONTEXT a ROOT tickets AS t LOOKUP t.status = SESSION s OUTPUT SLOTS id AS t.id";
    let by_status = AgentContext::prepare(&database, statement).await?;
    let ctx = Context::new(Trusted::from_iter([("s", "open")]));
    assert_fails(
        by_status.load(&ctx, json!({})).await,
        ErrorKind::Config,
        "needs `status` to be unique",
    );

    backend.execute("UPDATE tickets SET status = NULL").await;
    assert_fails(
        Brief::load(&Brief::prepare(&database).await?, &as_tenant(1)).await,
        ErrorKind::Config,
        "use an `Option`",
    );
    Ok(())
}

async fn a_tool_checks_that_slots_fit(backend: &Backend) -> Result<()> {
    let tool = Brief::prepare(desk::seed(backend).await?).await?.tool();
    let ctx = as_tenant(1);
    assert_eq!(tool.call_json(&ctx, json!({})).await?["slots"]["type"], "open");

    backend.execute("UPDATE tickets SET status = NULL").await;
    assert_fails(tool.call_json(&ctx, json!({})).await, ErrorKind::Config, "use an `Option`");
    let model = ScriptedModel::new().call("brief", json!({})).text("Done.").model();
    let ended = converse(&model, &ctx, tools![..tool], "Go").await;
    assert_fails(ended, ErrorKind::Tool, "use an `Option`");
    Ok(())
}
