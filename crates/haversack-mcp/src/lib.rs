//! The Model Context Protocol for [haversack](https://docs.rs/haversack).
//!
//! A `Client` gives a server's tools, which join any toolkit. A `Server` offers any toolkit to other
//! programs, and its context stays out of the schemas.
//!
//! | feature | adds |
//! |---|---|
//! | `client` | `Client::stdio`, for a server that runs as a child process |
//! | `http-client` (default) | that, and `Client::http` |
//! | `reqwest-0-13` | those, and `HttpConnector::http_client`, which takes your own `reqwest::Client` |
//! | `server` | `Server::serve_stdio` |
//! | `http-server` (default) | that, and `Server::respond`, for axum or hyper |

#[cfg(feature = "client")]
mod client;
#[cfg(feature = "server")]
mod server;

#[cfg(feature = "http-client")]
pub use client::HttpConnector;
#[cfg(feature = "client")]
pub use client::{Client, Listing, RemoteTool, StdioConnector};
#[cfg(feature = "server")]
pub use server::Server;
