//! What the page can ask for.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::{HeaderMap, StatusCode, request::Parts};
use axum::response::{Html, IntoResponse, Response, Sse, sse};
use axum::routing::get;
use axum::{Json, RequestPartsExt, Router};
use futures_util::StreamExt;
use haversack::{Agent, Context, Decision, ErrorKind, Event, Input, Sessions};
use haversack_sql::contexts::{AgentContext, Evidence};
use serde::Deserialize;
use serde_json::json;
use sqlx::SqlitePool;

use crate::agents::{Desk, Ticket};

pub(crate) struct App {
    pub(crate) pool: SqlitePool,
    pub(crate) sessions: Sessions,
    pub(crate) tickets: AgentContext<Ticket>,
    pub(crate) triage: Agent<Desk>,
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let script = ([("content-type", "text/javascript")], include_str!("page.js"));
    Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/page.js", get(script))
        .route("/tickets", get(tickets))
        .route("/tickets/{ticket}", get(conversation).post(converse))
        .route("/tickets/{ticket}/evidence/{id}", get(evidence))
        .with_state(app)
}

/// The demo's whole sign-in. A real service would verify a session here.
fn tenant(headers: &HeaderMap) -> Result<&str, Failure> {
    let tenant = headers.get("x-demo-tenant").and_then(|value| value.to_str().ok());
    tenant.ok_or_else(|| Failure(StatusCode::UNAUTHORIZED, "Choose a tenant.".into()))
}

/// The context of one request: its tenant, its ticket, and the ticket's stored conversation.
struct Visit(Context<Desk>);

#[derive(Deserialize)]
struct Place {
    ticket: i64,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Failure> {
        let not_found = || Failure(StatusCode::NOT_FOUND, "No such ticket.".into());
        let Path(Place { ticket }) = parts.extract().await.map_err(|_| not_found())?;
        let tenant = tenant(&parts.headers)?;
        let owned = sqlx::query("SELECT 1 FROM tickets WHERE id = ? AND tenant_id = ?");
        owned.bind(ticket).bind(tenant).fetch_optional(&app.pool).await?.ok_or_else(not_found)?;

        let desk = Desk { tenant_id: tenant.into(), ticket_id: ticket, pool: app.pool.clone() };
        Ok(Self(Context::new(desk).with_session(&app.sessions, "desk", tenant, ticket.to_string())))
    }
}

async fn tickets(State(app): State<Arc<App>>, headers: HeaderMap) -> Reply<Vec<(i64, String)>> {
    let query = sqlx::query_as("SELECT id, subject FROM tickets WHERE tenant_id = ? ORDER BY id");
    Ok(Json(query.bind(tenant(&headers)?).fetch_all(&app.pool).await?))
}

async fn conversation(State(app): State<Arc<App>>, Visit(ctx): Visit) -> Reply<Vec<Event>> {
    Ok(Json(app.triage.run(&ctx, Input::none()).restore().await?.transcript()))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Turn {
    Message(String),
    Decision(Decision),
    /// Finishes a turn that a restart or a lost connection cut short.
    GoOn,
}

async fn converse(
    State(app): State<Arc<App>>,
    Visit(ctx): Visit,
    Json(turn): Json<Turn>,
) -> Result<impl IntoResponse, Failure> {
    let run = match turn {
        Turn::Message(text) => app.triage.run(&ctx, text),
        Turn::Decision(decision) => app.triage.run(&ctx, decision),
        Turn::GoOn => app.triage.run(&ctx, Input::none()),
    };
    Ok(Sse::new(run.stream().await?.map(|event| {
        match event {
            Ok(event) => sse::Event::default().json_data(event),
            Err(error) => sse::Event::default()
                .json_data(json!({"type": "error", "text": Failure::from(error).1})),
        }
    })))
}

async fn evidence(
    State(app): State<Arc<App>>,
    Visit(ctx): Visit,
    Path((_, id)): Path<(i64, String)>,
) -> Reply<Option<Evidence>> {
    Ok(Json(app.tickets.evidence(&ctx.deps, &id).await?))
}

type Reply<T> = Result<Json<T>, Failure>;

struct Failure(StatusCode, String);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.downcast_ref().map(haversack::Error::kind) {
            Some(ErrorKind::Conflict) => StatusCode::CONFLICT,
            Some(ErrorKind::NotFound) => StatusCode::NOT_FOUND,
            Some(ErrorKind::InvalidInput) => StatusCode::BAD_REQUEST,
            _ => {
                eprintln!("{error:#}");
                let told = "Something went wrong; the server's log says what.";
                return Self(StatusCode::INTERNAL_SERVER_ERROR, told.into());
            }
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
