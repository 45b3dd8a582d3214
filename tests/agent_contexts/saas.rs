//! A typical SaaS schema: keys that start with the tenant, soft deletes, drafts and optional people.

use haversack::{ErrorKind, Result};
use haversack_sql::contexts::{AgentContext, Capability, Trusted};
use haversack_testkit::backend::Backend;
use serde_json::json;

use super::desk::{self, assert_fails, database_of, shown, texts};

haversack_testkit::test_on!([sqlite, postgres]: [
    deleted_rows_are_left_out_everywhere,
    a_soft_delete_leaves_the_index_and_makes_a_proposal_stale,
    every_comparison_holds,
]);

pub(crate) const TABLES: &str = "
    CREATE TABLE users (id INTEGER PRIMARY KEY, org_id TEXT, name TEXT, password_hash TEXT,
        deleted_at TIMESTAMP);
    CREATE TABLE issues (org_id TEXT, project TEXT, number INTEGER, title TEXT, state TEXT,
        assignee_id INTEGER, cost INTEGER, deleted_at TIMESTAMP, PRIMARY KEY (org_id, project, number));
    CREATE TABLE comments (id INTEGER PRIMARY KEY, org_id TEXT, project TEXT, number INTEGER,
        body TEXT, internal BOOLEAN, deleted_at TIMESTAMP);
    CREATE TABLE docs (org_id TEXT, slug TEXT, body TEXT, state TEXT, deleted_at TIMESTAMP,
        PRIMARY KEY (org_id, slug));
    INSERT INTO users VALUES (1, 'a', 'ours', 'hash', NULL), (2, 'b', 'theirs', 'hash', NULL),
        (3, 'a', 'gone', 'hash', '2031-01-01');
    INSERT INTO issues VALUES ('a', 'web', 1, 'Login', 'open', 1, 5, NULL),
        ('a', 'web', 2, 'Deleted', 'open', 1, 5, '2031-01-01'), ('a', 'web', 3, 'Odd', 'open', 2, 5, NULL),
        ('a', 'web', 4, 'Left', 'open', 3, 5, NULL), ('a', 'app', 1, 'Crash', NULL, NULL, 9, NULL),
        ('b', 'web', 1, 'Theirs', 'open', 2, 5, NULL);
    INSERT INTO comments VALUES (1, 'a', 'web', 1, 'seen', FALSE, NULL),
        (2, 'a', 'web', 1, 'internal', TRUE, NULL), (3, 'a', 'web', 1, 'deleted', FALSE, '2031-01-01'),
        (4, 'b', 'web', 1, 'theirs', FALSE, NULL), (5, 'a', 'app', 1, 'elsewhere', FALSE, NULL);
    INSERT INTO docs VALUES ('a', 'sso', 'login by SSO', 'published', NULL),
        ('a', 'new', 'login draft', 'draft', NULL), ('a', 'old', 'login of old', 'published', '2031-01-01'),
        ('b', 'sso', 'their login', 'published', NULL)";

pub(crate) const STATEMENT: &str = "CREATE AGENT CONTEXT tracker.issue VERSION 1
    ROOT issues AS issue LOOKUP issue.project = SESSION project AND issue.number = SESSION number
      LEFT JOIN users AS assignee ON assignee.id = issue.assignee_id
      FILTER issue.deleted_at IS NULL
      FILTER assignee.deleted_at IS NULL
    BIND org_id FROM SESSION tenant_id
    ROWS comments AS comments ON comments.project = issue.project AND comments.number = issue.number
      FILTER comments.deleted_at IS NULL FILTER comments.internal = FALSE TOP 20
    SEARCH docs AS docs USING HYBRID(docs.body) QUERY ARG question
      FILTER docs.state = 'published' FILTER docs.deleted_at IS NULL TOP 5
    OUTPUT SLOTS title AS issue.title, assignee AS assignee.name, body AS comments.body;";

pub(crate) fn issue(org: &str, number: i32) -> Trusted {
    Trusted::new().with("tenant_id", org).with("project", "web").with("number", number)
}

async fn open(backend: &Backend) -> Result<AgentContext> {
    let issues = AgentContext::prepare(database_of(backend, TABLES).await?, STATEMENT).await?;
    assert_eq!(issues.index().await?[0].indexed, 2, "what no search can find is not indexed");
    Ok(issues)
}

async fn deleted_rows_are_left_out_everywhere(backend: &Backend) -> Result<()> {
    let issues = open(backend).await?;
    let login = shown(&issues, &issue("a", 1), "login").await?;
    assert_eq!(login["slots"], json!({ "title": "Login", "assignee": "ours" }));
    assert_eq!(login["rows"], json!({ "comments": [{ "body": "seen" }] }));
    assert_eq!(texts(&issues, &issue("a", 1), "docs", "login").await?, ["login by SSO"]);
    assert_eq!(shown(&issues, &issue("a", 2), "").await?, json!({ "found": false }));
    for (number, title) in [(3, "Odd"), (4, "Left")] {
        let slots = &shown(&issues, &issue("a", number), "").await?["slots"];
        assert_eq!(slots, &json!({ "title": title, "assignee": null }), "foreign or deleted");
    }
    Ok(())
}

async fn a_soft_delete_leaves_the_index_and_makes_a_proposal_stale(
    backend: &Backend,
) -> Result<()> {
    let issues = open(backend).await?;
    let session = issue("a", 1);
    backend
        .execute("UPDATE docs SET deleted_at = '2031-02-02' WHERE org_id = 'a' AND slug = 'sso'")
        .await;
    backend.execute("UPDATE docs SET state = 'published'").await;
    assert_eq!(texts(&issues, &session, "docs", "login").await?, [""; 0]);
    for slug in ["sso", "new"] {
        issues.index_row("docs", ("a", slug)).await?;
    }
    assert_eq!(texts(&issues, &session, "docs", "login").await?, ["login draft"]);
    let caught_up = issues.index().await?.remove(0);
    assert_eq!([caught_up.indexed, caught_up.removed], [0, 0]);

    let close = Capability::propose("close", &issues, &["state"])?;
    let mut ids = Vec::new();
    for number in [1, 3] {
        let change = json!({ "question": "", "state": "closed" });
        let id = desk::propose(&close, &issue("a", number), change).await?;
        ids.push(close.approve(&issue("a", number), &id, "lead").await?.id);
    }
    let applied = close.apply(&session, &ids[0]).await?;
    assert_eq!(json!(applied.lookup), json!({ "project": "web", "number": 1 }));
    backend.execute("UPDATE issues SET deleted_at = '2031-02-02' WHERE number = 3").await;
    assert_fails(close.apply(&issue("a", 3), &ids[1]).await, ErrorKind::Conflict, "is stale");
    assert_eq!(backend.query("SELECT title FROM issues WHERE state = 'closed'").await, ["Login"]);
    Ok(())
}

async fn every_comparison_holds(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    let prepare = |filter: &str| {
        let statement = format!(
            "CREATE AGENT CONTEXT mine ROOT users AS u LOOKUP u.id = SESSION me
             ROWS issues AS i ON i.org_id = u.org_id FILTER i.org_id = SESSION org
             FILTER i.{filter} ORDER BY i.title TOP 9
             OUTPUT SLOTS title AS i.title"
        );
        AgentContext::prepare(&database, statement)
    };
    for (filter, expected) in [
        ("cost > 5", "Crash"),
        ("cost >= 9", "Crash"),
        ("cost < -1", ""),
        ("number <= 1", "Crash Login"),
        ("number IN (2, 3)", "Deleted Odd"),
        ("title IN ('Left', 'x'' OR ''''=''')", "Left"),
        ("state <> 'closed'", "Deleted Left Login Odd"),
        ("state != 'open'", ""),
        ("deleted_at IS NOT NULL", "Deleted"),
        ("deleted_at > '2030-12-31'", "Deleted"),
    ] {
        let all =
            shown(&prepare(filter).await?, &Trusted::new().with("me", 1).with("org", "a"), "")
                .await?;
        let titles =
            all["rows"]["i"].as_array().unwrap().iter().map(|row| row["title"].as_str().unwrap());
        assert_eq!(titles.collect::<Vec<_>>().join(" "), expected, "{filter}");
    }
    if backend.is_postgres() {
        assert_fails(
            prepare("cost = 'much'").await,
            ErrorKind::Config,
            "'much' does not fit `i.cost`",
        );
        let mistyped = prepare("cost > 1 JOIN users AS other ON other.id = i.title").await;
        assert_fails(mistyped, ErrorKind::Store, "the ON of `other`");
    }
    Ok(())
}
