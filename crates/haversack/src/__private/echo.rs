//! A parameter's value as JSON again, if its type happens to allow that.

use serde::Serialize;
use serde_json::Value;

/// `(&Echo(&value)).json()` finds [`SerializeEcho`] first, and else [`AnyEcho`].
#[derive(Debug)]
pub struct Echo<'a, T>(pub &'a T);

/// For a type that is `Serialize`.
pub trait SerializeEcho {
    /// The value as JSON.
    fn json(&self) -> Option<Value>;
}

impl<T: Serialize> SerializeEcho for Echo<'_, T> {
    fn json(&self) -> Option<Value> {
        serde_json::to_value(self.0).ok()
    }
}

/// For any other type.
pub trait AnyEcho {
    /// Nothing.
    fn json(&self) -> Option<Value> {
        None
    }
}

impl<T> AnyEcho for &Echo<'_, T> {}
