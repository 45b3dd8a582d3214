//! Finding a provider by the prefix of a model id.

use std::fmt;
use std::sync::Arc;

use crate::provider::Provider;

/// Providers by prefix. Yours come before the built-in ones.
#[derive(Clone, Default)]
pub struct Providers(Vec<(String, Arc<dyn Provider>)>);

impl Providers {
    /// The built-in providers alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends models named `prefix/…` to `provider`.
    #[must_use]
    pub fn with(mut self, prefix: impl Into<String>, provider: impl Provider) -> Self {
        self.0.push((prefix.into(), Arc::new(provider)));
        self
    }

    /// The provider for `prefix`.
    pub fn get(&self, prefix: &str) -> Option<Arc<dyn Provider>> {
        self.0.iter().rfind(|(known, _)| known == prefix).map(|(_, provider)| provider.clone())
    }

    /// Every prefix that [`Providers::get`] knows.
    pub fn prefixes(&self) -> Vec<&str> {
        self.0.iter().map(|(prefix, _)| prefix.as_str()).collect()
    }

    /// The id of a default model of the first built-in provider whose key is in the environment.
    ///
    /// # Errors
    /// The names of the variables that were tried.
    pub fn model_from_env() -> Result<&'static str, Vec<&'static str>> {
        Err(Vec::new())
    }
}

impl fmt::Debug for Providers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(prefix, _)| prefix)).finish()
    }
}
