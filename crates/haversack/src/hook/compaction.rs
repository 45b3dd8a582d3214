//! What a hook is shown of a compaction.

use haversack_wire::{Error, ErrorKind, History, Result};

/// Older messages are about to be [compacted](crate::Compaction). Leave it to the library, or say
/// what is to stand for them: that is a strategy of your own, and no summary is then asked for.
///
/// ```
/// use haversack::hook::{self, BeforeCompaction};
/// use haversack::{Agent, Context, Role};
///
/// let agent: Agent = Agent::new("reader").hook(hook::on(|_: &Context, older: &mut BeforeCompaction| {
///     let said: Vec<String> = older.messages().by_role(Role::Assistant).map(|it| it.text().into()).collect();
///     older.summarize_as(said.join("\n"));
///     Ok(())
/// }));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BeforeCompaction {
    messages: History,
    needs_summary: bool,
    summary_tokens: u64,
    choice: Option<Strategy>,
}

/// What a hook has chosen to stand for the older messages.
#[derive(Clone, Debug)]
pub(crate) enum Strategy {
    Summary(String),
    Messages(History),
}

impl BeforeCompaction {
    pub(crate) fn new(messages: History, needs_summary: bool, summary_tokens: u64) -> Self {
        Self { messages, needs_summary, summary_tokens, choice: None }
    }

    /// The older messages, with any earlier summary. The system prompt, the task and the newest steps
    /// stay, and are not among them.
    pub fn messages(&self) -> &History {
        &self.messages
    }

    /// Whether the library would ask for a summary, since notes alone do not free enough.
    pub fn needs_summary(&self) -> bool {
        self.needs_summary
    }

    /// About how many tokens what stands for them should have.
    pub fn summary_tokens(&self) -> u64 {
        self.summary_tokens
    }

    /// Takes `text` for their summary.
    pub fn summarize_as(&mut self, text: impl Into<String>) {
        self.choice = Some(Strategy::Summary(text.into()));
    }

    /// Shows the model `messages` in their place, which may be none. The record keeps the old ones.
    /// If they are no valid history, the run fails.
    pub fn replace_with(&mut self, messages: impl Into<History>) {
        self.choice = Some(Strategy::Messages(messages.into()));
    }

    pub(crate) fn into_choice(self) -> Result<Option<Strategy>> {
        if let Some(Strategy::Messages(messages)) = &self.choice {
            messages.validate().map_err(|why| {
                let message = format!("a `before_compaction` hook gave invalid messages: {why}");
                Error::new(ErrorKind::Hook, message)
            })?;
        }
        Ok(self.choice)
    }
}

/// The model's view has been [compacted](crate::Compaction), or a large result kept out of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AfterCompaction {
    pub(crate) results: usize,
    pub(crate) messages: usize,
    pub(crate) summary: Option<String>,
}

impl AfterCompaction {
    /// How many tool results gave way to a note, or to their two ends.
    pub fn results(&self) -> usize {
        self.results
    }

    /// How many messages gave way to a summary.
    pub fn messages(&self) -> usize {
        self.messages
    }

    /// The summary, if one was made.
    pub fn summary(&self) -> Option<&str> {
        self.summary.as_deref()
    }
}
