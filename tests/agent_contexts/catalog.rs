use haversack::{ErrorKind, Result};
use haversack_sql::Database;
use haversack_sql::contexts::{AgentContext, Catalog, Prepare};
use haversack_testkit::backend::Backend;

use super::desk::{self, STATEMENT, Ticket, assert_fails, found_ids};

const NAME: &str = "support.ticket_context";

haversack_testkit::test_on!([sqlite, postgres]: [keeps_versions_and_pins_one, refuses_changed_meaning, the_digest_is_of_the_meaning]);

fn version(number: u32, top: u32) -> String {
    STATEMENT
        .replace(NAME, &format!("{NAME} VERSION {number}"))
        .replace("TOP 3", &format!("TOP {top}"))
}

async fn keeps_versions_and_pins_one(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    let catalog = Catalog::open(&database).await?;
    assert_fails(catalog.latest(NAME).await, ErrorKind::NotFound, "register it first");
    catalog.register(version(10, 4)).await?;
    AgentContext::prepare(&database, version(2, 1)).await?.index().await?;
    assert_eq!(catalog.versions(NAME).await?, [2, 10]);
    assert_fails(catalog.pinned(NAME, 3).await, ErrorKind::NotFound, "it has [2, 10]");

    for (definition, top) in [(catalog.pinned(NAME, 2).await?, 1), (catalog.latest(NAME).await?, 4)]
    {
        let tickets = Prepare::<Ticket>::new(&database, definition).await?;
        assert_eq!(found_ids(&tickets, 1, "owner1x").await?.len(), top);
    }
    backend
        .execute(
            "UPDATE haversack_context_catalog SET statement = replace(statement, 'TOP 1', 'TOP 9')",
        )
        .await;
    assert_fails(catalog.pinned(NAME, 2).await, ErrorKind::Store, "was edited");
    Ok(())
}

async fn refuses_changed_meaning(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    let catalog = Catalog::open(&database).await?;
    let draft = STATEMENT.replace("TOP 3", "TOP 4");
    AgentContext::prepare(&database, &draft).await?;
    catalog.register(STATEMENT).await?;
    catalog
        .register(format!("-- reformatted\n{}", version(1, 3).to_lowercase().replace('\n', " ")))
        .await?;

    assert_fails(catalog.register(version(1, 4)).await, ErrorKind::Conflict, "write `VERSION 2`");
    assert_fails(
        AgentContext::prepare(&database, version(1, 4)).await,
        ErrorKind::Conflict,
        "write `VERSION 2`",
    );
    assert_fails(
        AgentContext::prepare(&database, draft).await,
        ErrorKind::Conflict,
        "write `VERSION 2`",
    );

    let (first, second) =
        tokio::join!(catalog.register(version(2, 5)), catalog.register(version(2, 6)));
    assert!(first.is_ok() != second.is_ok(), "{first:?} {second:?}");
    Ok(())
}

async fn the_digest_is_of_the_meaning(backend: &Backend) -> Result<()> {
    let database = desk::seed(backend).await?;
    let waiver = "WAIVE principal FOR kb";
    let digest = async |text: String| {
        let prepare = AgentContext::prepare(&database, text.replace(waiver, "")).mappings(waiver);
        prepare.await.map(|context| context.digest().to_owned())
    };
    // Catalogs in the field hold digests, so this value may never change.
    let released = "13ca1be93b5b71fd957d46e49f71ccba646d0826bc8fad188c54ccb01db8c2bd";
    assert_eq!(digest(STATEMENT.into()).await?, released);
    assert_eq!(digest(version(7, 3).replace('\n', " -- why\r\n")).await?, released);
    assert_ne!(digest(version(8, 4)).await?, released);
    assert_ne!(AgentContext::prepare(&database, STATEMENT).await?.digest(), released);
    Ok(())
}

#[tokio::test]
async fn the_digests_of_every_form_never_change() -> Result<()> {
    let backend = Backend::sqlite().await;
    let catalog = Catalog::open(Database::connect(&backend.url).await?).await?;
    for (statement, released) in [
        (
            "faq SEARCH faq AS hits USING HYBRID(faq.answer) QUERY ARG q TOP 1 SHARED",
            "283199d1e266602677d059c37013e65723ee44f7e59e9a951b56f1ec7362d495",
        ),
        (
            "qualified ROOT crm.users AS u LOOKUP u.id = SESSION id
             SEARCH help.faq AS s USING HYBRID(s.answer) QUERY ARG q
             FILTER s.plan = SESSION plan FILTER s.org = SESSION org TOP 2",
            "6a57e5e7cc70dbf4a08817e723a35d1eadff1aef72d259acc026934f648d154a",
        ),
        (
            r#"Quoted ROOT "Order ""Lines""" AS root LOOKUP root."Id" = SESSION currentLine
               OUTPUT SLOTS "a; b" AS root.größe, limit AS root.top"#,
            "a49514f252e22c0208e818e16c9953e41420aa26aa06539a0be48b28c125a243",
        ),
    ] {
        catalog.register(format!("CREATE AGENT CONTEXT {statement}")).await?;
        let stored = backend.query("DELETE FROM haversack_context_catalog RETURNING digest").await;
        assert_eq!(stored, [released], "{statement}");
    }
    Ok(())
}
