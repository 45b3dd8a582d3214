//! Updating a stored key by compare-and-swap.
//!
//! Rivals that all try again at once cost the store the square of their number, so those of one
//! process take turns once any has lost. The swap is what keeps updates atomic, and a turn only
//! saves work: an update that is no longer polled is soon passed over.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use haversack_wire::Result;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{sleep, timeout};

use crate::store::{Owner, Store};
use crate::sync::lock;

const FIRST_PATIENCE: Duration = Duration::from_millis(250);

/// The keys that are contended, by [`line_name`].
static LINES: Mutex<BTreeMap<String, Weak<Line>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Line {
    /// Replaced when whoever has it makes no progress.
    turn: Mutex<Arc<tokio::sync::Mutex<()>>>,
    turns_taken: AtomicU64,
}

pub(super) async fn update<T>(
    store: &dyn Store,
    owner: Owner<'_>,
    key: &str,
    mut change: impl FnMut(Option<&str>) -> Result<(T, String)>,
) -> Result<T> {
    let name = line_name(owner, key);
    let mut is_contended = lock(&LINES).get(&name).is_some_and(|line| line.strong_count() > 0);
    let mut turn = None;
    let mut losses = 0;
    loop {
        if turn.is_some() {
            losses += 1;
            back_off(losses).await;
        } else if is_contended {
            let line = Line::join(&name);
            turn = Some((line.wait().await, line));
        }
        let old = store.get_state(owner, key).await?;
        let (new, json) = change(old.as_deref())?;
        if store.swap_state(owner, key, old.as_deref(), &json).await? {
            return Ok(new);
        }
        is_contended = true;
    }
}

fn line_name(owner: Owner<'_>, key: &str) -> String {
    format!("{owner:?}{key}")
}

impl Line {
    fn join(name: &str) -> Arc<Self> {
        let mut lines = lock(&LINES);
        lines.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            lines.retain(|_, line| line.strong_count() > 0);
            let line = Arc::default();
            lines.insert(name.to_owned(), Arc::downgrade(&line));
            line
        })
    }

    async fn wait(&self) -> OwnedMutexGuard<()> {
        let mut patience = FIRST_PATIENCE;
        loop {
            let turn = lock(&self.turn).clone();
            let mut waiting = pin!(turn.clone().lock_owned());
            while Arc::ptr_eq(&turn, &lock(&self.turn)) {
                let taken = self.turns_taken.load(Ordering::Relaxed);
                if let Ok(guard) = timeout(patience, &mut waiting).await {
                    self.turns_taken.fetch_add(1, Ordering::Relaxed);
                    return guard;
                }
                patience = patience.saturating_mul(2);
                let mut current = lock(&self.turn);
                let is_stuck = self.turns_taken.load(Ordering::Relaxed) == taken;
                if is_stuck && Arc::ptr_eq(&turn, &current) {
                    *current = Arc::default();
                }
            }
        }
    }
}

/// Makes way for a rival in another process.
async fn back_off(losses: u32) {
    let longest = 1000_u64 << losses.min(7);
    sleep(Duration::from_micros(getrandom::u64().unwrap_or_default() % longest)).await;
}
