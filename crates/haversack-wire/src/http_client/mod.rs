//! Bringing an HTTP client of your own.

#[cfg(feature = "reqwest-0-13")]
mod reqwest_0_13;

use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt as _;

use crate::error::BoxError;
use crate::future::BoxFuture;

/// Sends a model's requests in place of the built-in client: for a client certificate, a signature
/// or middleware. `reqwest::Client` is one, with the feature `reqwest-0-13`.
///
/// Timeouts (but for `connect_timeout`), retries and limits still apply. The client should not follow
/// redirects, since most would take a key in a header such as `x-api-key` along to another host.
///
/// One that signs each request, and leaves the sending to another:
///
/// ```
/// # use bytes::Bytes;
/// # use haversack_wire::{BoxError, HttpClient};
/// struct Signed<C> {
///     client: C,
///     sign: fn(&[u8]) -> String,
/// }
///
/// impl<C: HttpClient> HttpClient for Signed<C> {
///     type Body = C::Body;
///
///     async fn send(&self, mut request: http::Request<Bytes>) -> Result<http::Response<C::Body>, BoxError> {
///         let signature = (self.sign)(request.body());
///         request.headers_mut().insert("x-signature", signature.parse()?);
///         self.client.send(request).await
///     }
/// }
/// ```
///
/// # The built-in client
///
/// | | |
/// |---|---|
/// | Proxies | `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, in either case; HTTP or SOCKS; for `localhost` too. A value that is no address is an error. |
/// | TLS | rustls with the system's roots; a slim container needs `ca-certificates` or `SSL_CERT_FILE`. It runs on ring, which has no post-quantum key exchange, unless the program has installed a rustls provider. |
/// | Compression | gzip, deflate and Brotli are decoded. Limits count the decoded bytes. |
/// | Redirects | Only 307 and 308 within one origin are followed. |
/// | Pooling | One pool for each tokio runtime, which needs its I/O and time drivers. HTTP/2 gets another connection for each 100 calls under way. |
pub trait HttpClient: Send + Sync + 'static {
    /// The body of a response, which is read as it arrives. Requests ask for it uncompressed; a client
    /// that asks otherwise must decode it.
    type Body: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static;

    /// Gives the response, whatever its status, as soon as its head has come. The request has an
    /// absolute address, and leaves `Host`, `Content-Length`, `User-Agent` and `Accept` to the client.
    ///
    /// An error is taken for a failed connection and is retried; one that comes of an I/O error of the
    /// kind `TimedOut`, for a timeout. An [`Error`](crate::Error) is passed on as it is.
    fn send(
        &self,
        request: Request<Bytes>,
    ) -> impl Future<Output = Result<Response<Self::Body>, BoxError>> + Send;
}

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<C: HttpClient> HttpClient for $pointer {
            type Body = C::Body;

            fn send(
                &self,
                request: Request<Bytes>,
            ) -> impl Future<Output = Result<Response<Self::Body>, BoxError>> + Send {
                C::send(self, request)
            }
        }
    )*};
}

forward!(Arc<C>, Box<C>, &'static C);

pub(crate) type AnyBody = Pin<Box<dyn http_body::Body<Data = Bytes, Error = BoxError> + Send>>;

/// An [`HttpClient`] without its types.
pub(crate) trait AnyClient: Send + Sync {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<AnyBody>, BoxError>>;
}

impl<C: HttpClient> AnyClient for C {
    fn send(&self, request: Request<Bytes>) -> BoxFuture<'_, Result<Response<AnyBody>, BoxError>> {
        Box::pin(async move {
            let response = HttpClient::send(self, request).await?;
            Ok(response.map(|body| Box::pin(body.map_err(Into::into)) as AnyBody))
        })
    }
}
