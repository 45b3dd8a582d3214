//! All that a run can do, as plain data. Nothing here waits, reads a clock or calls a user's code.
//!
//! A run is the fold of its [`Fact`]s: [`RunState::apply`] is the only way in which it changes, be it
//! live or loaded. [`RunState::next`] says which [`Effect`] is due, and the driver gives back what
//! came of that as more facts. Tools, agents and models appear by name.
//!
//! | from | come the facts |
//! |---|---|
//! | the caller, or a message that is sent | `Chosen`, `FellBack`, `Messages`, `Seeded`, `Rejected`, `Began`, `Prepaid`, `Traced`, `Reopened`, `Forked`, `Rewound` |
//! | `Ask` | `Compacted` and `Outgrew` to make the request fit, `Reserved` to pay for it, and then `Replied`, `CutShort`, `Diverted` or `Refused` |
//! | `RunCalls`; a decision, a result from outside or a deadline | `Call` |
//! | `Settle`, `Review`, `CheckAnswer`, `Nudge` | `Settled`, `Reviewed`, `Checked`, `Nudged` |
//! | `HandOff` | `HandedOff`, `HandoffDropped` |
//! | a prompt or hook, at any of those | `Prepared`, `Steered`, `Emitted`, `Spent` |
//! | a stop, a budget, or the limit of a run around this one | `Ending` |
//! | `End`, or an error | `Ended`, `Failed` |
//!
//! | file | holds |
//! |---|---|
//! | `fact` | what can happen |
//! | `state`, `reading` | what each fact changes, and what can be read off that |
//! | `next` | what is to be done in each state |
//! | `calls` | the calls of the newest reply, and the runs nested in them |
//! | `settle` | how their results join the history |
//! | `closing` | how a stop ends those, and which of them can go on after it |
//! | `steering`, `splice` | what prompts, tools and hooks can change |
//! | `refusal` | what a request that fails means for its messages |
//! | `view`, `found` | what compaction has taken out of the history, and the tools that were found there |
//! | `rewriting` | what a program's trims and filters mean for that |
//! | `record`, `shown` | the facts so far, and the events that they show as |
//! | `import` | a step of a journal in format 1 |

mod calls;
mod closing;
mod fact;
mod found;
mod import;
mod next;
mod reading;
mod record;
mod refusal;
mod rewriting;
mod settle;
mod shown;
mod splice;
mod state;
mod steering;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use calls::{Answered, OpenCall, OpenCalls, Stage, Waiting};
pub(crate) use fact::{Asked, Awaited, CallFact, Cut, Fact, Finished, Replied, Tally, Wait};
pub(crate) use found::SEARCH_TOOLS;
pub(crate) use import::Import;
pub(crate) use next::{Effect, Rules};
pub(crate) use record::{Record, end_of_turn, point_before, standing};
pub(crate) use shown::part_shown;
pub(crate) use splice::Splice;
pub(crate) use state::{Progress, RunState, Spent, without_open_reply};
pub(crate) use steering::{Edit, Steering};
pub(crate) use view::{
    Compacted, Replaced, Shelved, StandIns, Summary, leading_system, summary_end, summary_text,
    with_results,
};
