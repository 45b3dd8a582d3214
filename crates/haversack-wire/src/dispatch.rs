//! Sending one request, with retries.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::Result;
use crate::message::{Message, Role};
use crate::output::Lowered;
use crate::provider::Provider;
use crate::reply::{ChunkSink, Reply, ReplyBuilder};
use crate::request::{Request, ToolChoice};
use crate::retry::Retry;

/// Sends `request` to `provider`, and passes the reply's pieces to `sink` as they arrive.
///
/// # Errors
/// The provider's last error.
pub async fn send(
    provider: &dyn Provider,
    request: &Request,
    retry: &Retry,
    sink: Option<ChunkSink>,
) -> Result<Reply> {
    let mut request = with_choice_in_force(request);
    let (sink, reached) = sink.map(watched).unzip();
    let mut retries = 0;
    loop {
        let error = match attempt(provider, &request, sink.clone()).await {
            Ok(reply) => return Ok(reply),
            Err(error) if error.provider().is_none() => error.with_provider(provider.name()),
            Err(error) => error,
        };
        if reached.as_ref().is_some_and(|reached| reached.load(Ordering::Relaxed)) {
            return Err(error);
        }
        if error.is_models_fault() && retry.allows(retries) {
            // Only this request carries the note; the conversation does not keep it.
            let note = format!("Your reply was rejected: {}\nTry again.", error.message());
            request.to_mut().history.push(Message::user(note));
        } else {
            retry.pause(retries, error).await?;
        }
        retries += 1;
    }
}

async fn attempt(
    provider: &dyn Provider,
    request: &Request,
    sink: Option<ChunkSink>,
) -> Result<Reply> {
    let lower = |output| Lowered::new(provider, request, output, sink.clone()).map(Box::new);
    let lowered = request.output.as_ref().map(lower).transpose()?;
    let (request, sink) = match &lowered {
        Some(lowered) => (&lowered.request, lowered.sink.clone()),
        None => (request, sink),
    };
    let mut reply = ReplyBuilder::with_sink(request, sink);
    provider.send(request, &mut reply).await?;
    reply.check_arguments()?;
    Ok(match lowered {
        Some(lowered) => lowered.finish(reply.build()),
        None => reply.build(),
    })
}

/// `sink`, and a flag that says whether anything has reached it.
fn watched(sink: ChunkSink) -> (ChunkSink, Arc<AtomicBool>) {
    let reached = Arc::new(AtomicBool::new(false));
    let flag = reached.clone();
    let sink = move |chunk| {
        flag.store(true, Ordering::Relaxed);
        sink(chunk);
    };
    (Arc::new(sink), reached)
}

/// A forced choice of tool lapses once a tool has answered, or the loop could never end.
fn with_choice_in_force(request: &Request) -> Cow<'_, Request> {
    let mut request = Cow::Borrowed(request);
    if matches!(request.params.tool_choice, Some(ToolChoice::Required | ToolChoice::Tool(_)))
        && request.history.last().is_some_and(|last| last.role() == Role::Tool)
    {
        request.to_mut().params.tool_choice = None;
    }
    request
}
