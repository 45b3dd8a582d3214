//! rmcp's errors as haversack's, without the credentials that a server or a URL may put in them.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use haversack::{Error, ErrorKind, ToolError};
use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;

use super::secrets::Secrets;
use crate::refusal::{MALFORMED, OVER_LIMIT};

/// A server may answer with a whole web page.
const MAX_CHARS: usize = 1000;

pub(super) const MAY_HAVE_RUN: &str = "The call may or may not have taken effect.";

/// Words the failures of one server.
pub(super) struct Reporter {
    server: String,
    secrets: Arc<Secrets>,
}

impl Reporter {
    pub(super) fn new(server: &str, secrets: Arc<Secrets>) -> Self {
        Self { server: server.to_owned(), secrets }
    }

    pub(super) fn server(&self) -> &str {
        &self.server
    }

    #[cfg(feature = "http-client")]
    pub(super) fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    /// `problem` is a sentence whose subject is the server.
    pub(super) fn error(&self, kind: ErrorKind, problem: &str) -> Error {
        Error::new(kind, format!("the MCP server `{}` {}", self.server, self.clean(problem)))
    }

    pub(super) fn silence(&self, timeout: Duration) -> Error {
        self.error(ErrorKind::Timeout, &format!("did not answer within {timeout:?}"))
    }

    pub(super) fn handshake(&self, error: &ClientInitializeError) -> Error {
        let problem = "could not be connected to";
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
                self.handshake(fallback)
            }
            ClientInitializeError::TransportError { error, .. } => self.transport(problem, error),
            ClientInitializeError::ConnectionClosed(_) => {
                self.error(ErrorKind::Connection, "closed the connection before it had answered")
            }
            ClientInitializeError::JsonRpcError(error) if error.code == OVER_LIMIT => {
                self.error(ErrorKind::LimitExceeded, &format!("{problem}: {}", error.message))
            }
            other => self.error(ErrorKind::Protocol, &format!("{problem}: {other}")),
        }
    }

    pub(super) fn request(&self, problem: &str, error: &ServiceError) -> Error {
        let kind = match error {
            ServiceError::TransportSend(error) => return self.transport(problem, error),
            ServiceError::TransportClosed | ServiceError::Cancelled { .. } => ErrorKind::Connection,
            ServiceError::McpError(error) if error.code == OVER_LIMIT => {
                let problem = format!("{problem}: {}", error.message);
                return self.error(ErrorKind::LimitExceeded, &problem);
            }
            ServiceError::McpError(error) => match error.code {
                MALFORMED => ErrorKind::Protocol,
                ErrorCode::INTERNAL_ERROR => ErrorKind::Server,
                ErrorCode::RESOURCE_NOT_FOUND => ErrorKind::NotFound,
                _ => ErrorKind::BadRequest,
            },
            _ => ErrorKind::Protocol,
        };
        self.error(kind, &format!("{problem}: {error}"))
    }

    /// The model is told what is wrong with its arguments, and nothing else of the server's words:
    /// they may hold a stack trace or an address.
    pub(super) fn call(&self, error: &ServiceError) -> ToolError {
        let cause = self.request("failed a call", error);
        match error {
            ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS => {
                let why = self.clean(&error.message);
                ToolError::new(format!("The tool's server refused the call: {why}"))
                    .with_source(cause)
            }
            _ => for_model(cause),
        }
    }

    fn transport(&self, problem: &str, error: &DynamicTransportError) -> Error {
        let error: &(dyn StdError + 'static) = &*error.error;
        #[cfg(feature = "http-client")]
        if let Some((kind, cause)) = classify(error) {
            return self.error(kind, &format!("{problem}: {}", with_causes(cause)));
        }
        self.error(ErrorKind::Connection, &format!("{problem}: {}", with_causes(error)))
    }

    fn clean(&self, text: &str) -> String {
        self.secrets.redact(text).chars().take(MAX_CHARS).collect()
    }
}

/// For a call that may have been sent.
pub(super) fn for_model(cause: Error) -> ToolError {
    let told = match cause.kind() {
        ErrorKind::Auth | ErrorKind::RateLimit => "The tool's server refused the call.".to_owned(),
        ErrorKind::Connection => {
            format!("The connection to the tool's server failed. {MAY_HAVE_RUN}")
        }
        _ => format!("The tool's server gave no usable result. {MAY_HAVE_RUN}"),
    };
    ToolError::new(told).with_source(cause)
}

/// For one that has not.
pub(super) fn unreached(cause: Error) -> ToolError {
    match cause.kind() {
        ErrorKind::Auth | ErrorKind::RateLimit => for_model(cause),
        _ => ToolError::new("The tool's server cannot be reached.").with_source(cause),
    }
}

/// As text, since the errors themselves would print what [`Reporter::clean`] removes.
pub(super) fn with_causes(error: &(dyn StdError + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The kind of a failure of the HTTP transport, and the error that describes it best.
#[cfg(feature = "http-client")]
fn classify<'a>(
    error: &'a (dyn StdError + 'static),
) -> Option<(ErrorKind, &'a (dyn StdError + 'static))> {
    use rmcp::transport::streamable_http_client::StreamableHttpError as Http;
    let kind = match error.downcast_ref::<Http<reqwest::Error>>()? {
        // Without the URL, reqwest's own message says nothing.
        Http::Client(error) => {
            return Some((ErrorKind::Connection, error.source().unwrap_or(error)));
        }
        // No token could be had.
        Http::Io(error) => {
            let ours = error.get_ref()?.downcast_ref::<Error>()?;
            return Some((ours.kind(), ours));
        }
        Http::AuthRequired(_) | Http::InsufficientScope(_) => ErrorKind::Auth,
        // Without a challenge, rmcp keeps the status only as text.
        Http::UnexpectedServerResponse(text)
            if text.starts_with("HTTP 401") || text.starts_with("HTTP 403") =>
        {
            ErrorKind::Auth
        }
        Http::HttpStatus(error) if error.status == 429 => ErrorKind::RateLimit,
        Http::HttpStatus(_) => ErrorKind::Server,
        Http::UnexpectedServerResponse(_)
        | Http::UnexpectedContentType(_)
        | Http::Deserialize(_) => ErrorKind::Protocol,
        _ => ErrorKind::Connection,
    };
    Some((kind, error))
}
