//! Writing a request.

use super::reply::BY_CLIENT;
use super::{history, model};
use crate::codec::{Call, Fields, JsonWriter, Param, Route};
use crate::error::Result;
use crate::providers::openai_effort;
use crate::request::{OutputMode, OutputSpec, ToolChoice, ToolSpec, Visibility};
use crate::schema::Rendered;

const REFUSED: &[Param] =
    &[Param::TopK, Param::Seed, Param::Stop, Param::FrequencyPenalty, Param::PresencePenalty];

pub(super) fn request(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
    let request = call.request;
    let params = &request.params;
    call.refuse(REFUSED)?;
    call.check_not_empty()?;

    body.key("model").string(call.model);
    tools(call, body)?;
    // The instructions can carry no cache breakpoint, and JSON mode does not look for "JSON" there.
    let mut system = request.system_prompt();
    if request.output.as_ref().is_none_or(|output| output.mode != OutputMode::Json)
        && !call.marks_system_prompt()
        && let Some(system) = system.take()
    {
        body.key("instructions").text(&system);
    }
    history::write(call, system.as_ref(), body)?;

    // Every request holds the whole conversation, so the server need keep nothing.
    if call.extra("store").is_none() {
        body.key("store").raw("false");
    }
    body.cache_options(call);
    tool_choice(call, body)?;
    if let Some(output) = &request.output {
        format(call, output, body)?;
    }
    if let Some(effort) = openai_effort::effort(call)? {
        body.key("reasoning").begin_object().key("effort").string(effort);
        let has_summary = effort != "none" && !request.forgoes_summary;
        body.optional("summary", &has_summary.then_some("auto")).end_object();
    }
    include(call, body);
    body.optional("temperature", &params.temperature).optional("top_p", &params.top_p);
    body.optional("max_output_tokens", &params.max_tokens);
    if request.stream {
        body.key("stream").raw("true");
    }
    Ok(Route::new("responses"))
}

fn include(call: &Call<'_>, body: &mut JsonWriter<'_>) {
    let searches = call.request.params.web_search == Some(true) && call.quirks.strict_tools;
    let wishes = [
        call.family().encrypts_reasoning.then_some("reasoning.encrypted_content"),
        searches.then_some("web_search_call.action.sources"),
    ];
    if wishes.iter().any(Option::is_some) {
        body.key("include").begin_array();
        wishes.into_iter().flatten().fold(body, JsonWriter::string).end_array();
    }
}

fn tools(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    if !call.offers_tools() {
        return Ok(());
    }
    body.key("tools").begin_array();
    for tool in call.request.tools.iter() {
        match tool.visibility() {
            Visibility::Shown => _ = begin_function(call, tool, body)?.end_object(),
            // It comes with the search that finds it. Here its description would be paid for.
            Visibility::Deferred => {}
            Visibility::Search => {
                let schema = tool.schema_in(model::slot(call).dialect())?;
                body.begin_object().raw(r#""type":"tool_search""#).raw(BY_CLIENT);
                body.key("description").string(tool.description());
                body.key("parameters").raw(schema.json()).end_object();
            }
        }
    }
    body.provider_tools(call);
    if call.request.params.web_search == Some(true) {
        body.raw(r#"{"type":"web_search"}"#);
    }
    body.end_array();
    Ok(())
}

pub(super) fn begin_function<'w, 'b>(
    call: &Call<'_>,
    tool: &ToolSpec,
    body: &'w mut JsonWriter<'b>,
) -> Result<&'w mut JsonWriter<'b>> {
    Ok(body.begin_definition(tool.definition(model::slot(call), |it| definition(tool, it))?))
}

/// Always with `strict`: without it the server makes the schema strict in its own way.
fn definition(tool: &ToolSpec, schema: &Rendered) -> String {
    let fields = Fields::default().text("type", "function").text("name", tool.name());
    let fields = fields.text("description", tool.description()).json("parameters", schema.json());
    fields.json("strict", if schema.is_strict() { "true" } else { "false" }).as_str().to_owned()
}

fn tool_choice(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<()> {
    if call.offers_tools() {
        body.optional("parallel_tool_calls", &call.request.params.parallel_tool_calls);
    }
    let Some(choice) = call.tool_choice()? else { return Ok(()) };
    if matches!(choice, ToolChoice::Required | ToolChoice::Tool(_)) {
        call.check_can_be_forced()?;
    }
    body.key("tool_choice");
    match choice {
        ToolChoice::Auto => body.string("auto"),
        ToolChoice::None => body.string("none"),
        ToolChoice::Required => body.string("required"),
        ToolChoice::Tool(name) => {
            body.begin_object().raw(r#""type":"function""#).key("name").string(name).end_object()
        }
    };
    Ok(())
}

fn format(call: &Call<'_>, output: &OutputSpec, body: &mut JsonWriter<'_>) -> Result<()> {
    body.key("text").begin_object().key("format").begin_object();
    if output.mode == OutputMode::Json {
        body.raw(r#""type":"json_object""#);
    } else {
        let schema = output.schema_in(model::slot(call).dialect())?;
        body.raw(r#""type":"json_schema""#).key("name").string(&output.name);
        body.key("schema").raw(schema.json()).key("strict").value(&schema.is_strict());
    }
    body.end_object().end_object();
    Ok(())
}
