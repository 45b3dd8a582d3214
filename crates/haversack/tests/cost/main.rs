//! What requests, runs and sessions cost, and the limits on that.

mod batches;
mod budgets;
mod charges;
mod escapes;
mod keeping;
mod prices;
mod shop;
mod worst_case;
