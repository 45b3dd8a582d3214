//! Typed output through the public API, on every protocol.
//!
//! Each request to a first-party API is appended, as a line of JSON, to the file that
//! `HAVERSACK_REQUESTS_OUT` names, if it is set.

mod failures;
mod matrix;
mod modes;
mod partial;
mod schemas;
mod straying;
mod vendor;
