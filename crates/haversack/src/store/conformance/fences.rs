//! Fences, and the values that a commit expects. Only for a store that has fences.

use haversack_wire::{ErrorKind, Result};

use super::fixture::{Fixture, append, assert_refused, user_of};
use crate::store::contract::{Fenced, Store};
use crate::store::id::{Owner, SessionId};
use crate::store::journal::{Commit, Journal};
use crate::store::memory::Memory;

/// The result of each kind of write that adds something.
async fn writes(fixture: &Fixture<'_>, store: &dyn Store, id: &SessionId) -> Vec<Result<()>> {
    let commit =
        async { store.commit(id, append(store.load(id).await?.revision, "w", &["1"])).await };
    let mut results = vec![commit.await.map(drop)];
    for owner in [Owner::Session(id), user_of(id)] {
        results.push(store.set_state(owner, "set", Some("1")).await);
        results.push(store.swap_state(owner, "swapped", None, "1").await.map(drop));
        if fixture.keeps_artifacts {
            results.push(store.save_artifact(owner, "a", "text/plain", "a".into()).await.map(drop));
        }
    }
    if fixture.keeps_memories {
        results
            .push(store.add_memories(id.app(), id.user(), vec![Memory::new("m")]).await.map(drop));
    }
    results
}

async fn begin(fixture: &Fixture<'_>, id: &SessionId) -> Result<Fenced> {
    let (journal, fenced) = fixture.store.begin_run(id).await?;
    assert_eq!(journal, fixture.store.load(id).await?, "a run begins with the session's journal");
    Ok(fenced.expect("a store with fences gives one to each run"))
}

pub(super) async fn stops_writers_from_before_a_deletion(fixture: &Fixture<'_>) -> Result<()> {
    let store = fixture.store;
    let bystander = fixture.session("bob", "s");
    let unconcerned = begin(fixture, &bystander).await?;
    for name in ["session", "user"] {
        let id = fixture.session("ann", name);
        let before = [begin(fixture, &id).await?, store.fence(&id).await?.expect("a fence")];
        assert_eq!(store.load(&id).await?, Journal::default(), "a fence makes no journal");
        let listed = store.list_sessions(id.app(), Some("ann")).await?;
        assert!(listed.iter().all(|info| info.id != id), "a fence alone is no session");

        match name {
            "session" => store.delete_session(&id).await?,
            _ => store.delete_user(id.app(), "ann").await?,
        }
        let after = begin(fixture, &id).await?;
        for fenced in before {
            for result in writes(fixture, &*fenced, &id).await {
                assert_refused(result, ErrorKind::Conflict, "a write from before a deletion");
            }
        }
        writes(fixture, &*after, &id).await.into_iter().collect::<Result<()>>()?;
    }
    writes(fixture, &*unconcerned, &bystander).await.into_iter().collect()
}

pub(super) async fn refuses_state_that_is_not_as_expected(fixture: &Fixture<'_>) -> Result<()> {
    let id = fixture.session("ann", "s");
    let store = begin(fixture, &id).await?;
    let owner = Owner::Session(&id);
    let expecting = |key: &str, value: Option<&str>| Commit {
        state: vec![(key.into(), Some("2".into()))],
        expected: vec![(key.into(), value.map(Into::into))],
        ..append(0, "w", &["1"])
    };
    store.set_state(owner, "n\0", Some("1\0")).await?;
    for (key, value) in [("n\0", None), ("n\0", Some("0")), ("absent", Some("1\0"))] {
        let result = store.commit(&id, expecting(key, value)).await;
        assert_refused(result, ErrorKind::Conflict, "a commit that expects another value");
    }
    assert_eq!(store.load(&id).await?, Journal::default(), "a refused commit changes nothing");

    let revision = store.commit(&id, expecting("n\0", Some("1\0"))).await?;
    store.commit(&id, Commit { revision, ..expecting("absent", None) }).await?;
    let written = [("absent".into(), "2".into()), ("n\0".into(), "2".into())];
    assert_eq!(
        store.list_state(owner).await?,
        written,
        "a commit that is admitted writes its state"
    );
    Ok(())
}
