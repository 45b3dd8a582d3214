//! A loopback HTTP server that records its requests and answers, or misbehaves, as told.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Received {
    /// Such as `POST`.
    pub method: String,
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: String,
}

impl Received {
    /// The first header of this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// The body, parsed.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect("the request is JSON")
    }
}

/// What follows the last piece of an answer's body.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The body ends properly, and the connection can be used again.
    Clean,
    /// The socket closes in the middle of the body.
    Drop,
    /// The socket stays open and silent.
    Stall,
    /// These bytes, for ever.
    Repeat(Vec<u8>),
}

/// One scripted response. Its body is sent in HTTP chunks, which the client sees one by one.
#[derive(Clone, Debug)]
pub struct Answer {
    status: Option<u16>,
    headers: Vec<(String, String)>,
    pieces: Vec<Vec<u8>>,
    pause: Duration,
    ending: Ending,
}

impl Answer {
    /// A body without a content type.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let pieces = vec![body.into()];
        let pause = Duration::ZERO;
        Self { status: Some(status), headers: Vec::new(), pieces, pause, ending: Ending::Clean }
    }

    /// 200, with JSON.
    pub fn json(body: impl ToString) -> Self {
        Self::new(200, body.to_string()).header("content-type", "application/json")
    }

    /// 200, with raw server-sent events.
    pub fn sse(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, body).header("content-type", "text/event-stream")
    }

    /// 200, with one `data:` event, in a piece of its own, for each item.
    pub fn events(data: impl IntoIterator<Item = impl ToString>) -> Self {
        let event = |data: String| format!("data: {data}\n\n").into_bytes();
        let pieces = data.into_iter().map(|data| event(data.to_string())).collect();
        Self { pieces, ..Self::sse("") }
    }

    /// Not even a status line.
    pub fn silence() -> Self {
        Self { status: None, ..Self::new(0, "").then(Ending::Stall) }
    }

    /// Closes the socket without a word.
    pub fn hang_up() -> Self {
        Self::silence().then(Ending::Drop)
    }

    /// Sets the status.
    pub fn status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The whole body.
    pub fn body(&self) -> Vec<u8> {
        self.pieces.concat()
    }

    /// Keeps only the first `len` bytes of the body.
    pub fn truncated(self, len: usize) -> Self {
        Self { pieces: vec![self.body()[..len].to_vec()], ..self }
    }

    /// Sends the body in two pieces.
    pub fn split_at(self, offset: usize) -> Self {
        let body = self.body();
        Self { pieces: vec![body[..offset].to_vec(), body[offset..].to_vec()], ..self }
    }

    /// Sends the body in pieces of `size` bytes.
    pub fn in_pieces(self, size: usize) -> Self {
        Self { pieces: self.body().chunks(size).map(<[u8]>::to_vec).collect(), ..self }
    }

    /// Waits before each piece.
    pub fn paced(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// Sets what follows the body.
    pub fn then(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

type Handler = dyn Fn(&Received, usize) -> Answer + Send + Sync;

struct Shared {
    handler: Box<Handler>,
    is_recording: bool,
    requests: Mutex<Vec<Received>>,
    connections: AtomicUsize,
}

/// The server. It has its own thread, so blocking tests can use it too, and stops when dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// Gives `answers` in order, and the last one again after that.
    pub fn new(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers: Vec<Answer> = answers.into_iter().collect();
        Self::with(move |_, index| answers[index.min(answers.len() - 1)].clone())
    }

    /// Asks `handler`, which is given the request and how many came before it.
    pub fn with(handler: impl Fn(&Received, usize) -> Answer + Send + Sync + 'static) -> Self {
        Self::start(Box::new(handler), true)
    }

    /// Asks `handler`, and keeps no request, so that it can run for long.
    pub fn forgetful(handler: impl Fn(&Received) -> Answer + Send + Sync + 'static) -> Self {
        Self::start(Box::new(move |request, _| handler(request)), false)
    }

    fn start(handler: Box<Handler>, is_recording: bool) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free port");
        listener.set_nonblocking(true).expect("a socket");
        let address = listener.local_addr().expect("an address");
        let (requests, connections) = Default::default();
        let shared = Arc::new(Shared { handler, is_recording, requests, connections });
        let (stop, stopped) = oneshot::channel();
        let accepting = accept(listener, shared.clone());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.expect("a runtime");
            runtime.spawn(accepting);
            runtime.block_on(stopped).ok();
        });
        Self { address, shared, _stop: stop }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Received> {
        self.shared.requests.lock().expect("no handler panicked").clone()
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::SeqCst)
    }
}

async fn accept(listener: std::net::TcpListener, shared: Arc<Shared>) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        shared.connections.fetch_add(1, Ordering::SeqCst);
        tokio::spawn(serve(BufReader::new(socket), shared.clone()));
    }
}

async fn serve(mut socket: BufReader<TcpStream>, shared: Arc<Shared>) -> io::Result<()> {
    loop {
        let request = read(&mut socket).await?;
        let index = {
            let mut requests = shared.requests.lock().expect("no handler panicked");
            let index = requests.len();
            requests.extend(shared.is_recording.then(|| request.clone()));
            index
        };
        let answer = (shared.handler)(&request, index);
        write(socket.get_mut(), &answer).await?;
        match &answer.ending {
            Ending::Clean => {}
            Ending::Drop => return Ok(()),
            Ending::Stall => return socket.read_to_end(&mut Vec::new()).await.map(drop),
            Ending::Repeat(bytes) => loop {
                pause(answer.pause).await;
                socket.write_all(&chunk(bytes)).await?;
            },
        }
    }
}

async fn read(socket: &mut BufReader<TcpStream>) -> io::Result<Received> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if socket.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut words = head.split(' ').map(str::to_owned);
    let method = words.next().unwrap_or_default();
    let path = words.next().unwrap_or_default();
    let headers = head.lines().skip(1).filter_map(|line| line.split_once(':'));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()));
    let mut request = Received { method, path, headers: headers.collect(), body: String::new() };
    let length = request.header("content-length").and_then(|length| length.parse().ok());
    socket.take(length.unwrap_or(0)).read_to_string(&mut request.body).await?;
    Ok(request)
}

async fn write(socket: &mut TcpStream, answer: &Answer) -> io::Result<()> {
    let Some(status) = answer.status else { return Ok(()) };
    let mut head = format!("HTTP/1.1 {status} Scripted\r\ntransfer-encoding: chunked\r\n");
    head.extend(answer.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    let mut pending = (head + "\r\n").into_bytes();
    for piece in answer.pieces.iter().filter(|piece| !piece.is_empty()) {
        if !answer.pause.is_zero() {
            socket.write_all(&std::mem::take(&mut pending)).await?;
            pause(answer.pause).await;
        }
        pending.extend(chunk(piece));
    }
    if answer.ending == Ending::Clean {
        pending.extend(chunk(b""));
    }
    socket.write_all(&pending).await
}

async fn pause(pause: Duration) {
    if !pause.is_zero() {
        tokio::time::sleep(pause).await;
    }
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}
