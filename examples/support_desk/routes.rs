//! What the page can ask for.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::{HeaderMap, StatusCode, request::Parts};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, RequestPartsExt, Router};
use haversack::{Context, Sessions};
use haversack_sql::contexts::{AgentContext, Evidence};
use haversack_web::Chat;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;

use crate::agents::{Desk, TITLE, Ticket};

const APP: &str = "desk";

pub(crate) struct App {
    pub(crate) pool: SqlitePool,
    pub(crate) sessions: Sessions,
    pub(crate) tickets: AgentContext<Ticket>,
    pub(crate) chat: Chat<Desk>,
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let script = |source: &'static str| get(([("content-type", "text/javascript")], source));
    Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/page.js", script(include_str!("page.js")))
        .route("/conversation.js", script(include_str!("conversation.js")))
        .route("/draw.js", script(include_str!("draw.js")))
        .route("/tickets", get(tickets))
        .route("/tickets/{ticket}/chat", any(chat))
        .route("/tickets/{ticket}/chat/{*rest}", any(chat))
        .route("/tickets/{ticket}/evidence/{id}", get(evidence))
        .with_state(app)
}

/// The demo's whole sign-in. A real service would verify a session here.
fn tenant(headers: &HeaderMap) -> Result<&str, Failure> {
    let tenant = headers.get("x-demo-tenant").and_then(|value| value.to_str().ok());
    tenant.ok_or(Failure(StatusCode::UNAUTHORIZED, "Choose a tenant."))
}

#[derive(Deserialize)]
struct Place {
    ticket: i64,
}

/// A handler that takes a `Desk` is reached only for a ticket of the caller's tenant.
impl FromRequestParts<Arc<App>> for Desk {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Failure> {
        let not_found = || Failure(StatusCode::NOT_FOUND, "There is no such ticket.");
        let Path(Place { ticket }) = parts.extract().await.map_err(|_| not_found())?;
        let tenant = tenant(&parts.headers)?;
        let owned = sqlx::query("SELECT 1 FROM tickets WHERE id = ? AND tenant_id = ?");
        owned.bind(ticket).bind(tenant).fetch_optional(&app.pool).await?.ok_or_else(not_found)?;
        Ok(Self {
            tenant_id: tenant.into(),
            ticket_id: ticket,
            pool: app.pool.clone(),
            tickets: app.tickets.clone(),
        })
    }
}

/// Sending, approving, editing, stopping, resuming and loading.
async fn chat(State(app): State<Arc<App>>, desk: Desk, request: Request) -> impl IntoResponse {
    let tenant = desk.tenant_id.clone();
    let ticket = desk.ticket_id;
    let context = |id: &str| {
        Context::new(desk).with_session(&app.sessions, APP, tenant, format!("{ticket}/{id}"))
    };
    app.chat.ai_sdk(request, context).await
}

#[derive(Serialize)]
struct Listed {
    id: i64,
    subject: String,
    paid: i64,
    refunded: i64,
    conversations: Vec<Conversation>,
}

#[derive(Serialize)]
struct Conversation {
    id: String,
    title: String,
    /// By this a page learns that another tab has written.
    revision: u64,
}

async fn tickets(State(app): State<Arc<App>>, headers: HeaderMap) -> Reply<Vec<Listed>> {
    let tenant = tenant(&headers)?;
    let sql = "
        SELECT id, subject, paid_dollars,
            (SELECT coalesce(sum(dollars), 0) FROM refunds WHERE ticket_id = tickets.id)
        FROM tickets WHERE tenant_id = ? ORDER BY id";
    let rows: Vec<(i64, String, i64, i64)> =
        sqlx::query_as(sql).bind(tenant).fetch_all(&app.pool).await?;
    let sessions = app.sessions.list(APP, tenant).await?;

    let mut tickets = Vec::new();
    for (id, subject, paid, refunded) in rows {
        let prefix = format!("{id}/");
        let mut conversations = Vec::new();
        for session in &sessions {
            let Some(id) = session.id.id().strip_prefix(&prefix) else { continue };
            let ctx = Context::new(()).with_session_id(&app.sessions, &session.id);
            let title = ctx.state().get(TITLE).await?.unwrap_or_else(|| "Untitled".into());
            conversations.push(Conversation { id: id.into(), title, revision: session.revision });
        }
        tickets.push(Listed { id, subject, paid, refunded, conversations });
    }
    Ok(Json(tickets))
}

async fn evidence(
    State(app): State<Arc<App>>,
    desk: Desk,
    Path((_, id)): Path<(i64, String)>,
) -> Reply<Option<Evidence>> {
    Ok(Json(app.tickets.evidence(&desk, &id).await?))
}

type Reply<T> = Result<Json<T>, Failure>;

pub(crate) struct Failure(StatusCode, &'static str);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        eprintln!("{:#}", error.into());
        Self(StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong. Please try again.")
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
