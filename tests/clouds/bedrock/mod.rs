//! Bedrock. Each request that is made here is also given to botocore, by `check.py`.

mod histories;
mod replies;
mod requests;
mod signing;

use haversack::{Credential, Model, Protocol};
use haversack_testkit::requests::export;
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

pub(crate) const CLAUDE: &str = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const NOVA: &str = "us.amazon.nova-pro-v1:0";
const LLAMA: &str = "us.meta.llama4-maverick-17b-instruct-v1:0";
const ARN: &str = "arn:aws:bedrock:eu-west-3:000000000000:application-inference-profile/a1b2c3";

/// `check.py` knows them too.
const SECRET: &str = "secret/for+the/tests";
const SESSION: &str = "session/for+the/tests=";

/// Gives `answers` in order, and the last one again after that.
pub(crate) fn server(answers: impl IntoIterator<Item = Answer>) -> Server {
    let answers = Vec::from_iter(answers);
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    Server::with(move |request, index| {
        export(&test, Protocol::Bedrock, request);
        answers[index.min(answers.len() - 1)].clone()
    })
}

pub(crate) fn keys() -> Credential {
    Credential::aws("AKIDFORTHETESTS", SECRET, Some(SESSION))
}

pub(crate) fn model(name: &str, server: &Server) -> Model {
    crate::model_at(&format!("bedrock/{name}"), server).credentials(keys()).region("us-east-1")
}

pub(crate) fn body(content: Value, stop_reason: &str) -> Value {
    json!({
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": stop_reason,
        "usage": {"inputTokens": 3, "outputTokens": 5},
    })
}

pub(crate) fn text(text: &str) -> Answer {
    Answer::json(body(json!([{"text": text}]), "end_turn"))
}

pub(crate) fn tide_call() -> Value {
    json!({"toolUse": {"toolUseId": "tooluse_a", "name": "tide", "input": {"port": "Brest"}}})
}

/// Each message as its role's first letter and the kinds of its blocks.
fn outline(request: &Value) -> String {
    let line = |message: &Value| {
        let blocks = message["content"].as_array().unwrap().iter();
        let kinds = blocks.map(|block| block.as_object().unwrap().keys().next().unwrap().as_str());
        format!("{}:{}", &message["role"].as_str().unwrap()[..1], Vec::from_iter(kinds).join(","))
    };
    Vec::from_iter(request["messages"].as_array().unwrap().iter().map(line)).join(" ")
}
