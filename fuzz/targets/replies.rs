//! Any body is a reply or an error, the same wherever it is cut. A reply can be saved and sent on.
//!
//! The first line of the input picks the model, the next model, and the lengths of the pieces.

#![no_main]

use std::collections::{HashMap, HashSet};

use haversack_fuzz::{Exchange, MODELS, encoded, exchange, first_line, pieces};
use haversack_wire::{Chunk, ErrorKind, History, Message, Reply, Request, ToolResult};
use serde::de::IgnoredAny;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    haversack_fuzz::mutate("replies", data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let ([first, next, sizes @ ..], body) = first_line(input) else { return };
    let [first, next] = [first, next].map(|pick| MODELS[usize::from(*pick) % MODELS.len()]);
    let request = Request::new(first.1, vec![Message::user("Hi")].into());
    let read = |body: &[&[u8]]| exchange(first.0, &request, http::Response::builder(), body);

    let whole = read(&[body]);
    assert_eq!(seen(&whole), seen(&read(&pieces(body, sizes))));
    let Ok(reply) = whole.reply else { return };

    let history = answered(request.history.clone(), &reply);
    history.validate().unwrap();
    assert_eq!(History::from_json(history.to_json()).unwrap(), history);
    for (prefix, model) in [first, next] {
        match encoded(prefix, &Request::new(model, history.clone())) {
            Ok(body) => is_json(&body),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}"),
        }
    }
});

fn is_json(body: &[u8]) {
    let body = str::from_utf8(body).unwrap();
    serde_json::from_str::<IgnoredAny>(body).unwrap_or_else(|why| panic!("{why}: {body}"));
}

/// What the caller sees, with our own random ids of calls replaced by numbers.
fn seen(exchange: &Exchange) -> String {
    let reply = exchange.reply.as_ref().map_err(|error| error.kind());
    let mut ids = HashMap::new();
    for chunk in &exchange.chunks {
        if let Chunk::ToolCallStart { id, .. } = chunk {
            ids.insert(id.as_str(), ids.len());
        }
    }
    let shown = format!("{:?} {reply:?}", exchange.chunks);
    ids.iter().fold(shown, |shown, (id, number)| shown.replace(id, &number.to_string()))
}

fn answered(mut history: History, reply: &Reply) -> History {
    let mut ids = HashSet::new();
    assert!(reply.message.tool_calls().all(|call| ids.insert(call.provider_id())));
    let results = reply.message.tool_calls().map(|call| ToolResult::new(call, "done"));
    let next = if ids.is_empty() { Message::user("And?") } else { Message::tool_results(results) };
    history.extend([reply.message.clone(), next]);
    history
}
