//! Takes what a server says to the call that it concerns. This is done as messages arrive, since
//! rmcp hands each to a task of its own, and so loses their order.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use haversack::CancelToken;
use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, GetExtensions, GetMeta,
    JsonRpcMessage, ProgressToken, RequestId, ServerJsonRpcMessage, ServerNotification,
    ServerRequest,
};
use rmcp::service::InboundStreamOrigin;
use rmcp::transport::Transport;

use super::changes::{List, Versions};
use super::exchange::{Heard, Inbox};
use super::lock;

pub(super) struct Switchboard<T> {
    transport: T,
    requests: Arc<Mutex<Requests>>,
    versions: Versions,
    lost: CancelToken,
}

#[derive(Default)]
struct Requests {
    open: HashMap<RequestId, Open>,
    strays: Vec<Stray>,
    ready: VecDeque<ServerJsonRpcMessage>,
}

struct Open {
    /// Present for the call of a tool.
    call: Option<(ProgressToken, Inbox)>,
    /// The server's question that it is held up by.
    question: Option<RequestId>,
}

/// A question or an error that does not say which request it belongs to. That request cannot be
/// answered meanwhile, so it is the one that is left when the others have been.
struct Stray {
    message: ServerJsonRpcMessage,
    suspects: HashSet<RequestId>,
}

impl<T> Switchboard<T> {
    pub(super) fn new(transport: T, versions: Versions, lost: CancelToken) -> Self {
        Self { transport, requests: Arc::default(), versions, lost }
    }
}

impl Requests {
    fn sent(&mut self, message: &ClientJsonRpcMessage) {
        let answered = match message {
            JsonRpcMessage::Request(sent) => {
                if !matches!(sent.request, ClientRequest::SubscriptionsListenRequest(_)) {
                    let inbox = sent.request.extensions().get::<Inbox>().cloned();
                    let call = sent.request.get_meta().get_progress_token().zip(inbox);
                    self.open.insert(sent.id.clone(), Open { call, question: None });
                }
                return;
            }
            JsonRpcMessage::Notification(sent) => {
                // It stays a suspect, so that its question reaches no other call.
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.open.remove(id);
                }
                return;
            }
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
        };
        for open in self.open.values_mut() {
            open.question.take_if(|question| Some(&*question) == answered);
        }
    }

    fn received(&mut self, message: ServerJsonRpcMessage, versions: &Versions) {
        let answered = match &message {
            JsonRpcMessage::Notification(said) => {
                self.notified(&said.notification, versions);
                None
            }
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            JsonRpcMessage::Error(error) if error.id.is_some() => error.id.clone(),
            // That is how some servers answer a notification.
            JsonRpcMessage::Error(error) if error.error.code == ErrorCode::METHOD_NOT_FOUND => None,
            JsonRpcMessage::Error(_) => return self.add_stray(message, self.suspects(false)),
            JsonRpcMessage::Request(asked) => {
                if matches!(asked.request, ServerRequest::ElicitRequest(_)) {
                    let suspects = match asked.request.extensions().get::<InboundStreamOrigin>() {
                        Some(InboundStreamOrigin::OutboundRequest(id)) => [id.clone()].into(),
                        _ => self.suspects(true),
                    };
                    return self.add_stray(message, suspects);
                }
                None
            }
        };
        self.ready.push_back(message);
        if let Some(id) = answered {
            self.end(&as_sent(id));
        }
    }

    fn notified(&self, notification: &ServerNotification, versions: &Versions) {
        match notification {
            ServerNotification::ProgressNotification(progress) => {
                let mut calls = self.open.values().filter_map(|open| open.call.as_ref());
                let call = calls.find(|(token, _)| *token == progress.params.progress_token);
                if let Some((_, inbox)) = call {
                    // A call that has fallen behind misses some.
                    let _ = inbox.0.try_send(Heard::Progress(progress.params.clone()));
                }
            }
            ServerNotification::ToolListChangedNotification(_) => versions.bump(&[List::Tools]),
            ServerNotification::PromptListChangedNotification(_) => versions.bump(&[List::Prompts]),
            ServerNotification::ResourceListChangedNotification(_) => {
                versions.bump(&[List::Resources]);
            }
            _ => {}
        }
    }

    fn suspects(&self, only_calls: bool) -> HashSet<RequestId> {
        let is_suspect =
            |open: &Open| open.question.is_none() && (open.call.is_some() || !only_calls);
        self.open.iter().filter(|(_, open)| is_suspect(open)).map(|(id, _)| id.clone()).collect()
    }

    fn add_stray(&mut self, message: ServerJsonRpcMessage, suspects: HashSet<RequestId>) {
        self.strays.push(Stray { message, suspects });
        self.settle();
    }

    fn end(&mut self, id: &RequestId) {
        self.open.remove(id);
        for stray in &mut self.strays {
            stray.suspects.remove(id);
        }
        self.settle();
    }

    fn settle(&mut self) {
        let is_live = |stray: &Stray| stray.suspects.iter().any(|id| self.open.contains_key(id));
        // With as many strays as suspects, none of those is going to be answered.
        let count = self.strays.iter().filter(|stray| is_live(stray)).count();
        let is_settled = |stray: &mut Stray| stray.suspects.len() <= count || !is_live(stray);
        let settled: Vec<_> = self.strays.extract_if(.., is_settled).collect();
        for Stray { mut message, suspects } in settled {
            match &mut message {
                JsonRpcMessage::Request(asked) => {
                    let only = suspects.iter().next().filter(|_| suspects.len() == 1);
                    // Without an inbox it is refused, which is better than to ask the wrong user.
                    if let Some(open) = only.and_then(|id| self.open.get_mut(id))
                        && let Some((_, inbox)) = &open.call
                    {
                        asked.request.extensions_mut().insert(inbox.clone());
                        open.question = Some(asked.id.clone());
                    }
                    self.ready.push_back(message);
                }
                JsonRpcMessage::Error(stray) => {
                    for id in suspects {
                        self.open.remove(&id);
                        self.ready.push_back(JsonRpcMessage::error(stray.error.clone(), Some(id)));
                    }
                }
                _ => {}
            }
        }
    }
}

/// Our ids are numbers, which some servers give back as text.
pub(super) fn as_sent(id: RequestId) -> RequestId {
    match &id {
        RequestId::String(text) => text.parse().map_or(id.clone(), RequestId::Number),
        _ => id,
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Switchboard<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        lock(&self.requests).sent(&message);
        let id =
            if let JsonRpcMessage::Request(sent) = &message { Some(sent.id.clone()) } else { None };
        let requests = self.requests.clone();
        let sending = self.transport.send(message);
        async move {
            let sent = sending.await;
            if let (Err(_), Some(id)) = (&sent, id) {
                lock(&requests).end(&id);
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Some(message) = lock(&self.requests).ready.pop_front() {
                return Some(message);
            }
            let Some(message) = self.transport.receive().await else {
                // Before its calls fail, so that the next one finds it so.
                self.lost.cancel();
                self.versions.bump(&List::ALL);
                return None;
            };
            lock(&self.requests).received(message, &self.versions);
        }
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
