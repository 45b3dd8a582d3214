//! What `..expr` can splice into a toolkit.

use std::sync::Arc;

use crate::context::{Tool, Toolkit};

/// A value whose methods are tools. `#[toolbox]` on an `impl` block implements it.
pub trait Toolbox<D: ?Sized = ()>: Send + Sync + 'static {
    /// The tools, each sharing `self`.
    fn tools(self: Arc<Self>) -> Toolkit<D>;
}

/// Any number of tools: a toolkit, one tool, a toolbox or an `Arc` of one, or a `Vec`, array or
/// `Option` of these. `Kind` only tells the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not hold tools for `Context<{D}>`",
    note = "splice in a `Toolkit<{D}>`, a tool, a toolbox, or a `Vec`, array or `Option` of those"
)]
pub trait IntoTools<D: ?Sized, Kind> {
    /// The tools.
    fn into_tools(self) -> Toolkit<D>;
}

impl<D: ?Sized + Send + Sync + 'static> Toolkit<D> {
    /// Adds any number of tools, as `..expr` does in `tools![…]`.
    #[must_use]
    pub fn with_all<Kind>(mut self, tools: impl IntoTools<D, Kind>) -> Self {
        self.tools.append(&tools.into_tools().tools);
        self
    }
}

mod kind {
    #![allow(unreachable_pub, reason = "public but unnameable, so that they can change")]
    pub struct Toolkit;
    pub struct Tool;
    pub struct Toolbox;
    pub struct SharedToolbox;
    pub struct Many<Kind>(Kind);
}

impl<D: ?Sized> IntoTools<D, kind::Toolkit> for Toolkit<D> {
    fn into_tools(self) -> Toolkit<D> {
        self
    }
}

impl<D: ?Sized> IntoTools<D, kind::Toolkit> for &Toolkit<D> {
    fn into_tools(self) -> Toolkit<D> {
        self.clone()
    }
}

impl<D: ?Sized + Send + Sync + 'static, T: Tool<D>> IntoTools<D, kind::Tool> for T {
    fn into_tools(self) -> Toolkit<D> {
        Toolkit::new().with(self)
    }
}

impl<D: ?Sized, T: Toolbox<D>> IntoTools<D, kind::Toolbox> for T {
    fn into_tools(self) -> Toolkit<D> {
        Arc::new(self).tools()
    }
}

impl<D: ?Sized, T: Toolbox<D>> IntoTools<D, kind::SharedToolbox> for Arc<T> {
    fn into_tools(self) -> Toolkit<D> {
        self.tools()
    }
}

impl<D, I, Kind> IntoTools<D, kind::Many<Kind>> for I
where
    D: ?Sized + Send + Sync + 'static,
    I: IntoIterator<Item: IntoTools<D, Kind>>,
{
    fn into_tools(self) -> Toolkit<D> {
        self.into_iter().fold(Toolkit::new(), Toolkit::with_all)
    }
}
