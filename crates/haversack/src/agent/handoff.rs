//! Declaring who may be handed to.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use haversack_wire::{History, Trim};

use super::Agent;
use crate::call::Call;
use crate::format::Text;
use crate::registry::Target;
use crate::response::Carrier;

/// A handoff with a filter on the history that its target gets.
///
/// ```
/// use haversack::{Agent, Handoff};
///
/// fn billing() -> Agent { Agent::new("billing") }
///
/// let triage = Agent::new("triage").handoff(Handoff::to(billing).without_tool_traffic());
/// ```
#[must_use]
pub struct Handoff<D: ?Sized = (), F = Text> {
    target: Target,
    types: PhantomData<fn(&D) -> F>,
}

impl<D: ?Sized, F> Handoff<D, F> {
    /// A handoff to an agent, or to the one that a function makes.
    pub fn to<Kind>(target: impl IntoHandoff<D, F, Kind>) -> Self {
        target.into_handoff()
    }

    /// Passes the history through `filter`, after any filter given before. It holds only for
    /// transfers from the agent that declares it.
    ///
    /// A filter that leaves an invalid history, or no message, fails the run. The error carries the
    /// history as it was.
    pub fn filter(mut self, filter: impl Fn(History) -> History + Send + Sync + 'static) -> Self {
        self.target.filter = Some(match self.target.filter.take() {
            Some(earlier) => Box::new(move |history| filter(earlier(history))),
            None => Box::new(filter),
        });
        self
    }

    /// Drops tool calls and results, with the reasoning that led to them.
    pub fn without_tool_traffic(self) -> Self {
        self.filter(|history| history.trimmed(Trim::ToolTraffic))
    }

    pub(super) fn into_target(self) -> Arc<Target> {
        Arc::new(self.target)
    }
}

impl<D: ?Sized, F> fmt::Debug for Handoff<D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handoff").finish_non_exhaustive()
    }
}

/// What can be handed to: a function that makes an agent, which allows cycles; an agent; or a
/// [`Handoff`]. `Kind` only tells the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "a handoff's target must be an agent with the same `Context<{D}>` and the same output `{F}`",
    label = "this is `{Self}`"
)]
pub trait IntoHandoff<D: ?Sized, F, Kind> {
    /// The handoff.
    fn into_handoff(self) -> Handoff<D, F>;
}

/// Lets a mismatch be reported as a missing `IntoHandoff`, whose message says what is wrong.
mod same {
    #![allow(unreachable_pub, reason = "public but unnameable, so that it can change")]
    pub trait Same<T> {
        fn same(self) -> T;
    }

    impl<T> Same<T> for T {
        fn same(self) -> T {
            self
        }
    }
}

#[diagnostic::do_not_recommend]
impl<D: ?Sized, F, Make, Made> IntoHandoff<D, F, fn() -> Made> for Make
where
    Make: Fn() -> Made + Send + Sync + 'static,
    Made: same::Same<Agent<D, F>>,
{
    fn into_handoff(self) -> Handoff<D, F> {
        Handoff { target: Target::new(move || self().same().into_profile()), types: PhantomData }
    }
}

#[diagnostic::do_not_recommend]
impl<D: ?Sized, F> IntoHandoff<D, F, ()> for Agent<D, F> {
    fn into_handoff(self) -> Handoff<D, F> {
        let profile = self.into_profile();
        Handoff { target: Target::new(move || profile.clone()), types: PhantomData }
    }
}

#[diagnostic::do_not_recommend]
impl<D: ?Sized, F> IntoHandoff<D, F, ()> for Handoff<D, F> {
    fn into_handoff(self) -> Self {
        self
    }
}

impl<F, C: Carrier> Call<'_, F, C> {
    /// Offers the tool `transfer_to_<name>`, as [`Agent::handoff`] does. In the hand-written loop the
    /// target answers from the next `resume` on, and a run is bounded by [`Call::max_steps`].
    pub fn handoff<Kind>(self, target: impl IntoHandoff<C::Deps, F, Kind>) -> Self {
        self.planned(|plan| plan.profile_mut().handoffs.push(target.into_handoff().into_target()))
    }
}
