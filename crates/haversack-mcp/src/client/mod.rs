//! Using an MCP server.

mod call;
mod catalog;
mod changes;
mod child;
#[cfg(feature = "config")]
mod config;
mod elicitation;
mod exchange;
mod failure;
#[cfg(feature = "http-client")]
mod http;
mod link;
mod listing;
mod live;
mod names;
#[cfg(feature = "oauth")]
mod oauth;
#[cfg(feature = "http-client")]
mod per_user;
mod result;
mod secrets;
mod session;
mod settings;
mod stdio;
mod switchboard;
mod tool;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(feature = "http-client")]
pub use self::http::HttpConnector;
pub use catalog::{Prompt, PromptArgument, Resource};
pub use changes::{Changes, List};
#[cfg(feature = "config")]
pub use config::{Config, Connector};
pub use elicitation::Elicitation;
pub use link::Client;
pub use listing::Listing;
pub use live::LiveTools;
#[cfg(feature = "oauth")]
pub use oauth::{Accounts, OAuth, TokenStore};
#[cfg(feature = "http-client")]
pub use per_user::PerUser;
pub use stdio::StdioConnector;
pub use tool::RemoteTool;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
