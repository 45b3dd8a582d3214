//! The four protocols, plain and streamed, on fixtures of our own.
//!
//! If `HAVERSACK_REQUESTS_OUT` names a file, the requests to first-party APIs are appended to it, for
//! a check against the vendors' own request types.

mod fixtures;
mod streamer;
mod vendor;

mod anthropic;
mod caching;
mod chat;
mod choice;
mod echoes;
mod gemini;
mod handoffs;
mod media;
mod reading;
mod responses;
mod search;
mod shortcuts;
mod streaming;
mod thinking;
