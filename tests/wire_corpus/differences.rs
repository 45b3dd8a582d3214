//! Where haversack differs from the vendors' SDKs on purpose.
//!
//! Each rule looks only at the recorded bytes, and says what is demanded in place of the SDK's
//! reading. The one allowance is [`is_stated_elsewhere`].

use haversack::{ErrorKind, Protocol};
use serde_json::{Value, json};

use crate::recording::{Exchange, items, leaves};

/// The kinds of an error that the provider itself reported.
pub(crate) const PROVIDERS_FAULTS: &[ErrorKind] = &[
    ErrorKind::Auth,
    ErrorKind::RateLimit,
    ErrorKind::Quota,
    ErrorKind::ContextLength,
    ErrorKind::BadRequest,
    ErrorKind::Server,
    ErrorKind::Timeout,
];

pub(crate) enum Wanted {
    /// In the form of `expect`.
    Reply(Value),
    /// An error of one of these kinds, and why.
    Failure(&'static [ErrorKind], &'static str),
}

pub(crate) fn wanted(protocol: Protocol, exchange: &Exchange, events: &[Value]) -> Wanted {
    if let Some(failure) = failure(protocol, exchange.is_event_stream(), events) {
        return failure;
    }
    let mut wanted = exchange.expect.clone();
    let reasons = reasons(protocol, events);
    match protocol {
        Protocol::OpenAiResponses => keep_streamed_items(&mut wanted, events),
        Protocol::OpenAiChat => {
            read_thoughts_anywhere(&mut wanted, events);
            part_calls_by_id(&mut wanted, events);
            take_out_think_block(&mut wanted);
        }
        _ => {}
    }
    know_other_words(&mut wanted, &reasons);
    if wanted["finish"] == "other" && is_broken_off(protocol, &reasons) {
        return Wanted::Failure(&[ErrorKind::Server], "the provider broke it off");
    }
    if protocol == Protocol::Bedrock && only_thinks(&wanted) {
        return Wanted::Failure(&[ErrorKind::Server], "it has a thought and no answer");
    }
    withhold_unfinished_calls(&mut wanted);
    complete_calls(&mut wanted);
    Wanted::Reply(wanted)
}

/// Whether any rule demands something other than the SDK's reading.
pub(crate) fn change(protocol: Protocol, exchange: &Exchange) -> bool {
    exchange.expect["finish"].is_string()
        && !matches!(wanted(protocol, exchange, &exchange.events()), Wanted::Reply(same) if same == exchange.expect)
}

/// An SDK hands these over as replies, and leaves it to the caller to notice that there is none.
fn failure(protocol: Protocol, is_stream: bool, events: &[Value]) -> Option<Wanted> {
    let any = |test: &dyn Fn(&Value) -> bool| events.iter().any(test);
    let has_reason = !reasons(protocol, events).is_empty();
    let has_done = any(&|event| event == "[DONE]");
    let status = last_response(events).map_or("", |response| text(&response["status"]));
    let reports_error = any(&|event| {
        let errors = [&event["error"], &event["choices"][0]["error"], &event["x_groq"]["error"]];
        event["type"] == "error" || errors.into_iter().any(is_set)
    });
    let has_ending = match protocol {
        Protocol::OpenAiChat => has_reason || has_done,
        Protocol::OpenAiResponses => any(&|event| {
            let kind = text(&event["type"]).strip_prefix("response.");
            matches!(kind, Some("completed" | "incomplete" | "cancelled" | "done"))
        }),
        Protocol::Anthropic => {
            any(&|event| event["type"] == "message_stop") || (has_reason && has_done)
        }
        _ => has_reason,
    };
    let has_choice = any(&|event| !items(&event["choices"]).is_empty());
    Some(match (protocol, status) {
        (Protocol::OpenAiResponses, "failed") => Wanted::Failure(PROVIDERS_FAULTS, "it failed"),
        _ if reports_error => Wanted::Failure(PROVIDERS_FAULTS, "it holds an error"),
        _ if is_stream && !has_ending => Wanted::Failure(&[ErrorKind::CutStream], "it has no end"),
        (Protocol::OpenAiResponses, "queued" | "in_progress") if !is_stream => {
            Wanted::Failure(&[ErrorKind::Unsupported], "it is still to be written")
        }
        (Protocol::OpenAiChat, _) if !has_choice => {
            Wanted::Failure(&[ErrorKind::Protocol, ErrorKind::CutStream], "it has no choices")
        }
        _ => return None,
    })
}

/// The SDK reads only the last event, and so loses all if its `output` is empty.
fn keep_streamed_items(wanted: &mut Value, events: &[Value]) {
    if last_response(events).is_none_or(|response| !items(&response["output"]).is_empty()) {
        return;
    }
    let done = events.iter().filter(|event| event["type"] == "response.output_item.done");
    let of = |kind: &'static str| {
        done.clone().map(|event| &event["item"]).filter(move |item| item["type"] == kind)
    };
    if wanted["text"] == "" {
        let pieces = of("message").flat_map(|message| items(&message["content"]));
        wanted["text"] = pieces.map(|piece| text(&piece["text"])).collect::<String>().into();
    }
    if of("reasoning").next().is_some() {
        wanted["has_reasoning"] = true.into();
    }
    if items(&wanted["tool_calls"]).is_empty() {
        let call = |item: &Value| json!({"id": item["call_id"], "name": item["name"], "raw_args": item["arguments"]});
        wanted["tool_calls"] = of("function_call").map(call).collect();
    }
}

/// Thoughts count in whichever field a compatible server puts them, and an empty field is none.
fn read_thoughts_anywhere(wanted: &mut Value, events: &[Value]) {
    const USUAL: [&str; 3] = ["reasoning", "reasoning_content", "reasoning_details"];
    let messages = || first_choices(events, "choices").flat_map(|c| [&c["delta"], &c["message"]]);
    let any_has = |field: &str| messages().any(|message| is_set(&message[field]));
    let any_names = |field: &str| messages().any(|message| !message[field].is_null());
    let mut blocks = messages().flat_map(|message| items(&message["content"]));
    if any_has("reasoning_text")
        || blocks.any(|block| is_set(&block["thinking"]) || block["type"] == "reasoning")
    {
        wanted["has_reasoning"] = true.into();
    } else if USUAL.into_iter().any(any_names) && !USUAL.into_iter().any(any_has) {
        wanted["has_reasoning"] = false.into();
    }
}

/// A `<think>` block at the start of the content is the model's thought, which its server did not
/// take out. The text is what follows it.
fn take_out_think_block(wanted: &mut Value) {
    let content = text(&wanted["text"]).trim_start().to_owned();
    let Some(block) = content.strip_prefix("<think>") else { return };
    let (thought, answer) = block.split_once("</think>").unwrap_or((block, ""));
    wanted["text"] = answer.trim_start().into();
    if !thought.trim().is_empty() {
        wanted["has_reasoning"] = true.into();
    }
}

/// The SDK joins all fragments of one index, ids and names too. That garbles the calls of a server
/// that repeats those in each fragment, or that gives every call the same index.
fn part_calls_by_id(wanted: &mut Value, events: &[Value]) {
    let fragments = first_choices(events, "choices").flat_map(|c| items(&c["delta"]["tool_calls"]));
    let is_given = |id: &Value| id.is_null() || fragments.clone().any(|f| f["id"] == *id);
    if fragments.clone().next().is_none()
        || items(&wanted["tool_calls"]).iter().all(|call| is_given(&call["id"]))
    {
        return;
    }
    let mut calls: Vec<(&Value, String)> = Vec::new();
    for fragment in fragments {
        let field = if is_set(&fragment["id"]) { "id" } else { "index" };
        let arguments = text(&fragment["function"]["arguments"]);
        match calls.iter_mut().rfind(|(first, _)| first[field] == fragment[field]) {
            Some((_, earlier)) => earlier.push_str(arguments),
            None => calls.push((fragment, arguments.to_owned())),
        }
    }
    let call = |(first, arguments): (&Value, String)| json!({"id": first["id"], "name": first["function"]["name"], "raw_args": arguments});
    wanted["tool_calls"] = calls.into_iter().map(call).collect();
}

/// Vendors have words of their own for the usual endings. A limit or a filter counts also where a
/// gateway says `stop` or `tool_calls` beside it, or after it.
fn know_other_words(wanted: &mut Value, reasons: &[String]) {
    const LIMITS: &str =
        "length model_length max_tokens max_output_tokens model_context_window_exceeded";
    const FILTERS: &str = "content_filter sensitive refusal safety recitation blocklist prohibited_content \
        spii model_armor image_safety image_prohibited_content image_recitation blocked";
    const STOPS: &str =
        "stop eos eos_token end_turn stop_sequence tool_calls tool_use function_call";
    let says = |words: &str| reasons.iter().any(|reason| words.split(' ').any(|w| w == reason));
    let says_only =
        |words: &str| reasons.iter().all(|reason| words.split(' ').any(|w| w == reason));
    let finish = match text(&wanted["finish"]) {
        "stop" | "tool_calls" | "other" if says(LIMITS) => "max_tokens",
        "other" if says(FILTERS) => "refusal",
        "other" if says(STOPS) && says_only(STOPS) => "stop",
        _ => return,
    };
    wanted["finish"] = finish.into();
}

/// An SDK hands over a reply that a fault has cut, or whose call Gemini disowns, as with
/// `UNEXPECTED_TOOL_CALL`. It is no answer, so it must be an error that is tried again.
fn is_broken_off(protocol: Protocol, reasons: &[String]) -> bool {
    const FAULTS: &str = "error abort network_error insufficient_system_resource incomplete \
        cancelled schema_enforcement_failed server_timeout";
    reasons.last().is_some_and(|reason| {
        protocol == Protocol::Gemini || FAULTS.split(' ').any(|fault| fault == reason)
    })
}

/// botocore hands over a reply that ends after its thought, as Qwen's may. It is asked for again.
fn only_thinks(wanted: &Value) -> bool {
    wanted["finish"] == "stop" && wanted["has_reasoning"] == true && wanted["text"] == ""
}

/// A call never runs if a limit or a filter may have cut it.
fn withhold_unfinished_calls(wanted: &mut Value) {
    if matches!(text(&wanted["finish"]), "max_tokens" | "refusal") {
        wanted["tool_calls"] = json!([]);
    }
    // A normal end is `tool_calls` exactly if there are calls to run.
    if matches!(text(&wanted["finish"]), "stop" | "tool_calls") {
        let has_calls = !items(&wanted["tool_calls"]).is_empty();
        wanted["finish"] = if has_calls { "tool_calls" } else { "stop" }.into();
    }
}

/// A call whose id is missing or repeated gets one of ours, which a null id here allows. Arguments
/// that are blank or `null` mean a call without any.
fn complete_calls(wanted: &mut Value) {
    let mut ids = Vec::new();
    for call in wanted["tool_calls"].as_array_mut().into_iter().flatten() {
        if ids.contains(&call["id"]) {
            call["id"] = Value::Null;
        }
        ids.push(call["id"].clone());
        if call["args"].is_null() && matches!(text(&call["raw_args"]).trim(), "" | "null") {
            call["args"] = json!({});
            call["raw_args"] = Value::Null;
        }
    }
}

/// Whether the reply states `count` for what the SDK took to be unreported: under a vendor's own
/// name, such as `num_cached_tokens`, or in an event before the last.
pub(crate) fn is_stated_elsewhere(what: &str, count: u64, events: &[Value]) -> bool {
    let names = match what {
        "input" => "prompt_tokens input_tokens promptTokenCount",
        "output" => "completion_tokens output_tokens candidatesTokenCount",
        "reasoning" => "reasoning_tokens thinking_tokens thoughtsTokenCount",
        "cache_write" => "cache_write_tokens cache_creation_input_tokens",
        _ => {
            "cached_tokens num_cached_tokens prompt_cache_hit_tokens cache_read_input_tokens \
             cachedContentTokenCount"
        }
    };
    // All that embeddings cost is input.
    let are_vectors = || events.iter().any(|event| !event["data"][0]["embedding"].is_null());
    let is_meant = |name: &str| {
        names.split(' ').any(|known| known == name)
            || (what == "input" && name == "total_tokens" && are_vectors())
    };
    leaves(events).into_iter().any(|(name, value)| *value == count && is_meant(name))
}

/// Why the first choice ended, in each of the provider's words for it, in lower case.
fn reasons(protocol: Protocol, events: &[Value]) -> Vec<String> {
    let words: Vec<&str> = match protocol {
        Protocol::OpenAiChat => first_choices(events, "choices")
            .filter(|choice| is_set(&choice["finish_reason"]))
            .flat_map(|choice| [&choice["native_finish_reason"], &choice["finish_reason"]])
            .map(text)
            .collect(),
        Protocol::OpenAiResponses => {
            last_response(events).map(|response| text(&response["status"])).into_iter().collect()
        }
        Protocol::Anthropic => events
            .iter()
            .flat_map(|event| [event, &event["message"], &event["delta"]])
            .map(|holder| text(&holder["stop_reason"]))
            .collect(),
        Protocol::Bedrock => events.iter().map(|event| text(&event["stopReason"])).collect(),
        _ => first_choices(events, "candidates")
            .map(|candidate| text(&candidate["finishReason"]))
            .filter(|reason| *reason != "FINISH_REASON_UNSPECIFIED")
            .chain(
                events
                    .iter()
                    .filter(|e| is_set(&e["promptFeedback"]["blockReason"]))
                    .map(|_| "blocked"),
            )
            .collect(),
    };
    words.into_iter().filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn first_choices<'a>(
    events: &'a [Value],
    field: &'a str,
) -> impl Iterator<Item = &'a Value> + Clone {
    let is_first =
        |choice: &&Value| events.len() == 1 || choice["index"].as_u64().unwrap_or(0) == 0;
    events.iter().filter_map(move |event| items(&event[field]).iter().find(is_first))
}

/// The last state of a Responses reply.
fn last_response(events: &[Value]) -> Option<&Value> {
    let streamed = events.iter().rev().map(|event| &event["response"]).find(|r| r.is_object());
    streamed.or(events.first())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_set(value: &Value) -> bool {
    ![json!(null), json!(false), json!(""), json!({}), json!([])].contains(value)
}
