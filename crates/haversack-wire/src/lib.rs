//! Messages, schemas, providers and HTTP for [haversack](https://docs.rs/haversack).
//!
//! This crate knows how to talk to a model and nothing of tools' dependencies. Programs use it
//! through `haversack`, which re-exports what they need. The rest is for crates that extend it.
//!
//! ```
//! use haversack_wire::{History, Message};
//!
//! let mut history = History::new();
//! history.push(Message::user("When is high water?"));
//! history.push(Message::assistant("At six."));
//! assert_eq!(History::from_json(history.to_json())?.len(), 2);
//! # Ok::<(), haversack_wire::Error>(())
//! ```
//!
//! A [`Provider`] takes a [`Request`] and writes its answer to a [`ReplyBuilder`]. [`HttpProvider`] is the
//! one for every [`Protocol`], and [`Providers`] finds one by the prefix of a model's id.
//!
//! # Features
//!
//! None is on by default. `haversack` has each under the same name.
//!
//! | feature | adds |
//! |---|---|
//! | `bedrock` | the models `bedrock/…`, and AWS's credentials |
//! | `vertex` | Google's service accounts and application default credentials |
//! | `entra` | Microsoft Entra's credentials |
//! | `reqwest-0-13` | `reqwest::Client` as an [`HttpClient`] |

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
pub use http::HttpProvider;
#[cfg(feature = "reqwest-0-13")]
pub use http::{client_builder, is_distrust};
pub use http_client::HttpClient;
pub use id::unique_id;
pub use limits::Limits;
pub use message::{
    Content, Echo, History, Media, MediaSource, Message, OpenResults, Origin, Part, PartKind, Role,
    Source, ToolCall, ToolResult, Trim,
};
pub use money::{Charge, Cost, Price, Usd, listed_window};
pub use partial::PartialJson;
pub use provider::{Capabilities, Provider};
pub use registry::Providers;
pub use reply::{Chunk, ChunkSink, FinishReason, PartId, RawReply, Reply, ReplyBuilder, Usage};
pub use request::{
    OutputMode, OutputSpec, Params, Request, Thinking, ToolChoice, ToolSpec, Visibility,
};
pub use retry::Retry;
pub use schema::{Schema, SchemaError};
pub use telemetry::conventional_name;
pub use text::Str;
// For the expansion of `#[tool]`.
#[doc(hidden)]
pub use schema::Probe;

/// The ways in which a compatible server may differ from the next one.
pub mod quirks {
    pub use crate::codec::{Documents, IdRule, Param, Quirks, Reasoning};
}

/// For a runtime of your own around [`send`], such as a gateway, that charges or limits requests.
/// Programs that use haversack's runtime have `Budget` and `Context::on_charge` for that.
///
/// Give a [`Payer`](runtime::Payer) to [`Request::set_payer`] for a reply, and to
/// [`paid_by`](runtime::paid_by) for embeddings.
///
/// ```
/// use std::sync::{Arc, Mutex};
///
/// use haversack_wire::runtime::Payer;
/// use haversack_wire::{Charge, Cost, Message, Request};
///
/// #[derive(Default)]
/// struct Invoice(Mutex<Cost>);
///
/// impl Payer for Invoice {
///     fn pay(&self, charge: &Charge<'_>) {
///         *self.0.lock().unwrap() += charge.cost();
///     }
/// }
///
/// let invoice = Arc::new(Invoice::default());
/// let mut request = Request::new("gpt-6-luna", vec![Message::user("Hello")].into());
/// request.set_payer(invoice.clone());
/// ```
pub mod runtime {
    pub use crate::money::{Payer, Quote, Reservation, TokenCount, current_payer, paid_by};
    pub use crate::punctuation::is_deeper_than;
}
