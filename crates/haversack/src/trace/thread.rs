//! Taking the current span to another thread.

use tracing::{Span, dispatcher};

/// `work`, made to run in this thread's span and with its subscriber, which need not be global.
pub(crate) fn in_current_trace<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let span = Span::current();
    move || match span.with_subscriber(|(_, subscriber)| subscriber.clone()) {
        Some(subscriber) => dispatcher::with_default(&subscriber, || {
            let _entered = span.entered();
            work()
        }),
        None => work(),
    }
}
