//! What each generation of Gemini takes.

use crate::codec::{Call, Version, version};
use crate::error::Result;
use crate::request::Thinking;

/// A model, as far as its name tells.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    name: &'a str,
    /// `None` for Gemma and tuned models.
    version: Option<Version>,
}

/// How a model is told to think.
pub(super) enum Mode {
    Budget(u32),
    Level(&'static str),
}

impl<'a> Model<'a> {
    pub(super) fn new(name: &'a str) -> Self {
        Self { name, version: version(name, "gemini") }
    }

    pub(super) fn has_json_output(self, beside_tools: bool) -> bool {
        self.mixes_tools() || (self.version.is_some() && !beside_tools)
    }

    /// Whether functions can go with search, with JSON output, and with media in their results.
    pub(super) fn mixes_tools(self) -> bool {
        self.version >= Some((3, 0))
    }

    pub(super) fn mode(self, call: &Call<'_>) -> Result<Option<Mode>> {
        let Some(level) = call.request.params.thinking else { return Ok(None) };
        let is_pro = self.name.contains("-pro");
        let version = self.version.unwrap_or((3, 0));
        Ok(Some(match level {
            Thinking::Off if version < (2, 5) => return Ok(None),
            _ if version < (2, 5) => {
                return Err(call.unsupported("the parameter `thinking`", "leave it unset"));
            }
            Thinking::Off if is_pro || version >= (3, 0) => {
                return Err(call.unsupported("`Thinking::Off`", "use `Thinking::Minimal`"));
            }
            _ if version < (3, 0) => Mode::Budget(match level {
                Thinking::Off => 0,
                Thinking::Minimal if self.name.contains("-lite") => 512,
                Thinking::Minimal => 128,
                Thinking::Low => 2_048,
                Thinking::Medium => 8_192,
                Thinking::High => 16_384,
                Thinking::Max if is_pro => 32_768,
                Thinking::Max => 24_576,
            }),
            Thinking::Minimal if !is_pro && version < (3, 7) => Mode::Level("MINIMAL"),
            Thinking::Off | Thinking::Minimal | Thinking::Low => Mode::Level("LOW"),
            Thinking::Medium if !(is_pro && version == (3, 0)) => Mode::Level("MEDIUM"),
            Thinking::Medium | Thinking::High | Thinking::Max => Mode::Level("HIGH"),
        }))
    }
}
