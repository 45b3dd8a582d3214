//! What it takes to be a source of replies.

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::future::BoxFuture;
use crate::reply::ReplyBuilder;
use crate::request::Request;

/// Something that answers requests: a vendor's API, a model in process, a test double.
///
/// ```
/// # use haversack_wire::{BoxFuture, Provider, ReplyBuilder, Request, Result};
/// struct Parrot;
///
/// impl Provider for Parrot {
///     fn name(&self) -> &str {
///         "parrot"
///     }
///
///     fn send<'a>(&'a self, request: &'a Request, reply: &'a mut ReplyBuilder) -> BoxFuture<'a, Result<()>> {
///         Box::pin(async move {
///             if let Some(message) = request.history.last_user_message() {
///                 reply.text(&message.text())?;
///             }
///             Ok(())
///         })
///     }
/// }
/// ```
pub trait Provider: Send + Sync + 'static {
    /// The name in errors and spans, such as `openai`.
    fn name(&self) -> &str;

    /// Answers `request` by writing to `reply`, piece by piece if `request.stream` is set. The
    /// request is cancelled by dropping the future. Retries are the caller's business. A key or an
    /// address that the model was given is in `request.connection`.
    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>>;

    /// What the provider can do for `request`. Typed output that it cannot do natively reaches it
    /// as a tool or as instructions.
    fn capabilities(&self, request: &Request) -> Capabilities {
        let _ = request;
        Capabilities::default()
    }

    /// How many tokens `model` takes, input and reply together, if the provider knows.
    /// `u64::MAX` says that there is no limit, so that nothing is compacted or kept from it.
    fn context_window(&self, model: &str) -> Option<u64> {
        let _ = model;
        None
    }

    /// The tokens that it would read for `request`. By default an
    /// [`Unsupported`](ErrorKind::Unsupported) error.
    fn count_tokens<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<u64>> {
        let message =
            format!("`{}` cannot count tokens; read `usage()` after a call", request.model);
        Box::pin(std::future::ready(Err(Error::new(ErrorKind::Unsupported, message))))
    }

    /// The `max_tokens` that it sends if `request` sets none, which budgets then reserve.
    fn default_max_tokens(&self, request: &Request) -> Option<u32> {
        let _ = request;
        None
    }

    /// The host and port that `request` goes to, for spans, and to tell a vendor from a gateway.
    fn server(&self, request: &Request) -> Option<(String, u16)> {
        let _ = request;
        None
    }

    /// `text` without the credentials that the provider or `request` holds, for recordings.
    fn redact(&self, request: &Request, text: &str) -> String {
        request.connection.redact(text)
    }
}

impl<P: Provider + ?Sized> Provider for Arc<P> {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        (**self).send(request, reply)
    }

    fn capabilities(&self, request: &Request) -> Capabilities {
        (**self).capabilities(request)
    }

    fn count_tokens<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<u64>> {
        (**self).count_tokens(request)
    }

    fn context_window(&self, model: &str) -> Option<u64> {
        (**self).context_window(model)
    }

    fn default_max_tokens(&self, request: &Request) -> Option<u32> {
        (**self).default_max_tokens(request)
    }

    fn server(&self, request: &Request) -> Option<(String, u16)> {
        (**self).server(request)
    }

    fn redact(&self, request: &Request, text: &str) -> String {
        (**self).redact(request, text)
    }
}

/// What a provider can do for one request. The default claims nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// It can hold the answer to the request's output schema, beside the request's tools.
    pub native_output: bool,
    /// Its native output only constrains decoding, so the model must be told the schema.
    pub hides_output_schema: bool,
    /// It can be told to answer in JSON, beside the request's tools.
    pub json_mode: bool,
    /// It can be made to call a tool.
    pub forced_tool_choice: bool,
    /// It has a form of its own for deferred tools.
    pub(crate) tool_search: bool,
}
