//! What a builder has been told, and turning it into a running conversation.

use std::sync::Arc;

use haversack_wire::{BoxFuture, History, Limits, Params, Reply, Request, Result};
use tracing::{Instrument, Span};

use super::batch::Batch;
use super::conversation::{Choice, Conversation, Step};
use super::driver::Driver;
use super::profile::Profile;
use crate::context::{AnyContext, Budget, RunStatus, Scope};
use crate::event::{Event, EventSender};
use crate::format::AnyFormat;
use crate::input::{Input, InputKind};
use crate::model::Model;
use crate::outcome::Outcome;
use crate::sync::CancelToken;
use crate::trace::AgentSpan;

const MAX_STEPS: u32 = 25;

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
    profile: Option<Arc<Profile>>,
    pub(crate) format: Option<AnyFormat>,
    pub(crate) model: Option<Model>,
    pub(crate) params: Option<Box<Params>>,
    pub(crate) runs_tools: bool,
    pub(crate) max_steps: Option<u32>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) cancel: Option<CancelToken>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(ctx: AnyContext, source: Source<'a>, profile: Option<Arc<Profile>>) -> Self {
        Self {
            ctx,
            source,
            input: None,
            from: None,
            profile,
            format: None,
            model: None,
            params: None,
            runs_tools: false,
            max_steps: None,
            max_tokens: None,
            cancel: None,
        }
    }

    pub(crate) fn profile_mut(&mut self) -> &mut Profile {
        let active =
            || self.from.as_ref().map(|step| step.conversation.active.clone()).unwrap_or_default();
        Arc::make_mut(self.profile.get_or_insert_with(active))
    }

    /// Runs until the caller has tools to run, or the run has an outcome.
    pub(crate) async fn run(self) -> Result<Arc<Step>> {
        let (running, _) = Box::pin(self.start(None)).await?;
        running.await.map(Arc::new)
    }

    /// Does what may borrow from the caller, and gives the rest of the work.
    /// The limits are those of the model that it starts with.
    pub(crate) async fn start(
        self,
        events: Option<EventSender>,
    ) -> Result<(BoxFuture<'static, Result<Step>>, Limits)> {
        if let Some(step) = self.unchanged_step() {
            let Driver { conversation, control, .. } = self.open(events, false).await?;
            step.outcome
                .iter()
                .for_each(|end| control.emit(|| Event::Outcome { outcome: end.clone() }));
            let step = Step { conversation, ..Step::clone(&step) };
            return Ok((Box::pin(std::future::ready(Ok(step))), Limits::default()));
        }
        // A stream may be read far from where it was started.
        let caller = if events.is_some() { Span::current() } else { Span::none() };
        let driver = self.open(events, true).await?;
        let limits = driver.conversation.limits(&driver.ctx);
        Ok((Box::pin(driver.run().instrument(caller)), limits))
    }

    /// The step that is being resumed, if its run has ended and the input gives nothing to go on with.
    fn unchanged_step(&self) -> Option<Arc<Step>> {
        let step = self.from.as_ref().filter(|step| step.batch.is_none())?;
        let Source::Given(given) = &self.source else { return None };
        let is_unchanged = match &self.input.as_ref().unwrap_or(given).0 {
            InputKind::Outputs(outputs) => outputs.is_empty(),
            InputKind::None => {
                step.outcome == Some(Outcome::Finished)
                    && step.conversation.snapshot.flow.transfer.is_none()
            }
            _ => false,
        };
        is_unchanged.then(|| step.clone())
    }

    /// The messages that the first request would hold, without hooks.
    pub(crate) async fn messages(self) -> Result<History> {
        let mut driver = self.open(None, false).await?;
        driver.compute_instructions().await?;
        let snapshot = driver.conversation.snapshot;
        let new = if let InputKind::Messages(new) = driver.input { new } else { History::new() };
        let mut request =
            Request::new("", snapshot.history.iter().chain(new.iter()).cloned().collect());
        request.instructions = snapshot.setup.instructions();
        if request.instructions.is_none() {
            return Ok(request.history);
        }
        let system = request.system_prompt().map(haversack_wire::Message::system);
        Ok(system.iter().chain(request.conversation()).cloned().collect())
    }

    /// The step at which the session, or the given history, stands. Nothing is sent or run.
    pub(crate) async fn restore(self) -> Result<Arc<Step>> {
        let mut driver = self.open(None, false).await?;
        if let (None, InputKind::Messages(given)) = (&driver.conversation.cursor, &driver.input) {
            let snapshot = &mut driver.conversation.snapshot;
            snapshot.history.extend(given.iter().cloned());
            crate::context::without_open_reply(&snapshot.history).validate()?;
            driver.batch =
                snapshot.open_reply().and_then(|reply| Batch::of(reply, None, CancelToken::new()));
        }
        let Conversation { snapshot, cursor, .. } = &driver.conversation;
        let answer = snapshot.last_reply();
        let stored = cursor.as_ref().and_then(|cursor| cursor.outcome());
        let outcome = match driver.batch.as_ref().map(|batch| batch.paused()) {
            Some(calls) if calls.is_empty() => None,
            Some(calls) => Some(Outcome::AwaitingApproval { calls }),
            None if stored.is_some() => {
                driver.reply = answer.cloned().map(Reply::new);
                stored.cloned()
            }
            None if answer.is_some() => Some(Outcome::Finished),
            None => Some(Outcome::Stopped),
        };
        Ok(Arc::new(Step { is_restored: true, ..driver.into_step(outcome) }))
    }

    async fn open(mut self, events: Option<EventSender>, will_write: bool) -> Result<Driver> {
        self.ctx.env.check_stray_action()?;
        let (mut conversation, batch) = match self.from.clone() {
            Some(step) => (self.resumed(&step)?, step.batch.clone()),
            None => self.fresh().await?,
        };
        self.configure(&mut conversation);
        conversation.follow_earlier_models(&self.ctx, self.from.is_none());
        let lease = match &conversation.cursor {
            Some(cursor) if will_write => Some(Box::pin(cursor.lease()).await?),
            _ => None,
        };
        let mut control = conversation.control(&self.ctx, CancelToken::new());
        control.events = events;
        let is_restored =
            self.from.as_ref().is_none_or(|step| step.is_restored && conversation.cursor.is_some());
        let mut driver = Driver {
            ctx: self.ctx,
            conversation,
            control,
            lease,
            batch,
            is_restored,
            input: InputKind::None,
            reply: None,
            handed_to: AgentSpan::default(),
        };

        let Input(mut input) = match self.source {
            Source::Given(input) => input,
            Source::Body(body) => {
                let scope = driver.scope(RunStatus::Preparing);
                let input = body(&driver.ctx, &scope).await?;
                driver.absorb(&scope);
                input
            }
        };
        // A prompt gives its system messages anew on every turn of a session, so they are not history.
        if let InputKind::Messages(messages) = &mut input
            && (self.input.is_some()
                || (driver.conversation.cursor.is_some() && self.from.is_none()))
        {
            let request = Request::new("", std::mem::take(messages));
            *messages = request.conversation().cloned().collect();
            // A history that this prompt began has its system messages already.
            if let Some(Input(InputKind::Messages(given))) = &mut self.input
                && driver.conversation.first.agent.is_none()
            {
                let earlier = Request::new("", given.clone());
                if earlier.system_prompt().is_some_and(|text| Some(text) == request.system_prompt())
                {
                    *given = earlier.conversation().cloned().collect();
                }
            }
            let setup = Arc::make_mut(&mut driver.conversation.snapshot.setup);
            if setup.agent.is_none() {
                setup.default_instructions = request.system_prompt();
            } else if driver.conversation.first.agent.is_some() {
                *messages = request.history;
            }
        }
        driver.input = self.input.map_or(input, |given| given.0);
        // To go on with a session's open calls is to go on with their run, as `resume` does.
        if let Conversation { cursor: Some(cursor), budget: Some(budget), .. } =
            &driver.conversation
            && let Some(spent) = cursor.spent()
            && self.from.as_ref().is_none_or(|step| step.conversation.budget.is_none())
            && !(will_write && matches!(driver.input, InputKind::Messages(_)))
        {
            budget.carry_over(spent);
        }
        Ok(driver)
    }

    async fn fresh(&mut self) -> Result<(Conversation, Option<Arc<Batch>>)> {
        let profile = self.profile.take().unwrap_or_default();
        let mut conversation = Conversation::new(profile.clone());
        let env = &self.ctx.env;
        let is_nested = self.ctx.scope.is_some() || env.is_in_stage;
        if let Some((sessions, id)) = env.stored_session().filter(|_| !is_nested) {
            // The caller's choice is for the first agent, whichever the session goes on with.
            if self.model.is_some() || self.params.is_some() {
                let (agent, model) = (profile.agent.clone(), self.model.clone());
                let params = self.params.as_deref().cloned().unwrap_or_default();
                conversation.choose(Choice { agent, model, params });
            }
            let batch = Box::pin(conversation.load(sessions, id)).await?;
            if conversation.active.agent != profile.agent {
                (self.model, self.params) = (None, None);
            }
            return Ok((conversation, batch));
        }
        conversation.activate(profile);
        conversation.nest_in(&self.ctx);
        Ok((conversation, None))
    }

    fn resumed(&mut self, step: &Step) -> Result<Conversation> {
        let mut conversation = step.conversation.clone();
        conversation.check_session(&self.ctx)?;
        if let Some(mut profile) = self.profile.take() {
            let own_hooks = conversation.active.hooks.len();
            if conversation.first.agent == profile.agent {
                conversation.first = profile.clone();
            } else if profile.hooks.len() > own_hooks {
                // The caller's hooks hold through handoffs, as those of the first agent do.
                let added = Arc::make_mut(&mut profile).hooks.split_off(own_hooks);
                Arc::make_mut(&mut conversation.first).hooks.extend(added);
            }
            conversation.activate(profile);
        }
        let is_new_turn = matches!(&self.source, Source::Given(Input(InputKind::Messages(_))));
        if is_new_turn && self.ctx.scope.is_none() {
            conversation.snapshot.temp = Arc::default();
        }
        // A run that waits for approval is still the same run.
        if is_new_turn || step.batch.is_none() {
            conversation.budget = None;
            // A token that has ended its run does not end the next one too.
            conversation.cancel.take_if(|token| token.is_cancelled());
        }
        Ok(conversation)
    }

    fn configure(&mut self, conversation: &mut Conversation) {
        if let Some(format) = self.format.take() {
            Arc::make_mut(&mut conversation.snapshot.setup)
                .format_instructions
                .clone_from(&format.instructions);
            conversation.format = format;
        }
        if self.model.is_some() || self.params.is_some() {
            let setup = Arc::make_mut(&mut conversation.snapshot.setup);
            setup.chosen_model = self.model.take().or(setup.chosen_model.take());
            if let Some(params) = &self.params {
                setup.chosen_params = std::mem::take(&mut setup.chosen_params).merged(params);
                conversation.snapshot.tool_choice_spent &= params.tool_choice.is_none();
            }
            let (agent, model, params) =
                (setup.agent.clone(), setup.chosen_model.clone(), setup.chosen_params.clone());
            conversation.choose(Choice { agent, model, params });
        }
        conversation.cancel = self.cancel.take().or(conversation.cancel.take());

        conversation.runs_tools |= self.runs_tools;
        conversation.max_steps = self.max_steps.or(conversation.max_steps);
        conversation.max_tokens = self.max_tokens.or(conversation.max_tokens);
        // Handoffs can go round without returning to the caller, so they are bounded like an agent.
        let is_bounded = conversation.runs_tools || !conversation.first.handoffs.is_empty();
        let (steps, tokens) =
            (conversation.max_steps.or(is_bounded.then_some(MAX_STEPS)), conversation.max_tokens);
        if steps.is_some() || tokens.is_some() {
            // A new one, so that each branch of a response spends what was left on its own.
            let budget = Budget::new(steps, tokens);
            if let Some(earlier) = &conversation.budget {
                budget.carry_over(earlier.spent());
            }
            conversation.budget = Some(Arc::new(budget));
        }
    }
}
