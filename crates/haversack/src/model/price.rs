//! What a model charges.

use haversack_wire::runtime::{Quote, TokenCount};
use haversack_wire::{Price, Providers, Request, Result};

use super::Model;

impl Model {
    /// What the model charges. It overrules the listed price, and the provider's own figure.
    ///
    /// ```
    /// use haversack::{Model, Price, Usd};
    ///
    /// let agreed = Price::per_million(Usd::cents(80), Usd::dollars(4)).cache_read(Usd::cents(8));
    /// let model = Model::new("anthropic/claude-haiku-4-5").price(agreed);
    /// ```
    #[must_use]
    pub fn price(self, price: Price) -> Self {
        self.edited(|model| model.price = Some(price))
    }

    /// The worst case of `request`, which is addressed to this model.
    pub(crate) fn quote(
        &self,
        mut request: Request,
        providers: &Providers,
        counted: Option<TokenCount>,
    ) -> Result<Quote> {
        self.0.price.iter().for_each(|price| request.set_price(price.clone()));
        Quote::new(&*self.provider(providers)?, &request, counted)
    }

    /// Under a budget, a fallback without a price is to fail now, and not when it is needed.
    pub(super) fn check_fallback_prices(&self, providers: &Providers) -> Result<()> {
        for fallback in self.0.fallbacks.iter().filter(|fallback| fallback.0.price.is_none()) {
            let mut request = Request::new("", Default::default());
            fallback.address(&mut request);
            fallback.quote(request, providers, None)?;
        }
        Ok(())
    }
}
