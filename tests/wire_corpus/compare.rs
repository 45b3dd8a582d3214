//! Comparing what haversack read with what the vendor's SDK did.

use std::fmt::Debug;

use haversack::{
    Embeddings, Error, ErrorKind, FinishReason, PartKind, Protocol, Reply, Response, Result,
    ToolCall, Usage,
};
use serde_json::Value;

use crate::Verdict;
use crate::differences::{self, Wanted};
use crate::recording::{Exchange, items, leaves};

pub(crate) fn reply(protocol: Protocol, exchange: &Exchange, got: &Result<Response>) -> Verdict {
    if exchange.expect["error"].is_object() {
        return failure(exchange, got.as_ref().err());
    }
    let events = exchange.events();
    match (differences::wanted(protocol, exchange, &events), got) {
        (Wanted::Failure(kinds, _), Err(error)) if kinds.contains(&error.kind()) => Ok(()),
        (Wanted::Failure(_, why), got) => Err(format!("expected an error, as {why}; got {got:?}")),
        (Wanted::Reply(_), Err(error)) => Err(format!("{:?}: {error}", error.kind())),
        (Wanted::Reply(wanted), Ok(response)) => {
            let reply = response.reply().ok_or("there is no reply")?;
            let text = |name: &str| wanted[name].as_str().unwrap_or_default();
            same("text", text("text"), response.text())?;
            same("refusal", text("refusal"), &refusal(reply))?;
            same("finish", text("finish"), finish(&reply.finish_reason))?;
            let thinks =
                reply.message.parts().iter().any(|p| matches!(p.kind(), PartKind::Thought(_)));
            same("has_reasoning", wanted["has_reasoning"] == true, thinks)?;
            citations(&events, response)?;
            calls(items(&wanted["tool_calls"]), response.tool_calls())?;
            usage(&wanted["usage"], response.usage(), &events)
        }
    }
}

/// A reply that cites has citations, and each span is what its provider meant: a segment of Gemini's,
/// a block of Claude's, or one of OpenAI's links.
fn citations(events: &[Value], response: &Response) -> Verdict {
    let leaves = leaves(events);
    let cites = leaves.iter().any(|(name, leaf)| {
        ["url_citation", "web_search_result_location"].iter().any(|kind| *leaf == kind)
            || *name == "groundingChunkIndices"
    });
    let citations = response.citations();
    if cites && citations.is_empty() {
        return Err("its citations were lost".into());
    }
    for citation in citations.iter().filter(|citation| citation.file_id.is_none()) {
        let span = &response.text()[citation.span.clone()];
        let is_link = span.starts_with("([") && span.ends_with("))");
        let is_piece = |(name, leaf): &(&str, &Value)| {
            *name == "text" && leaf.as_str().is_some_and(|it| !it.is_empty() && span.ends_with(it))
        };
        if !is_link && !leaves.iter().any(is_piece) {
            return Err(format!("a citation spans {span:?}"));
        }
    }
    Ok(())
}

pub(crate) fn embeddings(exchange: &Exchange, got: &Result<Embeddings>) -> Verdict {
    if exchange.expect["error"].is_object() {
        return failure(exchange, got.as_ref().err());
    }
    let got = got.as_ref().map_err(|error| format!("{:?}: {error}", error.kind()))?;
    let wanted = items(&exchange.expect["embeddings"]);
    same("the number of vectors", wanted.len(), got.vectors.len())?;
    for (wanted, vector) in wanted.iter().zip(&got.vectors) {
        same("dimensions", wanted["dimensions"].as_u64(), Some(vector.len() as u64))?;
        let is_near = |(wanted, got): (&Value, &f32)| {
            wanted.as_f64().is_some_and(|wanted| (wanted as f32 - got).abs() <= got.abs() * 1e-6)
        };
        if !items(&wanted["head"]).iter().zip(vector).all(is_near) {
            return Err(format!("a vector does not begin with {}", wanted["head"]));
        }
    }
    usage(&exchange.expect["usage"], got.usage, &exchange.events())
}

fn failure(exchange: &Exchange, got: Option<&Error>) -> Verdict {
    let wanted = &exchange.expect["error"];
    let error = got.ok_or_else(|| format!("expected the error {wanted}, but got a reply"))?;
    same("status", wanted["status"].as_u64(), error.status().map(u64::from))?;
    let kinds = kinds_of(error.status().unwrap_or_default());
    let message = wanted["message"].as_str().unwrap_or_default();
    // Where the body has no message in the usual place, the SDK words one of its own.
    let is_providers = leaves(&exchange.events()).iter().any(|(_, leaf)| *leaf == message);
    let start = &message[..message.floor_char_boundary(4_000)];
    if !kinds.contains(&error.kind()) || (is_providers && !error.message().contains(start)) {
        return Err(format!("expected the error {wanted}, but got {:?}: {error}", error.kind()));
    }
    Ok(())
}

/// What an error with this status can be. Servers report a spent quota under any status.
fn kinds_of(status: u16) -> &'static [ErrorKind] {
    use ErrorKind::{Auth, BadRequest, ContextLength, Quota, RateLimit, Server, Timeout};
    match status {
        401 | 403 | 407 => &[Auth, Quota],
        402 => &[Quota],
        408 => &[Timeout],
        429 => &[RateLimit, Quota],
        400..500 => &[BadRequest, ContextLength, Auth, Quota],
        500.. => &[Server, ContextLength, Auth, Quota],
        _ => differences::PROVIDERS_FAULTS,
    }
}

fn refusal(reply: &Reply) -> String {
    let words = reply.message.parts().iter().filter_map(|part| match part.kind() {
        PartKind::Refusal(text) => Some(text.as_str()),
        _ => None,
    });
    words.collect()
}

fn finish(reason: &FinishReason) -> &'static str {
    match reason {
        FinishReason::Stop => "stop",
        FinishReason::ToolCalls => "tool_calls",
        FinishReason::MaxTokens => "max_tokens",
        FinishReason::Refusal => "refusal",
        _ => "other",
    }
}

fn calls(wanted: &[Value], got: &[ToolCall]) -> Verdict {
    let names = wanted.iter().map(|call| call["name"].as_str().unwrap_or_default());
    same("calls", names.collect::<Vec<_>>(), got.iter().map(ToolCall::name).collect())?;
    for (index, (wanted, call)) in wanted.iter().zip(got).enumerate() {
        let id = call.provider_id();
        let arguments = call.arguments().as_str();
        if id.is_empty() || got[..index].iter().any(|earlier| earlier.provider_id() == id) {
            return Err(format!("the call id {id:?} is empty or repeated"));
        }
        same("call id", wanted["id"].as_str().unwrap_or(id), id)?;
        match (wanted["raw_args"].as_str(), serde_json::from_str(arguments)) {
            (Some(raw), _) => same("arguments", raw, arguments)?,
            (None, Ok(json)) if is_same_json(&wanted["args"], &json) => {}
            _ => return Err(format!("arguments: expected {}, got {arguments}", wanted["args"])),
        }
    }
    Ok(())
}

/// As `==`, but `1` and `1.0` are one number.
fn is_same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same_json(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(k, a)| b.get(k).is_some_and(|b| is_same_json(a, b)))
        }
        _ => a == b,
    }
}

fn usage(wanted: &Value, got: Usage, events: &[Value]) -> Verdict {
    let counts = [
        ("input", got.input_tokens),
        ("output", got.output_tokens),
        ("cache_read", got.cache_read_tokens),
        ("cache_write", got.cache_write_tokens),
        ("reasoning", got.reasoning_tokens),
    ];
    counts.into_iter().try_for_each(|(name, count)| match wanted[name].as_u64() {
        None => Ok(()),
        Some(0) if differences::is_stated_elsewhere(name, count, events) => Ok(()),
        Some(wanted) => same(&format!("usage.{name}"), wanted, count),
    })
}

fn same<T: PartialEq + Debug>(what: &str, wanted: T, got: T) -> Verdict {
    if wanted == got {
        return Ok(());
    }
    let short = |value: T| format!("{value:?}").chars().take(200).collect::<String>();
    Err(format!("{what}: expected {}, got {}", short(wanted), short(got)))
}
