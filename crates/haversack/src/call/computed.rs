//! Options that are not known until a call is sent, since they wait or read its context.

use std::sync::Arc;

use haversack_wire::runtime::paid_by;
use haversack_wire::{BoxError, BoxFuture, Error, ErrorKind, Result};

use super::{Call, Plan};
use crate::context::AnyContext;
use crate::model::Model;
use crate::money::Till;
use crate::registry::Profile;
use crate::unwind::contain_async;

/// A plan that has the options.
type Computing<'a> = BoxFuture<'a, Result<Box<Plan<'a>>, BoxError>>;

pub(crate) type OptionsFn = Arc<dyn Fn(&AnyContext) -> Computing<'static> + Send + Sync>;

pub(crate) enum Computed<'a> {
    Agent(OptionsFn),
    /// It has the prompt's body too, since that shares the arguments with the options.
    Call(Computing<'a>),
}

impl<'a, F, C> Call<'a, F, C> {
    /// Makes this the call that `making` gives, with whatever is set on this one.
    pub(crate) fn made_by(
        self,
        making: impl Future<Output = Result<Self, BoxError>> + Send + 'a,
    ) -> Self {
        let computing = Box::pin(async move { Ok(making.await?.plan) });
        self.planned(|plan| plan.computed = Some(Computed::Call(computing)))
    }
}

impl Plan<'_> {
    /// Computes the options that are left to be.
    pub(crate) async fn complete(&mut self) -> Result<()> {
        while let Some(computed) = self.computed.take() {
            let till = Arc::new(Till::of_context(&self.ctx.env, self.ctx.scope.as_ref()));
            match computed {
                Computed::Agent(options) => {
                    let ctx = self.ctx.clone();
                    let mut under =
                        paid_by(till, outcome(async move { options(&ctx).await })).await?;
                    if let Some(Computed::Agent(more)) = under.computed.take() {
                        self.computed = Some(Computed::Agent(more));
                    }
                    self.lay_over(&mut under);
                }
                Computed::Call(computing) => {
                    let mut under = paid_by(till, outcome(computing)).await?;
                    self.lay_over(&mut under);
                    self.source = under.source;
                }
            }
        }
        Ok(())
    }

    /// Gives `model` to a complete plan whose profile names none.
    pub(crate) fn fall_back_on(&mut self, model: Model) {
        if self.profile.as_ref().is_none_or(|profile| profile.model.is_none()) {
            self.profile_mut().model = Some(model);
        }
    }

    pub(crate) fn into_profile(self) -> Arc<Profile> {
        self.profile.unwrap_or_default()
    }

    /// Takes from `under` what is not set here.
    fn lay_over(&mut self, under: &mut Plan<'_>) {
        // Without `..`, so that a new option cannot be forgotten here.
        let Plan {
            profile,
            max_steps,
            max_tokens,
            max_cost,
            checks,
            compaction,
            // Neither an attribute nor an agent sets these, or the plan has them already.
            ctx: _,
            source: _,
            computed: _,
            input: _,
            from: _,
            format: _,
            model: _,
            params: _,
            runs_tools: _,
            cancel: _,
        } = under;
        if let Some(profile) = profile.take() {
            self.profile_mut().lay_over(Arc::unwrap_or_clone(profile));
        }
        self.max_steps = self.max_steps.or(*max_steps);
        self.max_tokens = self.max_tokens.or(*max_tokens);
        self.max_cost = self.max_cost.or(*max_cost);
        self.compaction = self.compaction.take().or(compaction.take());
        self.checks.splice(..0, checks.drain(..));
    }
}

async fn outcome<T>(computing: impl Future<Output = Result<T, BoxError>>) -> Result<T> {
    let panicked = |why| Error::new(ErrorKind::Prompt, format!("an option panicked: {why}"));
    let computed = contain_async(computing).await.map_err(panicked)?;
    computed.map_err(|error| prompt_error("an option failed", error))
}

/// An error of the application's code, which keeps its kind if it is one of ours.
pub(crate) fn prompt_error(what: &str, error: BoxError) -> Error {
    match error.downcast::<Error>() {
        Ok(ours) => *ours,
        Err(other) => Error::new(ErrorKind::Prompt, format!("{what}: {other}")).with_source(other),
    }
}
