//! reqwest 0.13 as an [`HttpClient`].

use std::io;
use std::pin::Pin;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt as _;

use super::HttpClient;
use crate::error::BoxError;

/// Build the client with `redirect::Policy::none()`.
impl HttpClient for reqwest::Client {
    type Body = Pin<Box<dyn http_body::Body<Data = Bytes, Error = BoxError> + Send>>;

    async fn send(&self, request: Request<Bytes>) -> Result<Response<Self::Body>, BoxError> {
        let request = request.try_into().map_err(plain)?;
        let response = Response::from(self.execute(request).await.map_err(plain)?);
        Ok(response.map(|body| Box::pin(body.map_err(plain)) as Self::Body))
    }
}

/// `error` without its URL, which may hold a key, and with a timeout marked as the trait asks.
fn plain(error: reqwest::Error) -> BoxError {
    match error.is_timeout() {
        true => io::Error::new(io::ErrorKind::TimedOut, error.without_url()).into(),
        false => error.without_url().into(),
    }
}
