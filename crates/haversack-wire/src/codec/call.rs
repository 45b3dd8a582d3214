//! One request, on its way to one vendor.

use std::cell::Cell;

use serde_json::Value;

use super::quirks::{Param, Quirks, Reasoning};
use super::vendor::{Protocol, Vendor};
use crate::connection::Connection;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Message, Origin, ToolCall, ToolResult};
use crate::request::{Request, Thinking, ToolChoice};

/// A request with the vendor and protocol that it goes to.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) request: &'a Request,
    /// The model's name, without a protocol suffix.
    pub(crate) model: &'a str,
    /// The provider's name: the vendor's, or the one that the user gave.
    pub(crate) provider: &'a str,
    pub(crate) vendor: &'static Vendor,
    /// The vendor's, or those that the user has stated.
    pub(crate) quirks: &'a Quirks,
    pub(crate) protocol: Protocol,
    /// The provider's own settings, which the request's overrule.
    pub(crate) connection: &'a Connection,
}

impl<'a> Call<'a> {
    /// The user's own value for an outer field of the body.
    pub(crate) fn extra(&self, name: &str) -> Option<&'a Value> {
        let connections = [&self.request.connection, self.connection];
        connections.into_iter().find_map(|connection| connection.settings().extra_body.get(name))
    }

    /// The tools that the provider is to run itself, apart from its search.
    pub(crate) fn provider_tools(&self) -> impl Iterator<Item = &'a Value> + use<'a> {
        // Gemini's choice is among functions alone, so only leaving them out bans them.
        let is_banned = self.request.params.tool_choice == Some(ToolChoice::None)
            && (self.request.tools.is_empty() || self.protocol == Protocol::Gemini);
        let connections = [self.connection, &self.request.connection].into_iter();
        connections
            .filter(move |_| !is_banned)
            .flat_map(|connection| &connection.settings().provider_tools)
    }

    /// Whether the model is DeepSeek's and thinks, as all but one do unless told not to.
    pub(crate) fn is_thinking_deepseek(&self) -> bool {
        let level = self.request.params.thinking;
        self.quirks.reasoning == Reasoning::DeepSeek
            && level.map_or(self.model != "deepseek-chat", |level| level != Thinking::Off)
    }

    /// What to tag this reply's echoes with.
    pub(crate) fn origin(&self) -> Origin {
        thread_local! {
            /// Most requests go where the last one went, and their replies can share its origin.
            static LAST: Cell<Option<Origin>> = const { Cell::new(None) };
        }
        let wanted = (self.provider, self.protocol.name(), self.model);
        let last = LAST.take().filter(|it| (it.provider(), it.protocol(), it.model()) == wanted);
        let origin = last.unwrap_or_else(|| Origin::new(wanted.0, wanted.1, wanted.2));
        LAST.set(Some(origin.clone()));
        origin
    }

    /// Each message after the system prompt, with the calls that its results answer. Those stand in
    /// the message before it, in the same order.
    pub(crate) fn turns(
        &self,
    ) -> impl Iterator<
        Item = (
            &'a Message,
            impl Iterator<Item = (&'a ToolCall, &'a ToolResult)> + Clone + use<'a>,
        ),
    > + use<'a> {
        let mut previous: Option<&'a Message> = None;
        self.request.conversation().map(move |message| {
            let calls = previous.replace(message).unwrap_or(message).tool_calls();
            (message, calls.zip(message.results()))
        })
    }

    /// About the size of the body without its messages, so that its buffer seldom has to grow.
    pub(crate) fn estimated_size(&self) -> usize {
        self.request.tools.len() * 512 + 1024
    }

    /// Fails on a number that JSON cannot hold, which would go out as `null`.
    pub(crate) fn check_numbers(&self) -> Result<()> {
        let set = &self.request.params;
        let numbers = [
            ("temperature", set.temperature),
            ("top_p", set.top_p),
            ("frequency_penalty", set.frequency_penalty),
            ("presence_penalty", set.presence_penalty),
        ];
        match numbers.iter().find(|(_, number)| number.is_some_and(|number| !number.is_finite())) {
            Some((name, _)) => Err(Error::new(
                ErrorKind::InvalidInput,
                format!("`{name}` must be a finite number"),
            )),
            None => Ok(()),
        }
    }

    /// Fails if the user set one of `params`, or one that the model refuses or silently ignores.
    pub(crate) fn refuse(&self, params: &[Param]) -> Result<()> {
        if self.request.params.is_unset() { Ok(()) } else { self.refuse_set(params) }
    }

    #[inline(never)]
    fn refuse_set(&self, params: &[Param]) -> Result<()> {
        let set = &self.request.params;
        if set.temperature.is_some() && self.is_thinking_deepseek() {
            let what = "the parameter `temperature` while it thinks";
            return Err(self.unsupported(what, "leave it unset, or set `Thinking::Off`"));
        }
        for param in params {
            let (name, is_set) = match param {
                Param::TopK => ("top_k", set.top_k.is_some()),
                Param::Seed => ("seed", set.seed.is_some()),
                Param::Stop => ("stop", set.stop.is_some()),
                Param::FrequencyPenalty => ("frequency_penalty", set.frequency_penalty.is_some()),
                Param::PresencePenalty => ("presence_penalty", set.presence_penalty.is_some()),
                // Several calls at once are every vendor's default.
                Param::ParallelToolCalls => {
                    ("parallel_tool_calls", set.parallel_tool_calls == Some(false))
                }
                Param::WebSearch => ("web_search", set.web_search == Some(true)),
            };
            if is_set {
                return Err(self.unsupported(&format!("the parameter `{name}`"), "leave it unset"));
            }
        }
        self.check_cache_ttl()?;
        self.check_sampling()
    }

    /// The error for something that this vendor cannot take, with what to do instead.
    #[cold]
    pub(crate) fn unsupported(&self, what: &str, advice: &str) -> Error {
        let model = self.model;
        let protocol = self.protocol.name();
        let message = format!("`{model}` over {protocol} cannot take {what}; {advice}");
        Error::new(ErrorKind::Unsupported, message)
    }
}
