//! Keeping a toolkit between calls.

use std::any::Any;
use std::sync::OnceLock;

use crate::context::Toolkit;

/// Keeps the toolkit of one attribute. It has no type parameter, since a `static` cannot name the
/// generics around it, and a macro cannot see those of an `impl` block.
#[derive(Debug, Default)]
pub struct ToolCache(OnceLock<Box<dyn Any + Send + Sync>>);

impl ToolCache {
    /// Holds nothing yet.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The toolkit that `build` makes. In a generic function only that of the first deps is kept.
    pub fn get<D: ?Sized + 'static>(&self, build: fn() -> Toolkit<D>) -> Toolkit<D> {
        self.0.get_or_init(|| Box::new(build())).downcast_ref().cloned().unwrap_or_else(build)
    }
}
