//! What is to be done in each state.

use haversack_wire::{FinishReason, Message};

use super::calls::OpenCalls;
use super::state::{Last, RunState};
use crate::outcome::Outcome;

/// How often a provider may pause one reply before its text so far is taken for the answer.
const MAX_PAUSES: u32 = 16;

const HANDED_OVER: &str = "(The conversation has been handed over to you. Go on.)";
const INTERRUPTED: &str = "(Your reply was interrupted. Go on from where it stopped.)";

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    /// Send the history to the model.
    Ask,
    /// Run the open calls that are [due](OpenCalls::due).
    RunCalls,
    /// Leave the open calls to the caller.
    HandBack,
    /// Give a result to each call that has none, and put them all into the history.
    Settle,
    /// Show the step to the hooks.
    Review,
    HandOff(String),
    /// Hold the answer against its format.
    CheckAnswer,
    /// Say this in the user's place.
    Nudge(Message),
    End(Outcome),
}

/// What the program has set for a run. None of it is stored.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub(crate) runs_calls: bool,
    pub(crate) reviews_steps: bool,
    pub(crate) checks_answers: bool,
    pub(crate) answer_retries: u32,
    /// For the run and all that are nested in it.
    pub(crate) max_steps: Option<u32>,
    pub(crate) max_tokens: Option<u64>,
    /// For the run alone.
    pub(crate) max_own_steps: Option<u32>,
    /// Whether the tool of this name runs alone.
    pub(crate) is_sequential: &'a dyn Fn(&str) -> bool,
}

impl RunState {
    pub(crate) fn next(&self, rules: &Rules<'_>) -> Effect {
        if let Some(open) = &self.open {
            return self.next_for_calls(open, rules);
        }
        if self.is_unreviewed && rules.reviews_steps {
            return Effect::Review;
        }
        // Also when the run is to end, so that the next turn is that agent's.
        if let Some(agent) = &self.transfer {
            return Effect::HandOff(agent.clone());
        }
        if let Some(outcome) = &self.ending {
            return Effect::End(outcome.clone());
        }
        // Some models refuse a history that ends with a reply.
        let ends_with_reply = self.last_reply().is_some();
        match &self.last {
            Last::HandedOver if ends_with_reply => Effect::Nudge(Message::nudge(HANDED_OVER)),
            Last::Stopped if ends_with_reply => Effect::Nudge(Message::nudge(INTERRUPTED)),
            Last::Piece if self.pauses > MAX_PAUSES => Effect::End(Outcome::Finished),
            Last::Prompt | Last::Piece | Last::HandedOver | Last::Stopped => {
                self.limit_reached(rules).map_or(Effect::Ask, Effect::End)
            }
            Last::Answer if rules.checks_answers && self.is_complete() => Effect::CheckAnswer,
            Last::Rejected(why) if self.retries < rules.answer_retries => {
                Effect::Nudge(Message::nudge(format!(
                    "Your answer is not valid: {why}\nAnswer again, in the required format."
                )))
            }
            Last::Answer | Last::Accepted | Last::Rejected(_) => Effect::End(Outcome::Finished),
        }
    }

    fn next_for_calls(&self, open: &OpenCalls, rules: &Rules<'_>) -> Effect {
        if self.ending.is_some() || open.is_ending() || open.are_finished() {
            Effect::Settle
        } else if open.due(rules.is_sequential).next().is_none() {
            self.waiting_outcome().map_or(Effect::Settle, Effect::End)
        } else if rules.runs_calls {
            Effect::RunCalls
        } else {
            Effect::HandBack
        }
    }

    fn limit_reached(&self, rules: &Rules<'_>) -> Option<Outcome> {
        let spent = self.spent.unwrap_or_default();
        if rules.max_tokens.is_some_and(|most| spent.tokens >= most) {
            return Some(Outcome::TokenLimit);
        }
        let is_out_of_steps = rules.max_steps.is_some_and(|most| spent.steps >= most)
            || rules.max_own_steps.is_some_and(|most| spent.own_steps >= most);
        is_out_of_steps.then_some(Outcome::StepLimit)
    }

    /// Asking again does not help a reply that was refused or cut off.
    fn is_complete(&self) -> bool {
        self.reply().is_some_and(|reply| {
            !matches!(reply.finish_reason, FinishReason::MaxTokens | FinishReason::Refusal)
        })
    }
}
