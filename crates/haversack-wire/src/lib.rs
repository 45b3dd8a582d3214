//! Messages, schemas, providers and HTTP for [haversack](https://docs.rs/haversack).
//!
//! This crate knows how to talk to a model and nothing of tools' dependencies. Programs use it
//! through `haversack`, which re-exports what they need.

#![allow(unexpected_cfgs, reason = "`cargo fuzz` sets `fuzzing`")]

mod codec;
mod connection;
mod dispatch;
mod embedder;
mod embedding_model;
mod error;
mod http;
mod id;
mod limits;
mod message;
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
mod text;

pub use codec::Protocol;
pub use connection::Connection;
pub use dispatch::send;
pub use embedder::Embedder;
pub use embedding_model::{EmbeddingModel, Embeddings};
pub use error::{BoxError, Error, ErrorKind, Result};
#[cfg(fuzzing)]
pub use http::fuzzing;
pub use http::{HttpProvider, http_client};
pub use id::unique_id;
pub use limits::Limits;
pub use message::{
    Content, Echo, History, Media, MediaSource, Message, Origin, Part, PartKind, Role, Source,
    ToolCall, ToolResult, Trim,
};
pub use partial::PartialJson;
pub use provider::{BoxFuture, Capabilities, Provider};
pub use registry::Providers;
pub use reply::{Chunk, ChunkSink, FinishReason, PartId, Reply, ReplyBuilder, Usage};
pub use request::{OutputMode, OutputSpec, Params, Request, Thinking, ToolChoice, ToolSpec};
pub use retry::Retry;
pub use schema::{Invalid, Schema};
pub use text::Str;
