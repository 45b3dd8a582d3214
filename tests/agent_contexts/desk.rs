//! A help desk with many tenants, and an embedder whose idea of meaning is a short list.

use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use haversack::{BoxFuture, Context, Embedder, Error, ErrorKind, Result};
use haversack_sql::contexts::{AgentContext, Hit, ProposeCapability, Trusted};
use haversack_sql::{Database, agent_context};
use haversack_testkit::backend::Backend;
use serde_json::Value;
use sqlx::{Connection as _, PgConnection, SqliteConnection};

pub(crate) const TENANTS: i64 = 12;
pub(crate) const STATEMENT: &str = include_str!("ticket.sql");

/// [`STATEMENT`] without its principal.
pub(crate) fn without_principal(statement: &str) -> String {
    statement
        .replace("BIND principal FROM SESSION principal", "")
        .replace("WAIVE principal FOR kb", "")
}

/// The code block of the manual that starts with `start`.
pub(crate) fn from_the_manual(start: &str) -> &'static str {
    let blocks = include_str!("../../docs/agent-contexts.md").split("```");
    blocks
        .filter_map(|block| block.strip_prefix("sql\n"))
        .find(|sql| sql.starts_with(start))
        .unwrap()
}

pub(crate) struct Support {
    pub(crate) tenant_id: Option<String>,
    pub(crate) principal: String,
    pub(crate) current_ticket_id: i64,
}

/// The open ticket, and articles that answer a question.
#[agent_context(deps = Support, file = "tests/agent_contexts/ticket.sql")]
#[derive(Debug)]
pub(crate) struct Ticket {
    pub(crate) ticket_id: i64,
    pub(crate) subject: String,
    pub(crate) status: Option<String>,
    pub(crate) urgent: bool,
    pub(crate) kb: Vec<Hit>,
}

/// Every hidden value starts with `secret`.
pub(crate) fn tenant(n: i64) -> String {
    format!("secret-tenant-{n}")
}

pub(crate) fn support(n: i64, ticket: i64) -> Support {
    Support {
        tenant_id: Some(tenant(n)),
        principal: format!("secret-user-{n}"),
        current_ticket_id: ticket,
    }
}

/// Tenant `n`, on its own ticket.
pub(crate) fn as_tenant(n: i64) -> Context<Support> {
    Context::new(support(n, n))
}

pub(crate) fn trusted(n: i64, ticket: i64) -> Trusted {
    let Support { tenant_id, principal, .. } = support(n, ticket);
    Trusted::new()
        .with("tenant_id", tenant_id)
        .with("principal", principal)
        .with("current_ticket_id", ticket)
}

/// Tenant `n` has ticket `n`, and articles `100n + 1` to `100n + 4`. All its text says `owner{n}x`.
pub(crate) async fn seed(backend: &Backend) -> Result<Database> {
    let database = Database::connect(&backend.url).await?;
    let tickets =
        "CREATE TABLE tickets (id BIGINT PRIMARY KEY, tenant_id TEXT, subject TEXT, status TEXT,
                   priority INTEGER CHECK (priority < 10), urgent BOOLEAN, note TEXT)";
    backend.execute(tickets).await;
    backend
        .execute("CREATE TABLE articles (id BIGINT PRIMARY KEY, tenant_id TEXT, body TEXT)")
        .await;
    let ticket = |n| {
        format!("({n}, '{}', 'Printer of owner{n}x', 'open', 2, TRUE, 'secret note')", tenant(n))
    };
    let tickets: Vec<_> = (1..=TENANTS).map(ticket).collect();
    backend.execute(&format!("INSERT INTO tickets VALUES {}", tickets.join(", "))).await;

    let bodies = [
        "Refunds take five days",
        "Reset your password",
        "Error E-4012 means jammed paper",
        "Error logs rotate",
    ];
    let of_tenant = |n| {
        (1..).zip(bodies).map(move |(at, body)| (100 * n + at, n, format!("{body} at owner{n}x")))
    };
    add_articles(backend, (1..=TENANTS).flat_map(of_tenant)).await;
    Ok(database)
}

/// A database with these tables and rows.
pub(crate) async fn database_of(backend: &Backend, script: &str) -> Result<Database> {
    let database = Database::connect(&backend.url).await?;
    run_script(backend, script).await;
    Ok(database)
}

/// Runs statements on one connection.
pub(crate) async fn run_script(backend: &Backend, script: &str) {
    let script = sqlx::raw_sql(sqlx::AssertSqlSafe(script));
    if backend.is_postgres() {
        script.execute(&mut PgConnection::connect(&backend.url).await.unwrap()).await.unwrap();
    } else {
        script.execute(&mut SqliteConnection::connect(&backend.url).await.unwrap()).await.unwrap();
    }
}

/// What a model is shown for `session`, with `text` in each argument.
pub(crate) async fn shown(context: &AgentContext, session: &Trusted, text: &str) -> Result<Value> {
    let arguments = context.definition().arguments().into_iter().map(|name| (name, text));
    Ok(context.load(&Context::new(session.clone()), arguments.collect()).await?.to_json())
}

/// The texts that `step` finds, sorted.
pub(crate) async fn texts(
    context: &AgentContext,
    session: &Trusted,
    step: &str,
    text: &str,
) -> Result<Vec<String>> {
    let shown = shown(context, session, text).await?;
    let hits = shown["searches"][step].as_array().unwrap().iter();
    let mut texts: Vec<_> = hits.map(|hit| hit["text"].as_str().unwrap().to_owned()).collect();
    texts.sort();
    Ok(texts)
}

/// Makes a proposal, and gives its id.
pub(crate) async fn propose(
    capability: &ProposeCapability,
    session: &Trusted,
    arguments: Value,
) -> Result<String> {
    let shown = capability.call_json(&Context::new(session.clone()), arguments).await?;
    Ok(shown["proposal_id"].as_str().unwrap().to_owned())
}

/// Each is an id, a tenant and a body.
pub(crate) async fn add_articles(
    backend: &Backend,
    articles: impl IntoIterator<Item = (i64, i64, String)>,
) {
    let rows: Vec<_> = articles
        .into_iter()
        .map(|(id, n, body)| format!("({id}, '{}', '{body}')", tenant(n)))
        .collect();
    backend.execute(&format!("INSERT INTO articles VALUES {}", rows.join(", "))).await;
}

/// The seeded desk, indexed for hybrid search.
pub(crate) async fn open(backend: &Backend) -> Result<AgentContext<Ticket>> {
    let tickets = Ticket::prepare(seed(backend).await?).embedder(Synonyms::default()).await?;
    tickets.index().await?;
    Ok(tickets)
}

pub(crate) async fn hits(
    tickets: &AgentContext<Ticket>,
    n: i64,
    question: &str,
) -> Result<Vec<Hit>> {
    Ok(Ticket::load(tickets, &as_tenant(n), question).await?.into_found().unwrap().kb)
}

pub(crate) async fn found_ids(
    tickets: &AgentContext<Ticket>,
    n: i64,
    question: &str,
) -> Result<Vec<i64>> {
    Ok(hits(tickets, n, question)
        .await?
        .iter()
        .map(|hit| hit.slots["article_id"].as_i64().unwrap())
        .collect())
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    assert!(!format!("{error:?}").contains("secret"), "{error:?}");
}

/// Counts words, taking a few for their synonyms and ignoring any that has a digit.
#[derive(Clone, Default)]
pub(crate) struct Synonyms {
    pub(crate) embedded: Arc<AtomicUsize>,
}

impl Embedder for Synonyms {
    fn id(&self) -> &str {
        "synonyms"
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        Box::pin(async move {
            if texts.iter().any(|text| text.contains("unembeddable")) {
                return Err(Error::new(ErrorKind::Server, "the embedder is down"));
            }
            if texts.contains(&"untokenizable") {
                return Err(Error::new(
                    ErrorKind::InvalidInput,
                    "no token in /srv/models/synonyms",
                ));
            }
            self.embedded.fetch_add(texts.len(), SeqCst);
            Ok(texts
                .iter()
                .map(|text| counts(&text.to_lowercase().replace("money back", "refunds")))
                .collect())
        })
    }
}

fn counts(text: &str) -> Vec<f32> {
    let mut vector = vec![0.0; 256];
    for word in text.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
    {
        let mut hasher = DefaultHasher::new();
        word.hash(&mut hasher);
        vector[hasher.finish() as usize % 256] += 1.0;
    }
    vector
}
