//! Turns the model's bytes into text and tool calls, as they are written.
//!
//! It relies on the grammar: the bytes are UTF-8, and a list of calls is well formed.

use super::chatml::CALLS_OPEN;
use super::format::Format;
use super::task::Task;
use haversack_wire::{FinishReason, Usage};
use std::mem::take;

#[derive(Debug, PartialEq)]
pub(crate) enum Event {
    Text(String),
    /// A call of this tool begins.
    Call(String),
    /// More of the last call's arguments.
    Arguments(String),
    End(FinishReason, Usage),
}

enum State {
    Text,
    /// Among the calls, outside any arguments.
    List,
    Arguments(Nesting),
    Stopped,
}

pub(crate) struct Reader<'a> {
    emit: &'a dyn Fn(Event),
    state: State,
    stops: &'a [String],
    format: &'a Format,
    /// Whether a marker in the text would open a list of calls.
    calls_possible: bool,
    typed: bool,
    /// The start of a character whose other bytes are in the next token.
    partial: Vec<u8>,
    /// Read and not yet passed on.
    held: String,
    said_something: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(task: &'a Task, format: &'a Format, emit: &'a dyn Fn(Event)) -> Self {
        Self {
            emit,
            state: State::Text,
            stops: task.request.params.stop.as_deref().unwrap_or_default(),
            format,
            calls_possible: !task.callable.is_empty() && matches!(format, Format::ChatMl { .. }),
            typed: task.output().is_some(),
            partial: Vec::new(),
            held: String::new(),
            said_something: false,
        }
    }

    /// Takes the next token, which spells `bytes`.
    pub(crate) fn push(&mut self, token: u32, bytes: &[u8]) {
        match *self.format {
            Format::Templated { call_start, .. } if token == call_start => self.open_calls(),
            Format::Templated { call_end, .. } if token == call_end => {}
            _ => self.push_bytes(bytes),
        }
    }

    fn open_calls(&mut self) {
        if matches!(self.state, State::Text) {
            self.pass_on(self.held.len(), Event::Text);
            self.state = State::List;
        }
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        let bytes = [&take(&mut self.partial), bytes].concat();
        for chunk in bytes.utf8_chunks() {
            chunk.valid().chars().for_each(|c| self.push_char(c));
            self.partial = chunk.invalid().to_vec();
        }
        match self.state {
            State::Text => self.pass_on(self.undecided_from(), Event::Text),
            State::Arguments(_) => self.pass_on(self.held.len(), Event::Arguments),
            State::List | State::Stopped => {}
        }
    }

    /// Whether one of the request's stop texts has been written.
    pub(crate) fn stopped(&self) -> bool {
        matches!(self.state, State::Stopped)
    }

    /// Passes on what was held back. Returns whether the whole reply was an empty list of calls.
    pub(crate) fn finish(mut self) -> bool {
        if matches!(self.state, State::Text) {
            self.pass_on(self.held.len(), Event::Text);
        }
        matches!(self.state, State::List) && !self.said_something
    }

    fn push_char(&mut self, c: char) {
        match &mut self.state {
            State::Text => self.push_text(c),
            State::List => {
                self.held.push(c);
                if let Some(name) = called_tool(&self.held) {
                    (self.emit)(Event::Call(name));
                    self.held.clear();
                    self.said_something = true;
                    self.state = State::Arguments(Nesting::default());
                }
            }
            State::Arguments(nesting) => {
                if nesting.is_closed_by(c) {
                    self.pass_on(self.held.len(), Event::Arguments);
                    self.state = State::List;
                } else {
                    self.held.push(c);
                }
            }
            State::Stopped => {}
        }
    }

    fn push_text(&mut self, c: char) {
        self.held.push(c);
        // Within a typed answer the marker is just text in a string.
        if self.typed && !CALLS_OPEN.starts_with(&self.held) {
            self.calls_possible = false;
        }
        let Some(marker) = self.markers().find(|marker| self.held.ends_with(marker)) else {
            return;
        };
        let opens_calls = self.calls_possible && marker == CALLS_OPEN;
        self.pass_on(self.held.len() - marker.len(), Event::Text);
        self.held.clear();
        self.state = if opens_calls { State::List } else { State::Stopped };
    }

    fn markers(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let stops = self.stops.iter().map(String::as_str);
        self.calls_possible.then_some(CALLS_OPEN).into_iter().chain(stops)
    }

    /// Where the held text starts to look like a marker.
    fn undecided_from(&self) -> usize {
        let mut starts = self.held.char_indices().map(|(at, _)| at);
        let undecided = |at: &usize| self.markers().any(|m| m.starts_with(&self.held[*at..]));
        starts.find(undecided).unwrap_or(self.held.len())
    }

    fn pass_on(&mut self, length: usize, event: fn(String) -> Event) {
        let text: String = self.held.drain(..length).collect();
        if !text.is_empty() {
            self.said_something |= !text.trim().is_empty();
            (self.emit)(event(text));
        }
    }
}

/// The tool's name, once `head` has reached the start of a call's arguments.
fn called_tool(head: &str) -> Option<String> {
    let (_, name) = head.strip_suffix(r#", "arguments": "#)?.split_once(r#"{"name": "#)?;
    serde_json::from_str(name).ok()
}

/// Follows a JSON value far enough to see the brace that closes the object around it.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    fn is_closed_by(&mut self, c: char) -> bool {
        match c {
            _ if self.escaped => self.escaped = false,
            '\\' => self.escaped = true,
            '"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            '{' => self.depth += 1,
            '}' if self.depth == 0 => return true,
            '}' => self.depth -= 1,
            _ => {}
        }
        false
    }
}
