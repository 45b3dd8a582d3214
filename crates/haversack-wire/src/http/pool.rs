//! One connection pool for each tokio runtime.
//!
//! A connection is driven by the runtime that opened it, so it is of no use on any other. A task
//! of that runtime owns the pool and takes it along when the runtime shuts down; the list here
//! only finds it again.

use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::Duration;

use tokio::runtime::{Handle, Id};

use super::client::Client;
use crate::error::{Error, ErrorKind, Result};

/// A client has one connect timeout. A program that computes it anew for each call must not pile
/// up clients.
const MAX_CLIENTS: usize = 8;

type Pool = Mutex<Vec<Arc<Client>>>;

static POOLS: RwLock<Vec<(Id, Weak<Pool>)>> = RwLock::new(Vec::new());

pub(super) fn client(runtime: &Handle, connect_timeout: Duration) -> Arc<Client> {
    let pool = pool_of(runtime);
    let mut clients = pool.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = clients.iter().find(|it| it.connect_timeout() == connect_timeout) {
        return client.clone();
    }
    let client = Arc::new(Client::new(connect_timeout));
    clients.truncate(MAX_CLIENTS - 1);
    clients.push(client.clone());
    client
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
