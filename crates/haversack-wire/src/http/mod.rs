//! The transport: all the I/O between a codec and a server.

mod address;
mod client;
mod clock;
mod download;
mod endpoint;
mod exchange;
mod failure;
mod lanes;
mod pool;
mod provider;
mod proxy;
mod read;
mod secrets;
mod sse;
mod tls;
mod upload;

pub use client::client_builder;
pub use endpoint::variable;
pub(crate) use exchange::Exchange;
pub use failure::is_distrust;
pub use provider::HttpProvider;
pub(crate) use read::whole_body;
