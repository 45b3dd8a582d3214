//! Serving a recorded response to the library.

use std::sync::{Arc, Mutex};

use haversack::{
    Connection, Context, EmbeddingModel, Embeddings, FnTool, HttpProvider, Model, Protocol,
    Response, Result, Retry, Schema, ToolDefinition, ToolOutput, Toolkit,
};
use haversack_testkit::property::seeded;
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Received, Server};
use rand::RngExt as _;
use serde_json::{Value, json};

use crate::Verdict;
use crate::recording::{Conversation, Exchange, items};

/// These describe the bytes as they were sent, not as they were recorded.
const FRAMING: [&str; 4] =
    ["content-length", "content-encoding", "transfer-encoding", "connection"];

pub(crate) struct Replayer {
    server: Server,
    turn: Arc<Mutex<Turn>>,
}

#[derive(Default)]
struct Turn {
    answer: Option<Answer>,
    received: Option<Received>,
}

impl Replayer {
    pub(crate) fn new() -> Self {
        let turn = Arc::new(Mutex::new(Turn::default()));
        let shared = turn.clone();
        let server = Server::with(move |request, _| {
            let mut turn = shared.lock().unwrap();
            turn.received = Some(request.clone());
            turn.answer.take().unwrap_or_else(|| Answer::new(418, "one request too many"))
        });
        Self { server, turn }
    }

    pub(crate) async fn call(
        &self,
        protocol: Protocol,
        conversation: &Conversation,
        exchange: &Exchange,
    ) -> Result<Response> {
        self.serve(recorded(exchange, exchange.frames().unwrap_or_else(|| exchange.body().into())));
        let model = self.model(protocol, conversation.vendor(), &exchange.model());
        // One step, since a paused reply would be followed by a request for its rest.
        let call = model.call("Go on.").tools(tools(exchange)).max_steps(1);
        Wire { protocol, stream: exchange.stream }.send(call).await
    }

    /// The request that answers the calls of `response`.
    pub(crate) async fn resume(
        &self,
        protocol: Protocol,
        response: &Response,
    ) -> Verdict<Received> {
        self.serve(match protocol {
            Protocol::Bedrock => {
                let message = json!({"content": [{"text": "Done."}]});
                Answer::json(json!({"output": {"message": message}, "stopReason": "end_turn"}))
            }
            _ => Wire { protocol, stream: false }.text("Done."),
        });
        let outputs = response.tool_calls().iter().map(|call| ToolOutput::new(call, "42"));
        let resumed = response.resume(outputs.collect::<Vec<_>>()).max_steps(2).await;
        resumed.map_err(|error| format!("cannot resume: {error}"))?;
        self.turn.lock().unwrap().received.take().ok_or_else(|| "`resume` sent nothing".into())
    }

    pub(crate) async fn embed(
        &self,
        conversation: &Conversation,
        exchange: &Exchange,
    ) -> Result<Embeddings> {
        // haversack always asks Gemini for a batch, whose entries are what `embedContent` gives.
        let body = match exchange.events().pop() {
            Some(mut single) if single["embedding"].is_object() => {
                single["embeddings"] = json!([single["embedding"].take()]);
                single.to_string()
            }
            _ => exchange.body(),
        };
        self.serve(recorded(exchange, body.into()));
        let vendor = if conversation.api.starts_with("gemini") { "google" } else { "openai" };
        let model = EmbeddingModel::new(format!("{vendor}/{}", exchange.model()));
        let texts = vec!["text"; items(&exchange.expect["embeddings"]).len().max(1)];
        let model = model.connection(self.connection()).retry(Retry::none());
        model.embed_with_usage(&texts).await
    }

    fn serve(&self, answer: Answer) {
        *self.turn.lock().unwrap() = Turn { answer: Some(answer), received: None };
    }

    fn connection(&self) -> Connection {
        Connection::new().base_url(self.server.url()).api_key("key-for-the-replay")
    }

    /// A vendor of the table is reached by its own row, and any other as a user would describe it.
    fn model(&self, protocol: Protocol, vendor: &str, name: &str) -> Model {
        let suffix = match protocol {
            Protocol::OpenAiChat => ":completions",
            Protocol::OpenAiResponses => ":responses",
            Protocol::Anthropic => ":messages",
            _ => "",
        };
        let row = HttpProvider::built_in(vendor)
            .filter(|_| !suffix.is_empty() || matches!(vendor, "google" | "bedrock"));
        let provider =
            row.unwrap_or_else(|| HttpProvider::new("other", protocol, self.server.url()));
        Model::from_provider(provider.connection(self.connection()), &format!("{name}{suffix}"))
            .retry(Retry::none())
    }
}

/// The recorded status and headers, with `body` cut at places that depend only on its length.
fn recorded(exchange: &Exchange, body: Vec<u8>) -> Answer {
    let size = 16 + seeded(body.len() as u64).random_range(0..2_000);
    let headers = exchange.response.headers.iter().flatten();
    let headers = headers.filter(|(name, _)| !FRAMING.contains(&&*name.to_lowercase()));
    let answer = Answer::new(exchange.response.status, body).in_pieces(size);
    headers.fold(answer, |answer, (name, value)| {
        answer.header(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    })
}

/// A tool for each valid name that the reply calls.
fn tools(exchange: &Exchange) -> Toolkit<()> {
    let names = exchange.expected_calls().iter().filter_map(|call| call["name"].as_str());
    names.fold(Toolkit::new(), |tools, name| {
        let definition = ToolDefinition::new(name, "A recorded tool.", Schema::empty());
        let tool = FnTool::from_definition(definition, |_: Context, _: Value| async { Ok(()) });
        let more = tools.clone().with(tool);
        if more.validate().is_ok() { more } else { tools }
    })
}
