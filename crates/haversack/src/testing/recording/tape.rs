//! The file of a recording.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use haversack_wire::{
    Error, ErrorKind, FinishReason, Message, Part, PartKind, Provider, Reply, Request, Result,
    ToolCall, ToolResult, ToolSpec, Usage, Usd, unique_id,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::difference::{differences, report};
use super::ids::{ids_in, renamed};
use crate::compaction::reader;

const FORMAT_VERSION: u64 = 1;

pub(super) struct Tape {
    path: PathBuf,
    /// While replaying, those that are still to be played.
    exchanges: Vec<Exchange>,
    is_replaying: bool,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    request: Value,
    reply: Value,
    /// The model's, if it was known before the request.
    #[serde(default = "without_limit")]
    window: Option<u64>,
}

/// A file that has no windows was recorded with nothing compacted.
fn without_limit() -> Option<u64> {
    Some(u64::MAX)
}

impl Exchange {
    /// The request as a run with these ids would make it.
    fn request_with(&self, ids: &[String]) -> Value {
        match ids {
            [] => self.request.clone(),
            _ => renamed(&self.request, &ids_in(&self.request), ids),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct SavedReply {
    message: Message,
    finish_reason: FinishReason,
    usage: Usage,
    id: Option<String>,
    model: Option<String>,
    /// The provider's own figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<Usd>,
}

impl Tape {
    pub(super) fn blank(path: PathBuf) -> Self {
        Self { path, exchanges: Vec::new(), is_replaying: false }
    }

    pub(super) fn load(path: PathBuf) -> Result<Self> {
        let text = fs::read_to_string(&path).map_err(|error| unreadable(&path, error))?;
        let mut file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| unreadable(&path, error))?;
        match file["version"].as_u64() {
            Some(FORMAT_VERSION) => {}
            Some(version) if version > FORMAT_VERSION => return Err(too_new(&path, version)),
            _ => return Err(unreadable(&path, "it does not state a known format")),
        }
        let mut exchanges: Vec<Exchange> = serde_json::from_value(file["exchanges"].take())
            .map_err(|error| unreadable(&path, error))?;
        exchanges.iter_mut().for_each(|exchange| drop_nulls(&mut exchange.request));
        Ok(Self { path, exchanges, is_replaying: true })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_replaying(&self) -> bool {
        self.is_replaying
    }

    pub(super) fn remaining(&self) -> usize {
        if self.is_replaying { self.exchanges.len() } else { 0 }
    }

    /// The window that `model` had at its next request in a replay.
    pub(super) fn window(&self, provider: &dyn Provider, model: &str) -> Option<u64> {
        let id = format!("{}/{model}", provider.name());
        let is_it = |it: &&Exchange| it.request["model"] == id && it.request["count"].is_null();
        let to_play = self.exchanges.iter().filter(|_| self.is_replaying);
        match to_play.clone().find(is_it) {
            Some(next) => next.window,
            // A model whose fallback answered has no exchange of its own.
            None => to_play.map(|it| it.window).find(|window| *window == without_limit())?,
        }
    }

    /// Finds the reply by its request and not by its place, since concurrent calls have no order.
    fn take(&mut self, asked: Value) -> Result<Value> {
        let ids = ids_in(&asked);
        let is_asked = |known: &Exchange| known.request_with(&ids) == asked;
        let Some(place) = self.exchanges.iter().position(is_asked) else {
            return Err(self.mismatch(&asked, &ids));
        };
        let known = self.exchanges.remove(place);
        Ok(renamed(&known.reply, &ids_in(&known.request), &ids))
    }

    pub(super) fn play_count(&mut self, provider: &dyn Provider, request: &Request) -> Result<u64> {
        let saved = self.take(describe_count(provider, request))?;
        serde_json::from_value(saved).map_err(|error| unreadable(&self.path, error))
    }

    pub(super) fn play(
        &mut self,
        provider: &dyn Provider,
        request: &Request,
    ) -> Result<(Reply, Option<Usd>)> {
        let saved = self.take(describe(provider, request))?;
        if let Some(why) = saved["rejected"].as_str() {
            return Err(Error::new(ErrorKind::BadRequest, why).with_models_fault());
        }
        if let Some(why) = saved["too_long"].as_str() {
            let status = saved["status"].as_u64().and_then(|status| status.try_into().ok());
            let error = Error::new(ErrorKind::ContextLength, why);
            return Err(status.into_iter().fold(error, Error::with_status));
        }
        // Through text, for which a reader of messages is compiled already.
        let SavedReply { message, finish_reason, usage, id, model, cost } =
            serde_json::from_str(&saved.to_string())
                .map_err(|error| unreadable(&self.path, error))?;
        let mut reply = Reply::new(message);
        reply.finish_reason = finish_reason;
        reply.usage = usage;
        reply.id = id;
        reply.model = model;
        Ok((reply, cost))
    }

    pub(super) fn add(
        &mut self,
        provider: &dyn Provider,
        request: &Request,
        window: Option<u64>,
        outcome: &Result<(Reply, Option<Usd>)>,
    ) -> Result<()> {
        let mut reply = match outcome.clone() {
            Ok((Reply { message, finish_reason, usage, id, model, .. }, cost)) => {
                let message = with_lasting_ids(&message, None);
                json!(SavedReply { message, finish_reason, usage, id, model, cost })
            }
            // The retry quotes this error, so a replay must meet it to ask the same.
            Err(error) if error.is_models_fault() => json!({"rejected": error.message()}),
            // So it must this one, to compact as the run did.
            Err(error) if error.kind() == ErrorKind::ContextLength => {
                json!({"too_long": error.message(), "status": error.status()})
            }
            Err(_) => return Ok(()),
        };
        redact(&mut reply, &|text| provider.redact(request, text));
        self.push(Exchange { request: describe(provider, request), reply, window })
    }

    pub(super) fn add_count(
        &mut self,
        provider: &dyn Provider,
        request: &Request,
        tokens: u64,
    ) -> Result<()> {
        self.push(Exchange {
            request: describe_count(provider, request),
            reply: tokens.into(),
            window: None,
        })
    }

    fn push(&mut self, exchange: Exchange) -> Result<()> {
        self.exchanges.push(exchange);
        self.save().map_err(|error| {
            let message = format!("cannot write the recording `{}`: {error}", self.path.display());
            Error::new(ErrorKind::Store, message)
        })
    }

    fn save(&self) -> io::Result<()> {
        let file = json!({"version": FORMAT_VERSION, "exchanges": self.exchanges});
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let draft = self.path.with_extension(unique_id("tmp"));
        fs::write(&draft, format!("{file:#}\n"))?;
        fs::rename(&draft, &self.path).inspect_err(|_| _ = fs::remove_file(&draft))
    }

    fn mismatch(&self, asked: &Value, ids: &[String]) -> Error {
        let known: Vec<_> = self.exchanges.iter().map(|known| known.request_with(ids)).collect();
        let all = known.iter().map(|known| differences(known, asked));
        let what = match all.min_by_key(Vec::len) {
            Some(nearest) => format!("It differs from the nearest one in:\n{}", report(&nearest)),
            None => "Every recorded reply has been given already.\n".to_owned(),
        };
        let message = format!(
            "this request is not in the recording `{}`. {what}If the change is meant, delete the \
             file and record it again.",
            self.path.display()
        );
        Error::new(ErrorKind::NotFound, message)
    }
}

fn unreadable(path: &Path, why: impl Display) -> Error {
    let message = format!("cannot read the recording `{}`: {why}; record it again", path.display());
    Error::new(ErrorKind::Store, message)
}

fn too_new(path: &Path, version: u64) -> Error {
    let message = format!(
        "cannot read the recording `{}`: it is in format {version}, and this haversack reads \
         format {FORMAT_VERSION}; upgrade haversack",
        path.display()
    );
    Error::new(ErrorKind::Store, message)
}

/// All of `request` that bears on the answer, in a form that is the same in every run.
fn describe(provider: &dyn Provider, request: &Request) -> Value {
    let before = std::iter::once(None).chain(request.history.iter().map(Some));
    let messages =
        request.history.iter().zip(before).map(|(now, before)| with_lasting_ids(now, before));
    // The library's own may come or change with a release, which is not to outdate a recording.
    let reader = reader().definition();
    let is_own = |tool: &&ToolSpec| {
        (tool.name(), tool.description()) == (reader.name(), reader.description())
    };
    let tools = request.tools.iter().filter(|tool| !is_own(tool)).map(|tool| {
        let schema = tool.schema().as_value();
        json!({"name": tool.name(), "description": tool.description(), "schema": schema, "strict": tool.strict()})
    });
    let output = request
        .output
        .as_ref()
        .map(|output| json!({"name": output.name, "schema": output.schema.as_value()}));
    let mut described = json!({
        "model": format!("{}/{}", provider.name(), request.model),
        "instructions": request.instructions,
        "messages": messages.collect::<Vec<_>>(),
        "tools": tools.collect::<Vec<_>>(),
        "output": output,
        "params": request.params,
    });
    drop_nulls(&mut described);
    redact(&mut described, &|text| provider.redact(request, text));
    described
}

fn describe_count(provider: &dyn Provider, request: &Request) -> Value {
    let mut described = describe(provider, request);
    described["count"] = true.into();
    described
}

/// `message` with the provider's ids for its calls and results. Our own differ in every run.
fn with_lasting_ids(message: &Message, before: Option<&Message>) -> Message {
    let lasting =
        |call: &ToolCall| ToolCall::new(call.provider_id(), call.name(), call.arguments());
    let mut answered = before.into_iter().flat_map(Message::tool_calls).map(lasting);
    let parts = message.parts().iter().map(|part| {
        part.clone().with_kind(match part.kind() {
            PartKind::ToolCall(call) => PartKind::ToolCall(lasting(call)),
            PartKind::ToolResult(result) if let Some(call) = answered.next() => {
                let content = result.content().clone();
                PartKind::ToolResult(match result.is_error() {
                    true => ToolResult::failed(&call, content),
                    false => ToolResult::new(&call, content),
                })
            }
            other => other.clone(),
        })
    });
    Message::new(message.role(), parts.collect::<Vec<Part>>())
}

/// A null key counts as an absent one, so a field that a later release adds changes no request.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

fn redact(value: &mut Value, blank: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = blank(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, blank)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact(field, blank)),
        _ => {}
    }
}
