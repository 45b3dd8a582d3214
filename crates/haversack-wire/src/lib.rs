//! Messages, schemas, providers and HTTP for [haversack](https://docs.rs/haversack).
//!
//! This crate knows how to talk to a model and nothing of tools' dependencies. Programs use it
//! through `haversack`, which re-exports what they need. The rest is for crates that extend it.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod citation;
mod codec;
mod connection;
mod credentials;
mod dispatch;
mod embedder;
mod embedding_model;
mod encoding;
mod error;
mod escape;
mod future;
mod http;
mod http_client;
mod id;
mod limits;
mod message;
mod money;
mod output;
mod partial;
mod provider;
mod providers;
mod punctuation;
mod registry;
mod reply;
mod request;
mod retry;
mod schema;
mod telemetry;
mod text;

pub use citation::Citation;
pub use codec::Protocol;
pub use connection::Connection;
pub use credentials::{Credential, CredentialSource};
pub use dispatch::send;
pub use embedder::Embedder;
pub use embedding_model::{EmbeddingModel, Embeddings};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use future::BoxFuture;
#[cfg(feature = "reqwest-0-13")]
pub use http::client_builder;
pub use http::{HttpProvider, is_distrust, variable};
pub use http_client::HttpClient;
pub use id::unique_id;
pub use limits::Limits;
pub use message::{
    Content, Echo, History, Media, MediaSource, Message, OpenResults, Origin, Part, PartKind, Role,
    Source, ToolCall, ToolResult, Trim,
};
pub use money::{
    Charge, Cost, Payer, Price, Quote, Reservation, TokenCount, Usd, current_payer, listed_window,
    paid_by,
};
pub use partial::PartialJson;
pub use provider::{Capabilities, Provider};
pub use registry::Providers;
pub use reply::{Chunk, ChunkSink, FinishReason, PartId, RawReply, Reply, ReplyBuilder, Usage};
pub use request::{
    OutputMode, OutputSpec, Params, Request, Thinking, ToolChoice, ToolSpec, Visibility,
};
pub use retry::Retry;
pub use schema::{Schema, SchemaError};
pub use telemetry::{conventional_name, traced_embedding};
pub use text::Str;
// For the expansion of `#[tool]`.
#[doc(hidden)]
pub use schema::Probe;

/// The ways in which a compatible server may differ from the next one.
pub mod quirks {
    pub use crate::codec::{Documents, IdRule, Param, Quirks, Reasoning};
}
