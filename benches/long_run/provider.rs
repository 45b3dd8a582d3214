//! A server that speaks Anthropic's protocol, enforces a window, and bills by Anthropic's cache rules.
//!
//! A prefix is cached where a request marks it, and a later request finds it at one of its own marks
//! or up to 20 blocks before one. A token is four bytes. Steps come fast, so nothing expires.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use haversack::serde_json::{Value, json};
use haversack_testkit::server::Answer;

pub(crate) const WINDOW: u64 = 128_000;
const LOOKBACK: usize = 20;
const LEAST_CACHED: u64 = 1_024;
const SUMMARY_WORDS: usize = 800;

#[derive(Clone, Copy, Default)]
pub(crate) struct Bill {
    pub(crate) requests: u32,
    pub(crate) summaries: u32,
    pub(crate) refusals: u32,
    pub(crate) without_task: u32,
    pub(crate) read: u64,
    pub(crate) written: u64,
    pub(crate) uncached: u64,
    pub(crate) output: u64,
}

impl Bill {
    pub(crate) fn input(&self) -> u64 {
        self.read + self.written + self.uncached
    }

    pub(crate) fn cached_share(&self) -> f64 {
        self.read as f64 / self.input() as f64
    }

    /// At $3 for a million tokens of input and $15 for one of output.
    pub(crate) fn dollars(&self) -> f64 {
        let input = self.read as f64 * 0.1 + self.written as f64 * 1.25 + self.uncached as f64;
        (input * 3.0 + self.output as f64 * 15.0) / 1e6
    }
}

pub(crate) struct Provider {
    task: &'static str,
    steps: u32,
    taken: u32,
    cache: HashSet<u64>,
    pub(crate) bill: Bill,
}

/// A request, up to the end of one of its blocks.
struct Prefix {
    digest: u64,
    tokens: u64,
    is_marked: bool,
}

impl Provider {
    /// Its model reads a page at each of so many `steps` but the last.
    pub(crate) fn new(task: &'static str, steps: u32) -> Self {
        Self { task, steps, taken: 0, cache: HashSet::new(), bill: Bill::default() }
    }

    pub(crate) fn answer(&mut self, request: &Value) -> Answer {
        let prefixes = prefixes(request);
        let tokens = prefixes.last().map_or(0, |prefix| prefix.tokens);
        self.bill.requests += 1;
        if tokens > WINDOW {
            self.bill.refusals += 1;
            let message = format!("prompt is too long: {tokens} tokens > {WINDOW} maximum");
            let error = json!({"type": "invalid_request_error", "message": message});
            return Answer::json(json!({"type": "error", "error": error})).status(400);
        }
        let says_task =
            |block: &Value| block["text"].as_str().is_some_and(|it| it.contains(self.task));
        self.bill.without_task += u32::from(!blocks(request).any(says_task));

        let (read, written) = self.use_cache(&prefixes);
        let (content, stop_reason) = self.reply(request);
        let output = content.to_string().len() as u64 / 4;
        let uncached = tokens - read - written;
        self.bill.read += read;
        self.bill.written += written;
        self.bill.uncached += uncached;
        self.bill.output += output;
        let usage = json!({
            "input_tokens": uncached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": output,
        });
        Answer::json(json!({
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "content": content,
            "stop_reason": stop_reason,
            "usage": usage,
        }))
    }

    /// How many tokens are read from the cache, and how many are written to it.
    fn use_cache(&mut self, prefixes: &[Prefix]) -> (u64, u64) {
        let is_mark = |&at: &usize| prefixes[at].is_marked && prefixes[at].tokens >= LEAST_CACHED;
        let marks: Vec<usize> = (0..prefixes.len()).filter(is_mark).collect();
        let in_reach = marks.iter().flat_map(|&at| &prefixes[at.saturating_sub(LOOKBACK - 1)..=at]);
        let hits = in_reach.filter(|prefix| self.cache.contains(&prefix.digest));
        let read = hits.map(|prefix| prefix.tokens).max().unwrap_or(0);
        self.cache.extend(marks.iter().map(|&at| prefixes[at].digest));
        (read, marks.last().map_or(0, |&at| prefixes[at].tokens - read))
    }

    fn reply(&mut self, request: &Value) -> (Value, &'static str) {
        let text = |text: String| json!({"type": "text", "text": text});
        if request["tools"].is_null() {
            self.bill.summaries += 1;
            return (json!([text("Pages read. ".repeat(SUMMARY_WORDS / 2))]), "end_turn");
        }
        self.taken += 1;
        if self.taken == self.steps {
            return (json!([text("Off the quay.".into())]), "end_turn");
        }
        let id = format!("toolu_{:024}", self.taken);
        let call =
            json!({"type": "tool_use", "id": id, "name": "read", "input": {"page": self.taken}});
        (
            json!([text("Nothing on anchoring yet. I will read the next page.".into()), call]),
            "tool_use",
        )
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// In the order in which they are cached.
fn blocks(request: &Value) -> impl Iterator<Item = &Value> {
    let said = items(&request["messages"]).flat_map(|message| items(&message["content"]));
    items(&request["tools"]).chain(items(&request["system"])).chain(said)
}

fn prefixes(request: &Value) -> Vec<Prefix> {
    let mut hasher = DefaultHasher::new();
    let mut bytes = 0;
    let prefix = |block: &Value| {
        let fields = block.as_object().into_iter().flatten();
        for (_, field) in fields.filter(|(name, _)| *name != "cache_control") {
            let text = field.as_str().map_or_else(|| field.to_string(), str::to_owned);
            text.hash(&mut hasher);
            bytes += text.len() as u64;
        }
        let is_marked = !block["cache_control"].is_null();
        Prefix { digest: hasher.finish(), tokens: bytes / 4, is_marked }
    };
    let mut prefixes: Vec<Prefix> = blocks(request).map(prefix).collect();
    if let Some(last) = prefixes.last_mut() {
        last.is_marked |= !request["cache_control"].is_null();
    }
    prefixes
}
