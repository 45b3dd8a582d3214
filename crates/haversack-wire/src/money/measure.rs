//! The most tokens that a request can have, told without a tokenizer.
//!
//! No token is shorter than a byte. That is about four times too many, so what a provider has
//! counted before is taken at its count, as long as the request still begins with it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::message::{Media, MediaSource, Message, Part, PartKind};
use crate::reply::Usage;
use crate::request::{Request, Search, ToolSpec, Visibility};

/// For the markup around a message, a part or a tool.
const FRAME: u64 = 32;
/// For what a provider tells its model of how to use tools or keep to a schema.
const PREAMBLE: u64 = 1_000;
const IMAGE: u64 = 8_000;
/// One small model of OpenAI counts an image 33 times over.
const DEAR_IMAGE: u64 = 50_000;
const LARGEST_WINDOW: u64 = 2_000_000;

/// How many tokens a provider found in a request. It is opaque, and stored with the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenCount {
    messages: usize,
    /// Another build may hash otherwise, which only makes one reservation larger.
    digest: u64,
    tokens: u64,
}

pub(crate) struct Measure {
    /// The bound.
    pub(super) tokens: u64,
    pub(super) has_audio: bool,
    bytes: u64,
    messages: usize,
    digest: DefaultHasher,
    image: u64,
    window: u64,
}

impl Measure {
    pub(super) fn of(request: &Request, window: Option<u64>, counted: Option<TokenCount>) -> Self {
        let mut measure = Self {
            tokens: 0,
            has_audio: false,
            bytes: 0,
            messages: request.history.len(),
            digest: DefaultHasher::new(),
            image: if request.model.contains("4o-mini") { DEAR_IMAGE } else { IMAGE },
            window: window.unwrap_or(LARGEST_WINDOW),
        };
        request.model.hash(&mut measure.digest);
        if !request.tools.is_empty() || request.output.is_some() {
            measure.tokens += PREAMBLE;
        }
        let mut unseen = HashMap::new();
        for tool in request.tools.iter() {
            let is_found = || request.found_tools.iter().any(|name| name == tool.name());
            if tool.visibility() == Visibility::Deferred && !is_found() {
                measure.tokens += tool.name().len() as u64;
                unseen.insert(tool.name(), tool);
            } else {
                measure.tool(tool);
            }
        }
        let search = Search::of(request);
        if let Some(output) = &request.output {
            measure.text(&output.schema.for_model().to_string());
        }
        for (index, message) in request.history.iter().enumerate() {
            measure.tokens += FRAME;
            message.parts().iter().for_each(|part| measure.part(part));
            // A deferred tool counts from where it is found or called.
            let asking = index.checked_sub(1).and_then(|before| request.history.get(before));
            for (call, result) in
                asking.into_iter().flat_map(Message::tool_calls).zip(message.results())
            {
                let found = search.as_ref().and_then(|search| search.found(call, result));
                for tool in found.into_iter().flatten().chain(unseen.get(call.name()).copied()) {
                    unseen.remove(tool.name());
                    measure.tool(tool);
                }
            }
            let is_it =
                |it: &TokenCount| it.messages == index + 1 && it.digest == measure.digest.finish();
            if let Some(counted) = counted.filter(is_it) {
                measure.tokens = measure.tokens.min(counted.tokens);
            }
        }
        // They often change from one request to the next, so they are always measured.
        let instructions = request.instructions.as_ref().map_or(0, |text| text.len() as u64);
        // A request past the window is refused, unless the table's window is out of date.
        let most = measure.window.max((measure.bytes + instructions) / 3);
        measure.tokens = (measure.tokens + instructions).min(most);
        measure
    }

    /// What the reply wrote comes back in the next request, some of it only as a signature.
    pub(crate) fn counted(&self, usage: &Usage) -> Option<TokenCount> {
        (usage.input_tokens > 0).then(|| TokenCount {
            messages: self.messages,
            digest: self.digest.finish(),
            tokens: usage.total_tokens(),
        })
    }

    fn text(&mut self, text: &str) {
        text.hash(&mut self.digest);
        self.bytes += text.len() as u64;
        self.tokens += text.len() as u64 + FRAME;
    }

    fn tool(&mut self, tool: &ToolSpec) {
        self.text(tool.name());
        self.text(tool.description());
        self.text(&tool.schema().for_model().to_string());
    }

    fn part(&mut self, part: &Part) {
        match part.kind() {
            PartKind::Text(text) | PartKind::Thought(text) | PartKind::Refusal(text) => {
                self.text(text.escaped());
            }
            PartKind::ToolCall(call) => {
                self.text(call.name());
                self.text(call.arguments().escaped());
            }
            PartKind::ToolResult(result) => {
                result.content().iter().for_each(|part| self.part(part))
            }
            PartKind::Media(media) => self.media(media),
            PartKind::Citation(citation) => self.tokens += citation.byte_len() as u64 + FRAME,
            _ => {}
        }
        if let Some(echo) = part.echo() {
            self.text(echo.data());
        }
    }

    fn media(&mut self, media: &Media) {
        let kind = media.mime_type().split('/').next().unwrap_or_default();
        let bytes = media.byte_len() as u64;
        (kind, bytes).hash(&mut self.digest);
        self.has_audio |= matches!(kind, "audio" | "video");
        self.tokens += match (kind, media.source()) {
            ("image", _) => self.image,
            ("audio" | "video" | "text", MediaSource::Base64(_)) => bytes + FRAME,
            // A document is compressed, and each of its pages is an image too.
            (_, MediaSource::Base64(_)) => bytes * 4 + self.image,
            _ => self.window,
        };
    }
}
