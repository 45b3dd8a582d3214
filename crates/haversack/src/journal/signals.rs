//! What other processes have left for a run: messages, and a stop.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::StreamExt;
use haversack_wire::{History, Message, Result};
use tokio::time::sleep;

use super::keys;
use super::lease::Writer;
use crate::store::{Owner, SessionId, Sessions, Wakeups};

/// A run that is over by now costs the store no watching.
const WATCH_AFTER: Duration = Duration::from_millis(100);
/// How often to look in a store that tells of no changes.
const POLL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct Signals {
    /// Oldest first, each under its key.
    pub(crate) inbox: Vec<(String, Message)>,
    /// How many runs had ended when the stop was asked for.
    pub(crate) stop: Option<u64>,
    pub(crate) is_open: bool,
    pub(crate) submitted: Option<String>,
    /// The batches of a reply that was never stored.
    pub(super) drafts: Vec<String>,
}

impl Signals {
    /// `to` is [`keys::DRAFT`] to leave the drafts out.
    pub(crate) async fn read(sessions: &Sessions, id: &SessionId, to: &str) -> Result<Self> {
        let stored =
            sessions.store().list_state_between(Owner::Session(id), keys::PREFIX, to).await?;
        let mut signals = Self::default();
        for (key, json) in stored {
            match &*key {
                keys::OPEN => signals.is_open = true,
                keys::ASSIGNMENT => {}
                keys::SUBMITTED => signals.submitted = Some(json),
                keys::STOP => signals.stop = json.parse().ok(),
                _ if key.starts_with(keys::DRAFT) => signals.drafts.push(key),
                // One that a newer release has left is for that to take.
                _ => {
                    let sent = History::from_json(json).unwrap_or_default();
                    signals.inbox.extend(sent.last().map(|message| (key, message.clone())));
                }
            }
        }
        Ok(signals)
    }
}

/// Waits for a session to change, as another process may have done.
pub(crate) struct Watcher {
    wakeups: Option<Wakeups>,
    /// How long to go without looking, even if the store tells of nothing.
    patience: Duration,
}

impl Watcher {
    pub(crate) async fn new(sessions: &Sessions, id: &SessionId, patience: Duration) -> Self {
        // Polling finds out soon enough what is wrong with the store.
        Self { wakeups: sessions.store().watch(id).await.ok().flatten(), patience }
    }

    pub(crate) async fn changed(&mut self) {
        let Some(wakeups) = &mut self.wakeups else { return sleep(POLL).await };
        if let Ok(None) = tokio::time::timeout(self.patience, wakeups.next()).await {
            self.wakeups = None;
        }
    }
}

/// Passes a stop on to the writer's run, and tells it of messages. It never ends.
pub(super) async fn listen(writer: &Arc<Writer>) {
    let Writer { sessions, id, channel, .. } = &**writer;
    let mut signalled = channel.signalled.subscribe();
    tokio::select! {
        () = sleep(WATCH_AFTER) => {}
        _ = signalled.changed() => {}
    }
    let mut watcher = Watcher::new(sessions, id, sessions.lease().max(POLL)).await;
    loop {
        if let Ok(signals) = Signals::read(sessions, id, keys::DRAFT).await {
            writer.has_mail.fetch_or(!signals.inbox.is_empty(), Ordering::Relaxed);
            let run = crate::sync::lock(&writer.run).clone();
            if let Some((ended, stop)) = run
                && signals.stop == Some(ended)
            {
                stop.cancel();
            }
        }
        tokio::select! {
            () = watcher.changed() => {}
            _ = signalled.changed() => {}
        }
    }
}
