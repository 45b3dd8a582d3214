//! Temporal's development server, on loopback.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use temporalio_client::{Client, ClientOptions, ConnectionOptions, Url};
use tokio::process::{Child, Command};

pub(crate) struct Server {
    port: u16,
    /// Without one, it forgets all when it is killed.
    file: Option<PathBuf>,
    process: Child,
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Server {
    pub(crate) async fn start(file: Option<PathBuf>) -> Self {
        Self::start_on(free_port(), file).await
    }

    async fn start_on(port: u16, file: Option<PathBuf>) -> Self {
        let program = std::env::var("HAVERSACK_TEST_TEMPORAL")
            .expect("set HAVERSACK_TEST_TEMPORAL to the path of the `temporal` program");
        let process = Command::new(program)
            .args([
                "server",
                "start-dev",
                "--headless",
                "--ip",
                "127.0.0.1",
                "--log-level",
                "never",
            ])
            .arg(format!("--port={port}"))
            .args(file.iter().map(|file| format!("--db-filename={}", file.display())))
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1")
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("the server starts");
        let mut server = Self { port, file, process };
        loop {
            assert!(server.process.try_wait().unwrap().is_none(), "the server has exited");
            if let Some(client) = server.client().await
                && client.count_workflows("", Default::default()).await.is_ok()
            {
                return server;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) async fn client(&self) -> Option<Client> {
        let url = Url::parse(&format!("http://{}", self.address())).unwrap();
        let connection = ConnectionOptions::new(url).build();
        Client::connect(connection, ClientOptions::new("default").build()).await.ok()
    }

    pub(crate) async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    pub(crate) async fn restart(&mut self) {
        *self = Self::start_on(self.port, self.file.clone()).await;
    }
}
