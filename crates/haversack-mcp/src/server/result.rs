//! A tool's output as a client gets it.

use haversack::schemars::JsonSchema;
use haversack::schemars::generate::SchemaSettings;
use haversack::{Media, MediaSource, Part, PartKind, Result, Schema, ToolOutput};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Resource, ResourceContents};
use serde_json::{Value, json};

/// What a tool's results are promised to be.
#[derive(Clone)]
pub(super) struct Output {
    schema: Schema,
    /// Older clients take only an object, so any other value is a field, as in the SDK for Python.
    is_wrapped: bool,
}

impl Output {
    pub(super) fn of<T: JsonSchema + ?Sized>() -> Result<Self> {
        let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
        let mut schema = generator.clone().into_root_schema_for::<T>().to_value();
        let is_wrapped = schema["type"] != "object";
        if is_wrapped {
            let field = generator.subschema_for::<T>();
            schema =
                json!({"type": "object", "properties": {"result": field}, "required": ["result"]});
            schema["$defs"] = generator.take_definitions(true).into();
        }
        Ok(Self { schema: Schema::new(schema)?, is_wrapped })
    }

    pub(super) fn listed(&self) -> JsonObject {
        self.schema.as_value().as_object().cloned().unwrap_or_default()
    }

    /// A tool's value has become JSON, unless it was a string.
    fn read(&self, text: &str) -> Option<Value> {
        let readings = serde_json::from_str(text).ok().filter(|it: &Value| !it.is_string());
        let readings = readings.into_iter().chain([text.into()]);
        let mut wrapped =
            readings.map(|it| if self.is_wrapped { json!({"result": it}) } else { it });
        wrapped.find(|value| self.schema.validate(value).is_ok())
    }
}

pub(super) fn write(output: &ToolOutput, promised: Option<&Output>) -> CallToolResult {
    if output.result().is_error() {
        return CallToolResult::error(blocks(output));
    }
    let mut result = CallToolResult::success(blocks(output));
    if let Some(promised) = promised {
        result.structured_content = promised.read(output.text().as_str());
        if result.structured_content.is_none() {
            tracing::warn!(tool = output.call().name(), "a result does not fit its output schema");
            let told = "The tool ran, but its result does not fit its schema.";
            return CallToolResult::error(vec![ContentBlock::text(told)]);
        }
    }
    result
}

/// As the contents of the resource at `uri`.
pub(super) fn contents(output: &ToolOutput, uri: &str) -> Vec<ResourceContents> {
    let text = |text: String| ResourceContents::text(text, uri).with_mime_type("text/plain");
    let part = |part: &Part| match part.kind() {
        PartKind::Media(media) => match media.source() {
            MediaSource::Url(url) => Some(text(url.to_string()).with_mime_type("text/uri-list")),
            _ => embedded(media, uri),
        },
        _ => Some(text(part.as_text()?.to_string())),
    };
    let contents: Vec<_> = output.result().content().iter().filter_map(part).collect();
    if contents.is_empty() { vec![text(String::new())] } else { contents }
}

fn embedded(media: &Media, uri: &str) -> Option<ResourceContents> {
    let MediaSource::Base64(data) = media.source() else { return None };
    let mime_type = media.mime_type();
    let is_text = mime_type.starts_with("text/") || mime_type.ends_with("json");
    let bytes = if is_text { media.to_bytes() } else { None };
    let contents = match bytes.and_then(|bytes| String::from_utf8(bytes).ok()) {
        Some(text) => ResourceContents::text(text, uri),
        None => ResourceContents::blob(data.to_text(), uri),
    };
    Some(contents.with_mime_type(mime_type))
}

/// Made from what a model would be told, and so from nothing that is hidden.
pub(super) fn blocks(output: &ToolOutput) -> Vec<ContentBlock> {
    let result = output.result();
    let block = |(index, part): (usize, &Part)| match part.kind() {
        PartKind::Text(text) => ContentBlock::text(text.to_text()),
        PartKind::Media(found) => media(found, &format!("haversack:{}/{index}", result.call_id())),
        _ => ContentBlock::text("[content that MCP cannot carry was left out]"),
    };
    result.content().iter().enumerate().map(block).collect()
}

/// A document travels as a resource, which needs a `uri`.
fn media(media: &Media, uri: &str) -> ContentBlock {
    let mime_type = media.mime_type();
    match (media.source(), mime_type.split('/').next()) {
        (MediaSource::Base64(data), Some("image")) => {
            ContentBlock::image(data.to_text(), mime_type)
        }
        (MediaSource::Base64(data), Some("audio")) => {
            ContentBlock::audio(data.to_text(), mime_type)
        }
        (MediaSource::Url(url), _) => {
            let link = Resource::new(url.to_text(), media.name().unwrap_or(mime_type));
            ContentBlock::resource_link(link.with_mime_type(mime_type))
        }
        _ => match embedded(media, uri) {
            Some(contents) => ContentBlock::resource(contents),
            None => ContentBlock::text(format!("[{mime_type} was left out]")),
        },
    }
}
