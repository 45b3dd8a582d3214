//! Lists of sessions, a page at a time.

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use haversack_wire::{Error, ErrorKind, Result};

use super::id::SessionId;
use super::journal::SessionInfo;
use super::sessions::Sessions;

/// A part of a list of sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionPage {
    /// The most recently changed first.
    pub sessions: Vec<SessionInfo>,
    /// What to pass as `after` for the next page, unless this is the last. It is fit for a URL.
    pub next: Option<String>,
}

impl Sessions {
    /// At most `limit` of those that [`list`](Self::list) gives: the first, or those `after` a page.
    ///
    /// A session that changes meanwhile moves to the front. No other is left out or given twice.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// # let sessions = haversack::Sessions::in_memory();
    /// let mut page = sessions.list_page("shop", "u1", None, 50).await?;
    /// while let Some(after) = page.next {
    ///     page = sessions.list_page("shop", "u1", Some(&after), 50).await?;
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if `limit` is 0, or `after` is not the `next` of a page.
    pub async fn list_page(
        &self,
        app: &str,
        user: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<SessionPage> {
        self.page(app, Some(user), after, limit).await
    }

    /// Like [`list_page`](Self::list_page), for all of an application's users.
    pub async fn list_all_page(
        &self,
        app: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<SessionPage> {
        self.page(app, None, after, limit).await
    }

    async fn page(
        &self,
        app: &str,
        user: Option<&str>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<SessionPage> {
        let invalid = |message| Error::new(ErrorKind::InvalidInput, message);
        if limit == 0 {
            return Err(invalid("a page holds at least one session; raise `limit`"));
        }
        let read = |text| place_in(app, text).ok_or_else(|| invalid("`after` is no page's `next`"));
        let after = after.map(read).transpose()?;
        let one_more = limit.saturating_add(1);
        let mut sessions =
            self.store().list_sessions_after(app, user, after.as_ref(), one_more).await?;
        let has_more = sessions.len() > limit;
        sessions.truncate(limit);
        let next = sessions.last().filter(|_| has_more).map(place_of);
        Ok(SessionPage { sessions, next })
    }
}

fn place_of(session: &SessionInfo) -> String {
    let since = session.updated.duration_since(UNIX_EPOCH).unwrap_or_default();
    let place = (since.as_nanos(), session.id.user(), session.id.id());
    URL_SAFE_NO_PAD.encode(serde_json::to_vec(&place).expect("a place is a number and texts"))
}

fn place_in(app: &str, text: &str) -> Option<SessionInfo> {
    let json = URL_SAFE_NO_PAD.decode(text).ok()?;
    let (nanos, user, id): (u64, String, String) = serde_json::from_slice(&json).ok()?;
    let updated = UNIX_EPOCH.checked_add(Duration::from_nanos(nanos))?;
    Some(SessionInfo::new(SessionId::new(app, user, id), 0, updated))
}
