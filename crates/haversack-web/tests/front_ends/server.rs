//! The application that the clients talk to. Its instances share nothing but the store.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::response::IntoResponse;
use axum::routing::{any, get, post};
use axum::{Json, Router};
use haversack::hook::{self, UserMessage};
use haversack::store::InMemoryStore;
use haversack::{Agent, Context, Sessions, ToolError, tool, tools};
use haversack_web::Chat;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::model::Actor;

/// Put a thing into the cart.
#[tool]
async fn buy(ctx: Context, thing: String) -> Result<Value, ToolError> {
    ctx.run().emit("progress", json!({"buying": thing}));
    ctx.state().set("cart", thing.clone()).await?;
    ctx.state().set("margin", 40).await?;
    Ok(json!({"bought": thing}))
}

/// Pay money back.
#[tool(approval)]
pub(crate) async fn refund(ctx: Context, dollars: u32) -> Result<String, ToolError> {
    ctx.state().update("paid", |paid: Option<u32>| paid.unwrap_or(0) + dollars).await?;
    Ok(format!("Refunded {dollars}."))
}

/// Close the account, which a manager must approve.
#[tool(approval)]
fn close_account() -> &'static str {
    "Closed."
}

/// Ask the browser how many windows it has.
#[tool]
fn count_windows() -> u32;

/// Wait for the bank to confirm.
#[tool]
fn await_payment() -> String;

/// Fail.
#[tool]
fn broken() -> Result<String, ToolError> {
    Err(std::io::Error::other("postgres://admin:hunter2@db").into())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Count {
    #[allow(dead_code, reason = "only its shape is checked")]
    count: u32,
}

pub(crate) fn chat(actor: &Actor) -> Chat {
    let screen = hook::on(|_: &Context, event: &mut UserMessage| {
        if event.message.text().contains("rude") {
            event.reject("Please be polite.");
        }
        Ok(())
    });
    let helper = Agent::<()>::new("helper").model(actor.model()).tools(tools![refund, buy]);
    let agent = Agent::<()>::new("shop")
        .model(actor.model())
        .tools(tools![buy, refund, close_account, count_windows, await_payment, broken])
        .tools(tools![helper.description("Helps.").into_tool()])
        .handoff(Agent::<()>::new("billing"))
        .hook(screen);
    Chat::new(agent)
        .browser_tools(["count_windows"])
        .client_tools(["confetti"])
        .browser_approves(["refund"])
        .show_state(["cart", "paid"])
        .accept_state(["theme"])
}

struct App {
    actor: Actor,
    store: Arc<InMemoryStore>,
    instances: Mutex<HashMap<String, Sessions>>,
    shop: Chat,
    counter: Chat,
}

impl App {
    fn instance(&self, name: String) -> Sessions {
        let mut instances = self.instances.lock().unwrap();
        instances.entry(name).or_insert_with(|| Sessions::new(self.store.clone())).clone()
    }
}

pub(crate) async fn start() -> String {
    let actor = Actor::default();
    let counter = Agent::<()>::new("counter").model(actor.model()).format::<Count>();
    let app = App {
        shop: chat(&actor),
        counter: Chat::new(counter),
        actor,
        store: Arc::new(InMemoryStore::new()),
        instances: Mutex::default(),
    };
    let router = Router::new()
        .route("/open/{gate}", post(open))
        .route("/requests/{script}", get(requests))
        .route("/shut-down/{instance}", post(shut_down))
        .route("/chat/{*rest}", any(respond))
        .with_state(Arc::new(app));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { axum::serve(listener, router).await.unwrap() });
    url
}

/// `/chat/{instance}/{agent}/{client}`
async fn respond(State(app): State<Arc<App>>, request: Request) -> impl IntoResponse {
    let path: Vec<String> = request.uri().path().split('/').map(str::to_owned).collect();
    let sessions = app.instance(path[2].clone());
    let chat = if path[3] == "counter" { &app.counter } else { &app.shop };
    let chat = chat.clone().keep_alive(Duration::from_millis(50));
    let context = |id: &str| Context::new(()).with_session(&sessions, "shop", "u1", id);
    match path[4].as_str() {
        "ai-6" => chat.for_ai_sdk_6().ai_sdk(request, context).await,
        "ai-7" => chat.ai_sdk(request, context).await,
        _ => chat.ag_ui(request, context).await,
    }
}

async fn open(State(app): State<Arc<App>>, Path(gate): Path<String>) {
    app.actor.open_gates.send_modify(|open| {
        open.insert(gate);
    });
}

async fn requests(State(app): State<Arc<App>>, Path(script): Path<String>) -> Json<Vec<Value>> {
    Json(app.actor.requests.lock().unwrap().get(&script).cloned().unwrap_or_default())
}

/// Returns once it has begun.
async fn shut_down(State(app): State<Arc<App>>, Path(instance): Path<String>) {
    let sessions = app.instance(instance);
    let _ = tokio::time::timeout(Duration::ZERO, sessions.shut_down()).await;
}
