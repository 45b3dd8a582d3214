//! Commits, revisions and leases.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use haversack_wire::{ErrorKind::Conflict, Result};

use super::fixture::{Fixture, HOUR, append, assert_refused, user_of};
use crate::store::id::Owner;
use crate::store::journal::{Commit, Journal};

fn leasing(commit: Commit, lease: Duration) -> Commit {
    Commit { lease: Some(lease), ..commit }
}

pub(super) async fn appends_in_order(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    assert_eq!(f.store.load(&session).await?, Journal::default(), "a missing session is empty");

    let unusual = r#"{ "b":1.50,  "a":1e3, "a":"\u00e9" }"#;
    let first = f.store.commit(&session, append(0, "w", &[unusual, "2"])).await?;
    let mut commit = Commit::new(first, "w");
    let writes = [("kept", Some("1")), ("gone", Some("2")), ("gone", None), ("kept", Some("3"))];
    commit.state = writes.map(|(key, value)| (key.into(), value.map(Into::into))).into();
    assert_eq!(f.store.commit(&session, commit).await?, first, "only entries raise the revision");
    let state = f.store.list_state(Owner::Session(&session)).await?;
    assert_eq!(state, [("kept".into(), "3".into())], "a commit writes state in order");

    let many: Vec<_> = (0..1000).map(|n| n.to_string()).collect();
    let commit = Commit { entries: many.clone(), ..Commit::new(first, "another") };
    assert_eq!(f.store.commit(&session, commit).await?, first + 1, "a commit is one revision");
    let journal = f.store.load(&session).await?;
    assert_eq!((journal.revision, journal.writer), (first + 1, None));
    let expected = [vec![unusual.into(), "2".into()], many].concat();
    assert_eq!(journal.entries, expected, "entries come back in order, byte for byte");
    Ok(())
}

pub(super) async fn refuses_a_stale_writer(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let ahead = f.store.commit(&session, append(3, "w", &["0"])).await;
    assert_refused(ahead, Conflict, "a commit at revision 3 to a missing session");
    let before_deletion = f.store.commit(&session, append(0, "w", &["1"])).await?;
    f.store.delete_session(&session).await?;
    let first = f.store.commit(&session, append(0, "w", &["1"])).await?;
    let before = f.store.load(&session).await?;
    for revision in [0, before_deletion, first + 1, u64::MAX] {
        let mut commit = leasing(append(revision, "w", &["2"]), HOUR);
        commit.state.push(("key".into(), Some("1".into())));
        assert_refused(f.store.commit(&session, commit).await, Conflict, "another revision");
    }
    assert_eq!(f.store.load(&session).await?, before, "a refused commit changes nothing");
    let state = f.store.list_state(Owner::Session(&session)).await?;
    assert_eq!(state, [], "a refused commit writes no state");
    Ok(())
}

pub(super) async fn refuses_a_first_writer_after_a_deletion(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let held = f.store.commit(&session, leasing(Commit::new(0, "w"), HOUR)).await?;
    f.store.commit(&session, Commit::new(held, "w")).await?;
    assert_eq!(f.store.load(&session).await?.revision, held, "a revision needs no entries");
    f.store.commit(&session, leasing(Commit::new(held, "w"), HOUR)).await?;
    f.store.delete_user(&f.app, "ann").await?;
    for commit in [leasing(Commit::new(held, "w"), HOUR), append(held, "w", &["1"])] {
        assert_refused(f.store.commit(&session, commit).await, Conflict, "a deleted lease");
    }
    assert_eq!(f.store.load(&session).await?, Journal::default(), "the session stays deleted");
    Ok(())
}

pub(super) async fn lets_one_of_many_racers_win(f: &Fixture<'_>) -> Result<()> {
    let writers = ["1", "2", "3", "4", "5", "6"];
    let appended = f.session("ann", "appended");
    let leased = f.session("ann", "leased");
    let winner = |results: Vec<Result<u64>>| {
        let (won, lost): (Vec<_>, Vec<_>) =
            writers.into_iter().zip(results).partition(|(_, result)| result.is_ok());
        lost.into_iter().for_each(|(_, result)| assert_refused(result, Conflict, "a loser"));
        assert_eq!(won.len(), 1, "exactly one of several commits at once succeeds");
        won[0].0
    };
    let mut winners = Vec::new();
    for _ in 0..5 {
        let revision = f.store.load(&appended).await?.revision;
        let commits = writers.map(|w| f.store.commit(&appended, append(revision, w, &[w])));
        winners.push(winner(join_all(commits).await));

        let seen = f.store.load(&leased).await?.revision;
        let leases = writers.map(|w| f.store.commit(&leased, leasing(Commit::new(seen, w), HOUR)));
        let holder = winner(join_all(leases).await);
        let held = f.store.load(&leased).await?.revision;
        f.store.commit(&leased, Commit::new(held, holder)).await?;
    }
    assert_eq!(f.store.load(&appended).await?.entries, winners);
    Ok(())
}

pub(super) async fn keeps_others_out_during_a_lease(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let held = f.store.commit(&session, leasing(Commit::new(0, "a"), HOUR)).await?;
    assert_eq!(f.store.load(&session).await?.writer.as_deref(), Some("a"));
    for commit in
        [append(held, "b", &["1"]), Commit::new(held, "b"), leasing(Commit::new(held, "b"), HOUR)]
    {
        assert_refused(f.store.commit(&session, commit).await, Conflict, "a second writer");
    }
    let first = f.store.commit(&session, leasing(append(held, "a", &["1"]), Duration::MAX)).await?;
    assert_eq!(f.store.load(&session).await?.writer.as_deref(), Some("a"), "a lease is renewed");
    f.store.commit(&session, Commit::new(first, "a")).await?;
    assert_eq!(f.store.load(&session).await?.writer, None, "no lease releases the session");
    assert_eq!(f.store.commit(&session, append(first, "b", &["2"])).await?, first + 1);
    Ok(())
}

pub(super) async fn lets_a_lease_run_out(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let brief = Duration::from_millis(20);
    let first = f.store.commit(&session, leasing(append(0, "dead", &["1"]), brief)).await?;
    let started = SystemTime::now();
    while f.store.load(&session).await?.writer.is_some() {
        assert!(started.elapsed().unwrap_or_default().as_secs() < 30, "a lease runs out");
        tokio::time::sleep(brief).await;
    }
    f.store.commit(&session, leasing(Commit::new(first, "next"), HOUR)).await?;
    let late = f.store.commit(&session, append(first, "dead", &["2"])).await;
    assert_refused(late, Conflict, "a writer whose lease another has taken");
    Ok(())
}

pub(super) async fn lists_sessions_with_content(f: &Fixture<'_>) -> Result<()> {
    let [artifact, entries, lease, state] =
        ["artifact", "entries", "lease", "state"].map(|id| f.session("ann", id));
    if f.keeps_artifacts {
        f.store.save_artifact(Owner::Session(&artifact), "a", "text/plain", "a".into()).await?;
    } else {
        f.store.set_state(Owner::Session(&artifact), "key", Some("1")).await?;
    }
    let first = f.store.commit(&entries, append(0, "w", &["1"])).await?;
    f.store.set_state(Owner::Session(&entries), "key", Some("1")).await?;
    f.store.commit(&lease, leasing(Commit::new(0, "w"), HOUR)).await?;
    f.store.set_state(Owner::Session(&state), "key", Some("1")).await?;
    f.store.set_state(user_of(&state), "key", Some("1")).await?;
    f.store.commit(&f.session("bob", "s"), append(0, "w", &["1"])).await?;
    f.store.commit(&f.session_in("-other", "ann", "s"), append(0, "w", &["1"])).await?;

    let mut listed = f.store.list_sessions(&f.app, Some("ann")).await?;
    listed.sort_by(|a, b| a.id.cmp(&b.id));
    let found: Vec<_> = listed.iter().map(|info| (&info.id, info.revision)).collect();
    assert_eq!(found, [(&artifact, 0), (&entries, first), (&state, 0)], "a lease is not content");
    let recent = SystemTime::now() - HOUR..SystemTime::now() + HOUR;
    assert!(listed.iter().all(|info| recent.contains(&info.updated)), "`updated` is recent");
    assert_eq!(f.store.list_sessions(&f.app, None).await?.len(), 4, "no user lists the app's");
    Ok(())
}
