//! A chat service whose tenants each have a model, a key, a monthly budget and a manager.
//!
//! `cargo run --example tenant_chat -- [PORT] [DATABASE FILE]`
//!
//! ```sh
//! ask() { curl "127.0.0.1:3000/$2" -H "authorization: $1" "${@:3}"; }
//! ask north-ann chat --json '{"id": "c1", "messages":
//!     [{"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Refund order 7."}]}]}'
//! ask north-boss approvals
//! ask north-boss spent
//! ```

mod routes;
mod service;

use std::sync::Arc;
use std::time::Duration;

use haversack::{Model, Price, Sessions, Usd};
use haversack_sql::SqlStore;
use haversack_web::Chat;
use service::{Service, clerk};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // What tenants pay for the use of ours, whatever it costs us.
    let our_model = Model::from_env()?.price(Price::per_million(Usd::dollars(3), Usd::dollars(15)));
    let mut arguments = std::env::args().skip(1);
    let port: u16 = arguments.next().map_or(Ok(3000), |port| port.parse())?;
    let file = arguments.next().unwrap_or_else(|| "tenant_chat.db".into());

    let options = SqliteConnectOptions::new().filename(&file).create_if_missing(true);
    let is_new = !options.get_filename().exists();
    let pool = SqlitePool::connect_with(options.journal_mode(SqliteJournalMode::Wal)).await?;
    if is_new {
        sqlx::raw_sql(include_str!("sample.sql")).execute(&pool).await?;
    }
    let lease = Duration::from_secs(5);
    let sessions = Sessions::new(SqlStore::new(pool.clone()).await?).with_lease(lease);
    let chat = Chat::new(clerk()).on_error(|session, error| eprintln!("{session}: {error}"));
    let service = Arc::new(Service { pool, sessions, chat, our_model });

    let sweeper = service.clone();
    tokio::spawn(async move {
        loop {
            if let Err(error) = sweeper.finish_interrupted().await {
                eprintln!("{error:#}");
            }
            tokio::time::sleep(lease).await;
        }
    });

    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("Serving http://{} from {file}", listener.local_addr()?);
    println!("The sign-in is a demo: its tokens are in sample.sql.");
    Ok(axum::serve(listener, routes::router(service)).await?)
}
