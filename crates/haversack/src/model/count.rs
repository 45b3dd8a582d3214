//! Asking a model's provider how large a request is.

use haversack_wire::{Providers, Request, Result};

use super::Model;

impl Model {
    /// Counts a request that is addressed to this model, with the key that its reply would spend.
    pub(crate) async fn count_tokens(
        &self,
        mut request: Request,
        providers: &Providers,
    ) -> Result<u64> {
        let mut provider = self.provider(providers)?;
        if let Some(wrap) = &self.0.wrapper {
            provider = wrap(provider);
        }
        if let Some(connection) = self.inherited(&request.connection, providers) {
            request.connection = connection;
        }
        request.count_tokens(&*provider, &self.0.retry).await
    }
}
