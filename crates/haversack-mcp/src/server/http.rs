//! Serving over streamable HTTP, inside the application's own web server.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use haversack::{BoxError, CancelToken, Context};
use haversack_wire::unique_id;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use rmcp::transport::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;

use super::cancellation::Envelope;
use super::handler::Handler;
use super::offer::Server;

const SESSION_ID: &str = "mcp-session-id";

impl<D: ?Sized + Send + Sync + 'static> Server<D> {
    /// Also answers requests whose `Host` is `host`, written as `example.com` or `example.com:8080`.
    ///
    /// At first only loopback names are answered, so that a web page cannot reach a local server by
    /// pointing a name of its own at it.
    #[must_use]
    pub fn allow_host(self, host: impl Into<String>) -> Self {
        self.edited(|settings| settings.http.allowed_hosts.push(host.into()))
    }

    /// Also answers browsers on the pages of `origin`, written as `https://example.com:443` or
    /// `http://localhost:*`. At first every request that has an `Origin` is refused.
    #[must_use]
    pub fn allow_origin(self, origin: impl Into<String>) -> Self {
        self.edited(|settings| settings.http.allowed_origins.push(origin.into()))
    }

    /// Answers one request of streamable HTTP, running any tool with `ctx`.
    ///
    /// Call it from a handler of axum or hyper, once you know who is asking. No context is kept between
    /// requests, so one caller's can never serve another, and any instance of your program
    /// can take any request. Dropping the future cancels an async tool.
    ///
    /// ```
    /// use haversack::{Context, tool, tools};
    /// use haversack_mcp::Server;
    ///
    /// /// Say who is signed in.
    /// #[tool]
    /// fn who_am_i(ctx: Context<String>) -> String {
    ///     ctx.deps.to_string()
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), haversack::BoxError> {
    /// # let request = http::Request::post("/mcp")
    /// #     .header("host", "localhost")
    /// #     .header("content-type", "application/json")
    /// #     .header("accept", "application/json, text/event-stream")
    /// #     .body(r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"who_am_i"}}"#.to_owned())?;
    /// let server = Server::new("accounts", "1.0.0", tools![who_am_i])?;
    /// let response = server.respond(&Context::new("user-17".to_owned()), request).await;
    /// # let body = http_body_util::BodyExt::collect(response).await?.to_bytes();
    /// # assert!(String::from_utf8_lossy(&body).contains("user-17"), "{body:?}");
    /// # Ok(()) }
    /// ```
    pub async fn respond<B>(
        &self,
        ctx: &Context<D>,
        request: Request<B>,
    ) -> Response<impl Body<Data = Bytes, Error = Infallible> + Send + use<B, D>>
    where
        B: Body<Error: Into<BoxError>>,
    {
        let (head, body) = request.into_parts();
        let body = match Limited::new(body, self.max_request_bytes()).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) => return unread(&error, self.max_request_bytes()),
        };
        // rmcp parses the whole request before the limits on arguments see it.
        if !self.settings.limits.has_room_for(&String::from_utf8_lossy(&body)) {
            return refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                "The request has too many values for the server's `Limits::reply_bytes`.".into(),
            );
        }
        // What is malformed is left for rmcp to refuse.
        let message: Envelope = serde_json::from_slice(&body).unwrap_or_default();
        let session = head.headers.get(SESSION_ID).cloned();
        let running = &self.settings.running;
        let cancel = CancelToken::new();
        let _registered = session.clone().zip(message.id).map(|key| running.register(key, &cancel));

        let request = Request::from_parts(head, Full::new(body));
        let mut response = self.service(ctx, cancel).handle(request).await;
        match (message.method.as_str(), session.zip(message.params.request_id)) {
            _ if !response.status().is_success() => {}
            ("initialize", _) => {
                let id = HeaderValue::try_from(unique_id("")).expect("ids are letters and digits");
                response.headers_mut().insert(SESSION_ID, id);
            }
            ("notifications/cancelled", Some(key)) => running.cancel(&key),
            _ => {}
        }
        response
    }

    fn service(
        &self,
        ctx: &Context<D>,
        cancel: CancelToken,
    ) -> StreamableHttpService<Handler<D>, NeverSessionManager> {
        let config = (self.settings.http.clone())
            .enforce_origin_validation()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(self.max_request_bytes());
        let server = self.clone();
        let ctx = ctx.clone();
        let handler = move || {
            let ctx = ctx.clone();
            let context = Box::new(move || ctx.clone());
            Ok(Handler {
                server: server.clone(),
                context,
                cancel: cancel.clone(),
                is_duplex: false,
            })
        };
        StreamableHttpService::new(handler, Arc::default(), config)
    }
}

fn unread(error: &BoxError, limit: usize) -> Response<BoxBody<Bytes, Infallible>> {
    if error.is::<LengthLimitError>() {
        refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("The request is over {limit} bytes."))
    } else {
        refusal(StatusCode::BAD_REQUEST, "The request's body was cut short.".to_owned())
    }
}

fn refusal(status: StatusCode, text: String) -> Response<BoxBody<Bytes, Infallible>> {
    let mut response = Response::new(Full::from(text).boxed());
    *response.status_mut() = status;
    response
}
