//! Give language models tools, with one typed context that they never see.
//!
//! A [`Context<Deps>`] holds your own values, such as a database pool or the signed-in
//! user. It goes to every prompt, tool, hook and agent, and the compiler proves that they all agree
//! on `Deps`. The library runs on tokio.
//!
//! ```
//! use haversack::{Context, call, tool};
//! use std::collections::HashMap;
//!
//! struct Library { books: HashMap<String, String> }
//!
//! /// Get the author of a book.
//! #[tool]
//! fn get_author(ctx: Context<Library>, title: &str) -> String {
//!     ctx.deps.books.get(title).map_or("Book not found".into(), Clone::clone)
//! }
//!
//! #[call("openai/gpt-6-luna", tools = [get_author])]
//! fn librarian(ctx: Context<Library>, query: &str) -> String {
//!     query.to_owned()
//! }
//!
//! #[tokio::main]
//! async fn main() -> haversack::Result<()> {
//!     let books = HashMap::from([("Dune".into(), "Frank Herbert".into())]);
//!     let ctx = Context::new(Library { books });
//! #   let title = haversack::serde_json::json!({"title": "Dune"});
//! #   let model = haversack::testing::ScriptedModel::new().call("get_author", title).text("Frank Herbert");
//! #   let ctx = ctx.with_model(model);
//!
//!     let mut response = librarian(&ctx, "Who wrote Dune?").await?;
//!     while !response.tool_calls().is_empty() {
//!         let outputs = response.execute_tools(&ctx).await;
//!         response = response.resume(&ctx, outputs).await?;
//!     }
//!     println!("{}", response.pretty());
//!     Ok(())
//! }
//! ```
//!
//! This reads `OPENAI_API_KEY`. Change the string to `anthropic/…`, `google/…` or `ollama/…`, and the
//! rest stays.
//!
//! # Where to look
//!
//! | to | see |
//! |---|---|
//! | give a model tools | [`macro@tool`], [`macro@toolbox`], [`tools!`], [`Tool`], [`FnTool`] |
//! | ask a model | [`macro@call`], [`macro@prompt`], [`Model`], [`Call`], [`blocking`] |
//! | read its answer and go on | [`Response`], [`StreamResponse`], [`Format`] |
//! | pass your own values to tools | [`Context`], [`Deps`], [`Shared`] |
//! | steer a conversation | [`Run`], [`hook`], [`Outcome`] |
//! | let the library run the loop | [`macro@agent`], [`Agent`], [`Handoff`], [`Pipeline`] |
//! | run past the model's window | [`Compaction`] |
//! | keep data and history | [`State`], [`Memories`], [`Artifacts`], [`ready`], [`Context::with_session`], [`store`] |
//! | wait for approval, or for a result from outside | [`Decision`], [`Later`], [`Question`] |
//! | let a run outlive its request | [`Call::spawn`], [`Sessions::follow`], [`Sessions::stop`] |
//! | know and cap what it costs | [`Cost`], [`Call::max_cost`], [`Budget`], [`Price`] |
//! | test without a network | [`testing`] |
//!
//! # Features
//!
//! None is on by default.
//!
//! | feature | adds |
//! |---|---|
//! | `local` | models that run in process, as `local/…` |
//! | `bedrock` | Amazon Bedrock, as `bedrock/…`, and AWS's credentials |
//! | `vertex` | Google's service accounts and application default credentials, for `vertex/…` |
//! | `entra` | Microsoft Entra's credentials, for `azure/…` and `foundry/…` |
//! | `conformance` | the checks that a [`store::Store`] of your own must pass |
//! | `tracing-opentelemetry-0-34` | a link from the trace of a run that goes on to its earlier one |
//! | `reqwest-0-13` | `reqwest::Client` as an [`HttpClient`] |
//!
//! # Companion crates
//!
//! | crate | adds |
//! |---|---|
//! | [haversack-sql](https://docs.rs/haversack-sql) | sessions and tenant-safe reads, on SQLite and Postgres |
//! | [haversack-mcp](https://docs.rs/haversack-mcp) | an MCP client and server |
//! | [haversack-web](https://docs.rs/haversack-web) | endpoints for `useChat` and AG-UI |
//! | [haversack-temporal](https://docs.rs/haversack-temporal) | durable runs on Temporal |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod agent;
pub mod blocking;
mod call;
mod compaction;
mod context;
mod digest;
mod driver;
mod event;
mod format;
pub mod hook;
mod input;
mod journal;
mod machine;
mod model;
mod money;
mod outcome;
mod registry;
mod remote;
mod response;
mod run;
mod saved;
mod session;
mod shared;
pub mod store;
mod sync;
pub mod testing;
mod tool;
mod trace;
mod unwind;

#[doc(hidden)]
pub mod __private;

#[cfg(feature = "local")]
#[doc(inline)]
pub use haversack_local as local;
pub use haversack_macros::{Deps, agent, call, prompt, tool, toolbox, tools};
pub use haversack_wire::{
    BoxError, BoxFuture, Capabilities, Charge, Citation, Connection, Content, Cost, Credential,
    CredentialSource, Echo, Embedder, EmbeddingModel, Embeddings, Error, ErrorKind, FinishReason,
    History, HttpClient, HttpProvider, Limits, Media, MediaSource, Message, Origin, OutputMode,
    OutputSpec, Params, Part, PartId, PartKind, Price, Protocol, Provider, Providers, RawReply,
    Reply, ReplyBuilder, Request, Result, Retry, Role, Schema, SchemaError, Source, Str, Thinking,
    ToolCall, ToolChoice, ToolResult, ToolSpec, Trim, Usage, Usd, Visibility, quirks,
};
pub use {bytes, http, http_body, schemars, serde, serde_json};

pub use crate::agent::{Agent, AgentTool, FedBy, Handoff, IntoHandoff, Pipeline};
pub use crate::call::{Call, Prompt, RunHandle};
pub use crate::compaction::Compaction;
pub use crate::context::{
    Action, AnyTool, Arguments, Context, DepsRef, Provides, RunStatus, Tool, ToolDefinition,
    ToolError, Toolkit,
};
pub use crate::event::Event;
pub use crate::format::{Format, Text};
pub use crate::hook::Hook;
pub use crate::input::{Decision, Input};
pub use crate::journal::Rewound;
pub use crate::model::Model;
pub use crate::money::{Balance, Budget};
pub use crate::outcome::{Outcome, ToolStatus};
pub use crate::remote::{
    Advanced, EventCursor, Followed, Follower, SessionStatus, Transcript, TranscriptPage,
    WaitingSession,
};
pub use crate::response::{
    Carrier, ContextResponse, ContextStreamResponse, Executed, Execution, OpenQuestion, Partial,
    Response, StreamResponse,
};
pub use crate::run::Run;
pub use crate::saved::SavedRun;
pub use crate::session::{Artifacts, Key, Memories, Recalled, State, StateKey, ready};
pub use crate::shared::{Changes, Shared};
pub use crate::store::{SessionId, Sessions};
pub use crate::sync::CancelToken;
pub use crate::tool::{
    Answer, FnTool, IntoTools, Later, Question, ToolOutput, ToolOutputs, Toolbox,
};
