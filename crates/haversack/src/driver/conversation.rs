//! A run's state, with the means that this process has to go on with it.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use haversack_wire::{BoxFuture, Error, ErrorKind, Limits, Result, ToolSpec, Usd};

use super::answer::AnswerCheck;
use super::batch::Batch;
use crate::compaction::Compaction;
use crate::context::{Allowance, AnyContext, Control, Events, Snapshot};
use crate::format::AnyFormat;
use crate::hook::AfterStep;
use crate::journal::{Outlet, keys};
use crate::machine::{Effect, Fact, Record, Rules, RunState};
use crate::model::Model;
use crate::registry::{Profile, Registry};
use crate::sync::{Abort, CancelToken, out_of_line};

const MAX_STEPS: u32 = 25;

#[derive(Clone)]
pub(crate) struct Conversation {
    pub(crate) snapshot: Snapshot,
    pub(crate) registry: Registry,
    pub(crate) options: Options,
    pub(crate) outlet: Outlet,
    /// Present while calls are open.
    pub(crate) batch: Option<Arc<Batch>>,
    /// How many of the batch's facts the state has had.
    folded: usize,
    record: Record,
    /// Its own facts that the outlet has not had.
    unpublished: Vec<Fact>,
    /// The library's own state keys to write or remove with those.
    pub(super) marks: Vec<(String, Option<String>)>,
}

/// What the caller has set. It lasts through `resume`, and is not stored.
#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) format: AnyFormat,
    /// Whether the library runs the tools, rather than the caller.
    pub(crate) runs_tools: bool,
    pub(crate) max_steps: Option<u32>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) max_cost: Option<Usd>,
    pub(crate) cancel: Option<CancelToken>,
    pub(crate) checks: Vec<AnswerCheck>,
    pub(crate) compaction: Option<Arc<Compaction>>,
    /// For one run only: [`Sessions::stop`](crate::Sessions::stop) cancels it.
    pub(super) stop: Option<CancelToken>,
    /// For one run only: when it is cancelled, the run is left to another process.
    pub(super) leave: Option<CancelToken>,
}

impl Options {
    pub(crate) fn is_leaving(&self) -> bool {
        self.leave.as_ref().is_some_and(CancelToken::is_cancelled)
    }

    /// Waits until the run is cancelled or stopped, or `abort` is raised. `None` if none of that can be.
    pub(super) fn stopping(&self, abort: Option<&Abort>) -> Option<BoxFuture<'static, ()>> {
        if abort.is_none() && self.cancel.is_none() && self.stop.is_none() {
            return None;
        }
        let abort = abort.cloned();
        let cancel = self.cancel.clone();
        let stop = self.stop.clone();
        Some(Box::pin(async move {
            tokio::select! {
                Some(()) = OptionFuture::from(abort.as_ref().map(Abort::raised)) => {}
                Some(()) = OptionFuture::from(cancel.as_ref().map(CancelToken::cancelled)) => {}
                Some(()) = OptionFuture::from(stop.as_ref().map(CancelToken::cancelled)) => {}
            }
        }))
    }
}

impl Conversation {
    pub(crate) fn new(first: Arc<Profile>) -> Self {
        Self {
            snapshot: Snapshot::default(),
            registry: Registry::new(first),
            options: Options::default(),
            outlet: Outlet::Nowhere,
            batch: None,
            folded: 0,
            record: Record::default(),
            unpublished: Vec::new(),
            marks: Vec::new(),
        }
    }

    pub(crate) fn state(&self) -> &RunState {
        &self.snapshot.state
    }

    pub(crate) fn note(&mut self, fact: Fact) {
        fold(&mut self.snapshot, &fact);
        if !matches!(self.outlet, Outlet::Nowhere) {
            self.unpublished.push(fact.clone());
        }
        if self.outlet.cursor().is_some() {
            match fact {
                Fact::Began { .. } if self.options.runs_tools => {
                    self.marks.push((keys::OPEN.into(), Some("true".into())))
                }
                Fact::Ended(_) | Fact::Failed { .. } => self.marks.push((keys::OPEN.into(), None)),
                _ => {}
            }
        }
        // A program trims to bound its memory too, and only a session has a place for the rest.
        if fact.rewrites_history() && self.outlet.cursor().is_none() {
            self.record = vec![Fact::Restored(self.snapshot.state.clone())].into();
        } else {
            self.record.push(fact);
        }
    }

    /// Passes its facts on, with the state at `keys`. They are stored by the next flush.
    pub(super) fn publish(&mut self, keys: &[String]) -> Result<()> {
        if let Some(batch) = &self.batch {
            batch.tail.pass_on(&self.outlet)?;
        }
        self.outlet.advance(&self.unpublished, keys, &self.marks)?;
        self.marks.clear();
        self.unpublished.clear();
        Ok(())
    }

    pub(super) fn has_news_to_show(&self) -> bool {
        self.unpublished.iter().any(|fact| match fact {
            Fact::Settled { corrections, .. } => !corrections.is_empty(),
            fact => matches!(fact, Fact::Emitted(_)),
        })
    }

    /// Gives a conversation that has published nothing yet its outlet.
    pub(crate) fn begin_in(&mut self, outlet: Outlet) {
        self.outlet = outlet;
        self.unpublished = self.record.facts().cloned().collect();
    }

    /// Makes it cheap to clone.
    pub(super) fn seal(&mut self) {
        self.record.seal();
    }

    /// Forgets what holds for one run only.
    pub(super) fn end_run(&mut self) {
        self.options.stop = None;
        self.options.leave = None;
    }

    /// Folds what has happened to the open calls, through this response or any other.
    pub(super) fn catch_up(&mut self) {
        if let Some(batch) = &self.batch {
            self.folded = batch.tail.since(self.folded, |fact| {
                fold(&mut self.snapshot, fact);
                self.record.push(fact.clone());
            });
        }
    }

    /// Every fact so far.
    pub(crate) fn facts(&self) -> Vec<Fact> {
        let mut facts: Vec<_> = self.record.facts().cloned().collect();
        if let Some(batch) = &self.batch {
            batch.tail.since(self.folded, |fact| facts.push(fact.clone()));
        }
        facts
    }

    /// Takes up the run that `facts` tell of and that stands at `state`, with this program's agents.
    pub(crate) fn take_up(&mut self, state: RunState, facts: Vec<Fact>) -> Result<()> {
        self.snapshot.state = Arc::new(state);
        self.record = facts.into();
        self.unpublished.clear();
        self.get_ready()
    }

    /// Gives the state this program's first agent, and the one that is active its means.
    pub(crate) fn get_ready(&mut self) -> Result<()> {
        let first = self.registry.first.agent.clone();
        if self.state().steering().first_agent != first {
            self.note(Fact::Chosen(first));
        }
        while !self.set_up()? {
            // A deploy may remove an agent, which must not end the session.
            let agent = self.state().steering().agent.as_deref();
            tracing::warn!(agent, "the active agent is not in `handoffs`; the first one goes on");
            self.note(Fact::FellBack);
        }
        self.batch = self.state().open().map(|open| Batch::new(open, None, Abort::default()));
        self.folded = 0;
        Ok(())
    }

    fn set_up(&mut self) -> Result<bool> {
        let Snapshot { state, setup, .. } = &mut self.snapshot;
        self.registry.catch_up(Arc::make_mut(setup), state.steering())
    }

    pub(crate) fn activate(&mut self, profile: Arc<Profile>) -> Result<()> {
        let Snapshot { state, setup, .. } = &mut self.snapshot;
        self.registry.activate(profile, Arc::make_mut(setup), state.steering())
    }

    /// Makes a batch of the state's open calls, if it has any.
    pub(crate) fn open_batch(&mut self, offered: Option<Arc<[ToolSpec]>>, abort: Abort) {
        self.batch = self.state().open().map(|open| Batch::new(open, offered, abort));
        self.folded = 0;
    }

    /// What is due, if the open calls are to be run or not.
    pub(super) fn next(&self, runs_calls: bool) -> Effect {
        let Options { format, runs_tools, max_steps, max_tokens, checks, .. } = &self.options;
        let answer_retries = format.retries.unwrap_or(u32::from(*runs_tools));
        self.state().next(&Rules {
            runs_calls,
            reviews_steps: self.registry.has_hooks::<AfterStep>(),
            checks_answers: !checks.is_empty()
                || (format.check.is_some() && (answer_retries > 0 || *runs_tools)),
            answer_retries,
            max_steps: *max_steps,
            max_tokens: *max_tokens,
            max_own_steps: self.default_limit(),
            is_sequential: &|name| self.is_sequential(name),
        })
    }

    /// Handoffs can go round without returning to the caller, so they are bounded like an agent.
    fn default_limit(&self) -> Option<u32> {
        let is_bounded = self.options.runs_tools || !self.registry.first.handoffs.is_empty();
        (is_bounded && self.options.max_steps.is_none()).then_some(MAX_STEPS)
    }

    pub(super) fn is_limited(&self) -> bool {
        self.options.max_steps.or(self.default_limit()).is_some()
            || self.options.max_tokens.is_some()
            || self.options.max_cost.is_some()
    }

    pub(super) fn is_sequential(&self, tool: &str) -> bool {
        self.snapshot.setup.tools.get(tool).is_some_and(|tool| tool.definition().is_sequential())
    }

    /// A new one each time, so that each branch of a response spends what was left on its own.
    pub(super) fn allowance(&self) -> Option<Arc<Allowance>> {
        let Options { max_steps, max_tokens, max_cost, .. } = self.options;
        let spent = self.state().spent().unwrap_or_default();
        (max_steps.is_some() || max_tokens.is_some() || max_cost.is_some())
            .then(|| Arc::new(Allowance::new(max_steps, max_tokens, max_cost, spent)))
    }

    /// For what prompts and hooks spend before it is known whether a new turn begins.
    pub(super) fn early_allowance(&self) -> Option<Arc<Allowance>> {
        let limit = self.options.max_cost?;
        let spent = self.state().spent().unwrap_or_default();
        Some(Arc::new(Allowance::new(None, None, Some(limit), spent)))
    }

    pub(crate) fn control(&self, ctx: &AnyContext, mut events: Events, abort: Abort) -> Control {
        let tool = ctx.scope.as_ref().filter(|scope| scope.family().is_some());
        if let Some((scope, call)) = tool.and_then(|scope| Some((scope, scope.call.as_ref()?))) {
            let agent = self.registry.first.agent.clone();
            events = events.nested_in(&scope.control.events, call.id(), agent);
        }
        Control { abort, events, env: ctx.env.clone(), allowance: None, parent: ctx.scope.clone() }
    }

    /// The outlet for going on in `ctx`, which may be nested elsewhere than the last one was.
    pub(crate) fn outlet_in(&self, ctx: &AnyContext) -> Outlet {
        match (&self.outlet, &ctx.scope) {
            (Outlet::Session(_), _) => self.outlet.clone(),
            (Outlet::Child(link), Some(scope))
                if scope.family().is_some_and(|family| link.is_current_in(&family)) =>
            {
                self.outlet.clone()
            }
            (_, Some(scope)) => Outlet::Aside(scope.owed()),
            (_, None) => Outlet::Nowhere,
        }
    }

    /// A conversation inside a tool or hook shares the turn of the one around it.
    pub(crate) fn nest_in(&mut self, ctx: &AnyContext) {
        if let Some(outer) = &ctx.scope {
            self.snapshot.temp = outer.view(|run| run.temp.clone());
        }
    }

    pub(crate) fn limits(&self, ctx: &AnyContext) -> Limits {
        let of_model = || self.snapshot.setup.model(&ctx.env).map(Model::own_limits);
        self.registry.first.limits.or_else(of_model).unwrap_or_default()
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.options.cancel.iter().chain(&self.options.stop).any(CancelToken::is_cancelled)
    }

    /// Refuses a context that is not bound to the session that the conversation is stored in.
    pub(crate) async fn check_session(&self, ctx: &AnyContext) -> Result<()> {
        let Some(cursor) = self.outlet.cursor() else { return Ok(()) };
        if let Some((sessions, id)) = ctx.env.stored_session()
            && id == cursor.session()
            && (cursor.was_opened_with(sessions)
                || out_of_line(|| cursor.is_kept_in(sessions)).await?)
        {
            return Ok(());
        }
        let message = "this conversation belongs to a stored session, and the context is not bound to \
                       that one; go on with a context for the same store, app, user and session";
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}

fn fold(snapshot: &mut Snapshot, fact: &Fact) {
    snapshot.state_mut().apply(fact);
    #[cfg(test)]
    if snapshot.pending_state.is_some() {
        crate::journal::tests::LIVE
            .with_borrow_mut(|live| live.push(RunState::clone(&snapshot.state)));
    }
}
