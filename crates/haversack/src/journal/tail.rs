//! The facts about a reply's calls, which every response at that reply shares.
//!
//! A response never changes, yet its tools run after it is made, and none may run twice however
//! often it is cloned or resumed. So what happens to them is appended here, and whoever goes on
//! from the response folds it first.

use std::sync::Mutex;

use haversack_wire::{OpenResults, Result, ToolResult};

use super::outlet::Outlet;
use crate::machine::{Fact, OpenCalls};
use crate::sync::lock;

pub(crate) struct Tail(Mutex<Inner>);

struct Inner {
    calls: OpenCalls,
    facts: Vec<Fact>,
    /// How many of them an outlet has taken.
    passed_on: usize,
    /// The state keys that go with the others.
    keys: Vec<String>,
}

impl Inner {
    fn add(&mut self, fact: Fact) {
        self.calls.apply(&fact);
        self.facts.push(fact);
    }

    fn pass_on(&mut self, keys: &[String], outlet: &Outlet) -> Result<()> {
        self.keys.extend_from_slice(keys);
        outlet.push(&self.facts[self.passed_on..], &self.keys)?;
        self.passed_on = self.facts.len();
        self.keys.clear();
        Ok(())
    }
}

impl Tail {
    pub(crate) fn new(calls: OpenCalls) -> Self {
        Self(Mutex::new(Inner { calls, facts: Vec::new(), passed_on: 0, keys: Vec::new() }))
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&OpenCalls) -> T) -> T {
        read(&lock(&self.0).calls)
    }

    /// If `outlet` has been left behind, the facts wait here for one that has not.
    pub(crate) fn note(
        &self,
        facts: impl IntoIterator<Item = Fact>,
        keys: &[String],
        outlet: &Outlet,
    ) -> Result<()> {
        let inner = &mut *lock(&self.0);
        facts.into_iter().for_each(|fact| inner.add(fact));
        inner.pass_on(keys, outlet)
    }

    /// Gives `outlet` the facts that have waited for one.
    pub(crate) fn pass_on(&self, outlet: &Outlet) -> Result<()> {
        lock(&self.0).pass_on(&[], outlet)
    }

    /// Shows the facts after the first `seen` to `take`, and says how many there are in all.
    pub(crate) fn since(&self, seen: usize, take: impl FnMut(&Fact)) -> usize {
        let inner = lock(&self.0);
        inner.facts[seen..].iter().for_each(take);
        inner.facts.len()
    }
}

impl OpenResults for Tail {
    fn results(&self) -> Vec<ToolResult> {
        self.read(OpenCalls::results_so_far)
    }
}
