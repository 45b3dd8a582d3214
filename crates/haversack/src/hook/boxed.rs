//! Hooks of different types as values of one.

use std::fmt;
use std::sync::Arc;

use haversack_wire::BoxFuture;

use super::{Hook, HookResult, Point};
use crate::context::{Context, Provides};

/// Any hook for a `Context<D>`, made by [`boxed()`]. Cheap to clone. It fits any deps that provide a
/// `D`.
pub struct BoxHook<D: ?Sized = ()>(Arc<dyn Dispatch<D>>);

/// Hides the type of `hook`, so that it can be kept in a list or a field.
///
/// ```
/// use haversack::hook::{self, BoxHook, UserMessage};
/// use haversack::{Agent, Context, Hook};
///
/// struct Audit;
/// impl Hook for Audit {}
///
/// let trim = hook::on(|_: &Context, user: &mut UserMessage| {
///     user.set_text(user.message.text().trim());
///     Ok(())
/// });
/// let standard: Vec<BoxHook> = vec![hook::boxed(Audit), hook::boxed(trim)];
/// let agent: Agent = Agent::new("support").hooks(standard.clone());
/// ```
pub fn boxed<D: ?Sized + Send + Sync + 'static>(hook: impl Hook<D>) -> BoxHook<D> {
    BoxHook(Arc::new(hook))
}

/// The part of [`Hook`] that can be a trait object.
trait Dispatch<D: ?Sized>: Send + Sync {
    fn wants(&self, point: &str) -> bool;
    fn has_method(&self, point: &str) -> bool;
    fn run<'a>(&'a self, ctx: Context<D>, point: Point<'a>) -> BoxFuture<'a, HookResult>;
}

impl<D: ?Sized + Send + Sync + 'static, H: Hook<D>> Dispatch<D> for H {
    fn wants(&self, point: &str) -> bool {
        self.handles(point)
    }

    fn has_method(&self, point: &str) -> bool {
        self.defines(point)
    }

    fn run<'a>(&'a self, ctx: Context<D>, point: Point<'a>) -> BoxFuture<'a, HookResult> {
        self.dispatch(ctx, point)
    }
}

#[diagnostic::do_not_recommend]
impl<D, Need> Hook<D> for BoxHook<Need>
where
    D: ?Sized + Provides<Need>,
    Need: ?Sized + Send + Sync + 'static,
{
    methods_through_dispatch!(D);

    fn handles(&self, point: &str) -> bool {
        (*self.0).wants(point)
    }

    fn defines(&self, point: &str) -> bool {
        (*self.0).has_method(point)
    }

    fn dispatch<'a>(&'a self, ctx: Context<D>, point: Point<'a>) -> BoxFuture<'a, HookResult> {
        (*self.0).run(ctx.part(), point)
    }
}

impl<D: ?Sized> Clone for BoxHook<D> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<D: ?Sized> fmt::Debug for BoxHook<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxHook").finish_non_exhaustive()
    }
}
