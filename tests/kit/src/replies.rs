//! The same small replies in each protocol, plain and streamed.

use haversack::{Model, Protocol, Response, Result, Retry};
use serde_json::{Value, json};

use crate::server::{Answer, Server};

/// The key that [`Wire::model`] sends.
pub const KEY: &str = "sk-test-0123456789";

/// A protocol, plain or streamed.
#[derive(Clone, Copy, Debug)]
pub struct Wire {
    /// The protocol.
    pub protocol: Protocol,
    /// Whether replies are streams.
    pub stream: bool,
}

/// A call's id, its tool, and its arguments as JSON text.
pub type Call<'a> = (&'a str, &'a str, &'a str);

/// Stands for the arguments in a body until it is text, since they may be too deep for a `Value`.
const ARGUMENTS: &str = "\"<arguments>\"";

impl Wire {
    /// Chat Completions, plain.
    pub const CHAT: Self = Self { protocol: Protocol::OpenAiChat, stream: false };

    /// All eight.
    pub fn all() -> impl Iterator<Item = Self> {
        use Protocol::{Anthropic, Gemini, OpenAiChat, OpenAiResponses};
        let both = |protocol| [false, true].map(|stream| Self { protocol, stream });
        [OpenAiChat, OpenAiResponses, Anthropic, Gemini].into_iter().flat_map(both)
    }

    /// The id of a model that speaks the protocol.
    pub fn model_id(self) -> &'static str {
        match self.protocol {
            Protocol::OpenAiChat => "openai/gpt-5-mini:completions",
            Protocol::OpenAiResponses => "openai/gpt-5-mini",
            Protocol::Anthropic => "anthropic/claude-haiku-4-5",
            _ => "google/gemini-2.5-flash",
        }
    }

    /// A model that speaks the protocol to `server`, with [`KEY`] and without retries.
    pub fn model(self, server: &Server) -> Model {
        Model::new(self.model_id()).base_url(server.url()).api_key(KEY).retry(Retry::none())
    }

    /// Sends `call`, plain or streamed.
    pub async fn send<'a, F: 'a, C: 'a>(
        self,
        call: haversack::Call<'a, F, C>,
    ) -> Result<Response<F, C>> {
        if self.stream { call.stream().await?.finish().await } else { call.await }
    }

    /// A reply of text alone.
    pub fn text(self, text: &str) -> Answer {
        self.reply(text, &[])
    }

    /// A reply of text and then calls.
    pub fn reply(self, text: &str, calls: &[Call<'_>]) -> Answer {
        let pieces = self.pieces(text, calls);
        if self.stream { Answer::events(pieces) } else { Answer::json(&pieces[0]) }
    }

    /// The data of each event, or the one body.
    pub fn pieces(self, text: &str, calls: &[Call<'_>]) -> Vec<String> {
        let (plain, events) = match self.protocol {
            Protocol::OpenAiChat => chat(text, calls),
            Protocol::OpenAiResponses => responses(text, calls),
            Protocol::Anthropic => anthropic(text, calls),
            _ => gemini(text, calls),
        };
        let mut arguments = calls.iter().map(|(_, _, arguments)| *arguments);
        let mut fill = |piece: Value| match piece {
            Value::String(word) => word,
            json => {
                let json = json.to_string();
                let mut between = json.split(ARGUMENTS);
                let first = between.next().unwrap_or_default().to_owned();
                between.fold(first, |all, next| all + arguments.next().unwrap_or("{}") + next)
            }
        };
        if self.stream { events.into_iter().map(fill).collect() } else { vec![fill(plain)] }
    }

    /// The body, or the event, of an overloaded server.
    pub fn overloaded(self) -> Value {
        let message = "Overloaded";
        match self.protocol {
            Protocol::OpenAiChat => json!({"error": {"code": 503, "message": message}}),
            Protocol::OpenAiResponses if self.stream => {
                json!({"type": "error", "code": "server_error", "message": message})
            }
            Protocol::OpenAiResponses => {
                json!({"error": {"code": "server_error", "message": message}})
            }
            Protocol::Anthropic => {
                json!({"type": "error", "error": {"type": "overloaded_error", "message": message}})
            }
            _ => json!({"error": {"code": 503, "status": "UNAVAILABLE", "message": message}}),
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

fn chat(text: &str, calls: &[Call<'_>]) -> (Value, Vec<Value>) {
    let reason = if calls.is_empty() { "stop" } else { "tool_calls" };
    let calls = calls.iter().enumerate().map(|(index, (id, name, arguments))| {
        json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    });
    let message = json!({"role": "assistant", "content": text, "tool_calls": Value::from_iter(calls.clone())});
    let deltas = words(text).map(|word| json!({"content": word}));
    let deltas = deltas.chain(calls.map(|call| json!({"tool_calls": [call]})));
    let mut events: Vec<Value> =
        deltas.map(|delta| json!({"choices": [{"index": 0, "delta": delta}]})).collect();
    events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
    events.push("[DONE]".into());
    (json!({"choices": [{"index": 0, "message": message, "finish_reason": reason}]}), events)
}

fn responses(text: &str, calls: &[Call<'_>]) -> (Value, Vec<Value>) {
    let message = |content: Value| json!({"type": "message", "id": "msg_1", "role": "assistant", "content": content});
    let mut output =
        vec![message(json!([{"type": "output_text", "text": text, "annotations": []}]))];
    let mut events = vec![
        json!({"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": message(json!([]))}),
    ];
    events.extend(words(text).map(|word| {
        json!({"type": "response.output_text.delta", "item_id": "msg_1", "output_index": 0, "content_index": 0, "delta": word})
    }));
    output.extend(calls.iter().enumerate().map(|(index, (id, name, arguments))| {
        json!({"type": "function_call", "id": format!("fc_{index}"), "call_id": id, "name": name, "arguments": arguments})
    }));
    events.extend(output.iter().enumerate().map(|(index, item)| {
        json!({"type": "response.output_item.done", "output_index": index, "item": item})
    }));
    let response =
        json!({"id": "resp_1", "object": "response", "status": "completed", "output": output});
    events.push(json!({"type": "response.completed", "response": response}));
    (response, events)
}

fn anthropic(text: &str, calls: &[Call<'_>]) -> (Value, Vec<Value>) {
    let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    let start = |index: usize, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: usize, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index: usize| json!({"type": "content_block_stop", "index": index});
    let mut content = vec![json!({"type": "text", "text": text})];
    let mut events = vec![
        json!({"type": "message_start", "message": {"id": "msg_1", "type": "message", "content": []}}),
        start(0, json!({"type": "text", "text": ""})),
    ];
    events.extend(words(text).map(|word| delta(0, json!({"type": "text_delta", "text": word}))));
    events.push(stop(0));
    for (index, (id, name, arguments)) in (1..).zip(calls) {
        content.push(json!({"type": "tool_use", "id": id, "name": name, "input": "<arguments>"}));
        events.push(start(index, json!({"type": "tool_use", "id": id, "name": name, "input": {}})));
        events.push(delta(index, json!({"type": "input_json_delta", "partial_json": arguments})));
        events.push(stop(index));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}}));
    events.push(json!({"type": "message_stop"}));
    (json!({"id": "msg_1", "type": "message", "content": content, "stop_reason": reason}), events)
}

fn gemini(text: &str, calls: &[Call<'_>]) -> (Value, Vec<Value>) {
    let reply = |parts: Vec<Value>, reason: Option<&str>| json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}]});
    let calls = calls.iter().map(
        |(id, name, _)| json!({"functionCall": {"id": id, "name": name, "args": "<arguments>"}}),
    );
    let parts = words(text).map(|word| json!({"text": word})).chain(calls.clone());
    let mut events: Vec<Value> = parts.map(|part| reply(vec![part], None)).collect();
    events.push(reply(vec![json!({"text": ""})], Some("STOP")));
    (reply(std::iter::once(json!({"text": text})).chain(calls).collect(), Some("STOP")), events)
}
