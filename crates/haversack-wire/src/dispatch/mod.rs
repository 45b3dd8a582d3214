//! Sending one request, with retries.

mod amend;
mod attempt;
mod count;
mod media;
mod segments;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use self::attempt::{attempt, attempt_within_budget};
use crate::error::{Error, ErrorKind, Result};
use crate::future::out_of_line;
use crate::message::{Message, Role};
use crate::money::Cost;
use crate::provider::Provider;
use crate::reply::{ChunkSink, Reply};
use crate::request::{Request, ToolChoice};
use crate::retry::Retry;
use crate::telemetry::Stopwatch;

/// Twice as many as Gemini's longest reply takes.
const MOST_SEGMENTS: usize = 64;

/// Sends `request` to `provider`, and passes the reply's pieces to `sink` as they arrive. The
/// reply's usage and cost are those of all attempts.
///
/// # Errors
/// The provider's last error.
pub async fn send(
    provider: &dyn Provider,
    request: &Request,
    retry: &Retry,
    sink: Option<ChunkSink>,
) -> Result<Reply> {
    let server = || provider.server(request);
    let watch = Stopwatch::start("chat", provider.name(), &request.model, &server);
    let mut request = with_choice_in_force(request);
    let rest = match segment(provider, &mut request, retry, sink.clone()).await {
        Ok(first) if segments::goes_on(&first) => {
            out_of_line(|| go_on(provider, &request, retry, sink, first))
        }
        whole => return timed(watch, whole),
    };
    timed(watch, rest.await)
}

fn timed(watch: Stopwatch<'_>, outcome: Result<Reply>) -> Result<Reply> {
    match &outcome {
        Ok(reply) => watch.succeed(&reply.usage, reply.model.as_deref()),
        Err(error) => watch.fail(error.kind()),
    }
    outcome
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
    let mut cost = Cost::default();
    let mut retries = 0;
    let mut has_paid = false;
    loop {
        let sink = sink.clone();
        let outcome = match request.payer.as_deref().filter(|payer| payer.is_limited()) {
            Some(payer) => {
                out_of_line(|| attempt_within_budget(payer, provider, request, sink, &mut cost))
                    .await?
            }
            None => attempt(provider, request, sink, &mut cost, None).await,
        };
        let error = match outcome {
            Ok(mut reply) => {
                reply.usage = cost.usage();
                reply.cost = cost;
                return Ok(reply);
            }
            Err(error) if error.provider().is_none() => error.with_provider(provider.name()),
            Err(error) => error,
        };
        let error = media::blame_upload(&request.history, error);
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
            request.to_mut().history.push(Message::nudge(note));
        } else {
            out_of_line(|| retry.pause(retries, error)).await?;
        }
        retries += 1;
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
