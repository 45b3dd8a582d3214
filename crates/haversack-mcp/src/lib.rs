//! The Model Context Protocol for [haversack](https://docs.rs/haversack).
//!
//! A `Client` gives a server's tools, resources and prompts. A `Server` offers any toolkit to other
//! programs, and its context stays out of the schemas.
//!
//! # Using a server's tools
//!
//! ```no_run
//! # #[cfg(feature = "client")]
//! # async fn example() -> Result<(), haversack::BoxError> {
//! use haversack::{Context, Model, tools};
//! use haversack_mcp::Client;
//!
//! let git = Client::stdio("uvx").args(["mcp-server-git"]).await?;
//! let history = git.tools().filter(|name| name == "git_log").await?;
//!
//! let response = Model::new("openai/gpt-6-luna")
//!     .context_call(&Context::new(()), "What changed today?")
//!     .tools(tools![..history])
//!     .run_tools()
//!     .await?;
//! println!("{}", response.pretty());
//! # Ok(()) }
//! ```
//!
//! A server gets a call's arguments and nothing of the context. Its descriptions and results reach
//! the model as they are, so use only servers that you trust.
//!
//! # Serving your tools
//!
//! ```no_run
//! # #[cfg(feature = "server")]
//! # async fn example() -> haversack::Result<()> {
//! use haversack::{Context, tool, tools};
//! use haversack_mcp::Server;
//!
//! /// Add two numbers.
//! #[tool]
//! fn add(a: f64, b: f64) -> f64 {
//!     a + b
//! }
//!
//! let server = Server::<()>::new("sums", "1.0.0", tools![add])?;
//! server.serve_stdio(|| Context::new(())).await
//! # }
//! ```
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `client` | `Client::stdio`, for a server that runs as a child process |
//! | `http-client` (default) | that, and `Client::http` |
//! | `oauth` | `http-client`, and `HttpConnector::oauth` |
//! | `config` (default) | `http-client`, and `Config`, which reads an `mcpServers` file |
//! | `reqwest-0-13` | `http-client`, and `HttpConnector::http_client`, which takes your own `reqwest::Client` |
//! | `server` | `Server::serve_stdio` |
//! | `http-server` (default) | that, and `Server::respond`, for axum or hyper |

#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "client")]
mod client;
#[cfg(any(feature = "client", feature = "server"))]
mod lines;
#[cfg(any(feature = "client", feature = "server"))]
mod refusal;
#[cfg(feature = "server")]
mod server;

#[cfg(feature = "oauth")]
pub use client::{Accounts, OAuth, TokenStore};
#[cfg(feature = "client")]
pub use client::{
    Changes, Client, Elicitation, List, Listing, LiveTools, Prompt, PromptArgument, RemoteTool,
    Resource, StdioConnector,
};
#[cfg(feature = "config")]
pub use client::{Config, Connector};
#[cfg(feature = "http-client")]
pub use client::{HttpConnector, PerUser};
#[cfg(feature = "server")]
pub use server::Server;

/// The name of the [`Event::Custom`](haversack::Event::Custom) that tells how far a call has come.
/// Its data is `{"progress": 3, "total": 10, "message": "…"}`, of which the last two may be null.
///
/// A server's tool emits these in the run that calls it: its first hundred, and then four a second
/// at most. A tool that you serve [emits](haversack::Run::emit) them to tell its client.
pub const PROGRESS: &str = "progress";
