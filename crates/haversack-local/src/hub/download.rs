//! The hub's HTTP: asks about a file, and fetches the part of it that is missing.

use super::progress::Stage;
use super::{Hub, files};
use crate::error::{cancelled, disk, not_found, setup};
use crate::worker::Wanted;
use haversack_wire::{Error, ErrorKind, Result, client_builder, is_distrust};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, LOCATION, RANGE};
use reqwest::{Client, Method, Response, StatusCode, Url};
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

const MAX_REDIRECTS: usize = 10;
/// Tries in a row that may fail without adding a byte.
const MAX_FRUITLESS_TRIES: u32 = 3;

/// What the hub says of a file.
#[derive(Default)]
pub(super) struct Description {
    pub(super) commit: Option<String>,
    pub(super) etag: Option<String>,
}

/// Blocks, on a runtime of its own: a model belongs to none of its callers' runtimes.
pub(super) struct Downloader<'a> {
    hub: &'a Hub,
    wanted: Wanted<'a>,
    endpoint: Url,
    client: Client,
    runtime: Runtime,
}

impl<'a> Downloader<'a> {
    pub(super) fn new(hub: &'a Hub, wanted: Wanted<'a>) -> Result<Self> {
        let endpoint = Url::parse(&format!("{}/", hub.endpoint.trim().trim_end_matches('/')));
        let endpoint = endpoint.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint = endpoint.ok_or_else(|| setup("HF_ENDPOINT must be an http or https URL"))?;
        let client = client_builder()?
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(Duration::from_secs(300))
            .build()
            .map_err(unreachable)?;
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime =
            runtime.map_err(|error| setup(format!("cannot start a download: {error}")))?;
        Ok(Self { hub, wanted, endpoint, client, runtime })
    }

    /// `None` if there is no such file.
    pub(super) fn describe(&self, path: &str) -> Result<Option<Description>> {
        self.retry(
            || 0,
            async || {
                let (response, description) = self.send(Method::HEAD, path, 0).await?;
                if response.status() == StatusCode::NOT_FOUND {
                    return Ok(None);
                }
                check_status(response.status(), path).map(|()| Some(description))
            },
        )
    }

    /// Adds to `draft` whatever it lacks of the file.
    pub(super) fn complete(&self, path: &str, draft: &Path, subject: &str) -> Result<()> {
        let length = || fs::metadata(draft).map_or(0, |draft| draft.len());
        self.retry(length, async || self.append(path, draft, length(), subject).await)
    }

    fn retry<T>(&self, done: impl Fn() -> u64, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
        let mut fruitless = 0;
        let mut best = done();
        loop {
            let error = match self.runtime.block_on(self.while_wanted(attempt())) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            fruitless = if done() > best { 0 } else { fruitless + 1 };
            best = best.max(done());
            if !error.is_retryable() || fruitless == MAX_FRUITLESS_TRIES {
                // It has had its retries; the caller's would only multiply them.
                return Err(error.with_retryable(false));
            }
            std::thread::sleep(Duration::from_millis(250) * fruitless);
        }
    }

    async fn while_wanted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let abandoned = async {
            while (self.wanted)() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            result = work => result,
            () = abandoned => Err(cancelled()),
        }
    }

    async fn append(&self, path: &str, draft: &Path, mut done: u64, subject: &str) -> Result<()> {
        let (mut response, _) = self.send(Method::GET, path, done).await?;
        // There is nothing past what is here. The checksum will tell whether that is the file.
        if done > 0 && response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            return Ok(());
        }
        check_status(response.status(), path)?;
        let mut file = files::open_to_append(draft)?;
        let range = header(&response, CONTENT_RANGE.as_str()).unwrap_or_default();
        if !range.starts_with(&format!("bytes {done}-")) {
            fs::write(draft, []).map_err(|error| disk(draft, &error))?;
            done = 0;
        }
        let total = response.content_length().map(|rest| rest.saturating_add(done));
        self.hub.report(Stage::Downloading, subject, done, total);
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            file.write_all(&chunk).map_err(|error| disk(draft, &error))?;
            done += chunk.len() as u64;
            self.hub.report(Stage::Downloading, subject, done, total);
        }
        Ok(())
    }

    /// Follows redirects by hand, since it is the first reply that names the commit and checksum.
    async fn send(&self, method: Method, path: &str, from: u64) -> Result<(Response, Description)> {
        let astray = || setup(format!("the hub's redirects for {path} lead nowhere"));
        let mut url = self.endpoint.join(path).map_err(|_| astray())?;
        let mut known = Description::default();
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.client.request(method.clone(), url.clone());
            request = request.header(ACCEPT_ENCODING, "identity");
            if from > 0 {
                request = request.header(RANGE, format!("bytes={from}-"));
            }
            if let Some(token) = &self.hub.token
                && url.origin() == self.endpoint.origin()
            {
                request = request.bearer_auth(token);
            }
            let response = request.send().await.map_err(unreachable)?;
            known.commit = known.commit.or_else(|| header(&response, "x-repo-commit"));
            known.etag = known.etag.or_else(|| header(&response, "x-linked-etag"));
            if !response.status().is_redirection() {
                known.etag = known.etag.or_else(|| header(&response, "etag"));
                return Ok((response, known));
            }
            let location = header(&response, LOCATION.as_str()).ok_or_else(astray)?;
            url = url.join(&location).map_err(|_| astray())?;
        }
        Err(astray())
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

fn check_status(status: StatusCode, path: &str) -> Result<()> {
    let (kind, advice) = match status.as_u16() {
        200..=299 => return Ok(()),
        404 => return Err(not_found(format!("the hub has no {path}; check HF_ENDPOINT"))),
        401 | 403 => (ErrorKind::Auth, "check the name, and set HF_TOKEN if the model is gated"),
        429 => (ErrorKind::RateLimit, "try again later"),
        500.. => (ErrorKind::Server, "try again later"),
        _ => (ErrorKind::BadRequest, "check HF_ENDPOINT"),
    };
    Err(Error::new(kind, format!("the hub answered {status} for {path}; {advice}")))
}

fn unreachable(error: reqwest::Error) -> Error {
    // A redirect's URL holds a signature.
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    let kind = if error.is_timeout() { ErrorKind::Timeout } else { ErrorKind::Connection };
    let advice = match is_distrust(&error) {
        true => "install the system's root certificates and any of your own",
        false => "check the network and HF_ENDPOINT; the next try goes on where this one stopped",
    };
    Error::new(kind, format!("cannot download the model: {cause}; {advice}"))
}
