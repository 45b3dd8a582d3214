//! A server that stands for a vendor.

use haversack::{
    Call, Error, Event, HttpProvider, Model, Protocol, Response, Result, Retry, Text, tool, tools,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::requests;
use haversack_testkit::server::{Answer, Received, Server};
use serde_json::Value;

use crate::streamer;

pub(crate) const GPT: &str = "openai/gpt-5-mini";
pub(crate) const GPT_CHAT: &str = "openai/gpt-5-mini:completions";
pub(crate) const CLAUDE: &str = "anthropic/claude-haiku-4-5";
pub(crate) const GEMINI: &str = "google/gemini-3-flash";
pub(crate) const ROUTER: &str = "openrouter/moonshotai/kimi";
pub(crate) const DEEPSEEK: &str = "deepseek/deepseek-v4-flash";
pub(crate) const MISTRAL: &str = "mistral/mistral-small-latest";

/// A model of each protocol whose replies hold thoughts and signatures.
pub(crate) const THINKERS: [&str; 4] = [GPT, CLAUDE, GEMINI, ROUTER];

/// Each of `ids`, plain and streamed.
pub(crate) fn both_ways<const N: usize>(ids: [&str; N]) -> impl Iterator<Item = (&str, bool)> {
    ids.into_iter().flat_map(|id| [(id, false), (id, true)])
}

pub(crate) fn protocol_of(id: &str) -> Protocol {
    match id.split('/').next() {
        _ if id.ends_with(":completions") => Protocol::OpenAiChat,
        Some("openai") => Protocol::OpenAiResponses,
        Some("anthropic") => Protocol::Anthropic,
        Some("google") => Protocol::Gemini,
        _ => Protocol::OpenAiChat,
    }
}

/// The time of high water.
#[tool]
pub(crate) fn tide(port: &str) -> String {
    format!("{port}: six")
}

pub(crate) struct Vendor {
    id: String,
    wire: Wire,
    server: Server,
}

impl Vendor {
    /// Gives the plain `replies` in order, or with `stream` the events that a server makes of them.
    pub(crate) fn new(id: &str, stream: bool, replies: impl IntoIterator<Item = Value>) -> Self {
        let answer = |reply: Value| match stream {
            true => streamer::answer(protocol_of(id), &reply),
            false => Answer::json(reply),
        };
        Self::on(id, stream, Server::new(replies.into_iter().map(answer)))
    }

    /// Gives one stream, with these events.
    pub(crate) fn streaming(id: &str, events: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::on(id, true, Server::new([Answer::events(events)]))
    }

    pub(crate) fn on(id: &str, stream: bool, server: Server) -> Self {
        Self { id: id.to_owned(), wire: Wire { protocol: protocol_of(id), stream }, server }
    }

    pub(crate) fn model(&self) -> Model {
        Model::new(&*self.id).base_url(self.server.url()).api_key("test").retry(Retry::none())
    }

    /// This server, as a provider of another name.
    pub(crate) fn gateway(&self, name: &str) -> HttpProvider {
        HttpProvider::new(name, self.wire.protocol, self.server.url())
    }

    /// A question, with the tool `tide`.
    pub(crate) fn question(&self) -> Call<'static> {
        self.model().call("When is high water?").tools(tools![tide])
    }

    pub(crate) async fn try_send<C: 'static>(
        &self,
        call: Call<'_, Text, C>,
    ) -> Result<Response<Text, C>> {
        self.wire.send(call).await
    }

    pub(crate) async fn send<C: 'static>(&self, call: Call<'_, Text, C>) -> Response<Text, C> {
        self.try_send(call).await.unwrap_or_else(|error| panic!("{}: {error}", self.id))
    }

    pub(crate) async fn ask(&self) -> Response {
        self.send(self.question()).await
    }

    pub(crate) async fn failure(&self) -> Error {
        self.try_send(self.question()).await.expect_err("the reply is no success")
    }

    /// The error of a call that must fail before anything is sent.
    pub(crate) async fn refusal(&self, call: Call<'_>) -> Error {
        let before = self.requests().len();
        let error = self.try_send(call).await.expect_err("the call is refused");
        assert_eq!(self.requests().len(), before, "{} was sent: {error}", self.id);
        error
    }

    /// Runs the tools of `response`, and sends their results to this vendor.
    pub(crate) async fn answer(&self, response: &Response) -> Response {
        self.send(response.resume(response.execute_tools().await).model(self.model())).await
    }

    pub(crate) fn requests(&self) -> Vec<Received> {
        self.server.requests()
    }

    /// The newest request.
    pub(crate) fn last(&self) -> Received {
        self.requests().pop().expect("a request was sent")
    }

    /// The conversation in the newest request.
    pub(crate) fn conversation(&self) -> Value {
        self.last().json()[self.conversation_field()].take()
    }

    pub(crate) fn conversation_field(&self) -> &'static str {
        match self.wire.protocol {
            Protocol::OpenAiResponses => "input",
            Protocol::Gemini => "contents",
            _ => "messages",
        }
    }
}

impl Drop for Vendor {
    fn drop(&mut self) {
        if self.id.starts_with("openai/") || self.wire.protocol != Protocol::OpenAiChat {
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            self.requests()
                .iter()
                .for_each(|sent| requests::export(&test, self.wire.protocol, sent));
        }
    }
}

/// Streams `call` to its end.
pub(crate) async fn events_of(call: Call<'_>) -> (Vec<Event>, Response) {
    let mut stream = call.stream().await.unwrap();
    let mut events = Vec::new();
    while let Some(event) = stream.next_event().await {
        events.push(event.unwrap());
    }
    (events, stream.finish().await.unwrap())
}

/// `value` as JSON, with each of the conversation's call ids, which are random, as `#0`, `#1`, ….
pub(crate) fn numbered(value: &impl serde::Serialize, response: &Response) -> Value {
    let calls = response.messages().tool_calls().enumerate();
    let json = serde_json::to_string(value).unwrap();
    let json = calls.fold(json, |json, (n, call)| json.replace(call.id(), &format!("#{n}")));
    serde_json::from_str(&json).unwrap()
}

/// The items of an array; anything else has none.
pub(crate) fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
