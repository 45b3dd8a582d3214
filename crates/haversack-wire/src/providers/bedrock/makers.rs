//! What Converse lets through to each maker's models. What a model itself takes is in its family.

use super::is_claude;
use crate::codec::Call;

/// A kind of content block.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Image,
    Document,
    Video,
    Audio,
    Tool,
}

use Kind::{Audio, Document, Image, Text, Video};

#[derive(Clone, Copy)]
pub(super) struct Served {
    pub(super) cache: Cache,
    /// Its cache can last an hour.
    pub(super) long_cache: bool,
    pub(super) switch: Switch,
    /// It is known to obey `toolChoice`.
    pub(super) forced_tool: bool,
    /// It takes an output schema and strict tools.
    pub(super) json_schema: bool,
    pub(super) stop: bool,
    pub(super) sampling: bool,
    pub(super) is_nova: bool,
    /// It takes a tool result's `status`.
    pub(super) status: bool,
    pub(super) reads_s3: bool,
    pub(super) reads: &'static [Kind],
    /// The media that a tool's result can hold.
    pub(super) in_results: &'static [Kind],
    /// What can share a message with tools' results.
    pub(super) beside_results: &'static [Kind],
}

/// Where cache points can stand. Each takes in those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Cache {
    Nowhere,
    System,
    /// In a message without tools' results.
    Prompts,
    Anywhere,
}

/// The field that tells it how hard to think.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Switch {
    /// None is known.
    Unknown,
    /// It never thinks.
    Absent,
    Claude,
    /// `reasoning_effort`.
    Effort,
    /// The same, and it thinks only at `high`.
    HighOnly,
    /// `reasoning.effort`.
    Nested,
    Qwen,
    Nova,
}

const ALL: &[Kind] = &[Text, Image, Document, Video, Audio];

/// A model that only an ARN names. Nothing is refused for it, and nothing is sent unasked.
const UNKNOWN: Served = Served {
    cache: Cache::Nowhere,
    long_cache: false,
    switch: Switch::Unknown,
    forced_tool: false,
    json_schema: false,
    stop: true,
    sampling: true,
    is_nova: false,
    status: false,
    reads_s3: true,
    reads: ALL,
    in_results: &[],
    beside_results: &[],
};

const CLAUDE: Served = Served {
    cache: Cache::Anywhere,
    switch: Switch::Claude,
    forced_tool: true,
    status: true,
    reads_s3: false,
    reads: &[Image, Document],
    in_results: &[Image, Document],
    beside_results: &[Text, Image],
    ..UNKNOWN
};

const NOVA: Served = Served {
    cache: Cache::Prompts,
    switch: Switch::Absent,
    forced_tool: true,
    is_nova: true,
    status: true,
    in_results: &[Image],
    beside_results: ALL,
    ..UNKNOWN
};

/// The open models that Bedrock has served since 2025.
const OPEN: Served = Served { json_schema: true, stop: false, beside_results: ALL, ..UNKNOWN };

const CLOSED: Served = Served {
    switch: Switch::Nested,
    sampling: false,
    json_schema: false,
    forced_tool: true,
    ..OPEN
};

/// A name has the first row whose word it holds.
const ROWS: &[(&str, Served)] = &[
    ("nova-2", Served { switch: Switch::Nova, ..NOVA }),
    ("nova-", NOVA),
    ("amazon.ergo", Served { cache: Cache::System, json_schema: true, ..UNKNOWN }),
    ("meta.llama", Served { switch: Switch::Absent, in_results: &[Image, Document], ..UNKNOWN }),
    ("mistral-large-3", OPEN),
    ("ministral-3", OPEN),
    ("mistral.", Served { in_results: &[Document], ..UNKNOWN }),
    ("gpt-oss", Served { switch: Switch::Effort, json_schema: false, ..OPEN }),
    ("openai.gpt-", Served { reads: &[Image], ..CLOSED }),
    ("xai.grok", CLOSED),
    ("qwen3-coder", Served { switch: Switch::Absent, ..OPEN }),
    ("qwen3", Served { switch: Switch::Qwen, ..OPEN }),
    ("deepseek.v3", Served { switch: Switch::HighOnly, json_schema: false, ..OPEN }),
    ("glm-5.3", Served { switch: Switch::Effort, forced_tool: true, ..OPEN }),
    ("zai.glm", Served { switch: Switch::HighOnly, forced_tool: true, ..OPEN }),
    (".kimi", Served { forced_tool: true, ..OPEN }),
    ("gemma-3-12b", OPEN),
    ("gemma-3-27b", OPEN),
    ("minimax-m2", OPEN),
    ("nemotron-nano", OPEN),
];

pub(super) fn served(call: &Call<'_>) -> Served {
    let has = |word: &str| call.model.contains(word);
    if !is_claude(call) {
        return ROWS.iter().find(|(word, _)| has(word)).map_or(UNKNOWN, |(_, served)| *served);
    }
    let is_before_caching = ["claude-v2", "claude-instant", "claude-3-"].into_iter().any(has)
        && !["claude-3-7", "claude-3-5-haiku"].into_iter().any(has);
    Served {
        cache: if is_before_caching { Cache::Nowhere } else { Cache::Anywhere },
        long_cache: call.family().json_schema && !has("opus-4-1"),
        json_schema: call.family().json_schema && !["opus-4-1", "fable-5"].into_iter().any(has),
        ..CLAUDE
    }
}
