//! Finding a run that has begun already: in a session, a saved value, a parent's call or an earlier turn.

use std::sync::Arc;
use std::time::Duration;

use haversack_wire::{BoxFuture, History, Result};

use crate::context::AnyContext;
use crate::driver::{Conversation, Driver};
use crate::input::InputKind;
use crate::journal::{Cursor, Loaded, Outlet};
use crate::machine::{CallFact, Fact, Finished, OpenCall, RunState, end_of_turn, standing};
use crate::outcome::ToolStatus;
use crate::sync::Abort;

/// How often to look whether the turn that another worker is taking has ended.
const TURN_POLL: Duration = Duration::from_millis(250);

impl Conversation {
    /// Reads the context's session, and says whether another writer has it.
    pub(super) async fn load(&mut self, ctx: &AnyContext) -> Result<bool> {
        let (sessions, id) = ctx.env.session();
        let (cursor, loaded) = Cursor::open(sessions, id).await?;
        self.snapshot.pending_state = Some(cursor.pending_state().clone());
        self.outlet = Outlet::Session(cursor);
        self.take_up_in(ctx, loaded.state, loaded.facts).await.map(|()| loaded.writer.is_some())
    }

    /// [`Self::take_up`], for a run that may have been handed to agents that compute their options.
    pub(super) fn take_up_in<'a>(
        &'a mut self,
        ctx: &'a AnyContext,
        state: RunState,
        facts: Vec<Fact>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if state.steering().agent != self.registry.first.agent {
                self.registry.complete_visited(state.steering(), ctx).await?;
            }
            self.take_up(state, facts)
        })
    }

    /// The facts up to the end of the turn of the message `id`, unless that is the newest turn.
    async fn earlier_turn(&self, id: &str) -> Result<Option<Vec<Fact>>> {
        if self.state().is_turn_of(id) {
            return Ok(None);
        }
        let mut facts = self.facts();
        let has_turn = |facts: &[Fact]| facts.iter().any(|fact| fact.brings(id));
        if let Some(cursor) = self.outlet.cursor().filter(|_| !has_turn(&facts)) {
            let store = cursor.sessions().store();
            let enough = |loaded: &Loaded| has_turn(&loaded.facts);
            let earlier = Loaded::back_until(store, cursor.session(), usize::MAX, enough);
            facts = Box::pin(earlier).await?.facts;
        }
        let mut facts: Vec<_> = standing(&facts).into_iter().map(|(_, it)| it).collect();
        if let Some(began) = facts.iter().rposition(|fact| fact.brings(id)) {
            let Some(end) = end_of_turn(&facts, began) else { return Ok(None) };
            facts.truncate(end);
        }
        Ok(Some(facts))
    }

    /// Takes `history` for the whole conversation, with the results that it has kept.
    pub(super) fn seed(&mut self, history: History) -> Result<()> {
        let results = history.open_results();
        self.note(Fact::Seeded(history.iter().cloned().collect()));
        self.state().valid_history(OpenCall::closing_result).validate()?;
        for result in results {
            let status = if result.is_error() { ToolStatus::Failed } else { ToolStatus::Succeeded };
            let finished = Finished::new(result.clone(), status);
            self.note(Fact::of_call(result.call_id(), CallFact::Finished(Arc::new(finished))));
        }
        self.open_batch(None, Abort::default());
        Ok(())
    }
}

impl Driver {
    /// Makes a run that is nested in a tool a child of its call. If the tool has run before, the
    /// child goes on from where it was.
    pub(super) async fn join_family(&mut self, messages: &History) -> Result<()> {
        let Some(family) = self.ctx.scope.as_ref().and_then(|scope| scope.family()) else {
            return Ok(());
        };
        let conversation = &mut self.conversation;
        let (outlet, earlier) = family.bear(conversation.registry.first.agent.as_deref(), messages);
        match earlier.filter(|earlier| !earlier.history().is_empty()) {
            Some(state) => {
                conversation.outlet = outlet;
                let facts = vec![Fact::Restored(Arc::new(state.clone()))];
                conversation.take_up_in(&self.ctx, state, facts).await?;
                conversation.follow_earlier_models(&self.ctx, true);
                self.input = InputKind::Again;
            }
            None => conversation.begin_in(outlet),
        }
        Ok(())
    }

    /// The id that the caller has given the input's message.
    pub(super) fn message_id(&self) -> Option<String> {
        let InputKind::Messages(messages) = &self.input else { return None };
        messages.last()?.id().map(str::to_owned)
    }

    /// [`Self::find_turn`], if the message `id` has been sent before or is being sent beside this.
    pub(super) async fn has_had_turn(&mut self, id: &str, mut is_held: bool) -> Result<bool> {
        if !self.conversation.state().knows_message(id) {
            let Some(cursor) = self.conversation.outlet.cursor().cloned() else { return Ok(false) };
            match cursor.claim_for(id).await.map_err(|error| self.with_history(error))? {
                Some(lease) => {
                    self.lease = Some(lease);
                    return Ok(false);
                }
                None => is_held = self.conversation.load(&self.ctx).await?,
            }
            self.conversation.follow_earlier_models(&self.ctx, true);
        }
        self.find_turn(id, is_held).await
    }

    /// Puts the conversation at the turn of the message `id`, once nobody else is working on that.
    /// True if it is an earlier turn, or one that has ended.
    async fn find_turn(&mut self, id: &str, mut is_held: bool) -> Result<bool> {
        let conversation = &mut self.conversation;
        let mut earlier = conversation.earlier_turn(id).await?;
        while is_held && earlier.is_none() {
            // There is a run to follow.
            self.started.take().map(|started| started.send(()));
            if conversation.options.is_leaving() {
                return Ok(true);
            }
            tokio::time::sleep(TURN_POLL).await;
            is_held = conversation.load(&self.ctx).await?;
            conversation.follow_earlier_models(&self.ctx, true);
            earlier = conversation.earlier_turn(id).await?;
        }
        self.input = InputKind::Again;
        self.takes_lease_first = true;
        let Some(facts) = earlier else {
            let has_ended = conversation.state().outcome().is_some();
            self.follow_anew();
            return Ok(has_ended);
        };
        conversation.take_up_in(&self.ctx, RunState::fold(&facts), facts).await?;
        if let Outlet::Session(cursor) = &mut conversation.outlet {
            cursor.fall_behind();
        }
        Ok(true)
    }
}
