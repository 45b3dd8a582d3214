//! A server that runs as a child process.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use haversack::{BoxFuture, Connection, Error, ErrorKind, Limits, Result};
use rmcp::ServiceExt;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::TokioChildProcess;

use super::link::{Client, DEFAULT_TIMEOUT, Service, check_runtime, introduction};
use super::secrets::Secrets;

/// What a program needs in order to run. The rest, with the providers' keys, is not its business.
#[cfg(not(windows))]
const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER";
#[cfg(windows)]
const INHERITED: &str = "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT \
    PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

impl Client {
    /// Starts `program`, without a shell, and speaks to it over its standard input and output. Its
    /// standard error is yours.
    ///
    /// Of your environment it gets only what programs need in order to run, such as `PATH` and
    /// `HOME`; see [`StdioConnector::env`].
    pub fn stdio(program: impl Into<OsString>) -> StdioConnector {
        let inherit = |name: &str| Some((name.into(), std::env::var_os(name)?));
        StdioConnector {
            program: program.into(),
            args: Vec::new(),
            env: INHERITED.split(' ').filter_map(inherit).collect(),
            current_dir: None,
            startup_timeout: DEFAULT_TIMEOUT,
            limits: Limits::default(),
        }
    }
}

/// How to start a server. Await it for the [`Client`].
#[derive(Clone)]
#[must_use = "the server is started when this is awaited"]
pub struct StdioConnector {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    current_dir: Option<PathBuf>,
    startup_timeout: Duration,
    limits: Limits,
}

impl StdioConnector {
    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the working directory.
    pub fn current_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { current_dir: Some(directory.into()), ..self }
    }

    /// How long the server may take to start, and to list its tools. Default: a minute. Calls have
    /// [`Listing::call_timeout`](crate::Listing::call_timeout).
    pub fn startup_timeout(self, timeout: Duration) -> Self {
        Self { startup_timeout: timeout, ..self }
    }

    /// Refuses a message from the server that is over [`Limits::event_bytes`]. The limits on
    /// arguments and results stay those of the model in use.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    async fn connect(self) -> Result<Client> {
        check_runtime()?;
        let name = self.program.to_string_lossy();
        let child = self.spawn().map_err(|error| {
            Error::new(ErrorKind::Config, format!("cannot start the MCP server `{name}`: {error}"))
        })?;
        Client::open(
            &name,
            Secrets::new(self.secrets()).into(),
            self.startup_timeout,
            self.handshake(child),
        )
        .await
    }

    /// Tries the older handshake first, since many servers exit or fall silent at any other first
    /// message. One that refuses it is started again, for the newer.
    async fn handshake(
        &self,
        child: TokioChildProcess,
    ) -> Result<Service, Box<ClientInitializeError>> {
        let refusal = match introduction().serve(child).await {
            Err(refusal @ ClientInitializeError::JsonRpcError(_)) => Box::new(refusal),
            other => return Ok(other?),
        };
        let Ok(child) = self.spawn() else { return Err(refusal) };
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let lifecycle = ClientLifecycleMode::Discover { preferred_versions };
        introduction().serve_with_lifecycle(child, lifecycle).await.map_err(|_| refusal)
    }

    fn spawn(&self) -> std::io::Result<TokioChildProcess> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.args).env_clear().envs(self.env.iter().cloned());
        // A runtime that shuts down leaves no time for rmcp's gentler way.
        command.kill_on_drop(true);
        if let Some(directory) = &self.current_dir {
            command.current_dir(directory);
        }
        let builder = TokioChildProcess::builder(command);
        Ok(builder.max_line_length(self.limits.event_bytes.max(1)).spawn()?.0)
    }

    /// Variables are told apart from secrets by their names, as headers are.
    fn secrets(&self) -> Connection {
        self.env.iter().fold(Connection::new(), |secrets, (name, value)| {
            secrets.header(name.to_string_lossy(), value.to_string_lossy())
        })
    }
}

impl IntoFuture for StdioConnector {
    type Output = Result<Client>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.connect())
    }
}

// Arguments and variables may hold keys.
impl fmt::Debug for StdioConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StdioConnector").field("program", &self.program).finish_non_exhaustive()
    }
}
