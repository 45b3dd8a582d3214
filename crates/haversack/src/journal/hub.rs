//! What the runs and the followers of one process share, beside the store.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::watch;

use crate::event::Event;
use crate::store::SessionId;
use crate::sync::{CancelToken, lock};

#[derive(Default)]
pub(crate) struct Hub {
    channels: Mutex<HashMap<SessionId, Weak<Channel>>>,
    /// Tells spawned runs to stop at their next fact.
    pub(crate) shutdown: CancelToken,
    pub(crate) spawned: watch::Sender<usize>,
}

/// One session's news. It lasts while a run or a follower has it.
#[derive(Default)]
pub(crate) struct Channel {
    /// Changes when this process has written to the session's journal.
    pub(crate) committed: watch::Sender<()>,
    /// Changes when it has sent the session a message or a stop.
    pub(crate) signalled: watch::Sender<()>,
    pub(crate) draft: watch::Sender<Draft>,
    /// What the session's followers share.
    pub(crate) feed: Mutex<Option<Weak<dyn Any + Send + Sync>>>,
}

/// The reply that a spawned run is being given.
#[derive(Default)]
pub(crate) struct Draft {
    /// That of the journal which it follows; `None` if there is no such reply.
    pub(crate) revision: Option<u64>,
    pub(crate) pieces: Vec<Event>,
}

impl Hub {
    pub(crate) fn channel(&self, session: &SessionId) -> Arc<Channel> {
        let mut channels = lock(&self.channels);
        if let Some(channel) = channels.get(session).and_then(Weak::upgrade) {
            return channel;
        }
        // Swept only when it would grow, so that the cost for each session stays the same.
        if channels.len() == channels.capacity() {
            channels.retain(|_, channel| channel.strong_count() > 0);
        }
        let channel = Arc::default();
        channels.insert(session.clone(), Arc::downgrade(&channel));
        channel
    }
}

/// Counts a spawned run, until it is dropped.
pub(crate) struct Counted(Arc<Hub>);

impl Counted {
    pub(crate) fn new(hub: &Arc<Hub>) -> Self {
        hub.spawned.send_modify(|count| *count += 1);
        Self(hub.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.spawned.send_modify(|count| *count -= 1);
    }
}
