//! Waking those who watch sessions. One task for a store receives the signals for all of them, for
//! as long as there are any: it listens where it can, and otherwise polls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream;
use haversack::store::{SessionId, Wakeups};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::queue::lock;
use super::signals::topic;
use super::tables::Tables;

const POLL_EVERY: Duration = Duration::from_millis(100);
const LONGEST_BETWEEN_POLLS: Duration = Duration::from_secs(1);
const POLLS_BEFORE_LISTENING_AGAIN: u32 = 20;

#[derive(Default)]
pub(super) struct Watchers(Mutex<Watching>);

#[derive(Default)]
struct Watching {
    by_topic: HashMap<String, Watched>,
    has_task: bool,
    is_listening: bool,
}

struct Watched {
    session: SessionId,
    wake: watch::Sender<()>,
    /// What the last poll found, once there has been one.
    polled: Option<Option<String>>,
}

impl Watchers {
    pub(super) fn wake(&self, topic: &str) {
        if let Some(watched) = lock(&self.0).by_topic.get(topic) {
            watched.wake.send_replace(());
        }
    }

    /// Forgets the sessions that nobody watches any more, and gives the others.
    fn sessions(&self) -> Vec<SessionId> {
        let mut watching = lock(&self.0);
        watching.by_topic.retain(|_, watched| !watched.wake.is_closed());
        watching.by_topic.values().map(|watched| watched.session.clone()).collect()
    }
}

/// However the task ends, even with its runtime, the watchers that are left start another.
struct Task(Arc<Tables>);

impl Drop for Task {
    fn drop(&mut self) {
        *lock(&self.0.shared.watchers.0) = Watching::default();
    }
}

impl Tables {
    pub(super) fn watch(self: Arc<Self>, session: SessionId) -> Wakeups {
        let first = self.subscribe(&session);
        let next = |(tables, session, mut woken): (Arc<Self>, SessionId, watch::Receiver<()>)| async {
            while woken.changed().await.is_err() {
                woken = tables.subscribe(&session);
            }
            Some(((), (tables, session, woken)))
        };
        Box::pin(stream::unfold((self, session, first), next))
    }

    fn subscribe(self: &Arc<Self>, session: &SessionId) -> watch::Receiver<()> {
        let topic = topic(session);
        let mut watching = lock(&self.shared.watchers.0);
        let is_listening = watching.is_listening;
        let watched = watching.by_topic.entry(topic).or_insert_with(|| Watched {
            session: session.clone(),
            wake: watch::Sender::default(),
            polled: None,
        });
        let mut woken = watched.wake.subscribe();
        if is_listening || watched.polled.is_some() {
            woken.mark_changed();
        }
        let had_task = std::mem::replace(&mut watching.has_task, true);
        drop(watching);
        if !had_task {
            let task = Task(self.clone());
            tokio::spawn(async move {
                let task = task;
                task.0.receive_signals().await;
            });
        }
        woken
    }

    async fn receive_signals(&self) {
        loop {
            #[cfg(feature = "postgres")]
            self.listen().await;
            for _ in 0..POLLS_BEFORE_LISTENING_AGAIN {
                let sessions = self.shared.watchers.sessions();
                if sessions.is_empty() {
                    return;
                }
                let started = Instant::now();
                self.poll(&sessions).await;
                // Polling for very many sessions must leave the database to their runs.
                sleep((started.elapsed() * 2).clamp(POLL_EVERY, LONGEST_BETWEEN_POLLS)).await;
            }
        }
    }

    /// Ends when nothing is watched, or no connection can be had that listens.
    #[cfg(feature = "postgres")]
    async fn listen(&self) {
        const SWEEP_EVERY: Duration = Duration::from_secs(1);
        let watchers = &self.shared.watchers;
        let channel = self.sql(super::signals::CHANNEL);
        while let Ok(Some(mut listener)) = self.database.listen(&channel).await {
            self.set_listening(true);
            let mut swept = Instant::now();
            while let Ok(topic) = listener.next().await {
                if let Some(topic) = topic {
                    watchers.wake(&topic);
                }
                if swept.elapsed() > SWEEP_EVERY {
                    swept = Instant::now();
                    if watchers.sessions().is_empty() {
                        return self.set_listening(false);
                    }
                }
            }
            self.set_listening(false);
            sleep(POLL_EVERY).await;
        }
    }

    #[cfg(feature = "postgres")]
    fn set_listening(&self, is_listening: bool) {
        let mut watching = lock(&self.shared.watchers.0);
        watching.is_listening = is_listening;
        for watched in watching.by_topic.values_mut().filter(|_| is_listening) {
            watched.polled = None;
            watched.wake.send_replace(());
        }
    }

    async fn poll(&self, sessions: &[SessionId]) {
        let found = self.database.timed(self.last_signals(sessions)).await;
        let mut watching = lock(&self.shared.watchers.0);
        let Ok(found) = found else {
            // Each watcher then reads, and learns what is wrong.
            return watching.by_topic.values().for_each(|watched| watched.wake.send_replace(()));
        };
        for (topic, signal) in found {
            if let Some(watched) = watching.by_topic.get_mut(&topic)
                && watched.polled.as_ref() != Some(&signal)
            {
                watched.polled = Some(signal);
                watched.wake.send_replace(());
            }
        }
    }
}
