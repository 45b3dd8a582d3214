//! A link to Postgres that fails in the ways that networks and processes do.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use sqlx::postgres::PgConnectOptions;
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};

/// What happens to a `COMMIT`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mishap {
    /// It is carried out, and the connection closes in place of the answer.
    AnswerLost,
    /// It is carried out, and the connection falls silent.
    AnswerWithheld,
    /// The connection closes before it.
    Lost,
    /// The connection falls silent before it, as when the process is frozen.
    Withheld,
}

#[derive(Default)]
pub(crate) struct Relay {
    is_down: AtomicBool,
    /// Ends the open connections, and says whether silently.
    breaks: watch::Sender<bool>,
    next_commits: Mutex<VecDeque<Mishap>>,
    /// For the last one that was due.
    pub(crate) mishap_happened: Notify,
}

impl Relay {
    /// The relay, and the URL that reaches `url` through it.
    pub(crate) async fn start(url: &str) -> (Arc<Self>, String) {
        let options: PgConnectOptions = url.parse().unwrap();
        let server = format!("{}:{}", options.get_host(), options.get_port());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let url = format!("{}&sslmode=disable", url.replacen(&server, &address, 1));
        assert!(url.contains(&address), "HAVERSACK_TEST_POSTGRES must name its port");
        let relay = Arc::new(Self::default());
        let serving = relay.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serving.clone().serve(client, server.clone()));
            }
        });
        (relay, url)
    }

    /// While it is down, all connections are closed.
    pub(crate) fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
        if is_down {
            self.breaks.send_replace(false);
        }
    }

    /// The open connections never pass anything again, and new ones work, as after a failover.
    pub(crate) fn fail_over(&self) {
        self.breaks.send_replace(true);
    }

    /// Adds to those that are due.
    pub(crate) fn spoil_next_commit(&self, mishap: Mishap) {
        self.next_commits.lock().unwrap().push_back(mishap);
    }

    async fn serve(self: Arc<Self>, mut client: TcpStream, server: String) -> std::io::Result<()> {
        let mut breaks = self.breaks.subscribe();
        if self.is_down.load(SeqCst) {
            return Ok(());
        }
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let stays_open = tokio::select! {
            biased;
            _ = breaks.changed() => *breaks.borrow(),
            ended = self.pass_on(&mut client, &mut server) => ended?,
        };
        if stays_open {
            std::future::pending::<()>().await;
        }
        Ok(())
    }

    /// Ends with whether both sides are to be left waiting.
    async fn pass_on(
        &self,
        client: &mut TcpStream,
        server: &mut TcpStream,
    ) -> std::io::Result<bool> {
        let mut asked = vec![0; 1 << 16];
        let mut answered = vec![0; 1 << 16];
        loop {
            let length = tokio::select! {
                length = client.read(&mut asked) => length?,
                length = server.read(&mut answered) => match length? {
                    0 => return Ok(false),
                    length => {
                        client.write_all(&answered[..length]).await?;
                        continue;
                    }
                },
            };
            let asked = &asked[..length];
            let mut mishap = None;
            if asked.ends_with(b"COMMIT\0") {
                mishap = self.next_commits.lock().unwrap().pop_front();
            }
            match mishap {
                None if length == 0 => return Ok(false),
                None => server.write_all(asked).await?,
                Some(mishap) => {
                    if matches!(mishap, Mishap::AnswerLost | Mishap::AnswerWithheld) {
                        server.write_all(asked).await?;
                        server.read_u8().await?;
                    }
                    if self.next_commits.lock().unwrap().is_empty() {
                        self.mishap_happened.notify_one();
                    }
                    return Ok(matches!(mishap, Mishap::AnswerWithheld | Mishap::Withheld));
                }
            }
        }
    }
}
