//! The messages of a conversation, and the rules that they keep.

use std::any::Any;
use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Message, PartKind, Role, ToolCall, ToolResult};
use crate::encoding::decode;
use crate::error::{Error, ErrorKind, Result};

const FORMAT_VERSION: u32 = 1;

/// The messages of a conversation, oldest first. Cheap to clone.
///
/// It serializes as `{"version": 1, "messages": […]}`, which every later release reads. If the last
/// reply's calls are open, `"results"` has those that they have so far. If it has been compacted,
/// `"view"` has what the model is sent in place of the first messages.
#[derive(Clone, Default)]
pub struct History(Arc<Shared>, Option<Arc<dyn OpenResults>>);

/// The results that the calls of a history's last reply have so far, while some of them have none.
pub trait OpenResults: Send + Sync {
    /// In call order.
    fn results(&self) -> Vec<ToolResult>;
}

impl OpenResults for Vec<ToolResult> {
    fn results(&self) -> Vec<ToolResult> {
        self.clone()
    }
}

#[derive(Default)]
struct Shared {
    messages: Vec<Message>,
    /// How many of them [`History::validate`] has passed. Messages are only ever added after these.
    checked: AtomicUsize,
    /// What a codec made of the first of them. It passes to the history that adds to this one.
    written: Mutex<Option<Box<dyn Any + Send>>>,
    view: Option<Arc<View>>,
}

/// What a model is sent in place of a history's first messages.
#[derive(Serialize, Deserialize)]
struct View {
    /// How many it stands for.
    covers: usize,
    messages: Vec<Message>,
}

impl Error {
    /// The conversation up to the failure, with the results of the tools that ran. Pass it to a new
    /// call to go on from there.
    pub fn history(&self) -> Option<&History> {
        self.attached()?.downcast_ref()
    }

    /// Sets [`Error::history`].
    #[must_use]
    pub fn with_history(self, history: History) -> Self {
        self.attach(Arc::new(history))
    }
}

impl History {
    /// No messages.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of messages.
    pub fn len(&self) -> usize {
        self.0.messages.len()
    }

    /// Whether there are no messages.
    pub fn is_empty(&self) -> bool {
        self.0.messages.is_empty()
    }

    /// The message at `index`.
    pub fn get(&self, index: usize) -> Option<&Message> {
        self.0.messages.get(index)
    }

    /// The newest message.
    pub fn last(&self) -> Option<&Message> {
        self.0.messages.last()
    }

    /// The messages, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Message> + ExactSizeIterator + Clone {
        self.0.messages.iter()
    }

    /// Adds a message at the end.
    pub fn push(&mut self, message: Message) {
        if let Some(own) = Arc::get_mut(&mut self.0) {
            return own.messages.push(message);
        }
        // A step adds results and then a reply; leave room for both.
        let mut messages = Vec::with_capacity(self.len() + 3);
        messages.extend_from_slice(&self.0.messages);
        messages.push(message);
        let checked = self.0.checked.load(Ordering::Relaxed).into();
        let view = self.0.view.clone();
        self.0 = Arc::new(Shared { messages, checked, written: self.take_written().into(), view });
    }

    /// The conversation as the model is sent it, if compaction has made that shorter than this. It is
    /// saved with the history and lasts through [`push`](Self::push), so a call that is given the
    /// history pays for no summary again. Any other change to the history leaves it behind.
    pub fn view(&self) -> Option<Self> {
        let view = self.0.view.as_ref()?;
        Some(view.messages.iter().chain(self.iter().skip(view.covers)).cloned().collect())
    }

    /// Sets [`History::view`].
    #[must_use]
    pub fn with_view(mut self, view: &Self) -> Self {
        let from_end = self.iter().rev().zip(view.iter().rev());
        let shared = from_end.take_while(|(own, seen)| own == seen).count();
        let covers = self.len() - shared;
        let messages: Vec<_> = view.iter().take(view.len() - shared).cloned().collect();
        let view = (covers + messages.len() > 0).then(|| Arc::new(View { covers, messages }));
        match Arc::get_mut(&mut self.0) {
            Some(own) => own.view = view,
            None => {
                let messages = self.0.messages.clone();
                self.0 = Arc::new(Shared { messages, view, ..Shared::default() });
            }
        }
        self
    }

    /// The results that calls have had, and that are in no message yet because other calls of their
    /// reply are open. They are saved with the history, so that those calls never run again.
    pub fn open_results(&self) -> Vec<ToolResult> {
        let mut results = self.1.as_ref().map(|open| open.results()).unwrap_or_default();
        let last_step = self.iter().rfind(|m| matches!(m.role(), Role::Assistant | Role::Tool));
        let open = || last_step.into_iter().flat_map(Message::tool_calls);
        results.retain(|result| open().any(|call| call.id() == result.call_id()));
        results
    }

    /// The history, with `results` as the source of its [`open_results`](Self::open_results).
    #[must_use]
    pub fn with_open_results(self, results: Arc<dyn OpenResults>) -> Self {
        Self(self.0, Some(results))
    }

    pub(crate) fn take_written(&self) -> Option<Box<dyn Any + Send>> {
        self.0.written.lock().ok()?.take()
    }

    pub(crate) fn keep_written(&self, written: Box<dyn Any + Send>) {
        if let Ok(mut kept) = self.0.written.lock() {
            *kept = Some(written);
        }
    }

    /// The messages from `role`.
    pub fn by_role(&self, role: Role) -> impl DoubleEndedIterator<Item = &Message> {
        self.iter().filter(move |message| message.role() == role)
    }

    /// What the user said last, which a [`Message::nudge`] is not.
    pub fn last_user_message(&self) -> Option<&Message> {
        self.iter().rfind(|message| message.is_from_user())
    }

    /// Every tool call, oldest first.
    pub fn tool_calls(&self) -> impl DoubleEndedIterator<Item = &ToolCall> {
        self.iter().flat_map(Message::tool_calls)
    }

    /// The call that `result` answers.
    pub fn call_for(&self, result: &ToolResult) -> Option<&ToolCall> {
        self.tool_calls().rfind(|call| call.id() == result.call_id())
    }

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

    /// Checks that a provider would take this history: every call has exactly one result, in the
    /// next message and in call order, and no result stands without its call.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`], naming the first message at fault.
    pub fn validate(&self) -> Result<()> {
        let checked = self.0.checked.load(Ordering::Relaxed);
        let mut previous = self.0.messages[..checked].last();
        for (index, message) in self.iter().enumerate().skip(checked) {
            check_parts(index, message)?;
            check_answers(index, previous, Some(message))?;
            previous = Some(message);
        }
        self.0.checked.store(self.len(), Ordering::Relaxed);
        check_answers(self.len(), previous, None)
    }

    /// The nearest valid history. A call without a result gets one that says it was cancelled;
    /// results are put in call order; a result without a call, or a repeated call, is dropped.
    #[must_use]
    pub fn repaired(&self) -> Self {
        let mut repaired = Vec::with_capacity(self.len() + 1);
        let open_results = self.open_results();
        for (index, message) in self.iter().enumerate() {
            let mut seen = HashSet::new();
            let kept = message.parts().iter().filter(|part| match part.kind() {
                PartKind::ToolCall(call) => {
                    message.role() == Role::Assistant && seen.insert(call.id())
                }
                PartKind::ToolResult(_) => false,
                _ => true,
            });
            let kept = Message { parts: kept.cloned().collect(), ..message.clone() };
            if message.role() == Role::Tool
                || (kept.parts().is_empty() && !message.parts().is_empty())
            {
                continue;
            }
            let answer = |call: &ToolCall| {
                let calls_again = |m: &Message| m.tool_calls().any(|other| other.id() == call.id());
                let later = self.iter().skip(index + 1).take_while(|m| !calls_again(m));
                let mut results = later.flat_map(Message::results).chain(&open_results);
                let found = results.find(|result| result.call_id() == call.id());
                found
                    .cloned()
                    .unwrap_or_else(|| ToolResult::failed(call, "The call was cancelled."))
            };
            let results = Message::tool_results(kept.tool_calls().map(answer));
            let results = Message { is_summary: kept.is_summary, ..results };
            repaired.push(kept);
            if !results.parts().is_empty() {
                repaired.push(results);
            }
        }
        repaired.into()
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn check_parts(index: usize, message: &Message) -> Result<()> {
    let role = message.role();
    let misplaced = |kind: &PartKind| match kind {
        PartKind::ToolCall(_) => role != Role::Assistant,
        PartKind::ToolResult(_) => role != Role::Tool,
        _ => role == Role::Tool,
    };
    if message.parts().iter().any(|part| misplaced(part.kind())) {
        return Err(invalid(format!(
            "message {index} ({role:?}) holds a part that is out of place: calls belong in \
             assistant messages, and tool messages hold results and nothing else"
        )));
    }
    if role == Role::Tool && message.parts().is_empty() {
        return Err(invalid(format!("message {index} is a tool message without results")));
    }
    if message.tool_calls().nth(1).is_some() {
        let mut seen = HashSet::new();
        if let Some(call) = message.tool_calls().find(|call| !seen.insert(call.id())) {
            return Err(invalid(format!("message {index} holds the call `{}` twice", call.id())));
        }
    }
    Ok(())
}

/// Checks the results in `message`, which stands at `index`, against the calls just before it.
fn check_answers(
    index: usize,
    previous: Option<&Message>,
    message: Option<&Message>,
) -> Result<()> {
    let mut results = message.into_iter().flat_map(Message::results);
    for call in previous.into_iter().flat_map(Message::tool_calls) {
        if results.next().is_none_or(|result| result.call_id() != call.id()) {
            return Err(invalid(format!(
                "message {} calls `{}` (id `{}`), but the next message does not hold its result in \
                 call order; add the result, or use `History::repaired`",
                index - 1,
                call.name(),
                call.id(),
            )));
        }
    }
    results.next().map_or(Ok(()), |result| {
        Err(invalid(format!(
            "message {index} holds a result for `{}`, which the message before it does not call",
            result.call_id()
        )))
    })
}

impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        self.0.messages == other.0.messages
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl From<Vec<Message>> for History {
    fn from(messages: Vec<Message>) -> Self {
        Self(Arc::new(Shared { messages, ..Shared::default() }), None)
    }
}

impl FromIterator<Message> for History {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        Vec::from_iter(messages).into()
    }
}

impl Extend<Message> for History {
    fn extend<I: IntoIterator<Item = Message>>(&mut self, messages: I) {
        messages.into_iter().for_each(|message| self.push(message));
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
