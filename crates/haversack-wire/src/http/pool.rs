//! One connection pool for each tokio runtime.
//!
//! A connection is driven by the runtime that opened it, so it is of no use on any other. A task
//! of that runtime owns the pool and takes it along when the runtime shuts down; the list here
//! only finds it again.

use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::Duration;

use reqwest::{Client, ClientBuilder};
use tokio::runtime::{Handle, Id};

use super::{proxy, tls};
use crate::error::{BoxError, Error, ErrorKind, Result};

/// reqwest fixes the connect timeout per client. A program that computes it anew for each call
/// must not pile up clients.
const MAX_CLIENTS: usize = 8;

type Pool = Mutex<Vec<(Duration, Client)>>;

static POOLS: RwLock<Vec<(Id, Weak<Pool>)>> = RwLock::new(Vec::new());

pub(super) fn runtime() -> Result<Handle> {
    Handle::try_current().map_err(|_| {
        let message = "a model was called outside a tokio runtime; call it from `#[tokio::main]`, \
                       or use `.blocking()`";
        Error::new(ErrorKind::Config, message)
    })
}

/// The current runtime's HTTP client, as [`client_builder`] makes it.
///
/// # Errors
/// [`ErrorKind::Config`], outside a tokio runtime or if the client cannot be set up.
pub fn http_client(connect_timeout: Duration) -> Result<Client> {
    client(&runtime()?, connect_timeout)
}

pub(super) fn client(runtime: &Handle, connect_timeout: Duration) -> Result<Client> {
    let pool = pool_of(runtime);
    let mut clients = pool.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, client)) = clients.iter().find(|(timeout, _)| *timeout == connect_timeout) {
        return Ok(client.clone());
    }
    let client = client_builder()?.connect_timeout(connect_timeout).build().map_err(no_client)?;
    clients.truncate(MAX_CLIENTS - 1);
    clients.push((connect_timeout, client.clone()));
    Ok(client)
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

/// A client with this crate's TLS and proxies, which neither follows a redirect nor retries.
///
/// # Errors
/// [`ErrorKind::Config`], if TLS cannot be set up or a proxy's variable is wrong.
pub fn client_builder() -> Result<ClientBuilder> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls::config().map_err(no_client)?)
        .user_agent(concat!("haversack/", env!("CARGO_PKG_VERSION")))
        // reqwest would pass a key in a vendor's own header on to another host.
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    Ok(proxy::from_env()?.into_iter().fold(builder, ClientBuilder::proxy))
}

fn no_client(error: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Config, "cannot set up the HTTP client").with_source(error)
}
