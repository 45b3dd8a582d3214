//! Adding up what a reply cost.

use serde_json::value::RawValue;

use crate::codec::{Count, List, Text, detail, objects};
use crate::money::Tier;
use crate::reply::{ReplyBuilder, Usage};

/// The counts so far. They are cumulative, and a later event may leave some out.
#[derive(Default)]
pub(super) struct Tally {
    /// Its input is only what was neither read from the cache nor written to it.
    message: Usage,
    /// The server's summaries of the context, which the message's own counts leave out.
    compactions: Usage,
}

impl Tally {
    /// Takes in an event's `usage`, and gives `reply` the whole.
    pub(super) fn read(&mut self, json: Option<&RawValue>, reply: &mut ReplyBuilder) {
        let counts: Counts<'_> = detail(json);
        reply.tier = Tier::named(&counts.speed).or(reply.tier);
        counts.store(&mut self.message);
        if counts.iterations.is_some() {
            self.compactions = Usage::default();
        }
        let iterations: List<Counts<'_>> = detail(counts.iterations);
        for compaction in iterations.iter().filter(|entry| *entry.kind == *"compaction") {
            let mut usage = Usage::default();
            compaction.store(&mut usage);
            self.compactions += usage;
        }
        let mut total = self.message + self.compactions;
        let cached = total.cache_read_tokens.saturating_add(total.cache_write_tokens);
        total.input_tokens = total.input_tokens.saturating_add(cached);
        *reply.usage_mut() = total;
    }
}

objects! {
    struct Counts<'a> {
        kind as "type": Text<'a>,
        input_tokens: Count,
        cache_creation_input_tokens: Count,
        cache_read_input_tokens: Count,
        output_tokens: Count,
        output_tokens_details: Option<OutputDetails>,
        cache_creation: Option<Lifetimes>,
        server_tool_use: Option<ToolUses>,
        speed: Text<'a>,
        iterations: Option<&'a RawValue>,
    }

    #[derive(Clone, Copy)]
    struct Lifetimes {
        ephemeral_1h_input_tokens: Count,
    }

    #[derive(Clone, Copy)]
    struct ToolUses {
        web_search_requests: Count,
    }

    #[derive(Clone, Copy)]
    struct OutputDetails {
        thinking_tokens: Count,
    }
}

impl Counts<'_> {
    fn store(&self, usage: &mut Usage) {
        self.input_tokens.store(&mut usage.input_tokens);
        self.cache_read_input_tokens.store(&mut usage.cache_read_tokens);
        self.cache_creation_input_tokens.store(&mut usage.cache_write_tokens);
        self.output_tokens.store(&mut usage.output_tokens);
        let details = self.output_tokens_details.unwrap_or_default();
        details.thinking_tokens.store(&mut usage.reasoning_tokens);
        let lifetimes = self.cache_creation.unwrap_or_default();
        lifetimes.ephemeral_1h_input_tokens.store(&mut usage.cache_write_1h_tokens);
        self.server_tool_use.unwrap_or_default().web_search_requests.store(&mut usage.web_searches);
    }
}
