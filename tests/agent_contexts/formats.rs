//! What was stored in format 1 must open in every later version. The fixture is never made anew.
//!
//! Its keys, a binding and a column are floats that libraries spell in different ways.

use std::time::Duration;

use haversack::{BoxFuture, Context, Embedder, ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::ProposalStatus::{Applied, Approved, Pending, Rejected};
use haversack_sql::contexts::{
    AgentContext, Capability, Catalog, ProposeCapability, Retention, Trusted,
};
use haversack_testkit::backend::Backend;
use serde_json::json;

use super::desk::{self, as_tenant, assert_fails, support};

const CONTEXTS: &[u8] = include_bytes!("fixtures/contexts-1.sqlite");

haversack_testkit::test_on!([sqlite, postgres]: [
    a_newer_record_is_refused,
    newer_tables_are_used_until_they_say_otherwise,
]);

/// Counts the vowels.
struct Vowels;

impl Embedder for Vowels {
    fn id(&self) -> &str {
        "vowels"
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        let counts =
            |text: &&str| "aeiou".chars().map(|vowel| text.matches(vowel).count() as f32).collect();
        Box::pin(async move { Ok(texts.iter().map(counts).collect()) })
    }
}

fn session() -> Trusted {
    Trusted::new().with("tenant_id", "north").with("shelf", 1e21).with("item", 1)
}

async fn open_copy(backend: &Backend) -> Result<(AgentContext, ProposeCapability)> {
    std::fs::write(backend.url.strip_prefix("sqlite:").unwrap(), CONTEXTS).unwrap();
    let database = Database::connect(&backend.url).await?;
    let definition = Catalog::open(&database).await?.pinned("shop.item", 2).await?;
    let items = AgentContext::prepare(&database, &definition).embedder(Vowels).await?;
    let reprice = Capability::propose("reprice", &items, &["price"])?;
    Ok((items, reprice))
}

#[tokio::test]
async fn an_index_of_format_1_is_replaced_by_the_next_indexing() -> Result<()> {
    let backend = Backend::sqlite().await;
    let (items, _) = open_copy(&backend).await?;
    assert_fails(
        desk::shown(&items, &session(), "fuse").await,
        ErrorKind::Config,
        "call `index()`",
    );
    assert_eq!(items.index().await?[0].indexed, 4);
    for (table, rows) in [("indexes", 1), ("chunks", 4), ("words", 4), ("vectors", 4)] {
        let left = backend.query(&format!("SELECT 'row' FROM haversack_context_{table}")).await;
        assert_eq!(left.len(), rows, "{table}");
    }
    // By keyword against the vowels, and by vowels alone.
    for (question, best) in [("E-4012 aaa", "Error E-4012 is the fuse"), ("ooo", "Cool wool socks")]
    {
        let reading = items.load(&Context::new(session()), json!({ "question": question })).await?;
        assert_eq!(reading.found().unwrap().hits("notes")?[0].text, best);
    }
    let progress = items.index().await?.remove(0);
    assert_eq!((progress.seen, progress.indexed, progress.removed), (4, 0, 0));
    Ok(())
}

#[tokio::test]
async fn evidence_of_format_1_opens_with_its_bindings() -> Result<()> {
    let backend = Backend::sqlite().await;
    let (items, reprice) = open_copy(&backend).await?;
    let id = reprice.proposals(&session(), Pending).await?.remove(0).evidence_id;
    assert_eq!(items.evidence(&session().with("shelf", 1e20), &id).await?, None);

    let evidence = items.evidence(&session(), &id).await?.unwrap();
    assert_eq!((&*evidence.context, evidence.version), ("shop.item", 2));
    assert_eq!(evidence.digest, items.digest());
    assert_eq!(json!(evidence.arguments), json!({ "question": "fuse", "price": 2.5 }));
    assert_eq!(json!(evidence.rows), json!([{ "table": "items", "slots": { "name": "Lamp" } }]));
    let hit = &evidence.hits[0];
    assert_eq!((&*hit.search, &*hit.text), ("notes", "Error E-4012 is the fuse"));
    assert_eq!((json!(hit.key), hit.range.clone()), (json!({ "id": 1e-7 }), 0..24));
    Ok(())
}

#[tokio::test]
async fn a_proposal_of_format_1_is_listed_approved_and_applied() -> Result<()> {
    let backend = Backend::sqlite().await;
    let (_, reprice) = open_copy(&backend).await?;
    let session = session();
    for status in [Approved, Rejected, Applied] {
        let [past] = &reprice.proposals(&session, status).await?[..] else { panic!("{status}") };
        assert_eq!((past.reviewer.as_deref(), past.version), (Some("lead"), 2));
        assert!(past.decided >= Some(past.created));
        assert_eq!(past.applied.is_some(), status == Applied);
    }

    let pending = reprice.proposals(&session, Pending).await?.remove(0);
    assert_eq!(
        json!(pending.changes),
        json!([{ "column": "price", "before": 1e-7, "after": 2.5 }])
    );
    reprice.approve(&session, &pending.id, "head").await?;
    reprice.apply(&session, &pending.id).await?;
    assert_eq!(backend.query("SELECT CAST(price AS TEXT) FROM items").await, ["2.5"]);
    Ok(())
}

#[tokio::test]
async fn a_proposal_of_format_1_is_in_a_queue_that_has_its_bindings() -> Result<()> {
    let backend = Backend::sqlite().await;
    let (_, reprice) = open_copy(&backend).await?;
    assert_eq!(reprice.proposals(&session().with("item", 2), Pending).await?.len(), 1);
    let tenant = Trusted::new().with("tenant_id", "north");
    assert_eq!(reprice.reviewer_queue(tenant.clone())?.proposals(Pending).await?, []);

    let queue = reprice.reviewer_queue(tenant.with("shelf", 1e21))?;
    let id = queue.proposals(Approved).await?.remove(0).id;
    assert!(queue.evidence_of(&id).await?.is_some());
    assert_eq!(queue.apply(&id).await?.status, Applied);
    Ok(())
}

#[tokio::test]
async fn records_of_format_1_are_erased_given_their_bindings_or_by_age() -> Result<()> {
    let bindings = Trusted::new().with("tenant_id", "north").with("shelf", 1e21);
    for is_by_age in [false, true] {
        let backend = Backend::sqlite().await;
        // No context is prepared, so this is the first to meet the old tables.
        std::fs::write(backend.url.strip_prefix("sqlite:").unwrap(), CONTEXTS).unwrap();
        let retention = Retention::open(Database::connect(&backend.url).await?).await?;
        for other in [bindings.clone().with("tenant_id", "south"), bindings.clone().with("user", 7)]
        {
            let erased = retention.erase(&other).await?;
            assert_eq!([erased.evidence, erased.proposals], [0, 0]);
        }
        for table in ["indexes", "chunks", "words", "vectors"] {
            let left = backend.query(&format!("SELECT 'row' FROM haversack_context_{table}")).await;
            assert_eq!(left, [""; 0], "an index that names no owners goes whole");
        }
        let erased = if is_by_age {
            // The fixture's clock may have been ahead of this one.
            for table in ["evidence", "proposals"] {
                backend
                    .execute(&format!("UPDATE haversack_context_{table} SET created_at = 1"))
                    .await;
            }
            retention.expire(Duration::from_secs(60)).await?
        } else {
            retention.erase(&bindings).await?
        };
        assert_eq!([erased.evidence, erased.proposals], [4, 4]);
    }
    Ok(())
}

#[tokio::test]
async fn an_index_of_format_1_does_not_pass_for_what_a_misspelled_key_was_to_erase() -> Result<()> {
    let backend = Backend::sqlite().await;
    open_copy(&backend).await?;
    let retention = Retention::open(Database::connect(&backend.url).await?).await?;
    let error = retention.erase(&Trusted::new().with("tenant", "north")).await.unwrap_err();
    assert!(error.message().contains("nothing was erased"), "{error}");
    assert!(!backend.query("SELECT 'row' FROM haversack_context_chunks").await.is_empty());
    Ok(())
}

async fn a_newer_record_is_refused(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    let deps = support(1, 1);
    let close = Capability::propose("close", &tickets, &["status"])?;
    close.call_json(&as_tenant(1), json!({ "question": "", "status": "closed" })).await?;
    let proposal = close.proposals(&deps, Pending).await?.remove(0);
    for table in ["evidence", "proposals"] {
        let newer = r#"seal = 'sealed another way', body = '{"version":2,"laid out":"anew"}'"#;
        backend.execute(&format!("UPDATE haversack_context_{table} SET {newer}")).await;
    }
    let words = "in format 2, and this haversack-sql reads format 1; upgrade";
    assert_fails(tickets.evidence(&deps, &proposal.evidence_id).await, ErrorKind::Store, words);
    assert_fails(close.proposal(&deps, &proposal.id).await, ErrorKind::Store, words);
    assert_fails(close.approve(&deps, &proposal.id, "lead").await, ErrorKind::Store, words);
    Ok(())
}

async fn newer_tables_are_used_until_they_say_otherwise(backend: &Backend) -> Result<()> {
    desk::open(backend).await?;
    let database = Database::connect(&backend.url).await?;
    let prepare = || desk::Ticket::prepare(&database).embedder(desk::Synonyms::default());
    backend.execute("ALTER TABLE haversack_context_evidence ADD COLUMN added TEXT").await;
    backend.execute("UPDATE haversack_versions SET version = 99").await;
    assert_eq!(desk::found_ids(&prepare().await?, 1, "E-4012").await?, [103]);
    let versions = "SELECT DISTINCT CAST(version AS TEXT) FROM haversack_versions";
    assert_eq!(backend.query(versions).await, ["99"]);

    backend.execute("UPDATE haversack_versions SET oldest_reader = 98").await;
    assert_fails(prepare().await, ErrorKind::Store, "upgrade haversack-sql");
    Ok(())
}
