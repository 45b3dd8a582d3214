//! A link to Postgres that a test can cut or silence.

use std::pin::pin;

use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// The state of the link.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// Everything passes.
    Up,
    /// Connections are closed.
    Cut,
    /// Connections stay open, and nothing passes until the link is up again.
    Silent,
}

/// The link's switch, and a pool that reaches `url` over it.
pub async fn relay(url: &str) -> (watch::Sender<Link>, PgPool) {
    let options: PgConnectOptions = url.parse().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = (options.get_host().to_owned(), options.get_port());
    let options = options.host("127.0.0.1").port(listener.local_addr().unwrap().port());
    let (switch, link) = watch::channel(Link::Up);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client, server.clone(), link.clone()));
        }
    });
    (switch, PgPoolOptions::new().connect_lazy_with(options))
}

async fn serve(mut client: TcpStream, server: (String, u16), mut link: watch::Receiver<Link>) {
    let mut pass_on = pin!(async {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    });
    loop {
        let state = *link.borrow_and_update();
        if state == Link::Cut {
            return;
        }
        tokio::select! {
            biased;
            changed = link.changed() => if changed.is_err() { return },
            _ = &mut pass_on, if state == Link::Up => return,
        }
    }
}
