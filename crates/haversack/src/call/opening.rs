//! Turning a plan into a conversation: a new one, one that is loaded, or one that is resumed.

use std::sync::Arc;

use haversack_wire::runtime::paid_by;
use haversack_wire::{Error, ErrorKind, History, Request, Result};

use super::plan::{Plan, Source};
use crate::context::{AnyContext, Events, RunStatus};
use crate::driver::{Conversation, Driver, Step, decisions_as_facts};
use crate::input::{Decision, Input, InputKind};
use crate::journal::{Outlet, wait_for_dropped_runs};
use crate::machine::{Edit, Fact, RunState, leading_system};
use crate::registry::Choice;
use crate::sync::out_of_line;

/// Each nested run has steps of its own, so nothing else ends a recursion before the stack does.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Run,
    /// Nothing will be sent or stored.
    Look,
}

pub(super) struct Opened {
    pub(super) driver: Box<Driver>,
    /// Whether another writer had the session when it was read.
    pub(super) is_held: bool,
}

impl Plan<'_> {
    pub(super) async fn open(
        mut self: Box<Self>,
        events: Events,
        purpose: Purpose,
    ) -> Result<Opened> {
        self.ctx.env.check_stray_action()?;
        self.check_depth()?;
        if self.computed.is_some() {
            out_of_line(|| self.complete()).await?;
        }
        let is_fresh = self.from.is_none();
        let renews_choice = self.params.as_ref().is_some_and(|it| it.tool_choice.is_some());
        let mut is_orphaned = self.from.as_ref().is_none_or(|step| step.is_restored);
        let mut is_held = false;
        let mut conversation = match self.from.clone() {
            Some(step) => {
                step.conversation.check_session(&self.ctx).await?;
                self.resumed(&step, &mut is_orphaned)?
            }
            None => self.fresh(&mut is_held).await?,
        };
        self.configure(&mut conversation);
        conversation.follow_earlier_models(&self.ctx, is_fresh);
        let is_stored = conversation.outlet.cursor().is_some();
        let mut driver = Box::new(Driver::new(self.ctx, conversation, events, self.from));
        driver.is_orphaned = is_orphaned && is_stored;

        let Input(prompted) = match self.source {
            Source::Given(input) => input,
            Source::Body(body) => {
                let scope = driver.enter(RunStatus::Preparing);
                let input = paid_by(scope.clone(), body(&driver.ctx, &scope)).await?;
                driver.trim_behind_summary(&scope).await?;
                driver.is_preparing = true;
                driver.leave();
                driver.is_preparing = false;
                input
            }
        };
        driver.input =
            combine(&mut driver.conversation, prompted, self.input, is_stored && is_fresh);

        if let (Purpose::Run, InputKind::Messages(messages)) = (purpose, &driver.input)
            && is_fresh
            && driver.ctx.scope.is_some()
        {
            let messages = messages.clone();
            out_of_line(|| driver.join_family(&messages)).await?;
        }
        let conversation = &mut driver.conversation;
        let is_new_turn = matches!(driver.input, InputKind::Messages(_));
        if renews_choice && !is_new_turn && conversation.state().is_choice_spent() {
            conversation.note(Fact::Steered(vec![Edit::RenewChoice]));
        }
        // Otherwise the commit that stores the message takes the lease too.
        driver.takes_lease_first = is_held || !is_fresh || conversation.batch.is_some();
        Ok(Opened { driver, is_held })
    }

    fn check_depth(&self) -> Result<()> {
        let Some(scope) = self.ctx.scope.as_deref() else { return Ok(()) };
        let around = std::iter::once(scope).chain(scope.control.ancestors());
        // A task that has outlived its tool is on its own.
        if around.take_while(|scope| !scope.is_closed()).count() <= MAX_DEPTH {
            return Ok(());
        }
        let message = format!("runs can be nested {MAX_DEPTH} deep, and this one is deeper");
        Err(Error::new(ErrorKind::LimitExceeded, message))
    }

    fn given(&self) -> Option<&InputKind> {
        let of_source = if let Source::Given(given) = &self.source { Some(given) } else { None };
        self.input.as_ref().or(of_source).map(|input| &input.0)
    }

    async fn fresh(&mut self, is_held: &mut bool) -> Result<Conversation> {
        let profile = self.profile.take().unwrap_or_default();
        let mut conversation = Conversation::new(profile.clone());
        let is_nested = self.ctx.scope.is_some() || self.ctx.env.is_in_stage;
        let is_stored = self.ctx.env.stored_session().is_some() && !is_nested;
        let saved =
            if let Some(InputKind::Saved(saved)) = self.given() { Some(saved) } else { None };
        // The caller's choice is for the first agent, whichever the conversation goes on with.
        if (is_stored || saved.is_some()) && (self.model.is_some() || self.params.is_some()) {
            let params = self.params.as_deref().cloned().map(Into::into).unwrap_or_default();
            conversation.registry.choose(Choice {
                agent: profile.agent.clone(),
                model: self.model.clone(),
                params,
            });
        }
        match (saved, is_stored) {
            (Some(_), true) => return Err(misplaced_saved_run()),
            (Some(saved), false) => {
                let facts = saved.facts().to_vec();
                let state = RunState::fold(&facts);
                out_of_line(|| conversation.take_up_in(&self.ctx, state, facts)).await?;
            }
            (None, true) => {
                if let Some(InputKind::Decisions(decisions)) = self.given() {
                    out_of_line(|| refuse_without_session(&self.ctx, decisions)).await?;
                }
                *is_held = out_of_line(|| conversation.load(&self.ctx)).await?;
            }
            (None, false) => conversation.get_ready()?,
        }
        if conversation.registry.active.agent != profile.agent {
            self.model = None;
            self.params = None;
        }
        conversation.outlet = conversation.outlet_in(&self.ctx);
        conversation.nest_in(&self.ctx);
        Ok(conversation)
    }

    fn resumed(&mut self, step: &Step, is_orphaned: &mut bool) -> Result<Conversation> {
        if matches!(self.given(), Some(InputKind::Saved(_))) {
            return Err(misplaced_saved_run());
        }
        let is_new_turn = matches!(self.given(), Some(InputKind::Messages(_)));
        let mut conversation = match step.sequel() {
            Some(sequel) => self.after_failure(step, *sequel, is_orphaned),
            None => step.conversation.clone(),
        };
        conversation.outlet = match (conversation.outlet_in(&self.ctx), &self.ctx.scope) {
            // A tool that is run again must find its child as the first call left it.
            (Outlet::Child(_), Some(scope)) if is_new_turn => Outlet::Aside(scope.owed()),
            (outlet, _) => outlet,
        };
        if let Some(mut profile) = self.profile.take() {
            let registry = &mut conversation.registry;
            let own_hooks = registry.active.hooks.len();
            if registry.first.agent == profile.agent {
                registry.first = profile.clone();
            } else if profile.hooks.len() > own_hooks {
                // The caller's hooks hold through handoffs, as those of the first agent do.
                let added = Arc::make_mut(&mut profile).hooks.split_off(own_hooks);
                Arc::make_mut(&mut registry.first).hooks.extend(added);
            }
            conversation.activate(profile)?;
        }
        if is_new_turn && self.ctx.scope.is_none() {
            conversation.snapshot.temp = Arc::default();
        }
        // A token that has ended its run does not end the next one too. One that waits has not ended.
        if is_new_turn || conversation.batch.is_none() {
            conversation.options.cancel.take_if(|token| token.is_cancelled());
        }
        Ok(conversation)
    }

    /// Goes on from where an earlier `resume` of `step` failed, with the settings of `step`.
    #[cold]
    fn after_failure(
        &mut self,
        step: &Step,
        mut sequel: Conversation,
        is_orphaned: &mut bool,
    ) -> Conversation {
        let before = &step.conversation;
        let batch_of = |conversation: &Conversation| conversation.batch.as_ref().map(Arc::as_ptr);
        let has_moved = batch_of(&sequel) != batch_of(before);
        if has_moved && matches!(self.given(), Some(InputKind::Outputs(_))) {
            self.input = Some(Input(InputKind::Again));
        }
        *is_orphaned |= has_moved || before.batch.is_none();
        sequel.options = before.options.clone();
        if sequel.state().steering() == before.state().steering() {
            sequel.registry = before.registry.clone();
            sequel.snapshot.setup = before.snapshot.setup.clone();
        }
        sequel
    }

    fn configure(&mut self, conversation: &mut Conversation) {
        let options = &mut conversation.options;
        if let Some(format) = self.format.take() {
            let setup = Arc::make_mut(&mut conversation.snapshot.setup);
            setup.format_instructions.clone_from(&format.instructions);
            options.format = format;
            options.checks.clear();
        }
        options.checks.append(&mut self.checks);
        options.cancel = self.cancel.take().or(options.cancel.take());
        options.compaction = self.compaction.take().or(options.compaction.take());
        options.runs_tools |= self.runs_tools;
        options.max_steps = self.max_steps.or(options.max_steps);
        options.max_tokens = self.max_tokens.or(options.max_tokens);
        options.max_cost = self.max_cost.or(options.max_cost);

        if self.model.is_some() || self.params.is_some() {
            let setup = Arc::make_mut(&mut conversation.snapshot.setup);
            setup.chosen_model = self.model.take().or(setup.chosen_model.take());
            if let Some(params) = &self.params {
                setup.chosen_params.merge(params);
            }
            conversation.registry.choose(Choice {
                agent: conversation.registry.active.agent.clone(),
                model: setup.chosen_model.clone(),
                params: setup.chosen_params.clone(),
            });
        }
    }
}

/// The input, out of what the prompt gave and what the caller put in its place.
///
/// A prompt gives its system messages anew on every turn of a session, so there they are not history.
fn combine(
    conversation: &mut Conversation,
    mut prompted: InputKind,
    mut given: Option<Input>,
    is_turn_of_session: bool,
) -> InputKind {
    if let InputKind::Messages(messages) = &mut prompted
        && (given.is_some() || is_turn_of_session)
    {
        let request = Request::new("", std::mem::take(messages));
        *messages = without_system(&request.history);
        let is_plain_call = conversation.registry.first.agent.is_none();
        let system = request.system_prompt();
        // A history that this prompt began has its system messages already.
        let opens_with_it = |history: &History| {
            is_plain_call
                && system.is_some()
                && Request::new("", history.clone()).system_prompt() == system
        };
        if let Some(Input(InputKind::Messages(given))) = &mut given
            && opens_with_it(given)
        {
            let rest = without_system(given);
            let results = given.open_results();
            *given =
                if results.is_empty() { rest } else { rest.with_open_results(Arc::new(results)) };
        }
        if conversation.registry.active.agent.is_none() {
            if !opens_with_it(conversation.state().history()) {
                Arc::make_mut(&mut conversation.snapshot.setup).default_instructions = system;
            }
        } else if !is_plain_call {
            *messages = request.history;
        }
    }
    given.map_or(prompted, |given| given.0)
}

/// `history` and its view, without the system messages that open them.
fn without_system(history: &History) -> History {
    let rest: History = history.iter().skip(leading_system(history)).cloned().collect();
    match history.view() {
        Some(view) => rest.with_view(&without_system(&view)),
        None => rest,
    }
}

/// Beginning a run would leave a trace of a session that is not there, or has been erased.
async fn refuse_without_session(ctx: &AnyContext, decisions: &[Decision]) -> Result<()> {
    let (sessions, id) = ctx.env.session();
    wait_for_dropped_runs(id, sessions.lease()).await;
    if sessions.store().load_part(id, 0, 1).await?.entries.is_empty() {
        decisions_as_facts(&RunState::default(), decisions)?;
    }
    Ok(())
}

fn misplaced_saved_run() -> Error {
    let message =
        "a `SavedRun` is the input of a new call or run whose context has no stored session";
    Error::new(ErrorKind::InvalidInput, message)
}
