//! Offering a toolkit to MCP clients.

#[cfg(feature = "http-server")]
mod cancellation;
mod catalog;
mod form;
mod handler;
#[cfg(feature = "http-server")]
mod http;
mod offer;
mod questions;
mod result;
mod seal;
mod stdio;

pub use offer::Server;
