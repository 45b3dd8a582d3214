//! Who pays for a request, and at what price.

use std::sync::Arc;

use super::Request;
use crate::money::{Payer, Price};

impl Request {
    /// Charges each attempt at this request, or at a clone of it, to `payer`.
    pub fn set_payer(&mut self, payer: Arc<dyn Payer>) {
        self.payer = Some(payer);
    }

    /// Has the request charged at `price`, whatever is known of its model.
    pub fn set_price(&mut self, price: Price) {
        self.price = Some(price);
    }

    /// Whether it is under a budget, and so must have a price.
    pub fn is_budgeted(&self) -> bool {
        self.payer.as_ref().is_some_and(|payer| payer.is_limited())
    }
}
