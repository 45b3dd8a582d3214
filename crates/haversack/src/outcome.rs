//! How runs and calls end.

use std::fmt;

use haversack_wire::{ErrorKind, ToolCall, ToolResult, Usd};
use serde::{Deserialize, Serialize};

/// How the result of a call that was denied begins, also in a history that keeps no status.
pub(crate) const DENIED: &str = "The call was denied and did not run.";

/// Why a run ended. Whichever it is, the conversation can go on with `resume`.
///
/// An abort or a cancel stops the async calls that are under way, and leaves a sync one of unknown
/// outcome. Any other ending lets them finish. A call that has not started by then never does. Every
/// call has a result in `messages()`, unless one waits: then none of that reply's results is there yet.
///
/// If several tools of one reply end the run, the first in call order gives the outcome, except that an
/// abort or a cancel always wins and `Transferred` always loses.
///
/// Going on with [`Input::none`](crate::Input::none) asks the model again, unless the last message is
/// its finished answer. First, an [agent that is a tool](crate::Agent::into_tool) and was cut short
/// goes on, and its result takes the place of the one that said so.
///
/// ```
/// use haversack::{Context, Outcome, serde_json::json, testing::ScriptedModel, tool, tools};
///
/// /// Call a person.
/// #[tool]
/// fn give_up(ctx: Context) {
///     ctx.run().escalate("too hard");
/// }
///
/// let model = ScriptedModel::new().call("give_up", json!({})).model();
/// let response = model.call("Help!").tools(tools![give_up]).run_tools().blocking().call()?;
/// assert!(matches!(response.outcome(), Some(Outcome::Escalated { .. })));
/// # Ok::<(), haversack::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The model replied without calling a tool.
    Finished,
    /// A tool made its result the answer.
    #[non_exhaustive]
    Answered {
        /// The result.
        result: ToolResult,
    },
    /// A tool or hook called `stop`.
    Stopped,
    /// A tool or hook called `abort`.
    Aborted,
    /// The run's [`CancelToken`](crate::CancelToken) was cancelled.
    Cancelled,
    /// A tool or hook handed control to the application.
    #[non_exhaustive]
    Escalated {
        /// Why.
        reason: String,
    },
    /// A tool or hook of a call that has no handoffs asked for another agent. The application
    /// decides what that means.
    #[non_exhaustive]
    Transferred {
        /// The name that it gave.
        agent: String,
    },
    /// Calls wait for a [`Decision`](crate::Decision).
    #[non_exhaustive]
    AwaitingApproval {
        /// The calls, with the arguments that they would run with.
        calls: Vec<ToolCall>,
    },
    /// Calls wait for their results from outside, and none for approval. See
    /// [`Later`](crate::Later).
    #[non_exhaustive]
    AwaitingResults {
        /// The calls, with the arguments that they have.
        calls: Vec<ToolCall>,
    },
    /// A hook refused the user's message, which was left out of the history.
    #[non_exhaustive]
    Rejected {
        /// Why.
        reason: String,
    },
    /// The run has made as many requests as it may.
    StepLimit,
    /// The run has spent as many tokens as it may.
    TokenLimit,
    /// The run's [`max_cost`](crate::Call::max_cost) or a [`Budget`](crate::Budget) has too little
    /// left for the next request, or for the rest of the last reply.
    #[non_exhaustive]
    CostLimit {
        /// The budget's name; `None` for `max_cost`.
        budget: Option<String>,
        /// What the request had to reserve, with the shortest reply that is of use.
        needed: Usd,
    },
}

impl Outcome {
    /// Whether the turn goes on once calls have their [`Decision`](crate::Decision)s or results.
    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::AwaitingApproval { .. } | Self::AwaitingResults { .. })
    }

    pub(crate) fn is_limit(&self) -> bool {
        matches!(self, Self::StepLimit | Self::TokenLimit | Self::CostLimit { .. })
    }

    /// The kind of error for one who wanted an answer, and got this.
    pub(crate) fn error_kind(&self) -> ErrorKind {
        match self {
            Self::CostLimit { .. } => ErrorKind::CostLimit,
            _ => ErrorKind::NoAnswer,
        }
    }
}

fn names(calls: &[ToolCall]) -> String {
    calls.iter().map(ToolCall::name).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("finished"),
            Self::Answered { .. } => f.write_str("answered by a tool"),
            Self::Stopped => f.write_str("stopped"),
            Self::Aborted => f.write_str("aborted"),
            Self::Cancelled => f.write_str("cancelled"),
            Self::Escalated { reason } => write!(f, "escalated: {reason}"),
            Self::Transferred { agent } => write!(f, "transferred to {agent}"),
            Self::AwaitingApproval { calls } => write!(f, "awaiting approval of {}", names(calls)),
            Self::AwaitingResults { calls } => write!(f, "awaiting the result of {}", names(calls)),
            Self::Rejected { reason } => write!(f, "message rejected: {reason}"),
            Self::StepLimit => f.write_str("step limit reached"),
            Self::TokenLimit => f.write_str("token limit reached"),
            // A model may be shown this, and is not to learn a budget's name.
            Self::CostLimit { needed, .. } => {
                write!(f, "cost limit reached (a request had to reserve {needed})")
            }
        }
    }
}

/// What became of a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolStatus {
    /// The tool gave a result, or one was given for it.
    Succeeded,
    /// The tool is unknown, got bad arguments, returned an error, panicked or timed out.
    Failed,
    /// A hook or a [`Decision`](crate::Decision) kept the tool from running.
    Denied,
    /// The run ended before the tool started, or while it was waiting on something.
    Cancelled,
    /// The tool started and gave no result, so it may or may not have taken effect.
    Unknown,
    /// The call has no result yet, because it waits for a [`Decision`](crate::Decision).
    AwaitingApproval,
    /// The call has no result yet, because that is to come from outside.
    AwaitingResult,
    /// The call has no result yet, because the session could not be written. `resume` says why.
    NotRun,
}

impl ToolStatus {
    /// What the model is told of a call that was left without a result in this way.
    pub(crate) fn told(self) -> &'static str {
        match self {
            Self::Unknown => {
                "The call was cancelled or interrupted after it had started. Its outcome is unknown: \
                 it may or may not have taken effect."
            }
            Self::AwaitingApproval => "The call needs approval and has not run.",
            Self::AwaitingResult => "The call has no result yet.",
            Self::NotRun => "The call has not run.",
            _ => "The call was cancelled.",
        }
    }
}
