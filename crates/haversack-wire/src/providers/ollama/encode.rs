//! The fields of a request, apart from its messages.

use super::{dialect, messages};
use crate::codec::{Call, JsonWriter, Param};
use crate::error::Result;
use crate::request::{OutputMode, Params, Thinking, ToolChoice};

pub(super) fn request(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    let request = call.request;
    call.check_not_empty()?;
    call.refuse(&[Param::ParallelToolCalls, Param::WebSearch])?;
    if call.provider_tools().next().is_some() {
        return Err(call.unsupported("a `provider_tool`", "give it a tool of your own"));
    }
    body.key("model").string(call.model);
    tools(call, body)?;
    messages::write(call, body)?;
    options(&request.params, body);
    body.optional("think", &think(call)?);
    match &request.output {
        Some(output) if output.mode == OutputMode::Json => body.key("format").string("json"),
        Some(output) => body.key("format").raw(output.schema_in(dialect())?.json()),
        None => body,
    };
    // Otherwise it drops the start of the prompt: at once, or when the reply fills the window.
    body.raw(r#""truncate":false,"shift":false"#);
    body.key("stream").value(&request.stream);
    Ok(())
}

fn tools(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    match call.tool_choice()? {
        Some(ToolChoice::Required | ToolChoice::Tool(_)) => {
            return Err(
                call.unsupported("a forced `tool_choice`", "ask for the tool in the prompt")
            );
        }
        Some(ToolChoice::None) => return Ok(()),
        _ if call.request.tools.is_empty() => return Ok(()),
        _ => {}
    }
    body.key("tools").begin_array();
    for tool in &*call.request.tools {
        body.begin_object().key("type").string("function").key("function").begin_object();
        body.key("name").string(tool.name()).key("description").string(tool.description());
        body.key("parameters").raw(tool.schema_in(dialect())?.json()).end_object().end_object();
    }
    body.end_array();
    Ok(())
}

fn options(params: &Params, body: &mut JsonWriter<'_>) {
    body.key("options")
        .begin_object()
        .optional("temperature", &params.temperature)
        .optional("num_predict", &params.max_tokens)
        .optional("top_p", &params.top_p)
        .optional("top_k", &params.top_k)
        .optional("seed", &params.seed)
        .optional("stop", &params.stop.as_ref().filter(|stop| !stop.is_empty()))
        .optional("frequency_penalty", &params.frequency_penalty)
        .optional("presence_penalty", &params.presence_penalty)
        .end_object();
}

/// A model without levels takes any as a yes.
fn think(call: &Call<'_>) -> Result<Option<serde_json::Value>> {
    Ok(call.think()?.and(call.request.params.thinking).map(|level| match level {
        Thinking::Off => false.into(),
        Thinking::Minimal | Thinking::Low => "low".into(),
        Thinking::Medium => "medium".into(),
        Thinking::High | Thinking::Max => "high".into(),
    }))
}
