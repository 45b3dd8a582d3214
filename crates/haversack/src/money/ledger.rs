//! A named budget as it is stored: one key, which is only ever swapped.
//!
//! So every store keeps budgets, as long as its swap is atomic.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use haversack_wire::runtime::Quote;
use haversack_wire::{Error, ErrorKind, Result, Usd};
use serde::{Deserialize, Serialize};

use crate::store::{Owner, Store};

/// Apart from every application's own keys.
pub(crate) const LEDGERS: Owner<'static> = Owner::App("haversack:budgets");
const VERSION: u32 = 1;
const MOST_SWAPS: u32 = 200;
/// For so long after its lease, a worker that was only cut off can still say what it spent.
const GRACE: Duration = Duration::from_secs(3600);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    version: u32,
    settled: Usd,
    /// By id: the amount, and when its lease ends, in milliseconds since 1970.
    open: BTreeMap<String, (Usd, u64)>,
    #[serde(skip)]
    now: u64,
}

/// What a budget says to a request.
pub(crate) enum Verdict {
    /// This much is set aside, which may be less than was asked for.
    Granted(Quote),
    /// It may fit once others have settled.
    Busy,
    Spent,
}

/// Where a budget stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Balance {
    /// What requests have cost, with all that was reserved by workers that have died.
    pub spent: Usd,
    /// The most that the requests which are under way can cost.
    pub reserved: Usd,
}

impl Balance {
    /// Only what is really spent lowers a request. What others have reserved makes it wait.
    pub(crate) fn judge(self, quote: &Quote, limit: Usd) -> Verdict {
        let room = limit.saturating_sub(self.spent);
        let mut quote = quote.clone();
        if !quote.lower_to(room) {
            Verdict::Spent
        } else if quote.most() + self.reserved > room {
            Verdict::Busy
        } else {
            Verdict::Granted(quote)
        }
    }
}

impl Ledger {
    /// Does `change` to the budget `name`, again if another process came between.
    pub(crate) async fn update<T>(
        store: &dyn Store,
        name: &str,
        change: impl Fn(&mut Self) -> T,
    ) -> Result<T> {
        for tries in 0..MOST_SWAPS {
            let stored = store.get_state(LEDGERS, name).await?;
            let before = Self::read(name, stored.as_deref())?;
            let mut ledger = before.clone();
            let done = change(&mut ledger);
            if ledger == before {
                return Ok(done);
            }
            let text = serde_json::to_string(&ledger).expect("it has only texts for keys");
            if store.swap_state(LEDGERS, name, stored.as_deref(), &text).await? {
                return Ok(done);
            }
            let pause = getrandom::u64().unwrap_or_default() % (2 << tries.min(5));
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        let message =
            format!("the store refused {MOST_SWAPS} swaps in a row; check its `swap_state`");
        Err(Error::new(ErrorKind::Store, message))
    }

    fn read(name: &str, stored: Option<&str>) -> Result<Self> {
        let new = || Some(Self { version: VERSION, ..Self::default() });
        let ledger = stored.map_or_else(new, |text| serde_json::from_str(text).ok());
        let Some(mut ledger) = ledger.filter(|ledger| ledger.version == VERSION) else {
            let message =
                format!("the budget {name:?} is damaged, or of a later version of haversack");
            return Err(Error::new(ErrorKind::Store, message));
        };
        ledger.now = millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        let horizon = ledger.now.saturating_sub(millis(GRACE));
        let given_up = ledger.open.extract_if(.., |_, (_, until)| *until < horizon);
        ledger.settled += given_up.map(|(_, (amount, _))| amount).sum();
        Ok(ledger)
    }

    pub(crate) fn balance(&self) -> Balance {
        let mut balance = Balance { spent: self.settled, reserved: Usd::ZERO };
        for &(amount, until) in self.open.values() {
            *if until < self.now { &mut balance.spent } else { &mut balance.reserved } += amount;
        }
        balance
    }

    pub(crate) fn reserve(&mut self, id: &str, amount: Usd, lease: Duration) {
        self.open.insert(id.to_owned(), (amount, self.now.saturating_add(millis(lease))));
    }

    pub(crate) fn holds(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    pub(crate) fn renew(&mut self, id: &str, lease: Duration) {
        if let Some(&(amount, _)) = self.open.get(id) {
            self.reserve(id, amount, lease);
        }
    }

    /// Counts once, however often it is told.
    pub(crate) fn settle(&mut self, id: &str, cost: Usd) {
        if self.open.remove(id).is_some() {
            self.settled += cost;
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
