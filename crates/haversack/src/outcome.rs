use std::fmt;

use haversack_wire::{ToolCall, ToolResult};
use serde::{Deserialize, Serialize};

/// Why a run ended. Whichever it is, the conversation can go on with `resume`.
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
            Self::AwaitingApproval { calls } => {
                let names: Vec<&str> = calls.iter().map(ToolCall::name).collect();
                write!(f, "awaiting approval of {}", names.join(", "))
            }
            Self::Rejected { reason } => write!(f, "message rejected: {reason}"),
            Self::StepLimit => f.write_str("step limit reached"),
            Self::TokenLimit => f.write_str("token limit reached"),
        }
    }
}
