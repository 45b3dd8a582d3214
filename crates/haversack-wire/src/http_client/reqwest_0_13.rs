//! reqwest 0.13 as an [`HttpClient`].

use std::io;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt as _, Full};

use super::HttpClient;
use crate::error::BoxError;

/// Build the client with `redirect::Policy::none()`.
impl HttpClient for reqwest::Client {
    type Body = reqwest::Body;

    async fn send(&self, request: Request<Bytes>) -> Result<Response<Self::Body>, BoxError> {
        // Plain bytes would be held until the response, and posted on after any 307 or 308.
        let request = request.map(|body| reqwest::Body::wrap(Full::new(body)));
        let response = self.execute(request.try_into().map_err(plain)?).await.map_err(plain)?;
        Ok(Response::from(response).map(|body| reqwest::Body::wrap(body.map_err(plain))))
    }
}

/// `error` without its URL, which may hold a key, and with a timeout marked as the trait asks.
fn plain(error: reqwest::Error) -> BoxError {
    match error.is_timeout() {
        true => io::Error::new(io::ErrorKind::TimedOut, error.without_url()).into(),
        false => error.without_url().into(),
    }
}
