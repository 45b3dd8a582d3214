//! Small pieces of synchronization.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use futures_util::FutureExt as _;
use haversack_wire::BoxFuture;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// Locks through poisoning: a tool that panics must not take the conversation with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `Box::pin` for a large future, which is made in its box and not copied there.
#[inline]
pub(crate) fn pinned<F>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), make()))
}

/// A path that most steps do not take. Its state and its code stay out of the caller's, which keeps a
/// waiting conversation small, and what a step runs close together.
#[cold]
#[inline(never)]
pub(crate) fn out_of_line<'a, F: Future + Send + 'a>(
    path: impl FnOnce() -> F,
) -> BoxFuture<'a, F::Output> {
    pinned(path)
}

/// What `work` comes to, or `None` if `stop` comes first.
pub(crate) fn unless<F: Future + Unpin>(
    mut stop: Option<BoxFuture<'static, ()>>,
    mut work: F,
) -> impl Future<Output = Option<F::Output>> {
    poll_fn(move |cx| match (work.poll_unpin(cx), &mut stop) {
        (Poll::Pending, Some(stop)) => stop.poll_unpin(cx).map(|()| None),
        (polled, _) => polled.map(Some),
    })
}

/// The signal of [`Run::abort`](crate::Run::abort). A step reads it often, and so without a lock.
#[derive(Clone, Default)]
pub(crate) struct Abort(Arc<SetOnce<()>>);

impl Abort {
    pub(crate) fn raise(&self) {
        let _ = self.0.set(());
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.0.initialized()
    }

    pub(crate) async fn raised(&self) {
        self.0.wait().await;
    }
}

/// Aborts its task. A blocking one that has a thread already runs on.
pub(crate) struct AbortOnDrop<T>(pub(crate) JoinHandle<T>);

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Ends a run from outside and keeps its history. Clones share one signal.
///
/// Give it to [`Call::cancel_on`](crate::Call::cancel_on). The run then ends with
/// [`Outcome::Cancelled`](crate::Outcome::Cancelled), every call has a result, and the conversation
/// can go on later.
///
/// ```
/// use haversack::{CancelToken, Outcome, testing::ScriptedModel};
///
/// let token = CancelToken::new();
/// let call = ScriptedModel::new().text("The moon.").model().call("Explain tides.").cancel_on(&token);
/// token.cancel(); // From any task, at any time.
/// assert_eq!(call.blocking().call()?.outcome(), Some(&Outcome::Cancelled));
/// # Ok::<(), haversack::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancelToken(CancellationToken);

impl CancelToken {
    /// A token that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels every run that has this token.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether [`CancelToken::cancel`] was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Waits for [`CancelToken::cancel`].
    pub async fn cancelled(&self) {
        self.0.cancelled().await;
    }
}
