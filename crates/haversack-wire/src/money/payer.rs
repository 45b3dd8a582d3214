//! The runtime's side of paying, which knows of runs and budgets.

use std::fmt;
use std::sync::Arc;

use super::{Charge, Quote, TokenCount, Usd};
use crate::error::{Error, ErrorKind, Result};
use crate::future::BoxFuture;

tokio::task_local! {
    static PAYER: Arc<dyn Payer>;
}

/// Whoever a request is charged to. The [module](crate::runtime) has an example.
pub trait Payer: Send + Sync + 'static {
    /// Takes note of an attempt that has ended, also one that broke off or was dropped.
    fn pay(&self, charge: &Charge<'_>);

    /// Whether each attempt must [`reserve`](Self::reserve) first. Its model must then have a price.
    fn is_limited(&self) -> bool {
        false
    }

    /// Sets aside the most that `quote` may cost, after [lowering](Quote::lower_to) it if need be.
    /// An error fails the request, unsent and with no retry. By default it gives one.
    fn reserve<'a>(&'a self, quote: &'a mut Quote) -> BoxFuture<'a, Result<Box<dyn Reservation>>> {
        let _ = quote;
        let message = "a `Payer` that is limited must implement `reserve`";
        Box::pin(std::future::ready(Err(Error::new(ErrorKind::Config, message))))
    }

    /// The provider's count of an earlier request of the conversation, which makes a quote closer.
    fn token_count(&self) -> Option<TokenCount> {
        None
    }

    /// Keeps the provider's count of this request for the next.
    fn keep_token_count(&self, counted: TokenCount) {
        let _ = counted;
    }

    /// The `gen_ai.conversation.id` of the spans of embeddings.
    fn conversation_id(&self) -> Option<&str> {
        None
    }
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
    fn stored(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::ready(()))
    }
}

/// `work`, with the embeddings that it makes charged to `payer`.
pub fn paid_by<F: Future>(payer: Arc<dyn Payer>, work: F) -> impl Future<Output = F::Output> {
    PAYER.scope(payer, work)
}

/// The payer of the innermost [`paid_by`].
pub fn current_payer() -> Option<Arc<dyn Payer>> {
    PAYER.try_with(Arc::clone).ok()
}
