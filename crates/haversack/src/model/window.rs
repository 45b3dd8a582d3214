//! How much a model can read.

use haversack_wire::{Providers, listed_window};

use super::Model;

impl Model {
    /// How many tokens the model takes, input and reply together. It overrules what the provider and
    /// the price table say.
    ///
    /// ```
    /// let model = haversack::Model::new("vllm/qwen3").context_window(32_768);
    /// ```
    #[must_use]
    pub fn context_window(self, tokens: u64) -> Self {
        self.edited(|model| model.window = Some(tokens))
    }

    pub(crate) fn has_own_window(&self) -> bool {
        self.0.window.is_some()
    }

    /// The user's figure, else the provider's, else the price table's. It searches the table, so it
    /// is not for every step of a short conversation.
    pub(crate) fn window(&self, providers: &Providers) -> Option<u64> {
        self.0.window.or_else(|| {
            let mut provider = self.provider(providers).ok()?;
            if let Some(wrap) = &self.0.wrapper {
                provider = wrap(provider);
            }
            provider
                .context_window(&self.0.name)
                .or_else(|| listed_window(provider.name(), &self.0.name))
        })
    }
}
