//! Finding a provider by the prefix of a model id.

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::error::{Error, ErrorKind, Result};
use crate::http::{HttpProvider, variable};
use crate::provider::Provider;
use crate::providers::vendors::{self, VENDORS};

/// One for each row of the table. They hold no keys and no connections.
static BUILT_IN: LazyLock<Vec<Arc<dyn Provider>>> = LazyLock::new(|| {
    VENDORS.iter().map(|vendor| Arc::new(HttpProvider::of(vendor)) as _).collect()
});

/// Providers by prefix. Yours come before the built-in ones.
///
/// ```
/// # use haversack_wire::{HttpProvider, Protocol, Providers};
/// let acme = HttpProvider::new("acme", Protocol::OpenAiChat, "https://llm.example.com/v1");
/// let providers = Providers::new().with("acme", acme);
/// assert!(providers.get("acme").is_some());
/// ```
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
        let own = self.0.iter().rfind(|(known, _)| known == prefix).map(|(_, provider)| provider);
        own.or_else(|| Some(&BUILT_IN[vendors::find(prefix)?.0])).cloned()
    }

    /// Every prefix that [`Providers::get`] knows.
    pub fn prefixes(&self) -> Vec<&str> {
        let own = self.0.iter().map(|(prefix, _)| prefix.as_str());
        let mut prefixes: Vec<&str> = own.chain(VENDORS.iter().map(|vendor| vendor.name)).collect();
        prefixes.sort_unstable();
        prefixes.dedup();
        prefixes
    }

    /// The id of a default model of the first built-in provider whose key is in the environment.
    ///
    /// # Errors
    /// [`ErrorKind::Config`], naming the variables that were tried.
    pub fn model_from_env() -> Result<&'static str> {
        let candidates = VENDORS.iter().flat_map(|vendor| {
            vendor.keys.iter().filter_map(|(name, _)| Some((*name, vendor.default_model?)))
        });
        if let Some((_, model)) = candidates.clone().find(|(name, _)| variable(name).is_some()) {
            return Ok(model);
        }
        let names = Vec::from_iter(candidates.map(|(name, _)| name)).join(", ");
        Err(Error::new(ErrorKind::Config, format!("none of {names} is set")))
    }
}

impl fmt::Debug for Providers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(prefix, _)| prefix)).finish()
    }
}
