//! Erasing by tenant and by user, and expiry.

use std::time::Duration;

use haversack::{ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::{AgentContext, Capability, Erased, Retention, Trusted};
use haversack_testkit::backend::Backend;
use serde_json::json;

use super::desk::{self, Synonyms, assert_fails, database_of, texts};

haversack_testkit::test_on!([sqlite, postgres]: [
    erases_a_user_and_then_a_tenant_and_no_one_else,
    erases_a_uuid_in_any_case,
    expires_by_age,
    refuses_a_key_that_no_statement_has,
    needs_an_owner_and_no_index,
]);

const TABLES: &str = "
    CREATE TABLE people (id INTEGER PRIMARY KEY, org TEXT, bio TEXT);
    CREATE TABLE diary (id INTEGER PRIMARY KEY, org TEXT, author INTEGER, body TEXT);
    CREATE TABLE wiki (id INTEGER PRIMARY KEY, org TEXT, body TEXT);
    CREATE TABLE faq (id INTEGER PRIMARY KEY, body TEXT);
    INSERT INTO people VALUES (1, 'a', 'of a1'), (2, 'a', 'of a2'), (3, 'A', 'of b3');
    INSERT INTO diary VALUES (1, 'a', 1, 'text a1'), (2, 'a', 2, 'text a2'), (3, 'A', 3, 'text b3');
    INSERT INTO wiki VALUES (1, 'a', 'text a0'), (2, 'A', 'text b0');
    INSERT INTO faq VALUES (1, 'text of all')";

const STATEMENT: &str = "CREATE AGENT CONTEXT me ROOT people AS p LOOKUP p.id = SESSION user_id
    BIND org FROM SESSION org
    SEARCH diary AS diary USING HYBRID(diary.body) QUERY ARG q FILTER diary.author = SESSION user_id TOP 5
    SEARCH wiki AS wiki USING HYBRID(wiki.body) QUERY ARG q TOP 5
    SEARCH faq AS faq USING HYBRID(faq.body) QUERY ARG q TOP 5 SHARED
    OUTPUT SLOTS bio AS p.bio";

fn user(org: &str, id: i64) -> Trusted {
    Trusted::new().with("org", org).with("user_id", id)
}

/// Each user has made one proposal. The tenants differ only in case.
async fn open(backend: &Backend) -> Result<(AgentContext, Retention)> {
    let database = database_of(backend, TABLES).await?;
    let context = AgentContext::prepare(&database, STATEMENT).embedder(Synonyms::default()).await?;
    context.index().await?;
    let edit = Capability::propose("edit", &context, &["bio"])?;
    for session in [user("a", 1), user("a", 2), user("A", 3)] {
        desk::propose(&edit, &session, json!({ "q": "text", "bio": "new" })).await?;
    }
    Ok((context, Retention::open(&database).await?))
}

fn counts(erased: Erased) -> [u64; 3] {
    [erased.evidence, erased.proposals, erased.chunks]
}

async fn rows_left(backend: &Backend) -> Vec<usize> {
    let mut rows = Vec::new();
    for table in ["evidence", "proposals", "chunks", "words", "vectors"] {
        rows.push(
            backend.query(&format!("SELECT 'row' FROM haversack_context_{table}")).await.len(),
        );
    }
    rows
}

async fn erases_a_user_and_then_a_tenant_and_no_one_else(backend: &Backend) -> Result<()> {
    let (context, retention) = open(backend).await?;
    assert_eq!(counts(retention.erase(&user("A", 1)).await?), [0, 0, 0]);
    assert_eq!(counts(retention.erase(&Trusted::new().with("user_id", "1")).await?), [1, 1, 1]);
    assert_eq!(rows_left(backend).await, [2, 2, 5, 5, 5]);
    assert_eq!(texts(&context, &user("a", 2), "diary", "text").await?, ["text a2"]);

    assert_eq!(counts(retention.erase(&Trusted::new().with("org", "a")).await?), [1, 1, 2]);
    assert_eq!(rows_left(backend).await, [1, 1, 3, 3, 3]);
    let bundle = backend.query("SELECT body FROM haversack_context_evidence").await.remove(0);
    assert!(bundle.contains("of b3") && !bundle.contains("text a"), "{bundle}");
    for (step, left) in [("diary", "text b3"), ("wiki", "text b0"), ("faq", "text of all")] {
        assert_eq!(texts(&context, &user("A", 3), step, "text").await?, [left]);
    }
    if !backend.is_postgres() {
        let segments = "SELECT DISTINCT 'segment ' || segid FROM haversack_context_words_idx";
        assert_eq!(backend.query(segments).await.len(), 1, "the words' old pages are merged away");
    }
    Ok(())
}

async fn erases_a_uuid_in_any_case(backend: &Backend) -> Result<()> {
    let (context, retention) = open(backend).await?;
    let org = "ABCDEF00-0000-4000-8000-00000000000a";
    backend.execute(&format!("UPDATE people SET org = '{org}' WHERE id = 1")).await;
    let edit = Capability::propose("edit", &context, &["bio"])?;
    let id = desk::propose(&edit, &user(org, 1), json!({ "q": "", "bio": "new" })).await?;
    let tenant = Trusted::new().with("org", org.to_lowercase());
    assert!(edit.reviewer_queue(tenant.clone())?.proposal(&id).await?.is_some());
    assert_eq!(counts(retention.erase(&tenant).await?), [1, 1, 0]);
    Ok(())
}

async fn refuses_a_key_that_no_statement_has(backend: &Backend) -> Result<()> {
    let (_, retention) = open(backend).await?;
    for misspelled in [Trusted::new().with("orgs", "a"), user("a", 1).with("user", 1)] {
        assert_fails(
            retention.erase(&misspelled).await,
            ErrorKind::Config,
            "have `org`, `user_id`",
        );
    }
    assert_eq!(rows_left(backend).await, [3, 3, 6, 6, 6]);
    // A key stays known when its last record has gone.
    for org in ["a", "A", "A"] {
        retention.erase(&Trusted::new().with("org", org)).await?;
    }
    assert_eq!(counts(retention.erase(&user("a", 1)).await?), [0, 0, 0]);
    Ok(())
}

async fn expires_by_age(backend: &Backend) -> Result<()> {
    let (_, retention) = open(backend).await?;
    for table in ["evidence", "proposals"] {
        let older = "SET created_at = created_at - 7200000 WHERE session ->> 'org' = 'a'";
        backend.execute(&format!("UPDATE haversack_context_{table} {older}")).await;
    }
    assert_eq!(counts(retention.expire(Duration::MAX).await?), [0, 0, 0]);
    assert_eq!(counts(retention.expire(Duration::from_secs(3600)).await?), [2, 2, 0]);
    assert_eq!(rows_left(backend).await, [1, 1, 6, 6, 6]);

    // More than one transaction deletes.
    let many = "INSERT INTO haversack_context_evidence (id, context, seal, created_at, body)
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
        SELECT 'ev' || i, 'me', '', 0, '' FROM n";
    backend.execute(many).await;
    assert_eq!(counts(retention.expire(Duration::from_secs(3600)).await?), [2500, 0, 0]);
    Ok(())
}

async fn needs_an_owner_and_no_index(backend: &Backend) -> Result<()> {
    let retention = Retention::open(Database::connect(&backend.url).await?).await?;
    assert_eq!(retention.erase(&user("a", 1)).await?, Erased::default());
    assert_fails(retention.erase(&Trusted::new()).await, ErrorKind::Config, "whose records");
    let nobody = Trusted::new().with("org", None::<i32>);
    assert_fails(retention.erase(&nobody).await, ErrorKind::Config, "`org` is null");
    Ok(())
}
