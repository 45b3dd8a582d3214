//! Serves a toolkit over MCP. Who is asking comes from the context, and never from the arguments.
//!
//! ```sh
//! cargo run --example mcp_server          # on standard input and output, as the member `m1`
//! cargo run --example mcp_server -- 8080  # on http://127.0.0.1:8080/mcp
//! ```
//!
//! Over HTTP the header `x-member: m1` signs you in. That is a demo: check a real credential.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::post;
use haversack::{Context, tool, tools};
use haversack_mcp::Server;
use tokio::net::TcpListener;

const LOANS: [(&str, &str); 3] = [("m1", "Dune"), ("m1", "Emma"), ("m2", "Ulysses")];

struct Member(String);

/// List the books that the user has on loan.
#[tool]
fn my_loans(ctx: Context<Member>) -> Vec<&'static str> {
    LOANS.iter().filter(|(member, _)| *member == ctx.deps.0).map(|(_, title)| *title).collect()
}

/// Say whether anyone has a book on loan.
#[tool]
fn is_on_loan(title: &str) -> bool {
    LOANS.iter().any(|(_, lent)| lent.eq_ignore_ascii_case(title))
}

async fn mcp(
    State(server): State<Server<Member>>,
    request: Request,
) -> Result<impl IntoResponse, StatusCode> {
    let member = request.headers().get("x-member").and_then(|value| value.to_str().ok());
    let ctx = Context::new(Member(member.ok_or(StatusCode::UNAUTHORIZED)?.to_owned()));
    Ok(server.respond(&ctx, request).await)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server = Server::new("library", "1.0.0", tools![my_loans, is_on_loan])?;
    let Some(port) = std::env::args().nth(1) else {
        return Ok(server.serve_stdio(|| Context::new(Member("m1".into()))).await?);
    };
    let listener = TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
    eprintln!("Listening on http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, Router::new().route("/mcp", post(mcp)).with_state(server)).await?)
}
