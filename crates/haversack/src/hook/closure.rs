//! Hooks made from closures.

use std::fmt;
use std::sync::Arc;

use haversack_wire::BoxFuture;

use super::{Hook, HookEvent, HookResult, Point};
use crate::context::{Context, Provides};

type Body<D, E> = dyn for<'a> Fn(Context<D>, &'a mut E) -> BoxFuture<'a, HookResult> + Send + Sync;

/// A hook for one point of a run, made by [`on`] or [`on_async`]. It fits any deps that provide a
/// `D`.
pub struct FnHook<D: ?Sized, E>(Arc<Body<D, E>>);

/// What [`on`] takes: a closure or a function that is not async.
#[diagnostic::on_unimplemented(
    message = "`hook::on` takes a closure that is not async, and returns a `HookResult`",
    label = "not a `Fn(&Context<Deps>, &mut Event) -> HookResult`",
    note = "async code goes to `hook::on_async`, which takes both by value and gives the event back: \
            `hook::on_async(|ctx: Context<Deps>, event: BeforeTool| async move {{ …; Ok(event) }})`"
)]
pub trait HookFn<D: ?Sized, E>: Fn(&Context<D>, &mut E) -> HookResult {}

#[diagnostic::do_not_recommend]
impl<D: ?Sized, E, F: Fn(&Context<D>, &mut E) -> HookResult> HookFn<D, E> for F {}

/// A hook that runs `body` at the point that the type of its second parameter names. It runs on the
/// executor, so it should not block. One that needs no deps can take a `&Context<_>`.
///
/// ```
/// use haversack::hook::{self, AfterModel};
/// use haversack::{Context, testing::ScriptedModel};
///
/// let shout = hook::on(|_: &Context, after: &mut AfterModel| {
///     after.set_text(after.reply.message.text().to_uppercase());
///     Ok(())
/// });
/// let model = ScriptedModel::new().text("Hello.").model();
/// assert_eq!(model.call("Hi").hook(shout).blocking().call()?.text(), "HELLO.");
/// # Ok::<(), haversack::Error>(())
/// ```
pub fn on<D: ?Sized + 'static, E: HookEvent>(
    body: impl HookFn<D, E> + Send + Sync + 'static,
) -> FnHook<D, E> {
    FnHook(Arc::new(move |ctx, event| Box::pin(std::future::ready(body(&ctx, event)))))
}

/// Like [`on`], for async code. `body` takes the event and gives it back.
///
/// ```
/// use haversack::Context;
/// use haversack::hook::{self, UserMessage};
///
/// let count = hook::on_async(|ctx: Context, event: UserMessage| async move {
///     ctx.state().update("turns", |n: Option<u32>| n.unwrap_or(0) + 1).await?;
///     Ok(event)
/// });
/// ```
pub fn on_async<D: ?Sized + 'static, E: HookEvent, Fut>(
    body: impl Fn(Context<D>, E) -> Fut + Send + Sync + 'static,
) -> FnHook<D, E>
where
    Fut: Future<Output = HookResult<E>> + Send + 'static,
{
    FnHook(Arc::new(move |ctx, event| {
        let running = body(ctx, event.clone());
        Box::pin(async move { running.await.map(|changed| *event = changed) })
    }))
}

#[diagnostic::do_not_recommend]
impl<D, Need, E> Hook<D> for FnHook<Need, E>
where
    D: ?Sized + Provides<Need>,
    Need: ?Sized + Send + Sync + 'static,
    E: HookEvent,
{
    methods_through_dispatch!(D);

    fn handles(&self, point: &str) -> bool {
        point == E::NAME
    }

    fn defines(&self, point: &str) -> bool {
        point == E::NAME
    }

    fn dispatch<'a>(&'a self, ctx: Context<D>, point: Point<'a>) -> BoxFuture<'a, HookResult> {
        match E::from_point(point) {
            Some(event) => (self.0)(ctx.part(), event),
            None => Box::pin(async { Ok(()) }),
        }
    }
}

impl<D: ?Sized, E> Clone for FnHook<D, E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<D: ?Sized, E: HookEvent> fmt::Debug for FnHook<D, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FnHook").field(&E::NAME).finish()
    }
}
