//! The tools, resources and prompts that the suite asks of a server.

use axum::Router;
use axum::extract::Request;
use axum::routing::any;
use haversack::{
    Content, Context, FnTool, Media, Question, Schema, ToolDefinition, ToolError, tool, tools,
};
use haversack_mcp::{PROGRESS, Server};
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// Text.
#[tool]
fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// An image.
#[tool]
fn test_image_content() -> Media {
    Media::new("image/png", b"\x89PNG\r\n\x1a\n")
}

/// A sound.
#[tool]
fn test_audio_content() -> Media {
    Media::new("audio/wav", b"RIFF")
}

/// A document.
#[tool]
fn test_embedded_resource() -> Media {
    Media::new("text/plain", "This is an embedded resource content.")
}

/// All three.
#[tool]
fn test_multiple_content_types() -> Content {
    Content::from("Multiple content types test:")
        .with(test_image_content())
        .with(Media::new("application/json", r#"{"test":"data","value":123}"#))
}

/// A failure.
#[tool]
fn test_error_handling() -> Result<(), &'static str> {
    Err("This tool intentionally returns an error for testing")
}

/// Progress.
#[tool]
fn test_tool_with_progress(ctx: Context) -> &'static str {
    for progress in [0, 50, 100] {
        ctx.run().emit(PROGRESS, json!({"progress": progress, "total": 100}));
    }
    "Done."
}

/// Logs nothing.
#[tool]
fn test_logging_tool(ctx: Context) -> &'static str {
    test_tool_with_progress(ctx)
}

/// A resource with a variable.
#[tool]
fn data(id: &str) -> Media {
    let data = json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")});
    Media::new("application/json", data.to_string())
}

/// A prompt.
#[tool]
fn test_simple_prompt() -> &'static str {
    "This is a simple prompt for testing."
}

/// A prompt with arguments.
#[tool]
fn test_prompt_with_arguments(arg1: &str, arg2: &str) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

/// A prompt with a document.
#[tool]
fn test_prompt_with_embedded_resource(#[serde(rename = "resourceUri")] uri: String) -> Content {
    Content::from(test_embedded_resource()).with(format!("Please process {uri}."))
}

/// A prompt with an image.
#[tool]
fn test_prompt_with_image() -> Content {
    Content::from(test_image_content()).with("Please analyze the image above.")
}

/// Asks for each of `fields` in turn: the question's name, the field's, and its type.
fn asking(name: &str, fields: &'static [[&str; 3]]) -> FnTool {
    let ask = move |ctx: Context| -> Result<&'static str, ToolError> {
        let next = ctx.answer().and_then(|answer| answer.state().as_u64()).unwrap_or(0);
        let Some([question, field, kind]) = fields.get(next as usize) else {
            return Ok("state-ok");
        };
        let form =
            json!({"type": "object", "properties": {*field: {"type": kind}}, "required": [field]});
        let question = Question::new(*question, json!("Please fill this in."), Schema::new(form)?);
        Err(question.with_state(json!(next + 1)).ask())
    };
    let definition = ToolDefinition::new(name, "Asks the user.", Schema::empty());
    FnTool::from_definition(definition, move |ctx: Context, _: Value| std::future::ready(ask(ctx)))
}

fn server() -> haversack::Result<Server> {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let schema = Schema::new(json!({"type": "object", "properties": {"region": region}}))?;
    let definition = ToolDefinition::new("test_header", "An argument in a header.", schema);
    let with_header = FnTool::from_definition(definition, |_, given: Value| async { Ok(given) });
    let name = &[["user_name", "name", "string"]];
    let confirmation = &[["confirm", "ok", "boolean"]];
    let steps = &[["step1", "name", "string"], ["step2", "color", "string"]];
    let askers = vec![
        asking("test_input_required_result_elicitation", name),
        asking("test_input_required_result_request_state", confirmation),
        asking("test_input_required_result_tampered_state", confirmation),
        asking("test_input_required_result_multi_round", steps),
        asking("test_streaming_elicitation", name),
        asking("test_missing_capability", name),
    ];
    let asker =
        asking("test_input_required_result_prompt", &[["user_context", "context", "string"]]);
    let tools = tools![
        test_simple_text,
        test_image_content,
        test_audio_content,
        test_embedded_resource,
        test_multiple_content_types,
        test_error_handling,
        test_tool_with_progress,
        test_logging_tool,
        ..with_header,
        ..askers,
    ];
    let prompts = tools![
        test_simple_prompt,
        test_prompt_with_arguments,
        test_prompt_with_embedded_resource,
        test_prompt_with_image,
        ..asker,
    ];
    Server::new("conformance", "1.0.0", tools)?
        .prompts(prompts)?
        .resource("test://static-text", tools![test_simple_text])?
        .resource("test://static-binary", tools![test_image_content])?
        .resource("test://template/{id}/data", tools![data])
}

/// Serves until the test ends, and gives the URL.
pub(crate) async fn listen() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let server = server().unwrap().allow_origin(&origin);
    let handler = async move |request: Request| server.respond(&Context::new(()), request).await;
    tokio::spawn(axum::serve(listener, Router::new().route("/mcp", any(handler))).into_future());
    origin + "/mcp"
}
