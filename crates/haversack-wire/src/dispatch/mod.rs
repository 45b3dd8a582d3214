//! Sending one request, with retries.

mod amend;
mod count;
mod segments;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, ErrorKind, Result};
use crate::message::{Message, Role};
use crate::output::Lowered;
use crate::provider::Provider;
use crate::reply::{ChunkSink, Reply, ReplyBuilder, Usage};
use crate::request::{Attempt, Request, ToolChoice};
use crate::retry::Retry;

/// Twice as many as Gemini's longest reply takes.
const MOST_SEGMENTS: usize = 64;

/// Sends `request` to `provider`, and passes the reply's pieces to `sink` as they arrive. The
/// reply's usage is that of all attempts.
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
    let first = segment(provider, &mut request, retry, sink.clone()).await?;
    if !segments::goes_on(&first) {
        return Ok(first);
    }
    Box::pin(go_on(provider, &request, retry, sink, first)).await
}

async fn go_on(
    provider: &dyn Provider,
    request: &Request,
    retry: &Retry,
    sink: Option<ChunkSink>,
    mut reply: Reply,
) -> Result<Reply> {
    for _ in 1..MOST_SEGMENTS {
        let mut next = Cow::Borrowed(request);
        next.to_mut().history.push(reply.message.clone());
        let more = segment(provider, &mut next, retry, sink.clone()).await?;
        reply = segments::joined(reply, more, &request.limits)?;
        if !segments::goes_on(&reply) {
            return Ok(reply);
        }
    }
    let message =
        format!("the reply has not ended after {MOST_SEGMENTS} segments; set `max_tokens`");
    Err(Error::new(ErrorKind::LimitExceeded, message).with_provider(provider.name()))
}

/// Gets the reply, or one segment of it, within the retries.
async fn segment(
    provider: &dyn Provider,
    request: &mut Cow<'_, Request>,
    retry: &Retry,
    sink: Option<ChunkSink>,
) -> Result<Reply> {
    let (sink, reached) = sink.map(watched).unzip();
    let mut usage = Usage::default();
    let mut retries = 0;
    let mut has_paid = false;
    loop {
        let error = match attempt(provider, request, sink.clone(), &mut usage).await {
            Ok(reply) => return Ok(Reply { usage, ..reply }),
            Err(error) if error.provider().is_none() => error.with_provider(provider.name()),
            Err(error) => error,
        };
        if reached.as_ref().is_some_and(|reached| reached.load(Ordering::Relaxed)) {
            return Err(error);
        }
        // What cut a long reply twice, such as a gateway's own time limit, would cut it again.
        if error.is_costly() && std::mem::replace(&mut has_paid, true) {
            return Err(error.with_retryable(false));
        }
        if amend::amend(request, &error) {
            continue;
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
    spent: &mut Usage,
) -> Result<Reply> {
    let with_found = request.with_found_tools(provider);
    let request = with_found.as_deref().unwrap_or(request);
    let lower = |output| Lowered::new(provider, request, output, sink.clone()).map(Box::new);
    let lowered = request.output.as_ref().map(lower).transpose()?;
    let (request, sink) = match &lowered {
        Some(lowered) => (&lowered.request, lowered.sink.clone()),
        None => (request, sink),
    };
    let mut metered = Metered { provider, request, spent, reply: None };
    let reply = metered.reply.insert(ReplyBuilder::with_sink(request, sink));
    provider.send(request, reply).await?;
    reply.check_arguments()?;
    let reply = metered.close(true).expect("the reply is taken only here").build();
    drop(metered);
    Ok(match lowered {
        Some(lowered) => lowered.finish(reply),
        None => reply,
    })
}

/// A reply whose cost is counted even if it fails, or its future is dropped.
struct Metered<'a> {
    provider: &'a dyn Provider,
    request: &'a Request,
    spent: &'a mut Usage,
    reply: Option<ReplyBuilder>,
}

impl Metered<'_> {
    fn close(&mut self, has_replied: bool) -> Option<ReplyBuilder> {
        let mut reply = self.reply.take()?;
        let usage = *reply.usage_mut();
        *self.spent += usage;
        if let Some(meter) = &self.request.meter {
            meter.0(Attempt {
                provider: self.provider.name(),
                model: &self.request.model,
                answering_model: reply.model(),
                usage,
                has_replied,
            });
        }
        Some(reply)
    }
}

impl Drop for Metered<'_> {
    fn drop(&mut self) {
        self.close(false);
    }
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
