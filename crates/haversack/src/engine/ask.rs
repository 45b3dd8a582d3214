//! One request to the model, and the hooks around it.

use std::sync::Arc;

use haversack_wire::{
    ChunkSink, Error, ErrorKind, History, Message, Providers, Reply, ReplyBuilder, Request, Result,
    Role, ToolChoice, ToolResult,
};
use tokio::sync::mpsc;

use super::batch::Batch;
use super::driver::Driver;
use super::merge::Steering;
use super::profile::Instructions;
use crate::context::{Budget, RunStatus};
use crate::event::{Event, EventSender};
use crate::hook::{AfterModel, AnyHook, BeforeModel, StreamChunk};
use crate::model::Model;
use crate::trace::Site;
use crate::unwind::contain_async;

impl Driver {
    /// Gets a reply and puts it into the history. `None` if the run was steered elsewhere first.
    pub(super) async fn ask(&mut self) -> Result<Option<Reply>> {
        if let Err(outcome) = self.take_step() {
            self.conversation.snapshot.flow.end = Some(outcome);
            return Ok(None);
        }
        let (abort, cancel) = (self.control.abort.clone(), self.conversation.cancel.clone());
        let cancelled = async {
            match &cancel {
                Some(token) => token.cancelled().await,
                None => std::future::pending().await,
            }
        };
        let asked = tokio::select! {
            biased;
            asked = self.prepare_and_send() => asked,
            () = abort.cancelled() => Ok(None),
            () = cancelled => Ok(None),
        };
        match asked {
            Ok(Some((reply, request))) => self.take_reply(reply, request).await.map(Some),
            // A hook that only ever transfers uses up steps, so that a cycle of them ends.
            Ok(None) => Ok(None),
            Err(error) => {
                self.control.budgets().for_each(Budget::return_step);
                Err(error)
            }
        }
    }

    fn take_step(&self) -> Result<(), crate::outcome::Outcome> {
        self.control.budgets().try_for_each(Budget::take_step)
    }

    pub(super) async fn compute_instructions(&mut self) -> Result<()> {
        let Instructions::Computed(compute) = &self.conversation.active.instructions else {
            return Ok(());
        };
        let scope = self.scope(RunStatus::Preparing);
        let computed = contain_async(async { compute(&self.ctx, &scope).await }).await;
        let text = computed.map_err(|message| {
            Error::new(ErrorKind::Prompt, format!("the instructions panicked: {message}"))
        })??;
        self.absorb(&scope);
        if self.conversation.snapshot.setup.default_instructions.as_ref() != Some(&text) {
            Arc::make_mut(&mut self.conversation.snapshot.setup).default_instructions = Some(text);
        }
        Ok(())
    }

    async fn prepare_and_send(&mut self) -> Result<Option<(Reply, Box<Request>)>> {
        self.compute_instructions().await?;
        let (mut request, mut supplied) = (Box::new(self.request()?), None);
        let hooks = self.conversation.hooks::<BeforeModel>();
        if !hooks.is_empty() {
            let event = Box::pin(self.before_model(&hooks, *request)).await?;
            (request, supplied) = (Box::new(event.request), event.reply);
        }
        if self.ending().is_some() || self.conversation.snapshot.flow.transfer.is_some() {
            return Ok(None);
        }
        request.history.validate()?;
        if request.conversation().next().is_none() {
            let message = match self.conversation.cursor {
                Some(_) => {
                    "the session has no messages; check its app, user and id, or give a user message"
                }
                None => "there is nothing to send: give at least one user message",
            };
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }

        let source = match (supplied, self.conversation.snapshot.setup.model(&self.ctx.env)) {
            (Some(message), _) => ReplySource::Supplied(message),
            (None, Some(model)) => ReplySource::Model(
                model.clone(),
                self.ctx.env.providers.clone().unwrap_or_default(),
                self.conversation.site(&self.ctx.env),
            ),
            (None, None) => {
                let message = "no model was chosen: name one on the call or agent, or use `Context::with_model`";
                return Err(Error::new(ErrorKind::Config, message));
            }
        };
        let hooks = self
            .control
            .events
            .as_ref()
            .map(|_| self.conversation.hooks::<StreamChunk>())
            .unwrap_or_default();
        let reply = if hooks.is_empty() {
            source.reply(&request, self.control.events.clone()).await?
        } else {
            Box::pin(self.stream_through(&hooks, &source, &request)).await?
        };
        Ok(Some((reply, request)))
    }

    fn request(&self) -> Result<Request> {
        let (snapshot, env) = (&self.conversation.snapshot, &self.ctx.env);
        let mut request = Request::new(Arc::default(), snapshot.history.clone());
        request.instructions = snapshot.setup.instructions();
        request.tools = snapshot.setup.tools.specs()?;
        request.output.clone_from(&self.conversation.format.spec);
        request.is_parsed =
            request.output.is_some() || self.conversation.format.instructions.is_some();
        request.params = snapshot.setup.params(env);
        if snapshot.tool_choice_spent {
            request
                .params
                .tool_choice
                .take_if(|choice| matches!(choice, ToolChoice::Required | ToolChoice::Tool(_)));
        }
        request.stream = self.control.events.is_some();
        if let Some(model) = snapshot.setup.model(env) {
            model.address(&mut request);
        }
        Ok(request)
    }

    async fn before_model(&mut self, hooks: &[AnyHook], request: Request) -> Result<BeforeModel> {
        let mut before = request.clone();
        let mut event = BeforeModel { request, reply: None };
        for hook in hooks {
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

    /// Streams a reply with each piece passing through `hooks`.
    async fn stream_through(
        &mut self,
        hooks: &[AnyHook],
        source: &ReplySource,
        request: &Request,
    ) -> Result<Reply> {
        let (sender, mut events) = mpsc::unbounded_channel();
        let (mut received, mut text) = (String::new(), String::new());
        let forward = async {
            while let Some(event) = events.recv().await {
                if let Event::Text { text: more } = &event {
                    received.push_str(more);
                }
                let mut chunk = StreamChunk { event };
                for hook in hooks {
                    self.run_hook(hook, RunStatus::Generating, &mut chunk).await?;
                }
                if self.control.abort.is_cancelled() {
                    // The caller of this future has seen the signal too, and drops it.
                    std::future::pending::<()>().await;
                }
                if let Event::Text { text: more } = &chunk.event {
                    text.push_str(more);
                }
                self.control.emit(|| chunk.event);
            }
            Ok(())
        };
        // A failed reply is reported after the pieces that came before it.
        let (reply, ()) = tokio::try_join!(
            async { Ok::<_, Error>(source.reply(request, Some(sender)).await) },
            forward
        )?;
        let mut reply = reply?;
        // A provider's last word may differ from its pieces, and stands if no hook changed them.
        if text != received {
            reply.message = reply.message.with_text(text);
        }
        Ok(reply)
    }

    async fn take_reply(&mut self, mut reply: Reply, request: Box<Request>) -> Result<Reply> {
        let usage = reply.usage;
        let snapshot = &mut self.conversation.snapshot;
        snapshot.usage += usage;
        snapshot.steps = snapshot.steps.saturating_add(1);
        snapshot.tool_choice_spent = true;
        self.control.budgets().for_each(|budget| budget.spend(usage.total_tokens()));
        self.control.ancestors().for_each(|scope| scope.record(|recorded| recorded.usage += usage));
        let offered = request.tools.clone();
        drop(request);

        if let Some(event) =
            self.notify(RunStatus::Generating, || AfterModel { reply: reply.clone() }).await?
        {
            check_rewritten(&event.reply.message)?;
            reply = event.reply;
        }
        self.control.emit(|| Event::ReplyEnd { finish_reason: reply.finish_reason.clone(), usage });
        self.batch = Batch::of(&reply.message, Some(offered), self.control.abort.clone());
        (self.is_restored, self.conversation.pauses_counted) = (false, 0);
        let is_paused = self.batch.is_none() && reply.finish_reason.is_pause();
        self.conversation.snapshot.push_reply(reply.message.clone(), is_paused);
        self.reply = Some(reply.clone());
        Ok(reply)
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

enum ReplySource {
    Model(Model, Providers, Site),
    /// By a hook.
    Supplied(Message),
}

impl ReplySource {
    async fn reply(&self, request: &Request, events: Option<EventSender>) -> Result<Reply> {
        let sink = events.map(|events| -> ChunkSink {
            Arc::new(move |chunk| drop(Event::from_chunk(chunk).map(|event| events.send(event))))
        });
        match self {
            Self::Model(model, providers, site) => model.send(request, providers, site, sink).await,
            Self::Supplied(message) => {
                let mut reply = ReplyBuilder::with_sink(request, sink);
                for part in message.parts() {
                    reply.part(part.kind().clone())?;
                }
                Ok(reply.build())
            }
        }
    }
}
