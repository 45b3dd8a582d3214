//! A function's `Context`, which may be behind a type alias that a macro cannot see through.

use std::marker::PhantomData;

use haversack_wire::Result;

use crate::call::Call;
use crate::context::{Context, Provides};
use crate::format::Text;
use crate::input::Input;

/// Finds the deps of a `Context` that is written through a type alias.
#[diagnostic::on_unimplemented(
    message = "a first parameter named `ctx` must be a `Context`, and `{Self}` is not",
    label = "not a `Context`",
    note = "take `Context<Deps>`, or give the parameter another name"
)]
pub trait ContextAlias: Sized {
    /// The `D` of `Context<D>`.
    type Deps: ?Sized;

    /// [`Call::from_context_fn`], through which a type that is no `Context` is reported once.
    fn call<'a, Fut>(&self, body: impl FnOnce(Self) -> Fut + Send + 'a) -> Call<'a, Text, Self>
    where
        Fut: Future<Output = Result<Input>> + Send + 'a;
}

#[diagnostic::do_not_recommend]
impl<D: ?Sized + Send + Sync + 'static> ContextAlias for Context<D> {
    type Deps = D;

    fn call<'a, Fut>(&self, body: impl FnOnce(Self) -> Fut + Send + 'a) -> Call<'a, Text, Self>
    where
        Fut: Future<Output = Result<Input>> + Send + 'a,
    {
        Call::from_context_fn(self, body)
    }
}

/// Does not compile unless `T` is a `Context`.
pub const fn require_context<T: ContextAlias>() {}

/// The context that the tool `Who` takes, in a call whose deps are `D`. As a bound it needs no name
/// for the tool's own deps, so a type that is no `Context` is reported only by [`require_context`].
pub trait FromContext<D: ?Sized, Who> {
    /// The tool's part of `whole`.
    fn from_context(whole: &Context<D>) -> Self;
}

impl<D, Need, Who: 'static> FromContext<D, Who> for Context<Need>
where
    D: ?Sized + Provides<Need, Who>,
    Need: ?Sized + Send + Sync + 'static,
{
    fn from_context(whole: &Context<D>) -> Self {
        whole.part_for::<Need, Who>()
    }
}

/// Stands in for the context of a method that `#[cfg]` has removed.
impl<D: ?Sized, Who> FromContext<D, Who> for () {
    fn from_context(_: &Context<D>) {}
}

/// An argument of a prompt. Its inherent method, if it has one, is found before [`AnyArgument`]'s.
#[derive(Debug)]
pub struct Argument<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Argument<T> {
    /// The one value.
    pub const NEW: Self = Self(PhantomData);
}

impl<D: ?Sized> Argument<Context<D>> {
    /// Does not compile.
    pub fn refuse_context(self)
    where
        Context<D>: PlainArgument,
    {
    }
}

/// Lets any other argument pass.
pub trait AnyArgument: Sized {
    /// Does nothing.
    fn refuse_context(self) {}
}

impl<T: ?Sized> AnyArgument for Argument<T> {}

/// Nothing implements it.
#[diagnostic::on_unimplemented(
    message = "this is an alias of `{Self}`: make it the first parameter and name it `ctx`",
    label = "would be taken for an ordinary argument"
)]
pub trait PlainArgument {}
