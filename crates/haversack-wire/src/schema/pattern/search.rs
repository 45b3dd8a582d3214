//! Matching by following every position at once, so that nothing is tried twice.

use std::collections::{HashMap, HashSet};

use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use super::spelling::Lookaround;
use crate::schema::effort::{Effort, Exhausted};

/// Offsets in the text, in rising order.
type Positions = Vec<usize>;

/// What it costs to visit a node, beside its positions.
const STEPS_PER_NODE: usize = 2;

pub(super) fn is_match(tree: &Hir, text: &str, effort: &Effort) -> Result<bool, Exhausted> {
    let mut search = Search { text, effort, lookaround: HashMap::new() };
    let starts = if is_anchored(tree) { vec![0] } else { search.everywhere() };
    Ok(!search.follow(tree, starts, Way::Forward)?.is_empty())
}

/// Whether a match can only begin at the start of the text. regex-syntax would say so of `(?!^)` and
/// `(?<=^a)` too, which it takes for plain groups.
fn is_anchored(node: &Hir) -> bool {
    match node.kind() {
        HirKind::Look(look) => *look == Look::Start,
        HirKind::Capture(group) => group.name.is_none() && is_anchored(&group.sub),
        HirKind::Repetition(repetition) => repetition.min > 0 && is_anchored(&repetition.sub),
        HirKind::Concat(parts) => parts.iter().any(is_anchored),
        HirKind::Alternation(choices) => choices.iter().all(is_anchored),
        _ => false,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Forward,
    Backward,
}

struct Search<'a> {
    text: &'a str,
    effort: &'a Effort,
    /// Where the inside of each lookaround matches, by its group's index.
    lookaround: HashMap<u32, Positions>,
}

impl Search<'_> {
    fn everywhere(&self) -> Positions {
        self.text.char_indices().map(|(at, _)| at).chain([self.text.len()]).collect()
    }

    /// Where a match of `node` that begins at one of `positions` can end.
    fn follow(
        &mut self,
        node: &Hir,
        mut positions: Positions,
        way: Way,
    ) -> Result<Positions, Exhausted> {
        self.effort.spend(STEPS_PER_NODE + positions.len())?;
        match node.kind() {
            HirKind::Empty => {}
            HirKind::Literal(literal) => {
                self.effort.spend(positions.len().saturating_mul(literal.0.len() / 64))?;
                positions
                    .retain_mut(|at| self.past(&literal.0, *at, way).map(|to| *at = to).is_some());
            }
            HirKind::Class(class) => {
                positions
                    .retain_mut(|at| self.past_one(class, *at, way).map(|to| *at = to).is_some());
            }
            HirKind::Look(look) => positions.retain(|&at| self.holds(*look, at)),
            HirKind::Capture(group) => {
                let Some(name) = &group.name else {
                    return self.follow(&group.sub, positions, way);
                };
                let look = Lookaround::named(name);
                if !self.lookaround.contains_key(&group.index) {
                    // What lies ahead of a position ends there when it is read backward.
                    let way = if look.is_ahead { Way::Backward } else { Way::Forward };
                    let found = self.follow(&group.sub, self.everywhere(), way)?;
                    self.lookaround.insert(group.index, found);
                }
                let found = &self.lookaround[&group.index];
                positions.retain(|at| found.binary_search(at).is_ok() == look.must_match);
            }
            HirKind::Concat(parts) => {
                let mut parts = parts.iter();
                while !positions.is_empty()
                    && let Some(part) =
                        if way == Way::Forward { parts.next() } else { parts.next_back() }
                {
                    positions = self.follow(part, positions, way)?;
                }
            }
            HirKind::Alternation(choices) => {
                let starts = std::mem::take(&mut positions);
                for choice in choices {
                    positions.extend(self.follow(choice, starts.clone(), way)?);
                }
                positions.sort_unstable();
                positions.dedup();
            }
            HirKind::Repetition(repetition) => return self.repeat(repetition, positions, way),
        }
        Ok(positions)
    }

    fn repeat(
        &mut self,
        repetition: &Repetition,
        mut newest: Positions,
        way: Way,
    ) -> Result<Positions, Exhausted> {
        for _ in 0..repetition.min {
            if newest.is_empty() {
                break;
            }
            newest = self.follow(&repetition.sub, newest, way)?;
        }
        if let (HirKind::Class(class), None) = (repetition.sub.kind(), repetition.max) {
            return self.runs(class, newest, way);
        }
        let mut reached: HashSet<usize> = newest.iter().copied().collect();
        for _ in repetition.min..repetition.max.unwrap_or(u32::MAX) {
            if newest.is_empty() {
                break;
            }
            newest = self.follow(&repetition.sub, newest, way)?;
            newest.retain(|&at| reached.insert(at));
        }
        let mut reached = Positions::from_iter(reached);
        reached.sort_unstable();
        Ok(reached)
    }

    /// Any number of characters of `class`: the commonest repetition, in one pass.
    fn runs(&self, class: &Class, mut starts: Positions, way: Way) -> Result<Positions, Exhausted> {
        let is_beyond =
            |at: usize, last: usize| if way == Way::Forward { at > last } else { at < last };
        if way == Way::Backward {
            starts.reverse();
        }
        let mut reached = Positions::new();
        for start in starts {
            if reached.last().is_none_or(|&last| is_beyond(start, last)) {
                reached.extend(std::iter::successors(Some(start), |&at| {
                    self.past_one(class, at, way)
                }));
            }
        }
        if way == Way::Backward {
            reached.reverse();
        }
        self.effort.spend(reached.len()).map(|()| reached)
    }

    fn past(&self, literal: &[u8], at: usize, way: Way) -> Option<usize> {
        let (before, after) = self.text.as_bytes().split_at(at);
        match way {
            Way::Forward => after.starts_with(literal).then(|| at + literal.len()),
            Way::Backward => before.ends_with(literal).then(|| at - literal.len()),
        }
    }

    fn past_one(&self, class: &Class, at: usize, way: Way) -> Option<usize> {
        let (before, after) = self.text.split_at_checked(at)?;
        let (c, to) = match way {
            Way::Forward => after.chars().next().map(|c| (c, at + c.len_utf8()))?,
            Way::Backward => before.chars().next_back().map(|c| (c, at - c.len_utf8()))?,
        };
        let is_member = match class {
            Class::Unicode(class) => {
                let first = class.ranges().partition_point(|range| range.end() < c);
                class.ranges().get(first).is_some_and(|range| range.start() <= c)
            }
            Class::Bytes(class) => class
                .iter()
                .any(|range| (char::from(range.start())..=char::from(range.end())).contains(&c)),
        };
        is_member.then_some(to)
    }

    fn holds(&self, look: Look, at: usize) -> bool {
        let (before, after) = self.text.as_bytes().split_at(at);
        let is_break = |byte: Option<&u8>| matches!(byte, None | Some(b'\n' | b'\r'));
        let is_word =
            |byte: Option<&u8>| byte.is_some_and(|&b| b.is_ascii_alphanumeric() || b == b'_');
        match look {
            Look::Start => before.is_empty(),
            Look::End => after.is_empty(),
            Look::StartLF | Look::StartCRLF => is_break(before.last()),
            Look::EndLF | Look::EndCRLF => is_break(after.first()),
            Look::WordAsciiNegate => is_word(before.last()) == is_word(after.first()),
            // `\b`: the other kinds of boundary have no spelling here.
            _ => is_word(before.last()) != is_word(after.first()),
        }
    }
}
