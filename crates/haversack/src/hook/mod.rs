//! Code that runs at fixed points of a call or an agent's run.
//!
//! A hook is a [`Hook`] implementation, or a closure given to [`on`] or [`on_async`]. Hooks run in
//! the order in which they were added, and each sees what the one before changed.
//!
//! ```
//! use haversack::hook::{self, BeforeTool};
//! use haversack::{Agent, Context};
//!
//! struct User { is_admin: bool }
//!
//! let agent = Agent::<User>::new("support").hook(hook::on(|ctx: &Context<User>, tool: &mut BeforeTool| {
//!     if tool.call().name() == "delete_account" && !ctx.deps.is_admin {
//!         tool.deny("Only an administrator may do that.");
//!     }
//!     Ok(())
//! }));
//! ```
//!
//! A closure fits any deps that provide the ones it names. A type that needs no deps can implement
//! `Hook<D>` for every `D`.
//!
//! # Failure
//!
//! An error or a panic in a hook fails the run, with kind `Hook` and the history so far. If it is
//! `before_tool`, the tool does not run; if it is `after_model` or `after_tool`, the reply or the result
//! is withheld. When a stored session goes on with a new message, a second failure of `after_step` or
//! `before_handoff` on the same step is only logged.
//!
//! A cancel or an abort interrupts `before_model`, `stream_chunk` and the tool hooks, and waits for the
//! others. A result from outside still passes `after_tool`, since it cannot be given again.

mod compaction;
mod events;

use std::any::type_name;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

pub use boxed::{BoxHook, boxed};
pub use closure::{FnHook, HookFn, on, on_async};
pub(crate) use compaction::Strategy;
pub use compaction::{AfterCompaction, BeforeCompaction};
pub use events::{
    AfterModel, AfterStep, AfterTool, BeforeHandoff, BeforeModel, BeforeTool, MissingTool, RunEnd,
    StreamChunk, UserMessage,
};
use haversack_wire::runtime::paid_by;
use haversack_wire::{BoxError, BoxFuture, Error, ErrorKind};

use crate::context::{AnyContext, Context, Scope};
use crate::unwind::contain_async;

/// What a hook returns. An error, like a panic, fails the run with [`ErrorKind::Hook`].
pub type HookResult<T = ()> = Result<T, BoxError>;

mod sealed {
    #![allow(unreachable_pub, reason = "public but unnameable, so that they can change")]
    pub trait Sealed {}
}

/// One of the types in this module that a hook is shown.
pub trait HookEvent: sealed::Sealed + Clone + Send + 'static {
    #[doc(hidden)]
    const NAME: &'static str;
    #[doc(hidden)]
    fn point(&mut self) -> Point<'_>;
    #[doc(hidden)]
    fn from_point(point: Point<'_>) -> Option<&mut Self>;
}

/// The future of a method that a hook does not define.
struct LeftOut;

impl Future for LeftOut {
    type Output = HookResult;

    fn poll(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<HookResult> {
        Poll::Ready(Ok(()))
    }
}

fn is_left_out<H, C, E, F>(_method: impl FnOnce(H, C, E) -> F) -> bool {
    type_name::<F>() == type_name::<LeftOut>()
}

macro_rules! points {
    ($($(#[$doc:meta])* $method:ident($event:ident);)*) => {
        /// Code that runs at fixed points of a run whose deps are `D`. Implement the methods that
        /// you need, as `async fn`.
        ///
        /// The hooks of the call or agent that a run starts with hold for the whole run; those of
        /// a handoff's target hold while it is active.
        /// Those that a `resume` adds hold through handoffs too. An agent that is a tool has only its own.
        ///
        /// ```
        /// use haversack::hook::{HookResult, UserMessage};
        /// use haversack::{Agent, Context, Hook, Outcome, testing::ScriptedModel};
        ///
        /// struct NoPasswords;
        ///
        /// impl Hook for NoPasswords {
        ///     async fn user_message(&self, _: &Context, user: &mut UserMessage) -> HookResult {
        ///         if user.message.text().contains("password") {
        ///             user.reject("Send no passwords.");
        ///         }
        ///         Ok(())
        ///     }
        /// }
        ///
        /// let agent: Agent = Agent::new("support").model(ScriptedModel::new()).hook(NoPasswords);
        /// let response = agent.run(&Context::new(()), "My password is tea.").blocking().call()?;
        /// assert!(matches!(response.outcome(), Some(Outcome::Rejected { .. })));
        /// # Ok::<(), haversack::Error>(())
        /// ```
        #[diagnostic::on_unimplemented(
            message = "this hook does not take `Context<{D}>`, which is what the call or agent provides",
            label = "`{Self}` needs other deps",
            note = "a hook is a `Hook<{D}>`, or a closure over `Context<{D}>` given to `hook::on` or `hook::on_async`"
        )]
        pub trait Hook<D: ?Sized + Send + Sync + 'static = ()>: Send + Sync + 'static {
            $(
                $(#[$doc])*
                fn $method(&self, ctx: &Context<D>, event: &mut $event) -> impl Future<Output = HookResult> + Send {
                    let _ = (ctx, event);
                    LeftOut
                }
            )*

            #[doc(hidden)]
            fn handles(&self, _point: &str) -> bool {
                true
            }

            /// Whether it has a method of its own at that point. One that ends by passing the event on to
            /// a hook without that method counts as none, so this must not decide whether it is run.
            #[doc(hidden)]
            fn defines(&self, point: &str) -> bool {
                $((point == $event::NAME && !is_left_out(Self::$method)))||*
            }

            #[doc(hidden)]
            fn dispatch<'a>(&'a self, ctx: Context<D>, point: Point<'a>) -> BoxFuture<'a, HookResult> {
                match point {
                    $(Point::$event(event) => Box::pin(async move { self.$method(&ctx, event).await }),)*
                }
            }
        }

        #[diagnostic::do_not_recommend]
        impl<D: ?Sized + Send + Sync + 'static, H: Hook<D>> Hook<D> for Arc<H> {
            $(
                fn $method(&self, ctx: &Context<D>, event: &mut $event) -> impl Future<Output = HookResult> + Send {
                    (**self).$method(ctx, event)
                }
            )*

            fn handles(&self, point: &str) -> bool {
                (**self).handles(point)
            }

            fn defines(&self, point: &str) -> bool {
                (**self).defines(point)
            }

            fn dispatch<'a>(&'a self, ctx: Context<D>, point: Point<'a>) -> BoxFuture<'a, HookResult> {
                (**self).dispatch(ctx, point)
            }
        }

        /// For a hook that implements `dispatch`, so that another can wrap it and call its methods.
        macro_rules! methods_through_dispatch {
            ($deps:ty) => {$(
                async fn $method(&self, ctx: &Context<$deps>, event: &mut $crate::hook::$event) -> HookResult {
                    self.dispatch(ctx.clone(), Point::$event(event)).await
                }
            )*};
        }

        #[doc(hidden)]
        #[derive(Debug)]
        #[non_exhaustive]
        pub enum Point<'a> {
            $($event(&'a mut $event),)*
        }

        $(
            impl sealed::Sealed for $event {}

            impl HookEvent for $event {
                const NAME: &'static str = stringify!($method);

                fn point(&mut self) -> Point<'_> {
                    Point::$event(self)
                }

                fn from_point(point: Point<'_>) -> Option<&mut Self> {
                    if let Point::$event(event) = point { Some(event) } else { None }
                }
            }
        )*
    };
}

points! {
    /// May rewrite or reject a user's message.
    ///
    /// It is shown those that follow the last reply or tool result of an input; earlier ones count as
    /// history. A reply that ends the input is a prefill, and does not count as the last.
    user_message(UserMessage);
    /// May edit the request, or supply the reply.
    ///
    /// What it changes through `ctx.run()` holds from this request on, and is merged with the edits that
    /// hooks have made to the request. A trim shortens the edited history. Tools and parameters are merged
    /// one by one, and a tool that an edit removed stays out.
    ///
    /// The run fails with kind `Hook` if an edit and an action change the same thing in different ways: the
    /// history against `set_messages`, the instructions, one tool, one parameter, or the model's name,
    /// connection or limits against `set_model`. To avoid that, put the hook that steers first.
    before_model(BeforeModel);
    /// May change a piece of a streamed reply.
    stream_chunk(StreamChunk);
    /// May rewrite the reply. No stream or follower sees any of it before, unless a hook has
    /// `stream_chunk` for its pieces.
    after_model(AfterModel);
    /// May edit a call's arguments, deny it, or supply its result. Runs before the check for
    /// approval, and again once the call is approved, when its arguments can no longer change.
    ///
    /// It runs only for a known tool with valid arguments. After an approval every hook sees the approved
    /// arguments, and can still deny or respond. Only that second run's steering counts; the tokens of both
    /// do. If the decision edited the arguments and a hook changes those, the call waits for another decision.
    before_tool(BeforeTool);
    /// May add a tool again that a stored session knows only by name, so that its call can go on.
    missing_tool(MissingTool);
    /// May rewrite a call's result.
    ///
    /// It also sees the result of an unknown tool, of invalid arguments, of `before_tool` and from outside.
    /// It does not see a result that you give by hand, a `Decision::deny`, or a call that was cut short.
    after_tool(AfterTool);
    /// May filter the history that the next agent gets.
    before_handoff(BeforeHandoff);
    /// Runs once a reply and its results are in the history. After a failure or a crash, a stored
    /// session may run it again for the same step. To keep a result from the model, use `after_tool`.
    after_step(AfterStep);
    /// May say what is to stand for older messages, in place of the library's summary.
    before_compaction(BeforeCompaction);
    /// Runs once the model's view has been made smaller.
    after_compaction(AfterCompaction);
    /// Runs when the run ends with an outcome, a pause for approval and a rejected message included.
    /// It does not run for a run that fails.
    run_end(RunEnd);
}

// After `points!`, which defines a macro that they use.
mod boxed;
mod closure;

/// A hook with its deps' type erased.
#[derive(Clone)]
pub(crate) struct AnyHook(Arc<dyn Erased>);

impl AnyHook {
    pub(crate) fn new<D: ?Sized + Send + Sync + 'static>(hook: impl Hook<D>) -> Self {
        Self(Arc::new(Typed(hook, PhantomData::<fn(&D)>)))
    }

    pub(crate) fn handles(&self, point: &str) -> bool {
        self.0.handles(point)
    }

    pub(crate) fn defines<E: HookEvent>(&self) -> bool {
        self.0.defines(E::NAME)
    }

    pub(crate) async fn run<E: HookEvent>(
        &self,
        ctx: &AnyContext,
        scope: &Arc<Scope>,
        event: &mut E,
    ) -> Result<(), Error> {
        let error = |what| Error::new(ErrorKind::Hook, format!("a `{}` hook {what}", E::NAME));
        let running = contain_async(async { self.0.run(ctx, scope, event.point()).await });
        paid_by(scope.clone(), running)
            .await
            .map_err(|message| error(format!("panicked: {message}")))?
            .map_err(|source| error(format!("failed: {source}")).with_source(source))
    }
}

trait Erased: Send + Sync {
    fn handles(&self, point: &str) -> bool;
    fn defines(&self, point: &str) -> bool;
    fn run<'a>(
        &'a self,
        ctx: &AnyContext,
        scope: &Arc<Scope>,
        point: Point<'a>,
    ) -> BoxFuture<'a, HookResult>;
}

struct Typed<H, D: ?Sized>(H, PhantomData<fn(&D)>);

impl<H: Hook<D>, D: ?Sized + Send + Sync + 'static> Erased for Typed<H, D> {
    fn handles(&self, point: &str) -> bool {
        self.0.handles(point)
    }

    fn defines(&self, point: &str) -> bool {
        self.0.defines(point)
    }

    fn run<'a>(
        &'a self,
        ctx: &AnyContext,
        scope: &Arc<Scope>,
        point: Point<'a>,
    ) -> BoxFuture<'a, HookResult> {
        self.0.dispatch(ctx.enter(scope), point)
    }
}
