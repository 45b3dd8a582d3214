//! State keys.

use futures_util::future::try_join_all;
use haversack_wire::Result;

use super::fixture::{Fixture, user_of};
use crate::store::id::Owner;

pub(super) async fn reads_back_what_was_written(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    for owner in [Owner::App(&f.app), user_of(&session), Owner::Session(&session)] {
        assert_eq!(f.store.get_state(owner, "a").await?, None, "no owner inherits from another");
        for (key, value) in [("é", "1"), ("a", "2"), ("B", "3"), ("gone", "4"), ("a", "1.50")] {
            f.store.set_state(owner, key, Some(value)).await?;
        }
        f.store.set_state(owner, "gone", None).await?;
        f.store.set_state(owner, "never set", None).await?;
        assert_eq!(f.store.get_state(owner, "a").await?.as_deref(), Some("1.50"));
        let expected = [("B", "3"), ("a", "1.50"), ("é", "1")].map(|(k, v)| (k.into(), v.into()));
        assert_eq!(f.store.list_state(owner).await?, expected, "keys are sorted by their bytes");
    }
    Ok(())
}

pub(super) async fn swaps_atomically(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    for owner in [Owner::App(&f.app), user_of(&session), Owner::Session(&session)] {
        let swaps = [
            (Some("0"), "1", false),
            (None, "1", true),
            (None, "2", false),
            (Some("1.0"), "2", false),
            (Some("1"), "1", true),
            (Some("1"), "2", true),
        ];
        for (expected, new, succeeds) in swaps {
            let swapped = f.store.swap_state(owner, "key", expected, new).await?;
            assert_eq!(swapped, succeeds, "swapping {expected:?} for {new}");
        }

        // Each racer adds its own letters, so a lost update shows as a missing one.
        let racer = async |letter: char| -> Result<()> {
            let mut added = 0;
            while added < 5 {
                let old = f.store.get_state(owner, "race").await?;
                let new = format!("\"{}{letter}\"", old.as_deref().unwrap_or("").trim_matches('"'));
                added += u32::from(f.store.swap_state(owner, "race", old.as_deref(), &new).await?);
            }
            Ok(())
        };
        try_join_all(['a', 'b', 'c', 'd'].map(racer)).await?;
        let letters = f.store.get_state(owner, "race").await?.unwrap_or_default();
        assert_eq!(letters.trim_matches('"').len(), 20, "no swap is lost: {letters}");
    }
    Ok(())
}
