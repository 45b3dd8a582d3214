//! Writing a JSON request body without escaping any text twice.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::pieces::{Body, Section};
use crate::error::{Error, ErrorKind, Result};
use crate::escape::{literal, needs_escape};
use crate::text::Str;

/// Text of this size is left out of the buffer, until the [`Body`] is sent.
const DEFER_FROM: usize = 512;

/// Writes JSON from left to right, and puts in the commas.
///
/// ```text
/// body.key("messages").begin_array().begin_object();
/// body.key("role").string("user").key("content").text(&text);
/// body.end_object().end_array().optional("temperature", &params.temperature);
/// ```
pub(crate) struct JsonWriter<'a> {
    closed: Vec<Arc<Section>>,
    open: Section,
    needs_comma: bool,
    depth: usize,
    extra: Option<&'a Map<String, Value>>,
    extra_collides: bool,
}

impl<'a> JsonWriter<'a> {
    /// Opens the outer object. `extra` holds the user's own fields.
    pub(crate) fn new(capacity: usize, extra: Option<&'a Map<String, Value>>) -> Self {
        let mut buffer = Vec::with_capacity(capacity);
        buffer.push(b'{');
        Self {
            closed: Vec::new(),
            open: Section::new(buffer),
            needs_comma: false,
            depth: 1,
            extra,
            extra_collides: false,
        }
    }

    /// Begins a field. `name` must need no escape.
    #[inline]
    pub(crate) fn key(&mut self, name: &str) -> &mut Self {
        if self.depth == 1 {
            self.note_outer_key(name);
        }
        self.begin_string().push_raw(name).push_raw("\":").needs_comma = false;
        self
    }

    /// A field, if it is set.
    #[inline]
    pub(crate) fn optional(&mut self, name: &str, value: &Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.key(name).value(value),
            None => self,
        }
    }

    #[inline]
    pub(crate) fn begin_object(&mut self) -> &mut Self {
        self.begin(b'{')
    }

    #[inline]
    pub(crate) fn end_object(&mut self) -> &mut Self {
        self.end(b'}')
    }

    #[inline]
    pub(crate) fn begin_array(&mut self) -> &mut Self {
        self.begin(b'[')
    }

    #[inline]
    pub(crate) fn end_array(&mut self) -> &mut Self {
        self.end(b']')
    }

    /// A value, or fields of the open object, already in JSON.
    #[inline]
    pub(crate) fn raw(&mut self, json: &str) -> &mut Self {
        self.separate().push_raw(json)
    }

    /// Opens an inner object with `start`: its brace and some fields in JSON, and the next one's key.
    #[inline]
    pub(crate) fn begin_object_with(&mut self, start: &str) -> &mut Self {
        self.separate().push_raw(start).depth += 1;
        self.needs_comma = false;
        self
    }

    /// As [`JsonWriter::raw`], for what [`JsonWriter::into_vec`] gave.
    pub(crate) fn raw_bytes(&mut self, json: &[u8]) -> &mut Self {
        self.separate().open.json.extend_from_slice(json);
        self
    }

    /// Closes the outer object, for JSON that is kept and copied into later requests.
    pub(crate) fn into_vec(self) -> Vec<u8> {
        self.close_body().into_vec()
    }

    /// A number, a flag, or anything else small.
    pub(crate) fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.separate();
        serde_json::to_writer(&mut self.open.json, value).expect("the value has only string keys");
        self
    }

    /// A string that is escaped now.
    #[inline(never)]
    pub(crate) fn string(&mut self, text: &str) -> &mut Self {
        self.begin_string().push_str(text).end_string()
    }

    /// A string that was escaped when it was made.
    #[inline]
    pub(crate) fn text(&mut self, text: &Str) -> &mut Self {
        self.begin_string().push_text(text).end_string()
    }

    /// Begins a string of several pieces, such as a data URL.
    #[inline]
    pub(crate) fn begin_string(&mut self) -> &mut Self {
        self.separate().push_raw("\"")
    }

    #[inline]
    pub(crate) fn end_string(&mut self) -> &mut Self {
        self.push_raw("\"")
    }

    /// Adds to the open string.
    #[inline]
    pub(crate) fn push_str(&mut self, text: &str) -> &mut Self {
        if text.is_empty() { self } else { self.push_escaped(text) }
    }

    /// Adds to the open string.
    #[inline(never)]
    pub(crate) fn push_text(&mut self, text: &Str) -> &mut Self {
        let escaped = text.escaped();
        if escaped.len() < DEFER_FROM {
            return self.push_raw(escaped);
        }
        self.open.refer_to(text);
        self
    }

    pub(super) fn needs_comma(&self) -> bool {
        self.needs_comma
    }

    /// Puts in `section`, which holds whole items of the open array, with those that `write` adds.
    pub(super) fn go_on_with<T>(
        &mut self,
        section: &mut Arc<Section>,
        write: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let so_far = Arc::make_mut(section);
        self.closed.push(Arc::new(std::mem::replace(&mut self.open, std::mem::take(so_far))));
        self.needs_comma |= !self.open.json.is_empty();
        let outcome = write(self);
        *so_far = std::mem::replace(&mut self.open, Section::new(Vec::with_capacity(256)));
        self.closed.push(section.clone());
        outcome
    }

    /// Adds the user's fields and closes the outer object.
    pub(crate) fn finish(mut self) -> Result<Body> {
        let extra = self.extra.take();
        if let Some(extra) = extra.filter(|_| self.extra_collides) {
            return merged(&self.close_body().into_vec(), extra);
        }
        for (name, value) in extra.into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            self.string(name).push_raw(":").needs_comma = false;
            self.value(value);
        }
        Ok(self.close_body())
    }

    fn close_body(mut self) -> Body {
        self.open.json.push(b'}');
        self.closed.push(Arc::new(self.open));
        Body::new(self.closed)
    }

    fn note_outer_key(&mut self, name: &str) {
        self.extra_collides |= self.extra.is_some_and(|extra| extra.contains_key(name));
    }

    fn push_escaped(&mut self, text: &str) -> &mut Self {
        if needs_escape(text) {
            let literal = literal(text);
            return self.push_raw(&literal[1..literal.len() - 1]);
        }
        self.push_raw(text)
    }

    #[inline]
    fn push_raw(&mut self, json: &str) -> &mut Self {
        self.open.json.extend_from_slice(json.as_bytes());
        self
    }

    #[inline]
    fn separate(&mut self) -> &mut Self {
        if std::mem::replace(&mut self.needs_comma, true) {
            self.open.json.push(b',');
        }
        self
    }

    #[inline]
    fn begin(&mut self, bracket: u8) -> &mut Self {
        self.separate().open.json.push(bracket);
        self.depth += 1;
        self.needs_comma = false;
        self
    }

    #[inline]
    fn end(&mut self, bracket: u8) -> &mut Self {
        self.open.json.push(bracket);
        self.depth -= 1;
        self.needs_comma = true;
        self
    }
}

/// The slow way, taken only when the user sets a field that the protocol writes too.
#[cold]
fn merged(body: &[u8], extra: &Map<String, Value>) -> Result<Body> {
    let mut fields: Map<String, Value> = serde_json::from_slice(body).map_err(|error| {
        Error::new(ErrorKind::InvalidInput, format!("cannot add the extra body fields: {error}"))
    })?;
    merge(&mut fields, extra);
    Ok(Body::new(vec![Section::new(Value::Object(fields).to_string().into()).into()]))
}

fn merge(ours: &mut Map<String, Value>, theirs: &Map<String, Value>) {
    for (name, value) in theirs {
        match (ours.get_mut(name), value) {
            (_, Value::Null) => drop(ours.shift_remove(name)),
            (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            (Some(Value::Array(ours)), Value::Array(theirs)) => ours.extend_from_slice(theirs),
            _ => drop(ours.insert(name.clone(), value.clone())),
        }
    }
}
