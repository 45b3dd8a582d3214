use std::sync::atomic::Ordering::SeqCst;

use haversack::{ErrorKind, Result};

use super::desk::{self, Synonyms, Ticket, add_articles, assert_fails, found_ids, hits, tenant};
use crate::backend::Backend;

test_on!([sqlite, postgres]: [
    is_explicit_and_catches_up,
    never_serves_a_stale_row,
    looks_past_any_number_of_stale_rows,
    goes_on_after_a_failure,
    two_at_once_index_each_row_once,
]);

async fn is_explicit_and_catches_up(backend: &Backend) -> Result<()> {
    let (database, embedder) = (desk::seed(backend).await?, Synonyms::default());
    add_articles(backend, (2000..2552).map(|id| (id, 2, format!("filler {id}")))).await;
    let tickets = Ticket::prepare(&database).embedder(embedder.clone()).await?;
    assert_fails(hits(&tickets, 1, "").await, ErrorKind::Config, "call `index()`");

    let mut seen = Vec::new();
    let built = tickets
        .index_with_progress(|progress| seen.push((progress.seen, progress.total)))
        .await?
        .remove(0);
    assert_eq!(
        (&*built.search, built.indexed, embedder.embedded.swap(0, SeqCst)),
        ("kb", 600, 600)
    );
    assert!(seen.len() > 2 && seen.is_sorted() && seen.ends_with(&[(600, 600)]), "{seen:?}");

    // It has as many values as the table had columns.
    backend
        .execute(&format!(
            "INSERT INTO articles VALUES (1, '{}', 'zebra'), (2, NULL, 'zebra')",
            tenant(1)
        ))
        .await;
    backend.execute("UPDATE articles SET body = 'yak' WHERE id = 101").await;
    backend.execute("UPDATE articles SET body = NULL WHERE id = 102").await;
    backend.execute("DELETE FROM articles WHERE id = 103").await;
    let caught_up = tickets.index().await?.remove(0);
    assert_eq!(
        (caught_up.indexed, caught_up.removed, embedder.embedded.swap(0, SeqCst)),
        (2, 2, 2)
    );
    assert_eq!(tickets.index().await?[0].indexed, 0);
    assert_eq!(
        (found_ids(&tickets, 1, "zebra").await?[0], found_ids(&tickets, 1, "yak").await?[0]),
        (1, 101)
    );

    tickets.drop_index().await?;
    assert_fails(hits(&tickets, 1, "yak").await, ErrorKind::Config, "call `index()`");
    for table in ["chunks", "words", "vectors"] {
        assert!(
            backend
                .query(&format!("SELECT 'left' FROM haversack_context_{table}"))
                .await
                .is_empty(),
            "{table}"
        );
    }
    Ok(())
}

async fn never_serves_a_stale_row(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    backend.execute("DELETE FROM articles WHERE id = 101").await;
    backend
        .execute("UPDATE articles SET body = 'Reset your passcode at owner1x' WHERE id = 102")
        .await;
    backend
        .execute(&format!("UPDATE articles SET tenant_id = '{}' WHERE id = 103", tenant(2)))
        .await;
    assert_eq!(found_ids(&tickets, 1, "refunds password E-4012").await?, [104]);

    tickets.index().await?;
    assert_eq!(found_ids(&tickets, 1, "passcode").await?, [102, 104]);
    assert_eq!(found_ids(&tickets, 2, "owner1x").await?, [103]);
    Ok(())
}

async fn looks_past_any_number_of_stale_rows(backend: &Backend) -> Result<()> {
    let tickets = desk::open(backend).await?;
    add_articles(backend, (2000..2500).map(|id| (id, 1, "toner".into()))).await;
    tickets.index().await?;
    backend.execute("DELETE FROM articles WHERE id BETWEEN 2000 AND 2496").await;
    assert_eq!(found_ids(&tickets, 1, "toner").await?, [2497, 2498, 2499]);
    Ok(())
}

async fn goes_on_after_a_failure(backend: &Backend) -> Result<()> {
    let tickets = Ticket::prepare(desk::seed(backend).await?).embedder(Synonyms::default()).await?;
    add_articles(
        backend,
        (2000..2500).map(|id| (id, 1, "toner".into())).chain([(9000, 1, "unembeddable".into())]),
    )
    .await;
    assert_fails(tickets.index().await, ErrorKind::Server, "the embedder is down");
    assert_fails(hits(&tickets, 1, "toner").await, ErrorKind::Config, "call `index()`");

    backend.execute("UPDATE articles SET body = 'zebra' WHERE id = 9000").await;
    let rest = tickets.index().await?[0].indexed;
    assert!((1..100).contains(&rest), "{rest}");
    assert_eq!(found_ids(&tickets, 1, "zebra").await?[0], 9000);
    Ok(())
}

async fn two_at_once_index_each_row_once(backend: &Backend) -> Result<()> {
    let tickets = Ticket::prepare(desk::seed(backend).await?).embedder(Synonyms::default()).await?;
    tokio::try_join!(tickets.index(), tickets.index(), tickets.index())?;
    assert_eq!(backend.query("SELECT row_key FROM haversack_context_chunks").await.len(), 48);
    assert_eq!(found_ids(&tickets, 1, "E-4012").await?, [103]);
    Ok(())
}

/// SQLite keeps whatever it is given, whichever type a column declares.
mod loose_keys {
    use haversack::{Context, ErrorKind, Result};
    use haversack_sql::Database;
    use haversack_sql::contexts::{AgentContext, Trusted};
    use serde_json::json;

    use super::assert_fails;
    use crate::backend::Backend;

    test_on!([sqlite]: [text_in_a_blob_column_is_indexed_and_found, latin_1_is_an_error]);

    async fn notes(backend: &Backend, key_type: &str, rows: &str) -> Result<AgentContext> {
        let database = Database::connect(&backend.url).await?;
        backend
            .execute(&format!("CREATE TABLE notes (id {key_type} PRIMARY KEY, body TEXT)"))
            .await;
        backend.execute(&format!("INSERT INTO notes VALUES {rows}")).await;
        let statement = "CREATE AGENT CONTEXT a SEARCH notes AS n USING HYBRID(n.body) QUERY ARG q TOP 5 SHARED";
        AgentContext::prepare(&database, statement).await
    }

    async fn text_in_a_blob_column_is_indexed_and_found(backend: &Backend) -> Result<()> {
        let row = |n| format!("('abcdef00-0000-4000-8000-{n:012}', 'word{n}')");
        let notes =
            notes(backend, "BLOB", &(0..600).map(row).collect::<Vec<_>>().join(", ")).await?;
        assert_eq!(notes.index().await?[0].indexed, 600);
        let reading = notes.load(&Context::new(Trusted::new()), json!({ "q": "word599" })).await?;
        assert_eq!(reading.found().unwrap().hits("n")?[0].text, "word599");
        Ok(())
    }

    async fn latin_1_is_an_error(backend: &Backend) -> Result<()> {
        let notes = notes(backend, "TEXT", "(CAST(x'4dfc6c6c6572' AS TEXT), 'text')").await?;
        assert_fails(
            notes.index().await,
            ErrorKind::Config,
            "`notes`; its key must be valid UTF-8",
        );
        Ok(())
    }
}
