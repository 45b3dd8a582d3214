//! Changes that a caller asks for and only the application can make.

mod capability;
mod editable;
mod proposer;
mod review;
mod stored;

pub use capability::ProposeCapability;
pub(super) use stored::MIGRATIONS;
pub use stored::{Change, Proposal, ProposalStatus};
