//! Writing a request.

use super::makers::{self, Cache, Served, Switch};
use super::{history, is_claude};
use crate::codec::{Call, JsonWriter, Param, Think, is_blank};
use crate::error::Result;
use crate::providers::{anthropic, default_max_tokens};
use crate::request::{OutputMode, Thinking, ToolChoice};
use crate::schema::Dialect;

pub(super) fn request(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    let request = call.request;
    let served = makers::served(call);
    check(call, &served)?;
    let choice = call.tool_choice()?;
    // Converse cannot forbid calls. Claude can be told in its own words; others are offered no tool.
    let is_forbidden = choice == Some(&ToolChoice::None);
    let offers_tools = call.offers_tools() && (is_claude(call) || !is_forbidden);
    let has_own_choice = is_forbidden || request.params.parallel_tool_calls == Some(false);
    if offers_tools {
        tool_config(call, &served, choice.filter(|_| !has_own_choice), body)?;
    }
    if let Some(system) = request.system_prompt().filter(|text| !is_blank(text)) {
        body.key("system").begin_array().begin_object().key("text").text(&system).end_object();
        if request.params.cache != Some(false) && served.cache >= Cache::System {
            cache_point(call, &served, body);
        }
        body.end_array();
    }
    let has_tools = offers_tools || call.extra("toolConfig").is_some();
    let replays_thinking = history::write(call, &served, has_tools, body)?;
    inference_config(call, body);
    output_config(call, body)?;

    let mut own = JsonWriter::new(128, None);
    match served.switch {
        Switch::Claude => {
            anthropic::beside_converse(call, replays_thinking, has_own_choice, &mut own)?
        }
        switch => thinking(call, switch, &mut own)?,
    }
    if let Some(top_k) = request.params.top_k.filter(|_| served.is_nova) {
        own.key("inferenceConfig").begin_object().key("topK").value(&top_k).end_object();
    }
    let own = own.into_vec();
    if own != b"{}" {
        body.key("additionalModelRequestFields").raw_bytes(&own);
    }
    Ok(())
}

fn check(call: &Call<'_>, served: &Served) -> Result<()> {
    let params = &call.request.params;
    let taken = [
        (Param::Seed, false),
        (Param::FrequencyPenalty, false),
        (Param::PresencePenalty, false),
        (Param::TopK, is_claude(call) || served.is_nova),
        (Param::ParallelToolCalls, is_claude(call)),
        (Param::WebSearch, served.is_nova),
        (Param::Stop, served.stop),
    ];
    let refused = taken.into_iter().filter(|(_, is_taken)| !is_taken).map(|(param, _)| param);
    call.refuse(&Vec::from_iter(refused))?;
    for (name, value) in [("temperature", params.temperature), ("top_p", params.top_p)] {
        if value.is_some() && !served.sampling {
            return Err(call.unsupported(&format!("the parameter `{name}`"), "leave it unset"));
        }
        if value.is_some_and(|value| value > 1.0) {
            return Err(call.unsupported(&format!("a `{name}` over 1"), "lower it"));
        }
    }
    call.check_not_empty()?;
    if is_claude(call) { call.request.check_anthropic_budget() } else { Ok(()) }
}

pub(super) fn cache_point(call: &Call<'_>, served: &Served, body: &mut JsonWriter<'_>) {
    body.begin_object().key("cachePoint").begin_object().raw(r#""type":"default""#);
    body.optional("ttl", &call.claude_ttl().filter(|_| served.long_cache))
        .end_object()
        .end_object();
}

fn tool_config(
    call: &Call<'_>,
    served: &Served,
    choice: Option<&ToolChoice>,
    body: &mut JsonWriter<'_>,
) -> Result<()> {
    let request = call.request;
    body.key("toolConfig").begin_object().key("tools").begin_array();
    if request.params.web_search == Some(true) {
        body.raw(r#"{"systemTool":{"name":"nova_grounding"}}"#);
    }
    body.provider_tools(call);
    for tool in request.tools.iter() {
        // Bedrock compiles every model's strict schemas within Anthropic's subset.
        let schema = tool.schema_in(Dialect::Anthropic)?;
        if schema.is_strict() && !served.json_schema {
            let what = format!("the strict tool `{}`", tool.name());
            return Err(call.unsupported(&what, "drop `strict`"));
        }
        let description = Some(tool.description()).filter(|text| !text.trim().is_empty());
        body.begin_object().key("toolSpec").begin_object().key("name").string(tool.name());
        body.optional("description", &description);
        body.key("inputSchema").begin_object().key("json").raw(schema.json()).end_object();
        body.optional("strict", &schema.is_strict().then_some(true)).end_object().end_object();
    }
    if request.params.cache != Some(false) && served.cache == Cache::Anywhere {
        cache_point(call, served, body);
    }
    body.end_array();
    match choice {
        Some(ToolChoice::Required) => {
            call.check_can_be_forced()?;
            body.key("toolChoice").raw(r#"{"any":{}}"#);
        }
        Some(ToolChoice::Tool(name)) => {
            call.check_can_be_forced()?;
            body.key("toolChoice").begin_object().key("tool").begin_object();
            body.key("name").string(name).end_object().end_object();
        }
        // It is the default, and some models refuse to be told.
        _ => {}
    }
    body.end_object();
    Ok(())
}

fn inference_config(call: &Call<'_>, body: &mut JsonWriter<'_>) {
    let params = &call.request.params;
    let max_tokens = params.max_tokens.or_else(|| default_max_tokens(call));
    body.key("inferenceConfig").begin_object().optional("maxTokens", &max_tokens);
    body.optional("temperature", &params.temperature).optional("topP", &params.top_p);
    body.optional("stopSequences", &params.stop).end_object();
}

fn output_config(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    let output = call.request.output.as_ref().filter(|output| output.mode != OutputMode::Json);
    let Some(output) = output else { return Ok(()) };
    body.key("outputConfig").begin_object().key("textFormat").begin_object();
    body.raw(r#""type":"json_schema""#).key("structure").begin_object();
    body.key("jsonSchema").begin_object().key("name").string(&output.name);
    // The schema goes as text.
    body.key("schema").string(output.schema_in(Dialect::Anthropic)?.json());
    body.end_object().end_object().end_object().end_object();
    Ok(())
}

/// The thinking level of any model but Claude, in its maker's own field.
fn thinking(call: &Call<'_>, switch: Switch, own: &mut JsonWriter<'_>) -> Result<()> {
    let Some(think) = call.think()? else { return Ok(()) };
    let effort = match (think, call.request.params.thinking) {
        (Think::Effort(effort), _) => effort,
        (Think::Off, _) => "none",
        (_, Some(Thinking::Minimal | Thinking::Low)) => "low",
        (_, Some(Thinking::Medium)) => "medium",
        _ => "high",
    };
    let is_off = think == Think::Off;
    match switch {
        Switch::Absent | Switch::Nova if is_off => own,
        Switch::Effort => own.key("reasoning_effort").string(effort),
        Switch::HighOnly => {
            own.key("reasoning_effort").string(if is_off { effort } else { "high" })
        }
        Switch::Nested => {
            own.key("reasoning").begin_object().key("effort").string(effort).end_object()
        }
        Switch::Qwen => own.key("reasoning_config").string(effort),
        Switch::Nova if effort == "high" && call.request.params.max_tokens.is_some() => {
            let advice = "leave it unset, or use `Thinking::Medium`";
            return Err(call.unsupported("`max_tokens` at its highest level of thought", advice));
        }
        Switch::Nova => {
            own.key("reasoningConfig").begin_object().raw(r#""type":"enabled""#);
            own.key("maxReasoningEffort").string(effort).end_object()
        }
        Switch::Absent => {
            return Err(call.unsupported("the parameter `thinking`", "leave it unset"));
        }
        Switch::Unknown | Switch::Claude => {
            let advice = "name the model before an ARN, as in `model@arn:…`, or put its own switch \
                          in the extra body field `additionalModelRequestFields`";
            return Err(call.unsupported("the parameter `thinking`", advice));
        }
    };
    Ok(())
}
