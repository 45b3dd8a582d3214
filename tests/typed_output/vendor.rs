//! A vendor on loopback, and what its requests ask for.

use haversack::{Call, Model, OutputMode, Protocol, Response, Retry, tool};
use haversack_testkit::replies::Wire;
use haversack_testkit::requests;
use haversack_testkit::server::{Answer, Received, Server};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub(crate) const MODES: [OutputMode; 4] =
    [OutputMode::Auto, OutputMode::Native, OutputMode::Tool, OutputMode::Json];

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct Book {
    pub(crate) title: String,
    pub(crate) year: u16,
}

pub(crate) const DUNE: &str = r#"{"title": "Dune Messiah", "year": 1969}"#;

pub(crate) fn dune() -> Book {
    Book { title: "Dune Messiah".into(), year: 1969 }
}

/// Gives the year of a book.
#[tool]
pub(crate) fn year_of(title: &str) -> u16 {
    if title.starts_with("Dune") { 1969 } else { 0 }
}

pub(crate) fn every_wire_and_mode() -> impl Iterator<Item = (Wire, OutputMode)> {
    Wire::all().flat_map(|wire| MODES.map(|mode| (wire, mode)))
}

/// What a vendor does with one request.
#[derive(Clone)]
pub(crate) enum Turn {
    /// Gives this JSON in the way that the request asks for.
    Answer(String),
    Text(&'static str),
    Call(&'static str, String),
    Raw(Answer),
}

pub(crate) fn answer(json: &str) -> Turn {
    Turn::Answer(json.to_owned())
}

pub(crate) struct Vendor {
    pub(crate) wire: Wire,
    server: Server,
}

impl Vendor {
    /// Takes `turns` in order, and the last one again after that.
    pub(crate) fn new(wire: Wire, turns: impl IntoIterator<Item = Turn>) -> Self {
        let turns = Vec::from_iter(turns);
        Self::with(wire, move |_, index| turns[index.min(turns.len() - 1)].clone())
    }

    pub(crate) fn with(
        wire: Wire,
        turn: impl Fn(&Received, usize) -> Turn + Send + Sync + 'static,
    ) -> Self {
        let server = Server::with(move |request, index| {
            let id = format!("call_{index}");
            match turn(request, index) {
                Turn::Answer(json) if offers_answer_tool(request) => {
                    wire.reply("", &[(&id, "final_answer", &json)])
                }
                Turn::Answer(json) => wire.text(&json),
                Turn::Text(text) => wire.text(text),
                Turn::Call(tool, arguments) => wire.reply("", &[(&id, tool, &arguments)]),
                Turn::Raw(answer) => answer,
            }
        });
        Self { wire, server }
    }

    /// A model that has native output beside tools.
    pub(crate) fn model(&self) -> Model {
        self.named(match self.wire.protocol {
            Protocol::Gemini => "google/gemini-3-flash-preview",
            _ => self.wire.model_id(),
        })
    }

    pub(crate) fn named(&self, id: &str) -> Model {
        Model::new(id).base_url(self.server.url()).api_key("key").retry(Retry::none())
    }

    /// Makes `call` plainly or as a stream, as the wire has it.
    pub(crate) async fn send<F: 'static>(
        &self,
        call: Call<'_, F>,
    ) -> haversack::Result<Response<F>> {
        if self.wire.stream { call.stream().await?.finish().await } else { call.await }
    }

    pub(crate) fn requests(&self) -> Vec<Received> {
        self.server.requests()
    }

    /// The mode in which the newest request asks for its answer. A user's parser has none.
    pub(crate) fn mode_asked(&self) -> Option<OutputMode> {
        let request = self.requests().pop().expect("a request");
        if self.native_schema(&request.json()).is_some() {
            Some(OutputMode::Native)
        } else if offers_answer_tool(&request) {
            Some(OutputMode::Tool)
        } else {
            request.body.contains("must fit this JSON schema").then_some(OutputMode::Json)
        }
    }

    pub(crate) fn native_schema<'a>(&self, body: &'a Value) -> Option<&'a Value> {
        body.pointer(match self.wire.protocol {
            Protocol::OpenAiChat => "/response_format/json_schema/schema",
            Protocol::OpenAiResponses => "/text/format/schema",
            Protocol::Anthropic => "/output_config/format/schema",
            _ => "/generationConfig/responseJsonSchema",
        })
    }

    /// The schema of the first tool in `body`, and whether it is marked strict.
    pub(crate) fn tool_schema<'a>(&self, body: &'a Value) -> (&'a Value, bool) {
        let (tool, field) = match self.wire.protocol {
            Protocol::OpenAiChat => (&body["tools"][0]["function"], "parameters"),
            Protocol::OpenAiResponses => (&body["tools"][0], "parameters"),
            Protocol::Anthropic => (&body["tools"][0], "input_schema"),
            _ => (&body["tools"][0]["functionDeclarations"][0], "parametersJsonSchema"),
        };
        (&tool[field], tool["strict"] == true)
    }
}

/// The name of any model on a compatible server, whose extra fields no first-party API knows.
pub(crate) const GUEST: &str = "guest";

impl Drop for Vendor {
    fn drop(&mut self) {
        let test = std::thread::current();
        for request in self.requests().iter().filter(|request| request.json()["model"] != GUEST) {
            requests::export(test.name().unwrap_or_default(), self.wire.protocol, request);
        }
    }
}

fn offers_answer_tool(request: &Received) -> bool {
    request.body.contains(r#""name":"final_answer""#)
}
