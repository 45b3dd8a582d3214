//! Changes that a caller asks for and only the application can make.

mod editable;
mod proposer;
mod review;
mod stored;

pub(super) use proposer::Proposer;
pub(super) use stored::MIGRATIONS;
pub use stored::{Change, Proposal, ProposalStatus};
