//! Bedrock, Vertex, Azure, and sources of credentials.
//!
//! A cloud's default chain asks a metadata address, so no test may get as far as building one. Each
//! gives its credentials, or sets the variables that are read in place of the chain.

mod ambient;
mod azure;
mod bedrock;
mod embeddings;
mod moving;
mod prices;
mod sources;
mod vertex;

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use haversack::{BoxError, HttpClient, Model, Retry, tool};
use haversack_testkit::server::Server;
use http_body_util::Full;

/// Get the time of high water.
#[tool]
fn tide(port: &str) -> String {
    format!("Six o'clock in {port}.")
}

/// Without credentials, which the caller must add.
fn model_at(id: &str, server: &Server) -> Model {
    Model::new(id).base_url(server.url()).retry(Retry::none())
}

/// An HTTP client that opens no socket: it notes each request, and answers it by `answer`.
#[derive(Clone)]
struct Offline {
    answer: fn(&str) -> String,
    seen: Arc<Mutex<Vec<http::Request<Bytes>>>>,
}

impl Offline {
    /// `answer` is given the address.
    fn new(answer: fn(&str) -> String) -> Self {
        Self { answer, seen: Arc::default() }
    }

    fn each<T>(&self, read: impl Fn(&http::Request<Bytes>) -> T) -> Vec<T> {
        self.seen.lock().unwrap().iter().map(read).collect()
    }

    fn addresses(&self) -> Vec<String> {
        self.each(|request| request.uri().to_string())
    }

    /// The header `name` of each request, or else its body.
    fn header_or_body(&self, name: &str) -> Vec<String> {
        self.each(|request| {
            let bytes = request.headers().get(name).map_or(&request.body()[..], |it| it.as_bytes());
            String::from_utf8_lossy(bytes).into_owned()
        })
    }
}

impl HttpClient for Offline {
    type Body = Full<Bytes>;

    async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Self::Body>, BoxError> {
        let body = (self.answer)(&request.uri().to_string());
        self.seen.lock().unwrap().push(request);
        Ok(http::Response::new(Full::new(body.into())))
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}
