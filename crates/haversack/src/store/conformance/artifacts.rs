//! Artifacts and their versions.

use bytes::Bytes;
use futures_util::future::try_join_all;
use haversack_wire::Result;

use super::fixture::{Fixture, user_of};
use crate::store::id::Owner;

pub(super) async fn keeps_every_version(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let binary: Bytes = (0..=255).cycle().take(300_000).collect();
    for owner in [user_of(&session), Owner::Session(&session)] {
        assert_eq!(f.store.load_artifact(owner, "a", None).await?, None);
        assert_eq!(f.store.save_artifact(owner, "a", "image/png", binary.clone()).await?, 1);
        assert_eq!(f.store.save_artifact(owner, "B", "text/csv", "b".into()).await?, 1);
        assert_eq!(f.store.save_artifact(owner, "a", "text/plain", Bytes::new()).await?, 2);

        let listed = f.store.list_artifacts(owner).await?;
        let lines: Vec<_> =
            listed.iter().map(|i| (&*i.name, i.version, &*i.mime_type, i.size)).collect();
        let expected =
            [("B", 1, "text/csv", 1), ("a", 1, "image/png", 300_000), ("a", 2, "text/plain", 0)];
        assert_eq!(lines, expected, "versions are sorted by the name's bytes, then by number");
        let loads = [(Some(1), &listed[1], &binary[..]), (None, &listed[2], &[])];
        for (version, info, bytes) in loads {
            let loaded = f.store.load_artifact(owner, "a", version).await?;
            let is_right = loaded.is_some_and(|it| it.info == *info && it.bytes == bytes);
            assert!(is_right, "version {version:?} loads as it was saved");
        }
        for missing in [0, 3, u64::MAX] {
            assert_eq!(f.store.load_artifact(owner, "a", Some(missing)).await?, None);
        }

        assert!(f.store.delete_artifact(owner, "a").await?, "there was something to delete");
        assert!(!f.store.delete_artifact(owner, "a").await?, "there was nothing to delete");
        assert_eq!(f.store.list_artifacts(owner).await?, listed[..1], "every version is deleted");
        assert_eq!(f.store.save_artifact(owner, "a", "text/plain", "new".into()).await?, 1);
    }
    Ok(())
}

pub(super) async fn numbers_concurrent_saves(f: &Fixture<'_>) -> Result<()> {
    let session = f.session("ann", "s");
    let owner = user_of(&session);
    let saves = (0..8).map(|n| f.store.save_artifact(owner, "a", "text/plain", vec![n].into()));
    let mut versions = try_join_all(saves).await?;
    for (n, &version) in (0..).zip(&versions) {
        let loaded = f.store.load_artifact(owner, "a", Some(version)).await?;
        assert_eq!(loaded.map(|it| it.bytes), Some(vec![n].into()), "each save keeps its bytes");
    }
    versions.sort_unstable();
    assert_eq!(versions, [1, 2, 3, 4, 5, 6, 7, 8], "saves at once get a version each");
    Ok(())
}
