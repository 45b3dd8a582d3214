//! Latency of agent contexts on SQLite and, if `HAVERSACK_TEST_POSTGRES` is set, on Postgres.
//!
//! Each argument is `ROWS/TENANTS`: `cargo bench --bench agent_contexts -- 10000/100 100000/100`

use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use haversack::{BoxFuture, Context, Embedder};
use haversack_sql::Database;
use haversack_sql::contexts::{AgentContext, Trusted};
use haversack_testkit::backend::Backend;
use haversack_testkit::property::{Seeded, seeded};
use rand::RngExt as _;
use serde_json::json;
use sqlx::{PgPool, SqlitePool};

const DIMENSIONS: usize = 384;
const WARM_UP: usize = 100;
const ROUNDS: usize = 1000;

const LOOKUP: &str = "CREATE AGENT CONTEXT bench.lookup ROOT docs AS doc LOOKUP doc.id = SESSION id
    BIND tenant_id FROM SESSION tenant_id OUTPUT SLOTS title AS doc.title, body AS doc.body";
const SEARCH: &str = "CREATE AGENT CONTEXT bench.search BIND tenant_id FROM SESSION tenant_id
    SEARCH docs AS hits USING HYBRID(docs.body) QUERY ARG question TOP 5";
const BY_HAND: &str = "SELECT title, body FROM docs WHERE id = $1 AND tenant_id = $2";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Read {
    BareSelect,
    SelectInTransaction,
    Lookup,
    LookupWithEvidence,
    Search,
}

/// The reads of one group take turns in a random order, so that a busy moment slows them alike.
const GROUPS: [&[Read]; 3] = [
    &[Read::BareSelect, Read::SelectInTransaction, Read::Lookup],
    &[Read::LookupWithEvidence],
    &[Read::Search],
];

#[derive(Clone, Copy)]
struct Size {
    rows: usize,
    tenants: usize,
}

/// Words whose frequencies follow Zipf's law, from the 20th most common to the 20,000th.
fn text(random: &mut Seeded, words: usize) -> String {
    let word = |_| format!("w{}", (20.0 * 1000_f64.powf(random.random())) as u32);
    (0..words).map(word).collect::<Vec<_>>().join(" ")
}

struct Synthetic;

impl Embedder for Synthetic {
    fn id(&self) -> &str {
        "synthetic"
    }

    fn embed<'a>(
        &'a self,
        texts: &'a [&'a str],
    ) -> BoxFuture<'a, haversack::Result<Vec<Vec<f32>>>> {
        let vector = |text: &&str| {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            let mut random = seeded(hasher.finish());
            (0..DIMENSIONS).map(|_| random.random::<f32>() - 0.5).collect()
        };
        Box::pin(async move { Ok(texts.iter().map(vector).collect()) })
    }
}

/// The pool that both the contexts and the hand-written SQL use, with sqlx's defaults.
enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

impl Pool {
    async fn bare(&self, id: i64, tenant: &str) -> sqlx::Result<(String, String)> {
        match self {
            Self::Sqlite(pool) => {
                sqlx::query_as(BY_HAND).bind(id).bind(tenant).fetch_one(pool).await
            }
            Self::Postgres(pool) => {
                sqlx::query_as(BY_HAND).bind(id).bind(tenant).fetch_one(pool).await
            }
        }
    }

    /// With the guarantees that a context gives.
    async fn in_transaction(&self, id: i64, tenant: &str) -> sqlx::Result<(String, String)> {
        let Self::Postgres(pool) = self else { return self.bare(id, tenant).await };
        let mut open = pool.begin_with("BEGIN READ ONLY").await?;
        let setting = sqlx::query("SELECT set_config('app.tenant_id', $1, true)");
        setting.bind(tenant).execute(&mut *open).await?;
        sqlx::query_as(BY_HAND).bind(id).bind(tenant).fetch_one(&mut *open).await
    }
}

struct Subject {
    size: Size,
    pool: Pool,
    lookup: AgentContext,
    recorded: AgentContext,
    search: AgentContext,
}

impl Subject {
    async fn new(backend: &Backend, size: Size) -> Result<Self> {
        // Creates the SQLite file, in write-ahead-log mode.
        Database::connect(&backend.url).await?.close().await;
        fill(backend, size).await;
        let (pool, database) = if backend.is_postgres() {
            let pool = PgPool::connect(&backend.url).await?;
            (Pool::Postgres(pool.clone()), Database::from(pool))
        } else {
            let pool = SqlitePool::connect(&backend.url).await?;
            (Pool::Sqlite(pool.clone()), Database::from(pool))
        };
        Ok(Self {
            size,
            pool,
            lookup: AgentContext::prepare(&database, LOOKUP).await?,
            recorded: AgentContext::prepare(&database, format!("{LOOKUP} EVIDENCE ON")).await?,
            search: AgentContext::prepare(&database, SEARCH).embedder(Synthetic).await?,
        })
    }

    /// Times one read of a random row, and checks what it gave.
    async fn time(&self, read: Read, random: &mut Seeded) -> Result<Duration> {
        let row = random.random_range(0..self.size.rows);
        let id = row as i64;
        let tenant = format!("tenant{}", row % self.size.tenants);
        let ctx = Context::new(Trusted::new().with("id", id).with("tenant_id", &tenant));
        let question = json!({ "question": text(random, 6) });
        let load = async |context: &AgentContext, arguments| {
            context.load(&ctx, arguments).await?.into_found().context("no row")
        };
        // Lets the previous connection return to the pool.
        tokio::time::sleep(Duration::from_millis(1)).await;

        let started = Instant::now();
        let title: String = match read {
            Read::BareSelect => self.pool.bare(id, &tenant).await?.0,
            Read::SelectInTransaction => self.pool.in_transaction(id, &tenant).await?.0,
            Read::Lookup => load(&self.lookup, json!({})).await?.slot("title")?,
            Read::LookupWithEvidence => load(&self.recorded, json!({})).await?.slot("title")?,
            Read::Search => {
                ensure!(load(&self.search, question).await?.hits("hits")?.len() == 5);
                return Ok(started.elapsed());
            }
        };
        let elapsed = started.elapsed();
        ensure!(title == format!("Title {id}"));
        Ok(elapsed)
    }
}

async fn fill(backend: &Backend, Size { rows, tenants }: Size) {
    let table = "CREATE TABLE docs (id BIGINT PRIMARY KEY, tenant_id TEXT, title TEXT, body TEXT)";
    backend.execute(table).await;
    let mut random = seeded(1);
    for first in (0..rows).step_by(5000) {
        let row = |id| {
            format!("({id}, 'tenant{}', 'Title {id}', '{}')", id % tenants, text(&mut random, 60))
        };
        let values: Vec<_> = (first..rows.min(first + 5000)).map(row).collect();
        backend.execute(&format!("INSERT INTO docs VALUES {}", values.join(", "))).await;
    }
}

async fn measure(backend: &Backend, size: Size) -> Result<()> {
    let database = if backend.is_postgres() { "Postgres" } else { "SQLite" };
    let heading = format!("| {database} | {} | {}", size.rows, size.tenants);
    let subject = Subject::new(backend, size).await?;
    for what in ["BuildIndex", "CatchUpUnchanged"] {
        let started = Instant::now();
        subject.search.index().await?;
        println!("{heading} | {what} | {:.1} s | |", started.elapsed().as_secs_f64());
    }
    for table in backend.tables().await {
        backend.execute(&format!("ANALYZE {table}")).await;
    }

    let mut random = seeded(2);
    let mut samples = Vec::new();
    for _ in 0..ROUNDS {
        let id = random.random_range(0..size.rows);
        let body = text(&mut random, 60);
        backend.execute(&format!("UPDATE docs SET body = '{body}' WHERE id = {id}")).await;
        let started = Instant::now();
        subject.search.index_row("docs", id).await?;
        samples.push(started.elapsed());
    }
    print_percentiles(&format!("{heading} | IndexRow"), &mut samples);

    for group in GROUPS {
        let mut samples = vec![Vec::new(); group.len()];
        while samples.iter().any(|taken| taken.len() < WARM_UP + ROUNDS) {
            let turn = random.random_range(0..group.len());
            samples[turn].push(subject.time(group[turn], &mut random).await?);
        }
        for (read, samples) in group.iter().zip(&mut samples) {
            print_percentiles(&format!("{heading} | {read:?}"), &mut samples[WARM_UP..][..ROUNDS]);
        }
    }
    Ok(())
}

fn print_percentiles(heading: &str, samples: &mut [Duration]) {
    samples.sort();
    let [p50, p99] = [50, 99].map(|at| samples[samples.len() * at / 100].as_secs_f64() * 1e3);
    println!("{heading} | {p50:.3} ms | {p99:.3} ms |");
}

fn size(argument: &str) -> Result<Size> {
    let (rows, tenants) = argument.split_once('/').context("write a size as ROWS/TENANTS")?;
    let rows = rows.parse()?;
    let tenants = tenants.parse()?;
    ensure!(tenants > 0 && rows / tenants >= 5, "each tenant needs at least five rows");
    Ok(Size { rows, tenants })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let mut sizes = arguments.map(|argument| size(&argument)).collect::<Result<Vec<_>>>()?;
    if sizes.is_empty() {
        sizes = [10_000, 100_000].map(|rows| Size { rows, tenants: 100 }).into();
    }
    println!("| database | rows | tenants | | p50 | p99 |\n|---|---|---|---|---|---|");
    for size in sizes {
        let mut backends = vec![Backend::sqlite().await];
        if std::env::var_os("HAVERSACK_TEST_POSTGRES").is_some() {
            backends.push(Backend::postgres().await);
        }
        for backend in backends {
            let measured = measure(&backend, size).await;
            backend.remove().await;
            measured?;
        }
    }
    Ok(())
}
