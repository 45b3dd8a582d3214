//! Finding a model's provider, and sending to it.

use std::pin::pin;
use std::sync::Arc;

use haversack_wire::{ChunkSink, Error, ErrorKind, Provider, Providers, Reply, Request, Result};
use tracing::Instrument;

use super::{Model, Wrapper};
use crate::sync::out_of_line;
use crate::trace::{ChatSpan, Site};

impl Model {
    /// Addresses `request` to this model.
    pub(crate) fn address(&self, request: &mut Request) {
        request.model = self.0.name.clone();
        request.connection = self.0.connection.clone();
        request.limits = self.0.limits;
    }

    /// The model with its provider looked up now, so that it works away from the context.
    pub(crate) fn bound_to(&self, providers: &Providers) -> Self {
        self.clone().edited(|model| {
            model.provider = self.provider(providers).ok();
            model.fallbacks = model.fallbacks.iter().map(|next| next.bound_to(providers)).collect();
        })
    }

    /// The model and its fallbacks, without retries.
    pub(crate) fn sent_once(&self) -> Self {
        self.clone().edited(|model| {
            model.retry = haversack_wire::Retry::none();
            model.fallbacks = model.fallbacks.iter().map(Self::sent_once).collect();
        })
    }

    /// The model and its fallbacks, with `wrapper` around their providers.
    pub(crate) fn wrapped(&self, wrapper: &Wrapper) -> Self {
        self.clone().edited(|model| {
            model.wrapper = Some(wrapper.clone());
            model.fallbacks = model.fallbacks.iter().map(|next| next.wrapped(wrapper)).collect();
        })
    }

    /// Sends a request that is addressed to this model.
    pub(crate) async fn send(
        &self,
        request: &Request,
        providers: &Providers,
        site: &Site,
        sink: Option<ChunkSink>,
    ) -> Result<Box<Reply>> {
        if self.0.fallbacks.is_empty() {
            return self.send_once(request, providers, site, sink).await;
        }
        out_of_line(|| self.send_with_fallbacks(request, providers, site, sink)).await
    }

    pub(super) async fn send_once(
        &self,
        request: &Request,
        providers: &Providers,
        site: &Site,
        sink: Option<ChunkSink>,
    ) -> Result<Box<Reply>> {
        let mut provider = self.provider(providers)?;
        if let Some(wrap) = &self.0.wrapper {
            provider = wrap(provider);
        }
        let mut own: Option<Box<Request>> = None;
        let copy = || Box::new(request.clone());
        if let Some(connection) = self.inherited(&request.connection, providers) {
            own.get_or_insert_with(copy).connection = connection;
        }
        if let Some(price) = &self.0.price {
            own.get_or_insert_with(copy).set_price(price.clone());
        }
        let request = own.as_deref().unwrap_or(request);
        let chat = ChatSpan::start(site, &*provider, request);
        let sink = sink.map(|sink| chat.timed(sink));
        let result = pin!(haversack_wire::send(&*provider, request, &self.0.retry, sink))
            .instrument(chat.span())
            .await;
        chat.end(&result);
        result.map(Box::new)
    }

    pub(super) fn provider(&self, providers: &Providers) -> Result<Arc<dyn Provider>> {
        if let Some(provider) = &self.0.provider {
            return Ok(provider.clone());
        }
        let id = self.id();
        let config = |message: String| Error::new(ErrorKind::Config, message);
        let Some((prefix, _)) =
            id.split_once('/').filter(|(p, name)| !p.is_empty() && !name.is_empty())
        else {
            return Err(config(format!(
                "`{id}` is not a model id: write `provider/name`, as in `openai/gpt-6-luna`"
            )));
        };
        match providers.get(prefix) {
            Some(provider) => Ok(provider),
            None if prefix == "local" => embedded_provider(),
            None => Err(config(format!(
                "no provider is called `{prefix}` (in `{id}`); use one of {}, or add yours with \
                 `Context::with_providers`",
                providers.prefixes().join(", ")
            ))),
        }
    }
}

#[cfg(feature = "local")]
#[allow(clippy::unnecessary_wraps, reason = "it fails without the feature")]
pub(crate) fn embedded_provider() -> Result<Arc<dyn Provider>> {
    Ok(Arc::new(haversack_local::Local::shared()))
}

#[cfg(not(feature = "local"))]
pub(crate) fn embedded_provider() -> Result<Arc<dyn Provider>> {
    Err(Error::new(ErrorKind::Config, "`local/…` models need haversack's feature `local`"))
}
