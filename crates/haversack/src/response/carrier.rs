use crate::context::Context;

mod sealed {
    #![allow(unreachable_pub, reason = "public but unnameable, so that it cannot be implemented")]
    pub trait Sealed {}
}

/// What a call is made with: `()` for no context, or a [`Context`].
pub trait Carrier: sealed::Sealed + 'static {
    /// The deps that its tools can have.
    type Deps: ?Sized + Send + Sync + 'static;
}

impl sealed::Sealed for () {}

impl Carrier for () {
    type Deps = ();
}

impl<D: ?Sized> sealed::Sealed for Context<D> {}

impl<D: ?Sized + Send + Sync + 'static> Carrier for Context<D> {
    type Deps = D;
}
