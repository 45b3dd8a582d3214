//! One `tools/call` on its way, and what the server says meanwhile.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use haversack_wire::unique_id;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, ElicitRequestParams,
    ElicitResult, InputRequiredResult, ProgressNotificationParam, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{RoleClient, ServiceError};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::lock;
use super::session::Session;

/// How long a request is kept open for the answer to the server's question.
pub(super) const HELD_FOR: Duration = Duration::from_secs(15 * 60);
const INBOX_SIZE: usize = 256;

pub(super) type Reply = oneshot::Sender<ElicitResult>;

/// Travels with a request, for the switchboard to find.
#[derive(Clone)]
pub(super) struct Inbox(pub(super) mpsc::Sender<Heard>);

pub(super) enum Heard {
    Progress(ProgressNotificationParam),
    /// As servers ask before protocol version 2026-07-28: the request stays open.
    Question(Box<ElicitRequestParams>, Reply),
    /// As they ask since: the request is over, and is to be made again with the answers.
    Needs(InputRequiredResult),
    Result(CallToolResult),
}

/// Dropping it tells the server to stop.
pub(super) struct Exchange {
    /// Gone once it has its answer.
    request: Option<RequestHandle<RoleClient>>,
    inbox: mpsc::Receiver<Heard>,
    session: Arc<Session>,
    runtime: Handle,
}

impl Exchange {
    pub(super) async fn begin(
        session: Arc<Session>,
        runtime: Handle,
        params: CallToolRequestParams,
    ) -> Result<Self, ServiceError> {
        let (sender, inbox) = mpsc::channel(INBOX_SIZE);
        let mut call = CallToolRequest::new(params);
        call.extensions.insert(Inbox(sender));
        let call = ClientRequest::CallToolRequest(call);
        let options = PeerRequestOptions::no_options();
        let request = session.peer.send_cancellable_request(call, options).await?;
        Ok(Self { request: Some(request), inbox, session, runtime })
    }

    pub(super) async fn next(&mut self) -> Result<Heard, ServiceError> {
        let request = self.request.as_mut().ok_or(ServiceError::TransportClosed)?;
        let answer = tokio::select! {
            biased;
            Some(heard) = self.inbox.recv() => return Ok(heard),
            answer = &mut request.rx => answer,
        };
        self.request = None;
        match answer.unwrap_or(Err(ServiceError::TransportClosed))? {
            ServerResult::CallToolResult(result) => Ok(Heard::Result(result)),
            ServerResult::InputRequiredResult(needs) => Ok(Heard::Needs(needs)),
            other if is_empty(&other) => Ok(Heard::Result(CallToolResult::default())),
            _ => Err(ServiceError::UnexpectedResponse),
        }
    }
}

/// Some servers give no `content` where there is none.
fn is_empty(result: &ServerResult) -> bool {
    match result {
        ServerResult::EmptyResult(_) | ServerResult::TaskAckResult(_) => true,
        ServerResult::CustomResult(custom) => {
            custom.0.as_object().is_some_and(|fields| fields.keys().all(|key| key == "_meta"))
        }
        _ => false,
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(request) = self.request.take() {
            let session = self.session.clone();
            self.runtime.spawn(async move {
                let _ = request.cancel(Some("request abandoned by the caller".into())).await;
                drop(session);
            });
        }
    }
}

/// The requests that are kept open while their calls wait for answers.
#[derive(Default)]
pub(super) struct Held(Mutex<HashMap<String, (Exchange, Reply)>>);

impl Held {
    /// Gives the key that takes it out again.
    pub(super) fn keep(self: &Arc<Self>, exchange: Exchange, reply: Reply) -> String {
        let key = unique_id("");
        let held = Arc::downgrade(self);
        let expiring = key.clone();
        exchange.runtime.spawn(async move {
            tokio::time::sleep(HELD_FOR).await;
            held.upgrade().and_then(|held| held.take(&expiring));
        });
        lock(&self.0).insert(key.clone(), (exchange, reply));
        key
    }

    pub(super) fn take(&self, key: &str) -> Option<(Exchange, Reply)> {
        lock(&self.0).remove(key)
    }
}
