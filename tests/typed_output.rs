//! Typed output through the public API, on every protocol.
//!
//! Each request to a first-party API is appended, as a line of JSON, to the file that
//! `HAVERSACK_REQUESTS_OUT` names, if it is set.

#[path = "typed_output/failures.rs"]
mod failures;
#[path = "typed_output/matrix.rs"]
mod matrix;
#[path = "typed_output/modes.rs"]
mod modes;
#[path = "typed_output/partial.rs"]
mod partial;
#[path = "typed_output/schemas.rs"]
mod schemas;
#[path = "typed_output/straying.rs"]
mod straying;
#[path = "typed_output/vendor.rs"]
mod vendor;
