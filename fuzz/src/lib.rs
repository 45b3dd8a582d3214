//! What the targets share: changing and cutting their input, and sending a request without a socket.

mod mutate;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::task::{Context, Poll};

use bytes::Bytes;
use haversack_wire::{
    BoxError, Chunk, Connection, HttpClient, Providers, Reply, Request, Result, Retry, send,
};
use http_body::Frame;
use tokio::runtime::{Builder, Runtime};

pub use mutate::mutate;

/// A provider's prefix and one of its models: the four protocols, then the vendors with quirks.
pub const MODELS: [(&str, &str); 8] = [
    ("openai", "gpt-5:completions"),
    ("openai", "gpt-5:responses"),
    ("anthropic", "claude-sonnet-4-5"),
    ("google", "gemini-3-pro"),
    ("openrouter", "google/gemini-3-pro"),
    ("mistral", "magistral"),
    ("deepseek", "deepseek-reasoner"),
    ("ollama", "qwen3"),
];

/// The first line of an input, which holds its settings, and the rest.
pub fn first_line(input: &[u8]) -> (&[u8], &[u8]) {
    let end = input.iter().position(|&byte| byte == b'\n');
    end.map_or((&[], input), |end| (&input[..end], &input[end + 1..]))
}

/// `items` in pieces whose lengths go round `sizes`, in which the digit `0` stands for one item.
pub fn pieces<'a, T>(mut items: &'a [T], sizes: &[u8]) -> Vec<&'a [T]> {
    let mut sizes = sizes.iter().cycle().map(|size| usize::from(size.wrapping_sub(b'0')) + 1);
    let mut pieces = Vec::new();
    while !items.is_empty() {
        pieces.extend(items.split_off(..sizes.next().unwrap_or(1).min(items.len())));
    }
    pieces
}

/// All that could be seen of one request.
pub struct Exchange {
    /// The body, unless the request was refused before it was sent.
    pub sent: Option<Bytes>,
    pub chunks: Vec<Chunk>,
    pub reply: Result<Reply>,
}

/// Sends `request` to the provider `prefix`, whose server answers with `head` and `body`.
pub fn exchange(
    prefix: &str,
    request: &Request,
    head: http::response::Builder,
    body: &[&[u8]],
) -> Exchange {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    let body = Pieces(body.iter().copied().map(Bytes::copy_from_slice).collect());
    let (keep_body, sent) = mpsc::channel();
    let server = Server { response: Mutex::new(Some(head.body(body).unwrap())), keep_body };
    let mut request = request.clone();
    request.connection = Connection::new().api_key("key").http_client(server);
    let (keep_chunk, chunks) = mpsc::channel();
    let sink = Arc::new(move |chunk| keep_chunk.send(chunk).unwrap());
    let provider = Providers::new().get(prefix).unwrap();
    let reply = RUNTIME.block_on(send(&*provider, &request, &Retry::none(), Some(sink)));
    Exchange { sent: sent.try_recv().ok(), chunks: chunks.try_iter().collect(), reply }
}

/// The body that `request` has for the provider `prefix`.
pub fn encoded(prefix: &str, request: &Request) -> Result<Bytes> {
    let Exchange { sent, reply, .. } = exchange(prefix, request, http::Response::builder(), &[]);
    sent.ok_or_else(|| reply.unwrap_err())
}

/// Answers one request.
struct Server {
    response: Mutex<Option<http::Response<Pieces>>>,
    keep_body: mpsc::Sender<Bytes>,
}

impl HttpClient for Server {
    type Body = Pieces;

    async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Pieces>, BoxError> {
        self.keep_body.send(request.into_body())?;
        Ok(self.response.lock().unwrap().take().ok_or("there is no second response")?)
    }
}

struct Pieces(VecDeque<Bytes>);

impl http_body::Body for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|piece| Ok(Frame::data(piece))))
    }
}
