//! Finding the output item that an event is about. Items come as deltas, whole, or both.

use std::collections::{BTreeMap, HashMap};

use serde_json::value::RawValue;

use super::reply::{Item, StreamEvent};
use super::slot::{Kind, Slot};
use crate::codec::{Call, Echoes, Sources, Text, parse};
use crate::error::Result;
use crate::reply::{PartId, ReplyBuilder};

/// What a delta adds to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Piece {
    Text,
    Refusal,
    Thought,
    Arguments,
}

pub(super) struct Items<'a> {
    echoes: Echoes<'a>,
    slots: Vec<Slot>,
    by_index: BTreeMap<u64, usize>,
    by_id: HashMap<String, usize>,
    id_bytes: usize,
    sources: Sources,
    has_reasoning: bool,
    /// The text is parsed, so only the final answer may be in it.
    is_parsed: bool,
    /// The name of the tool that searches for others, which its calls do not carry.
    search: Option<&'a str>,
}

impl<'a> Items<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        Self {
            echoes: Echoes::new(call),
            slots: Vec::new(),
            by_index: BTreeMap::new(),
            by_id: HashMap::new(),
            id_bytes: 0,
            sources: Sources::default(),
            has_reasoning: false,
            is_parsed: call.request.is_parsed || call.request.output.is_some(),
            search: call.request.search_tool().map(|tool| tool.name()),
        }
    }

    pub(super) fn held(&self) -> usize {
        const ENTRY_BYTES: usize = 64;
        (self.by_index.len() + self.by_id.len()) * ENTRY_BYTES + self.id_bytes + self.sources.held()
    }

    pub(super) fn has_refusal(&self) -> bool {
        self.slots.iter().any(|slot| slot.refusal.is_some())
    }

    pub(super) fn added(
        &mut self,
        event: &StreamEvent<'_>,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        let Some(json) = event.item else { return Ok(()) };
        let item: Item<'_> = parse(json.get())?;
        let kind = Kind::of(&item, self.search.is_some());
        let indexed = event.output_index.0.and_then(|index| self.by_index.get(&index).copied());
        // An open call may be announced again.
        let again = self.named(&[&item.call_id]).filter(|slot| {
            Some(*slot) == indexed && self.slots[*slot].kind == kind && !self.slots[*slot].settled
        });
        let slot = again.map_or_else(|| self.begin(kind, &item, reply), Ok)?;
        self.remember(slot, event, &[&item.id, &item.call_id]);
        Ok(())
    }

    /// The part that a delta adds to.
    pub(super) fn target(
        &mut self,
        piece: Piece,
        event: &StreamEvent<'_>,
        reply: &mut ReplyBuilder,
    ) -> Result<Option<PartId>> {
        let kind = match piece {
            Piece::Text | Piece::Refusal => Kind::Message,
            Piece::Thought => Kind::Reasoning,
            Piece::Arguments => Kind::Call,
        };
        let slot = match self.find(kind, event, &[&event.item_id]).or_else(|| self.unsettled(kind))
        {
            Some(slot) => slot,
            // Its name is not known yet; the whole item will bring the arguments too.
            None if kind == Kind::Call => return Ok(None),
            None => {
                let slot = self.begin(kind, &Item::default(), reply)?;
                self.remember(slot, event, &[&event.item_id]);
                slot
            }
        };
        let slot = &mut self.slots[slot];
        if piece == Piece::Thought {
            let paragraph = event.summary_index.or_zero();
            if slot.paragraph.replace(paragraph).is_some_and(|last| last != paragraph) {
                reply.append(slot.part, "\n\n")?;
            }
        }
        Ok(Some(if piece == Piece::Refusal { slot.refusal_part(reply)? } else { slot.part }))
    }

    pub(super) fn arguments_done(
        &mut self,
        event: &StreamEvent<'_>,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        match (self.find(Kind::Call, event, &[&event.item_id]), event.arguments.get()) {
            (Some(slot), Some(arguments)) => reply.settle(self.slots[slot].part, arguments),
            _ => Ok(()),
        }
    }

    pub(super) fn done(&mut self, event: &StreamEvent<'_>, reply: &mut ReplyBuilder) -> Result<()> {
        let Some(json) = event.item.map(RawValue::get) else { return Ok(()) };
        let item: Item<'_> = parse(json)?;
        let kind = Kind::of(&item, self.search.is_some());
        let ids = [&item.id, &item.call_id];
        let known = self.find(kind, event, &ids);
        let slot = match known.or_else(|| self.unsettled(kind).filter(|_| kind != Kind::Call)) {
            Some(slot) => slot,
            None => self.begin(kind, &item, reply)?,
        };
        self.remember(slot, event, &ids);
        self.settle(slot, &item, json, reply)
    }

    /// Reads the output of the last event, or of a plain reply. Some servers leave streamed items
    /// out of it, and some give them new ids: then the next of its kind is meant.
    pub(super) fn settle_all<'j>(
        &mut self,
        output: impl Iterator<Item = &'j str>,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        let streamed = self.slots.len();
        let mut searched = [0; 4];
        reply.usage_mut().web_searches = 0;
        for json in output {
            let item: Item<'_> = parse(json)?;
            reply.usage_mut().web_searches += u64::from(item.is_billed_search());
            let kind = Kind::of(&item, self.search.is_some());
            let is_free =
                |slot: &usize| self.slots[*slot].kind == kind && !self.slots[*slot].matched;
            let named = self.named(&[&item.id, &item.call_id]).filter(is_free);
            let known = named.or_else(|| {
                let next = (searched[kind as usize]..streamed).find(is_free);
                searched[kind as usize] = next.unwrap_or(streamed);
                next
            });
            let slot = known.map_or_else(|| self.begin(kind, &item, reply), Ok)?;
            self.slots[slot].matched = true;
            if self.slots[slot].awaits(&item) {
                self.settle(slot, &item, json, reply)?;
            }
        }
        // A call that never came whole may have been cut anywhere.
        if self.slots.iter().any(|slot| slot.kind == Kind::Call && !slot.settled) {
            reply.withhold_tool_calls();
        }
        self.sources.write(reply)
    }

    /// The slot that an event names. llama.cpp gives no index, and some gateways change the ids.
    fn find(&self, kind: Kind, event: &StreamEvent<'_>, ids: &[&Text<'_>]) -> Option<usize> {
        let fits = |slot: &usize| self.slots[*slot].kind == kind;
        let indexed = event.output_index.0.and_then(|index| self.by_index.get(&index).copied());
        indexed.filter(fits).or_else(|| self.named(ids).filter(fits))
    }

    fn named(&self, ids: &[&Text<'_>]) -> Option<usize> {
        ids.iter().find_map(|id| self.by_id.get(id.get()?).copied())
    }

    /// The newest slot, if it is of `kind` and still open.
    fn unsettled(&self, kind: Kind) -> Option<usize> {
        let newest = self.slots.len().checked_sub(1);
        newest.filter(|slot| self.slots[*slot].kind == kind && !self.slots[*slot].settled)
    }

    fn remember(&mut self, slot: usize, event: &StreamEvent<'_>, ids: &[&Text<'_>]) {
        self.by_index.extend(event.output_index.0.map(|index| (index, slot)));
        for id in ids.iter().filter_map(|id| id.get()) {
            if self.by_id.insert(id.to_owned(), slot).is_none() {
                self.id_bytes += id.len();
            }
        }
    }

    /// Whether a message must be kept out of the text. Any phase but the last may hold a draft.
    fn is_aside(&self, message: &Item<'_>) -> bool {
        self.is_parsed && !matches!(&*message.phase, "" | "final_answer")
    }

    fn begin(&mut self, kind: Kind, item: &Item<'_>, reply: &mut ReplyBuilder) -> Result<usize> {
        reply.end_part();
        let part = match kind {
            Kind::Message if self.is_aside(item) => reply.thought("")?,
            Kind::Message => reply.text("")?,
            Kind::Reasoning => reply.thought("")?,
            Kind::Call => {
                let search = self.search.filter(|_| *item.kind == *"tool_search_call");
                reply.tool_call(item.call_id.get(), search.unwrap_or(&item.name))?
            }
            Kind::Other => reply.opaque(&item.kind)?,
        };
        self.has_reasoning |= kind == Kind::Reasoning;
        self.slots.push(Slot::new(kind, part, self.has_reasoning));
        Ok(self.slots.len() - 1)
    }

    fn settle(
        &mut self,
        slot: usize,
        item: &Item<'_>,
        json: &str,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        if self.slots[slot].kind == Kind::Message && self.is_aside(item) {
            reply.set_aside(self.slots[slot].part);
        }
        self.slots[slot].settle(item, json, &self.echoes, &mut self.sources, reply)
    }
}
