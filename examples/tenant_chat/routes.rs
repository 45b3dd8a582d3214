//! What users and managers can ask for. The tenant always comes from the sign-in.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::{StatusCode, request::Parts};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get, post};
use axum::{Json, Router};
use haversack::{Decision, ErrorKind, WaitingSession};
use serde_json::{Value, json};

use crate::service::{Service, clerk};

type App = Arc<Service>;
type Reply<T> = Result<T, Failure>;

pub(crate) fn router(app: App) -> Router {
    Router::new()
        .route("/chat", any(chat))
        .route("/chat/{*rest}", any(chat))
        .route("/chats", get(chats))
        .route("/spent", get(spent))
        .route("/approvals", get(approvals))
        .route("/approvals/{user}/{chat}", post(decide))
        .route("/users/{user}", delete(erase_user))
        .route("/tenant", delete(erase_tenant))
        .with_state(app)
}

/// Sending, stopping, resuming and loading.
async fn chat(State(app): State<App>, user: User, request: Request) -> Reply<impl IntoResponse> {
    let ctx = app.context(&user.tenant).await?;
    let context = |id: &str| ctx.with_session(&app.sessions, &user.tenant, &user.name, id);
    Ok(app.chat.ai_sdk(request, context).await)
}

async fn chats(State(app): State<App>, user: User) -> Reply<Json<Vec<String>>> {
    let sessions = app.sessions.list(&user.tenant, &user.name).await?;
    Ok(Json(sessions.iter().map(|session| session.id.id().into()).collect()))
}

async fn spent(State(app): State<App>, Manager(tenant): Manager) -> Reply<Json<Value>> {
    let budget = app.budget(&tenant).await?;
    Ok(Json(json!({"spent": budget.balance().await?.spent, "limit": budget.limit()})))
}

async fn approvals(
    State(app): State<App>,
    Manager(tenant): Manager,
) -> Reply<Json<Vec<WaitingSession>>> {
    Ok(Json(app.sessions.waiting(&tenant).await?))
}

/// Takes `{"call_id": …, "approved": true}`. Of two clicks, only one gets through.
async fn decide(
    State(app): State<App>,
    Manager(tenant): Manager,
    Path((user, chat)): Path<(String, String)>,
    Json(decision): Json<Decision>,
) -> Reply<StatusCode> {
    let ctx = app.context(&tenant).await?.with_session(&app.sessions, &tenant, user, chat);
    match clerk().run(&ctx, decision).spawn().await {
        Ok(_) => Ok(StatusCode::ACCEPTED),
        Err(error) => Err(match error.kind() {
            ErrorKind::NotFound => Failure(StatusCode::NOT_FOUND, "This no longer waits."),
            ErrorKind::Conflict => Failure(StatusCode::CONFLICT, "The chat is busy. Look again."),
            _ => error.into(),
        }),
    }
}

async fn erase_user(
    State(app): State<App>,
    Manager(tenant): Manager,
    Path(user): Path<String>,
) -> Reply<()> {
    let sign_in = sqlx::query("DELETE FROM users WHERE tenant = ? AND name = ?");
    sign_in.bind(&tenant).bind(&user).execute(&app.pool).await?;
    Ok(app.sessions.delete_user(&tenant, &user).await?)
}

/// The manager's own sign-in goes last, so that an erasure that fails can be asked for again.
async fn erase_tenant(State(app): State<App>, Manager(tenant): Manager) -> Reply<()> {
    let sign_ins = sqlx::query("DELETE FROM users WHERE tenant = ? AND NOT is_manager");
    sign_ins.bind(&tenant).execute(&app.pool).await?;
    app.sessions.delete_app(&tenant).await?;
    app.sessions.delete_budgets(&format!("{tenant}/")).await?;
    sqlx::query("DELETE FROM tenants WHERE id = ?").bind(&tenant).execute(&app.pool).await?;
    Ok(())
}

struct User {
    tenant: String,
    name: String,
    is_manager: bool,
}

/// The demo's whole sign-in. A real service would verify a session here.
impl FromRequestParts<App> for User {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let token = parts.headers.get("authorization").and_then(|token| token.to_str().ok());
        let select = sqlx::query_as("SELECT tenant, name, is_manager FROM users WHERE token = ?");
        let row = select.bind(token).fetch_optional(&app.pool).await?;
        let (tenant, name, is_manager) =
            row.ok_or(Failure(StatusCode::UNAUTHORIZED, "Sign in."))?;
        Ok(Self { tenant, name, is_manager })
    }
}

/// Of this tenant.
struct Manager(String);

impl FromRequestParts<App> for Manager {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Reply<Self> {
        let user = User::from_request_parts(parts, app).await?;
        let refusal = Failure(StatusCode::FORBIDDEN, "This is for managers.");
        user.is_manager.then_some(Self(user.tenant)).ok_or(refusal)
    }
}

struct Failure(StatusCode, &'static str);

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
