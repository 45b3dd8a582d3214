//! Each protocol and vendor, through the public API, against a loopback server.

mod azure;
mod chat;
mod connection;
mod embeddings;
mod environment;
mod errors;
mod fallbacks;
mod files;
mod keys;
mod long;
mod ollama;
mod own_client;
mod quickstart;
mod recording;
mod relay;
mod retries;
mod streams;
// Only here does the platform take its roots from `SSL_CERT_FILE`.
#[cfg(all(unix, not(target_vendor = "apple"), not(target_os = "android")))]
mod tls;
mod vendors;

use haversack::{Model, Retry};
use haversack_testkit::replies::KEY;
use haversack_testkit::server::Server;

/// The model `id` at `server`, without retries.
fn model_at(id: &str, server: &Server) -> Model {
    Model::new(id).base_url(server.url()).api_key(KEY).retry(Retry::none())
}

/// The default retries, with hardly a wait.
fn quick_retries() -> Retry {
    Retry::new().initial_delay(std::time::Duration::from_millis(1))
}
