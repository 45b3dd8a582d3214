//! The transport: all the I/O between a codec and a server.

mod address;
mod azure;
mod client;
mod clock;
mod clouds;
mod count;
mod credentials;
mod download;
mod endpoint;
mod exchange;
mod failure;
#[cfg(feature = "bedrock")]
mod frames;
mod lanes;
mod long;
mod pool;
mod provider;
mod proxy;
mod read;
mod renewal;
mod secrets;
mod sse;
mod tls;
mod upload;

#[cfg_attr(not(feature = "reqwest-0-13"), allow(unreachable_pub, unused_imports))]
pub use client::client_builder;
pub(crate) use clock::Pace;
pub(crate) use endpoint::{Endpoint, variable};
pub(crate) use exchange::Exchange;
#[cfg_attr(not(feature = "reqwest-0-13"), allow(unreachable_pub, unused_imports))]
pub use failure::is_distrust;
pub use provider::HttpProvider;
pub(crate) use read::whole_body;
