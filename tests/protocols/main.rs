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
mod citations;
mod counting;
mod deferred;
mod echoes;
mod families;
mod gemini;
mod handoffs;
mod lost;
mod media;
mod names;
mod provider_tools;
mod quirks;
mod raw;
mod reading;
mod repeats;
mod responses;
mod search;
mod segments;
mod shortcuts;
mod storing;
mod streaming;
mod text;
mod thinking;
mod tool_media;
mod uploads;
