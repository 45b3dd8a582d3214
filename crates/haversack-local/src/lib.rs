//! A language model and an embedder for [haversack](https://docs.rs/haversack) that run in your
//! process, on the CPU, with no key and no server.
//!
//! Turn on haversack's feature `local` and name a model `local/…`; this crate is then
//! `haversack::local`. Build with `--release`: unoptimised, a model is too slow to use.
//!
//! - [`Local`] is the provider behind that prefix.
//! - [`LocalEmbedder`] turns text into vectors.
//! - [`Hub`] says where models come from and where they are kept.

mod chat;
mod embed;
mod engine;
mod error;
mod hub;
mod llama;
mod provider;
mod sampler;
mod source;
mod tokens;
mod vocabulary;
mod weights;
mod worker;

pub use embed::LocalEmbedder;
pub use hub::Hub;
pub use hub::progress::{Progress, Stage};
pub use llama::convert::Quantization;
pub use provider::Local;

/// The language model that `local/default` names.
pub const DEFAULT_MODEL: &str = "ibm-granite/granite-4.0-350m";

/// The model of [`LocalEmbedder::default`].
pub const DEFAULT_EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";
