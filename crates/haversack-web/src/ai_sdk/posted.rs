//! What `useChat` posts.

use haversack::{Message, Part};
use serde::Deserialize;
use serde_json::Value;

use super::REPLY;
use super::had::Had;
use crate::refusal::Refusal;
use crate::request;
use crate::wish::{Answers, Intent, Wish};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Posted {
    pub(crate) id: String,
    #[serde(default)]
    messages: Vec<UiMessage>,
    /// In place of `messages`, as the SDK's guide to stored chats has clients send it.
    message: Option<UiMessage>,
    trigger: Option<String>,
    message_id: Option<String>,
}

#[derive(Deserialize)]
struct UiMessage {
    id: String,
    role: String,
    parts: Vec<Value>,
}

impl Posted {
    pub(crate) fn read(body: &str) -> Result<Self, Refusal> {
        request::parsed(body)
    }

    /// The id of the turn that it is about, its wish, and what the client has of that turn's answer.
    pub(super) fn understood(mut self) -> Result<(String, Wish, Had), Refusal> {
        self.messages.extend(self.message.take());
        let is_regenerate = self.trigger.as_deref() == Some("regenerate-message");
        let named = self.messages.iter().rfind(|it| Some(&it.id) == self.message_id.as_ref());
        let subject = named.filter(|_| !is_regenerate).or(self.messages.last());
        let subject = subject.ok_or_else(|| Refusal::invalid("The request has no message."))?;
        let mut wish = Wish { intent: Intent::GoOn, ..Wish::default() };
        if let Some(answer) = self.messages.iter().rfind(|message| message.role == "assistant") {
            wish.answers = answers(&answer.parts);
        }
        match subject.role.as_str() {
            "user" => {
                wish.message = Some(user_message(subject)?);
                if is_regenerate && self.message_id.is_none() {
                    wish.intent = Intent::RegenerateLast;
                } else if is_regenerate {
                    wish.intent = Intent::Regenerate;
                } else if named.is_some() {
                    wish.intent = Intent::Edit;
                }
                Ok((subject.id.clone(), wish, Had::default()))
            }
            "assistant" => {
                let turn_id = subject.id.strip_suffix(REPLY).ok_or_else(Refusal::out_of_date)?;
                Ok((turn_id.to_owned(), wish, Had::of(&subject.parts)))
            }
            _ => Err(Refusal::invalid("The last message must be the user's or the assistant's.")),
        }
    }
}

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

fn user_message(message: &UiMessage) -> Result<Message, Refusal> {
    let mut parts = Vec::new();
    for part in &message.parts {
        match text(part, "type") {
            "text" => parts.push(Part::from(text(part, "text").to_owned())),
            "file" => parts.push(file(part)?),
            _ => {}
        }
    }
    request::user_message(&message.id, parts)
}

fn file(part: &Value) -> Result<Part, Refusal> {
    let data = text(part, "url").strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    let (in_url, base64) = data.ok_or_else(request::file_by_address)?;
    let given = Some(text(part, "mediaType")).filter(|mime_type| !mime_type.is_empty());
    let media = request::file(given.unwrap_or(in_url), base64)?;
    Ok(match part["filename"].as_str() {
        Some(name) => media.with_name(name).into(),
        None => media.into(),
    })
}

fn answers(parts: &[Value]) -> Answers {
    let mut answers = Answers::default();
    for part in parts {
        let call_id = text(part, "toolCallId");
        let approval = &part["approval"];
        match (text(part, "state"), approval["approved"].as_bool()) {
            ("approval-responded", Some(is_approved)) => {
                answers.decide(call_id, is_approved, text(approval, "reason"));
            }
            ("output-available", _) => answers.give(call_id, Ok(part["output"].clone())),
            ("output-error", _) => answers.give(call_id, Err(text(part, "errorText"))),
            _ => {}
        }
    }
    answers
}
