//! An agent context's catalog, index, evidence and proposals.

use haversack::{Context, Result};
use haversack_sql::Database;
use haversack_sql::contexts::ProposalStatus::{Applied, Approved, Pending, Rejected};
use haversack_sql::contexts::{
    AgentContext, Capability, Catalog, ProposeCapability, Retention, Trusted,
};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::{Vowels, copy_of};

const CONTEXTS: &str = "contexts.sqlite";

const SHOP: &str = "
CREATE TABLE items (id INTEGER PRIMARY KEY, tenant_id TEXT, name TEXT, price REAL);
CREATE TABLE notes (id INTEGER PRIMARY KEY, tenant_id TEXT, shelf INTEGER, body TEXT);
INSERT INTO items VALUES (1, 'north', 'Lamp', 0.1);
INSERT INTO notes VALUES (1, 'north', 3, 'Error E-4012 is the fuse'),
    (2, 'north', 3, 'Cool wool socks'), (3, 'south', 3, 'Error E-4012 is a secret')";

const STATEMENT: &str = "
CREATE AGENT CONTEXT shop.item VERSION 2
ROOT items AS item
LOOKUP item.id = SESSION item
BIND tenant_id FROM SESSION tenant_id
SEARCH notes AS notes USING HYBRID(notes.body)
  QUERY ARG question
  FILTER notes.shelf = SESSION shelf
  TOP 2
OUTPUT SLOTS
  name AS item.name
EVIDENCE ON;";

fn tenant() -> Trusted {
    Trusted::new().with("tenant_id", "north")
}

fn session() -> Trusted {
    tenant().with("shelf", 3).with("item", 1)
}

async fn open(backend: &Backend) -> Result<(AgentContext, ProposeCapability)> {
    let database = Database::connect(&backend.url).await?;
    let definition = Catalog::open(&database).await?.pinned("shop.item", 2).await?;
    let items = AgentContext::prepare(&database, &definition).embedder(Vowels).await?;
    let reprice = Capability::propose("reprice", &items, &["price"])?;
    Ok((items, reprice))
}

pub(crate) async fn write(backend: &Backend) -> Result<()> {
    let database = Database::connect(&backend.url).await?;
    backend.execute(SHOP).await;
    Catalog::open(&database).await?.register(STATEMENT).await?;
    let (items, reprice) = open(backend).await?;
    items.index().await?;
    let session = session();
    for (price, status) in [(1.5, Applied), (9.0, Rejected), (8.0, Approved), (2.5, Pending)] {
        let arguments = json!({ "question": "fuse", "price": price });
        reprice.call_json(&Context::new(session.clone()), arguments).await?;
        let id = reprice.proposals(&session, Pending).await?.remove(0).id;
        if status == Rejected {
            reprice.reject(&session, &id, "lead").await?;
        } else if status != Pending {
            reprice.approve(&session, &id, "lead").await?;
        }
        if status == Applied {
            reprice.apply(&session, &id).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_index_serves_as_it_is() -> Result<()> {
    let backend = copy_of(CONTEXTS).await;
    let (items, _) = open(&backend).await?;
    // By keyword against the vowels, and by vowels alone.
    for (question, best) in [("E-4012 aaa", "Error E-4012 is the fuse"), ("ooo", "Cool wool socks")]
    {
        let reading = items.load(&Context::new(session()), json!({ "question": question })).await?;
        assert_eq!(reading.found().unwrap().hits("notes")?[0].text, best);
    }
    let progress = items.index().await?.remove(0);
    assert_eq!((progress.seen, progress.indexed, progress.removed), (3, 0, 0));
    Ok(())
}

#[tokio::test]
async fn a_proposal_is_reviewed_with_its_evidence_and_applied() -> Result<()> {
    let backend = copy_of(CONTEXTS).await;
    let (items, reprice) = open(&backend).await?;
    for status in [Approved, Rejected, Applied] {
        let past = reprice.proposals(&session(), status).await?;
        assert_eq!(Vec::from_iter(past.iter().map(|it| it.reviewer.as_deref())), [Some("lead")]);
    }
    assert_eq!(reprice.proposals(&session().with("item", 2), Pending).await?, []);

    let queue = reprice.reviewer_queue(tenant())?;
    let pending = queue.proposals(Pending).await?.remove(0);
    assert_eq!(json!(pending.changes), json!([{ "column": "price", "before": 1.5, "after": 2.5 }]));
    let evidence = items.evidence(&session(), &pending.evidence_id).await?.unwrap();
    assert_eq!(evidence.digest, items.digest());
    assert_eq!(evidence.hits[0].text, "Error E-4012 is the fuse");
    queue.approve(&pending.id, "head").await?;
    queue.apply(&pending.id).await?;
    assert_eq!(backend.query("SELECT CAST(price AS TEXT) FROM items").await, ["2.5"]);
    Ok(())
}

#[tokio::test]
async fn a_tenant_is_erased_by_its_name_alone() -> Result<()> {
    let backend = copy_of(CONTEXTS).await;
    let retention = Retention::open(Database::connect(&backend.url).await?).await?;
    let erased = retention.erase(&tenant()).await?;
    assert_eq!([erased.evidence, erased.proposals], [4, 4]);
    assert_eq!(backend.query("SELECT row_key FROM haversack_context_chunks").await.len(), 1);
    Ok(())
}
