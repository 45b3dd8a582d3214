//! One request to the model, and the hooks around it.

use std::pin::pin;
use std::sync::Arc;

use haversack_wire::runtime::paid_by;
use haversack_wire::{
    Error, ErrorKind, FinishReason, History, Message, PartKind, Reply, Request, Result, Role,
    ToolChoice, ToolResult, unique_id,
};

use super::compact::Fitting;
use super::merge::Steering;
use super::work::Driver;
use crate::context::{Allowance, RunStatus};
use crate::event::Event;
use crate::hook::{AfterModel, BeforeModel, BeforeTool};
use crate::machine::{Fact, Replied, Tally, part_shown};
use crate::money::outcome_of;
use crate::outcome::Outcome;
use crate::registry::{Instructions, InstructionsFn};
use crate::sync::{lock, out_of_line, unless};
use crate::unwind::contain_async;

impl Driver {
    /// Gets a reply, unless the run is steered elsewhere or ended first.
    pub(super) async fn ask(&mut self) -> Result<()> {
        // The machine has checked the run's own limits, but not those that it shares with others.
        if let Err(limit) = self.control.allowances().try_for_each(Allowance::take_step) {
            self.conversation.note(Fact::Ending(Some(limit)));
            return Ok(());
        }
        self.flush().await?;
        let can_abort = self.conversation.registry.may_abort_a_request();
        let stopped = self.conversation.options.stopping(can_abort.then_some(&self.control.abort));
        self.salvage.is_asking = true;
        self.is_preparing = true;
        let asked = unless(stopped, pin!(self.prepare_and_send())).await.unwrap_or(Ok(None));
        match asked {
            Ok(Some((reply, request))) => self.take_reply(reply, request).await?,
            Ok(None) => self.take_no_reply(),
            Err(error) if let Some(limit) = outcome_of(&error) => {
                self.take_no_reply();
                self.conversation.note(Fact::Ending(Some(limit)));
            }
            Err(error) => {
                self.control.allowances().for_each(Allowance::return_step);
                return Err(error);
            }
        }
        self.salvage.is_asking = false;
        self.is_preparing = false;
        Ok(())
    }

    pub(crate) async fn compute_instructions(&mut self) -> Result<()> {
        let Instructions::Computed(compute) = &self.conversation.registry.active.instructions
        else {
            return Ok(());
        };
        let compute = compute.clone();
        out_of_line(|| self.take_instructions_from(&*compute)).await
    }

    async fn take_instructions_from(&mut self, compute: &InstructionsFn) -> Result<()> {
        let scope = self.enter(RunStatus::Preparing);
        let computed = contain_async(async { compute(&self.ctx, &scope).await });
        let computed = paid_by(scope.clone(), computed).await;
        let text = computed.map_err(|message| {
            Error::new(ErrorKind::Prompt, format!("the instructions panicked: {message}"))
        })??;
        self.trim_behind_summary(&scope).await?;
        self.leave();
        if self.conversation.snapshot.setup.default_instructions.as_ref() != Some(&text) {
            Arc::make_mut(&mut self.conversation.snapshot.setup).default_instructions = Some(text);
        }
        Ok(())
    }

    async fn prepare_and_send(&mut self) -> Result<Option<(Box<Reply>, Box<Request>)>> {
        // A reader that has fallen behind holds up the next request, and nothing else.
        if self.has_reply && self.ctx.scope.is_none() && self.control.events.has_reader() {
            out_of_line(|| self.control.events.until_read()).await;
        }
        self.compute_instructions().await?;
        let mut fitting = Fitting::default();
        loop {
            let mut request = Box::new(self.request()?);
            let mut supplied = None;
            if self.conversation.registry.has_hooks::<BeforeModel>() {
                let event = out_of_line(|| self.before_model(request)).await?;
                request = Box::new(event.request);
                supplied = event.reply;
            }
            if self.is_diverted() {
                return Ok(None);
            }
            let source = self.source_for(&request, supplied)?;
            let model = source.model();
            if let Some(model) = model
                && let Some(pressure) = self.pressure_on(&request, model, &fitting)
                && out_of_line(|| self.compact(&request, model, pressure, &mut fitting)).await?
            {
                continue;
            }
            let error = match self.send(&source, &mut request).await {
                Ok(reply) => {
                    model.inspect(|model| self.remember_window(model, &fitting));
                    return Ok(Some((reply, request)));
                }
                Err(error) => error,
            };
            let Some(model) = model else { return Err(error) };
            if !out_of_line(|| self.compact_after(&error, &request, model, &mut fitting)).await? {
                let reply = out_of_line(|| self.send_without_results(error, &source, &mut request));
                return Ok(Some((reply.await?, request)));
            }
        }
    }

    /// Whether the run has been steered elsewhere, or told to end.
    pub(super) fn is_diverted(&self) -> bool {
        let state = self.conversation.state();
        self.signal().is_some() || state.ending().is_some() || state.transfer().is_some()
    }

    pub(super) fn request(&self) -> Result<Request> {
        let snapshot = &self.conversation.snapshot;
        let env = &self.ctx.env;
        let format = &self.conversation.options.format;
        let mut request = Request::new(Arc::default(), snapshot.state.history().clone());
        request.instructions = snapshot.instructions();
        request.tools = snapshot.setup.tools.specs_with(self.conversation.reader())?;
        snapshot.state.found_tools().inspect(|found| request.found_tools.clone_from(found));
        request.output.clone_from(&format.spec);
        request.is_parsed = format.spec.is_some() || format.instructions.is_some();
        request.params = snapshot.setup.params(env);
        if snapshot.state.is_choice_spent() {
            request
                .params
                .tool_choice
                .take_if(|choice| matches!(choice, ToolChoice::Required | ToolChoice::Tool(_)));
        }
        request.stream = self.control.events.are_wanted();
        if let Some(model) = snapshot.setup.model(env) {
            model.address(&mut request);
        }
        Ok(request)
    }

    async fn before_model(&mut self, request: Box<Request>) -> Result<BeforeModel> {
        let mut before = Request::clone(&request);
        let mut event = BeforeModel { request: *request, reply: None };
        for hook in &self.conversation.registry.hooks::<BeforeModel>() {
            let model = self.conversation.snapshot.setup.model(&self.ctx.env).cloned();
            let actions = self.run_hook(hook, RunStatus::Preparing, &mut event).await?;
            if !actions.is_empty() {
                let after = self.request()?;
                let changes_model =
                    self.conversation.snapshot.setup.model(&self.ctx.env) != model.as_ref();
                Steering { actions: &actions, before: &before, after: &after, changes_model }
                    .apply_to(&mut event.request)?;
                before = after;
            }
        }
        Ok(event)
    }

    async fn take_reply(&mut self, mut reply: Box<Reply>, request: Box<Request>) -> Result<()> {
        let paid = Tally { usage: reply.usage, cost: reply.cost.clone(), steps: 1 };
        self.spend(&paid);
        let offered = request.tools.clone();
        drop(request);
        if self.conversation.registry.has_hooks::<AfterModel>() {
            // If a hook fails, the reply is withheld, and its cost is not.
            self.salvage.meter.iter().for_each(|meter| lock(&meter.draft).text.clear());
            self.arrived = Some(Box::new(paid.clone()));
            reply = out_of_line(|| self.after_model(reply)).await?;
        }
        let draft = self.salvage.take_draft().unwrap_or_default();

        let mut reply = Replied { usage: paid.usage, cost: paid.cost, ..Replied::new(*reply) };
        reply.size = Some(draft.size).filter(|&size| size > 0 && size != paid.usage.total_tokens());
        reply.token_count = draft.token_count;
        let cut_by = draft.lowered_by.filter(|_| reply.finish_reason == FinishReason::MaxTokens);
        for call in reply.message.tool_calls() {
            if offered.iter().all(|spec| spec.name() != call.name()) {
                reply.withheld.push(call.name().into());
            }
        }
        reply.is_paused =
            reply.finish_reason.is_pause() && reply.message.tool_calls().next().is_none();
        if self.conversation.outlet.cursor().is_some() {
            reply.message = reply.message.with_id(unique_id("msg_"));
        }
        self.control.events.emit(|| Event::reply_end(&reply));
        self.conversation.note(Fact::Replied(Arc::new(reply)));
        if let Some(limit) = cut_by.filter(|_| self.conversation.state().ending().is_none()) {
            self.conversation.note(Fact::Ending(Some(limit.outcome())));
        }
        self.conversation.open_batch(Some(offered), self.control.abort.clone());
        self.has_reply = true;
        self.is_orphaned = false;
        self.outputs.clear();
        self.publish()?;
        // Its calls may be with their hooks for a while.
        if self.conversation.registry.has_hooks::<BeforeTool>() {
            self.control.events.followed().inspect(|cursor| cursor.hasten());
        }
        Ok(())
    }

    async fn after_model(&mut self, reply: Box<Reply>) -> Result<Box<Reply>> {
        let event = self.notify(RunStatus::Generating, || AfterModel { reply: *reply }).await;
        self.arrived = None;
        let reply = event?.expect("it has such hooks").reply;
        check_rewritten(&reply.message)?;
        // Followers are shown it from the journal.
        if self.withholds_pieces() && self.control.events.followed().is_none() {
            for part in reply.message.parts() {
                self.show_as_written(&reply.message, part.kind());
            }
        }
        Ok(Box::new(reply))
    }

    /// Gives the events that a stream would have had of `part`.
    fn show_as_written(&self, reply: &Message, part: &PartKind) {
        let events = &self.control.events;
        match part {
            PartKind::Refusal(_) => return,
            PartKind::ToolCall(call) => {
                let call_id = || call.id().to_owned();
                events.send(Event::ToolCallStart { call_id: call_id(), name: call.name().into() });
                let arguments = call.arguments().to_string();
                events.send(Event::ToolCallDelta { call_id: call_id(), arguments });
            }
            _ => {}
        }
        part_shown(reply, part).into_iter().for_each(|event| events.send(event));
    }

    /// The run was steered elsewhere or ended before a reply was complete.
    #[cold]
    fn take_no_reply(&mut self) {
        self.abandon_scope();
        // A hook that only ever transfers uses up steps, so that a cycle of them ends.
        self.conversation.note(Fact::Diverted);
        // What a hook has aborted is not to stay.
        let stays = self.signal() == Some(Outcome::Cancelled);
        let is_stored = self.conversation.outlet.cursor().is_some();
        if let Some(cut) = self.salvage.take_cut(stays, is_stored, &self.control.events) {
            self.spend(&cut.tally());
            self.has_reply |= matches!(&cut, Fact::CutShort(cut) if cut.stays);
            self.conversation.note(cut);
        }
    }

    /// Tells the runs around this one, which are at work too, of a cost that no fact has yet.
    pub(super) fn spend(&self, paid: &Tally) {
        self.control.allowances().for_each(|allowance| allowance.spend(paid.usage.total_tokens()));
        self.control.ancestors().for_each(|scope| scope.add_nested(paid));
    }
}

/// Refuses a reply from a hook that no results could make a valid history of.
fn check_rewritten(reply: &Message) -> Result<()> {
    let results = Message::tool_results(reply.tool_calls().map(|call| ToolResult::new(call, "")));
    let mut step = History::from(vec![reply.clone()]);
    step.extend(Some(results).filter(|results| !results.parts().is_empty()));
    let why = match step.validate() {
        Err(error) => error.to_string(),
        Ok(()) if reply.role() != Role::Assistant => "it is not an assistant's message".into(),
        Ok(()) => return Ok(()),
    };
    Err(Error::new(ErrorKind::Hook, format!("an `after_model` hook left an invalid reply: {why}")))
}
