//! Reading a journal from a checkpoint, and a list in pages.

use haversack_wire::Result;

use super::fixture::{Fixture, HOUR};
use crate::store::id::Owner;
use crate::store::journal::{Commit, Journal, SessionInfo};

const END: usize = usize::MAX;

pub(super) async fn loads_from_a_checkpoint(fixture: &Fixture<'_>) -> Result<()> {
    let store = fixture.store;
    let id = fixture.session("ann", "s");
    let nothing = store.load_part(&id, END, END).await?;
    assert_eq!(nothing, Journal::default(), "a session may be yet to come");

    let line = |number: usize| match number {
        3 | 5 | 7 | 10 => format!(r#"{{"version":2,"checkpoint":{number},"state":{{}}}}"#),
        _ => number.to_string(),
    };
    let mut revision = 0;
    for lines in [0..2, 2..4, 4..9, 9..10, 10..12] {
        let entries = lines.map(line).collect();
        let commit = Commit { entries, lease: Some(HOUR), ..Commit::new(revision, "w") };
        revision = store.commit(&id, commit).await?;
    }
    let part = |lines: std::ops::Range<usize>| Journal {
        revision,
        first_line: lines.start,
        entries: lines.map(line).collect(),
        writer: Some("w".into()),
    };
    assert_eq!(store.load(&id).await?, part(0..12), "checkpoints are entries like any other");
    for (from, to, lines) in [
        (END, END, 10..12),
        (0, END, 0..12),
        (2, 3, 0..3),
        (3, 4, 3..4),
        (6, 9, 5..9),
        (9, 99, 7..12),
        (9, 0, 7..7),
    ] {
        assert_eq!(store.load_part(&id, from, to).await?, part(lines), "from {from} to {to}");
    }
    assert_eq!(store.begin_run(&id).await?.0, part(10..12), "a run begins at the last checkpoint");

    store.delete_session(&id).await?;
    store.commit(&id, Commit { entries: vec![line(0)], ..Commit::new(0, "w") }).await?;
    let anew = store.load_part(&id, END, END).await?;
    assert_eq!((anew.first_line, anew.entries), (0, vec![line(0)]), "checkpoints are deleted too");
    Ok(())
}

pub(super) async fn lists_in_pages(fixture: &Fixture<'_>) -> Result<()> {
    let store = fixture.store;
    let ids = ["a", "B", "a\0", "é", "a.b"];
    let sessions = ids.iter().flat_map(|id| ["ann", "Bob"].map(|user| fixture.session(user, id)));
    // Together, so that some have the same time.
    let write = async |id| store.set_state(Owner::Session(&id), "key", Some("1")).await;
    futures_util::future::try_join_all(sessions.map(write)).await?;

    for user in [None, Some("ann")] {
        let mut all = store.list_sessions(&fixture.app, user).await?;
        all.sort_by(SessionInfo::listed_order);
        let mut after = None;
        for expected in all.chunks(3).chain([&[][..]]) {
            let page = store.list_sessions_after(&fixture.app, user, after, 3).await?;
            assert_eq!(page, expected, "the newest first, then by user and id");
            after = expected.last();
        }
    }
    Ok(())
}
