//! The replies of a job, made before it starts.

use serde_json::{Value, json};
use workload::{Job, TOOLS, Workload, text};

use super::protocol::Protocol;
use super::{anthropic, chat, gemini, responses};

/// About what a model writes at a time when it writes JSON.
const TYPED_DELTA_BYTES: usize = 8;

impl Protocol {
    pub const CHAT: Self = chat::PROTOCOL;
    pub const RESPONSES: Self = responses::PROTOCOL;
    pub const ANTHROPIC: Self = anthropic::PROTOCOL;
    pub const GEMINI: Self = gemini::PROTOCOL;
}

pub(super) fn replies(job: Job, protocol: Protocol) -> Vec<Vec<u8>> {
    let call = |page: usize| {
        let arguments = json!({"query": "Brest", "page": page, "limit": job.result_bytes()});
        plain(&(protocol.call)(&format!("{page:024}"), TOOLS[TOOLS.len() - 1].0, &arguments))
    };
    let answer = match job.workload {
        Workload::Stream => events(&(protocol.stream)(&Vec::from_iter(text::deltas(job.size)))),
        Workload::Typed => {
            let json = text::typed_answer(job.size);
            let delta = |start: usize| &json[start..json.len().min(start + TYPED_DELTA_BYTES)];
            let deltas: Vec<&str> = (0..json.len()).step_by(TYPED_DELTA_BYTES).map(delta).collect();
            events(&(protocol.stream)(&deltas))
        }
        _ => plain(&(protocol.answer)(&text::answer(job.calls()))),
    };
    (1..=job.calls()).map(call).chain([answer]).collect()
}

fn plain(body: &Value) -> Vec<u8> {
    let body = body.to_string();
    let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}").into()
}

/// Each event is an HTTP chunk of its own, as it is when a model writes them one by one.
fn events(events: &[String]) -> Vec<u8> {
    let headers = "content-type: text/event-stream\r\ntransfer-encoding: chunked";
    let chunks = events.iter().map(|event| format!("{:x}\r\n{event}\r\n", event.len()));
    format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{}0\r\n\r\n", chunks.collect::<String>()).into()
}
