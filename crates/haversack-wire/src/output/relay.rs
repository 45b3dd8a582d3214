//! Passing on a streamed reply so that the answer tool's call looks like text.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::reply::{Chunk, ChunkSink};

pub(super) struct Relay {
    tool: String,
    sink: ChunkSink,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Text that is a mere preamble if the tool is called after it.
    held: String,
    /// Whether `held` has more than space in it.
    has_words: bool,
    /// Whether text goes straight through, because it looks like the answer itself.
    text_flows: bool,
    /// The ids of the tool's calls. The first is passed on as it comes.
    calls: Vec<String>,
    answer_began: bool,
}

impl Relay {
    pub(super) fn new(tool: String, sink: ChunkSink) -> Self {
        Self { tool, sink, state: Mutex::default() }
    }

    pub(super) fn pass(&self, chunk: Chunk) {
        let chunks = self.state().translate(&self.tool, chunk);
        chunks.into_iter().flatten().for_each(&*self.sink);
    }

    /// Passes on the text that is still held when the reply ends, and the attempts at an answer that
    /// followed the first.
    pub(super) fn flush(&self, later_attempts: &[&str]) {
        let held = self.state().release(Chunk::Text);
        let later = later_attempts.iter().map(|attempt| Chunk::Text(format!("\n{attempt}")));
        held.into_iter().chain(later).for_each(&*self.sink);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn translate(&mut self, tool: &str, chunk: Chunk) -> [Option<Chunk>; 2] {
        let only = match chunk {
            Chunk::Text(text) if !self.calls.is_empty() => Some(Chunk::Thought(text)),
            Chunk::Text(text) => {
                if self.held.is_empty() || !self.has_words {
                    let start = text.trim_start();
                    self.has_words = !start.is_empty();
                    self.text_flows |= start.starts_with(['{', '[', '`']);
                }
                self.held.push_str(&text);
                if self.text_flows { self.release(Chunk::Text) } else { None }
            }
            Chunk::ToolCallStart { id, name } if name == tool => {
                self.calls.push(id);
                self.release(Chunk::Thought)
            }
            Chunk::ToolCallStart { .. } => return [self.release(Chunk::Text), Some(chunk)],
            Chunk::ToolCallDelta { id, arguments } if self.calls.contains(&id) => {
                let is_answer = self.calls[0] == id;
                self.answer_began |= is_answer;
                is_answer.then_some(Chunk::Text(arguments))
            }
            Chunk::ToolCall(call) if call.name() == tool => {
                let is_unsent = !std::mem::replace(&mut self.answer_began, true);
                is_unsent.then(|| Chunk::Text(call.arguments().to_string()))
            }
            Chunk::Citation(_) if !self.calls.is_empty() => None,
            other => Some(other),
        };
        [only, None]
    }

    fn release(&mut self, kind: fn(String) -> Chunk) -> Option<Chunk> {
        Some(std::mem::take(&mut self.held)).filter(|held| !held.is_empty()).map(kind)
    }
}
