//! A history as it is stored.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{History, Shared, View, invalid};
use crate::encoding::decode;
use crate::error::Result;
use crate::message::{Message, ToolResult};

const FORMAT_VERSION: u32 = 1;

impl History {
    /// The history as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("messages have only string keys")
    }

    /// Reads what [`History::to_json`] wrote, also after an editor has added a byte order mark or
    /// saved it as UTF-16.
    ///
    /// # Errors
    /// If it is not a history, or was written in a newer format.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        let unreadable =
            |why: &dyn fmt::Display| invalid(format!("cannot read the history: {why}"));
        let text = decode(json.as_ref()).map_err(|why| unreadable(&why))?;
        if !text.trim_start().starts_with('{') {
            return Err(unreadable(&"it is not the JSON object that `History::to_json` writes"));
        }
        serde_json::from_str(&text).map_err(|error| unreadable(&error))
    }
}

#[derive(Serialize, Deserialize)]
struct Saved<M, V> {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    messages: M,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    results: Vec<ToolResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    view: Option<V>,
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let version = u32::deserialize(deserializer)?;
    if version == FORMAT_VERSION {
        return Ok(version);
    }
    Err(serde::de::Error::custom(format!(
        "it is in format {version}, and this haversack reads format {FORMAT_VERSION}; upgrade haversack"
    )))
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let results = self.open_results();
        let view = self.0.view.as_deref();
        Saved { version: FORMAT_VERSION, messages: &self.0.messages, results, view }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved::<Vec<Message>, View> { messages, results, view, .. } =
            Saved::deserialize(deserializer)?;
        let view = view.filter(|view| view.covers <= messages.len()).map(Arc::new);
        let history = Self(Arc::new(Shared { messages, view, ..Shared::default() }), None);
        Ok(if results.is_empty() { history } else { history.with_open_results(Arc::new(results)) })
    }
}
