//! Serving the program that started this one.

use haversack::{BoxError, CancelToken, Context, Error, ErrorKind, Result};
use rmcp::ServiceExt;
use rmcp::service::{QuitReason, ServerInitializeError};
use rmcp::transport::io::stdio_pipes;

use super::handler::Handler;
use super::offer::Server;
use crate::lines::Lines;

impl<D: ?Sized + Send + Sync + 'static> Server<D> {
    /// Serves one client on standard input and output, until it closes them. `context` is asked for
    /// each call's context.
    ///
    /// Standard output belongs to the protocol meanwhile, so print and log to standard error.
    ///
    /// # Errors
    /// If the client does not open the connection as the protocol says.
    pub async fn serve_stdio(
        &self,
        context: impl Fn() -> Context<D> + Send + Sync + 'static,
    ) -> Result<()> {
        let handler = Handler {
            server: self.clone(),
            context: Box::new(context),
            cancel: CancelToken::new(),
            is_duplex: true,
        };
        let (input, output) = stdio_pipes();
        let mut limits = self.settings.limits;
        limits.event_bytes = self.max_request_bytes();
        let transport = Lines::<rmcp::RoleServer, _, _>::new(input, output, limits);
        let service = match handler.serve(transport).await {
            Ok(service) => service,
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            Err(error) => return Err(broken(ErrorKind::Protocol, error)),
        };
        match service.waiting().await {
            Ok(QuitReason::JoinError(error)) | Err(error) => {
                Err(broken(ErrorKind::Connection, error))
            }
            Ok(_) => Ok(()),
        }
    }
}

fn broken(kind: ErrorKind, cause: impl Into<BoxError>) -> Error {
    Error::new(kind, "the connection to the MCP client failed").with_source(cause)
}
