//! Polling a future only when it has something to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;
use haversack_wire::BoxFuture;

/// A future that is polled only after it was woken.
///
/// The reader of a stream comes back after every event, mostly before the next has arrived. Finding
/// that out would take a walk down the whole engine to the socket.
pub(super) struct WhenWoken<T> {
    future: BoxFuture<'static, T>,
    alarm: Arc<Alarm>,
    /// Of `alarm`.
    waker: Waker,
}

struct Alarm {
    has_rung: AtomicBool,
    reader: AtomicWaker,
}

impl<T> WhenWoken<T> {
    pub(super) fn new(future: BoxFuture<'static, T>) -> Self {
        let alarm = Arc::new(Alarm { has_rung: AtomicBool::new(true), reader: AtomicWaker::new() });
        Self { future, waker: alarm.clone().into(), alarm }
    }

    pub(super) fn poll(&mut self, cx: &Context<'_>) -> Poll<T> {
        self.alarm.reader.register(cx.waker());
        if !self.alarm.has_rung.swap(false, Ordering::AcqRel) {
            return Poll::Pending;
        }
        self.future.as_mut().poll(&mut Context::from_waker(&self.waker))
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.reader.wake();
    }
}
