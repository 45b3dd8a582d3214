//! `ctx.state()`: values under keys.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{PendingState, fenced_store, swap, writing_store};
use crate::context::{Context, Env, Scope};
use crate::journal::keys;
use crate::money::LEDGERS;
use crate::store::{Owner, Store};
use crate::sync::lock;

impl<D: ?Sized> Context<D> {
    /// The session's state.
    pub fn state(&self) -> State<'_> {
        State { env: &self.env, scope: self.scope.as_deref() }
    }
}

/// A state key that knows the type of its value.
///
/// ```
/// const VISITS: haversack::Key<u32> = haversack::Key::new("user:visits");
/// ```
pub struct Key<T>(&'static str, PhantomData<fn() -> T>);

impl<T> Key<T> {
    /// The key `name`, with its prefix if it has one.
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> AsRef<str> for Key<T> {
    fn as_ref(&self) -> &str {
        self.0
    }
}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Key").field(&self.0).finish()
    }
}

/// A key for a value of type `T`: a [`Key<T>`], or any string. No other type can be one.
pub trait StateKey<T>: AsRef<str> + sealed::Sealed<T> {}

impl<T> StateKey<T> for Key<T> {}
impl<T> StateKey<T> for str {}
impl<T> StateKey<T> for String {}
impl<T, K: StateKey<T> + ?Sized> StateKey<T> for &K {}

mod sealed {
    pub trait Sealed<T> {}

    impl<T> Sealed<T> for super::Key<T> {}
    impl<T> Sealed<T> for str {}
    impl<T> Sealed<T> for String {}
    impl<T, K: Sealed<T> + ?Sized> Sealed<T> for &K {}
}

/// Values under keys, as JSON. A key's prefix says who shares it:
///
/// | prefix | shared by | stored |
/// |---|---|---|
/// | none | this session | with the result of the call that wrote it |
/// | `user:` | all of the user's sessions | at once |
/// | `app:` | all users of the app | at once |
/// | `temp:` | the current user turn | never |
///
/// A write is visible to the whole run at once. Every method fails if the store does, and a value
/// of the wrong type is an error that names the key.
///
/// A prompt's or a hook's write to a key without a prefix is stored with the next step. Such a key has one
/// value in a run, so if parallel calls share it, the write of one that never finishes may be stored with
/// the other's result. The caller's own context, and a task that outlives its tool, write straight to the
/// store. A `temp:` key lasts through `resume` until the user's next message, and the caller's own
/// context cannot write one.
///
/// ```
/// use haversack::{Context, Key, Sessions};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// const VISITS: Key<u32> = Key::new("user:visits");
///
/// let ctx = Context::new(()).with_session(&Sessions::in_memory(), "shop", "u1", "chat-1");
/// ctx.state().update(VISITS, |visits| visits.unwrap_or(0) + 1).await?;
/// assert_eq!(ctx.state().get(VISITS).await?, Some(1));
/// # Ok(()) }
/// ```
///
/// A sync tool waits for these methods with `blocking::block_on`.
#[derive(Clone, Copy)]
pub struct State<'a> {
    env: &'a Env,
    scope: Option<&'a Scope>,
}

/// Where a key's value is.
enum Place<'a> {
    Temp,
    /// A session key of a journalled run, which holds its writes until the journal takes them.
    /// They travel with the result of this scope.
    Pending(Arc<PendingState>, &'a Scope),
    Store(Owner<'a>, &'a str),
}

impl<'a> State<'a> {
    /// The value of `key`.
    pub async fn get<T: DeserializeOwned>(self, key: impl StateKey<T>) -> Result<Option<T>> {
        let key = key.as_ref();
        let json = match self.place(key) {
            Place::Temp => {
                self.scope.and_then(|scope| scope.view(|run| lock(&run.temp).get(key).cloned()))
            }
            Place::Store(owner, name) => {
                self.store().get_state(open_to_state(owner)?, name).await?
            }
            Place::Pending(pending, _) => match pending.get(key) {
                Some(json) => json,
                None => self.store().get_state(self.session_owner(), key).await?,
            },
        };
        decode(key, json.as_deref())
    }

    /// Sets `key` to `value`.
    pub async fn set<T: Serialize>(self, key: impl StateKey<T>, value: T) -> Result<()> {
        let json = encode(key.as_ref(), &value)?;
        self.write(key.as_ref(), Some(json)).await
    }

    /// Removes `key`, if it is there.
    pub async fn remove(self, key: impl AsRef<str>) -> Result<()> {
        self.write(key.as_ref(), None).await
    }

    /// Replaces the value of `key` with `change` of it, atomically, also across processes, and gives
    /// the new value. `change` runs again if another write came between.
    ///
    /// A run's update of a key without a prefix is stored later, with the call's result. If the key
    /// has been changed from outside the run by then, that value stays, and the run ends with an
    /// [`ErrorKind::Conflict`] that names the key. Its results are stored, so it can go on. Updates
    /// of a `user:` key never conflict.
    pub async fn update<T: Serialize + DeserializeOwned>(
        self,
        key: impl StateKey<T>,
        mut change: impl FnMut(Option<T>) -> T,
    ) -> Result<T> {
        let key = key.as_ref();
        let mut changed = |old: Option<&str>| {
            let new = change(decode(key, old)?);
            encode(key, &new).map(|json| (new, json))
        };
        loop {
            match self.place(key) {
                Place::Temp => {
                    let temp = self.turn(key)?.view(|run| run.temp.clone());
                    let mut temp = lock(&temp);
                    let (new, json) = changed(temp.get(key).map(String::as_str))?;
                    temp.insert(key.to_owned(), json);
                    return Ok(new);
                }
                Place::Store(owner, name) => {
                    return swap::update(&*self.store_for(owner).await?, owner, name, changed)
                        .await;
                }
                Place::Pending(pending, carrier) => {
                    self.session_owner().check_name(key)?;
                    if let Some(new) = pending.update(key, carrier, &mut changed).await? {
                        self.note_written(carrier, key);
                        return Ok(new);
                    }
                }
            }
        }
    }

    /// Every key that this context sees, with its prefix, and its value.
    pub async fn entries(self) -> Result<BTreeMap<String, Value>> {
        // Read before the store, so that a value that is moving there is found in one of them.
        let pending = PendingState::around(self.scope).map(|(pending, _)| pending.entries());
        let mut all = BTreeMap::new();
        for (prefix, owner) in self.owners() {
            let mut stored = self.store().list_state(open_to_state(owner)?).await?;
            stored.retain(|(key, _)| !prefix.is_empty() || !key.starts_with(keys::PREFIX));
            all.extend(
                stored.into_iter().map(|(key, json)| (format!("{prefix}{key}"), Some(json))),
            );
        }
        if let Some(scope) = self.scope {
            let temp = scope.view(|run| run.temp.clone());
            all.extend(lock(&temp).iter().map(|(key, json)| (key.clone(), Some(json.clone()))));
        }
        all.extend(pending.unwrap_or_default());
        let decoded = |(key, json): (String, Option<String>)| {
            decode(&key, json.as_deref()).map(|value| value.map(|value| (key, value))).transpose()
        };
        all.into_iter().filter_map(decoded).collect()
    }

    async fn write(self, key: &str, json: Option<String>) -> Result<()> {
        match self.place(key) {
            Place::Temp => self.turn(key)?.view(|run| match json {
                Some(json) => drop(lock(&run.temp).insert(key.to_owned(), json)),
                None => drop(lock(&run.temp).remove(key)),
            }),
            Place::Store(owner, name) => {
                self.store_for(owner).await?.set_state(owner, name, json.as_deref()).await?
            }
            Place::Pending(pending, carrier) => {
                self.session_owner().check_name(key)?;
                pending.set(key, json);
                self.note_written(carrier, key);
            }
        }
        Ok(())
    }

    /// Makes the key travel with the result of `carrier`, and of each nested call on the way there.
    fn note_written(self, carrier: &Scope, key: &str) {
        let scopes =
            self.scope.into_iter().flat_map(|own| [own].into_iter().chain(own.control.ancestors()));
        for scope in scopes.take_while(|scope| !std::ptr::eq(*scope, carrier)).chain([carrier]) {
            scope.record(|recorded| {
                if !recorded.state_keys.iter().any(|known| known == key) {
                    recorded.state_keys.push(key.to_owned());
                }
            });
        }
    }

    fn place<'k>(self, key: &'k str) -> Place<'k>
    where
        'a: 'k,
    {
        if key.starts_with("temp:") {
            return Place::Temp;
        }
        let [shared @ .., _] = self.owners();
        if let Some(place) = shared
            .iter()
            .find_map(|(prefix, owner)| Some(Place::Store(*owner, key.strip_prefix(prefix)?)))
        {
            return place;
        }
        match PendingState::around(self.scope) {
            // What outlives its tool, a nested run too, has no result for the write to travel with.
            Some((pending, carrier)) if !carrier.is_closed() => Place::Pending(pending, carrier),
            _ => Place::Store(self.session_owner(), key),
        }
    }

    fn owners(self) -> [(&'static str, Owner<'a>); 3] {
        let id = &self.env.session().1;
        let user = Owner::User { app: id.app(), user: id.user() };
        [("app:", Owner::App(id.app())), ("user:", user), ("", self.session_owner())]
    }

    fn session_owner(self) -> Owner<'a> {
        Owner::Session(&self.env.session().1)
    }

    /// A write may be tried again long after it began, when its user has been erased.
    async fn store_for(self, owner: Owner<'_>) -> Result<Arc<dyn Store>> {
        match open_to_state(owner)?.user() {
            Some(_) => fenced_store(self.env, self.scope).await,
            None => Ok(self.store()),
        }
    }

    fn store(self) -> Arc<dyn Store> {
        writing_store(self.env, self.scope)
    }

    fn turn(self, key: &str) -> Result<&'a Scope> {
        self.scope.ok_or_else(|| {
            let message = format!(
                "the state key `{key}` lives for one user turn, and the caller's own context is in \
                 none; write it from a prompt, a tool or a hook"
            );
            Error::new(ErrorKind::InvalidInput, message)
        })
    }
}

fn encode(key: &str, value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("the value for the state key `{key}` cannot be JSON: {error}"),
        )
    })
}

fn decode<T: DeserializeOwned>(key: &str, json: Option<&str>) -> Result<Option<T>> {
    json.map(serde_json::from_str).transpose().map_err(|error| {
        let message =
            format!("the state key `{key}` does not hold a `{}`", std::any::type_name::<T>());
        Error::new(ErrorKind::InvalidInput, message).with_source(error)
    })
}

impl fmt::Debug for State<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").finish_non_exhaustive()
    }
}

/// An app's name may come from a tenant, who is not to read or refill budgets by it.
fn open_to_state(owner: Owner<'_>) -> Result<Owner<'_>> {
    if owner == LEDGERS {
        let message = format!("the app {:?} holds the budgets; use another name", owner.app());
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(owner)
}
