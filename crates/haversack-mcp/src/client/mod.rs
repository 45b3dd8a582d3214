//! Using the tools of an MCP server.

#[cfg(feature = "http-client")]
mod discreet;
mod failure;
#[cfg(feature = "http-client")]
mod http;
mod link;
mod listing;
mod names;
mod result;
mod secrets;
mod stdio;
mod tool;

#[cfg(feature = "http-client")]
pub use http::HttpConnector;
pub use link::Client;
pub use listing::Listing;
pub use stdio::StdioConnector;
pub use tool::RemoteTool;
