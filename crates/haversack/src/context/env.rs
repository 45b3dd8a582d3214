//! The part of a context that does not depend on its deps.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use haversack_wire::{Error, ErrorKind, Providers, Result};

use super::Scope;
use crate::model::Model;
use crate::money::{Budget, OnCharge};
use crate::store::{SessionId, Sessions, Store};
use crate::sync::lock;

#[derive(Clone, Default)]
pub(crate) struct Env {
    pub(crate) model: Option<Model>,
    /// That of the run in whose tool or hook the context was bound to another session.
    pub(crate) outer_model: Option<Model>,
    /// That tool or hook, whose run pays for what is done before it returns.
    pub(crate) outer_scope: Option<Weak<Scope>>,
    pub(crate) providers: Option<Providers>,
    pub(crate) trace_content: Option<bool>,
    pub(crate) budgets: Vec<Budget>,
    pub(crate) on_charge: Vec<OnCharge>,
    /// The calls of a pipeline's stage share the session's data, and not its history.
    pub(crate) is_in_stage: bool,
    /// The store behind the fence of the pipeline that is running.
    pub(crate) fence: Option<Arc<dyn Store>>,
    /// Shared with the contexts that are derived from this one.
    data: Arc<Data>,
}

#[derive(Default)]
struct Data {
    /// Filled on first use, unless the context was bound to a session.
    session: OnceLock<(Sessions, SessionId)>,
    keeps_history: bool,
    stray_action: Mutex<Option<&'static str>>,
}

impl Env {
    pub(crate) fn bind(&mut self, sessions: Sessions, id: SessionId) {
        let session = (sessions, id).into();
        self.is_in_stage = false;
        self.fence = None;
        self.data = Arc::new(Data { session, keeps_history: true, ..Data::default() });
    }

    pub(super) fn start_empty(&mut self) {
        self.data = Arc::default();
    }

    /// Where state, memory and artifacts live.
    pub(crate) fn session(&self) -> &(Sessions, SessionId) {
        self.data.session.get_or_init(|| {
            (Sessions::in_memory(), SessionId::new("default", "default", "default"))
        })
    }

    /// The session that history is kept in, if there is one.
    pub(crate) fn stored_session(&self) -> Option<&(Sessions, SessionId)> {
        self.data.session.get().filter(|_| self.data.keeps_history)
    }

    /// Notes that `method` tried to steer through a context that belongs to no conversation.
    pub(crate) fn note_stray_action(&self, method: &'static str) {
        tracing::warn!("{}", stray_action(method));
        *lock(&self.data.stray_action) = Some(method);
    }

    /// Reports such an attempt, once.
    pub(crate) fn check_stray_action(&self) -> Result<()> {
        lock(&self.data.stray_action).take().map_or(Ok(()), |method| Err(stray_action(method)))
    }
}

pub(crate) fn stray_action(method: &str) -> Error {
    let message = format!(
        "`ctx.run().{method}` had no effect: the caller's own context belongs to no conversation; \
         steer from a prompt, a tool or a hook, through the context that it is given"
    );
    Error::new(ErrorKind::InvalidInput, message)
}
