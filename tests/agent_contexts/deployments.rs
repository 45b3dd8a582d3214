//! Postgres as teams run it: narrow roles, policies of their own, search paths and PgBouncer.

use haversack::{ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::ProposalStatus::{Applied, Pending};
use haversack_sql::contexts::{AgentContext, Capability, Prepare, Retention, Trusted};
use haversack_testkit::backend::Backend;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection};

use super::desk::{
    self, Synonyms, assert_fails, database_of, from_the_manual, run_script, shown, texts,
};
use super::saas::{STATEMENT, TABLES, issue};

haversack_testkit::test_on!([postgres]: [
    a_role_that_may_select_some_columns_reads,
    the_manuals_policies_hold_under_the_applications_setting,
    a_setting_must_be_the_applications_and_name_a_key,
    search_paths_share_our_tables_and_not_an_index,
]);

mod pgbouncer {
    use super::many_tenants_share_a_pooler_in_transaction_mode;

    haversack_testkit::test_on!([postgres]: [many_tenants_share_a_pooler_in_transaction_mode]);
}

/// A role that logs in, named like the test's schema, with `SELECT` on what the statement uses.
struct Reader {
    name: String,
}

impl Reader {
    async fn new(backend: &Backend) -> Result<Self> {
        prepare(&database_of(backend, TABLES).await?).await?.index().await?;
        let name = backend.query("SELECT CAST(current_schema() AS TEXT)").await.remove(0);
        let grants = format!(
            "CREATE ROLE {name} LOGIN; ALTER ROLE {name} SET search_path = {name}, public;
             GRANT USAGE ON SCHEMA {name} TO {name};
             GRANT SELECT ON ALL TABLES IN SCHEMA {name} TO {name};
             REVOKE SELECT ON users, issues FROM {name};
             GRANT SELECT (id, org_id, name, deleted_at) ON users TO {name};
             GRANT SELECT (org_id, project, number, title, state, assignee_id, deleted_at)
                 ON issues TO {name}"
        );
        run_script(backend, &grants).await;
        Ok(Self { name })
    }

    /// The server in the environment's `variable`, as this role.
    fn url(&self, variable: &str) -> String {
        let server =
            std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}; see .ci/postgres"));
        format!("postgres://{}@{}", self.name, server.split_once('@').unwrap().1)
    }

    async fn grant(&self, backend: &Backend, what: &str) {
        backend.execute(&format!("GRANT {what} TO {}", self.name)).await;
    }

    /// The application's policies and the manual's, and the right to propose and review.
    async fn put_under_policies(&self, backend: &Backend) {
        for table in ["users", "issues", "comments", "docs"] {
            let policy = format!(
                "ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
                 CREATE POLICY own ON {table} USING (org_id = current_setting('app.tenant', true))"
            );
            run_script(backend, &policy).await;
        }
        run_script(backend, from_the_manual("ALTER TABLE haversack_context_evidence")).await;
        self.grant(backend, "INSERT ON haversack_context_evidence, haversack_context_proposals")
            .await;
        self.grant(backend, "UPDATE ON haversack_context_proposals").await;
        self.grant(backend, "UPDATE (state) ON issues").await;
    }

    async fn remove(self, backend: &Backend) -> Result<()> {
        run_script(backend, &format!("DROP OWNED BY {0}; DROP ROLE {0}", self.name)).await;
        Ok(())
    }
}

fn prepare(database: &Database) -> Prepare<haversack_sql::contexts::Fields> {
    let prepare = AgentContext::prepare(database, STATEMENT).embedder(Synonyms::default());
    prepare.setting("app.tenant", "tenant_id")
}

fn closing() -> serde_json::Value {
    json!({ "question": "login", "state": "closed" })
}

async fn a_role_that_may_select_some_columns_reads(backend: &Backend) -> Result<()> {
    let reader = Reader::new(backend).await?;
    let database = Database::connect(&reader.url("HAVERSACK_TEST_POSTGRES")).await?;
    let issues = prepare(&database).await?;
    let session = issue("a", 1);
    assert_eq!(shown(&issues, &session, "").await?["slots"]["assignee"], "ours");
    assert_eq!(texts(&issues, &session, "docs", "login").await?, ["login by SSO"]);

    let prying = STATEMENT.replace("assignee.name", "assignee.password_hash");
    let refused = AgentContext::prepare(&database, prying).await;
    assert_fails(refused, ErrorKind::Config, "may not SELECT `password_hash` of `users`");
    assert_fails(Capability::propose("p", &issues, &["cost"]), ErrorKind::Config, "may not SELECT");

    // It proposes, and a role that sees more columns applies.
    reader
        .grant(backend, "INSERT ON haversack_context_evidence, haversack_context_proposals")
        .await;
    let id =
        desk::propose(&Capability::propose("close", &issues, &["state"])?, &session, closing())
            .await?;
    let as_owner = prepare(&Database::connect(&backend.url).await?).await?;
    let close = Capability::propose("close", &as_owner, &["state"])?;
    close.approve(&session, &id, "lead").await?;
    assert_eq!(close.apply(&session, &id).await?.status, Applied);
    reader.remove(backend).await
}

async fn the_manuals_policies_hold_under_the_applications_setting(backend: &Backend) -> Result<()> {
    let reader = Reader::new(backend).await?;
    reader.put_under_policies(backend).await;
    let url = reader.url("HAVERSACK_TEST_POSTGRES");
    let database = Database::connect(&url).await?;
    let unset = AgentContext::prepare(&database, STATEMENT).embedder(Synonyms::default()).await?;
    assert_eq!(shown(&unset, &issue("a", 1), "").await?["found"], false);

    let issues = prepare(&database).await?;
    review(&issues, "a", "login by SSO").await?;
    review(&issues, "b", "their login").await?;

    // A step that all share.
    let everyone =
        "CREATE AGENT CONTEXT all SEARCH users AS u USING HYBRID(u.name) QUERY ARG q TOP 1 SHARED";
    let owner = Database::connect(&backend.url).await?;
    let shared = AgentContext::prepare(&owner, everyone).embedder(Synonyms::default()).await?;
    shared.index().await?;

    let mut connection = PgConnection::connect(&url).await.unwrap();
    for (tenant, own) in [("", 0), ("a", 1), ("b", 1), ("c", 0)] {
        let set = sqlx::query("SELECT set_config('app.tenant', $1, false)").bind(tenant);
        set.execute(&mut connection).await.unwrap();
        for (table, shared) in
            [("evidence", 0), ("proposals", 0), ("chunks", 3), ("words", 3), ("vectors", 3)]
        {
            let count = AssertSqlSafe(format!("SELECT count(*) FROM haversack_context_{table}"));
            let count: i64 = sqlx::query_scalar(count).fetch_one(&mut connection).await.unwrap();
            assert_eq!(count, own + shared, "{table} as {tenant:?}");
        }
    }

    // As version 0.1 stored them.
    for table in ["evidence", "proposals"] {
        let old = "SET session = NULL WHERE session ->> 'tenant_id' = 'b'";
        backend.execute(&format!("UPDATE haversack_context_{table} {old}")).await;
    }
    let close = Capability::propose("close", &issues, &["state"])?;
    let old = close.proposals(&issue("b", 1), Applied).await?.remove(0);
    assert!(issues.evidence(&issue("b", 1), &old.evidence_id).await?.is_some());
    assert!(issues.evidence(&issue("a", 1), &old.evidence_id).await?.is_none());

    // Under a policy these would see nothing, and report success.
    reader
        .grant(backend, "DELETE ON haversack_context_evidence, haversack_context_proposals")
        .await;
    let tenant = Trusted::new().with("tenant_id", "a");
    let words = "a role that can read every row";
    assert_fails(Retention::open(&database).await?.erase(&tenant).await, ErrorKind::Store, words);
    assert_fails(issues.index_row("docs", ("a", "sso")).await, ErrorKind::Store, words);
    assert_eq!(Retention::open(&owner).await?.erase(&tenant).await?.proposals, 1);
    reader.remove(backend).await
}

/// Searches, proposes, reviews and applies as one tenant.
async fn review(issues: &AgentContext, org: &str, hit: &str) -> Result<()> {
    assert_eq!(texts(issues, &issue(org, 1), "docs", "login").await?, [hit]);
    let close = Capability::propose("close", issues, &["state"])?;
    let id = desk::propose(&close, &issue(org, 1), closing()).await?;
    let queue = close.reviewer_queue(Trusted::new().with("tenant_id", org))?;
    assert_eq!(queue.proposals(Pending).await?, close.proposals(&issue(org, 1), Pending).await?);
    assert_eq!(queue.evidence_of(&id).await?.unwrap().hits[0].text, hit);
    queue.approve(&id, "lead").await?;
    assert_eq!(queue.apply(&id).await?.status, Applied);
    Ok(())
}

async fn a_setting_must_be_the_applications_and_name_a_key(backend: &Backend) -> Result<()> {
    let database = database_of(backend, TABLES).await?;
    for (name, key, why) in
        [("role", "tenant_id", "with dots"), ("app.org", "org_id", "no SESSION `org_id`")]
    {
        assert_fails(prepare(&database).setting(name, key).await, ErrorKind::Config, why);
    }
    Ok(())
}

async fn search_paths_share_our_tables_and_not_an_index(backend: &Backend) -> Result<()> {
    let issues = prepare(&database_of(backend, TABLES).await?).await?;
    issues.index().await?;
    let close = Capability::propose("close", &issues, &["state"])?;
    let id = desk::propose(&close, &issue("a", 1), closing()).await?;

    let ours = backend.query("SELECT CAST(current_schema() AS TEXT)").await.remove(0);
    let script = format!(
        "CREATE SCHEMA {ours}_first; CREATE TABLE {ours}_first.docs (LIKE docs INCLUDING ALL);
         INSERT INTO {ours}_first.docs VALUES ('a', 'x', 'another login', 'published', NULL)"
    );
    run_script(backend, &script).await;
    let url = backend.url.replace(&ours, &format!("{ours}_first,{ours}"));
    let other = prepare(&Database::connect(&url).await?).await?;
    other.index().await?;
    let listed =
        Capability::propose("close", &other, &["state"])?.proposal(&issue("a", 1), &id).await?;
    assert!(listed.is_some());
    assert_eq!(texts(&other, &issue("a", 1), "docs", "login").await?, ["another login"]);
    assert_eq!(texts(&issues, &issue("a", 1), "docs", "login").await?, ["login by SSO"]);
    run_script(backend, &format!("DROP TABLE {ours}_first.docs; DROP SCHEMA {ours}_first")).await;
    Ok(())
}

async fn many_tenants_share_a_pooler_in_transaction_mode(backend: &Backend) -> Result<()> {
    let reader = Reader::new(backend).await?;
    reader.put_under_policies(backend).await;
    let database = Database::connect(&reader.url("HAVERSACK_TEST_PGBOUNCER")).await?;
    let issues = prepare(&database).await?;

    let tenants = [("a", "Login", "login by SSO"), ("b", "Theirs", "their login")];
    let read = async |(org, title, hit): (&str, &str, &str)| {
        let all = shown(&issues, &issue(org, 1), "login").await?;
        assert_eq!(all["slots"]["title"], title);
        assert_eq!(all["searches"]["docs"], json!([{ "text": hit, "score": 1.0 }]));
        Result::<()>::Ok(())
    };
    futures_util::future::try_join_all(tenants.into_iter().cycle().take(40).map(read)).await?;
    for (org, _, hit) in tenants {
        review(&issues, org, hit).await?;
    }

    // No setting is left on a connection of the pooler for the next client to find.
    let unset = AgentContext::prepare(&database, STATEMENT).embedder(Synonyms::default()).await?;
    for _ in 0..10 {
        assert_eq!(shown(&unset, &issue("a", 1), "").await?["found"], false);
    }

    reader.grant(backend, &format!("ALL ON ALL TABLES IN SCHEMA {}", reader.name)).await;
    backend.execute(&format!("ALTER ROLE {} BYPASSRLS", reader.name)).await;
    backend.execute("UPDATE docs SET body = 'login again'").await;
    issues.index_row("docs", ("a", "sso")).await?;
    assert_eq!(issues.index().await?[0].indexed, 1);
    let erased =
        Retention::open(&database).await?.erase(&Trusted::new().with("tenant_id", "a")).await?;
    assert_eq!([erased.evidence, erased.proposals, erased.chunks], [1, 1, 1]);
    reader.remove(backend).await
}
