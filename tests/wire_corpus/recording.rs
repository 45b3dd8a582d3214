//! The files of the corpus: one conversation each, at `<api>/<name>.json`.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use haversack::Protocol;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Verdict;

#[derive(Deserialize)]
pub(crate) struct Conversation {
    pub(crate) api: String,
    #[serde(default)]
    vendor: Option<String>,
    pub(crate) exchanges: Vec<Exchange>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Exchange {
    /// `path` and `body`.
    pub(crate) request: Value,
    pub(crate) response: Recorded,
    pub(crate) stream: bool,
    /// What the vendor's SDK made of the response: a reply, an `error`, `embeddings`, or null.
    pub(crate) expect: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Recorded {
    pub(crate) status: u16,
    pub(crate) headers: Option<Map<String, Value>>,
    body: Value,
    /// In place of `body`, for a stream of binary frames.
    body_base64: Option<String>,
}

/// The JSON files under `folder`, in the order of their names.
pub(crate) fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder);
    let entries = entries.unwrap_or_else(|why| panic!("cannot list {}: {why}", folder.display()));
    let mut found = Vec::new();
    for path in entries.map(|entry| entry.expect("the folder can be read").path()) {
        if path.is_dir() {
            found.extend(files(&path));
        } else if path.extension().is_some_and(|extension| extension == "json") {
            found.push(path);
        }
    }
    found.sort();
    found
}

impl Conversation {
    pub(crate) fn read(path: &Path) -> Verdict<Self> {
        let bytes = std::fs::read(path).map_err(|why| format!("cannot read it: {why}"))?;
        serde_json::from_slice(&bytes).map_err(|why| format!("it is no conversation: {why}"))
    }

    pub(crate) fn protocol(&self) -> Option<Protocol> {
        use Protocol::{Anthropic, Bedrock, Gemini, OpenAiChat, OpenAiResponses};
        [OpenAiChat, OpenAiResponses, Anthropic, Gemini, Bedrock]
            .into_iter()
            .find(|p| p.name() == self.api)
    }

    /// The vendor, by its prefix in model ids if it has one.
    pub(crate) fn vendor(&self) -> &str {
        match self.vendor.as_deref().unwrap_or_default() {
            "gemini" | "vertex" => "google",
            "" => "unknown",
            vendor => vendor,
        }
    }

    /// Whether the vendor is the one that defines the protocol.
    pub(crate) fn is_first_party(&self) -> bool {
        self.api.starts_with(if self.vendor() == "google" { "gemini" } else { self.vendor() })
    }
}

impl Exchange {
    pub(crate) fn path(&self) -> &str {
        self.request["path"].as_str().unwrap_or_default()
    }

    pub(crate) fn model(&self) -> String {
        if let Some(id) =
            self.path().strip_prefix("/model/").and_then(|rest| rest.split('/').next())
        {
            return id.replace("%3A", ":").replace("%2F", "/");
        }
        let in_path = || self.path().rsplit('/').next()?.split_once(':').map(|(model, _)| model);
        let named = self.request["body"]["model"].as_str().or_else(in_path);
        named.filter(|name| !name.trim().is_empty()).unwrap_or("unnamed").to_owned()
    }

    pub(crate) fn expected_calls(&self) -> &[Value] {
        items(&self.expect["tool_calls"])
    }

    pub(crate) fn body(&self) -> String {
        match &self.response.body {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            json => json.to_string(),
        }
    }

    pub(crate) fn frames(&self) -> Option<Vec<u8>> {
        Some(STANDARD.decode(self.response.body_base64.as_ref()?).expect("it is base64"))
    }

    /// The body's JSON: the whole of it, or each event's data. `[DONE]` is a string.
    pub(crate) fn events(&self) -> Vec<Value> {
        if let Some(frames) = self.frames() {
            return payloads(&frames);
        }
        let body = self.body();
        match serde_json::from_str(&body) {
            Ok(Value::Array(events)) => return events,
            Ok(whole) => return vec![whole],
            Err(_) => {}
        }
        let data = body.split(['\r', '\n']).filter_map(|line| line.strip_prefix("data:"));
        data.map(|data| serde_json::from_str(data).unwrap_or_else(|_| data.trim().into())).collect()
    }

    pub(crate) fn is_event_stream(&self) -> bool {
        !self.body().trim_start().starts_with(['{', '['])
    }
}

/// A frame has its length, that of its headers, a checksum, the headers, a payload and a checksum.
fn payloads(mut frames: &[u8]) -> Vec<Value> {
    let mut found = Vec::new();
    while let [whole, headers, ..] = frames.as_chunks().0 {
        let [whole, headers] = [whole, headers].map(|len| u32::from_be_bytes(*len) as usize);
        found.push(serde_json::from_slice(&frames[12 + headers..whole - 4]).unwrap_or_default());
        frames = &frames[whole..];
    }
    found
}

/// The items of an array; anything else has none.
pub(crate) fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// Every string, number, flag and null in `values`, with the name of the field that holds it.
pub(crate) fn leaves(values: &[Value]) -> Vec<(&str, &Value)> {
    fn visit<'a>(name: &'a str, value: &'a Value, found: &mut Vec<(&'a str, &'a Value)>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, v)| visit(name, v, found)),
            Value::Array(items) => items.iter().for_each(|item| visit(name, item, found)),
            leaf => found.push((name, leaf)),
        }
    }
    let mut found = Vec::new();
    values.iter().for_each(|value| visit("", value, &mut found));
    found
}
