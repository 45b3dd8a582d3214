//! What requests cost: before they are sent, and after.

mod bill;
mod cost;
mod measure;
mod metered;
mod payer;
mod price;
mod quote;
mod stated;
mod table;
mod tariff;
mod usd;

pub(crate) use bill::Bill;
pub use cost::{Charge, Cost};
pub(crate) use measure::Measure;
pub use measure::TokenCount;
pub(crate) use metered::Metered;
pub use payer::{Payer, Reservation, current_payer, paid_by};
pub use price::Price;
pub use quote::Quote;
pub(crate) use stated::{Stated, Tier};
pub use table::listed_window;
pub(crate) use tariff::{Ending, Tariff};
pub use usd::Usd;
