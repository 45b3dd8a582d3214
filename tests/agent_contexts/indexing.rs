use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use haversack::{ErrorKind, Result};
use haversack_sql::contexts::{AgentContext, Trusted};
use haversack_testkit::backend::Backend;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::SqlitePoolOptions;

use super::desk::{self, Synonyms, Ticket, add_articles, assert_fails, found_ids, hits, tenant};

haversack_testkit::test_on!([sqlite, postgres]: [
    is_explicit_and_catches_up,
    never_serves_a_stale_row,
    looks_past_any_number_of_stale_rows,
    goes_on_after_a_failure,
    two_at_once_index_each_row_once,
    follows_one_row_as_it_is_written,
    finds_every_row_of_a_view_whose_id_repeats,
]);

async fn is_explicit_and_catches_up(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    let embedder = Synonyms::default();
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

async fn follows_one_row_as_it_is_written(backend: &Backend) -> Result<()> {
    let embedder = Synonyms::default();
    let tickets = Ticket::prepare(desk::seed(backend).await?).embedder(embedder.clone()).await?;
    tickets.index().await?;
    add_articles(backend, [(1, 1, "zebra1".into()), (2, 1, "zebra1".into())]).await;
    embedder.embedded.store(0, SeqCst);
    tickets.index_row("articles", 1).await?;
    tickets.index_row("ARTICLES", "01").await?;
    assert_eq!(embedder.embedded.load(SeqCst), 1, "an unchanged row is not embedded again");
    assert_eq!(found_ids(&tickets, 1, "zebra1").await?, [1]);

    let moved = format!("UPDATE articles SET tenant_id = '{}', body = 'yak1'", tenant(2));
    backend.execute(&format!("{moved} WHERE id = 1")).await;
    tickets.index_row("articles", 1).await?;
    assert_eq!(found_ids(&tickets, 2, "yak1").await?, [1]);

    backend.execute("DELETE FROM articles WHERE id < 3").await;
    tickets.index_row("articles", "1").await?;
    for table in ["chunks", "words", "vectors"] {
        let left = backend.query(&format!("SELECT 'row' FROM haversack_context_{table}")).await;
        assert_eq!(left.len(), 48, "{table}");
    }
    assert_fails(tickets.index_row("article", 1).await, ErrorKind::Config, "no SEARCH of a table");
    assert_fails(tickets.index_row("articles", (1, 2)).await, ErrorKind::Config, "is (id)");
    Ok(())
}

/// Counts the steps of SQLite's virtual machine, which no load changes.
#[tokio::test]
async fn the_work_for_one_row_does_not_grow_with_the_table() -> Result<()> {
    let mut work = Vec::new();
    for rows in [50, 5000] {
        let backend = Backend::sqlite().await;
        desk::seed(&backend).await?;
        add_articles(&backend, (2000..2000 + rows).map(|id| (id, 1, "toner".into()))).await;
        let pool = SqlitePoolOptions::new().max_connections(1).connect(&backend.url).await.unwrap();
        let tickets = Ticket::prepare(pool.clone()).embedder(Synonyms::default()).await?;
        tickets.index().await?;
        let steps = Arc::new(AtomicUsize::new(0));
        let counter = steps.clone();
        let count = move || counter.fetch_add(1, SeqCst) < usize::MAX;
        pool.acquire().await.unwrap().lock_handle().await.unwrap().set_progress_handler(1, count);

        for change in ["UPDATE articles SET body = 'zebra'", "DELETE FROM articles"] {
            backend.execute(&format!("{change} WHERE id = 2025")).await;
            tickets.index_row("articles", 2025).await?;
        }
        work.push(steps.load(SeqCst));
    }
    assert!(work[0] > 100 && work[1] < 2 * work[0], "{work:?}");
    Ok(())
}

mod counted {
    use super::the_rows_read_for_one_row_do_not_grow_with_the_table;

    haversack_testkit::test_on!([postgres]: [the_rows_read_for_one_row_do_not_grow_with_the_table]);
}

async fn the_rows_read_for_one_row_do_not_grow_with_the_table(backend: &Backend) -> Result<()> {
    desk::seed(backend).await?;
    add_articles(backend, (2000..5000).map(|id| (id, 1, "toner".into()))).await;
    let pool = PgPoolOptions::new().max_connections(1).connect(&backend.url).await.unwrap();
    let tickets = Ticket::prepare(pool.clone()).embedder(Synonyms::default()).await?;
    tickets.index().await?;
    let rows_read = async || {
        sqlx::raw_sql("SELECT pg_stat_force_next_flush()").execute(&pool).await.unwrap();
        let sum = "SELECT CAST(sum(pg_stat_get_tuples_returned(oid)) AS BIGINT) FROM pg_class
                   WHERE relnamespace = to_regnamespace(current_schema())";
        sqlx::query_scalar::<_, i64>(sum).fetch_one(&pool).await.unwrap()
    };
    let before = rows_read().await;
    for change in ["body = 'zebra'", "body = NULL"] {
        let update = format!("UPDATE articles SET {change} WHERE id = 2025");
        sqlx::raw_sql(sqlx::AssertSqlSafe(update)).execute(&pool).await.unwrap();
        tickets.index_row("articles", 2025).await?;
    }
    let read = rows_read().await - before;
    assert!((1..100).contains(&read), "{read}");
    Ok(())
}

async fn finds_every_row_of_a_view_whose_id_repeats(backend: &Backend) -> Result<()> {
    // Three rows to an id, so that a page ends among them.
    let rows: Vec<_> = (0..600).map(|n| format!("({}, 'a', 'word{n}', 'x')", n / 3)).collect();
    let script = format!(
        "CREATE TABLE raw (id INTEGER, org TEXT, body TEXT, tag TEXT);
         INSERT INTO raw VALUES {}, (0, 'a', 'word0', 'y'), (0, 'b', 'word0 of b', 'x');
         CREATE VIEW posts AS SELECT * FROM raw",
        rows.join(", ")
    );
    let statement = "CREATE AGENT CONTEXT posts BIND org FROM SESSION org
        SEARCH posts AS p USING HYBRID(p.body) QUERY ARG q TOP 100 OUTPUT SLOTS tag AS p.tag";
    let posts =
        AgentContext::prepare(desk::database_of(backend, &script).await?, statement).await?;
    let built = posts.index().await?.remove(0);
    assert_eq!([built.seen, built.total], [602, 602]);
    assert_eq!(posts.index().await?[0].indexed, 0);

    let session = Trusted::new().with("org", "a");
    for words in Vec::from_iter((1..600).map(|n| format!("word{n}"))).chunks(60) {
        let mut expected = words.to_vec();
        expected.sort();
        assert_eq!(desk::texts(&posts, &session, "p", &words.join(" ")).await?, expected);
    }
    assert_eq!(
        desk::texts(&posts, &session, "p", "word0").await?,
        ["word0"; 2],
        "one for each tag"
    );

    backend.execute("UPDATE raw SET body = 'zebra' WHERE body = 'word4'").await;
    posts.index_row("posts", (1, "a")).await?;
    let found = desk::texts(&posts, &session, "p", "word3 word4 word5 zebra").await?;
    assert_eq!(found, ["word3", "word5", "zebra"]);

    backend.execute("INSERT INTO raw VALUES (NULL, 'a', 'lost', 'x')").await;
    assert_fails(posts.index().await, ErrorKind::Config, "NULL in their key (id, org)");
    Ok(())
}

/// SQLite keeps whatever it is given, whichever type a column declares.
mod loose_keys {
    use haversack::{Context, ErrorKind, Result};
    use haversack_sql::Database;
    use haversack_sql::contexts::{AgentContext, Trusted};
    use serde_json::json;

    use super::assert_fails;
    use haversack_testkit::backend::Backend;

    haversack_testkit::test_on!([sqlite]: [text_in_a_blob_column_is_indexed_and_found, latin_1_is_an_error]);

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
