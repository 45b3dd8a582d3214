//! The handle on a program's deps, and the proof that they hold what a tool needs.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// Deps of this type hold a `Need`.
///
/// Every type provides itself. `#[derive(Deps)]` makes a wrapper provide each field that is marked
/// `#[provide]`. `Who` is the tool that asks, and serves only to name it in a compile error.
#[diagnostic::on_unimplemented(
    message = "tool `{Who}` needs `Context<{Need}>`, but this call provides `Context<{Self}>`",
    label = "needs `Context<{Need}>`",
    note = "all tools of a call share one context: take `ctx: Context<{Need}>` in the prompt or agent, \
            or use a wrapper with `#[derive(Deps)]` and a `#[provide]` field of type `{Need}`"
)]
pub trait Provides<Need: ?Sized, Who = ()>: Send + Sync + 'static {
    /// The part.
    fn provide(&self) -> &Need;

    #[doc(hidden)]
    const IS_WHOLE: bool = false;

    #[doc(hidden)]
    fn narrow(whole: &DepsRef<Self>) -> DepsRef<Need>
    where
        Need: 'static,
    {
        DepsRef(Handle::Part(Arc::new(Projection { whole: whole.clone(), part: Self::provide })))
    }
}

#[diagnostic::do_not_recommend]
impl<D: ?Sized + Send + Sync + 'static, Who> Provides<D, Who> for D {
    const IS_WHOLE: bool = true;

    fn provide(&self) -> &D {
        self
    }

    fn narrow(whole: &DepsRef<D>) -> DepsRef<D> {
        whole.clone()
    }
}

/// The type of `ctx.deps`: a cheap handle that derefs to your deps.
pub struct DepsRef<D: ?Sized>(Handle<D>);

enum Handle<D: ?Sized> {
    Whole(Arc<D>),
    Part(Arc<dyn Project<D>>),
}

trait Project<D: ?Sized>: Send + Sync {
    fn get(&self) -> &D;
}

struct Projection<Whole: ?Sized, Part: ?Sized> {
    whole: DepsRef<Whole>,
    part: fn(&Whole) -> &Part,
}

impl<Whole: ?Sized + Send + Sync, Part: ?Sized> Project<Part> for Projection<Whole, Part> {
    fn get(&self) -> &Part {
        (self.part)(&self.whole)
    }
}

impl<D: ?Sized> DepsRef<D> {
    pub(super) fn whole(deps: Arc<D>) -> Self {
        Self(Handle::Whole(deps))
    }
}

impl<D: ?Sized> Deref for DepsRef<D> {
    type Target = D;

    fn deref(&self) -> &D {
        match &self.0 {
            Handle::Whole(deps) => deps,
            Handle::Part(projection) => projection.get(),
        }
    }
}

impl<D: ?Sized> Clone for DepsRef<D> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Handle::Whole(deps) => Handle::Whole(deps.clone()),
            Handle::Part(projection) => Handle::Part(projection.clone()),
        })
    }
}

impl<D: ?Sized + fmt::Debug> fmt::Debug for DepsRef<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A `DepsRef` of some type.
pub(super) type AnyDeps = Arc<dyn Any + Send + Sync>;

type View = dyn Fn(&AnyDeps) -> AnyDeps + Send + Sync;

/// The way from a conversation's deps to the deps that one tool sees. The default is the identity.
///
/// A tool that is added at run time keeps a lens rather than the deps of the moment, so it later
/// sees the deps of whichever `execute_tools` runs it.
#[derive(Clone, Default)]
pub(super) struct Lens(Option<Arc<View>>);

impl Lens {
    pub(super) fn constant<D: Send + Sync + 'static>(deps: DepsRef<D>) -> Self {
        Self(Some(Arc::new(move |_| Arc::new(deps.clone()))))
    }

    pub(super) fn part<Whole, Need, Who>() -> Self
    where
        Whole: ?Sized + Provides<Need, Who>,
        Need: ?Sized + Send + Sync + 'static,
        Who: 'static,
    {
        if Whole::IS_WHOLE {
            return Self(None);
        }
        Self(Some(Arc::new(|whole| Arc::new(Whole::narrow(&downcast(whole))))))
    }

    pub(super) fn then(&self, next: &Self) -> Self {
        match (self.0.clone(), next.0.clone()) {
            (Some(first), Some(next)) => Self(Some(Arc::new(move |deps| next(&first(deps))))),
            (first, next) => Self(first.or(next)),
        }
    }

    pub(super) fn apply<D: ?Sized + 'static>(&self, deps: &AnyDeps) -> DepsRef<D> {
        match &self.0 {
            Some(view) => downcast(&view(deps)),
            None => downcast(deps),
        }
    }
}

/// What takes a bare `Context` can be part of any conversation, and sees no deps there.
fn downcast<D: ?Sized + 'static>(deps: &AnyDeps) -> DepsRef<D> {
    let none = || (&DepsRef::whole(Arc::new(())) as &dyn Any).downcast_ref().cloned();
    (deps.downcast_ref().cloned().or_else(none))
        .expect("the compiler has checked that all parts of a call agree on Deps")
}
