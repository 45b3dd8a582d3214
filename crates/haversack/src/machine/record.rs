//! The facts of a run so far.

use std::sync::Arc;

use super::fact::Fact;

const FACTS_OF_A_STEP: usize = 6;

/// The responses of one conversation share all but their newest facts.
#[derive(Clone, Default)]
pub(crate) struct Record {
    sealed: Option<Arc<Chunk>>,
    newest: Vec<Fact>,
}

struct Chunk {
    earlier: Option<Arc<Chunk>>,
    facts: Vec<Fact>,
}

impl Record {
    pub(crate) fn push(&mut self, fact: Fact) {
        if self.newest.is_empty() {
            self.newest.reserve(FACTS_OF_A_STEP);
        }
        self.newest.push(fact);
    }

    /// Makes it cheap to clone.
    pub(crate) fn seal(&mut self) {
        if !self.newest.is_empty() {
            let facts = std::mem::take(&mut self.newest);
            self.sealed = Some(Arc::new(Chunk { earlier: self.sealed.take(), facts }));
        }
    }

    /// Oldest first.
    pub(crate) fn facts(&self) -> impl Iterator<Item = &Fact> {
        let chunks = std::iter::successors(self.sealed.as_deref(), |it| it.earlier.as_deref());
        let chunks: Vec<_> = chunks.collect();
        chunks.into_iter().rev().flat_map(|chunk| &chunk.facts).chain(&self.newest)
    }
}

impl From<Vec<Fact>> for Record {
    fn from(newest: Vec<Fact>) -> Self {
        Self { sealed: None, newest }
    }
}

// A long chain would overflow the stack if each link dropped the next.
impl Drop for Chunk {
    fn drop(&mut self) {
        let mut earlier = self.earlier.take();
        while let Some(mut chunk) = earlier.and_then(Arc::into_inner) {
            earlier = chunk.earlier.take();
        }
    }
}

/// The facts that no rewind has undone, each with its place among all of `facts`.
pub(crate) fn standing<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Vec<(usize, Fact)> {
    let mut standing: Vec<(usize, Fact)> = Vec::new();
    for (place, fact) in facts.into_iter().enumerate() {
        if let Fact::Rewound { to, state } = fact {
            match point_before(&standing, to) {
                Some((at, rest)) => {
                    let place = standing[at].0;
                    standing.truncate(at);
                    standing.extend(rest.map(|rest| (place, rest)));
                }
                // It goes back further than the facts at hand.
                None => standing = vec![(place, Fact::Restored(state.clone()))],
            }
        }
        standing.push((place, fact.clone()));
    }
    standing
}

/// The first of `facts` that a rewind to the message `id` undoes, and what stays of that one. The
/// steering that prepared the message goes with it.
pub(crate) fn point_before(facts: &[(usize, Fact)], id: &str) -> Option<(usize, Option<Fact>)> {
    let at = facts.iter().rposition(|(_, fact)| fact.brings(id))?;
    let rest = facts[at].1.before(id);
    let is_boundary = |fact: &Fact| {
        use Fact::{Call, Ended, Failed, Nudged, Refused, Rewound};
        let is_mark = matches!(fact, Ended(_) | Failed { .. } | Refused { .. } | Rewound { .. });
        is_mark || matches!(fact, Call { .. } | Nudged(_)) || fact.messages().next().is_some()
    };
    let lead_up =
        (0..at).rev().take_while(|&before| rest.is_none() && !is_boundary(&facts[before].1));
    let first = lead_up.filter(|&before| matches!(facts[before].1, Fact::Prepared(_))).last();
    Some((first.unwrap_or(at), rest))
}

/// Where the turn after that of the fact at `began` begins. A message that comes in the middle of a
/// turn is part of it.
pub(crate) fn end_of_turn(facts: &[Fact], began: usize) -> Option<usize> {
    use Fact::{Began, Ended, Failed, Imported, Messages, Rewound, Seeded};
    let mut is_over = false;
    (began..facts.len()).find(|&at| {
        match &facts[at] {
            Ended(outcome) => is_over = !outcome.is_waiting(),
            Failed { .. } | Rewound { .. } | Seeded(_) | Imported(_) => is_over = true,
            Began { .. } => is_over = false,
            _ => {}
        }
        is_over && matches!(facts[at], Messages(_))
    })
}
