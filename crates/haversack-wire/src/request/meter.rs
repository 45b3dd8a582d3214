//! Telling the runtime what each request to a provider cost.

use std::sync::Arc;

use super::Request;
use crate::error::Result;
use crate::future::BoxFuture;
use crate::money::{Charge, Payer, Price, Quote, Reservation};
use crate::reply::Usage;

#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub usage: Usage,
}

struct Meter<F>(F);

impl<F: Fn(Attempt) + Send + Sync + 'static> Payer for Meter<F> {
    fn pay(&self, charge: &Charge<'_>) {
        self.0(Attempt { usage: charge.cost().usage() });
    }

    fn is_limited(&self) -> bool {
        false
    }

    fn reserve<'a>(&'a self, _: &'a mut Quote) -> BoxFuture<'a, Result<Box<dyn Reservation>>> {
        unreachable!("it is not limited")
    }

    fn conversation_id(&self) -> Option<&str> {
        None
    }
}

impl Request {
    #[doc(hidden)]
    pub fn set_meter(&mut self, meter: impl Fn(Attempt) + Send + Sync + 'static) {
        self.set_payer(Arc::new(Meter(meter)));
    }

    /// Charges each attempt at this request, or at a clone of it, to `payer`.
    pub fn set_payer(&mut self, payer: Arc<dyn Payer>) {
        self.payer = Some(payer);
    }

    /// Has the request charged at `price`, whatever is known of its model.
    pub fn set_price(&mut self, price: Price) {
        self.price = Some(price);
    }
}
