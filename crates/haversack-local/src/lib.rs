//! A language model and an embedder for [haversack](https://docs.rs/haversack) that run in your
//! process, on the CPU, with no key and no server.
//!
//! Turn on haversack's feature `local` and name a model `local/…`; this crate is then
//! `haversack::local`. Build with `--release`: unoptimised, a model is too slow to use.
//!
//! ```no_run
//! use haversack::Model;
//! use haversack_local::{Hub, Local};
//!
//! # async fn example() -> haversack::Result<()> {
//! // With the feature, `Model::new("local/default")` is enough.
//! let local = Local::from_hub(Hub::from_env().home("models"));
//! let model = Model::from_provider(local, "default");
//! println!("{}", model.call("Name three teas.").await?.text());
//! # Ok(()) }
//! ```
//!
//! The first call downloads [`DEFAULT_MODEL`] (0.7 GB) from the Hugging Face hub. It is small, and
//! is meant for trying a program out and for tests. Decoding is held to a grammar, so tool calls and
//! typed answers fit their schemas. Granite 4 and Llama models with ChatML turns run here; serve any
//! other with Ollama or llama.cpp.
//!
//! - [`Local`] is the provider behind that prefix.
//! - [`LocalEmbedder`] turns text into vectors.
//! - [`Hub`] says where models come from and where they are kept.

#![cfg_attr(docsrs, feature(doc_cfg))]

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
