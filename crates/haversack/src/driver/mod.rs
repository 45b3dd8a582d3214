//! Performing what the machine says is due, and noting what came of it.
//!
//! A [`Driver`] holds the lease and the events' way out, and no state of the run. It takes the
//! caller's input, performs one effect after another, and gives back a [`Step`]. Nothing here is
//! generic over deps.
//!
//! | effect | file |
//! |---|---|
//! | the loop itself | `work` |
//! | taking the input, and what is sent meanwhile | `intake`, `decide`, `mail` |
//! | asking the model | `ask`, `merge`, `send`, `meter`, `refused` |
//! | making its view fit | `compact`, `summarize` |
//! | running calls | `execute`, `invoke`, `batch`, `claim`, `by_hand` |
//! | settling them, and showing the step to hooks | `settle` |
//! | handing off | `handoff` |
//! | running prompts and hooks | `hooks` |
//! | checking the answer | `answer` |
//! | keeping what happened when a run fails or is dropped | `salvage` |

mod answer;
mod ask;
mod batch;
mod by_hand;
mod claim;
mod compact;
mod conversation;
mod count;
mod decide;
mod execute;
mod handoff;
mod hooks;
mod intake;
mod invoke;
mod keys;
mod mail;
mod merge;
mod meter;
mod refused;
mod salvage;
mod send;
mod settle;
mod spans;
mod step;
mod summarize;
mod work;

pub(crate) use answer::AnswerCheck;
pub(crate) use batch::Batch;
pub(crate) use by_hand::execute_alone;
pub(crate) use conversation::Conversation;
pub(crate) use decide::decisions_as_facts;
pub(crate) use intake::refuse_waiting;
pub(crate) use step::Step;
pub(crate) use work::Driver;
