//! The provider and the embedder, on tiny models that the tests make and a hub that they serve.
//! The real models are tested in the workspace's `tests/real_model.rs`.

mod constrained;
mod download;
mod embedder;
mod fake_hub;
mod files;
mod generation;
mod granite;
mod tiny;

use haversack_local::Local;
use haversack_wire::{Chunk, History, Message, Reply, Request, Result, Retry, Schema, ToolSpec};
use std::sync::{Arc, Mutex};

fn request(model: &str, question: &str) -> Request {
    Request::new(model, History::from(vec![Message::user(question)]))
}

fn tool(name: &str, schema: serde_json::Value) -> ToolSpec {
    ToolSpec::new(name, "", Schema::new(schema).unwrap())
}

async fn send(local: &Local, request: &Request) -> Result<Reply> {
    haversack_wire::send(local, request, &Retry::none(), None).await
}

async fn stream(local: &Local, request: &Request) -> (Reply, Vec<Chunk>) {
    let chunks = Arc::new(Mutex::new(Vec::new()));
    let seen = chunks.clone();
    let sink = Arc::new(move |chunk| seen.lock().unwrap().push(chunk));
    let mut request = request.clone();
    request.stream = true;
    let reply = haversack_wire::send(local, &request, &Retry::none(), Some(sink)).await.unwrap();
    let chunks = chunks.lock().unwrap().clone();
    (reply, chunks)
}
