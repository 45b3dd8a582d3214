//! Opening a connection: TCP, then any proxy, then TLS.

use std::collections::HashSet;
use std::future::{Ready, ready};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use http::uri::{Authority, Scheme};
use http::{HeaderMap, Uri, header};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV4, SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::USER_AGENT;
use super::socket::Socket;
use crate::error::BoxError;
use crate::future::BoxFuture;

/// A model may think in silence for minutes, during which a NAT would forget the connection.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A host that is forgotten is only dialled more often than it need be.
const MAX_KNOWN_HOSTS: usize = 1024;

#[derive(Clone)]
pub(super) struct Connector(Arc<Dialer>);

struct Dialer {
    tcp: HttpConnector,
    tls: TlsConnector,
    /// Without HTTP/2, in which a tunnel is asked for differently.
    tls_to_proxy: TlsConnector,
    proxies: Matcher,
    timeout: Duration,
    /// The hosts whose newest connection speaks HTTP/2.
    http2_hosts: Mutex<HashSet<Authority>>,
}

impl Connector {
    pub(super) fn new(tls: ClientConfig, proxies: Matcher, timeout: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Shared out among a host's addresses, so that a dead one leaves time for the next.
        tcp.set_connect_timeout(Some(timeout));
        tcp.set_keepalive(Some(KEEP_ALIVE));
        tcp.set_keepalive_interval(Some(KEEP_ALIVE));
        tcp.set_keepalive_retries(Some(3));
        #[cfg(any(target_os = "android", target_os = "linux"))]
        tcp.set_tcp_user_timeout(Some(2 * KEEP_ALIVE));
        let mut tls_to_proxy = tls.clone();
        tls_to_proxy.alpn_protocols.clear();
        let (tls, tls_to_proxy) = (Arc::new(tls).into(), Arc::new(tls_to_proxy).into());
        let http2_hosts = Mutex::default();
        Self(Arc::new(Dialer { tcp, tls, tls_to_proxy, proxies, timeout, http2_hosts }))
    }

    pub(super) fn speaks_http2(&self, target: &Uri) -> bool {
        let hosts = self.0.http2_hosts.lock().unwrap_or_else(PoisonError::into_inner);
        is_secure(target) && target.authority().is_some_and(|host| hosts.contains(host))
    }

    pub(super) fn timeout(&self) -> Duration {
        self.0.timeout
    }

    /// The proxy that will read a request to `target`. One that only relays the bytes is not given.
    pub(super) fn reading_proxy(&self, target: &Uri) -> Option<Intercept> {
        if is_secure(target) {
            return None;
        }
        self.0.proxies.intercept(target).filter(|proxy| !is_socks(proxy))
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Socket>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let dialer = self.0.clone();
        Box::pin(async move {
            let socket = tokio::time::timeout(dialer.timeout, dialer.connect(&target)).await;
            let socket = socket.map_err(io::Error::from)??;
            dialer.note_version(&target, socket.is_http2);
            Ok(TokioIo::new(socket))
        })
    }
}

impl Dialer {
    async fn connect(&self, target: &Uri) -> Result<Socket, BoxError> {
        let Some(proxy) = self.proxies.intercept(target) else {
            return secure(self.dial(target).await?, target, &self.tls).await;
        };
        let socket = self.dial(proxy.uri()).await?;
        let mut socket = secure(socket, proxy.uri(), &self.tls_to_proxy).await?;
        if is_socks(&proxy) {
            socket = socks(socket, &proxy, target).await?;
        } else if is_secure(target) {
            socket = tunnel(socket, &proxy, target).await?;
        } else {
            socket.is_proxied = true;
        }
        secure(socket, target, &self.tls).await
    }

    fn note_version(&self, target: &Uri, is_http2: bool) {
        let Some(host) = target.authority().filter(|_| is_secure(target)) else { return };
        let mut hosts = self.http2_hosts.lock().unwrap_or_else(PoisonError::into_inner);
        hosts.remove(host);
        if is_http2 {
            if hosts.len() == MAX_KNOWN_HOSTS {
                hosts.clear();
            }
            hosts.insert(host.clone());
        }
    }

    async fn dial(&self, target: &Uri) -> Result<Socket, BoxError> {
        Ok(Socket::new(self.tcp.clone().call(target.clone()).await?.into_inner()))
    }
}

fn is_secure(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

fn is_socks(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
}

/// Without the brackets of an IPv6 address.
fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// Adds TLS, if `target` asks for it.
async fn secure(socket: Socket, target: &Uri, tls: &TlsConnector) -> Result<Socket, BoxError> {
    if !is_secure(target) {
        return Ok(socket);
    }
    let name = ServerName::try_from(host(target).to_owned())?;
    let stream = Box::pin(tls.connect(name, socket)).await?;
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let mut socket = Socket::new(stream);
    socket.is_http2 = is_http2;
    Ok(socket)
}

async fn tunnel(socket: Socket, proxy: &Intercept, target: &Uri) -> Result<Socket, BoxError> {
    let mut headers = HeaderMap::from_iter([(header::USER_AGENT, USER_AGENT)]);
    headers.extend(proxy.basic_auth().map(|auth| (header::PROXY_AUTHORIZATION, auth.clone())));
    let mut tunnel = Tunnel::new(proxy.uri().clone(), Dialed(Some(socket))).with_headers(headers);
    Ok(tunnel.call(target.clone()).await?.into_inner())
}

async fn socks(socket: Socket, proxy: &Intercept, target: &Uri) -> Result<Socket, BoxError> {
    let scheme = proxy.uri().scheme_str().unwrap_or_default();
    let port = target.port_u16().unwrap_or(if is_secure(target) { 443 } else { 80 });
    let address = match scheme {
        // hyper-util could look the name up too, but would block the runtime meanwhile.
        "socks4" | "socks5" => {
            let found = tokio::net::lookup_host((host(target), port)).await?;
            found.min_by_key(SocketAddr::is_ipv6).ok_or("the host has no address")?.to_string()
        }
        _ => format!("{}:{port}", target.host().unwrap_or_default()),
    };
    let (via, dialed, address) = (proxy.uri().clone(), Dialed(Some(socket)), address.parse()?);
    let relayed = match (scheme, proxy.raw_auth()) {
        ("socks4" | "socks4a", _) => SocksV4::new(via, dialed).call(address).await,
        (_, None) => SocksV5::new(via, dialed).call(address).await,
        (_, Some((user, password))) => {
            SocksV5::new(via, dialed).with_auth(user.into(), password.into()).call(address).await
        }
    };
    Ok(relayed?.into_inner())
}

/// Hands an open connection to one of hyper-util's handshakes, which expect to open their own.
struct Dialed(Option<Socket>);

impl Service<Uri> for Dialed {
    type Response = TokioIo<Socket>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(self.0.take().map(TokioIo::new).ok_or(io::ErrorKind::NotConnected.into()))
    }
}
