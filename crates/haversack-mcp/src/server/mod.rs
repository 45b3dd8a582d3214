//! Offering a toolkit to MCP clients.

#[cfg(feature = "http-server")]
mod cancellation;
mod catalog;
mod handler;
#[cfg(feature = "http-server")]
mod http;
mod offer;
mod result;
mod stdio;

pub use offer::Server;
