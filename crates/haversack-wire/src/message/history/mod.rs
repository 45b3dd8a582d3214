//! The messages of a conversation.

mod saved;
mod validity;

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{Message, Role, ToolCall, ToolResult};
use crate::error::{Error, ErrorKind};

/// The messages of a conversation, oldest first. Cheap to clone.
///
/// It serializes as `{"version": 1, "messages": […]}`, which every later release reads. If the last
/// reply's calls are open, `"results"` has those that they have so far. If it has been compacted,
/// `"view"` has what the model is sent in place of the first messages.
///
/// ```
/// # use haversack_wire::{History, Message};
/// let mut history = History::from(vec![Message::system("Be brief.")]);
/// history.push(Message::user("When is high water?"));
///
/// let saved = history.to_json();
/// assert_eq!(History::from_json(saved)?.len(), 2);
/// # Ok::<(), haversack_wire::Error>(())
/// ```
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

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
