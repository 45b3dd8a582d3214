//! A support desk for several tenants, as a web service on SQLite.
//!
//! `cargo run --example support_desk -- [PORT] [DATABASE FILE]`

mod agents;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use agents::{Ticket, triage};
use haversack::{Model, Sessions};
use haversack_sql::SqlStore;
use haversack_web::Chat;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let model = Model::from_env()?.idle_timeout(Duration::from_secs(90));
    let mut arguments = std::env::args().skip(1);
    let port: u16 = arguments.next().map_or(Ok(3000), |port| port.parse())?;
    let file = arguments.next().unwrap_or_else(|| "support_desk.db".into());

    let options = SqliteConnectOptions::new().filename(&file).create_if_missing(true);
    let pool = SqlitePool::connect_with(options.journal_mode(SqliteJournalMode::Wal)).await?;
    sqlx::raw_sql(include_str!("sample.sql")).execute(&pool).await?;
    let tickets = Ticket::prepare(pool.clone()).await?;
    tickets.index().await?;
    // A server that dies holds the sessions that it was writing for this long.
    let lease = Duration::from_secs(10);
    let sessions = Sessions::new(SqlStore::new(pool.clone()).await?).with_lease(lease);
    let triage = triage().model(&model);
    let chat = Chat::new(triage)
        .browser_approves(["refund"])
        .on_error(|session, error| eprintln!("{session}: {error}"));

    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("Serving http://{} with {model}, from {file}", listener.local_addr()?);
    println!("The sign-in is a demo: anyone can choose any tenant.");
    let app = routes::App { pool, sessions, tickets, chat };
    Ok(axum::serve(listener, routes::router(Arc::new(app))).await?)
}
