//! A store that counts the bytes which are read of its journals.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use haversack::store::{Commit, Journal, Owner, SessionInfo, Store};
use haversack::{BoxFuture, Result, SessionId, Sessions};

#[derive(Clone)]
pub(crate) struct Counting {
    inner: Sessions,
    bytes: Arc<AtomicUsize>,
}

impl Counting {
    pub(crate) fn new(inner: Sessions) -> Self {
        Self { inner, bytes: Arc::default() }
    }

    pub(crate) async fn read_by<T>(&self, work: impl IntoFuture<Output = Result<T>>) -> usize {
        self.bytes.store(0, SeqCst);
        work.await.unwrap();
        self.bytes.load(SeqCst)
    }

    fn count(&self, journal: Journal) -> Journal {
        self.bytes.fetch_add(journal.entries.iter().map(String::len).sum(), SeqCst);
        journal
    }
}

macro_rules! forward {
    ($a:lifetime, $($method:ident($($name:ident: $ty:ty),*) -> $output:ty;)*) => {
        $(fn $method<$a>(&$a self, $($name: $ty),*) -> BoxFuture<$a, Result<$output>> {
            self.inner.store().$method($($name),*)
        })*
    };
}

impl Store for Counting {
    fn load<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Journal>> {
        Box::pin(async { Ok(self.count(self.inner.store().load(session).await?)) })
    }

    fn load_part<'a>(
        &'a self,
        session: &'a SessionId,
        from: usize,
        to: usize,
    ) -> BoxFuture<'a, Result<Journal>> {
        let part = self.inner.store().load_part(session, from, to);
        Box::pin(async { Ok(self.count(part.await?)) })
    }

    fn load_after<'a>(
        &'a self,
        session: &'a SessionId,
        revision: u64,
        entries: usize,
    ) -> BoxFuture<'a, Result<Option<Journal>>> {
        let after = self.inner.store().load_after(session, revision, entries);
        Box::pin(async { Ok(after.await?.map(|journal| self.count(journal))) })
    }

    forward! {
        'a,
        commit(session: &'a SessionId, commit: Commit) -> u64;
        list_sessions(app: &'a str, user: Option<&'a str>) -> Vec<SessionInfo>;
        delete_session(session: &'a SessionId) -> ();
        delete_user(app: &'a str, user: &'a str) -> ();
        get_state(owner: Owner<'a>, key: &'a str) -> Option<String>;
        list_state(owner: Owner<'a>) -> Vec<(String, String)>;
        set_state(owner: Owner<'a>, key: &'a str, value: Option<&'a str>) -> ();
        swap_state(owner: Owner<'a>, key: &'a str, expected: Option<&'a str>, new: &'a str) -> bool;
    }
}
