//! Messages, schemas, providers and HTTP for [haversack](https://docs.rs/haversack).
//!
//! This crate knows how to talk to a model and nothing of tools' dependencies. Programs use it
//! through `haversack`, which re-exports what they need. Only those items are stable; the others
//! serve haversack's other crates, and may change in any release.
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
pub use embedder::Embedder;
pub use embedding_model::{EmbeddingModel, Embeddings};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use future::BoxFuture;
pub use http::HttpProvider;
pub use http_client::HttpClient;
pub use limits::Limits;
pub use message::{
    Content, Echo, History, Media, MediaSource, Message, Origin, Part, PartKind, Role, Source,
    ToolCall, ToolResult, Trim,
};
pub use money::{
    Charge, Cost, Payer, Price, Quote, Reservation, TokenCount, Usd, current_payer, listed_window,
    paid_by,
};
pub use provider::{Capabilities, Provider};
pub use registry::Providers;
pub use reply::{FinishReason, PartId, RawReply, Reply, ReplyBuilder, Usage};
pub use request::{
    OutputMode, OutputSpec, Params, Request, Thinking, ToolChoice, ToolSpec, Visibility,
};
pub use retry::Retry;
pub use schema::{Schema, SchemaError};
pub use telemetry::{conventional_name, traced_embedding};
pub use text::Str;
#[doc(hidden)]
pub use {
    dispatch::send,
    http::{client_builder, is_distrust, variable},
    id::unique_id,
    message::OpenResults,
    partial::PartialJson,
    reply::{Chunk, ChunkSink},
    schema::Probe,
};

/// The ways in which a compatible server may differ from the next one.
pub mod quirks {
    pub use crate::codec::{Documents, IdRule, Param, Quirks, Reasoning};
}
