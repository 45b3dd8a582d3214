//! A reply that its provider writes in segments, each in answer to a request of its own.
//!
//! A segment that is not the last ends with [`CONTINUATION`], and its last part is opaque and holds
//! the provider's token. The next request is the same, with the reply so far at the end of its
//! history. Nothing above this module sees a segment or a token.

use crate::error::Result;
use crate::limits::Limits;
use crate::message::{Message, Part, PartKind};
use crate::reply::{CONTINUATION, FinishReason, Reply};

pub(super) fn goes_on(reply: &Reply) -> bool {
    matches!(&reply.finish_reason, FinishReason::Other(why) if why == CONTINUATION)
        && reply.message.parts().last().is_some_and(|last| *last.kind() == PartKind::Opaque)
}

/// `so_far`, which [`goes_on`], with its `next` segment.
pub(super) fn joined(so_far: Reply, next: Reply, limits: &Limits) -> Result<Reply> {
    let mut parts = so_far.message.parts().to_vec();
    parts.pop();
    let texts = parts.iter().filter_map(Part::as_text);
    let earlier_text: usize = texts.map(|text| text.len()).sum();
    for part in next.message.parts() {
        if let PartKind::Citation(citation) = part.kind() {
            parts.push(citation.shifted(earlier_text).into());
        } else if let Some(whole) = parts.last().and_then(|last| one_part(last, part)) {
            parts.pop();
            parts.push(whole);
        } else if !(matches!(part.kind(), PartKind::Source(_)) && parts.contains(part)) {
            parts.push(part.clone());
        }
    }
    if matches!(next.finish_reason, FinishReason::MaxTokens | FinishReason::Refusal) {
        parts.retain(|part| !matches!(part.kind(), PartKind::ToolCall(_)));
    }
    check_limits(&parts, limits)?;
    let mut whole = Reply::new(Message::assistant(parts));
    if !matches!(next.finish_reason, FinishReason::Stop | FinishReason::ToolCalls) {
        whole.finish_reason = next.finish_reason;
    }
    Ok(Reply {
        usage: so_far.usage + next.usage,
        cost: [so_far.cost, next.cost].into_iter().sum(),
        id: next.id,
        model: next.model,
        raw: next.raw,
        ..whole
    })
}

/// The text or the thought that was cut between `last` and `next`.
fn one_part(last: &Part, next: &Part) -> Option<Part> {
    let kind = match (last.kind(), next.kind()) {
        _ if last.echo().is_some() => return None,
        (PartKind::Text(a), PartKind::Text(b)) => PartKind::Text(format!("{a}{b}").into()),
        (PartKind::Thought(a), PartKind::Thought(b)) => PartKind::Thought(format!("{a}{b}").into()),
        _ => return None,
    };
    Some(next.clone().with_kind(kind))
}

fn check_limits(parts: &[Part], limits: &Limits) -> Result<()> {
    let bytes = |part: &Part| match part.kind() {
        PartKind::Text(text) | PartKind::Thought(text) | PartKind::Refusal(text) => text.len(),
        PartKind::ToolCall(call) => call.arguments().len(),
        PartKind::Media(media) => media.byte_len(),
        PartKind::Citation(citation) => citation.byte_len(),
        _ => 0,
    };
    let echoed = parts.iter().filter_map(Part::echo).map(|echo| echo.data().len());
    if parts.iter().map(bytes).chain(echoed).sum::<usize>() > limits.reply_bytes {
        return Err(Limits::exceeded("the size of the reply", "reply_bytes", limits.reply_bytes));
    }
    let calls = parts.iter().filter(|part| matches!(part.kind(), PartKind::ToolCall(_)));
    if calls.count() > limits.tool_calls {
        let what = "the number of tool calls in a reply";
        return Err(Limits::exceeded(what, "tool_calls", limits.tool_calls));
    }
    Ok(())
}
