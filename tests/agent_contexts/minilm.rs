//! With the real embedding model, which is downloaded on first use.

use haversack::Result;
use haversack::local::{DEFAULT_EMBEDDER, LocalEmbedder};
use haversack_testkit::backend::Backend;

use super::desk::{self, Ticket, add_articles, found_ids};

const ARTICLES: [&str; 8] = [
    "Reimbursements reach your bank account within five business days of a cancelled purchase.",
    "Forgotten credentials are recovered through a link on the login page.",
    "Parcels leave our warehouse every morning, and couriers deliver them by noon.",
    "Error E-7731: the device stopped. Restart the spooler.",
    "Error E-7713: the device stopped. Replace the fuser.",
    "Error E-3177: the device stopped. Clean the rollers.",
    "What an error code means: every error has a code, which is shown on the display.",
    "Dark mode can be switched on under appearance settings.",
];

haversack_testkit::test_on!(@module sqlite [ignore = "downloads MiniLM"] ([finds_a_paraphrase_and_an_error_code]));
haversack_testkit::test_on!([postgres]: [finds_a_paraphrase_and_an_error_code]);

async fn finds_a_paraphrase_and_an_error_code(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    backend.execute("DELETE FROM articles WHERE id < 200").await;
    add_articles(backend, (1..).zip(ARTICLES).map(|(id, body)| (id, 1, body.into()))).await;
    let hybrid = Ticket::prepare(&database).embedder(LocalEmbedder::new(DEFAULT_EMBEDDER)).await?;
    let keyword = Ticket::prepare(&database).await?;
    hybrid.index().await?;
    keyword.index().await?;

    for (paraphrase, id) in
        [("When do I get my money back?", 1), ("I can't remember my password", 2)]
    {
        assert_eq!(found_ids(&keyword, 1, paraphrase).await?, [0; 0], "it shares no word");
        assert_eq!(found_ids(&hybrid, 1, paraphrase).await?[0], id, "{paraphrase}");
    }
    for (code, id) in [("E-7731", 4), ("E-7713", 5), ("I get error E-3177", 6)] {
        assert_eq!(found_ids(&hybrid, 1, code).await?[0], id, "{code}");
    }
    Ok(())
}
