//! Making the view smaller when a request is, or is about to be, too large.

use std::sync::Arc;

use haversack_wire::{
    Error, ErrorKind, History, Message, Part, PartKind, Request, Result, Role, ToolChoice,
    ToolSpec, Visibility,
};
use tracing::Instrument;

use super::conversation::Conversation;
use super::work::Driver;
use crate::compaction::{
    Digest, OFFLOAD_OVER, Plan, Pressure, READER, Room, carried, reader, threshold, tokens_of,
};
use crate::context::{AnyTool, RunStatus};
use crate::event::Event;
use crate::hook::{AfterCompaction, BeforeCompaction, Strategy};
use crate::machine::{Compacted, Fact, Summary};
use crate::model::Model;
use crate::trace::CompactionSpan;

/// No model's window is smaller, so until then it is not looked up.
const LEAST_WINDOW: u64 = 1_500;
/// Each refusal shrinks the view to about a third.
const MOST_COMPACTIONS: u8 = 8;
/// OpenAI takes no more.
const MOST_TOOLS: usize = 128;

/// What has been done to make one request fit.
#[derive(Default)]
pub(super) struct Fitting {
    compactions: u8,
    /// What the provider's refusals say of its window.
    window: Option<u64>,
    is_window_lasting: bool,
}

impl Conversation {
    fn compacts(&self) -> bool {
        match &self.options.compaction {
            Some(compaction) => compaction.is_on,
            None => {
                self.options.runs_tools
                    || self.outlet.cursor().is_some()
                    || self.state().is_compacted()
            }
        }
    }

    /// The library's tool, if it is on offer. It is so from the start, or it would spoil the cache.
    pub(super) fn reader(&self) -> Option<&'static AnyTool> {
        let mut tools = self.snapshot.setup.tools.iter();
        let has_room =
            tools.len() != MOST_TOOLS || tools.clone().any(|it| it.definition().is_deferred());
        let is_wanted = tools.any(|tool| !tool.is_handoff) || self.has_anothers_notes();
        (self.compacts() && has_room && is_wanted).then(reader)
    }

    /// Whether an agent that never had tools has taken over a conversation with stored results.
    fn has_anothers_notes(&self) -> bool {
        self.options.runs_tools
            && !self.state().shelved().is_empty()
            && self.registry.active.tools.iter().next().is_none()
    }

    /// Takes up the view of a saved history, which has just become the conversation.
    pub(crate) fn carry_view(&mut self, given: &History) {
        let is_wanted = self.options.compaction.as_ref().is_none_or(|it| it.is_on);
        let view = given.view().filter(|_| is_wanted);
        let compacted = view.and_then(|it| carried(self.state().history(), given, &it));
        if let Some(mut compacted) = compacted {
            // What has no tools cannot fetch, so it gets the results themselves.
            if self.snapshot.setup.tools.iter().all(|tool| tool.is_handoff) {
                compacted.results.clear();
            }
            let is_stored = self.outlet.cursor().is_some();
            self.note(Fact::Compacted(Arc::new(Compacted { is_stored, ..compacted })));
        }
    }

    fn offload_over(&self) -> u64 {
        self.options.compaction.as_ref().map_or(OFFLOAD_OVER, |it| it.offload_over)
    }

    /// Whether the request may be far larger than its estimate.
    fn has_uncounted_media(&self) -> bool {
        let counted = self.state().counted().map_or(0, |counted| counted.messages);
        self.state().history().iter().skip(counted).flat_map(Message::parts).any(holds_media)
    }

    /// The provider's count of the last request and its reply, and an estimate of the rest.
    fn size_of(&self, request: &Request) -> u64 {
        let state = self.state();
        match state.counted() {
            Some(counted) => {
                let since = tokens_of(state.history().iter().skip(counted.messages));
                counted.tokens.saturating_add(since)
            }
            None => estimate(request, |_| 200),
        }
    }
}

impl Driver {
    /// Whether `request` may need compacting before it is sent. It looks only at the newest step.
    pub(super) fn pressure_on(
        &mut self,
        request: &Request,
        model: &Model,
        fitting: &Fitting,
    ) -> Option<Pressure> {
        if fitting.compactions > 0 || !self.conversation.compacts() {
            return None;
        }
        let size = self.conversation.size_of(request);
        let newest = request.history.iter().rev().take_while(|it| it.role() != Role::Assistant);
        let results = tokens_of(newest.filter(|message| message.role() == Role::Tool));
        let offload_over = self.conversation.offload_over();
        let may_matter = size >= LEAST_WINDOW || results > offload_over || model.has_own_window();
        let window = may_matter.then(|| self.window_of(model)).flatten();
        let reply = u64::from(request.params.max_tokens.unwrap_or(0));
        let most = |window: u64| window - (window / 20 * 3).max(reply).min(window / 2);
        if let Some(most) = window.map(most).filter(|&most| size > most) {
            return Some(Pressure::Ahead(size - most));
        }
        (results > threshold(offload_over, window)).then_some(Pressure::None)
    }

    /// What is known of the model's window, or has been found out.
    fn window_of(&mut self, model: &Model) -> Option<u64> {
        let found = self.conversation.state().found_window(model.id());
        self.known_window(model).into_iter().chain(found).min()
    }

    fn known_window(&mut self, model: &Model) -> Option<u64> {
        if let Some((_, window)) = self.window.as_deref().filter(|(known, _)| known == model) {
            return *window;
        }
        let window = model.window(&self.ctx.env.providers.clone().unwrap_or_default());
        // A model in this process knows its own only once it is loaded.
        if window.is_some() || self.has_reply {
            self.window = Some(Box::new((model.clone(), window)));
        }
        window
    }

    /// Compacts after the provider's `error`, if that may help. Says whether to ask again.
    pub(super) async fn compact_after(
        &mut self,
        error: &Error,
        request: &Request,
        model: &Model,
        fitting: &mut Fitting,
    ) -> Result<bool> {
        let can_ask_again =
            fitting.compactions < MOST_COMPACTIONS && !self.salvage.has_shown_text();
        if error.kind() != ErrorKind::ContextLength
            || !can_ask_again
            || !self.conversation.compacts()
        {
            return Ok(false);
        }
        self.note_unanswered_cost();
        let size = self.conversation.size_of(request).max(estimate(request, |_| 0) / 4);
        let fitted = self.conversation.state().counted().map_or(0, |counted| counted.tokens);
        fitting.window = Some(fitted.max(size / 4 * 3).min(fitting.window.unwrap_or(u64::MAX)));
        // A limit on bytes or on a minute's tokens is no window, and a fallback's is not this model's.
        fitting.is_window_lasting = !matches!(error.status(), Some(413 | 429))
            && (!model.has_fallbacks() || self.known_window(model).is_none())
            && !self.conversation.has_uncounted_media();
        self.compact(request, model, Pressure::Refused, fitting).await
    }

    /// The request has had its reply, which shows that its size was the trouble.
    pub(super) fn remember_window(&mut self, model: &Model, fitting: &Fitting) {
        if let Some(tokens) = fitting.window.filter(|_| fitting.is_window_lasting) {
            self.conversation.note(Fact::Outgrew { model: model.id().into(), tokens });
        }
    }

    /// Says whether the request must be put together again.
    pub(super) async fn compact(
        &mut self,
        request: &Request,
        model: &Model,
        pressure: Pressure,
        fitting: &mut Fitting,
    ) -> Result<bool> {
        let room = self.room(request, model, pressure, fitting);
        let Some(plan) = Plan::new(self.conversation.state(), &request.history, &room) else {
            return Ok(false);
        };
        fitting.compactions += 1;
        let reason = match pressure {
            Pressure::None => "large_result",
            Pressure::Ahead(_) => "window",
            Pressure::Refused => "context_length",
        };
        let site = self.conversation.site(&self.ctx.env);
        let span = CompactionSpan::start(&site, reason, self.conversation.size_of(request));
        // What fails here is not the fault of the user's message.
        self.salvage.is_asking = false;
        let done = self.carry_out(plan, &room, request, model).instrument(span.span()).await;
        span.end(done.as_ref().copied());
        done?;
        self.salvage.is_asking = true;
        Ok(true)
    }

    fn room(
        &mut self,
        request: &Request,
        model: &Model,
        pressure: Pressure,
        fitting: &Fitting,
    ) -> Room {
        let size = estimate(request, |tool| tool.schema().as_value().to_string().len());
        let scale = match self.conversation.state().counted() {
            Some(_) => (self.conversation.size_of(request) as f64 / size.max(1) as f64).max(0.25),
            None => 1.0,
        };
        let scaled = |tokens: u64| (tokens as f64 / scale) as u64;
        let is_offered = request.tools.iter().any(|tool| tool.name() == READER)
            && self.conversation.snapshot.setup.tools.get(READER).is_none();
        Room {
            pressure,
            window: self.window_of(model).into_iter().chain(fitting.window).min().map(scaled),
            known_window: self.known_window(model).map(scaled),
            size,
            scale,
            offload_over: self.conversation.offload_over(),
            can_fetch: is_offered && request.params.tool_choice != Some(ToolChoice::None),
        }
    }

    /// Gives how many results and messages gave way.
    async fn carry_out(
        &mut self,
        mut plan: Plan,
        room: &Room,
        request: &Request,
        model: &Model,
    ) -> Result<(usize, usize)> {
        let mut summary: Option<Summary> = None;
        let mut written = Ok(());
        if let Some(older) = &plan.older {
            let before = self.conversation.state().history().clone();
            let messages = older.messages(self.conversation.state());
            let event =
                || BeforeCompaction::new(messages, older.needs_summary, older.summary_tokens);
            let event = self.notify(RunStatus::Preparing, event).await?;
            let state = self.conversation.state();
            // The hooks have made room in their own way, or no request is due any more.
            if *state.history() != before || self.is_diverted() {
                return Ok((0, 0));
            }
            summary = match event.map(BeforeCompaction::into_choice).transpose()?.flatten() {
                Some(Strategy::Summary(text)) => {
                    Some(plan.summary_of(state, &request.history, older, text))
                }
                Some(Strategy::Messages(messages)) => Some(older.replaced_by(state, &messages)),
                None if older.needs_summary => {
                    let mut digest = Digest::new(state, &request.history, &plan);
                    written = self.summarize(&mut digest, room, request, model).await;
                    // The pieces that are paid for are kept, so each attempt gets further.
                    let reach = digest.reach().filter(|_| !digest.is_finished());
                    match reach {
                        Some(cut) => plan.end_at(cut),
                        None => written.clone()?,
                    }
                    let state = self.conversation.state();
                    let older =
                        plan.older.as_ref().filter(|_| reach.is_some() || digest.is_finished());
                    older.map(|it| plan.summary_of(state, &request.history, it, digest.into_text()))
                }
                None => None,
            };
        }
        if summary.is_none() && plan.results.is_empty() {
            return Ok((0, 0));
        }
        let fact = Fact::Compacted(Arc::new(Compacted {
            results: plan.results,
            summary,
            page_bytes: Some(plan.page_bytes),
            is_stored: self.conversation.outlet.cursor().is_some(),
            is_carried: false,
        }));
        let shown = self.conversation.state().shown(&fact).pop();
        self.conversation.note(fact);
        let Some(Event::Compacted { results, messages, summary }) = shown.clone() else {
            unreachable!("a compaction that is made now shows as its event")
        };
        shown.into_iter().for_each(|event| self.control.events.emit(|| event));
        // Whatever happens to the request, it is paid for only once.
        self.publish()?;
        self.flush().await?;
        self.notify(RunStatus::Preparing, || AfterCompaction { results, messages, summary })
            .await?;
        written.map(|()| (results, messages))
    }

    /// Counts what was paid for a request whose reply is no step of the run.
    pub(super) fn note_unanswered_cost(&mut self) {
        if let Some(spent) = self.salvage.take_cut(false, false, &self.control.events) {
            self.spend(&spent.tally());
            self.salvage.unpublished += spent.tally();
            self.conversation.note(spent);
        }
    }
}

fn estimate(request: &Request, schema_bytes: impl Fn(&ToolSpec) -> usize) -> u64 {
    let shown = request.tools.iter().filter(|tool| tool.visibility() != Visibility::Deferred);
    let tools = shown.map(|tool| tool.description().len() + schema_bytes(tool));
    let bytes = tools.sum::<usize>() + request.instructions.as_ref().map_or(0, |text| text.len());
    tokens_of(request.history.iter()) + bytes as u64 / 3
}

fn holds_media(part: &Part) -> bool {
    match part.kind() {
        PartKind::ToolResult(result) => result.content().iter().any(holds_media),
        kind => matches!(kind, PartKind::Media(_)),
    }
}
