//! One handshake with a server, and all that follows until the connection is lost.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use haversack::CancelToken;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationCapability,
    Implementation, ProtocolVersion,
};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt,
    RequestContext, RunningService,
};
use rmcp::transport::Transport;
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient};
use tokio::sync::{Mutex, oneshot};

use super::changes::Versions;
use super::exchange::{Heard, Inbox};
use super::switchboard::Switchboard;

pub(super) struct Session {
    pub(super) peer: Peer<RoleClient>,
    /// Dropping it ends the session.
    service: Mutex<RunningService<RoleClient, Handler>>,
    lost: CancelToken,
    /// rmcp learns from the list which arguments go into headers too.
    pub(super) has_listed: AtomicBool,
    /// Held for as long as the server is being asked to tell of changes.
    pub(super) listening: Arc<Mutex<()>>,
}

/// What a session is made with, whatever its transport.
#[derive(Clone)]
pub(super) struct Wiring {
    pub(super) versions: Versions,
    pub(super) takes_questions: bool,
}

impl Session {
    pub(super) async fn open(
        transport: impl Transport<RoleClient> + 'static,
        lost: CancelToken,
        lifecycle: ClientLifecycleMode,
        wiring: &Wiring,
    ) -> Result<Self, Box<ClientInitializeError>> {
        let transport = Switchboard::new(transport, wiring.versions.clone(), lost.clone());
        let handler = Handler { takes_questions: wiring.takes_questions };
        let service = handler.serve_with_lifecycle(transport, lifecycle).await?;
        // The cache would answer for a server that has died.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self {
            peer: service.peer().clone(),
            service: service.into(),
            lost,
            has_listed: false.into(),
            listening: Arc::default(),
        })
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost.is_cancelled() || self.peer.is_transport_closed()
    }

    pub(super) async fn close(&self) {
        if let Err(error) = self.service.lock().await.close().await {
            tracing::warn!(%error, "the connection to an MCP server did not close cleanly");
        }
    }
}

struct Handler {
    takes_questions: bool,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation = self.takes_questions.then(|| {
            ElicitationCapability::new().with_form(Default::default()).with_url(Default::default())
        });
        let identity = Implementation::new("haversack", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(capabilities, identity)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn create_elicitation(
        &self,
        question: ElicitRequestParams,
        request: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let asking = async {
            let inbox = request.extensions.get::<Inbox>()?;
            let (reply, answer) = oneshot::channel();
            inbox.0.send(Heard::Question(Box::new(question), reply)).await.ok()?;
            answer.await.ok()
        };
        let answer = request.ct.run_until_cancelled(asking).await.flatten();
        answer.ok_or_else(|| {
            let why = "The question belongs to no one call that is under way, or was not answered.";
            ErrorData::invalid_request(why, None)
        })
    }
}
