//! Writing a request.

use super::history::{self, Rules};
use super::model::{self, Mode};
use super::{clouds, container, default_max_tokens};
use crate::codec::{Call, Fields, JsonWriter, Param, Route, is_blank};
use crate::error::Result;
use crate::request::{OutputMode, Slot, ToolChoice, ToolSpec, Visibility};
use crate::schema::{Dialect, Rendered};

/// Later versions drop the sampling parameters.
const API_VERSION: &str = "2023-06-01";
pub(super) const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub(super) fn request(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
    let request = call.request;
    let params = &request.params;
    let family = call.family();
    let max_tokens = params.max_tokens.unwrap_or_else(|| default_max_tokens(call));
    let mode = model::mode(call, max_tokens)?;
    let thinks = matches!(mode, Mode::Budget(_) | Mode::Effort(_));
    call.refuse(&[Param::Seed, Param::FrequencyPenalty, Param::PresencePenalty])?;
    call.check_not_empty()?;
    request.check_anthropic_budget()?;

    // The top-level mark moves with the conversation. Those on the tools and the system prompt let
    // other conversations share them.
    let cache = params.cache != Some(false);
    let route = if clouds::is_vertex(call) {
        clouds::on_vertex(call, body)
    } else {
        body.key("model").string(call.model);
        Route::new("messages").header("anthropic-version", API_VERSION)
    };
    tools(call, cache, body)?;
    if let Some(system) = request.system_prompt().filter(|text| !is_blank(text)) {
        body.key("system").begin_array().begin_object().raw(r#""type":"text""#);
        body.key("text").text(&system);
        if cache {
            body.cache_control(call);
        }
        body.end_object().end_array();
    }
    let rules = Rules {
        // With thinking off there is no way to ask that stale thinking be dropped.
        thinking: !(family.binds_thinking && matches!(mode, Mode::Off(_))),
        prefill: family.prefill && !thinks && request.output.is_none(),
    };
    let replays_thinking = history::write(call, rules, body)?;

    body.key("max_tokens").value(&max_tokens);
    if cache {
        body.cache_control(call);
    }
    container::write(call, body);
    tool_choice(call, body)?;
    let drop_stale = replays_thinking && family.binds_thinking;
    thinking(mode, drop_stale, body);
    output_config(call, mode, body)?;
    body.optional("temperature", &params.temperature).optional("top_p", &params.top_p);
    body.optional("top_k", &params.top_k).optional("stop_sequences", &params.stop);
    if request.stream {
        body.key("stream").raw("true");
    }
    Ok(if drop_stale { route.header("anthropic-beta", BINDING_BETA) } else { route })
}

fn tools(call: &Call<'_>, cache: bool, body: &mut JsonWriter<'_>) -> Result<()> {
    let request = call.request;
    if !call.offers_tools() {
        return Ok(());
    }
    body.key("tools").begin_array();
    if request.params.web_search == Some(true) {
        body.raw(r#"{"type":"web_search_20250305","name":"web_search"}"#);
    }
    body.provider_tools(call);
    // A deferred tool is no part of the cached start, and cannot carry a mark.
    let last_shown = request.tools.iter().rposition(|it| it.visibility() != Visibility::Deferred);
    for (index, tool) in request.tools.iter().enumerate() {
        body.begin_definition(tool.definition(Slot::Anthropic, |schema| definition(tool, schema))?);
        if tool.visibility() == Visibility::Deferred {
            body.raw(r#""defer_loading":true"#);
        } else if cache && Some(index) == last_shown {
            body.cache_control(call);
        }
        body.end_object();
    }
    body.end_array();
    Ok(())
}

fn definition(tool: &ToolSpec, schema: &Rendered) -> String {
    let fields =
        Fields::default().text("name", tool.name()).text("description", tool.description());
    let fields = fields.json("input_schema", schema.json());
    if schema.is_strict() { fields.json("strict", "true") } else { fields }.as_str().to_owned()
}

pub(super) fn tool_choice(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    let params = &call.request.params;
    let serial = params.parallel_tool_calls.filter(|_| call.offers_tools()).map(|many| !many);
    let (kind, name) = match call.tool_choice()? {
        None if serial.is_none() => return Ok(()),
        None | Some(ToolChoice::Auto) => ("auto", None),
        Some(ToolChoice::None) => ("none", None),
        Some(ToolChoice::Required) => ("any", None),
        Some(ToolChoice::Tool(name)) => ("tool", Some(name)),
    };
    if matches!(kind, "any" | "tool") {
        call.check_can_be_forced()?;
    }
    body.key("tool_choice").begin_object().key("type").string(kind).optional("name", &name);
    body.optional("disable_parallel_tool_use", &serial.filter(|_| kind != "none")).end_object();
    Ok(())
}

/// Only the server can tell whether replayed thinking still fits what stands before it, so it is
/// always asked to drop what does not. The history is sent unchanged.
pub(super) fn thinking(mode: Mode, drop_stale: bool, body: &mut JsonWriter<'_>) {
    if mode == Mode::Unset && !drop_stale {
        return;
    }
    body.key("thinking").begin_object().key("type");
    match mode {
        // The default of every model that binds its thinking.
        Mode::Unset => body.string("adaptive"),
        Mode::Off(kind) => body.string(kind),
        Mode::Budget(tokens) => body.string("enabled").key("budget_tokens").value(&tokens),
        Mode::Effort(_) => body.string("adaptive").key("display").string("summarized"),
    };
    if drop_stale {
        body.key("block_binding").raw(r#"{"prefix_mismatch_behavior":"drop_block"}"#);
    }
    body.end_object();
}

fn output_config(call: &Call<'_>, mode: Mode, body: &mut JsonWriter<'_>) -> Result<()> {
    let effort = if let Mode::Effort(effort) = mode { Some(effort) } else { None };
    let output = call.request.output.as_ref().filter(|output| output.mode != OutputMode::Json);
    if effort.is_none() && output.is_none() {
        return Ok(());
    }
    body.key("output_config").begin_object().optional("effort", &effort);
    if let Some(output) = output {
        body.key("format").begin_object().raw(r#""type":"json_schema""#);
        body.key("schema").raw(output.schema_in(Dialect::Anthropic)?.json()).end_object();
    }
    body.end_object();
    Ok(())
}
