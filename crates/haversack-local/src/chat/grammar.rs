//! The replies that a task allows, as a grammar in llguidance's dialect of Lark.

use super::chatml::{CALLS_CLOSE, CALLS_OPEN};
use super::format::Format;
use super::task::Task;
use serde_json::{Map, Value, json};

pub(crate) fn lark(task: &Task, format: &Format) -> String {
    let mut rules = vec![r"TEXT: /(.|\n)*/".to_owned()];
    rules.push(match task.output() {
        Some(schema) => format!("answer: %json {}", constraint(schema.as_value(), false)),
        None => "answer: TEXT".to_owned(),
    });
    if task.callable.is_empty() {
        rules.push("start: answer".to_owned());
        return rules.join("\n");
    }

    rules.push(format!("start: {}", if task.must_call { "calls" } else { "answer | calls" }));
    rules.push(match format {
        Format::ChatMl { .. } => listed_calls(task),
        Format::Templated { call_start, call_end, .. } => {
            tagged_calls(task, *call_start, *call_end)
        }
    });

    let mut calls = Vec::new();
    for (n, tool) in task.callable.iter().enumerate() {
        let head = json!(format!(r#"{{"name": {}, "arguments": "#, json!(tool.name())));
        calls.push(format!(r#"{head} arguments_{n} "}}""#));
        let exact = tool.strict() == Some(true);
        rules
            .push(format!("arguments_{n}: %json {}", constraint(tool.schema().for_model(), exact)));
    }
    rules.push(format!("call: {}", calls.join(" | ")));
    rules.join("\n")
}

/// The rule `calls`, as one list between two markers.
fn listed_calls(task: &Task) -> String {
    // The marker's last character is left to the list, since a token such as `>[` spans both.
    let (marker, bracket) = CALLS_OPEN.split_at(CALLS_OPEN.len() - 1);
    let opening = if task.may_talk_first() { "opening[lazy]: TEXT" } else { "opening:" };
    let list = if task.may_call_several() { r#"call (", " call)*"# } else { "call" };
    // An empty list is how the model says that no tool fits. Without it, it would have to call one.
    let optional = if task.must_call { "" } else { "?" };
    let calls = format!(r#"calls: opening "{bracket}[" ({list}){optional} "]{CALLS_CLOSE}""#);
    format!("{opening} \"{marker}\"\n{calls}")
}

/// The rule `calls`, with each call on a line between the tokens `start` and `end`.
fn tagged_calls(task: &Task, start: u32, end: u32) -> String {
    let talk = if task.may_talk_first() { "TEXT" } else { "" };
    let more = if task.may_call_several() { r#"("\n" tagged)*"# } else { "" };
    let tagged = format!(r#"tagged: <[{start}]> "\n" call "\n" <[{end}]>"#);
    format!("calls: {talk} tagged {more}\n{tagged}")
}

/// The schema as llguidance is to hold it. Unless `exact`, a keyword that no grammar can express,
/// such as `uniqueItems`, is a warning, and is left to the validation that follows every reply.
fn constraint(schema: &Value, exact: bool) -> Value {
    let mut schema = match schema {
        Value::Bool(true) => json!({}),
        Value::Bool(false) => json!({"enum": []}),
        schema => schema.clone(),
    };
    let mut composed = false;
    visit(&mut schema, &mut |keywords| {
        let has = |keyword| keywords.contains_key(keyword);
        composed |=
            has("allOf") || has("properties") && ["$ref", "anyOf", "oneOf"].into_iter().any(has);
        bound_integer(keywords);
    });
    // Fields that nobody asked for are ones that nobody reads. But where one object is put together
    // from several schemas, closing each would leave no value that fits them all.
    if !composed {
        visit(&mut schema, &mut close_object);
    }
    if let Some(keywords) = schema.as_object_mut() {
        // Fixed spacing: given the choice, a model can write whitespace until its tokens run out.
        let options = json!({
            "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ",
            "coerce_one_of": true, "lenient": !exact,
            // Otherwise `\u` may only spell a control character, and a model's `\u00e9` becomes one.
            "json_allow_general_unicode_escapes": true,
        });
        keywords.insert("x-guidance".into(), options);
    }
    schema
}

fn close_object(keywords: &mut Map<String, Value>) {
    let Some(properties) = keywords.get("properties") else { return };
    let mut required = keywords.get("required").and_then(Value::as_array).into_iter().flatten();
    if required.all(|name| name.as_str().is_some_and(|name| properties.get(name).is_some())) {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
}

/// schemars gives the range of a 32-bit integer by its format alone.
fn bound_integer(keywords: &mut Map<String, Value>) {
    let (minimum, maximum) = match keywords.get("format").and_then(Value::as_str) {
        Some("int32") => (json!(i32::MIN), json!(i32::MAX)),
        Some("uint32") => (json!(0), json!(u32::MAX)),
        _ => return,
    };
    keywords.entry("minimum").or_insert(minimum);
    keywords.entry("maximum").or_insert(maximum);
}

/// Calls `edit` on a schema and on each schema within it.
fn visit(schema: &mut Value, edit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(keywords) = schema.as_object_mut() else { return };
    edit(keywords);
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(|inner| visit(inner, edit));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(|inner| visit(inner, edit));
            }
            ("items" | "additionalProperties", inner) => visit(inner, edit),
            _ => {}
        }
    }
}
