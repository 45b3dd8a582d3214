//! The built-in client, with one connection pool for each tokio runtime.
//!
//! A connection is driven by the runtime that opened it, so it is of no use on any other. A task
//! of that runtime owns the pool and takes it along when the runtime shuts down; the list here
//! only finds it again.

use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::Duration;

use http::Request;
use http::header::PROXY_AUTHORIZATION;
use hyper_util::client::legacy::{self, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::runtime::{Handle, Id};

use super::connect::Connector;
use super::proxy::Proxies;
use super::tls;
use super::upload::Upload;
use crate::error::{BoxError, Error, ErrorKind, Result};

/// A client has one connect timeout. A program that computes it anew for each call must not pile
/// up clients.
const MAX_CLIENTS: usize = 8;

/// How many calls share a lane. HTTP/2 has one connection to a host in each, on which a server is
/// advised to allow this many streams; any more would wait for their turn.
const CALLS_PER_LANE: usize = 100;

/// The largest that HTTP/2 allows. Streams that nobody reads must not use up the room of the
/// others, and each has a window of its own to bound it.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;

/// A set of connections. A call holds a clone for as long as it is under way.
pub(super) type Lane = Arc<legacy::Client<Connector, Upload>>;

type Pool = Mutex<Vec<Arc<Client>>>;

static POOLS: RwLock<Vec<(Id, Weak<Pool>)>> = RwLock::new(Vec::new());

/// It neither follows a redirect nor repeats a request that has begun.
pub(super) struct Client {
    connector: Connector,
    lanes: Mutex<Vec<Lane>>,
}

impl Client {
    pub(super) fn of(runtime: &Handle, connect_timeout: Duration) -> Result<Arc<Self>> {
        let pool = pool_of(runtime);
        let mut clients = pool.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.iter().find(|it| it.connector.timeout() == connect_timeout) {
            return Ok(client.clone());
        }
        let client = Arc::new(Self::new(connect_timeout)?);
        clients.truncate(MAX_CLIENTS - 1);
        clients.push(client.clone());
        Ok(client)
    }

    fn new(connect_timeout: Duration) -> Result<Self> {
        let proxies = Proxies::from_env()?.map_or_else(Matcher::from_system, Proxies::matcher);
        let connector = Connector::new(tls::config().map_err(no_client)?, proxies, connect_timeout);
        Ok(Self { connector, lanes: Mutex::default() })
    }

    /// The first lane that has room, so that the others' connections fall idle and close.
    fn lane(&self) -> Lane {
        let mut lanes = self.lanes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lane) = lanes.iter().find(|lane| Arc::strong_count(lane) <= CALLS_PER_LANE) {
            return lane.clone();
        }
        let lane = legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .build(self.connector.clone());
        let lane = Arc::new(lane);
        lanes.push(lane.clone());
        lane
    }

    pub(super) fn send(&self, mut request: Request<Upload>) -> (ResponseFuture, Lane) {
        if let Some(proxy) = self.connector.reading_proxy(request.uri())
            && let Some(auth) = proxy.basic_auth()
        {
            request.headers_mut().entry(PROXY_AUTHORIZATION).or_insert(auth.clone());
        }
        let lane = self.lane();
        (lane.request(request), lane)
    }
}

pub(super) fn runtime() -> Result<Handle> {
    Handle::try_current().map_err(|_| {
        let message = "a model was called outside a tokio runtime; call it from `#[tokio::main]`, \
                       or use `.blocking()`";
        Error::new(ErrorKind::Config, message)
    })
}

fn pool_of(runtime: &Handle) -> Arc<Pool> {
    let id = runtime.id();
    let find = |pools: &[(Id, Weak<Pool>)]| {
        pools.iter().filter(|(owner, _)| *owner == id).find_map(|(_, pool)| pool.upgrade())
    };
    if let Some(pool) = find(&POOLS.read().unwrap_or_else(PoisonError::into_inner)) {
        return pool;
    }
    let mut pools = POOLS.write().unwrap_or_else(PoisonError::into_inner);
    find(&pools).unwrap_or_else(|| {
        let pool = Arc::<Pool>::default();
        pools.retain(|(_, pool)| pool.strong_count() > 0);
        pools.push((id, Arc::downgrade(&pool)));
        let owned = pool.clone();
        runtime.spawn(async move {
            let _until_shutdown = owned;
            std::future::pending::<()>().await;
        });
        pool
    })
}

pub(super) fn no_client(error: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Config, "cannot set up the HTTP client").with_source(error)
}
