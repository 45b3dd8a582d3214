//! The built-in client, with one connection pool for each tokio runtime.
//!
//! A connection is driven by the runtime that opened it, so it is of no use on any other. A task
//! of that runtime owns the pool and takes it along when the runtime shuts down; the list here
//! only finds it again.

use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::Duration;

use http::Request;
use http::header::PROXY_AUTHORIZATION;
use hyper_util::client::legacy::ResponseFuture;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::runtime::{Handle, Id};

use super::connect::Connector;
use super::lanes::{Lane, Lanes};
use super::proxy::Proxies;
use super::tls;
use super::upload::Upload;
use crate::error::{BoxError, Error, ErrorKind, Result};

/// A client has one connect timeout. A program that computes it anew for each call must not pile
/// up clients.
const MAX_CLIENTS: usize = 8;

type Pool = Mutex<Vec<Arc<Client>>>;

static POOLS: RwLock<Vec<(Id, Weak<Pool>)>> = RwLock::new(Vec::new());

/// It neither follows a redirect nor repeats a request that has begun.
pub(super) struct Client {
    connector: Connector,
    lanes: Lanes,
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
        Ok(Self { connector, lanes: Lanes::default() })
    }

    pub(super) fn send(&self, mut request: Request<Upload>) -> (ResponseFuture, Lane) {
        if let Some(proxy) = self.connector.reading_proxy(request.uri())
            && let Some(auth) = proxy.basic_auth()
        {
            request.headers_mut().entry(PROXY_AUTHORIZATION).or_insert(auth.clone());
        }
        let lane = self.lanes.take(&self.connector, request.uri());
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
