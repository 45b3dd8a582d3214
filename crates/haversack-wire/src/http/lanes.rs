//! Spreading calls over connections. A reqwest client keeps one HTTP/2 connection to a host, and
//! lets calls wait when that is full.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use url::{Position, Url};

use crate::error::Result;

/// The streams that a server is advised to allow on a connection.
const CALLS_PER_LANE: usize = 100;

/// A host that is forgotten is only dialled more often than it need be.
const MAX_KNOWN_HOSTS: usize = 1024;

/// A call holds a clone for as long as it is under way.
pub(super) type Lane = Arc<reqwest::Client>;

#[derive(Default)]
pub(super) struct Lanes(Mutex<State>);

#[derive(Default)]
struct State {
    /// Calls that find no connection here each make one, in case the host speaks only HTTP/1.1.
    either: Vec<Lane>,
    /// Here they wait for one together.
    http2: Vec<Lane>,
    /// The origins whose last response came over HTTP/2.
    http2_origins: HashSet<String>,
}

impl Lanes {
    /// The first that has room, so that the others' connections fall idle and close. `build` is told
    /// whether a new one is for HTTP/2 alone.
    pub(super) fn take(
        &self,
        target: &Url,
        build: impl FnOnce(bool) -> Result<reqwest::Client>,
    ) -> Result<Lane> {
        let has_room = |lane: &&Lane| Arc::strong_count(lane) <= CALLS_PER_LANE;
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(first) = state.either.first().filter(has_room) {
            return Ok(first.clone());
        }
        let is_http2 = state.http2_origins.contains(origin(target));
        let lanes = if is_http2 { &mut state.http2 } else { &mut state.either };
        if let Some(lane) = lanes.iter().find(has_room) {
            return Ok(lane.clone());
        }
        let lane = Arc::new(build(is_http2)?);
        lanes.push(lane.clone());
        Ok(lane)
    }

    /// Remembers whether `target` has just answered over HTTP/2.
    pub(super) fn note(&self, target: &Url, is_http2: bool) {
        let known = &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).http2_origins;
        if !is_http2 {
            if !known.is_empty() {
                known.remove(origin(target));
            }
        } else if !known.contains(origin(target)) {
            if known.len() == MAX_KNOWN_HOSTS {
                known.clear();
            }
            known.insert(origin(target).to_owned());
        }
    }
}

fn origin(url: &Url) -> &str {
    &url[..Position::AfterPort]
}
