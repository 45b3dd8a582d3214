//! Reading a session in part, and watching it.

use std::time::Duration;

use futures_util::StreamExt as _;
use haversack_wire::Result;
use tokio::time::timeout;

use super::fixture::{Fixture, HOUR, append, user_of};
use crate::store::id::Owner;
use crate::store::journal::Commit;

pub(super) async fn loads_what_came_after(fixture: &Fixture<'_>) -> Result<()> {
    let store = fixture.store;
    let id = fixture.session("ann", "s");
    let after = async |revision, entries| {
        let journal = store.load_after(&id, revision, entries).await?;
        let first_line = journal.as_ref().map_or(entries, |journal| journal.first_line);
        assert_eq!(first_line, entries, "the entries that were left out are counted");
        Result::Ok(
            journal.map(|journal| (journal.revision, journal.entries.concat(), journal.writer)),
        )
    };
    assert_eq!(after(0, 0).await?, Some((0, "".into(), None)), "a session may be yet to come");
    let first = store.commit(&id, append(0, "w", &["1", "2"])).await?;
    assert_eq!(after(first, 2).await?, Some((first, "".into(), None)), "nothing came after");

    let second = store.commit(&id, append(first, "w", &["3", "4"])).await?;
    let last =
        store.commit(&id, Commit { lease: Some(HOUR), ..append(second, "w", &["5"]) }).await?;
    for (revision, read, rest) in
        [(0, 0, "12345"), (first, 2, "345"), (second, 4, "5"), (last, 5, "")]
    {
        let expected = Some((last, rest.into(), Some("w".into())));
        assert_eq!(after(revision, read).await?, expected, "the head, and what was not read");
    }

    store.delete_session(&id).await?;
    assert_eq!(after(first, 2).await?, None, "a deleted journal does not go on");
    store.commit(&id, append(0, "w", &["1", "2", "3"])).await?;
    assert_eq!(after(first, 2).await?, None, "nor does a new one of the same name");
    Ok(())
}

pub(super) async fn finds_keys_by_their_bytes(fixture: &Fixture<'_>) -> Result<()> {
    let store = fixture.store;
    let id = fixture.session("ann", "s");
    let owner = Owner::Session(&id);
    let keys =
        ["Temp:b", "temp:", "temp:B", "temp:a", "temp:a\0", "temp:a.b", "temp:b", "temp:é", "z"];
    for key in keys {
        store.set_state(owner, key, Some(key)).await?;
    }
    for (from, to, places) in
        [("temp:a", "temp:b", 3..6), ("temp:", "temp;", 1..8), ("z", "a", 0..0)]
    {
        let expected: Vec<_> = keys[places].iter().map(|&key| (key.into(), key.into())).collect();
        let listed = store.list_state_between(owner, from, to).await?;
        assert_eq!(listed, expected, "the keys from {from:?} to {to:?}");
    }

    let other = fixture.session("bob", "t");
    store.commit(&other, append(0, "w", &["1"])).await?;
    store.set_state(Owner::Session(&other), "temp:b", Some("1")).await?;
    store.set_state(user_of(&other), "temp:a", Some("1")).await?;
    let elsewhere = fixture.session_in("2", "ann", "s");
    store.set_state(Owner::Session(&elsewhere), "temp:a", Some("1")).await?;
    for (to, expected) in [("temp:b", vec![id.clone()]), ("temp:c", vec![id.clone(), other])] {
        let mut found = store.list_sessions_with_keys(id.app(), "temp:a", to).await?;
        found.sort();
        assert_eq!(found, expected, "each of the app's sessions with a key up to {to:?}, once");
    }
    Ok(())
}

pub(super) async fn wakes_its_watchers(fixture: &Fixture<'_>) -> Result<()> {
    let store = fixture.store;
    let id = fixture.session("ann", "s");
    let Some(mut wakeups) = store.watch(&id).await? else { return Ok(()) };
    let mut assert_woken = async |when: &str| {
        let woken = timeout(Duration::from_secs(30), wakeups.next()).await;
        assert_eq!(woken, Ok(Some(())), "a watcher must be woken {when}");
        // So that a wake-up to spare does not pass for the next.
        for _ in 0..3 {
            if timeout(Duration::from_millis(150), wakeups.next()).await.is_err() {
                break;
            }
        }
    };
    assert_woken("once it listens").await;
    store.commit(&id, Commit { is_followed: true, ..append(0, "w", &["1"]) }).await?;
    assert_woken("by a commit that is followed").await;
    store.set_state(Owner::Session(&id), "temp:a", Some("1")).await?;
    assert_woken("by a `temp:` key").await;
    Ok(())
}
