//! Keeping what happened when a run fails or is dropped.
//!
//! The run falls back to where it last published, so that hooks whose work was not stored run
//! again, and a caller can go on with other outputs. What was seen and what was paid is added to that.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Message, Usd, unique_id};

use super::conversation::Conversation;
use super::meter::{Draft, Meter};
use super::step::Step;
use crate::context::{Events, Scope};
use crate::event::Event;
use crate::machine::{Cut, Fact, Tally};
use crate::sync::lock;

pub(super) struct Salvage {
    /// The conversation as it was last published; `None` if it has no outlet.
    published: Option<Box<Conversation>>,
    /// The response that is being resumed.
    resumed: Option<Arc<Step>>,
    /// Present while the model is being asked.
    pub(super) meter: Option<Arc<Meter>>,
    /// That of the prompt or hook that is running.
    pub(super) scope: Option<Arc<Scope>>,
    /// What prompts and hooks have spent since.
    pub(super) unpublished: Tally,
    /// Whether a request for messages that have had no reply is being made.
    pub(super) is_asking: bool,
    /// Whether an error that is retryable leaves the turn open.
    pub(super) will_be_retried: bool,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Intake,
    Work,
    Over,
}

impl Salvage {
    pub(super) fn new(resumed: Option<Arc<Step>>) -> Self {
        Self {
            published: None,
            resumed,
            meter: None,
            scope: None,
            unpublished: Tally::default(),
            is_asking: false,
            will_be_retried: false,
            phase: Phase::Intake,
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.phase != Phase::Intake
    }

    pub(super) fn begin(&mut self) {
        self.phase = Phase::Work;
    }

    pub(super) fn end(&mut self) {
        self.phase = Phase::Over;
    }

    /// The caller gets a response, so there is nothing to keep.
    pub(super) fn disarm(&mut self) {
        self.published = None;
    }

    pub(super) fn stand_at(&mut self, conversation: &Conversation) {
        self.published = Some(Box::new(conversation.clone()));
        self.unpublished = Tally::default();
    }

    pub(super) fn has_shown_text(&self) -> bool {
        self.meter.as_ref().is_some_and(|meter| !lock(&meter.draft).text.is_empty())
    }

    pub(super) fn take_draft(&mut self) -> Option<Draft> {
        self.meter.take().map(|meter| std::mem::take(&mut *lock(&meter.draft)))
    }

    /// The fact of the reply that was being written, if anything had come of it.
    pub(super) fn take_cut(
        &mut self,
        stays: bool,
        is_stored: bool,
        events: &Events,
    ) -> Option<Fact> {
        let Draft { text, cost, .. } = self.take_draft()?;
        let usage = cost.usage();
        if text.is_empty() {
            return Some(Tally { usage, cost, steps: 0 })
                .filter(|it| !it.is_nothing())
                .map(Box::new)
                .map(Fact::Spent);
        }
        // Providers refuse a reply that is blank.
        let stays = stays && !text.trim().is_empty();
        let message = Message::assistant(text);
        let message = if is_stored { message.with_id(unique_id("msg_")) } else { message };
        events.emit(|| Event::reply_cut(&message, stays));
        Some(Fact::CutShort(Arc::new(Cut { message, usage, cost, stays })))
    }

    #[cold]
    pub(super) fn keep_failure(&mut self, error: &Error, events: &Events) {
        if self.will_be_retried && error.is_retryable() {
            return self.keep(std::iter::empty(), events);
        }
        let asked = self.published.as_ref().filter(|_| self.is_asking);
        let refused = asked.and_then(|asked| asked.state().refusal(error));
        let can_be_stored = !matches!(error.kind(), ErrorKind::Store | ErrorKind::Conflict);
        let failed = (self.phase == Phase::Work && can_be_stored).then(|| Fact::failure(error));
        self.keep(refused.into_iter().chain(failed), events);
    }

    #[cold]
    fn keep(&mut self, ending: impl Iterator<Item = Fact>, events: &Events) {
        let is_stored = self.published.as_ref().is_some_and(|it| it.outlet.cursor().is_some());
        let cut = self.take_cut(false, is_stored, events);
        let Some(mut conversation) = self.published.take() else { return };
        self.unpublished += self.scope.take().map(|scope| scope.close().tally).unwrap_or_default();
        let spent = Some(self.unpublished.clone())
            .filter(|tally| !tally.is_nothing())
            .map(Box::new)
            .map(Fact::Spent);
        conversation.catch_up();
        if conversation.state().spent().is_some_and(|spent| spent.reserved > Usd::ZERO) {
            conversation.note(Fact::Reserved(Usd::ZERO));
        }
        spent.into_iter().chain(cut).chain(ending).for_each(|fact| conversation.note(fact));
        if let (Ok(()), Some(resumed), true) = (conversation.publish(&[]), &self.resumed, is_stored)
        {
            conversation.seal();
            conversation.end_run();
            resumed.set_sequel(conversation);
        }
    }
}

impl Drop for Salvage {
    fn drop(&mut self) {
        if self.published.is_some() {
            self.keep(std::iter::empty(), &Events::default());
        }
    }
}
