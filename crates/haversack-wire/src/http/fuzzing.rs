//! Lets the fuzz targets stand in for a server, without a socket.

use std::cell::RefCell;

use bytes::Bytes;
use reqwest::Response;

use crate::codec::{Body, Route};
use crate::error::Result;

type Server = Box<dyn FnOnce(Bytes) -> Response>;

thread_local!(static NEXT: RefCell<Option<Server>> = const { RefCell::new(None) });

/// Gives the body of this thread's next request to `server`, and takes its response.
pub fn answer_next(server: impl FnOnce(Bytes) -> Response + 'static) {
    NEXT.set(Some(Box::new(server)));
}

pub(super) fn answer(encode: impl Fn() -> Result<(Route, Body)>) -> Option<Result<Response>> {
    let server = NEXT.take()?;
    Some(encode().map(|(_, body)| server(Vec::from_iter(body).concat().into())))
}
