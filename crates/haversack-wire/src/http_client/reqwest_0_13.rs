//! reqwest 0.13 as an [`HttpClient`].

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;

use super::HttpClient;
use crate::error::BoxError;

/// Build the client with `redirect::Policy::none()`.
impl HttpClient for reqwest::Client {
    type Body = reqwest::Body;

    async fn send(&self, request: Request<Bytes>) -> Result<Response<Self::Body>, BoxError> {
        // Plain bytes would be held until the response, and posted on after any 307 or 308.
        let request = request.map(|body| reqwest::Body::wrap(Full::new(body)));
        // The URL may hold a key.
        let request = request.try_into().map_err(reqwest::Error::without_url)?;
        Ok(self.execute(request).await.map_err(reqwest::Error::without_url)?.into())
    }
}
