//! A server's process, and how it is ended.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use haversack::{CancelToken, Limits};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::child_process::process_wrap::tokio::{self as wrap, ChildWrapper};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::lines::Lines;

const ENDS_WITHIN: Duration = Duration::from_secs(3);
#[cfg(unix)]
const SIGTERM: i32 = 15;

pub(super) struct Child {
    /// With all that it has started, since `npx` and `uvx` only start the real server.
    group: Box<dyn ChildWrapper>,
    has_ended: bool,
    lines: Lines<RoleClient, ChildStdout, ChildStdin>,
}

impl Child {
    pub(super) fn spawn(mut command: Command, limits: Limits) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut command = wrap::CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(wrap::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(wrap::JobObject);
        let mut group = command.spawn()?;
        let pipes = group.stdout().take().zip(group.stdin().take());
        let (output, input) = pipes.expect("both are piped");
        Ok(Self { group, has_ended: false, lines: Lines::new(output, input, limits) })
    }

    pub(super) fn lost(&self) -> CancelToken {
        self.lines.lost.clone()
    }
}

impl Transport<RoleClient> for Child {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.lines.send(message)
    }

    fn receive(&mut self) -> impl Future<Output = Option<ServerJsonRpcMessage>> + Send {
        self.lines.receive()
    }

    /// As the protocol says: its input is closed, then it is asked to end, then it is killed.
    async fn close(&mut self) -> io::Result<()> {
        let gently = async {
            let _ = self.lines.close().await;
            self.group.wait().await
        };
        let _ = timeout(ENDS_WITHIN, gently).await;
        #[cfg(unix)]
        if self.group.signal(SIGTERM).is_ok() {
            let has_gone = async {
                let _ = self.group.wait().await;
                while self.group.signal(0).is_ok() {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            };
            let _ = timeout(ENDS_WITHIN, has_gone).await;
        }
        // This fails if none is left.
        let _ = self.group.start_kill();
        self.has_ended = true;
        self.group.wait().await.map(drop)
    }
}

/// A handshake that fails, or a runtime that shuts down, leaves no time for the gentler way.
impl Drop for Child {
    fn drop(&mut self) {
        if !self.has_ended {
            let _ = self.group.start_kill();
        }
    }
}
