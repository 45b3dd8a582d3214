//! How a turn ended, as its user is told.

use haversack::{Event, FinishReason, Outcome, SessionStatus};
use serde_json::{Value, json};

pub(crate) const FAILED: &str = "Something went wrong. Please try again.";
pub(crate) const INTERRUPTED: &str = "The answer was interrupted. Please try again.";
const BUDGET: &str = "The assistant's budget is used up. It can answer again once there is more.";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Finished,
    Running,
    Waiting,
    Stopped,
    Length,
    Filtered,
    Empty,
    Limit,
    Budget,
    Escalated,
    Interrupted,
    Failed(String),
}

impl Ending {
    /// `kind` is the name of an `ErrorKind`.
    fn failed(kind: &str) -> Self {
        let words = match kind {
            "RateLimit" => "The assistant is busy. Please try again in a moment.",
            "Server" => "The assistant could not answer. Please try again.",
            "Timeout" => "The assistant took too long to answer. Please try again.",
            "Connection" | "CutStream" => "The assistant could not be reached. Please try again.",
            "ContextLength" => "This is too long for the assistant. Shorten it, or start anew.",
            "Refusal" => "The assistant cannot help with that message.",
            "Unsupported" => "The assistant cannot read that kind of message.",
            "CostLimit" => BUDGET,
            "Quota" => "The assistant's credit is used up. It can answer again once there is more.",
            _ => FAILED,
        };
        Self::Failed(words.into())
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Stopped => "stopped",
            Self::Length => "length",
            Self::Filtered => "filtered",
            Self::Empty => "empty",
            Self::Limit => "limit",
            Self::Budget => "budget",
            Self::Escalated => "escalated",
            Self::Interrupted => "interrupted",
            Self::Failed(_) => "failed",
        }
    }

    pub(crate) fn notice(&self) -> Option<&str> {
        Some(match self {
            Self::Finished | Self::Running | Self::Waiting | Self::Escalated => return None,
            Self::Stopped => "The answer was stopped.",
            Self::Length => "The answer was cut off because it grew too long.",
            Self::Filtered => "The assistant declined, or a content filter cut the answer off.",
            Self::Empty => "The assistant gave no answer.",
            Self::Limit => "The assistant reached its limit before it had an answer.",
            Self::Budget => BUDGET,
            Self::Interrupted => INTERRUPTED,
            Self::Failed(words) => words,
        })
    }

    pub(crate) fn is_error(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Interrupted)
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({"ending": self.name(), "notice": self.notice()})
    }
}

/// Works out a turn's ending from its events.
#[derive(Default)]
pub(crate) struct Progress {
    has_text: bool,
    /// What the ending is if the run finishes with the last reply.
    of_reply: Ending,
    ended: Option<Ending>,
}

impl Progress {
    pub(crate) fn note(&mut self, event: &Event) {
        match event {
            Event::UserMessage { .. } => *self = Self::default(),
            Event::Text { text, .. } => self.has_text |= !text.trim().is_empty(),
            Event::ReplyCut { .. } => self.has_text = false,
            Event::ReplyEnd { finish_reason, .. } => {
                self.ended = None;
                self.of_reply = match (finish_reason, std::mem::take(&mut self.has_text)) {
                    (FinishReason::MaxTokens, _) => Ending::Length,
                    (FinishReason::Refusal, _) => Ending::Filtered,
                    (_, true) => Ending::Finished,
                    (_, false) => Ending::Empty,
                };
            }
            Event::AnswerRejected { .. } => self.of_reply = Ending::Empty,
            Event::Failed { kind, .. } => self.ended = Some(Ending::failed(kind)),
            Event::Outcome { outcome, .. } => self.ended = self.of_outcome(outcome),
            _ => {}
        }
    }

    fn of_outcome(&self, outcome: &Outcome) -> Option<Ending> {
        Some(match outcome {
            _ if outcome.is_waiting() => return None,
            Outcome::Finished => self.of_reply.clone(),
            Outcome::Cancelled | Outcome::Aborted => Ending::Stopped,
            Outcome::CostLimit { budget: Some(_), .. } => Ending::Budget,
            Outcome::StepLimit | Outcome::TokenLimit | Outcome::CostLimit { .. } => Ending::Limit,
            Outcome::Escalated { .. } | Outcome::Transferred { .. } => Ending::Escalated,
            _ => Ending::Finished,
        })
    }

    /// `status` is the session's, or `Idle` for a turn that another has followed.
    pub(crate) fn ending(&self, status: &SessionStatus) -> Ending {
        match status {
            SessionStatus::Running => Ending::Running,
            SessionStatus::Waiting { .. } => Ending::Waiting,
            SessionStatus::Interrupted => Ending::Interrupted,
            SessionStatus::Failed { error, .. } => Ending::failed(error),
            _ => self.ended.clone().unwrap_or_default(),
        }
    }
}
