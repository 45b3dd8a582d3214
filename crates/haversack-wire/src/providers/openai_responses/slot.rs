//! One output item, and the part that it becomes.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::reply::{Action, Content, Item, ItemEcho};
use crate::codec::{Anchor, Echoes, Fields, List, Object, Sources, Text, detail, parse};
use crate::error::Result;
use crate::providers::openai_annotation::Annotation;
use crate::reply::{PartId, ReplyBuilder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Message,
    Reasoning,
    Call,
    Other,
}

impl Kind {
    /// `searches` is whether the request has a search for tools that the program runs.
    pub(super) fn of(item: &Item<'_>, searches: bool) -> Self {
        match &*item.kind {
            "message" => Self::Message,
            "reasoning" => Self::Reasoning,
            "function_call" => Self::Call,
            "tool_search_call" if searches && *item.execution != *"server" => Self::Call,
            _ => Self::Other,
        }
    }
}

/// An item that has been heard of.
pub(super) struct Slot {
    pub(super) kind: Kind,
    pub(super) part: PartId,
    pub(super) refusal: Option<PartId>,
    follows_reasoning: bool,
    is_encrypted: bool,
    /// Which paragraph of a summary is being written.
    pub(super) paragraph: Option<u64>,
    /// It has come whole.
    pub(super) settled: bool,
    /// The last event has it too.
    pub(super) matched: bool,
}

impl Slot {
    pub(super) fn new(kind: Kind, part: PartId, follows_reasoning: bool) -> Self {
        Self {
            kind,
            part,
            refusal: None,
            follows_reasoning,
            is_encrypted: false,
            paragraph: None,
            settled: false,
            matched: false,
        }
    }

    /// Whether `item` has anything to add. Some servers encrypt reasoning only in the last event.
    pub(super) fn awaits(&self, item: &Item<'_>) -> bool {
        !self.settled || (!self.is_encrypted && !item.encrypted_content.is_empty())
    }

    /// Reads the item's whole form.
    pub(super) fn settle(
        &mut self,
        item: &Item<'_>,
        json: &str,
        echoes: &Echoes<'_>,
        sources: &mut Sources,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        self.settled = true;
        let mut part = self.part;
        let (identity, rest) = match self.kind {
            Kind::Reasoning => {
                self.is_encrypted = !item.encrypted_content.is_empty();
                let content: List<_> = detail(item.content);
                let summary: List<_> = detail(item.summary);
                let texts =
                    content.iter().chain(summary.iter()).map(|piece: &Content<'_>| &piece.text);
                settle_text(part, texts, "\n\n", reply)?;
                return echoes.attach(reply, part, reasoning_echo(item, json)?.as_str());
            }
            Kind::Message => {
                let content: List<Content<'_>> = detail(item.content);
                let texts = content.iter().filter(|piece| *piece.kind != *"reasoning_text");
                let has_text = settle_text(part, texts.map(|piece| &piece.text), "", reply)?;
                if content.iter().any(|piece| *piece.kind == *"refusal") {
                    let refusal = self.refusal_part(reply)?;
                    settle_text(refusal, content.iter().map(|piece| &piece.refusal), "", reply)?;
                    part = if has_text { part } else { refusal };
                }
                cite(&content, self.part, sources, reply)?;
                let status = if *item.status == *"incomplete" { "incomplete" } else { "completed" };
                let id =
                    item.id.get().map(|id| Fields::default().text("id", id).text("status", status));
                (id.unwrap_or_default(), Fields::default().text("phase", &item.phase))
            }
            Kind::Call => {
                // A string of JSON by the protocol, but the object itself from some servers.
                let arguments = match item.arguments.map(RawValue::get) {
                    Some(json) if json.starts_with('"') => parse(json)?,
                    json => Text(json.unwrap_or_default().into()),
                };
                settle_text(part, [&arguments].into_iter(), "", reply)?;
                if *item.status == *"incomplete" {
                    reply.withhold_tool_calls();
                }
                let rest = match &*item.kind {
                    "tool_search_call" => Fields::default().text("execution", "client"),
                    _ => Fields::default()
                        .text("namespace", &item.namespace)
                        .raw("caller", item.caller),
                };
                (Fields::default().text("id", &item.id), rest)
            }
            Kind::Other => {
                if *item.kind == *"web_search_call" {
                    let action: Action<'_> = detail(item.action);
                    sources.add(&action.url, None);
                    action.sources.iter().for_each(|page| sources.add(&page.url, page.title.get()));
                }
                let whole = Fields::default().from(&parse(json)?, |name, _| name != "created_by");
                (whole, Fields::default())
            }
        };
        let follows_reasoning = self.follows_reasoning;
        let echo = ItemEcho { follows_reasoning, identity: identity.as_str(), rest: rest.as_str() };
        echoes.attach(reply, part, &echo.write())
    }

    pub(super) fn refusal_part(&mut self, reply: &mut ReplyBuilder) -> Result<PartId> {
        if let Some(part) = self.refusal {
            return Ok(part);
        }
        reply.end_part();
        Ok(*self.refusal.insert(reply.refusal("")?))
    }
}

/// Takes in the annotations of a message, each of which counts from the start of its own piece.
fn cite(
    content: &[Content<'_>],
    part: PartId,
    sources: &mut Sources,
    reply: &mut ReplyBuilder,
) -> Result<()> {
    let mut before = 0_usize;
    for piece in content.iter().filter(|piece| *piece.kind != *"reasoning_text") {
        for annotation in detail::<List<Annotation<'_>>>(piece.annotations).iter() {
            sources.add(&annotation.url, annotation.title.get());
            if let Some((own, citation)) = annotation.citation() {
                let characters = before.saturating_add(own.start)..before.saturating_add(own.end);
                sources.cite(Anchor::Characters(Some(part), characters), citation, reply)?;
            }
        }
        if content.len() > 1 {
            before += piece.text.chars().count();
        }
    }
    Ok(())
}

/// Settles `part` with `texts`, and says whether there are any. If not, what was streamed stands.
fn settle_text<'t>(
    part: PartId,
    texts: impl Iterator<Item = &'t Text<'t>>,
    separator: &str,
    reply: &mut ReplyBuilder,
) -> Result<bool> {
    let texts = texts.filter_map(Text::get).map(Cow::Borrowed);
    let whole = texts.reduce(|all, text| (all.into_owned() + separator + &text).into());
    whole.map_or(Ok(false), |whole| reply.settle(part, &whole).map(|()| true))
}

/// All its fields, since gateways add their own. `summary` must go back even when it is empty.
fn reasoning_echo(item: &Item<'_>, json: &str) -> Result<Fields> {
    let object: Object<'_> = parse(json)?;
    let fields = Fields::default().from(&object, |name, value| value != "null" && name != "status");
    Ok(if item.summary.is_none() { fields.json("summary", "[]") } else { fields })
}
