//! What a builder has been told, and what can be done with that.

use std::sync::Arc;

use haversack_wire::{BoxFuture, History, Limits, Message, Params, Request, Result, Usd};
use tracing::{Instrument, Span};

use super::computed::Computed;
use super::opening::{Opened, Purpose};
use crate::compaction::Compaction;
use crate::context::{AnyContext, Events, Scope};
use crate::driver::{AnswerCheck, Driver, Step};
use crate::event::Event;
use crate::format::AnyFormat;
use crate::input::{Input, InputKind};
use crate::model::Model;
use crate::outcome::Outcome;
use crate::registry::Profile;
use crate::sync::{CancelToken, out_of_line, pinned};

type Body<'a> = dyn FnOnce(&AnyContext, &Arc<Scope>) -> BoxFuture<'a, Result<Input>> + Send + 'a;

/// Where a call's input comes from.
pub(crate) enum Source<'a> {
    Given(Input),
    /// The body of a prompt.
    Body(Box<Body<'a>>),
}

pub(crate) struct Plan<'a> {
    pub(crate) ctx: AnyContext,
    pub(crate) source: Source<'a>,
    /// Takes the place of all that the source gives but its system messages.
    pub(crate) input: Option<Input>,
    /// The step that is being resumed.
    pub(crate) from: Option<Arc<Step>>,
    /// The profile, or when resuming, the active one with the caller's changes.
    pub(super) profile: Option<Arc<Profile>>,
    /// Options that are still to be computed, and that yield to those here.
    pub(crate) computed: Option<Computed<'a>>,
    pub(crate) format: Option<AnyFormat>,
    pub(crate) model: Option<Model>,
    pub(crate) params: Option<Box<Params>>,
    pub(crate) runs_tools: bool,
    pub(crate) max_steps: Option<u32>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) max_cost: Option<Usd>,
    pub(crate) cancel: Option<CancelToken>,
    pub(crate) checks: Vec<AnswerCheck>,
    pub(crate) compaction: Option<Arc<Compaction>>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(ctx: AnyContext, source: Source<'a>, profile: Option<Arc<Profile>>) -> Self {
        Self {
            ctx,
            source,
            input: None,
            from: None,
            profile,
            computed: None,
            format: None,
            model: None,
            params: None,
            runs_tools: false,
            max_steps: None,
            max_tokens: None,
            max_cost: None,
            cancel: None,
            checks: Vec::new(),
            compaction: None,
        }
    }

    pub(crate) fn profile_mut(&mut self) -> &mut Profile {
        let active = || {
            self.from
                .as_ref()
                .map(|step| step.conversation.registry.active.clone())
                .unwrap_or_default()
        };
        Arc::make_mut(self.profile.get_or_insert_with(active))
    }

    /// Runs until the caller has tools to run, or the run has an outcome. Boxed here, so that no
    /// user's crate compiles the driver.
    pub(crate) fn run(self: Box<Self>) -> BoxFuture<'a, Result<Arc<Step>>> {
        pinned(|| async move {
            let unchanged = self.unchanged_step();
            let opened = self.open(Events::default(), Purpose::Run).await?;
            opened.work(Events::default(), unchanged).await
        })
    }

    /// Does what may borrow from the caller, and gives the rest of the work.
    /// The limits are those of the model that it starts with.
    pub(crate) async fn start(
        self: Box<Self>,
        events: Events,
    ) -> Result<(BoxFuture<'static, Result<Arc<Step>>>, Limits)> {
        // A stream may be read far from where it was started.
        let caller = Span::current();
        let unchanged = self.unchanged_step();
        let opened = self.open(events.clone(), Purpose::Run).await?;
        let limits = opened.driver.conversation.limits(&opened.driver.ctx);
        Ok((Box::pin(opened.work(events, unchanged).instrument(caller)), limits))
    }

    /// The step that is being resumed, if its run has ended and the input gives nothing to go on with.
    fn unchanged_step(&self) -> Option<Arc<Step>> {
        let step = self.from.as_ref().filter(|step| step.conversation.batch.is_none())?;
        let Source::Given(given) = &self.source else { return None };
        let is_unchanged = match &self.input.as_ref().unwrap_or(given).0 {
            InputKind::Outputs(outputs) => outputs.is_empty(),
            InputKind::None => {
                step.outcome == Some(Outcome::Finished)
                    && step.conversation.state().transfer().is_none()
                    && step.sequel().is_none()
            }
            _ => false,
        };
        is_unchanged.then(|| step.clone())
    }

    /// The messages that the first request would hold, without hooks.
    pub(crate) async fn messages(self: Box<Self>) -> Result<History> {
        let mut driver = self.open(Events::default(), Purpose::Look).await?.driver;
        driver.compute_instructions().await?;
        let Driver { conversation, input, .. } = *driver;
        let new = if let InputKind::Messages(new) = input { new } else { History::new() };
        let history = conversation.state().history().iter().chain(new.iter());
        let mut request = Request::new("", history.cloned().collect());
        request.instructions = conversation.snapshot.instructions();
        if request.instructions.is_none() {
            return Ok(request.history);
        }
        let system = request.system_prompt().map(Message::system);
        Ok(system.iter().chain(request.conversation()).cloned().collect())
    }

    /// The step at which the session, or the given history, stands. Nothing is sent or run.
    pub(crate) async fn restore(self: Box<Self>) -> Result<Arc<Step>> {
        let Driver { mut conversation, input, .. } =
            *self.open(Events::default(), Purpose::Look).await?.driver;
        if let (None, InputKind::Messages(given)) = (conversation.outlet.cursor(), input) {
            conversation.seed(given.clone())?;
            conversation.carry_view(&given);
        }
        Ok(Arc::new(Step::restored(conversation)))
    }
}

impl Opened {
    /// There is none to do if the run is to stay as `unchanged` left it.
    pub(super) async fn work(
        self,
        events: Events,
        unchanged: Option<Arc<Step>>,
    ) -> Result<Arc<Step>> {
        let Self { mut driver, is_held } = self;
        if let Some(step) = unchanged {
            let step = Step::new(driver.conversation, step.outcome.clone(), step.reply().is_some());
            return Ok(announced(step, &events));
        }
        if let Some(id) = driver.message_id()
            && out_of_line(|| driver.has_had_turn(&id, is_held)).await?
        {
            return Ok(announced(Step::restored(driver.conversation), &events));
        }
        driver.run().await
    }
}

/// `step`, which no work has led to, with its outcome told to a stream.
fn announced(step: Step, events: &Events) -> Arc<Step> {
    step.outcome.iter().for_each(|end| events.emit(|| Event::Outcome { outcome: end.clone() }));
    Arc::new(step)
}
