//! The `RunAgentInput` that a client posts.

use std::collections::HashSet;

use haversack::{Message, Part, Schema, ToolDefinition};
use serde::Deserialize;
use serde_json::Value;

use crate::record::json_or_text;
use crate::refusal::Refusal;
use crate::request;
use crate::settings::Names;
use crate::wish::{Answers, Intent, Wish};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Posted {
    pub(crate) thread_id: String,
    pub(super) run_id: String,
    #[serde(default)]
    messages: Vec<ClientMessage>,
    #[serde(default)]
    tools: Vec<ClientTool>,
    #[serde(default)]
    state: Value,
    #[serde(default)]
    forwarded_props: Value,
    resume: Option<Vec<Resume>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientMessage {
    id: String,
    role: String,
    #[serde(default)]
    content: Value,
    tool_call_id: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct ClientTool {
    name: String,
    #[serde(default)]
    description: String,
    parameters: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resume {
    interrupt_id: String,
    status: String,
    #[serde(default)]
    payload: Value,
}

impl Posted {
    pub(crate) fn read(body: &str) -> Result<Self, Refusal> {
        request::parsed(body)
    }

    /// The first definition of each name that is `allowed`.
    pub(crate) fn tools(&self, allowed: &Names) -> Result<Vec<ToolDefinition>, Refusal> {
        let given = allowed.iter().filter_map(|name| self.tools.iter().find(|it| it.name == *name));
        given.map(ClientTool::definition).collect()
    }

    pub(super) fn thought_ids(&self) -> HashSet<String> {
        let thoughts = self.messages.iter().filter(|message| message.role == "reasoning");
        thoughts.map(|message| message.id.clone()).collect()
    }

    pub(super) fn wish(&self, accepted_state: &Names) -> Result<Wish, Refusal> {
        // Clients add system messages of their own, also at the end.
        let is_spoken = |it: &&ClientMessage| matches!(&*it.role, "user" | "assistant" | "tool");
        let last = self.messages.iter().rfind(is_spoken);
        let message = last.filter(|last| last.role == "user").map(ClientMessage::as_users);
        let intent = match last {
            None => Intent::Watch,
            Some(_) if self.forwarded_props["rewind"] == true => Intent::Replace,
            Some(_) => Intent::GoOn,
        };
        let given = |key: &String| Some((key.clone(), self.state.get(key)?.clone()));
        let state = accepted_state.iter().filter_map(given).collect();
        Ok(Wish { message: message.transpose()?, intent, answers: self.answers()?, state })
    }

    fn answers(&self) -> Result<Answers, Refusal> {
        let mut answers = Answers::default();
        for message in self.messages.iter().filter(|message| message.role == "tool") {
            let result = message.error.as_deref().map_or_else(|| Ok(message.result()), Err);
            answers.give(message.tool_call_id.as_deref().unwrap_or_default(), result);
        }
        for Resume { interrupt_id, status, payload } in self.resume.iter().flatten() {
            let is_approved = match (status.as_str(), payload["approved"].as_bool()) {
                ("cancelled", _) => false,
                // To approve a call whose arguments the user has changed would run the old ones.
                ("resolved", Some(is_approved)) if payload["editedArgs"].is_null() => is_approved,
                _ => {
                    let words = "An interrupt is cancelled, or resolved with `approved` and perhaps `reason`.";
                    return Err(Refusal::invalid(words));
                }
            };
            answers.decide(
                interrupt_id,
                is_approved,
                payload["reason"].as_str().unwrap_or_default(),
            );
        }
        Ok(answers)
    }
}

impl ClientTool {
    fn definition(&self) -> Result<ToolDefinition, Refusal> {
        let schema = self.parameters.clone().map_or_else(|| Ok(Schema::empty()), Schema::new);
        let invalid =
            |_| Refusal::invalid(format!("The schema of `{}` cannot be used.", self.name));
        Ok(ToolDefinition::new(&self.name, &self.description, schema.map_err(invalid)?))
    }
}

impl ClientMessage {
    fn as_users(&self) -> Result<Message, Refusal> {
        let parts = match &self.content {
            Value::String(text) => vec![Part::from(text.clone())],
            Value::Array(parts) => parts.iter().map(part).collect::<Result<_, _>>()?,
            _ => Vec::new(),
        };
        request::user_message(&self.id, parts)
    }

    fn result(&self) -> Value {
        let texts = self.content.as_array().into_iter().flatten().map(|part| &part["text"]);
        json_or_text(&texts.chain([&self.content]).filter_map(Value::as_str).collect::<String>())
    }
}

fn part(part: &Value) -> Result<Part, Refusal> {
    let source = &part["source"];
    match (part["text"].as_str(), source["mimeType"].as_str(), source["value"].as_str()) {
        (Some(text), ..) => Ok(text.to_owned().into()),
        (_, Some(mime_type), Some(data)) if source["type"] == "data" => {
            request::file(mime_type, data).map(Part::from)
        }
        _ => Err(request::file_by_address()),
    }
}
