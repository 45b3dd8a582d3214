//! The value of JSON that is still being written.

mod escape;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use self::escape::{Escape, Read};
use crate::limits::Limits;
use crate::punctuation::{PARSED_OBJECT_BYTES, PARSED_VALUE_BYTES};
use crate::schema::{Found, Schema, WRAPPER_FIELD, thought_tag};

/// The JSON parser that reads the whole answer goes no deeper.
const MAX_DEPTH: usize = 127;
const MAX_TAG_BYTES: usize = 16;

/// Builds a value from the pieces of an answer as they arrive, in time linear in their length.
///
/// Strings grow as they are written, numbers appear when they are complete, and a field appears with
/// its value. Thoughts, code fences and prose around the JSON are skipped. At JSON that is broken or past
/// the limits, the value stops growing. Nothing is validated.
///
/// ```
/// # use haversack_wire::{Limits, PartialJson, Schema};
/// # use serde_json::json;
/// let mut partial = PartialJson::new(&Schema::of::<Vec<String>>(), &Limits::default());
/// partial.push(r#"Here you are: {"value": ["Dune", "Hyp"#);
/// assert_eq!(partial.value(), Some(&json!(["Dune", "Hyp"])));
/// ```
#[derive(Clone, Debug)]
pub struct PartialJson {
    root: Option<Value>,
    /// How many lists and objects are open. Each is the last child of the one before.
    depth: usize,
    max_depth: usize,
    /// The memory that is left for more values.
    room: usize,
    schema: Schema,
    /// Whether `root` is what the whole answer was read as, without a wrapper.
    is_settled: bool,
    state: State,
    /// The key whose value has not begun.
    key: String,
    /// The number, `true`, `false`, `null` or tag that is being read.
    word: String,
    escape: Escape,
    /// Whether the piece at hand has added to the value.
    has_grown: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// `may_open_list` is false in the middle of a sentence, where a bracket is a citation or a link.
    Prose {
        may_open_list: bool,
    },
    /// In what may be the opening tag of a thought.
    Tag,
    /// In a thought, whose tag has this name.
    Thought(&'static str),
    BeforeKey,
    Key,
    BeforeColon,
    BeforeValue,
    String,
    Word,
    AfterValue,
    Ended,
}

impl PartialJson {
    /// A reader for an answer in `schema`, whose wrapper, if it has one, is left out of the value.
    pub fn new(schema: &Schema, limits: &Limits) -> Self {
        Self {
            root: None,
            depth: 0,
            max_depth: limits.depth.min(MAX_DEPTH),
            room: limits.parsed_answer_bytes(),
            schema: schema.clone(),
            is_settled: false,
            state: State::Prose { may_open_list: true },
            key: String::new(),
            word: String::new(),
            escape: Escape::default(),
            has_grown: false,
        }
    }

    /// Reads the next piece of the answer, and says whether the value has grown.
    pub fn push(&mut self, mut text: &str) -> bool {
        while let Some(c) = text.chars().next().filter(|_| self.state != State::Ended) {
            if matches!(self.state, State::Key | State::String) {
                text = self.string(text);
            } else {
                self.state = self.step(c).unwrap_or_else(|| self.leave());
                text = &text[c.len_utf8()..];
            }
        }
        std::mem::take(&mut self.has_grown) && self.value().is_some()
    }

    /// Ends the answer, whose whole text is `text`, and says whether the value has changed. It becomes
    /// what the answer is read as, or `null` if it may have been a draft. One that does not fit stays.
    pub fn settle(&mut self, text: &str, limits: &Limits) -> bool {
        let settled = match self.schema.find_answer(text, limits) {
            Found::Answer(value) => value,
            Found::Nothing(_) if self.root.is_some() => Value::Null,
            // It may be that of a thought which the template opened.
            Found::Invalid(_) if self.state == State::Ended && text.contains("</think") => {
                Value::Null
            }
            _ => return false,
        };
        let has_changed = self.value() != Some(&settled);
        if has_changed {
            self.root = Some(settled);
            self.is_settled = true;
            self.depth = 0;
            self.state = State::Ended;
        }
        has_changed
    }

    /// What has been written so far, once the JSON has begun.
    pub fn value(&self) -> Option<&Value> {
        match self.wrapper() {
            Some(wrapper) => wrapper.values().next(),
            None => self.root.as_ref(),
        }
    }

    /// The value as a `T`. If it does not fit, what is unfinished is left out, innermost first.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Option<T> {
        let value = self.value()?;
        T::deserialize(value).ok().or_else(|| {
            let unfinished = self.depth + usize::from(self.state == State::String);
            let children = unfinished.saturating_sub(1 + usize::from(self.wrapper().is_some()));
            let mut value = value.clone();
            (0..children).rev().find_map(|depth| {
                remove_last(last_at(&mut value, depth)?)?;
                T::deserialize(&value).ok()
            })
        })
    }

    fn wrapper(&self) -> Option<&Map<String, Value>> {
        let fields = self.root.as_ref()?.as_object()?;
        (self.schema.is_wrapped()
            && !self.is_settled
            && fields.keys().next().is_none_or(|key| key == WRAPPER_FIELD))
        .then_some(fields)
    }

    /// The state after `c`, or `None` if the JSON ends or breaks here.
    fn step(&mut self, c: char) -> Option<State> {
        match (self.state, c) {
            (State::Prose { may_open_list }, '{' | '[')
                if c == '{' || (may_open_list && self.schema.is_wrapped()) =>
            {
                self.open(c)
            }
            (State::Prose { .. } | State::Tag | State::Thought(_), '<') => {
                self.word = c.into();
                Some(if let State::Thought(_) = self.state { self.state } else { State::Tag })
            }
            (State::Tag | State::Thought(_), _) => self.in_tag(c),
            (State::Prose { .. }, '\n' | ':') => Some(State::Prose { may_open_list: true }),
            (State::Word, _) if is_in_word(c) => {
                self.word.push(c);
                Some(State::Word)
            }
            (State::Word, _) => {
                let value = serde_json::from_str(&self.word).ok()?;
                self.add(value)?;
                self.state = State::AfterValue;
                self.step(c)
            }
            (state, ' ' | '\t' | '\r' | '\n') => Some(state),
            (State::Prose { .. }, _) => Some(State::Prose { may_open_list: false }),
            (State::BeforeKey, '"') => {
                self.key.clear();
                Some(State::Key)
            }
            (State::BeforeColon, ':') => Some(State::BeforeValue),
            (State::BeforeValue, '{' | '[') => self.open(c),
            (State::BeforeValue, '"') => self.add(String::new().into()).map(|()| State::String),
            (State::BeforeValue, _) if is_in_word(c) => {
                self.word.clear();
                self.word.push(c);
                Some(State::Word)
            }
            (State::AfterValue, ',') => Some(if self.innermost()?.is_object() {
                State::BeforeKey
            } else {
                State::BeforeValue
            }),
            (State::BeforeKey | State::AfterValue, '}')
            | (State::BeforeValue | State::AfterValue, ']') => {
                (self.innermost()?.is_object() == (c == '}')).then_some(())?;
                self.depth -= 1;
                (self.depth > 0).then_some(State::AfterValue)
            }
            _ => None,
        }
    }

    fn in_tag(&mut self, c: char) -> Option<State> {
        if self.word.len() < MAX_TAG_BYTES {
            self.word.push(c);
        }
        match self.state {
            State::Thought(name) if thought_tag(&self.word, "</") == Some(name) => {
                Some(State::Prose { may_open_list: true })
            }
            State::Thought(_) => Some(self.state),
            _ if c.is_ascii_lowercase() => Some(State::Tag),
            _ => thought_tag(&self.word, "<").map(State::Thought).or_else(|| {
                self.state = State::Prose { may_open_list: c == '>' };
                if c == '>' { Some(self.state) } else { self.step(c) }
            }),
        }
    }

    /// What follows JSON that has ended or broken. If that was a stray `{name}` or `[1]`, the answer
    /// is still to come.
    fn leave(&mut self) -> State {
        let is_broken = std::mem::take(&mut self.depth) > 0;
        let (is_empty, is_answer) = match &self.root {
            Some(Value::Object(fields)) => (fields.is_empty(), !fields.is_empty()),
            Some(Value::Array(items)) => {
                (items.is_empty(), items.len() > 1 || items.iter().any(|i| !i.is_number()))
            }
            _ => (true, false),
        };
        if is_broken && is_empty {
            self.root = None;
        }
        self.escape = Escape::default();
        if is_answer { State::Ended } else { State::Prose { may_open_list: false } }
    }

    fn open(&mut self, bracket: char) -> Option<State> {
        if self.depth == self.max_depth {
            return Some(State::Ended);
        }
        let (value, state) = match bracket {
            '{' => (Map::new().into(), State::BeforeKey),
            _ => (Value::Array(Vec::new()), State::BeforeValue),
        };
        if self.depth == 0 {
            self.root = Some(value);
            self.has_grown = true;
        } else {
            self.add(value)?;
        }
        self.depth += 1;
        Some(state)
    }

    fn add(&mut self, value: Value) -> Option<()> {
        let is_container = value.is_object() || value.is_array();
        let size = if is_container { PARSED_OBJECT_BYTES } else { PARSED_VALUE_BYTES };
        self.room = self.room.checked_sub(size)?;
        match last_at(self.root.as_mut()?, self.depth - 1)? {
            Value::Array(items) => items.push(value),
            Value::Object(fields) => {
                if let Some(name) = self.schema.stand_ins().name_of(&self.key) {
                    self.key = name.to_owned();
                }
                // A repeated key must come last, where the value is looked for.
                fields.swap_remove(&self.key);
                fields.insert(std::mem::take(&mut self.key), value);
            }
            _ => return None,
        }
        self.has_grown = true;
        Some(())
    }

    fn innermost(&mut self) -> Option<&mut Value> {
        last_at(self.root.as_mut()?, self.depth - 1)
    }

    /// Reads on in a key or a string, and gives what is left of `input`.
    fn string<'a>(&mut self, input: &'a str) -> &'a str {
        let value = self.root.as_mut().and_then(|root| last_at(root, self.depth));
        let (text, next) = match (self.state, value) {
            (State::String, Some(Value::String(text))) => (text, State::AfterValue),
            _ => (&mut self.key, State::BeforeColon),
        };
        let before = text.len();
        let read = self.escape.read(input, text);
        self.has_grown |= next == State::AfterValue && text.len() > before;
        let (state, rest) = match read {
            Read::All => (self.state, ""),
            Read::Closed(rest) => (next, rest),
            Read::Broken(rest) => (self.leave(), rest),
        };
        self.state = state;
        rest
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '+' | '.')
}

fn remove_last(parent: &mut Value) -> Option<Value> {
    match parent {
        Value::Array(items) => items.pop(),
        Value::Object(fields) => {
            let key = fields.keys().next_back()?.clone();
            fields.swap_remove(&key)
        }
        _ => None,
    }
}

/// The value reached by going to the last child `depth` times.
fn last_at(root: &mut Value, depth: usize) -> Option<&mut Value> {
    (0..depth).try_fold(root, |value, _| match value {
        Value::Array(items) => items.last_mut(),
        Value::Object(fields) => fields.values_mut().next_back(),
        _ => None,
    })
}
