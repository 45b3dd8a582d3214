//! Messages as lines, on either end of standard input and output. rmcp's own reader parses whatever
//! fits its limit, and waits for the end of a line that does not.

use std::io;
use std::time::Duration;

use haversack::{CancelToken, Limits};
use rmcp::model::JsonRpcMessage;
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader, Empty};
use tokio::time::Instant;

use crate::refusal::{self, Envelope, Refusal};

/// A server whose line is over the limit, and has not ended after this, is given up.
const LINE_ENDS_WITHIN: Duration = Duration::from_secs(2);
const PIECE_BYTES: usize = 64 * 1024;

pub(crate) struct Lines<Role: ServiceRole, R, W: AsyncWrite> {
    input: BufReader<R>,
    output: AsyncRwTransport<Role, Empty, W>,
    /// `event_bytes` is the limit on a line.
    limits: Limits,
    /// What has been read of a line. It is kept here since `receive` is dropped all the time.
    line: Vec<u8>,
    /// Present while a line is being skipped, with the time by which it has to end.
    overlong: Option<(Envelope, Instant)>,
    /// Nothing more will be read.
    pub(crate) lost: CancelToken,
}

enum Line {
    Whole(Vec<u8>),
    Overlong(Envelope),
}

impl<Role, R, W> Lines<Role, R, W>
where
    Role: ServiceRole,
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    pub(crate) fn new(input: R, output: W, limits: Limits) -> Self {
        Self {
            input: BufReader::with_capacity(PIECE_BYTES, input),
            output: AsyncRwTransport::new(tokio::io::empty(), output),
            limits,
            line: Vec::new(),
            overlong: None,
            lost: CancelToken::new(),
        }
    }

    async fn next_line(&mut self) -> Option<Line> {
        let limit = self.limits.event_bytes;
        let deadline = match &self.overlong {
            Some((_, deadline)) => *deadline,
            None => {
                self.read_at_most(limit.saturating_add(1) - self.line.len()).await?;
                let line = std::mem::take(&mut self.line);
                if line.len() <= limit || line.ends_with(b"\n") {
                    return (!line.is_empty()).then_some(Line::Whole(line));
                }
                let deadline = Instant::now() + LINE_ENDS_WITHIN;
                self.overlong = Some((Envelope::of_start(&line), deadline));
                deadline
            }
        };
        let has_ended = tokio::select! {
            skipped = self.skip_line() => skipped.is_some(),
            () = tokio::time::sleep_until(deadline), if Role::IS_CLIENT => false,
        };
        if !has_ended {
            self.lost.cancel();
        }
        self.overlong.take().map(|(envelope, _)| Line::Overlong(envelope))
    }

    async fn skip_line(&mut self) -> Option<()> {
        while !self.line.ends_with(b"\n") {
            self.line.clear();
            self.read_at_most(PIECE_BYTES).await.filter(|read| *read > 0)?;
            // An endless line is always ready, and must not keep the timer from being seen.
            tokio::task::yield_now().await;
        }
        self.line.clear();
        Some(())
    }

    async fn read_at_most(&mut self, bytes: usize) -> Option<usize> {
        (&mut self.input).take(bytes as u64).read_until(b'\n', &mut self.line).await.ok()
    }

    /// Answers a request, and gives what stands in for an answer.
    fn refuse(&mut self, envelope: Envelope, why: Refusal) -> Option<RxJsonRpcMessage<Role>> {
        match (envelope.has_method, envelope.id) {
            (true, Some(id)) => {
                tokio::spawn(self.output.send(JsonRpcMessage::error(why.of_request(), Some(id))));
                None
            }
            (true, None) => None,
            // Some servers log to standard output, also in JSON.
            (false, None) if matches!(why, Refusal::Malformed) => None,
            (false, id) => Role::IS_CLIENT.then(|| JsonRpcMessage::error(why.of_answer(), id)),
        }
    }
}

impl<Role, R, W> Transport<Role> for Lines<Role, R, W>
where
    Role: ServiceRole,
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<Role>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<Role>> {
        while !self.lost.is_cancelled() {
            let (envelope, why) = match self.next_line().await? {
                Line::Overlong(envelope) => (envelope, Refusal::Bytes(self.limits.event_bytes)),
                Line::Whole(line) => {
                    let text = String::from_utf8_lossy(&line);
                    let json = text.trim_start_matches('\u{feff}');
                    let parsed = match str::from_utf8(&line) {
                        Ok(_) => refusal::parse(json, &self.limits),
                        Err(_) => Err(Refusal::Malformed),
                    };
                    match parsed {
                        Ok(message) => return Some(message),
                        Err(why) => (Envelope::of(json).unwrap_or_default(), why),
                    }
                }
            };
            if let Some(message) = self.refuse(envelope, why) {
                return Some(message);
            }
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}
