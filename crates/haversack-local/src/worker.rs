//! A thread for each model, which keeps it loaded and serves its callers in turn.

use crate::error::setup;
use haversack_wire::Result;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, PoisonError};
use tokio::sync::oneshot;

/// Whether anybody still waits for the work in hand.
pub(crate) type Wanted<'a> = &'a dyn Fn() -> bool;

type Job<M> = Box<dyn FnOnce(&mut Option<M>) + Send>;

/// Dropping it ends the threads, and so frees the models, once their queues are empty.
pub(crate) struct Workers<M>(Mutex<HashMap<String, Sender<Job<M>>>>);

impl<M: 'static> Workers<M> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// Queues `job` for the thread of `model`. It gets the place where that model is kept, empty
    /// at first. A job that panics empties it again, and its caller sees its channel close.
    pub(crate) fn submit(
        &self,
        model: &str,
        job: impl FnOnce(&mut Option<M>) + Send + 'static,
    ) -> Result<()> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !queues.contains_key(model) {
            queues.insert(model.to_owned(), spawn()?);
        }
        queues[model].send(Box::new(job)).map_err(|_| crate::error::crashed())
    }

    /// Runs `job` on the thread of `model`, and waits for its result.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        model: &str,
        job: impl FnOnce(&mut Option<M>, Wanted<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        self.submit(model, move |slot| {
            let result = job(slot, &|| !sender.is_closed());
            let _ = sender.send(result);
        })?;
        receiver.await.map_err(|_| crate::error::crashed())?
    }
}

fn spawn<M: 'static>() -> Result<Sender<Job<M>>> {
    let (sender, jobs) = channel::<Job<M>>();
    let serve = move || {
        let mut slot = None;
        for job in jobs {
            if catch_unwind(AssertUnwindSafe(|| job(&mut slot))).is_err() {
                slot = None;
            }
        }
    };
    // Compiling a deeply nested schema recurses, so the stack is as large as a main thread's.
    let thread = std::thread::Builder::new().name("haversack-local".into()).stack_size(8 << 20);
    thread
        .spawn(serve)
        .map_err(|error| setup(format!("cannot start the model's thread: {error}")))?;
    Ok(sender)
}

/// The model in `slot`, loaded now if this is its first use.
pub(crate) fn loaded<M>(slot: &mut Option<M>, load: impl FnOnce() -> Result<M>) -> Result<&mut M> {
    match slot {
        Some(model) => Ok(model),
        None => Ok(slot.insert(load()?)),
    }
}
