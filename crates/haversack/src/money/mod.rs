//! Budgets, and who is told of what was paid.

mod budget;
mod ledger;
mod purse;
mod teller;
mod till;

pub use budget::Budget;
pub(crate) use budget::OnCharge;
pub use ledger::Balance;
pub(crate) use ledger::LEDGERS;
#[cfg(feature = "conformance")]
pub(crate) use ledger::Ledger;
pub(crate) use purse::Purse;
pub(crate) use till::{Shortfall, Till, outcome_of};
