//! What compaction has taken out of the history, which is the model's view of the conversation.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use haversack_wire::{History, Message, Role, Str, ToolResult};
use serde::{Deserialize, Serialize};

use super::fact::Fact;
use super::found::outliving;
use super::record::standing;
use super::rewriting::Extent;
use super::splice::Splice;
use super::state::RunState;
use crate::event::Event;

/// The view was made smaller. It says what came of that, and nothing of how it was worked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Compacted {
    pub(crate) results: Vec<Replaced>,
    pub(crate) summary: Option<Summary>,
    /// How many bytes of a result the model is to be given at once from now on.
    pub(crate) page_bytes: Option<usize>,
    /// The journal has what leaves the view, so the state need not keep it.
    pub(crate) is_stored: bool,
    /// No event tells of it: it came with a saved history, or is known only after the reply.
    pub(crate) is_carried: bool,
}

/// A result that gives way to a shorter one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replaced {
    /// The index of its message.
    pub(crate) at: usize,
    /// What the model asks for it by.
    pub(crate) handle: Arc<str>,
    pub(crate) stand_in: ToolResult,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// How many messages, from the first, give way to `front`.
    pub(crate) cut: usize,
    pub(crate) front: Splice,
    /// Absent if a hook gave messages of its own.
    pub(crate) text: Option<Str>,
}

/// What the view stands for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Shelf {
    pub(super) results: Vec<Shelved>,
    /// The messages behind the summary, whole, unless the journal has them.
    pub(super) earlier: Option<History>,
    /// How much is behind the summary, wherever it is kept.
    pub(super) behind: Extent,
    page_bytes: Option<usize>,
    /// By a model's id, about how many tokens it was found to take.
    windows: Vec<(Arc<str>, u64)>,
    /// The deferred tools whose searches have left the view.
    found_tools: Arc<[String]>,
}

/// A result that the model can fetch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shelved {
    pub(crate) handle: Arc<str>,
    pub(crate) call_id: Arc<str>,
    /// Absent once it is behind a summary, which then names the handle.
    pub(crate) stand_in: Option<ToolResult>,
    /// How many more tokens it has than its stand-in.
    pub(super) tokens_saved: usize,
    /// Absent if the journal has it.
    pub(crate) original: Option<ToolResult>,
}

/// What the provider counted for the first messages of the history, with instructions and tools.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counted {
    pub(crate) tokens: u64,
    pub(crate) messages: usize,
}

impl RunState {
    /// The whole conversation that all the `facts` of a session make, whatever has been compacted.
    pub(crate) fn record_of<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> History {
        let mut state = Self::default();
        for (_, fact) in standing(facts) {
            match &fact {
                // Its state has only the view, and the facts that stand come to the same.
                Fact::Rewound { .. } => {}
                Fact::Compacted(compacted) => state.compact(compacted, true),
                fact => state.apply(fact),
            }
        }
        state.messages()
    }

    pub(crate) fn counted(&self) -> Option<Counted> {
        self.counted
    }

    pub(crate) fn is_compacted(&self) -> bool {
        self.shelf.is_some()
    }

    pub(crate) fn shelved(&self) -> &[Shelved] {
        self.shelf.as_ref().map_or(&[], |shelf| &shelf.results)
    }

    pub(crate) fn page_bytes(&self) -> Option<usize> {
        self.shelf.as_ref()?.page_bytes
    }

    pub(crate) fn found_tools(&self) -> Option<&Arc<[String]>> {
        Some(&self.shelf.as_ref()?.found_tools)
    }

    pub(crate) fn found_window(&self, model: &str) -> Option<u64> {
        let windows = &self.shelf.as_ref()?.windows;
        windows.iter().find(|(id, _)| &**id == model).map(|(_, tokens)| *tokens)
    }

    /// What is shelved for each result of the view that stands for another.
    pub(crate) fn stand_ins(&self) -> StandIns<'_> {
        let in_view = self.shelved().iter().filter_map(|shelved| {
            Some(((&*shelved.call_id, shelved.stand_in.as_ref()?.text()), shelved))
        });
        StandIns(in_view.collect())
    }

    /// `view`, with all that the state keeps of what its notes and its summary stand for.
    pub(crate) fn whole(&self, view: &History) -> History {
        let earlier = self.shelf.as_ref().and_then(|shelf| shelf.earlier.as_ref());
        if earlier.is_none() && self.shelved().iter().all(|shelved| shelved.original.is_none()) {
            return view.clone();
        }
        let mut whole = Vec::new();
        let mut rest = 0;
        if let Some(earlier) = earlier {
            rest = summary_end(view);
            let system = leading_system(view);
            // The task stands before the summary a second time.
            let is_added = |it: &&Message| !it.is_summary() && earlier.iter().all(|old| old != *it);
            let added = view.iter().take(rest).skip(system).filter(is_added);
            whole.extend(view.iter().take(system).chain(added).chain(earlier.iter()).cloned());
        }
        let stand_ins = self.stand_ins();
        let original = |result: &ToolResult| stand_ins.get(result)?.original.clone();
        whole.extend(view.iter().skip(rest).map(|message| with_results(message, original)));
        History::from(whole).with_view(view)
    }

    pub(super) fn compact(&mut self, compacted: &Compacted, keeps_originals: bool) {
        let record = compacted.summary.is_some().then(|| self.extent());
        let mut shelf = self.shelf.as_deref().cloned().unwrap_or_default();
        shelf.page_bytes = compacted.page_bytes.or(shelf.page_bytes);
        let mut view: Vec<Message> = self.history.iter().cloned().collect();
        for replaced in &compacted.results {
            if let Some(message) = view.get_mut(replaced.at) {
                shelf.replace_in(message, replaced, keeps_originals);
            }
        }
        let mut first_changed = compacted.results.iter().map(|replaced| replaced.at).min();

        if let Some(summary) = compacted.summary.as_ref().filter(|it| it.cut <= view.len()) {
            let earlier = keeps_originals.then(|| {
                let whole = self.whole(&self.history.iter().take(summary.cut).cloned().collect());
                whole.iter().skip(leading_system(&whole)).cloned().collect()
            });
            let front = summary.front.applied_to(&self.history);
            view.splice(..summary.cut, front.iter().cloned());
            shelf.earlier = earlier;
            shelf.keep_named(&front, &view);
            first_changed = Some(0);
        }
        self.counted.take_if(|counted| first_changed.is_some_and(|at| at < counted.messages));
        shelf.found_tools = outliving(&shelf.found_tools, &self.history, &view);
        self.history = view.into();
        self.shelf = Some(Arc::new(shelf));
        if let Some(record) = record {
            self.shelf_mut().behind = Extent::default();
            let behind = record.less(self.extent());
            self.shelf_mut().behind = behind;
            self.recount_unanswered();
        }
    }

    fn shelf_mut(&mut self) -> &mut Shelf {
        Arc::make_mut(self.shelf.get_or_insert_default())
    }

    pub(super) fn remember_window(&mut self, model: &Arc<str>, tokens: u64) {
        let windows = &mut self.shelf_mut().windows;
        windows.retain(|(id, _)| id != model);
        windows.push((model.clone(), tokens));
    }

    pub(super) fn compaction_shown(&self, compacted: &Compacted) -> Option<Event> {
        let summary = compacted.summary.as_ref();
        let cut = summary.map_or(0, |summary| summary.cut);
        let front = summary.map(|it| it.front.applied_to(&self.history)).unwrap_or_default();
        let stay = front.iter().filter(|message| !message.is_summary()).count();
        (!compacted.is_carried).then(|| Event::Compacted {
            results: compacted.results.iter().filter(|replaced| replaced.at >= cut).count(),
            messages: cut.saturating_sub(stay),
            summary: summary.and_then(|it| it.text.as_ref()).map(Str::to_string),
        })
    }
}

impl Shelf {
    fn replace_in(&mut self, message: &mut Message, replaced: &Replaced, keeps_original: bool) {
        let Replaced { handle, stand_in, .. } = replaced;
        let is_it = |result: &&ToolResult| result.call_id() == stand_in.call_id();
        let Some(old) = message.results().find(is_it) else { return };
        let tokens = |it: &ToolResult| Message::tool_results([it.clone()]).estimated_tokens();
        let tokens_saved = tokens(old).saturating_sub(tokens(stand_in));
        // The start of a large result may later give way to a note.
        match self.results.iter_mut().find(|shelved| shelved.stand_in.as_ref() == Some(old)) {
            Some(shelved) => {
                shelved.stand_in = Some(stand_in.clone());
                shelved.tokens_saved += tokens_saved;
            }
            None => self.results.push(Shelved {
                handle: handle.clone(),
                call_id: old.call_id().into(),
                stand_in: Some(stand_in.clone()),
                tokens_saved,
                original: keeps_original.then(|| old.clone()),
            }),
        }
        *message = with_results(message, |result| is_it(&result).then(|| stand_in.clone()));
    }

    /// Keeps the results that `view` has a stand-in for, or that its `front` names.
    fn keep_named(&mut self, front: &History, view: &[Message]) {
        self.hide_all_but(view.iter().flat_map(Message::results));
        let named = summary_text(front);
        // Equal results have one handle, for which the newest is enough.
        let mut seen = HashSet::new();
        let mut is_needed =
            |it: &Shelved| named.contains(&*it.handle) && seen.insert(it.handle.clone());
        self.results.reverse();
        self.results.retain(|it| it.stand_in.is_some() || is_needed(it));
        self.results.reverse();
    }

    #[expect(clippy::mutable_key_type, reason = "a text only caches its decoded form")]
    pub(super) fn hide_all_but<'a>(&mut self, results: impl Iterator<Item = &'a ToolResult>) {
        let in_view: HashMap<_, _> = results.map(|it| ((it.call_id(), it.text()), it)).collect();
        for shelved in &mut self.results {
            shelved.stand_in.take_if(|it| in_view.get(&(it.call_id(), it.text())) != Some(&&*it));
        }
    }
}

pub(crate) struct StandIns<'a>(HashMap<(&'a str, Str), &'a Shelved>);

impl<'a> StandIns<'a> {
    #[expect(clippy::mutable_key_type, reason = "a text only caches its decoded form")]
    pub(crate) fn get(&self, result: &ToolResult) -> Option<&'a Shelved> {
        let by_shorter_key: &HashMap<(&str, Str), &'a Shelved> = &self.0;
        by_shorter_key.get(&(result.call_id(), result.text())).copied()
    }
}

pub(crate) fn leading_system(history: &History) -> usize {
    history.iter().take_while(|message| message.role() == Role::System).count()
}

/// The index after the last message of the summary; 0 if there is none.
pub(crate) fn summary_end(history: &History) -> usize {
    history.iter().rposition(Message::is_summary).map_or(0, |at| at + 1)
}

/// All that the summary in `history` says.
pub(crate) fn summary_text(history: &History) -> String {
    let texts = |it: &Message| it.results().map(ToolResult::text).chain([it.text()]).collect();
    let summary = history.iter().filter(|message| message.is_summary());
    summary.flat_map::<Vec<Str>, _>(texts).map(String::from).collect()
}

pub(crate) fn with_results(
    message: &Message,
    other: impl Fn(&ToolResult) -> Option<ToolResult>,
) -> Message {
    if message.results().all(|result| other(result).is_none()) {
        return message.clone();
    }
    let results = message.results().map(|result| other(result).unwrap_or_else(|| result.clone()));
    let changed = Message::tool_results(results);
    message.id().into_iter().fold(changed, Message::with_id)
}
