//! Hearing that a server's lists have changed.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use haversack::Result;
use rmcp::model::{SubscriptionFilter, Tool};
use tokio::sync::watch;

use super::link::Client;

/// Not every server can tell of a change, and a notification may be lost.
const LIST_IS_KEPT_FOR: Duration = Duration::from_secs(5 * 60);
/// Keeps a server that ends every subscription at once from being asked without pause.
const LISTEN_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// One of a server's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum List {
    /// What [`Client::tools`] gives.
    Tools,
    /// What [`Client::resources`] and [`Client::resource_templates`] give.
    Resources,
    /// What [`Client::prompts`] gives.
    Prompts,
}

impl List {
    pub(super) const ALL: [Self; 3] = [Self::Tools, Self::Resources, Self::Prompts];
}

type Counts = [u64; List::ALL.len()];

/// How often each list has changed.
#[derive(Clone, Default)]
pub(super) struct Versions(watch::Sender<Counts>);

impl Versions {
    pub(super) fn bump(&self, lists: &[List]) {
        self.0.send_modify(|counts| lists.iter().for_each(|list| counts[*list as usize] += 1));
    }

    fn now(&self) -> Counts {
        *self.0.borrow()
    }
}

pub(super) struct Cached {
    tools: Arc<Vec<Tool>>,
    version: u64,
    at: Instant,
}

/// The changes of a server's lists, from [`Client::changes`].
pub struct Changes {
    client: Client,
    seen: Counts,
}

impl Changes {
    /// Waits until a list has changed. Several changes of one list may be told as one. When the
    /// connection is lost, all count as changed.
    ///
    /// # Errors
    /// If the server cannot be reached again, or the client is closed.
    pub async fn next(&mut self) -> Result<List> {
        let mut versions = self.client.0.versions.0.subscribe();
        loop {
            self.client.listen().await?;
            let now = *versions.borrow_and_update();
            let has_changed = |list: &List| now[*list as usize] != self.seen[*list as usize];
            if let Some(list) = List::ALL.into_iter().find(has_changed) {
                self.seen[list as usize] = now[list as usize];
                return Ok(list);
            }
            // The client holds the sender.
            let _ = versions.changed().await;
        }
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Changes").field(&self.client).finish()
    }
}

impl Client {
    /// Has the server tell when its lists change, from now on. To keep a run's tools up to date,
    /// [`Listing::live`](crate::Listing::live) is all that is needed.
    ///
    /// # Errors
    /// If the server cannot be reached.
    pub async fn changes(&self) -> Result<Changes> {
        self.listen().await?;
        Ok(Changes { client: self.clone(), seen: self.0.versions.now() })
    }

    /// The same `Arc` for as long as the list stands.
    pub(super) async fn current_list(&self) -> Result<Arc<Vec<Tool>>> {
        let mut cached = self.0.cached.lock().await;
        self.listen().await?;
        // Read first, so that a change during the listing counts.
        let version = self.0.versions.now()[List::Tools as usize];
        cached.take_if(|it| it.version != version || it.at.elapsed() > LIST_IS_KEPT_FOR);
        if let Some(cached) = &*cached {
            return Ok(cached.tools.clone());
        }
        let tools = Arc::new(self.list().await?);
        *cached = Some(Cached { tools: tools.clone(), version, at: Instant::now() });
        Ok(tools)
    }

    /// Since protocol version 2026-07-28 a server tells only those who ask.
    async fn listen(&self) -> Result<()> {
        let session = self.session().await?;
        let info = session.peer.peer_info().filter(|info| !info.protocol_version.has_initialize());
        let (Some(info), Ok(listening)) = (info, session.listening.clone().try_lock_owned()) else {
            return Ok(());
        };
        let mut wanted = SubscriptionFilter::new();
        wanted.tools_list_changed = Some(true);
        wanted.resources_list_changed = Some(true);
        wanted.prompts_list_changed = Some(true);
        let wanted = wanted.supported_by(&info.capabilities);
        if wanted == SubscriptionFilter::new() {
            return Ok(());
        }
        let subscribed =
            self.in_time("does not tell of changes", session.peer.listen(wanted)).await;
        let versions = self.0.versions.clone();
        self.0.runtime.spawn(async move {
            match subscribed {
                Ok(mut subscription) => {
                    // The switchboard has counted each already.
                    while let Ok(Some(_)) = subscription.next().await {}
                    tokio::time::sleep(LISTEN_AGAIN_AFTER).await;
                }
                // Its tools work all the same.
                Err(error) => {
                    tracing::warn!("{error}");
                    tokio::time::sleep(LIST_IS_KEPT_FOR).await;
                }
            }
            drop(listening);
            versions.bump(&List::ALL);
        });
        Ok(())
    }
}
