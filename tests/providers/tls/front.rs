//! A loopback server that speaks TLS, and HTTP/2 or HTTP/1.1 within it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use h2::server::SendResponse;
use haversack::BoxError;
use haversack_testkit::server::{Answer, Received, Server};
use rustls::{ServerConfig, SupportedProtocolVersion};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::Barrier;
use tokio_rustls::TlsAcceptor;

use super::certificate::Certificate;

/// What the server does within TLS.
pub(super) enum Inside {
    /// It offers HTTP/1.1 alone, and passes the bytes on to this server.
    Http1(Server),
    /// It answers over HTTP/2 with these bodies in turn. `None` is a stream that is reset.
    Http2(Vec<Option<Answer>>),
    /// It answers over HTTP/2 once the crowd waits together, but for the first `alone` requests.
    Http2Crowd { alone: usize, crowd: Barrier, answer: Answer },
}

struct Shared {
    inside: Inside,
    requests: Mutex<Vec<Received>>,
    connections: AtomicUsize,
}

pub(super) struct Front {
    pub(super) url: String,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

impl Front {
    pub(super) fn new(
        certificate: &Certificate,
        version: &'static SupportedProtocolVersion,
        inside: Inside,
    ) -> Self {
        #[allow(deprecated, reason = "ring is what the library builds")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(crypto)
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der.clone()], certificate.key.clone_key())
            .unwrap();
        let protocol = if matches!(inside, Inside::Http1(_)) { "http/1.1" } else { "h2" };
        config.alpn_protocols = vec![protocol.into()];
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let (requests, connections) = Default::default();
        let shared = Arc::new(Shared { inside, requests, connections });
        let serving = shared.clone();
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                serving.connections.fetch_add(1, Ordering::SeqCst);
                tokio::spawn(serve(acceptor.clone(), socket, serving.clone()));
            }
        });
        Self { url, shared, _runtime: runtime }
    }

    pub(super) fn requests(&self) -> Vec<Received> {
        match &self.shared.inside {
            Inside::Http1(server) => server.requests(),
            _ => self.shared.requests.lock().unwrap().clone(),
        }
    }

    pub(super) fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::SeqCst)
    }
}

async fn serve(tls: TlsAcceptor, socket: TcpStream, shared: Arc<Shared>) -> Result<(), BoxError> {
    socket.set_nodelay(true)?;
    let mut socket = tls.accept(socket).await?;
    if let Inside::Http1(server) = &shared.inside {
        let mut plain = TcpStream::connect(server.url().trim_start_matches("http://")).await?;
        tokio::io::copy_bidirectional(&mut socket, &mut plain).await?;
        return Ok(());
    }
    let mut connection =
        h2::server::Builder::new().max_concurrent_streams(100).handshake(socket).await?;
    while let Some((request, respond)) = connection.accept().await.transpose()? {
        tokio::spawn(answer(request, respond, shared.clone()));
    }
    Ok(())
}

async fn answer(
    request: http::Request<h2::RecvStream>,
    mut respond: SendResponse<Bytes>,
    shared: Arc<Shared>,
) -> Result<(), BoxError> {
    let (head, mut upload) = request.into_parts();
    let mut body = Vec::new();
    while let Some(piece) = upload.data().await.transpose()? {
        upload.flow_control().release_capacity(piece.len())?;
        body.extend(piece);
    }
    let headers = head.headers.iter();
    let headers = headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
    let method = head.method.to_string();
    let path = head.uri.path().to_owned();
    let body = String::from_utf8(body)?;
    let index = {
        let mut requests = shared.requests.lock().unwrap();
        requests.push(Received { method, path, headers: headers.collect(), body });
        requests.len() - 1
    };

    let answer = match &shared.inside {
        Inside::Http1(_) => unreachable!(),
        Inside::Http2(answers) => answers[index].as_ref(),
        Inside::Http2Crowd { alone, crowd, answer } => {
            if index >= *alone {
                crowd.wait().await;
            }
            Some(answer)
        }
    };
    let Some(answer) = answer else {
        respond.send_reset(h2::Reason::REFUSED_STREAM);
        return Ok(());
    };
    let mut download = respond.send_response(http::Response::new(()), false)?;
    for piece in answer.body().chunks(50) {
        download.send_data(Bytes::copy_from_slice(piece), false)?;
    }
    Ok(download.send_data(Bytes::new(), true)?)
}
