//! Keeping pieces of a reply as JSON text, so that sending them back is a copy.

use std::cell::OnceCell;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::call::Call;
use super::json::Text;
use crate::error::{Error, ErrorKind, Result};
use crate::escape::{literal, needs_escape};
use crate::message::{Echo, Origin, Part};
use crate::punctuation::{DEEPEST_ECHO, is_deeper_than};
use crate::reply::{PartId, ReplyBuilder};

impl Call<'_> {
    /// The data of the part's echo, if it came from this very model. Signatures and encrypted
    /// reasoning are of no use to another, even at the same provider.
    pub(crate) fn model_echo<'p>(&self, part: &'p Part) -> Option<&'p str> {
        let echo = part.echo()?;
        let origin = echo.origin();
        let is_own = origin.model() == self.model
            && origin.provider() == self.provider
            && origin.protocol() == self.protocol.name();
        is_own.then(|| echo.data())
    }
}

/// Tags the echoes of one reply with their origin.
pub(crate) struct Echoes<'a> {
    call: Call<'a>,
    origin: OnceCell<Origin>,
}

impl<'a> Echoes<'a> {
    pub(crate) fn new(call: Call<'a>) -> Self {
        Self { call, origin: OnceCell::new() }
    }

    /// Attaches `data` to `part`, unless there is none.
    pub(crate) fn attach(&self, reply: &mut ReplyBuilder, part: PartId, data: &str) -> Result<()> {
        if data.is_empty() {
            return Ok(());
        }
        let origin = self.origin.get_or_init(|| self.call.origin());
        attach(reply, part, Echo::new(origin.clone(), data))
    }
}

/// Refuses JSON that would make every later request of the conversation unreadable.
pub(crate) fn attach(reply: &mut ReplyBuilder, part: PartId, echo: Echo) -> Result<()> {
    let json = echo.data();
    if json.len() > DEEPEST_ECHO && is_deeper_than(json, DEEPEST_ECHO) {
        let message = format!(
            "the reply has data nested more than {DEEPEST_ECHO} levels deep, which could not be \
             sent back; ask again"
        );
        return Err(Error::new(ErrorKind::Protocol, message));
    }
    reply.set_echo(part, echo)
}

/// Fields of a JSON object, without its braces and all on one line.
#[derive(Default)]
pub(crate) struct Fields(String);

impl Fields {
    /// Adds a field whose value is valid JSON.
    pub(crate) fn json(mut self, name: &str, json: &str) -> Self {
        self.begin(name, json.len());
        compact_into(&mut self.0, json);
        self
    }

    /// Adds a field, if it has a value.
    pub(crate) fn raw(self, name: &str, value: Option<&RawValue>) -> Self {
        match value {
            Some(value) => self.json(name, value.get()),
            None => self,
        }
    }

    /// Adds a field, unless `text` is empty.
    pub(crate) fn text(mut self, name: &str, text: &str) -> Self {
        if !text.is_empty() {
            self.begin(name, text.len());
            self.push_string(text);
        }
        self
    }

    /// Adds the fields of `object` that `keep` picks by name and value.
    pub(crate) fn from(self, object: &Object<'_>, keep: impl Fn(&str, &str) -> bool) -> Self {
        let kept = object.0.iter().filter(|(name, value)| keep(name, value.get()));
        kept.fold(self, |fields, (name, value)| fields.json(name, value.get()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    fn begin(&mut self, name: &str, value_len: usize) {
        self.0.reserve(name.len() + value_len + r#","":"""#.len());
        if !self.0.is_empty() {
            self.0.push(',');
        }
        self.push_string(name);
        self.0.push(':');
    }

    fn push_string(&mut self, text: &str) {
        if needs_escape(text) {
            self.0.push_str(&literal(text));
        } else {
            self.0.extend(["\"", text, "\""]);
        }
    }
}

/// Valid JSON without the white space between its tokens.
pub(crate) fn compact(json: &str) -> String {
    let mut compacted = String::with_capacity(json.len());
    compact_into(&mut compacted, json);
    compacted
}

fn compact_into(out: &mut String, json: &str) {
    if json.starts_with('"') {
        return out.push_str(json);
    }
    let mut start = 0;
    let mut in_string = false;
    let mut escaped = false;
    for (at, byte) in json.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b' ' | b'\n' | b'\r' | b'\t' if !in_string => {
                out.push_str(&json[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    out.push_str(&json[start..]);
}

/// A JSON object of any shape, with its values left as text.
#[derive(Default)]
pub(crate) struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let entries = std::iter::from_fn(|| map.next_entry().transpose());
                entries.collect::<Result<_, _>>().map(Object)
            }
        }

        deserializer.deserialize_map(Entries)
    }
}

/// Reads an optional detail. One of another shape than expected reads as absent.
pub(crate) fn detail<'a, T: Default + Deserialize<'a>>(value: Option<&'a RawValue>) -> T {
    value.and_then(|value| serde_json::from_str(value.get()).ok()).unwrap_or_default()
}
