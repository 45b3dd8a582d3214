//! Writing a request.

use std::fmt::Write;

use super::history;
use crate::codec::{Call, Fields, JsonWriter, Param, Route, Think, is_blank, path_segment};
use crate::error::Result;
use crate::request::{OutputMode, Params, Slot, ToolChoice, ToolSpec};
use crate::schema::{Dialect, Rendered};

const READABLE: &str = r#""includeThoughts":true"#;

pub(super) fn request(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
    let request = call.request;
    call.refuse(&[Param::ParallelToolCalls])?;
    call.check_not_empty()?;
    let mixed = call.offers_providers_tools() && !request.tools.is_empty();
    if mixed && !call.family().mixes_tools {
        let what = "`web_search` or another tool of the provider's beside yours";
        return Err(call.unsupported(what, "use Gemini 3 or later"));
    }

    if let Some(system) = request.system_prompt().filter(|text| !is_blank(text)) {
        body.key("systemInstruction").begin_object().key("parts").begin_array();
        body.begin_object().key("text").text(&system).end_object().end_array().end_object();
    }
    tools(call, body)?;
    history::write(call, body)?;
    tool_config(call, mixed, body)?;
    generation_config(call, body)?;
    if let Some(token) = request.history.last().and_then(|last| history::token_in(call, last)) {
        body.raw(token);
    }
    let method = if request.stream { ":streamGenerateContent?alt=sse" } else { ":generateContent" };
    Ok(Route::new(resource(call.model) + method))
}

/// The model's name in the API, with room for a method after it.
pub(super) fn resource(model: &str) -> String {
    let (collection, name) = match model.split_once('/') {
        Some(named @ ("models" | "tunedModels" | "endpoints", _)) => named,
        _ => ("models", model),
    };
    let mut path = String::with_capacity(model.len() + 40);
    let _ = write!(path, "{collection}/{}", path_segment(name));
    path
}

fn tools(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    let request = call.request;
    if !call.offers_tools() {
        return Ok(());
    }
    body.key("tools").begin_array();
    if !request.tools.is_empty() {
        body.begin_object().key("functionDeclarations").begin_array();
        for tool in request.tools.iter() {
            let fields = tool.definition(Slot::Gemini, |schema| definition(tool, schema))?;
            body.begin_definition(fields).end_object();
        }
        body.end_array().end_object();
    }
    if request.params.web_search == Some(true) {
        body.raw(r#"{"googleSearch":{}}"#);
    }
    body.provider_tools(call).end_array();
    Ok(())
}

fn definition(tool: &ToolSpec, schema: &Rendered) -> String {
    let fields =
        Fields::default().text("name", tool.name()).text("description", tool.description());
    fields.json("parametersJsonSchema", schema.json()).as_str().to_owned()
}

fn tool_config(call: &Call<'_>, mixed: bool, body: &mut JsonWriter<'_>) -> Result<()> {
    let tools = &call.request.tools;
    let strict = tools.iter().any(|tool| tool.strict() == Some(true));
    let (mode, name) = match call.tool_choice()? {
        // The choice is among functions alone.
        Some(ToolChoice::Required) if tools.is_empty() => {
            return Err(call.unsupported("a forced web search", "ask for it in the prompt"));
        }
        _ if tools.is_empty() => return Ok(()),
        None | Some(ToolChoice::Auto) if strict || mixed => ("VALIDATED", None),
        None => return Ok(()),
        Some(ToolChoice::Auto) => ("AUTO", None),
        Some(ToolChoice::None) => ("NONE", None),
        Some(ToolChoice::Required) => ("ANY", None),
        Some(ToolChoice::Tool(name)) => ("ANY", Some([name])),
    };
    body.key("toolConfig").begin_object().key("functionCallingConfig").begin_object();
    body.key("mode").string(mode).optional("allowedFunctionNames", &name).end_object();
    body.optional("includeServerSideToolInvocations", &mixed.then_some(true)).end_object();
    Ok(())
}

fn generation_config(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    let params = &call.request.params;
    let output = &call.request.output;
    if output.is_none() && *params == Params::default() {
        return Ok(());
    }
    body.key("generationConfig").begin_object();
    body.optional("temperature", &params.temperature).optional("topP", &params.top_p);
    body.optional("topK", &params.top_k).optional("seed", &params.seed);
    body.optional("maxOutputTokens", &params.max_tokens).optional("stopSequences", &params.stop);
    body.optional("frequencyPenalty", &params.frequency_penalty);
    body.optional("presencePenalty", &params.presence_penalty);
    if let Some(think) = call.think()? {
        body.key("thinkingConfig").begin_object();
        match think {
            Think::Off | Think::BetweenTools => body.raw(r#""thinkingBudget":0"#),
            Think::Budget(tokens) => body.raw(READABLE).key("thinkingBudget").value(&tokens),
            Think::Effort(level) => {
                body.raw(READABLE).key("thinkingLevel").string(&level.to_ascii_uppercase())
            }
            Think::AsServed => body.raw(READABLE),
        };
        body.end_object();
    }
    if let Some(output) = output {
        body.key("responseMimeType").string("application/json");
        if output.mode != OutputMode::Json {
            body.key("responseJsonSchema").raw(output.schema_in(Dialect::Gemini)?.json());
        }
    }
    body.end_object();
    Ok(())
}
