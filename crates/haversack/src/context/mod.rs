//! The context, and what cannot be defined without it: tools and actions.

mod action;
mod allowance;
mod definition;
mod deps;
mod env;
mod events;
mod scope;
mod search;
mod setup;
mod snapshot;
mod tool;
mod tool_error;
mod toolkit;

use std::fmt;
use std::sync::Arc;

use haversack_wire::{Providers, ToolCall};

pub use action::Action;
pub(crate) use allowance::Allowance;
pub use definition::ToolDefinition;
use deps::{AnyDeps, Lens};
pub use deps::{DepsRef, Provides};
pub(crate) use env::{Env, stray_action};
pub(crate) use events::{Events, Item};
pub use scope::RunStatus;
pub(crate) use scope::{Control, Recorded, Scope};
pub(crate) use setup::Setup;
pub(crate) use snapshot::Snapshot;
pub use tool::{AnyTool, Arguments, Tool};
pub(crate) use tool_error::Deferred;
pub use tool_error::ToolError;
pub use toolkit::Toolkit;
pub(crate) use toolkit::Tools;

use crate::model::Model;
use crate::sync::AbortOnDrop;
use crate::trace::in_current_trace;

/// What every prompt, tool, hook and agent is handed, and the model never sees. Cheap to clone.
///
/// | | |
/// |---|---|
/// | [`ctx.deps`](Context::deps) | your own values; the only trusted source of identity |
/// | [`ctx.call_id()`](Context::call_id) | the tool call being served |
/// | [`ctx.run()`](Context::run) | the conversation, to read and to steer |
/// | [`ctx.state()`](Context::state), [`ctx.memory()`](Context::memory), [`ctx.artifacts()`](Context::artifacts) | the session's data |
///
/// A bare `Context` has no deps, and a tool that takes one fits any call.
///
/// ```
/// use haversack::{Context, tool};
///
/// struct User { name: String }
///
/// /// Give the user's name.
/// #[tool]
/// fn who_am_i(ctx: Context<User>) -> String {
///     ctx.deps.name.clone()
/// }
///
/// let ctx = Context::new(User { name: "u1".into() });
/// assert_eq!(who_am_i(ctx), "u1");
/// ```
///
/// Deps need not be `Clone`, since clones of a context share them. `Debug` shows nothing of them.
///
/// # Taking one
///
/// The context is a function's first parameter, as `Context<Deps>` or `&Context<Deps>`, under any name.
/// A macro cannot see through a type alias, so a parameter whose type is an alias must be named `ctx`.
///
/// | the function takes | as a tool, it fits | as a prompt, it is called with | as an agent, it runs with |
/// |---|---|---|---|
/// | no context | any call | no context | any context |
/// | a bare `Context` | any call | a `Context<()>` | a `Context<()>` |
/// | `Context<Db>` | a call whose deps are `Db` or provide it | a `Context<Db>` | a `Context<Db>` |
pub struct Context<D: ?Sized = ()> {
    /// The application's own values.
    pub deps: DepsRef<D>,
    /// How `deps` follows from the deps of the conversation.
    lens: Lens,
    pub(crate) env: Arc<Env>,
    /// Present in the context that a prompt, tool or hook is given.
    pub(crate) scope: Option<Arc<Scope>>,
}

impl<D: Send + Sync + 'static> Context<D> {
    /// A context around `deps`, with private data in memory. It keeps no history, so any number of
    /// conversations can share it.
    pub fn new(deps: D) -> Self {
        Self::from_arc(Arc::new(deps))
    }
}

impl<D: ?Sized + Send + Sync + 'static> Context<D> {
    /// Like [`Context::new`], for deps that are shared already or are a trait object.
    pub fn from_arc(deps: Arc<D>) -> Self {
        Self { deps: DepsRef::whole(deps), lens: Lens::default(), env: Arc::default(), scope: None }
    }

    /// This context, with `model` in place of the one that attributes name. It reaches every
    /// handoff and nested agent.
    #[must_use]
    pub fn with_model(&self, model: impl Into<Model>) -> Self {
        let outer = self.scope.as_ref().and_then(|_| self.run().model());
        self.with_env(|env| env.model = Some(model.into().after(outer.as_ref())))
    }

    /// This context, with model ids looked up in `providers`.
    #[must_use]
    pub fn with_providers(&self, providers: Providers) -> Self {
        self.with_env(|env| env.providers = Some(providers))
    }

    /// This context, with messages, tools' arguments and results, and the words of errors
    /// recorded in spans, or kept out of them, whatever the model says. It reaches
    /// every handoff and nested agent. Deps are never recorded.
    #[must_use]
    pub fn with_trace_content(&self, record: bool) -> Self {
        self.with_env(|env| env.trace_content = Some(record))
    }

    /// A context with other deps, and the same model, providers and stored session.
    ///
    /// Without a session it starts with no state, memory or artifacts, since other deps may be
    /// another user's. Within a run or a pipeline's stage it shares them.
    pub fn with_deps<E: Send + Sync + 'static>(&self, deps: E) -> Context<E> {
        let copy = self.sharing_with(deps);
        let is_within = self.scope.is_some() || self.env.is_in_stage;
        if is_within || self.env.stored_session().is_some() {
            return copy;
        }
        copy.with_env(Env::start_empty)
    }

    /// A context with other deps, and the same data.
    pub(crate) fn sharing_with<E: Send + Sync + 'static>(&self, deps: E) -> Context<E> {
        let deps = DepsRef::whole(Arc::new(deps));
        self.viewed(deps.clone(), Lens::constant(deps))
    }

    /// This context as a bare [`Context`].
    pub fn without_deps(&self) -> Context {
        self.sharing_with(())
    }

    /// The context of one part of the deps, for a prompt or an agent that takes only that part.
    pub fn part<Need: ?Sized + Send + Sync + 'static>(&self) -> Context<Need>
    where
        D: Provides<Need>,
    {
        self.part_for::<Need, ()>()
    }

    /// Like [`Context::part`]. `Who` only names the asker in a compile error.
    pub(crate) fn part_for<Need, Who>(&self) -> Context<Need>
    where
        D: Provides<Need, Who>,
        Need: ?Sized + Send + Sync + 'static,
        Who: 'static,
    {
        self.viewed(D::narrow(&self.deps), self.lens.then(&Lens::part::<D, Need, Who>()))
    }

    /// The id of the tool call being served. It is unique and stable, and so fit for an idempotency
    /// key.
    pub fn call_id(&self) -> Option<&str> {
        self.tool_call().map(ToolCall::id)
    }

    /// The tool call being served, as the model wrote it.
    pub fn tool_call(&self) -> Option<&ToolCall> {
        self.scope.as_ref()?.call.as_ref()
    }

    /// Runs blocking work on a thread of its own, as `#[tool]` does for a sync function.
    ///
    /// Such work cannot be interrupted, so a tool call that is aborted meanwhile is reported as of
    /// unknown outcome rather than as cancelled. If the future is dropped while the work still waits
    /// for a thread, the work never starts.
    ///
    /// # Panics
    /// If `work` does.
    pub fn run_blocking<T, W>(&self, work: W) -> impl Future<Output = T> + Send + use<D, T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> T + Send + 'static,
    {
        let scope = self.scope.clone();
        async move {
            if let Some(scope) = &scope {
                scope.set_blocking(true);
            }
            let mut queued = AbortOnDrop(tokio::task::spawn_blocking(in_current_trace(work)));
            let value = match (&mut queued.0).await {
                Ok(value) => value,
                Err(error) => std::panic::resume_unwind(
                    error
                        .try_into_panic()
                        .unwrap_or_else(|_| Box::new("the runtime is shutting down")),
                ),
            };
            if let Some(scope) = &scope {
                scope.set_blocking(false);
            }
            value
        }
    }

    /// Erases the deps' type, to be the context of a conversation.
    pub(crate) fn erased(&self) -> AnyContext {
        AnyContext {
            deps: Arc::new(self.deps.clone()),
            outer_lens: self.lens.clone(),
            env: self.env.clone(),
            scope: self.scope.clone(),
        }
    }

    /// Makes `tool`, which takes this context, take the context of the conversation.
    pub(crate) fn rebased(&self, tool: AnyTool) -> AnyTool {
        tool.behind(&self.lens)
    }

    pub(crate) fn with_env(&self, edit: impl FnOnce(&mut Env)) -> Self {
        let mut context = self.clone();
        edit(Arc::make_mut(&mut context.env));
        context
    }

    fn viewed<E: ?Sized>(&self, deps: DepsRef<E>, lens: Lens) -> Context<E> {
        Context { deps, lens, env: self.env.clone(), scope: self.scope.clone() }
    }
}

impl<D: ?Sized> Clone for Context<D> {
    fn clone(&self) -> Self {
        let Self { deps, lens, env, scope } = self;
        Self { deps: deps.clone(), lens: lens.clone(), env: env.clone(), scope: scope.clone() }
    }
}

impl<D: Default + Send + Sync + 'static> Default for Context<D> {
    fn default() -> Self {
        Self::new(D::default())
    }
}

// Shows nothing of the deps, so that logging a context cannot leak them.
impl<D: ?Sized> fmt::Debug for Context<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

/// The context of a conversation with its deps' type erased, which keeps the engine free of
/// generics. The typed API proves beforehand that each use asks for the right type.
#[derive(Clone)]
pub(crate) struct AnyContext {
    deps: AnyDeps,
    /// How `deps` follows from the deps of the conversation that this one is nested in.
    outer_lens: Lens,
    pub(crate) env: Arc<Env>,
    /// The tool or hook that this conversation is nested in.
    pub(crate) scope: Option<Arc<Scope>>,
}

impl AnyContext {
    /// The context as the caller made it.
    pub(crate) fn typed<D: ?Sized + 'static>(&self) -> Context<D> {
        Context { lens: self.outer_lens.clone(), ..self.view(&Lens::default(), self.scope.clone()) }
    }

    /// The context to give to a prompt or hook that runs in `scope`.
    pub(crate) fn enter<D: ?Sized + 'static>(&self, scope: &Arc<Scope>) -> Context<D> {
        self.view(&Lens::default(), Some(scope.clone()))
    }

    fn view<D: ?Sized + 'static>(&self, lens: &Lens, scope: Option<Arc<Scope>>) -> Context<D> {
        Context { deps: lens.apply(&self.deps), lens: lens.clone(), env: self.env.clone(), scope }
    }
}
