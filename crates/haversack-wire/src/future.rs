use std::pin::Pin;

/// A boxed future, as the object-safe traits here return.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A path that most requests do not take, kept out of its caller's state and stack frame.
#[cold]
#[inline(never)]
pub(crate) fn out_of_line<'a, F: Future + Send + 'a>(
    path: impl FnOnce() -> F,
) -> BoxFuture<'a, F::Output> {
    Box::pin(path())
}
