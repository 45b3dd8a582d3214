//! Sending a request that is ready, and showing its reply as it comes.

use std::sync::Arc;

use haversack_wire::{
    Chunk, ChunkSink, Error, ErrorKind, Message, Providers, Reply, ReplyBuilder, Request, Result,
    Usd,
};
use tokio::sync::mpsc;

use super::meter::Meter;
use super::work::Driver;
use crate::context::{Events, RunStatus};
use crate::event::Event;
use crate::hook::{AfterModel, StreamChunk};
use crate::machine::Fact;
use crate::model::Model;
use crate::sync::{lock, out_of_line};
use crate::trace::Site;

pub(super) enum ReplySource {
    Model(Model, Providers, Site),
    /// By a hook.
    Supplied(Message),
}

impl ReplySource {
    pub(super) fn model(&self) -> Option<&Model> {
        if let Self::Model(model, ..) = self { Some(model) } else { None }
    }

    async fn reply(&self, request: &Request, sink: Option<ChunkSink>) -> Result<Box<Reply>> {
        match self {
            Self::Model(model, providers, site) => model.send(request, providers, site, sink).await,
            Self::Supplied(message) => {
                std::hint::cold_path();
                let mut reply = ReplyBuilder::with_sink(request, sink);
                for part in message.parts() {
                    reply.part(part.kind().clone())?;
                }
                Ok(Box::new(reply.build()))
            }
        }
    }
}

impl Driver {
    pub(super) fn source_for(
        &self,
        request: &Request,
        supplied: Option<Message>,
    ) -> Result<ReplySource> {
        request.history.validate()?;
        if request.conversation().next().is_none() {
            let message = match self.conversation.outlet.cursor() {
                Some(_) => {
                    "the session has no messages; check its app, user and id, or give a user message"
                }
                None => "there is nothing to send: give at least one user message",
            };
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }

        Ok(match (supplied, self.conversation.snapshot.setup.model(&self.ctx.env)) {
            (Some(message), _) => ReplySource::Supplied(message),
            (None, Some(model)) => ReplySource::Model(
                if self.leaves_retries_to_scheduler() { model.sent_once() } else { model.clone() },
                self.ctx.env.providers.clone().unwrap_or_default(),
                self.conversation.site(&self.ctx.env),
            ),
            (None, None) => {
                let message = "no model was chosen: name one on the call or agent, or use `Context::with_model`";
                return Err(Error::new(ErrorKind::Config, message));
            }
        })
    }

    /// Whether a reply is shown only once `after_model` has had it, which may be there to redact it.
    pub(super) fn withholds_pieces(&self) -> bool {
        let hooks = &self.conversation.registry;
        hooks.defines_hooks::<AfterModel>() && !hooks.defines_hooks::<StreamChunk>()
    }

    /// Whether a reply goes through `stream_chunk`. The followers of a run are shown the replies of
    /// nested ones too, though not in pieces.
    fn checks_pieces(&self, shows_pieces: bool) -> bool {
        let hooks = &self.conversation.registry;
        match shows_pieces {
            true => hooks.has_hooks::<StreamChunk>(),
            false => hooks.defines_hooks::<StreamChunk>() && self.control.is_nested_in_followed(),
        }
    }

    /// Begins a draft, in which what `request` costs is kept however it ends.
    pub(super) fn meter(&mut self, request: &mut Request) -> Arc<Meter> {
        let meter = Arc::new(Meter::new(&self.control, self.conversation.state().token_count()));
        request.set_payer(meter.clone());
        self.salvage.meter.insert(meter).clone()
    }

    pub(super) async fn send(
        &mut self,
        source: &ReplySource,
        request: &mut Request,
    ) -> Result<Box<Reply>> {
        let has_reserved = match source {
            ReplySource::Model(model, providers, _) => {
                self.note_worst_case(model, providers, request)
            }
            ReplySource::Supplied(_) => false,
        };
        // Followers are to have the events in the order in which the journal has them.
        if has_reserved
            || (self.control.events.followed().is_some() && self.conversation.has_news_to_show())
        {
            self.publish()?;
            out_of_line(|| self.flush()).await?;
        }
        let shows_pieces = self.control.events.are_wanted() && !self.withholds_pieces();
        let meter = self.meter(request);
        let events = self.control.events.clone();
        events.followed().inspect(|cursor| cursor.begin_draft());
        let mut reply = if self.checks_pieces(shows_pieces) {
            out_of_line(|| self.stream_through(source, request, &meter)).await?
        } else if !shows_pieces {
            source.reply(request, None).await?
        } else {
            let shown = meter.clone();
            let sink: ChunkSink = Arc::new(move |chunk| match chunk {
                Chunk::Text(text) => show_text(text, &shown, &events),
                other => Event::from_chunk(other).into_iter().for_each(|it| events.send(it)),
            });
            source.reply(request, Some(sink)).await?
        };
        // With the attempts of a model that failed before its fallback answered.
        reply.cost = lock(&meter.draft).cost.clone();
        reply.usage = reply.cost.usage();
        Ok(reply)
    }

    /// `max_cost` is kept in memory, so a session's journal must tell the next worker what this one
    /// may have spent. Says whether there is anything to tell.
    pub(super) fn note_worst_case(
        &mut self,
        model: &Model,
        providers: &Providers,
        request: &Request,
    ) -> bool {
        let Some(room) = self.control.purses().map(|purse| purse.room()).min() else {
            return false;
        };
        if !self.conversation.outlet.is_stored() {
            return false;
        }
        let state = self.conversation.state();
        // Sending it will report what is wrong.
        let Ok(mut quote) = model.quote(request.clone(), providers, state.token_count()) else {
            return false;
        };
        let will_cost = quote.lower_to(room) && quote.most() > Usd::ZERO;
        if will_cost {
            self.conversation.note(Fact::Reserved(quote.most()));
        }
        will_cost
    }

    /// Streams a reply with each piece passing through the hooks.
    async fn stream_through(
        &mut self,
        source: &ReplySource,
        request: &Request,
        meter: &Meter,
    ) -> Result<Box<Reply>> {
        let hooks = self.conversation.registry.hooks::<StreamChunk>();
        let (sender, mut events) = mpsc::unbounded_channel();
        let mut received = String::new();
        let mut has_changed_thought = false;
        let forward = async {
            while let Some(event) = events.recv().await {
                if let Event::Text { text } = &event {
                    received.push_str(text);
                }
                let thought = matches!(event, Event::Thought { .. }).then(|| event.clone());
                let mut chunk = StreamChunk { event };
                for hook in &hooks {
                    self.run_hook(hook, RunStatus::Generating, &mut chunk).await?;
                }
                has_changed_thought |= thought.is_some_and(|before| before != chunk.event);
                if self.control.abort.is_raised() {
                    // The caller of this future has seen the signal too, and drops it.
                    std::future::pending::<()>().await;
                }
                match chunk.event {
                    Event::Text { text } => show_text(text, meter, &self.control.events),
                    other => self.control.events.send(other),
                }
            }
            Ok(())
        };
        let sink: ChunkSink = Arc::new(move |chunk| {
            Event::from_chunk(chunk).into_iter().for_each(|event| drop(sender.send(event)));
        });
        // A failed reply is reported after the pieces that came before it.
        let (reply, ()) = tokio::try_join!(
            async { Ok::<_, Error>(source.reply(request, Some(sink)).await) },
            forward
        )?;
        let mut reply = reply?;
        // A provider's last word may differ from its pieces, and stands if no hook changed them.
        let shown = &lock(&meter.draft).text;
        if *shown != received {
            reply.message = reply.message.with_text(shown.as_str());
        }
        // A thought may be signed, so the change cannot be made in it.
        if has_changed_thought {
            reply.message = reply.message.into_redacted();
        }
        Ok(reply)
    }
}

fn show_text(text: String, meter: &Meter, events: &Events) {
    lock(&meter.draft).text.push_str(&text);
    events.send_text(text);
}
