//! Hybrid memory with a real embedder in process. Run it with `--release --features local`.

use haversack::local::LocalEmbedder;
use haversack::{Context, Result};
use haversack_testkit::backend::Backend;

/// A memory, a question that shares no telling word with it, and one that names something in it.
const CASES: [[&str; 3]; 12] = [
    ["The user has a beagle called Pixel.", "What kind of dog do I own?", "Who is Pixel?"],
    ["The user is allergic to peanuts.", "Which foods are dangerous for me?", "peanuts"],
    ["The user lives in Trondheim, Norway.", "What is my home town?", "Trondheim weather"],
    ["The user works as a nurse on night shifts.", "What is my job?", "night shifts"],
    ["The user drives a 2014 Skoda Octavia.", "Which car is mine?", "Octavia"],
    ["The user plays the cello in an orchestra.", "my musical instrument", "cello strings"],
    ["The user was born on 3 March 1988.", "When is my birthday?", "1988"],
    ["The user is learning Japanese.", "Which language do I study?", "Japanese"],
    ["Order 88-4711 arrived with a cracked lid.", "the damaged delivery", "88-4711"],
    ["Order 88-4712 was refunded in full.", "Did I get my money back?", "88-4712"],
    ["The user runs a marathon every spring.", "What sport do I do?", "marathon"],
    ["The user takes espresso without sugar.", "How do I like my coffee?", "espresso"],
];

/// For how many questions of one column the right memory is among the first `limit`.
async fn hits(ctx: &Context, column: usize, limit: usize) -> Result<usize> {
    let mut hits = 0;
    for case in CASES {
        let found = ctx.memory().search(case[column], limit).await?;
        hits += usize::from(found.iter().any(|memory| memory.text == case[0]));
    }
    Ok(hits)
}

async fn finds_by_meaning(backend: Backend) -> Result<()> {
    let sessions = backend.open().await;
    let plain = Context::new(()).with_session(&sessions, "app", "ann", "s");
    let hybrid =
        plain.with_session(sessions.with_embedder(LocalEmbedder::default()), "app", "ann", "s");
    hybrid.memory().add_all(CASES.map(|case| case[0])).await?;

    assert_eq!((hits(&plain, 1, 3).await?, hits(&plain, 2, 1).await?), (0, 12));
    let first = hits(&hybrid, 1, 1).await?;
    let in_three = hits(&hybrid, 1, 3).await?;
    println!("by meaning: {first} first and {in_three} among the first three, of 12");
    assert!(first >= 10 && in_three == 12);
    assert_eq!(hits(&hybrid, 2, 1).await?, 12, "vectors must not cost an exact match its place");

    // The two differ only past all that the model reads at once.
    let start =
        "The meeting went through the quarter's figures, and agreed on next steps. ".repeat(20);
    let ends = ["We talked of roses, tulips and lilies.", "We talked of cod, herring and salmon."];
    hybrid.memory().forget_all().await?;
    hybrid.memory().add_all(ends.map(|end| format!("{start}{end}"))).await?;
    for (query, end) in ["Which flowers?", "Which fish?"].into_iter().zip(ends) {
        assert!(hybrid.memory().search(query, 1).await?[0].text.ends_with(end), "{query}");
    }
    backend.remove().await;
    Ok(())
}

#[tokio::test]
#[ignore = "downloads all-MiniLM-L6-v2"]
async fn in_memory_and_on_sqlite() -> Result<()> {
    finds_by_meaning(Backend::memory().await).await?;
    finds_by_meaning(Backend::sqlite().await).await
}

#[tokio::test]
#[ignore = "downloads all-MiniLM-L6-v2, and needs HAVERSACK_TEST_POSTGRES"]
async fn on_postgres() -> Result<()> {
    finds_by_meaning(Backend::postgres().await).await
}
