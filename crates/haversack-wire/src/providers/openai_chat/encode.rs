//! The fields of a request, apart from its messages.

use super::messages;
use crate::codec::{Call, JsonWriter, Maker, Param, Reasoning};
use crate::error::Result;
use crate::providers::openai_effort;
use crate::request::{OutputMode, OutputSpec, Slot, ToolChoice, ToolSpec};
use crate::schema::Rendered;

pub(super) fn slot(call: &Call<'_>) -> Slot {
    if call.quirks.strict_tools {
        Slot::OpenAiChat
    } else {
        Slot::CompatibleChat.for_model(&call.request.model)
    }
}

pub(super) fn request(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    call.check_not_empty()?;
    body.key("model").string(call.model);
    // The tools go first, so that the next request begins with the same bytes.
    tools(call, body)?;
    messages::write(call, body)?;
    if !call.request.params.is_unset() {
        params(call, body)?;
    }
    // Another server behind OpenAI's name may refuse the field.
    if call.quirks.stores && call.family().maker == Maker::OpenAi && call.extra("store").is_none() {
        body.key("store").raw("false");
    }
    body.cache_options(call);
    if call.is_routed_claude() && call.request.params.cache != Some(false) {
        body.cache_control(call);
    }
    if let Some(output) = &call.request.output {
        response_format(call, output, body)?;
    }
    if call.request.stream {
        body.key("stream").raw("true");
        if call.quirks.stream_options {
            body.key("stream_options").raw(r#"{"include_usage":true}"#);
        }
    }
    Ok(())
}

fn tools(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    let quirks = call.quirks;
    let request = call.request;
    // Where a server ignores a choice, offering fewer tools has the same effect.
    let only = match &request.params.tool_choice {
        Some(ToolChoice::None) if !quirks.tool_choice => return Ok(()),
        Some(ToolChoice::Tool(name)) if !quirks.named_tool_choice => Some(name),
        _ => None,
    };
    if request.tools.is_empty() && call.provider_tools().next().is_none() {
        return Ok(());
    }
    body.key("tools").begin_array();
    for tool in request.tools.iter().filter(|tool| only.is_none_or(|name| name == tool.name())) {
        body.raw_bytes(tool.definition(slot(call), |schema| definition(tool, schema))?);
    }
    body.provider_tools(call).end_array();
    Ok(())
}

#[cold]
fn definition(tool: &ToolSpec, schema: &Rendered) -> Vec<u8> {
    let mut json = JsonWriter::new(schema.json().len() + tool.description().len() + 128, None);
    json.key("type")
        .string("function")
        .key("function")
        .begin_object()
        .key("name")
        .string(tool.name());
    if !tool.description().is_empty() {
        json.key("description").string(tool.description());
    }
    json.key("parameters").raw(schema.json());
    json.optional("strict", &schema.is_strict().then_some(true)).end_object();
    json.into_vec()
}

#[inline(never)]
fn params(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    let quirks = call.quirks;
    let params = &call.request.params;
    call.refuse(quirks.refused)?;
    body.optional("temperature", &params.temperature)
        .optional(quirks.max_tokens_field, &params.max_tokens)
        .optional("top_p", &params.top_p)
        .optional("top_k", &params.top_k)
        .optional(quirks.seed_field, &params.seed)
        .optional("stop", &params.stop.as_ref().filter(|stop| !stop.is_empty()))
        .optional("frequency_penalty", &params.frequency_penalty)
        .optional("presence_penalty", &params.presence_penalty);
    // Servers refuse settings for tools that are not there.
    let choice = call.tool_choice()?;
    if !call.request.tools.is_empty() || call.provider_tools().next().is_some() {
        if let Some(choice) = choice {
            tool_choice(call, choice, body)?;
        }
        if !quirks.refused.contains(&Param::ParallelToolCalls) {
            body.optional("parallel_tool_calls", &params.parallel_tool_calls);
        }
    } else if choice == Some(&ToolChoice::Required) {
        return Err(call.unsupported("a forced web search", "ask for it in the prompt"));
    }
    if let Some(effort) = openai_effort::effort(call)? {
        thinking(quirks.reasoning, effort, body);
    }
    match quirks.web_search {
        Some((field, json)) if params.web_search == Some(true) => _ = body.key(field).raw(json),
        _ => call.refuse(&[Param::WebSearch])?,
    }
    Ok(())
}

fn tool_choice(call: &Call<'_>, choice: &ToolChoice, body: &mut JsonWriter<'_>) -> Result<()> {
    let quirks = call.quirks;
    if matches!(choice, ToolChoice::Required | ToolChoice::Tool(_)) {
        call.check_can_be_forced()?;
    }
    match choice {
        ToolChoice::Auto | ToolChoice::None if !quirks.tool_choice => body,
        _ if !quirks.tool_choice => {
            return Err(
                call.unsupported("a forced `tool_choice`", "ask for the tool in the prompt")
            );
        }
        ToolChoice::Required | ToolChoice::Tool(_) if call.is_thinking_deepseek() => {
            return Err(
                call.unsupported("a forced `tool_choice` while it thinks", "set `Thinking::Off`")
            );
        }
        ToolChoice::Auto => body.key("tool_choice").string("auto"),
        ToolChoice::None => body.key("tool_choice").string("none"),
        ToolChoice::Tool(name) if quirks.named_tool_choice => {
            body.key("tool_choice").begin_object().key("type").string("function");
            body.key("function").begin_object().key("name").string(name).end_object().end_object()
        }
        ToolChoice::Required | ToolChoice::Tool(_) => body.key("tool_choice").string("required"),
    };
    Ok(())
}

fn thinking(style: Reasoning, effort: &str, body: &mut JsonWriter<'_>) {
    let on = effort != "none";
    match style {
        Reasoning::OpenRouter => {
            body.key("reasoning").begin_object().key("effort").string(effort).end_object()
        }
        Reasoning::DeepSeek => {
            let switch = if on { "enabled" } else { "disabled" };
            body.key("thinking").begin_object().key("type").string(switch).end_object();
            body.optional("reasoning_effort", &on.then_some(effort))
        }
        Reasoning::Template => {
            body.key("chat_template_kwargs").begin_object().key("enable_thinking").value(&on);
            body.end_object().optional("reasoning_effort", &on.then_some(effort))
        }
        Reasoning::OpenAi | Reasoning::Effort | Reasoning::Mistral => {
            body.key("reasoning_effort").string(effort)
        }
    };
}

#[inline(never)]
fn response_format(call: &Call<'_>, output: &OutputSpec, body: &mut JsonWriter<'_>) -> Result<()> {
    if output.mode == OutputMode::Json {
        body.key("response_format").raw(r#"{"type":"json_object"}"#);
        return Ok(());
    }
    let schema = output.schema_in(slot(call).dialect())?;
    body.key("response_format").begin_object().key("type").string("json_schema");
    body.key("json_schema").begin_object();
    body.key("name").string(&output.name);
    body.key("schema").raw(schema.json()).optional("strict", &schema.is_strict().then_some(true));
    body.end_object().end_object();
    Ok(())
}
