//! Sending the requests by which the clouds' crates get credentials.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt as _, Limited};

use crate::credentials::Need;
use crate::error::{BoxError, Error, ErrorKind};
use crate::http::client_builder;
use crate::http_client::{AnyBody, AnyClient};

const MOST_BYTES: usize = 1024 * 1024;
const CONNECT: Duration = Duration::from_secs(10);
/// A metadata service answers at once, or is not there.
const CONNECT_ON_MACHINE: Duration = Duration::from_secs(1);

/// The model's own client or the built-in one. Plain HTTP is only ever spoken to a service of the
/// machine itself, and so goes through neither that client nor a proxy.
#[derive(Clone)]
pub(super) struct TokenClient(Option<Arc<dyn AnyClient>>);

impl TokenClient {
    pub(super) fn new(need: &Need) -> Self {
        Self(need.client.clone())
    }

    pub(super) async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, BoxError> {
        let is_remote = request.uri().scheme_str() == Some("https");
        let host = request.uri().host().unwrap_or_default().to_owned();
        self.exchange(request, is_remote).await.map_err(|error| {
            if !is_remote || error.is::<Error>() {
                return error;
            }
            let message = format!("cannot get credentials: no answer from {host}");
            Error::new(ErrorKind::Connection, message).with_source(error).into()
        })
    }

    async fn exchange(
        &self,
        request: Request<Bytes>,
        is_remote: bool,
    ) -> Result<Response<Bytes>, BoxError> {
        let response = match &self.0 {
            Some(client) if is_remote => client.send(request).await?,
            _ => {
                let builder = match is_remote {
                    true => client_builder()?.connect_timeout(CONNECT),
                    false => client_builder()?.connect_timeout(CONNECT_ON_MACHINE).no_proxy(),
                };
                let response: Response<reqwest::Body> =
                    builder.build()?.execute(request.try_into()?).await?.into();
                response.map(boxed)
            }
        };
        let (head, body) = response.into_parts();
        let body = whole(body).await?;
        Ok(Response::from_parts(head, body))
    }
}

fn boxed(body: reqwest::Body) -> AnyBody {
    Box::pin(body.map_err(Into::into))
}

fn whole(body: AnyBody) -> crate::future::BoxFuture<'static, Result<Bytes, BoxError>> {
    let collected = Limited::new(body, MOST_BYTES).collect();
    Box::pin(futures_util::TryFutureExt::map_ok(collected, |all| all.to_bytes()))
}

impl fmt::Debug for TokenClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenClient").finish_non_exhaustive()
    }
}
