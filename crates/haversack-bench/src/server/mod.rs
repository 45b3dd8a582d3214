//! A loopback server that plays the model of one job.

mod anthropic;
mod chat;
mod gemini;
mod protocol;
mod responses;
mod script;

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use workload::{Job, Workload, text};

pub use protocol::Protocol;

/// Small, since each of up to ten thousand connections has a thread.
const STACK_BYTES: usize = 128 * 1024;

pub struct Server {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    /// Whole HTTP responses, by the number of tool results in the request.
    replies: Vec<Vec<u8>>,
    /// Holds each reply back until all the conversations wait for one.
    gate: Barrier,
    requests: AtomicUsize,
    bytes: AtomicUsize,
    is_closed: AtomicBool,
}

impl Server {
    pub fn start(job: Job, protocol: Protocol) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        rustix::net::listen(&listener, i32::MAX)?;
        let conversations = if job.workload == Workload::InFlight { job.size } else { 1 };
        let state = Arc::new(State {
            replies: script::replies(job, protocol),
            gate: Barrier::new(conversations),
            requests: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
        });
        let server = Self { address: listener.local_addr()?, state: state.clone() };
        thread::spawn(move || report(accept(&listener, &state)));
        Ok(server)
    }

    /// Points every provider of `command` at this server, and keeps real keys and proxies from it.
    pub fn direct(&self, command: &mut Command) {
        let url = format!("http://{}/v1", self.address);
        for name in ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"] {
            command.env(name, &url);
        }
        for name in ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"] {
            command.env(name, "not-a-key");
        }
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
    }

    /// The bytes of the bodies that went either way, in an average conversation.
    pub fn bytes_per_conversation(&self) -> f64 {
        let State { bytes, requests, replies, .. } = &*self.state;
        let conversations = requests.load(Ordering::Relaxed) / replies.len();
        bytes.load(Ordering::Relaxed) as f64 / conversations as f64
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.is_closed.store(true, Ordering::Relaxed);
        // Wakes the listener.
        TcpStream::connect(self.address).ok();
    }
}

fn report(outcome: Result<()>) {
    if let Err(error) = outcome {
        eprintln!("the server: {error:#}");
    }
}

fn accept(listener: &TcpListener, state: &Arc<State>) -> Result<()> {
    loop {
        let socket = listener.accept()?.0;
        let state = state.clone();
        if state.is_closed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let serving = move || report(serve(socket, &state));
        thread::Builder::new().stack_size(STACK_BYTES).spawn(serving)?;
    }
}

fn serve(mut socket: TcpStream, state: &State) -> Result<()> {
    socket.set_nodelay(true)?;
    let mut body = Vec::new();
    let mark = memmem::Finder::new(text::RESULT_MARK);
    while read_request(&mut socket, &mut body)? {
        // So a client gets the answer only if its last request holds every result.
        let reply = state.replies.get(mark.find_iter(&body).count()).context("too many results")?;
        state.requests.fetch_add(1, Ordering::Relaxed);
        state.bytes.fetch_add(body.len() + reply.len(), Ordering::Relaxed);
        state.gate.wait();
        socket.write_all(reply)?;
    }
    Ok(())
}

/// Puts the next request's body into `body`, unless the client has left.
fn read_request(socket: &mut TcpStream, body: &mut Vec<u8>) -> Result<bool> {
    let mut start = [0; 16 * 1024];
    let mut read = 0;
    loop {
        match socket.read(&mut start[read..]) {
            Ok(0) => return Ok(false),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(false),
            more => read += more?,
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(head) = request.parse(&start[..read])? else { continue };
        let length = request.headers.iter().find(|h| h.name.eq_ignore_ascii_case("content-length"));
        let length = str::from_utf8(length.context("a request has no length")?.value)?.parse()?;
        ensure!(read - head <= length, "a request is longer than it says");
        body.resize(length, 0);
        let (arrived, rest) = body.split_at_mut(read - head);
        arrived.copy_from_slice(&start[head..read]);
        socket.read_exact(rest)?;
        return Ok(true);
    }
}
