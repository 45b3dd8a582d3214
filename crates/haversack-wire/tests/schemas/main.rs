//! Schemas as providers receive them, and as they are enforced.

mod answers;
mod attributes;
mod drafts;
mod generate;
mod hostile;
mod narrowing;
mod near_misses;
mod partial;
mod patterns;
mod properties;
mod reading;
mod refusals;
mod rewriting;
mod shapes;
mod suite;

use haversack_testkit::server::{Answer, Server};
use haversack_wire::{
    Connection, History, Limits, Message, Providers, Request, Result, Retry, Schema, ToolSpec, send,
};
use serde_json::{Value, json};

/// A provider's prefix and perhaps a model, and what the tool says about strict mode.
type Target = (&'static str, Option<bool>);

const OPENAI: Target = ("openai", None);
const OPENAI_PLAIN: Target = ("openai", Some(false));
const ANTHROPIC: Target = ("anthropic", None);
const ANTHROPIC_STRICT: Target = ("anthropic", Some(true));
const GEMINI: Target = ("google", None);
const COMPATIBLE: Target = ("ollama", None);
const ROUTED: Target = ("openrouter/google/gemini-2.5-flash", None);
const TARGETS: [Target; 7] =
    [OPENAI, OPENAI_PLAIN, ANTHROPIC, ANTHROPIC_STRICT, GEMINI, COMPATIBLE, ROUTED];

/// The body of a request that offers `tools`.
async fn body_with(prefix: &str, tools: Vec<ToolSpec>) -> Result<Value> {
    let server = Server::new([Answer::json("{}").status(400)]);
    let (prefix, model) = prefix.split_once('/').unwrap_or((prefix, "model"));
    let mut request = Request::new(model, History::from(vec![Message::user("Hello")]));
    request.connection = Connection::new().base_url(server.url()).api_key("key");
    request.tools = tools.into();
    let provider = Providers::new().get(prefix).unwrap();
    let error = send(&*provider, &request, &Retry::none(), None).await.unwrap_err();
    server.requests().first().map(|request| request.json()).ok_or(error)
}

/// A tool's schema as `target` receives it, and whether it is marked strict.
async fn sent((prefix, strict): Target, schema: &Schema) -> Result<(Value, bool)> {
    let tool = ToolSpec::new("tool", "", schema.clone());
    let tool = strict.into_iter().fold(tool, ToolSpec::with_strict);
    let body = body_with(prefix, vec![tool]).await?;
    let places = ["/function", "/functionDeclarations/0", ""];
    let tool = places.iter().find_map(|place| body["tools"][0].pointer(place)).unwrap();
    let schema =
        ["parameters", "input_schema", "parametersJsonSchema"].iter().find_map(|key| tool.get(key));
    Ok((schema.unwrap().clone(), tool["strict"] == json!(true)))
}

fn read(schema: &Schema, value: &Value) -> Result<Value, String> {
    schema.read(&value.to_string(), &Limits::default()).map_err(|invalid| invalid.to_string())
}
