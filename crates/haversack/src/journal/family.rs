//! The runs that are nested in one tool call, journalled under it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use haversack_wire::{Error, ErrorKind, History, Role};
use tokio::sync::watch;

use super::outlet::{Outlet, Owed};
use super::tail::Tail;
use crate::event::Event;
use crate::machine::{CallFact, Fact, RunState};
use crate::sync::lock;

/// Where a running tool's call is kept.
#[derive(Clone)]
pub(crate) struct Nest {
    pub(crate) tail: Arc<Tail>,
    pub(crate) outlet: Outlet,
    pub(crate) index: usize,
    /// The tool may be run again, and then finds its children where they were.
    pub(crate) is_resumable: bool,
}

/// The children of one run of a tool.
pub(crate) struct Family {
    nest: Nest,
    call_id: Arc<str>,
    owed: Owed,
    /// How many children have been born of each input.
    births: Mutex<HashMap<u128, u32>>,
    working: watch::Sender<usize>,
    is_waiting: AtomicBool,
    is_over: AtomicBool,
}

/// One child's way into its family.
#[derive(Clone)]
pub(crate) struct Link {
    family: Arc<Family>,
    key: Arc<str>,
    /// The generation of the child's newest response, and of the one that has this link.
    head: Arc<AtomicU64>,
    generation: u64,
}

/// Counts a child as at work, until it is dropped.
pub(crate) struct Working(Arc<Family>);

impl Family {
    pub(crate) fn new(nest: Nest, owed: Owed) -> Self {
        Self {
            call_id: nest.tail.read(|open| open.calls()[nest.index].call.id().into()),
            nest,
            owed,
            births: Mutex::default(),
            working: watch::Sender::new(0),
            is_waiting: AtomicBool::new(false),
            is_over: AtomicBool::new(false),
        }
    }

    /// The outlet of a new child, and its state if an earlier run of the tool has left one.
    ///
    /// A child is known by what it was asked, since children that run side by side have no order.
    pub(crate) fn bear(
        self: &Arc<Self>,
        agent: Option<&str>,
        input: &History,
    ) -> (Outlet, Option<RunState>) {
        let digest = if self.nest.is_resumable { digest(agent, input) } else { 0 };
        let number = {
            let mut births = lock(&self.births);
            *births.entry(digest).and_modify(|number| *number += 1).or_default()
        };
        let key: Arc<str> = format!("{digest:x}-{number}").into();
        let earlier =
            self.nest.tail.read(|open| open.calls()[self.nest.index].child(&key).cloned());
        let link = Link { family: self.clone(), key, head: Arc::default(), generation: 0 };
        (Outlet::Child(link), earlier)
    }

    /// Stores an event of the call, for those who follow the run.
    pub(crate) fn emit(&self, event: Event) {
        let fact =
            Fact::Call { id: self.call_id.clone(), fact: CallFact::Emitted(Box::new(event)) };
        let _ = self.nest.tail.note([fact], &[], &self.nest.outlet);
        self.nest.outlet.cursor().inspect(|cursor| cursor.hasten());
    }

    /// Whether a child waits, so that the call must too.
    pub(crate) fn is_waiting(&self) -> bool {
        self.is_waiting.load(Ordering::Relaxed)
    }

    /// The tool is over. A child that outlives it is on its own.
    pub(crate) fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

impl Link {
    pub(super) fn nest(&self) -> Option<&Nest> {
        (!self.family.is_over.load(Ordering::Relaxed)).then_some(&self.family.nest)
    }

    pub(super) fn owed(&self) -> Owed {
        self.family.owed.clone()
    }

    pub(crate) fn is_current_in(&self, family: &Arc<Family>) -> bool {
        Arc::ptr_eq(&self.family, family) && self.is_current()
    }

    fn is_current(&self) -> bool {
        self.head.load(Ordering::SeqCst) == self.generation
    }

    /// False if another branch of the child has moved on first.
    pub(super) fn advance(&mut self) -> bool {
        let from = self.generation;
        self.generation += 1;
        self.head.compare_exchange(from, from + 1, Ordering::SeqCst, Ordering::SeqCst).is_ok()
    }

    pub(super) fn push(&self, facts: &[Fact], keys: &[String]) {
        let Some(nest) = self.nest() else { return };
        let facts = facts.iter().map(|fact| Fact::Call {
            id: self.family.call_id.clone(),
            fact: CallFact::Child { key: self.key.clone(), fact: Box::new(fact.clone()) },
        });
        // Otherwise the child never goes on without the tool, and its writes wait for that's result.
        let keys = if nest.is_resumable { keys } else { &[] };
        // The tail has them in any case, and a flush tells of a conflict.
        let _ = nest.tail.note(facts, keys, &nest.outlet);
    }

    /// `None` unless the call can wait along with this child.
    pub(crate) fn work(&self) -> Option<Working> {
        self.nest().filter(|nest| nest.is_resumable)?;
        self.family.working.send_modify(|count| *count += 1);
        Some(Working(self.family.clone()))
    }
}

impl Working {
    /// Makes the call wait, and gives the error that is to unwind its tool. That would cancel the
    /// tool's other children, so they get to finish first.
    pub(crate) async fn suspend(self) -> Error {
        self.0.is_waiting.store(true, Ordering::Relaxed);
        let mut working = self.0.working.subscribe();
        drop(self);
        // One that was begun together with this may not have been polled yet.
        tokio::task::yield_now().await;
        let _ = working.wait_for(|count| *count == 0).await;
        let message = "a call of this nested run waits, so the tool around it stops here; it is \
                       run again when that call can go on";
        Error::new(ErrorKind::NoAnswer, message)
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.0.working.send_modify(|count| *count -= 1);
    }
}

fn digest(agent: Option<&str>, input: &History) -> u128 {
    // System messages often hold the time.
    let asked = input.iter().filter(|message| message.role() != Role::System);
    let asked: Vec<_> = asked.map(|message| (message.role(), message.parts())).collect();
    let json = serde_json::to_vec(&(agent, asked)).expect("messages have only string keys");
    crate::digest::stable(&json)
}
