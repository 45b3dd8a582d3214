//! Whose key a model spends when it follows another: as a fallback, after a handoff, or nested.

use std::sync::Arc;

use haversack_wire::{Connection, Providers};

use super::Model;

impl Model {
    /// This model as one that follows `earlier`. `None` if that changes nothing, as when no model
    /// before it has a key of its own.
    pub(crate) fn following(&self, earlier: &Self) -> Option<Self> {
        let own = earlier.0.connection.has_key().then_some(earlier);
        if own.is_none() && !earlier.follows_key() {
            return None;
        }
        let is_known = |keyed: &Self| {
            std::iter::once(self).chain(&self.0.follows).any(|known| {
                known.id() == keyed.id() && known.0.connection.is_same_as(&keyed.0.connection)
            })
        };
        let new = own.into_iter().chain(&earlier.0.follows).filter(|keyed| !is_known(keyed));
        let new: Vec<Self> = new.cloned().collect();
        (!new.is_empty()).then(|| self.clone().edited(|model| model.follows.extend(new)))
    }

    pub(crate) fn follows_key(&self) -> bool {
        !self.0.follows.is_empty()
    }

    /// As [`Model::following`], for an `earlier` that may not be there.
    pub(crate) fn after(self, earlier: Option<&Self>) -> Self {
        earlier.and_then(|earlier| self.following(earlier)).unwrap_or(self)
    }

    /// What takes the place of `own` because of the models that this one follows.
    pub(super) fn inherited(&self, own: &Connection, providers: &Providers) -> Option<Connection> {
        if self.0.follows.is_empty() {
            return None;
        }
        let ours = self.provider(providers).ok()?;
        let is_alike = |keyed: &&Self| {
            keyed.provider(providers).is_ok_and(|theirs| Arc::ptr_eq(&ours, &theirs))
        };
        own.following(self.0.follows.iter().filter(is_alike).map(|keyed| &keyed.0.connection))
    }
}
