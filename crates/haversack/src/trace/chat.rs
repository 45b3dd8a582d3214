//! The span `chat`.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use haversack_wire::{ChunkSink, Provider, Reply, Request, Result, conventional_name};
use serde_json::json;
use tracing::Span;

use super::{Open, Site, content};

/// The span of one request to one model, with its retries.
pub(crate) struct ChatSpan(Option<Box<(Open, Arc<OnceLock<Duration>>)>>);

impl ChatSpan {
    pub(crate) fn start(site: &Site, provider: &dyn Provider, request: &Request) -> Self {
        let open = open!(
            site,
            "chat",
            &request.model,
            "client",
            [
                "gen_ai.provider.name",
                "gen_ai.request.model",
                "gen_ai.request.stream",
                "gen_ai.request.max_tokens",
                "gen_ai.request.temperature",
                "gen_ai.request.top_p",
                "gen_ai.request.top_k",
                "gen_ai.request.seed",
                "gen_ai.request.frequency_penalty",
                "gen_ai.request.presence_penalty",
                "gen_ai.request.stop_sequences",
                "gen_ai.output.type",
                "server.address",
                "server.port",
                "gen_ai.response.id",
                "gen_ai.response.model",
                "gen_ai.response.finish_reasons",
                "gen_ai.response.time_to_first_chunk",
                "gen_ai.usage.input_tokens",
                "gen_ai.usage.output_tokens",
                "gen_ai.usage.cost",
                "gen_ai.usage.reasoning.output_tokens",
                "gen_ai.usage.cache_read.input_tokens",
                "gen_ai.usage.cache_write.input_tokens",
                "gen_ai.system_instructions",
                "gen_ai.tool.definitions",
                "gen_ai.input.messages",
                "gen_ai.output.messages",
            ]
        );
        Self(open.map(|open| {
            record_request(&open, provider, request);
            Box::new((open, Arc::default()))
        }))
    }

    pub(crate) fn span(&self) -> Span {
        self.0.as_deref().map_or_else(Span::none, |(open, _)| open.span.clone())
    }

    /// `sink`, with the arrival of its first chunk timed.
    pub(crate) fn timed(&self, sink: ChunkSink) -> ChunkSink {
        let Some((_, first_chunk)) = self.0.as_deref() else { return sink };
        let start = Instant::now();
        let first_chunk = first_chunk.clone();
        Arc::new(move |chunk| {
            first_chunk.get_or_init(|| start.elapsed());
            sink(chunk);
        })
    }

    pub(crate) fn end(self, result: &Result<Reply>) {
        let Some((mut open, first_chunk)) = self.0.map(|boxed| *boxed) else { return };
        let seconds = first_chunk.get().map(Duration::as_secs_f64);
        open.set("gen_ai.response.time_to_first_chunk", seconds);
        match result {
            Ok(reply) => {
                record_reply(&open, reply);
                open.succeed();
            }
            Err(error) => open.fail(error.kind(), error),
        }
    }
}

fn record_request(open: &Open, provider: &dyn Provider, request: &Request) {
    let params = &request.params;
    open.set("gen_ai.provider.name", conventional_name(provider.name()));
    open.set("gen_ai.request.model", &*request.model);
    open.set("gen_ai.request.stream", request.stream);
    open.set("gen_ai.request.max_tokens", params.max_tokens.map(i64::from));
    open.set("gen_ai.request.temperature", params.temperature);
    open.set("gen_ai.request.top_p", params.top_p);
    open.set("gen_ai.request.top_k", params.top_k.map(f64::from));
    open.set("gen_ai.request.seed", params.seed);
    open.set("gen_ai.request.frequency_penalty", params.frequency_penalty);
    open.set("gen_ai.request.presence_penalty", params.presence_penalty);
    let stop = params.stop.as_ref().map(|stop| json!(stop).to_string());
    open.set("gen_ai.request.stop_sequences", stop);
    open.set("gen_ai.output.type", request.output.as_ref().map(|_| "json"));
    if let Some((address, port)) = provider.server(request) {
        open.set("server.address", address);
        open.set("server.port", i64::from(port));
    }
    open.set_content("gen_ai.system_instructions", || content::instructions(request));
    open.set_content("gen_ai.tool.definitions", || content::tools(&request.tools));
    open.set_content("gen_ai.input.messages", || content::input(request));
}

fn record_reply(open: &Open, reply: &Reply) {
    let usage = reply.usage;
    open.set("gen_ai.response.id", reply.id.as_deref());
    open.set("gen_ai.response.model", reply.model.as_deref());
    // `tracing` has no arrays.
    let reasons = json!([content::finish_reason(&reply.finish_reason)]);
    open.set("gen_ai.response.finish_reasons", reasons.to_string());
    open.set_count("gen_ai.usage.input_tokens", usage.input_tokens);
    open.set_count("gen_ai.usage.output_tokens", usage.output_tokens);
    open.set_cost(&reply.cost);
    for (field, count) in [
        ("gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens),
        ("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens),
        ("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens),
    ] {
        if count > 0 {
            open.set_count(field, count);
        }
    }
    open.set_content("gen_ai.output.messages", || content::output(reply));
}
