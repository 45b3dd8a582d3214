//! Typed state inside deps.

use std::fmt;

use tokio::sync::watch;

/// A value inside your deps that tools can change and anyone can watch. Clones share the value.
///
/// ```
/// use haversack::Shared;
///
/// let findings = Shared::<Vec<String>>::default();
/// findings.update(|all| all.push("Tides are predictable.".into()));
/// assert_eq!(findings.get().len(), 1);
/// ```
pub struct Shared<T>(watch::Sender<T>);

impl<T> Shared<T> {
    /// Holds `value`.
    pub fn new(value: T) -> Self {
        Self(watch::Sender::new(value))
    }

    /// A copy of the value.
    pub fn get(&self) -> T
    where
        T: Clone,
    {
        self.read(T::clone)
    }

    /// Looks at the value without copying it. `read` must not change this same cell.
    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&self.0.borrow())
    }

    /// Replaces the value.
    pub fn set(&self, value: T) {
        self.0.send_replace(value);
    }

    /// Changes the value in one step that no other change can come between. `change` must not use
    /// this same cell.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut returned = None;
        self.0.send_modify(|value| returned = Some(change(value)));
        returned.expect("`send_modify` calls its closure")
    }

    /// Follows the changes from now on.
    pub fn subscribe(&self) -> Changes<T> {
        Changes(self.0.subscribe())
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Shared<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.read(|value| f.debug_tuple("Shared").field(value).finish())
    }
}

/// A subscription to a [`Shared`] value.
#[derive(Debug)]
pub struct Changes<T>(watch::Receiver<T>);

impl<T: Clone> Changes<T> {
    /// Waits for a change, and gives the newest value: changes in quick succession may come as one.
    /// `None` once the cell is gone.
    pub async fn next(&mut self) -> Option<T> {
        self.0.changed().await.ok()?;
        Some(self.0.borrow_and_update().clone())
    }
}
