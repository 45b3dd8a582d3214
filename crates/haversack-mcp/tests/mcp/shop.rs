//! The toolkit that the tests serve, and the two ways to reach it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::any;
use haversack::{Content, Context, FnTool, Media, ToolError, Toolkit, tool, tools};
use haversack_mcp::{Client, Server};
use tokio::net::TcpListener;

pub(crate) const PNG: &[u8] = b"\x89PNG\r\n\x1a\nand so on";
pub(crate) const PDF: &[u8] = b"%PDF-1.7 and so on";

pub(crate) struct Customer {
    pub(crate) account: String,
    pub(crate) till: Arc<Till>,
}

#[derive(Default)]
pub(crate) struct Till {
    refunded: AtomicU32,
    waiting: AtomicU32,
}

/// Say who is signed in.
#[tool(idempotent)]
fn who_am_i(ctx: Context<Customer>) -> String {
    ctx.deps.account.clone()
}

/// Say it back.
#[tool]
fn echo(text: String) -> String {
    text
}

/// Refund an amount.
#[tool(approval = is_large)]
fn refund(ctx: Context<Customer>, amount: u32) {
    ctx.deps.till.refunded.fetch_add(amount, SeqCst);
}

fn is_large(_: Context<Customer>, amount: u32) -> bool {
    amount > 100
}

/// The sum of all refunds.
#[tool]
fn refunded(ctx: Context<Customer>) -> u32 {
    ctx.deps.till.refunded.load(SeqCst)
}

/// Fail in the way that is asked for.
#[tool]
fn fail(how: &str) -> Result<(), ToolError> {
    let secret = || std::io::Error::other("postgres://shop:hunter2@db");
    Err(match how {
        "openly" => ToolError::new("The shop is closed.").with_source(secret()),
        "fatally" => ToolError::fatal(secret()),
        "by panic" => panic!("{}", secret()),
        _ => secret().into(),
    })
}

/// The receipt, as a picture and as documents.
#[tool]
fn receipt() -> Content {
    Content::from("Here it is.")
        .with(Media::new("image/png", PNG))
        .with(Media::new("application/pdf", PDF))
        .with(Media::new("text/csv", "item,price"))
        .with(Media::url("https://example.com/receipt.png").with_name("copy"))
}

/// Count this visit.
#[tool]
async fn visit(ctx: Context) -> Result<u32, ToolError> {
    Ok(ctx.state().update("visits", |n: Option<u32>| n.unwrap_or(0) + 1).await?)
}

/// This call's id.
#[tool]
fn call_id(ctx: Context) -> Option<String> {
    ctx.call_id().map(str::to_owned)
}

/// Never answer.
#[tool]
async fn wait(ctx: Context<Customer>) {
    struct Leaving<'a>(&'a AtomicU32);
    impl Drop for Leaving<'_> {
        fn drop(&mut self) {
            self.0.fetch_sub(1, SeqCst);
        }
    }
    ctx.deps.till.waiting.fetch_add(1, SeqCst);
    let _leaving = Leaving(&ctx.deps.till.waiting);
    std::future::pending().await
}

/// How many calls of `wait` are under way.
#[tool]
fn waiting(ctx: Context<Customer>) -> u32 {
    ctx.deps.till.waiting.load(SeqCst)
}

pub(crate) fn tools() -> Toolkit<Customer> {
    let total = FnTool::new("total", "Add up.", |_, prices: Vec<u8>| async move {
        Ok(prices.into_iter().map(u32::from).sum::<u32>())
    });
    tools![who_am_i, echo, refund, refunded, fail, receipt, visit, call_id, wait, waiting, ..total]
}

pub(crate) fn server(tools: Toolkit<Customer>) -> Server<Customer> {
    Server::new("shop", "1.2.3", tools).unwrap().instructions("Be brief.")
}

/// Serves until the test ends, and gives the URL. The header `x-account` says who is asking.
pub(crate) async fn listen(server: Server<Customer>) -> String {
    let shared =
        Context::new(()).with_session(haversack::Sessions::in_memory(), "shop", "all", "all");
    let till = Arc::<Till>::default();
    let handler = async move |request: Request| {
        let account = request.headers().get("x-account").and_then(|value| value.to_str().ok());
        let account = account.ok_or(StatusCode::UNAUTHORIZED)?.to_owned();
        let ctx = shared.with_deps(Customer { account, till });
        Ok::<_, StatusCode>(server.respond(&ctx, request).await)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/mcp", any(handler))).into_future());
    url
}

/// A new shop over each transport, with `a1` signed in.
pub(crate) async fn clients() -> [Client; 2] {
    let url = listen(server(tools())).await;
    let http = Client::http(url).header("x-account", "a1").await.unwrap();
    [http, crate::stdio::child().await.unwrap()]
}
