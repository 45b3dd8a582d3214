//! An agent whose model, tools or limits depend on the context.

use std::sync::Arc;

use haversack_wire::{BoxError, BoxFuture, Result};

use super::Agent;
use crate::call::{Computed, OptionsFn, Plan, Source};
use crate::context::{AnyContext, Context};
use crate::input::Input;
use crate::registry::Profile;

impl<D: ?Sized + Send + Sync + 'static, F: 'static> Agent<D, F> {
    /// Options that are computed from the context. `#[agent]` does this for each option that reads
    /// `ctx`, awaits or has a `?`. Set the format first.
    ///
    /// `compute` sets them on the blank agent that it is given. They yield to what is set on this
    /// agent or its run, and their tools and hooks come first. The name, the description and the
    /// format are needed before there is a context, so they stay as they are here.
    ///
    /// It runs once in a [`run`](Self::run): at the start, or for a handoff's target when that is
    /// first handed to. Its options last through `resume`, and are not stored, so a session that
    /// goes on computes them anew for the agents that it has been through. An error fails the run,
    /// with kind [`Prompt`](crate::ErrorKind::Prompt) unless it is a [`haversack::Error`](crate::Error).
    ///
    /// ```
    /// use haversack::{Agent, Context, Model, testing::ScriptedModel};
    ///
    /// struct Tenant { model: Model, steps: u32 }
    ///
    /// let support = Agent::<Tenant>::new("support").options_fn(async |ctx, agent| {
    ///     Ok(agent.model(&ctx.deps.model).max_steps(ctx.deps.steps))
    /// });
    /// let ctx = Context::new(Tenant { model: ScriptedModel::new().text("Hi!").model(), steps: 5 });
    /// assert_eq!(support.run(&ctx, "Hello").blocking().call()?.text(), "Hi!");
    /// # Ok::<(), haversack::Error>(())
    /// ```
    pub fn options_fn<Fut>(
        mut self,
        compute: impl Fn(Context<D>, Self) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Self, BoxError>> + Send + 'static,
    {
        let mut blank = Agent::new(self.name()).format_with(self.format.clone());
        // So that the options of an earlier function lie under these.
        blank.options = self.options.take();
        let options: OptionsFn = Arc::new(move |ctx| {
            let ctx = ctx.typed::<D>();
            let computing = compute(ctx.clone(), blank.clone());
            Box::pin(async move { Ok(computing.await?.run(&ctx, Input::none()).plan) })
        });
        Self { options: Some(options), ..self }
    }
}

impl<D: ?Sized, F> Agent<D, F> {
    /// What a handoff brings of this agent.
    pub(super) fn into_profile(self) -> Arc<Profile> {
        let Self { profile, options: Some(options), .. } = self else { return self.profile };
        let mut incomplete = Profile::clone(&profile);
        let complete = move |ctx: &AnyContext| -> BoxFuture<'static, Result<Arc<Profile>>> {
            let source = Source::Given(Input::none());
            let mut plan = Plan::new(ctx.clone(), source, Some(profile.clone()));
            plan.computed = Some(Computed::Agent(options.clone()));
            Box::pin(async move {
                plan.complete().await?;
                Ok(plan.into_profile())
            })
        };
        incomplete.complete = Some(Arc::new(complete));
        Arc::new(incomplete)
    }
}
