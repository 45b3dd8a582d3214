//! What gives way. Sizes here are estimated tokens, and the window is scaled to those.

use std::collections::HashSet;
use std::ops::Range;

use haversack_wire::{History, Message, Part, Role, ToolCall, ToolResult};

use super::notes::{excerpt, handle_of, is_plain, left_out, media_of, note};
use crate::machine::{Replaced, RunState, StandIns, leading_system, summary_end};

pub(super) const BYTES_A_TOKEN: u64 = 3;
/// A result of fewer tokens is hardly larger than its note.
const LEAST_NOTED: u64 = 80;
const LEAST_OFFLOADED: u64 = 400;
const MOST_OF_AN_EXCERPT: u64 = 1_000;
/// In the provider's tokens. Less is not worth a request.
const LEAST_SUMMARIZED: f64 = 200.0;
const SUMMARY_TOKENS: Range<u64> = 150..4_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pressure {
    /// Only the newest results may be too large.
    None,
    /// The request has so many tokens more than it should.
    Ahead(u64),
    /// The provider has refused the request.
    Refused,
}

pub(crate) struct Room {
    pub(crate) pressure: Pressure,
    pub(crate) window: Option<u64>,
    /// The window, if it is more than a guess from a refusal.
    pub(crate) known_window: Option<u64>,
    /// Of the whole request.
    pub(crate) size: u64,
    /// How many tokens the provider counts for one that is estimated.
    pub(crate) scale: f64,
    pub(crate) offload_over: u64,
    pub(crate) can_fetch: bool,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) results: Vec<Replaced>,
    pub(crate) page_bytes: usize,
    /// Absent if only the newest results change.
    pub(crate) older: Option<Older>,
}

/// The messages before the newest steps.
pub(crate) struct Older {
    pub(crate) cut: usize,
    /// Those that stay all the same, the system prompt among them.
    pub(crate) pinned: Vec<usize>,
    /// Whether notes alone do not free enough.
    pub(crate) needs_summary: bool,
    pub(crate) summary_tokens: u64,
}

pub(crate) fn tokens_of<'a>(messages: impl IntoIterator<Item = &'a Message>) -> u64 {
    messages.into_iter().map(|message| message.estimated_tokens() as u64).sum()
}

/// From how many tokens a result is offloaded. None is for a model without a limit.
pub(crate) fn threshold(offload_over: u64, window: Option<u64>) -> u64 {
    if window == Some(u64::MAX) {
        return u64::MAX;
    }
    offload_over.min(window.map_or(u64::MAX, |window| window / 4)).max(LEAST_OFFLOADED)
}

/// A page must not be offloaded in its turn.
pub(super) fn page_bytes(threshold: u64) -> usize {
    bytes(threshold.min(super::OFFLOAD_OVER) * 4 / 5)
}

pub(super) fn bytes(tokens: u64) -> usize {
    tokens.saturating_mul(BYTES_A_TOKEN).try_into().unwrap_or(usize::MAX)
}

/// Whether a summary may end with the message `before`, and leave `message`.
pub(super) fn can_part(before: Option<&Message>, message: &Message) -> bool {
    match message.role() {
        Role::Tool => false,
        // A reply that its provider paused is in pieces, which belong together.
        Role::Assistant => before.is_none_or(|it| it.role() != Role::Assistant),
        _ => true,
    }
}

fn result_tokens(result: &ToolResult) -> u64 {
    tokens_of([&Message::tool_results([result.clone()])])
}

fn text_tokens(result: &ToolResult) -> u64 {
    let texts = result.content().iter().filter_map(Part::as_text);
    texts.map(|text| text.len() as u64).sum::<u64>() / BYTES_A_TOKEN
}

impl Plan {
    /// `sent` is the history as hooks have left it for the request. `None` if nothing is to be gained.
    pub(crate) fn new(state: &RunState, sent: &History, room: &Room) -> Option<Self> {
        let view: Vec<&Message> = state.history().iter().collect();
        let results = sent.iter().flat_map(Message::results);
        let mut planner = Planner {
            sizes: view.iter().map(|&message| tokens_of([message])).collect(),
            view,
            room,
            system: leading_system(state.history()),
            first: leading_system(state.history()).max(summary_end(state.history())),
            stand_ins: state.stand_ins(),
            sent: results.map(|result| (result.call_id(), result.text())).collect(),
            results: Vec::new(),
            freed: 0,
        };
        let threshold = threshold(room.offload_over, room.window);
        planner.offload(threshold);
        // The rest stays cached, and in the model's sight, if the newest results were all the trouble.
        let is_pressed = match room.pressure {
            Pressure::None => false,
            Pressure::Ahead(excess) => planner.freed < excess,
            Pressure::Refused => true,
        };
        let older = room.window.filter(|_| is_pressed);
        let older = older.and_then(|window| planner.shrink_older(window));
        if room.pressure == Pressure::Refused && older.is_none() && planner.results.is_empty() {
            planner.leave_out_media();
        }
        let results = planner.results;
        (older.is_some() || !results.is_empty()).then(|| Self {
            results,
            page_bytes: page_bytes(threshold),
            older,
        })
    }

    /// Leaves all that is not before `cut` as it is.
    pub(crate) fn end_at(&mut self, cut: usize) {
        self.results.retain(|replaced| replaced.at < cut);
        if let Some(older) = &mut self.older {
            older.cut = cut;
            older.pinned.retain(|&at| at < cut);
        }
    }
}

struct Planner<'a> {
    view: Vec<&'a Message>,
    /// Of each message, as it will be.
    sizes: Vec<u64>,
    room: &'a Room,
    system: usize,
    /// The first message after the system prompt and the summary.
    first: usize,
    stand_ins: StandIns<'a>,
    /// The model may not fetch what a hook keeps from it.
    sent: HashSet<(&'a str, haversack_wire::Str)>,
    results: Vec<Replaced>,
    freed: u64,
}

impl<'a> Planner<'a> {
    /// The results in `range` that could give way.
    fn results_in(&self, range: Range<usize>) -> Vec<(usize, &'a ToolCall, &'a ToolResult)> {
        let of_message = |at: usize| {
            let pairs = self.view[at - 1].tool_calls().zip(self.view[at].results());
            pairs.map(move |(call, result)| (at, call, result))
        };
        let can_give_way = |result: &ToolResult| {
            is_plain(result) && self.sent.contains(&(result.call_id(), result.text()))
        };
        let range = range.start.max(self.first).max(1)..range.end;
        let all = range.filter(|_| self.room.can_fetch).flat_map(of_message);
        all.filter(|(_, _, result)| can_give_way(result)).collect()
    }

    fn replace(&mut self, at: usize, old: &ToolResult, stand_in: impl FnOnce(&str) -> ToolResult) {
        let shelved = self.stand_ins.get(old);
        let handle = shelved.map_or_else(|| handle_of(old), |shelved| shelved.handle.clone());
        let stand_in = stand_in(&handle);
        let freed = result_tokens(old).saturating_sub(result_tokens(&stand_in));
        self.sizes[at] = self.sizes[at].saturating_sub(freed);
        self.freed += freed;
        self.results.push(Replaced { at, handle, stand_in });
    }

    /// Those that the model has not replied to.
    fn newest_results(&self) -> Vec<(usize, &'a ToolCall, &'a ToolResult)> {
        let newest = self.view.iter().rposition(|message| message.role() == Role::Assistant);
        self.results_in(newest.unwrap_or(0)..self.view.len())
    }

    /// No estimate tells how large an image or a document is, and one that stayed would fail every
    /// later turn.
    fn leave_out_media(&mut self) {
        for (at, call, result) in self.newest_results() {
            if media_of(result).next().is_some() {
                self.replace(at, result, |_| left_out(call, result));
            }
        }
    }

    /// Leaves only the ends of the newest results that are too large, alone or together.
    fn offload(&mut self, mut threshold: u64) {
        let results = self.newest_results();
        let together: u64 = results.iter().map(|(_, _, result)| text_tokens(result)).sum();
        if let Some(half) = self.room.window.map(|it| it / 2).filter(|&half| together > half) {
            threshold = threshold.min(half / results.len() as u64).max(LEAST_NOTED * 2);
        }
        let shown = bytes((threshold / 4).min(MOST_OF_AN_EXCERPT));
        for (at, call, result) in results {
            match self.stand_ins.get(result) {
                _ if text_tokens(result) <= threshold => {}
                Some(_) => self.replace(at, result, |handle| note(call, result, handle)),
                None => self.replace(at, result, |handle| excerpt(call, result, handle, shown)),
            }
        }
    }

    fn shrink_older(&mut self, window: u64) -> Option<Older> {
        let is_refused = self.room.pressure == Pressure::Refused;
        if self.is_hopeless() {
            return None;
        }
        let cut = self.cut(window);
        // The newest step may be among them, with results that have only just been offloaded.
        let offloaded = self.results.len();
        for (at, call, result) in self.results_in(0..cut) {
            let is_it = |it: &Replaced| it.at == at && it.stand_in.call_id() == result.call_id();
            if result_tokens(result) > LEAST_NOTED && !self.results[..offloaded].iter().any(is_it) {
                self.replace(at, result, |handle| note(call, result, handle));
            }
        }

        let pinned = self.pinned(cut, window);
        let size_of = |range: Range<usize>| -> u64 {
            range.filter(|at| pinned.binary_search(at).is_err()).map(|at| self.sizes[at]).sum()
        };
        let span = size_of(0..cut);
        let least = LEAST_SUMMARIZED / self.room.scale;
        // Ahead of the window, a summary that frees little would be made again at every step.
        let is_worth_it =
            span as f64 >= least && (is_refused || size_of(self.first..cut) >= window / 8);
        let needs_summary =
            is_worth_it && self.room.size.saturating_sub(self.freed) > window * 3 / 10;
        let notes_help =
            self.results.len() > offloaded && (is_refused || self.freed >= window / 10);
        if !needs_summary && !notes_help {
            self.results.truncate(offloaded);
            return None;
        }
        let summary_tokens = (window / 16).clamp(SUMMARY_TOKENS.start, SUMMARY_TOKENS.end);
        Some(Older { cut, pinned, needs_summary, summary_tokens })
    }

    /// Where the messages begin that the model has had no chance to reply to.
    fn questions(&self) -> usize {
        let is_reply = |it: &&Message| matches!(it.role(), Role::Assistant | Role::Tool);
        self.view.iter().rposition(is_reply).map_or(0, |at| at + 1).max(self.first)
    }

    /// Whether what the user has just sent is the trouble, so that the rest is best left as it is.
    fn is_hopeless(&self) -> bool {
        let asked: u64 = self.sizes[self.questions()..].iter().sum();
        match self.room.known_window {
            // The estimate errs on the high side.
            Some(window) => asked > window.saturating_add(window / 2),
            None => self.room.pressure == Pressure::Refused && asked > self.room.size / 10 * 9,
        }
    }

    /// Where the newest steps begin.
    fn cut(&self, window: u64) -> usize {
        let can_cut = |at: usize| can_part(self.view[..at].last().copied(), self.view[at]);
        let from = |at: usize| self.sizes[at..].iter().sum::<u64>();
        let questions = self.questions();
        let is_step = |&at: &usize| self.view[at].role() == Role::Assistant && can_cut(at);
        let Some(newest) = (self.first..questions).rfind(is_step) else { return self.first };
        if questions < self.view.len() && from(newest) > window / 2 {
            return questions;
        }
        let mut cut = newest;
        let mut kept = from(newest);
        for at in (self.first..newest).rev() {
            kept += self.sizes[at];
            if kept > window / 8 {
                break;
            }
            if can_cut(at) {
                cut = at;
            }
        }
        cut
    }

    /// The system prompt and the task, as far as they are before `cut`.
    fn pinned(&self, cut: usize, window: u64) -> Vec<usize> {
        let is_users = |at: usize| self.view[at].role() == Role::User && !self.view[at].is_nudge();
        let is_said = |at: usize| is_users(at) || self.view[at].role() == Role::System;
        // "Go on" is not the task, so it begins after the last answer that the user replied to.
        let is_answer = |&at: &usize| {
            let reply = self.view[at];
            let is_text = reply.role() == Role::Assistant && reply.tool_calls().next().is_none();
            is_text && !reply.is_summary() && at + 1 < self.view.len() && is_said(at + 1)
        };
        let task = (self.system..self.view.len()).rfind(is_answer).map_or(self.system, |at| at + 1);
        let said = (task..self.view.len()).filter(|&at| is_said(at) && !self.view[at].is_summary());
        let newest = said.clone().rfind(|&at| is_users(at));
        let first =
            said.clone().find(|&at| is_users(at)).filter(|&at| self.sizes[at] <= window / 2);

        let mut left = window / 8;
        let mut stays = |&at: &usize| {
            let fits = self.sizes[at] <= left;
            let is_needed = Some(at) == newest || Some(at) == first;
            left -= if fits && !is_needed { self.sizes[at] } else { 0 };
            fits || is_needed
        };
        let mut pinned: Vec<usize> = said.rev().filter(|at| *at < cut && stays(at)).collect();
        pinned.extend((0..self.system).rev());
        pinned.reverse();
        pinned
    }
}
