//! The conformance suite, and what `Sessions` does with any store.

use std::time::Duration;

use haversack::store::{Commit, Memory, MemoryQuery, StateScope, conformance};
use haversack::{ErrorKind, Result, SessionId, Sessions};
use serde_json::{Value, json};

use crate::backend::Backend;

test_on!([memory, sqlite, postgres]: [
    conforms,
    exports_and_deletes_a_user,
    forks_a_session,
    lists_the_newest_first,
    finds_words_in_their_other_forms,
]);

async fn conforms(backend: &Backend) -> Result<()> {
    conformance::check(backend.open().await.store()).await?;
    if !backend.url.is_empty() {
        assert_eq!(backend.tables_with_rows().await, [""; 0], "deleting leaves no row behind");
    }
    Ok(())
}

fn entry() -> Value {
    json!({ "version": 1, "entry": { "started": { "call_id": "c1" } } })
}

async fn fill(sessions: &Sessions, id: &SessionId) -> Result<()> {
    let mut commit = Commit::new(0, "writer");
    commit.entries.push(entry().to_string());
    commit.state.push(("step".into(), Some("2".into())));
    sessions.store().commit(id, commit).await?;
    for text in ["one", "two"] {
        let scope = StateScope::Session(id);
        sessions.store().save_artifact(scope, "a.txt", "text/plain", text.into()).await?;
    }
    Ok(())
}

async fn exports_and_deletes_a_user(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let (ann, bob) = (SessionId::new("app", "ann", "s"), SessionId::new("app", "bob", "s"));
    fill(&sessions, &ann).await?;
    fill(&sessions, &bob).await?;
    let (store, user) = (sessions.store(), StateScope::User { app: "app", user: "ann" });
    store.set_state(user, "name", Some(r#""Ann""#)).await?;
    store.save_artifact(user, "face", "image/png", vec![0, 255].into()).await?;
    store.add_memories("app", "ann", vec![Memory::new("likes tea")]).await?;

    let export = sessions.export_user("app", "ann").await?;
    assert_eq!(export["format"], 1);
    assert_eq!(export["state"], json!({ "name": "Ann" }));
    assert_eq!(export["memories"][0]["text"], "likes tea");
    assert_eq!(export["artifacts"][0]["base64"], "AP8=");
    let session = sessions.export(&ann).await?;
    assert_eq!(export["sessions"], json!([session]));
    assert_eq!(session["journal"], json!([entry()]));
    assert_eq!(session["state"], json!({ "step": 2 }));
    assert_eq!(session["artifacts"][1]["base64"], "dHdv");

    sessions.delete_user("app", "ann").await?;
    let nothing = json!({ "format": 1, "app": "app", "user": "ann",
        "state": {}, "memories": [], "artifacts": [], "sessions": [] });
    assert_eq!(sessions.export_user("app", "ann").await?, nothing);
    assert_eq!(sessions.export(&ann).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(sessions.export(&bob).await?["journal"], session["journal"]);
    Ok(())
}

async fn forks_a_session(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let original = SessionId::new("app", "ann", "s");
    assert_eq!(sessions.fork(&original, "t").await.unwrap_err().kind(), ErrorKind::NotFound);
    fill(&sessions, &original).await?;
    let fork = sessions.fork(&original, "t").await?;
    assert_eq!(sessions.fork(&original, "t").await.unwrap_err().kind(), ErrorKind::Conflict);

    let mut lease = Commit::new(sessions.store().load(&original).await?.revision, "busy");
    lease.lease = Some(Duration::from_secs(600));
    sessions.store().commit(&original, lease).await?;
    assert_eq!(sessions.fork(&original, "u").await.unwrap_err().kind(), ErrorKind::Conflict);

    sessions.delete(&original).await?;
    let export = sessions.export(&fork).await?;
    assert_eq!(export["journal"], json!([entry()]));
    assert_eq!(export["state"], json!({ "step": 2 }));
    assert_eq!(export["artifacts"][1]["version"], 2);
    Ok(())
}

async fn lists_the_newest_first(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    for (user, id) in [("ann", "b"), ("bob", "d"), ("ann", "a"), ("ann", "c")] {
        fill(&sessions, &SessionId::new("app", user, id)).await?;
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let listed = sessions.list("app", "ann").await?;
    assert_eq!(listed.iter().map(|info| info.id.id()).collect::<String>(), "cab");
    let listed = sessions.list_all("app").await?;
    assert_eq!(listed.iter().map(|info| info.id.id()).collect::<String>(), "cadb");
    Ok(())
}

async fn finds_words_in_their_other_forms(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let cases = [
        ("She likes running", "who liked to run?"),
        ("Has two allergies", "what is the allergy"),
        ("Meets at the Café", "CAFE"),
        ("Живёт в Москве", "москве"),
        ("他住在北京市", "北京"),
        ("Mascot: 🦀", "🦀"),
        ("before\0after", "after"),
    ];
    let memories = cases.map(|(text, _)| Memory::new(text));
    sessions.store().add_memories("app", "ann", memories.into()).await?;
    for (text, query) in cases {
        let query = MemoryQuery::new(query, 5);
        let found = sessions.store().search_memories("app", "ann", &query).await?.by_keyword;
        assert_eq!(found.iter().map(|memory| &memory.text).collect::<Vec<_>>(), [text]);
    }
    Ok(())
}
