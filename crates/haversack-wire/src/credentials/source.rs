//! Keeping a credential until it is due, and asking for the next one once.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, timeout};

use super::Credential;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::future::BoxFuture;
use crate::http_client::AnyClient;

/// How long before its end a credential is renewed, unless that is over half of its life.
const MARGIN: Duration = Duration::from_secs(5 * 60);
/// How long a credential that still works is kept after its renewal has failed.
const RESPITE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(30);

/// Where a model gets credentials that expire. Clones share what it last gave.
///
/// It is asked at the first request; five minutes before the credential expires, or halfway through
/// a shorter life; and once when a server refuses the credential with a 401, after which the request
/// is sent again. Calls at the same moment share one asking, which may take 30 seconds. While the
/// old credential still works, they go on with it, also if the asking fails.
///
/// ```
/// # use haversack_wire::{BoxError, Connection, Credential, CredentialSource};
/// # use std::time::Duration;
/// # async fn ask_the_vault() -> Result<String, BoxError> { Ok(String::new()) }
/// let vault = CredentialSource::from_fn(|| async {
///     let token = ask_the_vault().await?;
///     Ok(Credential::bearer(token).expires_in(Duration::from_secs(900)))
/// });
/// let connection = Connection::new().credentials(vault);
/// ```
#[derive(Clone)]
pub struct CredentialSource(Arc<Shared>);

type Fetch = dyn Fn(Need) -> BoxFuture<'static, Result<Credential, BoxError>> + Send + Sync;

struct Shared {
    fetch: Box<Fetch>,
    /// Its credentials differ by [`Need::scope`].
    is_scoped: bool,
    slots: Mutex<Vec<(&'static str, Arc<Slot>)>>,
}

/// What the clouds' own sources are told of the request that they are asked for.
#[allow(dead_code, reason = "each cloud's feature reads a part")]
pub(crate) struct Need {
    /// The audience of an Entra token.
    pub(crate) scope: &'static str,
    pub(crate) region: Option<String>,
    pub(crate) client: Option<Arc<dyn AnyClient>>,
}

#[derive(Default)]
struct Slot {
    asking: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    /// How often the source has answered or failed.
    round: u64,
    held: Option<Arc<Credential>>,
    /// When to ask again, unless the wall clock shows first that the credential has expired.
    due: Option<Instant>,
    failure: Option<Error>,
}

impl CredentialSource {
    /// Asks `fetch`. An [`Error`] of its own is passed on; any other becomes [`ErrorKind::Auth`].
    pub fn from_fn<F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credential, BoxError>> + Send + 'static,
    {
        Self::new(false, move |_| fetch())
    }

    pub(crate) fn new<F>(is_scoped: bool, fetch: impl Fn(Need) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credential, BoxError>> + Send + 'static,
    {
        let fetch: Box<Fetch> = Box::new(move |need| Box::pin(fetch(need)));
        Self(Arc::new(Shared { fetch, is_scoped, slots: Mutex::default() }))
    }

    /// The credential to send now, which is not the very one that was just `refused`.
    pub(crate) async fn get(
        &self,
        need: Need,
        refused: Option<&Arc<Credential>>,
    ) -> Result<Arc<Credential>> {
        let slot = self.slot(need.scope);
        let seen = {
            let mut state = lock(&slot.state);
            state.held.take_if(|held| refused.is_some_and(|refused| Arc::ptr_eq(held, refused)));
            state.clone()
        };
        let working = seen.held.filter(|held| !held.has_expired(SystemTime::now()));
        let _asking = match working {
            Some(held) if seen.due.is_none_or(|due| Instant::now() < due) => return Ok(held),
            Some(held) => match slot.asking.try_lock() {
                Ok(asking) => asking,
                Err(_) => return Ok(held),
            },
            None => timeout(PATIENCE, slot.asking.lock()).await.map_err(|_| overdue())?,
        };
        if let Some(outcome) = lock(&slot.state).outcome_since(seen.round) {
            return outcome;
        }
        let fetched = self.fetch(need).await;
        lock(&slot.state).note(fetched)
    }

    async fn fetch(&self, need: Need) -> Result<Credential> {
        let fetched = timeout(PATIENCE, (self.0.fetch)(need)).await.map_err(|_| overdue())?;
        let credential = fetched.map_err(|error| match error.downcast::<Error>() {
            Ok(own) => *own,
            Err(error) => Error::new(ErrorKind::Auth, format!("cannot get credentials: {error}"))
                .with_source(error),
        })?;
        if credential.secrets().contains(&"") {
            return Err(Error::new(ErrorKind::Auth, "the credential that was given is empty"));
        }
        Ok(credential)
    }

    fn slot(&self, scope: &'static str) -> Arc<Slot> {
        let scope = if self.0.is_scoped { scope } else { "" };
        let mut slots = lock(&self.0.slots);
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == scope) {
            return slot.clone();
        }
        let slot = Arc::<Slot>::default();
        slots.push((scope, slot.clone()));
        slot
    }

    /// The credentials that it holds now.
    pub(crate) fn held(&self) -> Vec<Arc<Credential>> {
        lock(&self.0.slots).iter().filter_map(|(_, slot)| lock(&slot.state).held.clone()).collect()
    }

    /// The same for clones, and for no others.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl State {
    /// What came of an asking that another call has made since `round`.
    fn outcome_since(&self, round: u64) -> Option<Result<Arc<Credential>>> {
        let outcome = self.held.clone().map(Ok).or_else(|| self.failure.clone().map(Err));
        outcome.filter(|_| self.round != round)
    }

    fn note(&mut self, fetched: Result<Credential>) -> Result<Arc<Credential>> {
        let now = SystemTime::now();
        self.round += 1;
        self.failure = fetched.as_ref().err().cloned();
        match fetched {
            Ok(credential) => {
                self.due = credential.expires_at.and_then(|end| {
                    let life = end.duration_since(now).unwrap_or_default();
                    Instant::now().checked_add(life - MARGIN.min(life / 2))
                });
                Ok(self.held.insert(Arc::new(credential)).clone())
            }
            Err(error) => {
                self.held.take_if(|held| held.has_expired(now));
                self.due = Some(Instant::now() + RESPITE);
                let held = self.held.clone().ok_or(error)?;
                tracing::warn!("cannot renew a credential; going on with the one that still works");
                Ok(held)
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn overdue() -> Error {
    let message = format!("the source of credentials gave none within {PATIENCE:?}");
    Error::new(ErrorKind::Timeout, message)
}

/// A source that always gives this one.
impl From<Credential> for CredentialSource {
    fn from(credential: Credential) -> Self {
        Self::from_fn(move || std::future::ready(Ok(credential.clone())))
    }
}

impl From<&CredentialSource> for CredentialSource {
    fn from(source: &CredentialSource) -> Self {
        source.clone()
    }
}

impl fmt::Debug for CredentialSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CredentialSource").finish_non_exhaustive()
    }
}
