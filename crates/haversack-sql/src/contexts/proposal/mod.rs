//! Changes that a caller asks for and only the application can make.

mod apply;
mod capability;
mod editable;
mod proposer;
mod queue;
mod review;
mod snapshot;
mod stored;

pub use capability::ProposeCapability;
pub use queue::ReviewerQueue;
pub(super) use stored::MIGRATIONS;
pub use stored::{Change, Proposal, ProposalStatus};
