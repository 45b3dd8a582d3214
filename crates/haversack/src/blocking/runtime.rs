//! Waiting for a future from code that is not async.

use std::sync::OnceLock;
use std::thread;

use futures_util::Stream;
use futures_util::StreamExt;
use haversack_wire::{Error, ErrorKind, Result};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::trace::in_current_trace;

/// Waits for any of the library's futures, such as `ctx.state().get(…)` in a sync tool.
///
/// ```
/// use haversack::{Context, blocking::block_on};
///
/// let ctx = Context::new(());
/// let visits = block_on(ctx.state().update("visits", |n: Option<u32>| n.unwrap_or(0) + 1))?;
/// assert_eq!(visits, 1);
/// # Ok::<(), haversack::Error>(())
/// ```
///
/// # Errors
/// The future's own, or if the operating system gives no thread to work on.
pub fn block_on<T: Send>(
    future: impl IntoFuture<Output = Result<T>, IntoFuture: Send>,
) -> Result<T> {
    wait(future.into_future())?
}

pub(super) fn wait<T: Send>(future: impl Future<Output = T> + Send) -> Result<T> {
    let runtime = runtime()?;
    if Handle::try_current().is_err() {
        return Ok(runtime.block_on(future));
    }
    // A thread that is inside a runtime may not enter another.
    thread::scope(|scope| {
        let waiting = in_current_trace(|| runtime.block_on(future));
        let waiter = thread::Builder::new().spawn_scoped(scope, waiting).map_err(no_thread)?;
        Ok(waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub(super) fn iterate<T: Send>(
    mut stream: impl Stream<Item = Result<T>> + Unpin + Send,
) -> impl Iterator<Item = Result<T>> {
    std::iter::from_fn(move || wait(stream.next()).unwrap_or_else(|error| Some(Err(error))))
}

/// Its one worker keeps pooled connections alive between calls. The futures run on their callers.
fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let built =
        Builder::new_multi_thread().worker_threads(1).thread_name("haversack").enable_all().build();
    if let Err(spare) = RUNTIME.set(built.map_err(no_thread)?) {
        spare.shutdown_background();
    }
    runtime()
}

fn no_thread(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Config, "cannot start a thread for a blocking call").with_source(error)
}
