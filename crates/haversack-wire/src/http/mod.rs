//! The transport: all the I/O between a codec and a server.

mod clock;
mod endpoint;
mod exchange;
#[cfg(fuzzing)]
pub mod fuzzing;
mod pool;
mod provider;
mod proxy;
mod read;
mod secrets;
mod sse;
mod tls;

pub use endpoint::variable;
pub(crate) use exchange::Exchange;
pub use pool::{client_builder, http_client};
pub use provider::HttpProvider;
pub(crate) use read::whole_body;
pub use tls::is_distrust;
