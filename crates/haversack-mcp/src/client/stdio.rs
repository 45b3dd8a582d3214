//! A server that runs as a child process.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use haversack::{BoxFuture, Connection, Error, ErrorKind, Result};
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode};

use super::child::Child;
use super::failure::Reporter;
use super::link::{Client, runtime};
use super::secrets::Secrets;
use super::session::{Session, Wiring};
use super::settings::{Settings, setters};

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
            settings: Settings::default(),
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
    settings: Settings,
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

    setters!();

    async fn connect(self) -> Result<Client> {
        let secrets = Secrets::new(self.secrets());
        let reporter = Arc::new(Reporter::new(&self.program.to_string_lossy(), secrets.into()));
        let settings = self.settings.clone();
        let dialling = Arc::new((self, reporter.clone()));
        let dial = move |wiring| -> BoxFuture<'static, _> {
            let dialling = dialling.clone();
            Box::pin(async move { dialling.0.start(&dialling.1, &wiring).await })
        };
        Client::new(settings, runtime()?, reporter, Box::new(dial)).connected().await
    }

    /// Tries the older handshake first, since many servers exit or fall silent at any other first
    /// message. One that refuses it is started again, for the newer.
    async fn start(&self, reporter: &Reporter, wiring: &Wiring) -> Result<Session> {
        let open = |child: Child, lifecycle| {
            let lost = child.lost();
            Session::open(child, lost, lifecycle, wiring)
        };
        let refusal = match open(self.spawn()?, ClientLifecycleMode::Initialize).await {
            Err(refusal) if matches!(*refusal, ClientInitializeError::JsonRpcError(_)) => refusal,
            other => return other.map_err(|error| reporter.handshake(&error)),
        };
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let newer = open(self.spawn()?, ClientLifecycleMode::Discover { preferred_versions });
        newer.await.map_err(|_| reporter.handshake(&refusal))
    }

    fn spawn(&self) -> Result<Child> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.args).env_clear().envs(self.env.iter().cloned());
        if let Some(directory) = &self.current_dir {
            command.current_dir(directory);
        }
        Child::spawn(command, self.settings.limits).map_err(|error| {
            let name = self.program.to_string_lossy();
            Error::new(ErrorKind::Config, format!("cannot start the MCP server `{name}`: {error}"))
        })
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
