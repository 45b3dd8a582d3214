//! Paying for one request for embeddings.

use std::sync::Arc;

use super::{Cost, Ending, Payer, Quote, Reservation, Tariff, Usd, current_payer};
use crate::error::{Error, Result};
use crate::reply::Usage;

/// For the marks and the task that are added to each text.
const FRAME: u64 = 32;

/// It is charged to the current payer, also if it is dropped.
pub(crate) struct Bill {
    /// Until it is charged.
    tariff: Option<Tariff>,
    payer: Option<Arc<dyn Payer>>,
    reservation: Option<Box<dyn Reservation>>,
    reserved: Usd,
}

impl Bill {
    /// Reserves the most that `texts` can cost, if the payer has budgets.
    pub(crate) async fn open(tariff: Tariff, texts: &[&str]) -> Result<Self> {
        let payer = current_payer();
        let mut quote = Quote::default();
        let mut reservation = None;
        if let Some(payer) = payer.as_deref().filter(|payer| payer.is_limited()) {
            let tokens = texts.iter().map(|text| text.len() as u64 + FRAME).sum();
            quote = Quote::of_reading(&tariff, tokens)?;
            reservation = Some(payer.reserve(&mut quote).await?);
        }
        Ok(Self { tariff: Some(tariff), payer, reservation, reserved: quote.most() })
    }

    pub(crate) async fn close(mut self, outcome: Result<Usage, &Error>) -> Cost {
        let cost = match outcome {
            Ok(usage) => self.charge(usage, Ending::Replied),
            Err(error) => self.charge(Usage::default(), Ending::of(error)),
        };
        if let Some(reservation) = &mut self.reservation {
            reservation.stored().await;
        }
        cost.unwrap_or_default()
    }

    fn charge(&mut self, usage: Usage, ending: Ending) -> Option<Cost> {
        let charge = self.tariff.take()?.charge(usage, None, ending, self.reserved)?;
        if let Some(reservation) = &mut self.reservation {
            reservation.settle(charge.cost.budgeted());
        }
        if let Some(payer) = &self.payer {
            payer.pay(&charge);
        }
        Some(charge.cost)
    }
}

impl Drop for Bill {
    fn drop(&mut self) {
        self.charge(Usage::default(), Ending::Cut);
    }
}
