//! What every client is asked to do, and how its process measures itself.

mod job;
mod measure;
pub mod text;
mod tools;

pub use job::{Job, Workload};
pub use measure::{Client, Sample, check, run};
pub use tools::{PARAMETERS, TOOLS};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The model that the clients ask for over Chat Completions.
pub const MODEL: &str = "gpt-4o-mini";
