//! Names: any text is one, and no two reach the same data.

use haversack_wire::ErrorKind::{LimitExceeded, Unsupported};
use haversack_wire::Result;

use super::fixture::{Fixture, append, assert_refused, texts, user_of};
use crate::store::id::{Owner, SessionId};
use crate::store::journal::Commit;
use crate::store::memory::{Embedding, Memory, MemoryQuery};

const AWKWARD: [&str; 22] = [
    "",
    "a",
    "A",
    "a ",
    "a\0",
    "a\0b",
    "a\u{1}0",
    "a\u{1}",
    "a/b",
    "a/../a",
    "../x",
    "/",
    "%",
    "_",
    "é",
    "e\u{301}",
    "🦀👩‍👩‍👧",
    "'; DROP TABLE x; --",
    "\"q\"",
    "\\u0000\\",
    "{prefix}$1",
    "\r\n\u{feff}",
];

pub(super) async fn keeps_any_text_unchanged(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let app = session.app();
    let user = session.user();
    let owner = Owner::Session(&session);
    let json = AWKWARD.map(|text| serde_json::Value::from(text).to_string());
    let commit = Commit { entries: json.to_vec(), ..Commit::new(0, "w") };
    f.store.commit(&session, commit).await?;
    assert_eq!(f.store.load(&session).await?.entries, json);
    if f.keeps_memories {
        f.store.add_memories(app, user, AWKWARD.map(Memory::new).into()).await?;
        assert_eq!(texts(&f.store.list_memories(app, user).await?), AWKWARD);
    }

    for (name, value) in AWKWARD.into_iter().zip(&json) {
        assert!(f.store.swap_state(owner, name, None, value).await?, "{name:?} is a new key");
        if f.keeps_artifacts {
            let version = f.store.save_artifact(owner, name, name, name.into()).await?;
            assert_eq!(version, 1, "{name:?} is a new artifact");
        }
    }
    for (name, value) in AWKWARD.into_iter().zip(&json) {
        assert_eq!(f.store.get_state(owner, name).await?.as_ref(), Some(value));
        if f.keeps_artifacts {
            let loaded = f.store.load_artifact(owner, name, None).await?;
            let loaded = loaded.map(|it| (it.info.name, it.info.mime_type, it.bytes));
            assert_eq!(loaded, Some((name.into(), name.into(), name.into())));
        }
    }
    let mut sorted = AWKWARD;
    sorted.sort_unstable();
    let keys: Vec<_> = f.store.list_state(owner).await?.into_iter().map(|(key, _)| key).collect();
    assert_eq!(keys, sorted);
    Ok(())
}

/// Writes one of everything that a session and its user can own, each marked with the owner.
async fn fill(f: &Fixture<'_>, session: &SessionId) -> Result<()> {
    let [own, users] = marks(session);
    let mut commit = append(0, "w", &[&own]);
    commit.state.push(("key".into(), Some(own.clone())));
    f.store.commit(session, commit).await?;
    f.store.set_state(user_of(session), "key", Some(&users)).await?;
    if f.keeps_artifacts {
        f.store.save_artifact(Owner::Session(session), "name", "a/b", own.into()).await?;
        f.store.delete_artifact(user_of(session), "name").await?;
        f.store.save_artifact(user_of(session), "name", "a/b", users.clone().into()).await?;
    }
    if f.keeps_memories {
        let embedding = Some(Embedding::new("e", [1.0]));
        let memory = Memory { id: "same".into(), embedding, ..Memory::new(users) };
        f.store.add_memories(session.app(), session.user(), vec![memory]).await?;
    }
    Ok(())
}

/// JSON that names the session, and JSON that names its user.
fn marks(session: &SessionId) -> [String; 2] {
    let names = ["mark", session.app(), session.user(), session.id()];
    [&names[..], &names[..3]].map(|names| serde_json::Value::from(names).to_string())
}

/// Asserts that every way to read the session's and the user's data gives its own mark or nothing.
async fn expect(
    f: &Fixture<'_>,
    session: &SessionId,
    [has_own, has_users]: [bool; 2],
) -> Result<()> {
    let app = session.app();
    let user = session.user();
    let [own, users] = marks(session);
    let own = Vec::from_iter(has_own.then_some(own));
    let users = Vec::from_iter(has_users.then_some(users));
    assert_eq!(f.store.load(session).await?.entries, own, "the journal of {session}");
    let listed = f.store.list_sessions(app, Some(user)).await?;
    assert!(listed.iter().all(|info| info.id.user() == user), "only the user's are listed");
    assert_eq!(listed.iter().any(|info| info.id == *session), has_own, "{session} in the list");

    for (owner, mark) in [(Owner::Session(session), &own), (user_of(session), &users)] {
        assert_eq!(f.store.get_state(owner, "key").await?.as_ref(), mark.first(), "{owner:?}");
        assert_eq!(f.store.list_state(owner).await?.len(), mark.len(), "{owner:?}");
        if f.keeps_artifacts {
            let artifact = f.store.load_artifact(owner, "name", None).await?;
            let text = artifact.as_ref().and_then(|artifact| artifact.text());
            assert_eq!(text, mark.first().map(String::as_str), "{owner:?}");
            assert_eq!(f.store.list_artifacts(owner).await?.len(), mark.len(), "{owner:?}");
        }
    }
    if f.keeps_memories {
        let query = MemoryQuery {
            embedding: Some(Embedding::new("e", [1.0])),
            ..MemoryQuery::new("mark", 99)
        };
        let found = f.store.search_memories(app, user, &query).await?;
        for memories in [found.by_keyword, found.by_vector, f.store.list_memories(app, user).await?]
        {
            assert_eq!(texts(&memories), users, "the memories of the user of {session}");
        }
    }
    Ok(())
}

pub(super) async fn keeps_owners_apart(f: &Fixture<'_>) -> Result<()> {
    let mut sessions: Vec<_> = AWKWARD.iter().map(|name| f.session(name, name)).collect();
    // Names that would meet if their parts were joined.
    for separator in ["", "/", ":", "\0"] {
        sessions.push(f.session_in(&format!("x{separator}y"), "z", "s"));
        sessions.push(f.session_in("x", &format!("y{separator}z"), "s"));
        sessions.push(f.session_in("x", "y", &format!("z{separator}s")));
    }
    for session in &sessions {
        fill(f, session).await?;
    }
    for session in &sessions {
        expect(f, session, [true, true]).await?;
    }
    Ok(())
}

pub(super) async fn deletes_exactly_one_owner(f: &Fixture<'_>) -> Result<()> {
    // Empty names must not be taken for the wider owner.
    let first = f.session("", "");
    let second = f.session("", "second");
    let others = [f.session("bob", ""), f.session_in("-other", "", "")];
    for session in [&first, &second].into_iter().chain(&others) {
        fill(f, session).await?;
    }
    f.store.set_state(Owner::App(&f.app), "key", Some("1")).await?;
    expect_users(f, &["", "bob"]).await?;

    f.store.delete_session(&first).await?;
    f.store.delete_session(&first).await?;
    expect(f, &first, [false, true]).await?;
    expect(f, &second, [true, true]).await?;
    fill(f, &first).await?;
    expect(f, &first, [true, true]).await?;

    f.store.delete_user(&f.app, "").await?;
    expect(f, &first, [false, false]).await?;
    expect(f, &second, [false, false]).await?;
    if f.keeps_memories {
        assert!(!f.store.delete_memory(&f.app, "", "same").await?, "the memory went with its user");
        assert_eq!(f.store.delete_memories(&f.app, "").await?, 0);
    }
    for session in &others {
        expect(f, session, [true, true]).await?;
    }
    let shared = f.store.get_state(Owner::App(&f.app), "key").await?;
    assert_eq!(shared.as_deref(), Some("1"), "the app's state belongs to no user");
    expect_users(f, &["bob"]).await?;
    f.store.delete_session(&others[0]).await?;
    expect_users(f, &["bob"]).await
}

async fn expect_users(f: &Fixture<'_>, expected: &[&str]) -> Result<()> {
    match f.store.list_users(&f.app).await {
        Err(error) if error.kind() == Unsupported => {}
        listed => {
            let mut users = listed?;
            users.sort();
            assert_eq!(users, expected, "each user that has anything is listed once");
        }
    }
    Ok(())
}

pub(super) async fn refuses_overlong_names(f: &Fixture<'_>) -> Result<()> {
    let longest = |length| "\0".repeat(length);
    let session = f.session_in(&longest(255 - f.app.len()), &longest(255), &longest(255));
    let owner = Owner::Session(&session);
    fill(f, &session).await?;
    f.store.set_state(owner, &longest(512), Some("1")).await?;

    let name = longest(513);
    assert_refused(f.store.set_state(owner, &name, Some("1")).await, LimitExceeded, "a long key");
    assert_refused(f.store.swap_state(owner, &name, None, "1").await, LimitExceeded, "a long key");
    if f.keeps_artifacts {
        f.store.save_artifact(owner, &longest(512), "a/b", "a".into()).await?;
        let saved = f.store.save_artifact(owner, &name, "a/b", "a".into()).await;
        assert_refused(saved, LimitExceeded, "a long name");
    }
    let committed = f.store.commit(&f.session("ann", &longest(256)), append(0, "w", &["1"])).await;
    assert_refused(committed, LimitExceeded, "a long session id");
    if f.keeps_memories {
        let added = f.store.add_memories(&f.app, &longest(256), vec![Memory::new("a")]).await;
        assert_refused(added, LimitExceeded, "a long user id");
    }
    Ok(())
}
