//! A model whose script is the user's message, so that a test in JavaScript can write it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use haversack::{
    BoxFuture, Capabilities, Error, ErrorKind, FinishReason, Model, PartKind, Provider,
    ReplyBuilder, Request, Result, Retry, Role, Source,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

/// Each request for the message gets the next reply.
#[derive(Deserialize)]
struct Script {
    id: String,
    replies: Vec<Vec<Act>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Act {
    Text(String),
    Thought(String),
    Source(String),
    Call(String, Value),
    /// Until the gate of this name is opened.
    Wait(String),
    Finish(FinishReason),
    Fail(String),
    Refuse(String),
}

#[derive(Clone, Default)]
pub(crate) struct Actor {
    /// By the script's id.
    pub(crate) requests: Arc<Mutex<HashMap<String, Vec<Value>>>>,
    pub(crate) open_gates: watch::Sender<HashSet<String>>,
}

impl Actor {
    pub(crate) fn model(&self) -> Model {
        Model::from_provider(self.clone(), "model").retry(Retry::none())
    }

    fn next_reply(&self, request: &Request) -> Vec<Act> {
        let mut said = request.history.by_role(Role::User).rev();
        let script = said.find_map(|message| serde_json::from_str::<Script>(&message.text()).ok());
        let Some(script) = script else { return vec![Act::Text("No script.".into())] };
        let tools: Vec<&str> = request
            .tools
            .iter()
            .map(|tool| tool.name())
            .filter(|&it| it != "read_stored_result")
            .collect();
        let mut requests = self.requests.lock().unwrap();
        let earlier = requests.entry(script.id).or_default();
        earlier.push(json!({"history": request.history, "tools": tools}));
        let reply = script.replies.into_iter().nth(earlier.len() - 1);
        reply.unwrap_or_else(|| vec![Act::Text("The script is over.".into())])
    }

    async fn act(&self, act: Act, reply: &mut ReplyBuilder) -> Result<()> {
        match act {
            Act::Text(text) => reply.text(&text).map(drop),
            Act::Thought(text) => reply.thought(&text).map(drop),
            Act::Source(url) => reply.part(PartKind::Source(Source::new(url, None))).map(drop),
            Act::Call(name, arguments) => {
                let call = reply.tool_call(None, &name)?;
                reply.append(call, &arguments.to_string())
            }
            Act::Wait(gate) => {
                self.open_gates.subscribe().wait_for(|open| open.contains(&gate)).await.unwrap();
                Ok(())
            }
            Act::Finish(reason) => {
                reply.set_finish_reason(reason);
                Ok(())
            }
            Act::Fail(words) => Err(Error::new(ErrorKind::Server, words).with_provider("actor")),
            Act::Refuse(words) => Err(Error::new(ErrorKind::BadRequest, words)),
        }
    }
}

impl Provider for Actor {
    fn name(&self) -> &str {
        "actor"
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for act in self.next_reply(request) {
                self.act(act, reply).await?;
                tokio::task::yield_now().await;
            }
            Ok(())
        })
    }

    fn capabilities(&self, _: &Request) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.native_output = true;
        capabilities
    }
}
