//! A tool's question as a form or a page, and the user's reply as its answer.

use haversack::{OpenQuestion, Schema};
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Value, json};

/// The formats of text that a form knows.
const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];
/// Enough for an optional list of named choices. A type may contain itself.
const MAX_DEPTH: u8 = 6;

/// `None` if its answer is more than a form can hold.
pub(super) fn write(question: &OpenQuestion) -> Option<ElicitRequestParams> {
    let shown = question.shown();
    let arguments: Value = serde_json::from_str(shown.arguments().as_str()).ok()?;
    let message = arguments["message"].as_str().or(arguments.as_str()).unwrap_or(shown.name());
    let params = if let Some(url) = arguments["url"].as_str() {
        json!({"mode": "url", "message": message, "url": url, "elicitationId": shown.id()})
    } else {
        let schema = Schema::new(question.schema().clone()).ok()?;
        let root = schema.for_model();
        let fields = root["properties"].as_object().into_iter().flatten();
        let fields = fields.map(|(name, field)| Some((name.clone(), flat(field, root, 0)?)));
        let fields: Value = fields.collect::<Option<_>>()?;
        let form = json!({"type": "object", "properties": fields, "required": root["required"]});
        json!({"mode": "form", "message": message, "requestedSchema": form})
    };
    serde_json::from_value(params).ok()
}

/// A form has no references and no nulls, and lists its choices in one way.
fn flat(field: &Value, root: &Value, depth: u8) -> Option<Value> {
    let mut own = field.as_object().filter(|_| depth < MAX_DEPTH)?.clone();
    let mut options = match own.remove("anyOf").or_else(|| own.remove("oneOf")) {
        Some(Value::Array(options)) => options,
        _ => Vec::new(),
    };
    options.retain(|option| option["type"] != "null");
    let mut whole = match (own.remove("$ref"), &options[..]) {
        (Some(path), _) => flat(root.pointer(path.as_str()?.strip_prefix('#')?)?, root, depth + 1)?,
        (None, []) => json!({}),
        (None, [only]) => flat(only, root, depth + 1)?,
        (None, _)
            if options.iter().all(|it| it["title"].is_string()) && own.contains_key("type") =>
        {
            json!({"oneOf": options})
        }
        (None, _) => {
            let choices = |option: &Value| match option.get("const") {
                Some(choice) => Some(vec![choice.clone()]),
                None => option["enum"].as_array().cloned(),
            };
            let choices = options.iter().map(choices).collect::<Option<Vec<_>>>()?;
            json!({"type": "string", "enum": choices.concat()})
        }
    };
    for (key, value) in own {
        whole[&key] = match (key.as_str(), value) {
            ("type", Value::Array(types)) => types.into_iter().find(|it| it != "null")?,
            ("enum", Value::Array(all)) => all.into_iter().filter(|it| !it.is_null()).collect(),
            ("format", format) if !FORMATS.iter().any(|known| format == *known) => continue,
            ("items", items) => flat(&items, root, depth + 1)?,
            (_, Value::Null) => continue,
            (_, value) => value,
        };
    }
    Some(whole)
}

/// `None` if the user would not answer.
pub(super) fn read(question: &OpenQuestion, reply: ElicitResult) -> Option<Value> {
    if reply.action != ElicitationAction::Accept {
        return None;
    }
    let is_wrapped = Schema::new(question.schema().clone()).is_ok_and(|it| it.is_wrapped());
    let fields = reply.content.unwrap_or_else(|| json!({}));
    Some(if is_wrapped { fields["value"].clone() } else { fields })
}
