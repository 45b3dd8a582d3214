//! What can happen in a run. Journals hold these, so every later release must read them.

use std::ops::{AddAssign, Not};
use std::sync::Arc;

use haversack_wire::runtime::TokenCount;
use haversack_wire::{
    Cost, FinishReason, History, Message, RawReply, Reply, Str, ToolResult, Usage, Usd,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::calls::Stage;
use super::import::Import;
use super::splice::Splice;
use super::state::RunState;
use super::steering::Edit;
use super::view::Compacted;
use crate::event::Event;
use crate::outcome::{Outcome, ToolStatus};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    /// The application runs another first agent than before; `None` is a plain call.
    Chosen(Option<Arc<str>>),
    /// The active agent is no longer to be had, so the first one goes on.
    FellBack,
    /// The caller gave messages, which begin a turn.
    Messages(History),
    /// The caller gave a conversation that had happened elsewhere.
    Seeded(History),
    /// A hook kept a message out whose sender is not waiting to be told.
    Rejected {
        message_id: Option<String>,
        reason: String,
    },
    /// A tool or hook of a spawned run told its followers this.
    Emitted(Box<Event>),
    /// Work on the turn begins, or goes on.
    Began {
        /// Whether the run has limits to count against.
        #[serde(default, skip_serializing_if = "Not::not")]
        is_limited: bool,
    },
    /// The messages that have no reply yet leave the history, since they fail its requests.
    Refused {
        /// But for so many of the newest.
        spared: usize,
    },
    /// The library spoke in the user's place.
    Nudged(Message),
    /// A request was put together, and steered elsewhere before it was sent.
    Diverted,
    Replied(Arc<Replied>),
    CutShort(Arc<Cut>),
    /// Something happened to a call of the newest reply.
    Call {
        id: Arc<str>,
        fact: CallFact,
    },
    /// The calls' results joined the history, and what they asked for was done.
    Settled {
        /// What their trims and replacements made of the history.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        history: Option<Splice>,
        /// Results that the model is told in other words than the call's own.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        corrections: Vec<ToolResult>,
    },
    /// The turn goes on, and so do the nested runs that its ending had cut short.
    Reopened,
    /// The session was copied. Those runs can go on only in the original, where they may be approved.
    Forked,
    /// The hooks have seen the step.
    Reviewed,
    /// The answer was held against its format.
    Checked {
        objection: Option<String>,
    },
    /// A prompt or a hook steered the run for the message or reply that comes next.
    Prepared(Vec<Edit>),
    /// Any other hook did.
    Steered(Vec<Edit>),
    /// Calls that are nested in a prompt or a hook cost this, or a request that gave no reply.
    Spent(Box<Tally>),
    Compacted(Arc<Compacted>),
    /// The model refused a request for its size, and takes about so many tokens.
    Outgrew {
        model: Arc<str>,
        tokens: u64,
    },
    /// What its prompt and hooks spent before the turn's messages is the turn's cost too.
    Prepaid(Cost),
    /// The most that the request can cost which is now sent. If its worker dies, `max_cost` counts it.
    Reserved(Usd),
    /// The run is at work in another trace, under the span with this W3C `traceparent`.
    Traced(Arc<str>),
    HandedOff(Arc<str>),
    /// The handoff that was due will not be made.
    HandoffDropped,
    /// The run is to end in this way, or not at all, whatever was asked for before.
    Ending(Option<Outcome>),
    Ended(Outcome),
    Failed {
        kind: String,
        /// Only a provider's own words. Any other error may hold a secret.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    /// The run was put back to where it stood before the message `to`.
    Rewound {
        to: Arc<str>,
        state: Arc<RunState>,
    },
    /// Stands for all the facts before it, which are not at hand.
    Restored(Arc<RunState>),
    Imported(Arc<Import>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallFact {
    Waits(Arc<Wait>),
    Approved {
        /// The arguments that the decision put in place of those that were shown.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        edited: Option<Str>,
    },
    /// The result that it waited for came from outside.
    Delivered(ToolResult),
    Started {
        /// Those that it runs with, if it may be run again or they were changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        arguments: Option<Str>,
        /// It has those only because they were changed.
        #[serde(default, skip_serializing_if = "Not::not")]
        runs_once: bool,
    },
    /// The fact before could not be stored, so nothing was done on it, and the call is back here.
    Withdrawn(Stage),
    /// Something happened in a run that is nested in the call.
    Child {
        key: Arc<str>,
        fact: Box<Fact>,
    },
    Emitted(Box<Event>),
    /// A run that is nested in it waits, and so does the call.
    Suspended,
    /// Calls that are nested in its hooks cost this.
    Spent(Box<Tally>),
    Finished(Arc<Finished>),
}

/// A whole reply of the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replied {
    pub(crate) message: Message,
    pub(crate) finish_reason: FinishReason,
    pub(crate) usage: Usage,
    #[serde(default, skip_serializing_if = "Cost::is_empty")]
    pub(crate) cost: Cost,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    /// The tokens of its request and itself, if `usage` has those of other attempts too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) size: Option<u64>,
    /// What the next request need reserve for this one's part of it. Only under a budget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) token_count: Option<Box<TokenCount>>,
    /// The provider goes on with it if it is sent back.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_paused: bool,
    /// Tools that it calls and its request did not offer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) withheld: Vec<String>,
    /// For the caller alone: it decides nothing, and is not stored.
    #[serde(skip)]
    pub(crate) raw: Option<RawReply>,
}

/// A reply that did not come to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cut {
    /// The text that was shown.
    pub(crate) message: Message,
    pub(crate) usage: Usage,
    #[serde(default, skip_serializing_if = "Cost::is_empty")]
    pub(crate) cost: Cost,
    /// The user stopped it, so it stays in the history. Otherwise it is asked for again.
    pub(crate) stays: bool,
}

/// What a call waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub(crate) awaited: Awaited,
    /// Those that it is to run with, or has.
    pub(crate) arguments: Str,
    /// What a result or edited arguments must fit, for a process that has not got the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) schema: Option<Value>,
    /// In milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deadline: Option<u64>,
    /// What the tool asked for before it left its result for later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) edits: Vec<Edit>,
    /// What comes is no result but the answer to this, and the tool goes on with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) question: Option<Arc<Asked>>,
}

/// A tool's question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Asked {
    /// How it is shown. A decision names this id.
    pub(crate) call: haversack_wire::ToolCall,
    pub(crate) state: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Awaited {
    Decision,
    Result,
}

/// What came of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub(crate) result: ToolResult,
    pub(crate) status: ToolStatus,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) edits: Vec<Edit>,
    /// The tool is that of a handoff, and does nothing else.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_handoff: bool,
}

/// What requests cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) usage: Usage,
    #[serde(default, skip_serializing_if = "Cost::is_empty")]
    pub(crate) cost: Cost,
    pub(crate) steps: u32,
}

impl Tally {
    pub(crate) fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.usage += more.usage;
        self.cost += &more.cost;
        self.steps = self.steps.saturating_add(more.steps);
    }
}

impl Fact {
    pub(crate) fn of_call(id: &str, fact: CallFact) -> Self {
        Self::Call { id: id.into(), fact }
    }

    pub(crate) fn failure(error: &haversack_wire::Error) -> Self {
        let message = error.provider().map(|_| error.message().to_owned());
        Self::Failed { kind: format!("{:?}", error.kind()), message }
    }

    /// What it adds to the cost of its run, and of every run around that.
    pub(crate) fn tally(&self) -> Tally {
        match self {
            Self::Replied(reply) => {
                Tally { usage: reply.usage, cost: reply.cost.clone(), steps: 1 }
            }
            Self::CutShort(cut) => Tally { usage: cut.usage, cost: cut.cost.clone(), steps: 0 },
            Self::Diverted => Tally { steps: 1, ..Tally::default() },
            Self::Spent(tally) | Self::Call { fact: CallFact::Spent(tally), .. } => {
                Tally::clone(tally)
            }
            Self::Call { fact: CallFact::Child { fact, .. }, .. } => fact.tally(),
            _ => Tally::default(),
        }
    }

    /// The messages that it brings.
    pub(crate) fn messages(&self) -> impl Iterator<Item = &Message> {
        let (many, one) = match self {
            Self::Messages(given) | Self::Seeded(given) => (Some(given), None),
            Self::Imported(import) => (Some(&import.messages), None),
            Self::Replied(reply) => (None, Some(&reply.message)),
            Self::CutShort(cut) => (None, Some(&cut.message)),
            _ => (None, None),
        };
        many.into_iter().flat_map(History::iter).chain(one)
    }

    /// The results that it brings, those that a program has written into the history included.
    pub(crate) fn results(&self) -> Vec<&ToolResult> {
        let (own, splices): (&[ToolResult], Vec<&Splice>) = match self {
            Self::Call { fact: CallFact::Finished(finished), .. } => {
                (std::slice::from_ref(&finished.result), Vec::new())
            }
            Self::Settled { history, corrections } => (corrections, history.iter().collect()),
            Self::Imported(import) => (&[], import.earlier.iter().collect()),
            Self::Prepared(edits) | Self::Steered(edits) => {
                (&[], edits.iter().filter_map(Edit::as_splice).collect())
            }
            _ => (&[], Vec::new()),
        };
        let written = splices.into_iter().flat_map(Splice::new_messages);
        own.iter().chain(written.chain(self.messages()).flat_map(Message::results)).collect()
    }

    pub(crate) fn brings(&self, message_id: &str) -> bool {
        self.messages().any(|message| message.id() == Some(message_id))
    }

    /// As much of it as came before the message `id`.
    pub(crate) fn before(&self, id: &str) -> Option<Self> {
        let earlier = self.messages().take_while(|message| message.id() != Some(id));
        let earlier: History = earlier.cloned().collect();
        match self {
            Self::Imported(import) => Some(Self::Imported(Arc::new(import.with_only(earlier)))),
            _ if earlier.is_empty() => None,
            _ => Some(Self::Messages(earlier)),
        }
    }

    /// Whether it may take messages out of the history.
    pub(crate) fn rewrites_history(&self) -> bool {
        match self {
            Self::Settled { history, .. } => history.is_some(),
            Self::Prepared(edits) | Self::Steered(edits) => {
                edits.iter().any(Edit::rewrites_history)
            }
            _ => false,
        }
    }
}

impl Replied {
    pub(crate) fn new(reply: Reply) -> Self {
        let Reply { message, finish_reason, usage, cost, id, model, raw, .. } = reply;
        Self {
            message,
            finish_reason,
            usage,
            cost,
            id,
            model,
            size: None,
            token_count: None,
            raw,
            is_paused: false,
            withheld: Vec::new(),
        }
    }

    pub(crate) fn to_reply(&self) -> Reply {
        let mut reply = Reply::new(self.message.clone());
        reply.finish_reason = self.finish_reason.clone();
        reply.usage = self.usage;
        reply.cost = self.cost.clone();
        reply.id.clone_from(&self.id);
        reply.model.clone_from(&self.model);
        reply.raw.clone_from(&self.raw);
        reply
    }
}

impl Finished {
    pub(crate) fn new(result: ToolResult, status: ToolStatus) -> Self {
        Self { result, status, edits: Vec::new(), is_handoff: false }
    }

    /// Whether the call asks for the run to end.
    pub(crate) fn ends_run(&self) -> bool {
        self.edits.iter().any(|edit| matches!(edit, Edit::Stop | Edit::Answer | Edit::Escalate(_)))
    }
}

impl Wait {
    pub(crate) fn new(awaited: Awaited, arguments: Str) -> Self {
        Self { awaited, arguments, schema: None, deadline: None, edits: Vec::new(), question: None }
    }
}
