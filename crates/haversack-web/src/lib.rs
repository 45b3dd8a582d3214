//! Serve a [`haversack`] agent to the chat front ends that people already use: Vercel's AI SDK
//! (`useChat`) and AG-UI.
//!
//! The answer goes on when the tab closes, a reload picks it up mid-sentence, and Stop works from any
//! instance that shares the store. The crate is built on the types of [`http`], so your own handler,
//! in axum or hyper, finds out who is asking and builds the [`Context`](haversack::Context).
//!
//! ```no_run
//! use axum::{Router, extract::Request, routing::any};
//! use haversack::{Agent, Context, Sessions};
//! use haversack_web::Chat;
//!
//! # fn signed_in(_: &Request) -> String { String::new() }
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! let sessions = Sessions::in_memory();
//! let chat = Chat::new(Agent::new("guide").model("openai/gpt-6-luna"));
//! let handler = any(|request: Request| async move {
//!     let user = signed_in(&request);
//!     chat.ai_sdk(request, |id| Context::new(()).with_session(&sessions, "app", &user, id)).await
//! });
//! let app = Router::new().nest_service("/api/chat", handler);
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await
//! # }
//! ```
//!
//! [`Chat::ai_sdk`] and [`Chat::ag_ui`] list their routes and what the browser is sent. The crate has no
//! features, and depends on no web framework.
//!
//! # What is trusted
//!
//! The stored session is the truth. A request gives only the user's new message, a decision on a call
//! that [the browser approves](Chat::browser_approves), or the result of a
//! [tool that runs there](Chat::browser_tools).
//! The history, system messages and other results that it claims are never read. Its tools and state
//! are ignored, but for the names in [`Chat::client_tools`] and [`Chat::accept_state`]. A file must
//! come as data: an address is refused, since the provider would fetch it with your account.
//!
//! The browser is shown what the model is shown of each tool call, also within nested agents. Of a
//! run that fails it gets a sentence for end users, and [`Chat::on_error`] gets the error.
//!
//! A `POST` must be `application/json`, which another site's page cannot send unless your CORS rules
//! let it, and must be within [`Chat::max_request_bytes`]. A refusal is plain text for end users.
//!
//! # When requests cross
//!
//! | when | then |
//! |---|---|
//! | a message, decision or result comes twice | it counts once, and both requests get the answer |
//! | a message comes while a run is at work | the run takes it before its next request |
//! | a message comes while calls wait for the browser | they are denied, and the message is answered |
//! | a message comes while a call waits for anything else | status 409, until it ends or is stopped |
//! | the process that ran a turn is gone | whichever request is following the turn goes on with it |
//! | a turn that failed is tried again | it goes on from where it failed, so no tool runs again |
//!
//! # How a turn ends
//!
//! Both protocols tell it as `{"ending": …, "notice": …}`. The notice is a sentence for the user, or
//! `null` if nothing needs saying.
//!
//! | `ending` | |
//! |---|---|
//! | `finished` | with an answer |
//! | `running`, `waiting` | not yet: a run is at work, or calls wait |
//! | `stopped` | the user stopped it |
//! | `length`, `filtered`, `empty` | the answer met the token limit or a filter, or there is none |
//! | `limit` | the run used up its steps, its tokens or its `max_cost` |
//! | `budget` | a [`Budget`](haversack::Budget) is used up; once there is more, it can be tried again |
//! | `escalated` | a tool or hook handed it to the application |
//! | `failed`, `interrupted` | it can be tried again |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod ag_ui;
mod ai_sdk;
mod chat;
mod citation;
mod ending;
mod intake;
mod record;
mod refusal;
mod request;
mod response;
mod settings;
mod visit;
mod watch;
mod wish;

pub use chat::Chat;
pub use response::ChatBody;
