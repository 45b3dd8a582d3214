//! Serves a folder on loopback as the hub serves a repository: the hub names the commit and the
//! checksum, and redirects to a second server for the bytes.

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// What goes wrong with one download of the weights.
#[derive(Clone, Copy)]
pub(crate) enum Fault {
    CloseAfter(usize),
    StallAfter(usize),
    IgnoreRange,
    FlipByte,
    Status(u16),
}

#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) at_hub: bool,
    pub(crate) file: String,
    pub(crate) from: usize,
    pub(crate) authorization: Option<String>,
}

#[derive(Clone)]
pub(crate) struct FakeHub {
    pub(crate) url: String,
    storage_url: String,
    folder: PathBuf,
    faults: Arc<Mutex<VecDeque<Fault>>>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl FakeHub {
    pub(crate) fn start(folder: &Path, faults: &[Fault]) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, storage_url] =
            listeners.each_ref().map(|it| format!("http://{}", it.local_addr().unwrap()));
        let faults = Arc::new(Mutex::new(faults.iter().copied().collect()));
        let hub = Self { url, storage_url, folder: folder.into(), faults, seen: Arc::default() };
        for (listener, at_hub) in listeners.into_iter().zip([true, false]) {
            let hub = hub.clone();
            std::thread::spawn(move || {
                for socket in listener.incoming().flatten() {
                    let hub = hub.clone();
                    std::thread::spawn(move || hub.serve(socket, at_hub));
                }
            });
        }
        hub
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    /// The offset from which each download of the weights was asked for.
    pub(crate) fn weight_offsets(&self) -> Vec<usize> {
        let downloads = self.seen().into_iter().filter(|seen| !seen.at_hub);
        downloads.filter(|seen| seen.file == "model.safetensors").map(|seen| seen.from).collect()
    }

    fn serve(&self, mut socket: TcpStream, at_hub: bool) -> std::io::Result<()> {
        let lines = BufReader::new(&socket).lines().map_while(Result::ok);
        let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| lines.iter().find_map(|line| line.strip_prefix(name));
        let Some(path) = lines.first().and_then(|line| line.split(' ').nth(1)) else {
            return Ok(());
        };
        let file = path.splitn(6, '/').last().unwrap().to_owned();
        let mut from =
            header("range: bytes=").map_or(0, |r| r.trim_end_matches('-').parse().unwrap());
        let is_get = lines[0].starts_with("GET");
        if at_hub || is_get {
            let authorization = header("authorization: ").map(String::from);
            self.seen.lock().unwrap().push(Seen {
                at_hub,
                file: file.clone(),
                from,
                authorization,
            });
        }
        let mut head = |status: u16, length: usize, headers: String| {
            let fixed = format!("connection: close\r\ncontent-length: {length}\r\n");
            write!(socket, "HTTP/1.1 {status} X\r\n{fixed}{headers}\r\n")
        };

        let Ok(mut bytes) = std::fs::read(self.folder.join(&file)) else {
            return head(404, 0, String::new());
        };
        if at_hub {
            let etag = etag(&file, &bytes);
            let storage = &self.storage_url;
            let names = format!("x-repo-commit: {COMMIT}\r\nx-linked-etag: \"{etag}\"\r\n");
            return head(302, 0, format!("{names}location: {storage}{path}\r\n"));
        }
        let is_weights = is_get && file == "model.safetensors";
        let fault = is_weights.then(|| self.faults.lock().unwrap().pop_front()).flatten();
        let total = bytes.len();
        let mut end = bytes.len();
        match fault {
            Some(Fault::Status(status)) => return head(status, 0, String::new()),
            Some(Fault::CloseAfter(length) | Fault::StallAfter(length)) => end = from + length,
            Some(Fault::IgnoreRange) => from = 0,
            Some(Fault::FlipByte) => bytes[total - 1] ^= 1,
            None => {}
        }
        match from {
            0 => head(200, total, "etag: \"not-a-checksum\"\r\n".into())?,
            _ if from >= total => return head(416, 0, String::new()),
            _ => head(
                206,
                total - from,
                format!("content-range: bytes {from}-{}/{total}\r\n", total - 1),
            )?,
        }
        if is_get {
            socket.write_all(&bytes[from..end])?;
        }
        if let Some(Fault::StallAfter(_)) = fault {
            socket.read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }
}

fn etag(file: &str, bytes: &[u8]) -> String {
    let sum = if file.ends_with(".json") || file.ends_with(".jinja") {
        digest(
            &SHA1_FOR_LEGACY_USE_ONLY,
            &[format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat(),
        )
    } else {
        digest(&SHA256, bytes)
    };
    hex::encode(sum)
}
