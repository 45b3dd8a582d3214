//! The transport: all the I/O between a codec and a server.

mod address;
mod clock;
mod connect;
mod download;
mod endpoint;
mod exchange;
mod failure;
mod lanes;
mod pool;
mod provider;
mod proxy;
mod read;
#[cfg(feature = "_reqwest-builder")]
mod reqwest_builder;
mod secrets;
mod socket;
mod sse;
mod tls;
mod upload;

pub use endpoint::variable;
pub(crate) use exchange::Exchange;
pub use failure::is_distrust;
pub use provider::HttpProvider;
pub(crate) use read::whole_body;
#[cfg(feature = "_reqwest-builder")]
pub use reqwest_builder::client_builder;

const USER_AGENT: http::HeaderValue =
    http::HeaderValue::from_static(concat!("haversack/", env!("CARGO_PKG_VERSION")));
