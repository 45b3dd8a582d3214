//! One reader of a session for all its followers in this process.

use std::any::Any;
use std::sync::{Arc, Weak};
use std::time::Duration;

use haversack_wire::{Error, ErrorKind, Result};
use tokio::sync::{Notify, watch};

use crate::event::Event;
use crate::journal::{Channel, Entry, Loaded, Watcher, keys};
use crate::machine::{Fact, RunState};
use crate::store::{Journal, Owner, SessionId, Sessions};
use crate::sync::{AbortOnDrop, lock};

/// How soon it is seen that a lease has run out, or what a run does that was not spawned.
const PATIENCE: Duration = Duration::from_secs(1);

/// It reads for as long as a follower has it.
pub(super) struct Feed {
    pub(super) shown: watch::Receiver<Shown>,
    /// It has at least the lines from this one on.
    from: usize,
    refresh: Arc<Notify>,
    _task: AbortOnDrop<()>,
}

/// The session as far as it has been read.
#[derive(Default)]
pub(super) struct Shown {
    pub(super) first_line: usize,
    pub(super) lines: Vec<Line>,
    /// The pieces of the reply that follows the last line.
    pub(super) draft: Vec<Event>,
    pub(super) is_running: bool,
    /// How many reads have begun, and which was the last to end.
    pub(super) reads_begun: u64,
    pub(super) reads_ended: u64,
    pub(super) failure: Option<Error>,
}

/// What one line of the journal shows as.
#[derive(Default)]
pub(super) struct Line {
    pub(super) events: Vec<Event>,
    pub(super) kind: LineKind,
    /// Its reply's thoughts are not among the events.
    pub(super) is_redacted: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum LineKind {
    /// It says nothing of the reply that was being written.
    #[default]
    Aside,
    /// It is that reply, whole or cut short.
    Reply,
    /// That reply will never come.
    Void,
}

impl Feed {
    /// One that has the lines from `from` on.
    pub(super) fn of(sessions: &Sessions, id: &SessionId, from: usize) -> Arc<Self> {
        let channel = sessions.hub().channel(id);
        let mut shared = lock(&channel.feed);
        let known =
            shared.as_ref().and_then(Weak::upgrade).and_then(|it| it.downcast::<Self>().ok());
        if let Some(feed) = known.filter(|feed| feed.can_show(from)) {
            return feed;
        }
        let (sender, shown) = watch::channel(Shown::default());
        let refresh = Arc::new(Notify::new());
        let reader = Reader {
            sessions: sessions.clone(),
            id: id.clone(),
            channel: channel.clone(),
            shown: sender,
            start: Some(from),
            state: RunState::default(),
            revision: 0,
            batches: 0,
        };
        let task = AbortOnDrop(tokio::spawn(reader.read_on(refresh.clone())));
        let feed = Arc::new(Self { shown, from, refresh, _task: task });
        let erased: Arc<dyn Any + Send + Sync> = feed.clone();
        *shared = Some(Arc::downgrade(&erased));
        feed
    }

    fn can_show(&self, line: usize) -> bool {
        let shown = self.shown.borrow();
        let first_line = if shown.reads_ended > 0 { shown.first_line } else { self.from };
        shown.failure.is_none() && line >= first_line
    }

    /// Has the session read again, and gives the number of that read.
    pub(super) fn refresh(&self) -> u64 {
        let next = self.shown.borrow().reads_begun + 1;
        self.refresh.notify_one();
        next
    }
}

struct Reader {
    sessions: Sessions,
    id: SessionId,
    channel: Arc<Channel>,
    shown: watch::Sender<Shown>,
    /// The line that is wanted first, until it has been read.
    start: Option<usize>,
    state: RunState,
    revision: u64,
    /// How many of the draft's batches have been read.
    batches: usize,
}

impl Reader {
    async fn read_on(mut self, refresh: Arc<Notify>) {
        let mut committed = self.channel.committed.subscribe();
        let mut drafted = self.channel.draft.subscribe();
        let mut watcher = Watcher::new(&self.sessions, &self.id, PATIENCE).await;
        loop {
            if let Err(error) = self.read().await {
                return self.shown.send_modify(|shown| shown.failure = Some(error));
            }
            let mut changed = std::pin::pin!(watcher.changed());
            loop {
                self.take_own_draft();
                tokio::select! {
                    () = &mut changed => break,
                    () = refresh.notified() => break,
                    _ = committed.changed() => break,
                    _ = drafted.changed() => {}
                }
            }
        }
    }

    async fn read(&mut self) -> Result<()> {
        let mut number = 0;
        let mut first_line = 0;
        self.shown.send_if_modified(|shown| {
            shown.reads_begun += 1;
            number = shown.reads_begun;
            first_line = shown.first_line + shown.lines.len();
            false
        });
        // First, since a worker stores its last facts before it takes the mark off.
        let submitted =
            self.sessions.store().get_state(Owner::Session(&self.id), keys::SUBMITTED).await?;
        let journal = self.load_after(first_line).await?;
        let store = self.sessions.store();
        let has_moved = journal.revision != self.revision;
        self.revision = journal.revision;
        if has_moved {
            self.batches = 0;
        }

        let mut pieces = Vec::new();
        if journal.writer.is_some() && self.channel.draft.borrow().revision != Some(self.revision) {
            let from = keys::draft(self.revision, self.batches);
            let to = keys::draft(self.revision, 999_999_999);
            for (key, batch) in
                store.list_state_between(Owner::Session(&self.id), &from, &to).await?
            {
                let Ok(batch) = serde_json::from_str::<Vec<Event>>(&batch) else { break };
                if key != keys::draft(self.revision, self.batches) {
                    break;
                }
                pieces.extend(batch);
                self.batches += 1;
            }
        }

        // This process has begun the reply meanwhile, and has its pieces as they came.
        if self.channel.draft.borrow().revision == Some(self.revision) {
            pieces.clear();
        }

        let entries = journal.entries.iter().zip(journal.first_line..);
        let lines: Vec<_> = entries.map(|(json, at)| self.line(json, at)).collect::<Result<_>>()?;
        self.shown.send_modify(|shown| {
            if has_moved {
                shown.draft.clear();
            }
            if shown.lines.is_empty() {
                shown.first_line = journal.first_line;
            }
            shown.lines.extend(lines);
            shown.draft.extend(pieces);
            shown.is_running = journal.writer.is_some() || submitted.is_some();
            shown.reads_ended = number;
        });
        Ok(())
    }

    /// What has come after so many lines, or at first what follows a checkpoint.
    async fn load_after(&mut self, lines: usize) -> Result<Journal> {
        let store = self.sessions.store();
        if let Some(from) = self.start.take() {
            let mut journal = store.load_part(&self.id, from, usize::MAX).await?;
            self.state = Loaded::start_of(&mut journal, store, &self.id, usize::MAX).await?.state;
            return Ok(journal);
        }
        let deleted = || Error::new(ErrorKind::NotFound, "the session has been deleted");
        store.load_after(&self.id, self.revision, lines).await?.ok_or_else(deleted)
    }

    fn line(&mut self, json: &str, place: usize) -> Result<Line> {
        let mut line = Line::default();
        let Entry::Facts(facts) = Entry::read(json, place, &self.state)? else { return Ok(line) };
        for fact in facts {
            line.events.extend(self.state.shown(&fact));
            line.is_redacted |= matches!(&fact, Fact::Replied(it) if it.message.is_redacted());
            line.kind = match fact {
                Fact::Replied(_) | Fact::CutShort(_) => LineKind::Reply,
                Fact::Began { .. }
                | Fact::Messages(_)
                | Fact::Ended(_)
                | Fact::Failed { .. }
                | Fact::Rewound { .. } => LineKind::Void,
                _ => LineKind::Aside,
            };
            self.state.apply(&fact);
        }
        Ok(line)
    }

    /// Takes the new pieces of a reply that this process is being given.
    fn take_own_draft(&self) {
        let draft = self.channel.draft.borrow();
        if draft.revision == Some(self.revision) {
            self.shown.send_if_modified(|shown| {
                let new = draft.pieces.get(shown.draft.len()..).unwrap_or_default();
                shown.draft.extend_from_slice(new);
                !new.is_empty()
            });
        }
    }
}
