//! What each family of Claude takes.

use crate::codec::{Call, Version, version};
use crate::error::Result;
use crate::request::Thinking;

const LEAST_BUDGET: u32 = 1024;

/// A model, as far as its name tells.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    name: &'a str,
    /// `None` for another maker's model behind this protocol.
    version: Option<Version>,
}

/// How a model is told to think.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// It is left to its default.
    Unset,
    /// Off, by the `type` that this model knows.
    Off(&'static str),
    Budget(u32),
    Effort(&'static str),
}

impl<'a> Model<'a> {
    pub(super) fn new(name: &'a str) -> Self {
        Self { name, version: version(name, "claude") }
    }

    pub(super) fn has_native_output(self) -> bool {
        self.is_from((4, 5)) || self.name.contains("opus-4-1")
    }

    pub(super) fn takes_sampling(self) -> bool {
        !self.is_from((4, 7))
    }

    /// Whether it goes on from an assistant message that ends the history.
    pub(super) fn takes_prefill(self) -> bool {
        !self.is_from((4, 6))
    }

    /// Whether it refuses its own thinking once anything before that has changed.
    pub(super) fn binds_thinking(self) -> bool {
        self.is_from((5, 1))
    }

    pub(super) fn can_be_forced(self, thinking: Option<Thinking>) -> bool {
        let has_budget =
            !self.is_adaptive() && thinking.is_some_and(|level| level != Thinking::Off);
        !(has_budget || self.is_from((5, 5)) || self.is_fable())
    }

    /// The API demands `max_tokens`. These are within what each family allows.
    pub(super) fn default_max_tokens(self, thinking: Option<Thinking>) -> u32 {
        let thinks = thinking.map_or(self.is_from((5, 0)), |level| level != Thinking::Off);
        match self.version {
            Some(version) if version < (3, 5) => 4_096,
            _ if thinking == Some(Thinking::Max) && self.is_from((4, 5)) => 64_000,
            _ if thinks => 32_000,
            _ if self.is_from((3, 7)) => 16_000,
            _ => 8_192,
        }
    }

    pub(super) fn mode(self, call: &Call<'_>, max_tokens: u32) -> Result<Mode> {
        let cannot_think = self.version.is_some() && !self.is_from((3, 7));
        let (effort, budget) = match call.request.params.thinking {
            None => return Ok(Mode::Unset),
            Some(Thinking::Off) if cannot_think => return Ok(Mode::Unset),
            Some(Thinking::Off) => return self.off(call),
            Some(_) if cannot_think => {
                return Err(call.unsupported("the parameter `thinking`", "leave it unset"));
            }
            Some(Thinking::Minimal) => ("low", LEAST_BUDGET),
            Some(Thinking::Low) => ("low", 2_048),
            Some(Thinking::Medium) => ("medium", 8_192),
            Some(Thinking::High) => ("high", 16_384),
            Some(Thinking::Max) => ("max", 48_000),
        };
        if self.is_adaptive() {
            return Ok(Mode::Effort(effort));
        }
        if max_tokens <= LEAST_BUDGET {
            let what = "`thinking` with a `max_tokens` of 1,024 or less";
            return Err(call.unsupported(what, "raise `max_tokens`"));
        }
        // The budget is part of `max_tokens`, so a quarter is kept for the answer.
        Ok(Mode::Budget(budget.min(max_tokens / 4 * 3).max(LEAST_BUDGET)))
    }

    fn off(self, call: &Call<'_>) -> Result<Mode> {
        let is_new = self.is_from((5, 5));
        if self.is_fable() || (is_new && self.name.contains("opus")) {
            return Err(call.unsupported("`Thinking::Off`", "use `Thinking::Minimal`"));
        }
        Ok(Mode::Off(if is_new && self.name.contains("sonnet") {
            "between_tools"
        } else {
            "disabled"
        }))
    }

    fn is_adaptive(self) -> bool {
        self.is_from((4, 6))
    }

    /// Fable and Mythos always think.
    fn is_fable(self) -> bool {
        self.name.contains("fable") || self.name.contains("mythos")
    }

    fn is_from(self, first: Version) -> bool {
        self.version >= Some(first)
    }
}
