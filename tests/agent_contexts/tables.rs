//! The shapes that applications' tables come in.

use haversack::{Context, ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::{AgentContext, Capability, Trusted};
use haversack_testkit::backend::Backend;
use serde_json::json;

use super::desk::{self, assert_fails};

haversack_testkit::test_on!([sqlite, postgres]: [
    quoted_names_and_a_composite_key,
    uuids_and_a_view_in_a_schema,
    a_table_prefix,
    bytes_are_spelled_out_and_never_guessed,
    a_search_follows_the_equality_of_its_columns,
]);

async fn quoted_names_and_a_composite_key(backend: &Backend) -> Result<()> {
    let database = Database::connect(&backend.url).await?;
    let table = r#""Odd ""{prefix}"" ?""#;
    let text = r#""Bo$1dy; --""#;
    backend
        .execute(&format!(
            "CREATE TABLE {table} (slug TEXT, org INTEGER, {text} TEXT, PRIMARY KEY (org, slug))"
        ))
        .await;
    let rows: Vec<_> =
        (0..600).map(|n| format!("('s{}', {}, 'text t{n}')", n / 2, 7001 + n % 2)).collect();
    backend.execute(&format!("INSERT INTO {table} VALUES {}", rows.join(", "))).await;
    let statement = format!(
        "CREATE AGENT CONTEXT odd ROOT {table} AS o LOOKUP o.slug = SESSION page BIND org FROM SESSION org
         SEARCH {table} AS s USING HYBRID(s.{text}) QUERY ARG q TOP 5 OUTPUT SLOTS text AS o.{text} EVIDENCE ON"
    );
    let context = AgentContext::prepare(&database, statement).await?;
    assert_eq!(context.index().await?[0].indexed, 600);

    for org in [json!(7002), json!("7002"), json!("07002")] {
        let ctx = Context::new(Trusted::new().with("org", org).with("page", "s0"));
        let reading = context.load(&ctx, json!({ "q": "t598 t599" })).await?;
        assert_eq!(reading.found().unwrap().slot::<String>("text")?, "text t1");
        let evidence = context.evidence(&ctx.deps, reading.evidence_id().unwrap()).await?.unwrap();
        let keys: Vec<_> = evidence.hits.iter().map(|hit| json!([hit.key, hit.text])).collect();
        assert_eq!(
            keys,
            [json!([{ "slug": "s299" }, "text t599"])],
            "the hidden half of the key is left out"
        );
    }
    Ok(())
}

async fn uuids_and_a_view_in_a_schema(backend: &Backend) -> Result<()> {
    let database = Database::connect(&backend.url).await?;
    let uuid = |n: u8| format!("abcdef00-0000-4000-8000-0000000000{n:02x}");
    let (kind, schema) = match backend.is_postgres() {
        true => ("UUID", backend.query("SELECT CAST(current_schema() AS TEXT)").await.remove(0)),
        false => ("BLOB", "main".into()),
    };
    let literal = |n| {
        format!("{}'{}'", if backend.is_postgres() { "" } else { "x" }, uuid(n).replace('-', ""))
    };
    backend
        .execute(&format!("CREATE TABLE raw (id {kind}, org {kind}, body TEXT, price NUMERIC)"))
        .await;
    let id = literal(9);
    let ours = literal(1);
    let theirs = literal(2);
    backend.execute(&format!("INSERT INTO raw VALUES ({id}, {ours}, 'our text', 1.5), ({id}, {theirs}, 'their text', 2)")).await;
    backend.execute("CREATE VIEW docs AS SELECT * FROM raw").await;
    let statement = format!(
        "CREATE AGENT CONTEXT docs ROOT {schema}.docs AS d LOOKUP d.id = SESSION doc BIND org FROM SESSION org
         SEARCH {schema}.docs AS s USING HYBRID(docs.body) QUERY ARG q TOP 5 OUTPUT SLOTS price AS d.price"
    );
    let context = AgentContext::prepare(&database, statement).await?;
    context.index().await?;

    let ctx = Context::new(Trusted::new().with("org", uuid(1).to_uppercase()).with("doc", uuid(9)));
    let shown = context.load(&ctx, json!({ "q": "text" })).await?.to_json();
    assert_eq!(shown["slots"], json!({ "price": 1.5 }));
    assert_eq!(shown["searches"]["s"], json!([{ "text": "our text", "score": 0.5 }]));
    Ok(())
}

async fn a_table_prefix(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?.with_table_prefix(&"p".repeat(30))?;
    let tickets = desk::Ticket::prepare(database).embedder(desk::Synonyms::default()).await?;
    tickets.index().await?;
    assert_eq!(desk::found_ids(&tickets, 1, "E-4012").await?, [103]);
    let others: Vec<_> =
        backend.tables().await.into_iter().filter(|table| !table.starts_with("ppp")).collect();
    assert_eq!(others.len(), 2, "{others:?}");
    Ok(())
}

async fn bytes_are_spelled_out_and_never_guessed(backend: &Backend) -> Result<()> {
    let database = Database::connect(&backend.url).await?;
    let kind = if backend.is_postgres() { "BYTEA" } else { "BLOB" };
    backend.execute(&format!("CREATE TABLE files (id INTEGER, org {kind}, tag {kind})")).await;
    backend.execute(&format!("INSERT INTO files VALUES (1, CAST('acme' AS {kind}), NULL)")).await;
    let statement = "CREATE AGENT CONTEXT file ROOT files AS f LOOKUP f.id = SESSION file
        BIND org FROM SESSION org OUTPUT SLOTS tag AS f.tag";
    let files = AgentContext::prepare(&database, statement).await?;
    let as_org = |org: &str| Context::new(Trusted::new().with("file", 1).with("org", org));

    let ctx = as_org(r"\x61636d65");
    assert!(files.load(&ctx, json!({})).await?.found().is_some());
    assert!(files.load(&as_org(r"\xcafe"), json!({})).await?.found().is_none());
    for org in ["61636d65", "acme", "cafe", "6163-6d65", r"\x6163-6d65", r"\x\x61636d65", "secret"]
    {
        let refused = files.load(&as_org(org), json!({})).await;
        assert_fails(refused, ErrorKind::Config, "SESSION `org` does not fit: `org` holds bytes");
    }

    let tag = Capability::propose("tag", &files, &["tag"])?;
    let refused = tag.call_json(&ctx, json!({ "tag": "cafe" })).await;
    assert_fails(refused, ErrorKind::InvalidInput, "`tag` holds bytes");
    let shown = tag.call_json(&ctx, json!({ "tag": r"\xcafe" })).await?;
    let proposal = tag.approve(&ctx.deps, shown["proposal_id"].as_str().unwrap(), "lead").await?;
    tag.apply(&ctx.deps, &proposal.id).await?;
    assert_eq!(files.load(&ctx, json!({})).await?.to_json()["slots"]["tag"], r"\xcafe");
    Ok(())
}

async fn a_search_follows_the_equality_of_its_columns(backend: &Backend) -> Result<()> {
    let database = Database::connect(&backend.url).await?;
    let (caseless, number) = match backend.is_postgres() {
        true => ("TEXT", "NUMERIC(5, 2)"),
        false => ("TEXT COLLATE NOCASE", "REAL"),
    };
    let columns = format!("id INTEGER PRIMARY KEY, org {caseless}, team TEXT, shelf {number}");
    backend.execute(&format!("CREATE TABLE notes ({columns}, body TEXT)")).await;
    let rows = "(1, 'Acme', 'red', 42, 'our text'), (2, 'Acme', 'RED', 42, 'their text')";
    backend.execute(&format!("INSERT INTO notes VALUES {rows}")).await;
    let statement =
        "CREATE AGENT CONTEXT notes BIND org FROM SESSION org BIND team FROM SESSION team
        BIND shelf FROM SESSION shelf SEARCH notes AS n USING HYBRID(n.body) QUERY ARG q TOP 5";
    let notes = AgentContext::prepare(&database, statement).await?;
    notes.index().await?;

    let org = if backend.is_postgres() { "Acme" } else { "aCME" };
    for shelf in [json!(42), json!(42.0), json!("042.000")] {
        let session = Trusted::new().with("org", org).with("team", "red").with("shelf", shelf);
        let reading = notes.load(&Context::new(session), json!({ "q": "text" })).await?;
        let hits = reading.found().unwrap().hits("n")?;
        assert_eq!(hits.iter().map(|hit| &hit.text).collect::<Vec<_>>(), ["our text"]);
    }
    Ok(())
}
