//! Spreading calls over connections. hyper keeps one HTTP/2 connection to a host in each of its
//! pools, and lets calls wait when that is full.

use std::sync::{Arc, Mutex, PoisonError};

use http::Uri;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::connect::Connector;
use super::upload::Upload;

/// The streams that a server is advised to allow on a connection.
const CALLS_PER_LANE: usize = 100;

/// The largest that HTTP/2 allows. Streams that nobody reads must not use up the room of the
/// others, and each has a window of its own to bound it.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;

/// One of hyper's pools. A call holds a clone for as long as it is under way.
pub(super) type Lane = Arc<Client<Connector, Upload>>;

#[derive(Default)]
pub(super) struct Lanes(Mutex<Kinds>);

#[derive(Default)]
struct Kinds {
    /// Calls that find no connection here each make one, in case the host speaks only HTTP/1.1.
    either: Vec<Lane>,
    /// Here they wait for one together.
    http2: Vec<Lane>,
}

impl Lanes {
    /// The first that has room, so that the others' connections fall idle and close.
    pub(super) fn take(&self, connector: &Connector, target: &Uri) -> Lane {
        let has_room = |lane: &&Lane| Arc::strong_count(lane) <= CALLS_PER_LANE;
        let mut kinds = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(first) = kinds.either.first().filter(has_room) {
            return first.clone();
        }
        let is_http2 = connector.speaks_http2(target);
        let lanes = if is_http2 { &mut kinds.http2 } else { &mut kinds.either };
        if let Some(lane) = lanes.iter().find(has_room) {
            return lane.clone();
        }
        let lane = Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_only(is_http2)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .build(connector.clone());
        let lane = Arc::new(lane);
        lanes.push(lane.clone());
        lane
    }
}
