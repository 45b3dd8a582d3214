//! The work behind a stream, which goes on while nobody reads.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use haversack_wire::{BoxFuture, Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;

use crate::sync::{AbortOnDrop, lock};

/// A future in a task of its own. Unlike a plain task, it is gone once this has been dropped, so
/// that the next run finds the tools stopped and the session free.
pub(super) struct Task<T> {
    future: Arc<Mutex<Option<BoxFuture<'static, T>>>>,
    /// `None` without a runtime, where only the reader can poll it.
    spawned: Option<AbortOnDrop<T>>,
}

impl<T: Send + 'static> Task<Result<T>> {
    pub(super) fn start(future: BoxFuture<'static, Result<T>>) -> Self {
        let future = Arc::new(Mutex::new(Some(future)));
        let shared = future.clone();
        let work = poll_fn(move |cx| poll_shared(&shared, cx));
        // Entering a subscriber costs at each piece of the reply, so it is skipped if none listens.
        let spawned = Handle::try_current().ok().map(|runtime| match LevelFilter::current() {
            LevelFilter::OFF => AbortOnDrop(runtime.spawn(work)),
            _ => AbortOnDrop(runtime.spawn(work.with_current_subscriber())),
        });
        Self { future, spawned }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let Some(AbortOnDrop(task)) = &mut self.spawned else {
            return poll_shared(&self.future, cx);
        };
        Poll::Ready(ready!(Pin::new(task).poll(cx)).unwrap_or_else(|error| {
            if let Ok(panic) = error.try_into_panic() {
                std::panic::resume_unwind(panic);
            }
            let message = "the tokio runtime on which this stream was started has shut down";
            Err(Error::new(ErrorKind::Config, message))
        }))
    }
}

fn poll_shared<T>(future: &Mutex<Option<BoxFuture<'static, T>>>, cx: &mut Context<'_>) -> Poll<T> {
    lock(future).as_mut().map_or(Poll::Pending, |future| future.as_mut().poll(cx))
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        let future = lock(&self.future).take();
        drop(future);
    }
}
