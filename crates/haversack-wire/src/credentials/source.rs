//! Keeping a credential until it is due, and asking for the next one once.

use std::error::Error as StdError;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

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
/// is sent again. Calls at the same moment share one asking, which may take 30 seconds. It is a task
/// of its own, so it goes on when a call is dropped. While the old credential still works no call
/// waits for the new one, or fails for want of it.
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
    slots: Mutex<Vec<(&'static str, Slot)>>,
}

/// What the clouds' own sources are told of the request that they are asked for.
#[allow(dead_code, reason = "each cloud's feature reads a part")]
pub(crate) struct Need {
    /// The audience of an Entra token.
    pub(crate) scope: &'static str,
    pub(crate) region: Option<String>,
    pub(crate) client: Option<Arc<dyn AnyClient>>,
}

type Slot = Arc<Mutex<State>>;

#[derive(Default)]
struct State {
    held: Option<Arc<Credential>>,
    /// When to ask again, unless the wall clock shows first that the credential has expired.
    due: Option<Instant>,
    /// The latest, which may be over.
    asking: Option<Asking>,
}

#[derive(Clone)]
struct Asking {
    deadline: Instant,
    outcome: watch::Receiver<Option<Result<Arc<Credential>>>>,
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
        let asking = {
            let mut state = lock(&slot);
            let is_refused = |held: &_| refused.is_some_and(|refused| Arc::ptr_eq(held, refused));
            state.held.take_if(|held| is_refused(held) || held.has_expired(SystemTime::now()));
            let is_due = state.due.is_some_and(|due| due <= Instant::now());
            if let Some(held) = state.held.clone().filter(|_| !is_due) {
                return Ok(held);
            }
            let under_way = state.asking.take().filter(Asking::is_under_way);
            let asking = under_way.unwrap_or_else(|| self.ask(slot.clone(), need));
            state.asking = Some(asking.clone());
            state.due = Some(Instant::now() + RESPITE);
            if let Some(held) = &state.held {
                return Ok(held.clone());
            }
            asking
        };
        asking.outcome().await
    }

    /// In a task, because a caller may be dropped or left unpolled while others wait, and a login
    /// that is broken off may have spent its refresh token.
    fn ask(&self, slot: Slot, need: Need) -> Asking {
        let (sender, outcome) = watch::channel(None);
        let source = self.clone();
        tokio::spawn(async move {
            let fetched = source.fetch(need).await;
            let mut state = lock(&slot);
            sender.send_replace(Some(state.note(fetched)));
            // Under the lock, so that no call joins an asking that is over.
            drop(sender);
        });
        Asking { deadline: Instant::now() + PATIENCE, outcome }
    }

    async fn fetch(&self, need: Need) -> Result<Credential> {
        let fetched = timeout(PATIENCE, (self.0.fetch)(need)).await.map_err(|_| overdue())?;
        let credential = fetched.map_err(failure)?;
        if credential.secrets().contains(&"") {
            return Err(Error::new(ErrorKind::Auth, "the credential that was given is empty"));
        }
        Ok(credential)
    }

    fn slot(&self, scope: &'static str) -> Slot {
        let scope = if self.0.is_scoped { scope } else { "" };
        let mut slots = lock(&self.0.slots);
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == scope) {
            return slot.clone();
        }
        let slot = Slot::default();
        slots.push((scope, slot.clone()));
        slot
    }

    /// The credentials that it holds now.
    pub(crate) fn held(&self) -> Vec<Arc<Credential>> {
        lock(&self.0.slots).iter().filter_map(|(_, slot)| lock(slot).held.clone()).collect()
    }

    /// The same for clones, and for no others.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl Asking {
    /// Its runtime may have shut down, or stand still.
    fn is_under_way(&self) -> bool {
        self.outcome.has_changed().is_ok() && Instant::now() < self.deadline
    }

    async fn outcome(mut self) -> Result<Arc<Credential>> {
        let given = timeout_at(self.deadline, self.outcome.wait_for(Option::is_some)).await;
        let given = given.map_err(|_| overdue())?.ok().and_then(|outcome| outcome.clone());
        given.unwrap_or_else(|| {
            let message = "the source of credentials panicked, or its runtime was shut down";
            Err(Error::new(ErrorKind::Auth, message).with_retryable(true))
        })
    }
}

impl State {
    fn note(&mut self, fetched: Result<Credential>) -> Result<Arc<Credential>> {
        let now = SystemTime::now();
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

/// A login that could not be reached is tried again, whichever crate has wrapped that error.
fn failure(error: BoxError) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(own) => *own,
        Err(error) => Error::new(ErrorKind::Auth, format!("cannot get credentials: {error}"))
            .with_source(error),
    };
    let causes = std::iter::successors(StdError::source(&error), |&cause| cause.source());
    let is_passing = causes.filter_map(|cause| cause.downcast_ref()).any(Error::is_retryable);
    if is_passing { error.with_retryable(true) } else { error }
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
