//! Asking for a prompt cache, and for its lifetime.

use std::time::Duration;

use super::body::JsonWriter;
use super::call::Call;
use super::quirks::Reasoning;
use super::vendor::Protocol;
use crate::error::Result;

impl<'a> Call<'a> {
    /// Whether to mark the end of the system prompt, so that other conversations share its cache.
    pub(crate) fn marks_system_prompt(&self) -> bool {
        self.request.params.cache != Some(false) && self.has_cache_breakpoints()
    }

    /// The lifetime of Claude's marks, if it is not the usual five minutes. All marks get the same,
    /// since the API refuses one that is longer than one before it.
    pub(crate) fn claude_ttl(&self) -> Option<&'a str> {
        let stated = self.extra("cache_control").and_then(|mark| mark["ttl"].as_str());
        stated.or(self.wants_cache_beyond(5).then_some("1h"))
    }

    /// Whether the model is Claude, behind a router that caches for it only if it is asked to.
    pub(crate) fn is_routed_claude(&self) -> bool {
        // An alias begins with `~`.
        self.quirks.reasoning == Reasoning::OpenRouter
            && self.model.trim_start_matches('~').starts_with("anthropic/")
    }

    /// Fails if the user has asked for a lifetime that the request has no field for.
    pub(super) fn check_cache_ttl(&self) -> Result<()> {
        if self.request.params.cache_ttl.is_none() {
            return Ok(());
        }
        let is_met = match self.protocol {
            // Bedrock's codec knows which of its models have a choice.
            Protocol::Anthropic | Protocol::Bedrock => true,
            Protocol::OpenAiChat if self.is_routed_claude() => true,
            Protocol::OpenAiChat if self.has_cache_breakpoints() => !self.wants_cache_beyond(30),
            Protocol::OpenAiChat | Protocol::OpenAiResponses => {
                self.has_cache_breakpoints()
                    || (self.quirks.cache_breakpoints && self.family().cache_retention)
            }
            _ => false,
        };
        if is_met { Ok(()) } else { self.refuse_cache_ttl() }
    }

    /// Fails if the user has asked for a cache with a lifetime.
    pub(crate) fn refuse_cache_ttl(&self) -> Result<()> {
        let params = &self.request.params;
        if params.cache_ttl.is_none() || params.cache == Some(false) {
            return Ok(());
        }
        Err(self.unsupported("the parameter `cache_ttl`", "leave it unset"))
    }

    /// Whether the model's cache has breakpoints, and the vendor passes them on.
    fn has_cache_breakpoints(&self) -> bool {
        self.quirks.cache_breakpoints && self.family().cache_breakpoints
    }

    fn wants_cache_beyond(&self, minutes: u64) -> bool {
        self.request.params.cache_ttl.is_some_and(|ttl| ttl > Duration::from_secs(minutes * 60))
    }
}

impl JsonWriter<'_> {
    /// Claude's mark.
    pub(crate) fn cache_control(&mut self, call: &Call<'_>) {
        self.key("cache_control").begin_object().raw(r#""type":"ephemeral""#);
        self.optional("ttl", &call.claude_ttl()).end_object();
    }

    /// What OpenAI's models are told of their cache.
    pub(crate) fn cache_options(&mut self, call: &Call<'_>) {
        if call.request.params.cache == Some(false) {
            // With only explicit breakpoints allowed, and none given, nothing is cached.
            if call.has_cache_breakpoints() {
                self.key("prompt_cache_options").raw(r#"{"mode":"explicit"}"#);
            }
        } else if call.wants_cache_beyond(30) && call.has_cache_breakpoints() {
            // Chat Completions has no other lifetime than 30 minutes.
            if call.protocol == Protocol::OpenAiResponses {
                self.key("prompt_cache_options").raw(r#"{"ttl":"12h"}"#);
            }
        } else if call.wants_cache_beyond(5)
            && call.quirks.cache_breakpoints
            && call.family().cache_retention
        {
            self.key("prompt_cache_retention").string("24h");
        }
    }
}
