//! The runtime's side of paying, which knows of runs and budgets.

use std::fmt;
use std::sync::Arc;

use super::{Charge, Quote, TokenCount, Usd};
use crate::error::Result;
use crate::future::BoxFuture;

tokio::task_local! {
    static PAYER: Arc<dyn Payer>;
}

/// Whoever a request is charged to. haversack's runtime implements it; programs do not.
pub trait Payer: Send + Sync + 'static {
    /// Takes note of a request that has ended.
    fn pay(&self, charge: &Charge<'_>);

    /// Whether each request must [`reserve`](Self::reserve) first.
    fn is_limited(&self) -> bool;

    /// Sets aside the most that `quote` may cost, after lowering it if need be.
    fn reserve<'a>(&'a self, quote: &'a mut Quote) -> BoxFuture<'a, Result<Box<dyn Reservation>>>;

    /// The provider's count of an earlier request of the conversation.
    fn token_count(&self) -> Option<TokenCount> {
        None
    }

    /// Keeps the provider's count of this request for the next.
    fn keep_token_count(&self, counted: TokenCount) {
        let _ = counted;
    }

    /// The stored session's id, for spans.
    fn conversation_id(&self) -> Option<&str>;
}

impl fmt::Debug for dyn Payer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Payer")
    }
}

/// Money that is set aside for one request. Dropping it unsettled gives it back.
pub trait Reservation: Send {
    /// Puts what the request cost in its place.
    fn settle(&mut self, cost: Usd);

    /// Waits until other processes can see that.
    fn stored(&mut self) -> BoxFuture<'_, ()>;
}

/// `work`, with the embeddings that it makes charged to `payer`.
pub fn paid_by<F: Future>(payer: Arc<dyn Payer>, work: F) -> impl Future<Output = F::Output> {
    PAYER.scope(payer, work)
}

/// The payer of the innermost [`paid_by`].
pub fn current_payer() -> Option<Arc<dyn Payer>> {
    PAYER.try_with(Arc::clone).ok()
}
