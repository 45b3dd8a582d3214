//! The conformance suite, and what `Sessions` does with any store.

use std::time::{Duration, UNIX_EPOCH};

use haversack::store::{Commit, Memory, MemoryQuery, Owner, conformance};
use haversack::{Context, ErrorKind, Result, SessionId, Sessions};
use haversack_testkit::backend::Backend;
use serde_json::{Value, json};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    conforms,
    exports_and_deletes_a_user,
    an_export_of_format_1_has_this_shape,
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
        let owner = Owner::Session(id);
        sessions.store().save_artifact(owner, "a.txt", "text/plain", text.into()).await?;
    }
    Ok(())
}

async fn exports_and_deletes_a_user(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let ann = SessionId::new("app", "ann", "s");
    let bob = SessionId::new("app", "bob", "s");
    fill(&sessions, &ann).await?;
    fill(&sessions, &bob).await?;
    let store = sessions.store();
    let user = Owner::User { app: "app", user: "ann" };
    store.set_state(user, "name", Some(r#""Ann""#)).await?;
    store.save_artifact(user, "face", "image/png", vec![0, 255].into()).await?;
    store.add_memories("app", "ann", vec![Memory::new("likes tea")]).await?;

    let export = sessions.export_user("app", "ann").await?;
    assert_eq!(export["version"], 1);
    assert_eq!(export["state"], json!({ "name": "Ann" }));
    assert_eq!(export["memories"][0]["text"], "likes tea");
    assert_eq!(export["artifacts"][0]["base64"], "AP8=");
    let session = sessions.export(&ann).await?;
    assert_eq!(export["sessions"], json!([session]));
    assert_eq!(session["journal"], json!([entry()]));
    assert_eq!(session["state"], json!({ "step": 2 }));
    assert_eq!(session["artifacts"][1]["base64"], "dHdv");

    sessions.delete_user("app", "ann").await?;
    let nothing = json!({ "version": 1, "app": "app", "user": "ann",
        "state": {}, "memories": [], "artifacts": [], "sessions": [] });
    assert_eq!(sessions.export_user("app", "ann").await?, nothing);
    assert_eq!(sessions.export(&ann).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(sessions.export(&bob).await?["journal"], session["journal"]);
    Ok(())
}

/// Programs read exports, so a key may be added to this, and none renamed or removed.
async fn an_export_of_format_1_has_this_shape(backend: &Backend) -> Result<()> {
    let sessions = backend.open().await;
    let id = SessionId::new("app", "ann", "s");
    fill(&sessions, &id).await?;
    let ctx = Context::new(()).with_session_id(&sessions, &id);
    ctx.state().set("user:name", "Ann").await?;
    ctx.artifacts().save("user:face", "image/png", vec![0, 255]).await?;
    let memory = Memory::stored("m1", "likes tea", UNIX_EPOCH + Duration::from_millis(1234));
    sessions.store().add_memories("app", "ann", vec![memory]).await?;

    let export = sessions.export_user("app", "ann").await?;
    let time = |artifact: &str| export.pointer(artifact).unwrap()["created_ms"].as_u64().unwrap();
    let expected = json!({
        "version": 1, "app": "app", "user": "ann",
        "state": { "name": "Ann" },
        "memories": [{ "id": "m1", "text": "likes tea", "created_ms": 1234 }],
        "artifacts": [{ "name": "face", "version": 1, "mime_type": "image/png",
            "created_ms": time("/artifacts/0"), "base64": "AP8=" }],
        "sessions": [{
            "version": 1, "app": "app", "user": "ann", "id": "s",
            "revision": sessions.store().load(&id).await?.revision,
            "journal": [entry()],
            "state": { "step": 2 },
            "artifacts": [
                { "name": "a.txt", "version": 1, "mime_type": "text/plain",
                    "created_ms": time("/sessions/0/artifacts/0"), "base64": "b25l" },
                { "name": "a.txt", "version": 2, "mime_type": "text/plain",
                    "created_ms": time("/sessions/0/artifacts/1"), "base64": "dHdv" },
            ],
        }],
    });
    assert_eq!(export, expected);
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

    let saved = json!(fork);
    assert_eq!(saved, json!({ "app": "app", "user": "ann", "id": "t" }));
    let ctx = Context::new(()).with_session_id(&sessions, &serde_json::from_value(saved).unwrap());
    assert_eq!((ctx.session(), ctx.state().get("step").await?), (&fork, Some(2)));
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
