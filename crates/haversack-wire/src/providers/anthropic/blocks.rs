//! Turning content blocks into parts, whether they come whole or in deltas.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::reply::{Block, Cited, Delta, Page, Pages};
use crate::citation::Citation;
use crate::codec::{
    Anchor, Call, Echoes, Fields, Object, Sources, between, detail, parse, unreadable,
};
use crate::error::Result;
use crate::reply::{PartId, ReplyBuilder};

pub(super) const OPEN_BLOCK_BYTES: usize = size_of::<Open>();

pub(super) struct Blocks<'a> {
    echoes: Echoes<'a>,
    /// By index. Some servers keep several open.
    open: BTreeMap<u64, Open>,
    sources: Sources,
}

/// A block that is still being written.
struct Open {
    part: PartId,
    state: State,
}

enum State {
    Text {
        /// Joined by commas, so that they take no more room than they did in their events.
        citations: String,
    },
    Thinking {
        signature: String,
    },
    /// Its echo is known from the start.
    Redacted,
    /// `preset` holds while the arguments are those that the block opened with.
    Call {
        preset: bool,
    },
    /// A server tool's call or result, or any block of a kind that came after this code.
    Opaque {
        start: String,
        input: String,
        compaction: Option<Fields>,
    },
}

impl<'a> Blocks<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        Self { echoes: Echoes::new(call), open: BTreeMap::new(), sources: Sources::default() }
    }

    pub(super) fn held(&self) -> usize {
        self.sources.held()
    }

    pub(super) fn has_open_call(&self) -> bool {
        self.open.values().any(|open| matches!(open.state, State::Call { .. }))
    }

    pub(super) fn whole(&mut self, json: &str, reply: &mut ReplyBuilder) -> Result<()> {
        let open = self.begin(json, reply)?;
        self.end(open, reply)
    }

    pub(super) fn start(&mut self, index: u64, json: &str, reply: &mut ReplyBuilder) -> Result<()> {
        let open = self.begin(json, reply)?;
        self.open.insert(index, open).map_or(Ok(()), |unclosed| self.end(unclosed, reply))
    }

    pub(super) fn stop(&mut self, index: u64, reply: &mut ReplyBuilder) -> Result<()> {
        self.open.remove(&index).map_or(Ok(()), |open| self.end(open, reply))
    }

    /// Leaves out a block that the server cut short.
    pub(super) fn discard(&mut self, index: u64, reply: &mut ReplyBuilder) {
        let Some(open) = self.open.remove(&index) else { return };
        if matches!(open.state, State::Call { .. }) {
            reply.withhold_tool_calls();
        }
        reply.discard(open.part);
    }

    pub(super) fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        while let Some((_, open)) = self.open.pop_first() {
            self.end(open, reply)?;
        }
        self.sources.write(reply)
    }

    fn begin(&mut self, json: &str, reply: &mut ReplyBuilder) -> Result<Open> {
        let block: Block<'_> = parse(json)?;
        reply.end_part();
        let (part, state) = match &*block.kind {
            "text" => {
                let part = reply.text(&block.text)?;
                let mut citations = String::new();
                for citation in detail::<Vec<&RawValue>>(block.citations) {
                    cite(citation, part, &mut citations, &mut self.sources, reply)?;
                }
                (part, State::Text { citations })
            }
            "thinking" => {
                let signature = block.signature.to_string();
                (reply.thought(&block.thinking)?, State::Thinking { signature })
            }
            "redacted_thinking" => {
                let part = reply.thought("")?;
                let echo = Fields::default().text("type", &block.kind).text("data", &block.data);
                self.echoes.attach(reply, part, echo.as_str())?;
                (part, State::Redacted)
            }
            "tool_use" => {
                let part = reply.tool_call(block.id.get(), &block.name)?;
                let input = block.input.map(RawValue::get).filter(|input| *input != "{}");
                reply.append(part, input.unwrap_or_default())?;
                let echo = Fields::default().raw("caller", block.caller);
                self.echoes.attach(
                    reply,
                    part,
                    echo.text("toolset_name", &block.toolset_name).as_str(),
                )?;
                (part, State::Call { preset: input.is_some() })
            }
            _ => {
                let state = State::Opaque {
                    start: json.to_owned(),
                    input: String::new(),
                    compaction: None,
                };
                (reply.opaque(&block.kind)?, state)
            }
        };
        Ok(Open { part, state })
    }

    /// Takes in `delta`, or gives back the text that it adds, with the part that gets it.
    pub(super) fn delta<'d>(
        &mut self,
        index: u64,
        delta: &'d Delta<'_>,
        reply: &mut ReplyBuilder,
    ) -> Result<Option<(PartId, &'d str)>> {
        let Some(Open { part, state }) = self.open.get_mut(&index) else {
            // Some gateways send deltas without opening a block.
            return match &*delta.kind {
                "text_delta" => Ok(Some((reply.text("")?, &delta.text))),
                "thinking_delta" => Ok(Some((reply.thought("")?, &delta.thinking))),
                "input_json_delta" => Err(unreadable(&"a call never began", &delta.partial_json)),
                _ => Ok(None),
            };
        };
        match (state, &*delta.kind) {
            (State::Text { .. }, "text_delta") => return Ok(Some((*part, &delta.text))),
            (State::Thinking { .. }, "thinking_delta") => {
                return Ok(Some((*part, &delta.thinking)));
            }
            (State::Call { preset }, "input_json_delta") if !delta.partial_json.is_empty() => {
                if std::mem::take(preset) {
                    reply.settle(*part, "")?;
                }
                return Ok(Some((*part, &delta.partial_json)));
            }
            (State::Text { citations }, "citations_delta") => {
                if let Some(citation) = delta.citation {
                    cite(citation, *part, citations, &mut self.sources, reply)?;
                }
            }
            (State::Thinking { signature }, "signature_delta") => {
                *signature = delta.signature.to_string();
            }
            (State::Opaque { input, .. }, "input_json_delta") => {
                input.push_str(&delta.partial_json)
            }
            (State::Opaque { compaction, .. }, "compaction_delta") => {
                let fields =
                    Fields::default().text("type", "compaction").raw("content", delta.content);
                *compaction = Some(fields.raw("encrypted_content", delta.encrypted_content));
            }
            _ => {}
        }
        Ok(None)
    }

    fn end(&mut self, Open { part, state }: Open, reply: &mut ReplyBuilder) -> Result<()> {
        let echo = match state {
            State::Text { citations } if !citations.is_empty() => {
                Fields::default().json("citations", &format!("[{citations}]"))
            }
            State::Thinking { signature } => Fields::default().text("signature", &signature),
            State::Opaque { compaction: Some(fields), .. } => fields,
            State::Opaque { start, input, .. } => {
                let Some(fields) = self.opaque(&start, &input)? else {
                    reply.discard(part);
                    return Ok(());
                };
                fields
            }
            State::Text { .. } | State::Redacted | State::Call { .. } => return Ok(()),
        };
        self.echoes.attach(reply, part, echo.as_str())
    }

    /// The whole block, with the id that pairs a call and its result first. `None` if the token
    /// limit cut its input.
    fn opaque(&mut self, start: &str, input: &str) -> Result<Option<Fields>> {
        let block: Block<'_> = parse(start)?;
        let object: Object<'_> = parse(start)?;
        let input = match serde_json::from_str(input) {
            Ok(streamed) => Some(streamed),
            Err(_) if input.is_empty() => block.input,
            Err(_) => return Ok(None),
        };
        if block.kind.starts_with("web_") {
            let found: Pages<'_> = detail(block.content);
            let fetched: Page<'_> = detail(block.content);
            found
                .iter()
                .chain([&fetched])
                .for_each(|page| self.sources.add(&page.url, page.title.get()));
        }
        let (first, value) = match block.tool_use_id.get() {
            Some(id) => ("tool_use_id", id),
            None if block.kind.ends_with("tool_use") => ("id", &*block.id),
            None => ("type", &*block.kind),
        };
        let fields = Fields::default().text(first, value);
        Ok(Some(
            fields.from(&object, |name, _| name != first && name != "input").raw("input", input),
        ))
    }
}

/// Takes in a citation for `part`, and adds it to `echoed` if it is to be sent back.
fn cite(
    json: &RawValue,
    part: PartId,
    echoed: &mut String,
    sources: &mut Sources,
    reply: &mut ReplyBuilder,
) -> Result<()> {
    let cited: Cited<'_> = detail(Some(json));
    sources.add(&cited.url, cited.title.get());
    let citation = Citation {
        url: cited.url.owned().or(cited.source.owned()),
        title: cited.title.owned().or(cited.document_title.owned()),
        file_id: cited.file_id.owned(),
        document: cited.document_index.0.and_then(|index| index.try_into().ok()),
        quote: cited.cited_text.owned(),
        pages: between(cited.start_page_number, cited.end_page_number),
        characters: between(cited.start_char_index, cited.end_char_index),
        ..Citation::default()
    };
    // The number of a document is wrong, and refused, once an earlier one has left the history.
    if citation.document.is_none() {
        echoed.push_str(if echoed.is_empty() { "" } else { "," });
        echoed.push_str(json.get());
    }
    if citation == Citation::default() {
        return Ok(());
    }
    sources.cite(Anchor::Part(part), citation, reply)
}
