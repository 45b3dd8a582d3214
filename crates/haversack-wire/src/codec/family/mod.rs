//! What each family of models takes. Each maker has one table, which every route to it reads, so a
//! new model is a row.

mod anthropic;
mod google;
mod openai;
mod xai;

use std::cell::Cell;
use std::ops::RangeInclusive;

use super::call::Call;
use super::quirks::Reasoning;
use super::vendor::Protocol;
use super::version::{Version, version};
use crate::error::Result;
use crate::request::Thinking;

const MIB: usize = 1024 * 1024;

/// The models that take the same requests.
#[derive(Clone, Copy)]
pub(crate) struct Family {
    pub(crate) maker: Maker,
    /// The name is newer than its row. It is asked in that row's forms, but nothing is refused.
    pub(crate) is_newer: bool,
    /// How its thinking is stopped, if it can be.
    off: Option<Think>,
    /// What `Minimal` to `Max` become, if it can think.
    levels: Option<[Think; 5]>,
    /// It obeys `temperature`, `top_p` and `top_k`.
    sampling: bool,
    penalties: bool,
    /// It can be made to call a tool.
    forced_tool: bool,
    /// It can be held to a JSON schema.
    pub(crate) json_schema: bool,
    /// It goes on from an assistant message that ends the history.
    pub(crate) prefill: bool,
    /// `None` if it reads only text.
    pub(crate) images: Option<Images>,
    /// Its prompt cache matches only at breakpoints, and writing to it costs more.
    pub(crate) cache_breakpoints: bool,
    /// Its prompt cache can be told to last a day.
    pub(crate) cache_retention: bool,
    /// It takes tools that it is shown only where a search has found them.
    tool_search: bool,
    /// Over Chat Completions it cannot think beside tools.
    needs_responses: bool,
    /// It hands out its reasoning in encrypted form.
    pub(crate) encrypts_reasoning: bool,
    /// It refuses its own thinking once anything before that has changed.
    pub(crate) binds_thinking: bool,
    /// Functions can go with search, with JSON output, and with media in their results.
    pub(crate) mixes_tools: bool,
    /// Unless `max_tokens` stops it, one reply may take far more than ten minutes.
    pub(crate) writes_at_length: bool,
    /// For a protocol that demands `max_tokens`.
    pub(crate) max_tokens: MaxTokens,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Maker {
    OpenAi,
    Anthropic,
    Google,
    Xai,
    Unknown,
}

/// How a model is told to think.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Think {
    /// Not at all, by the protocol's usual switch.
    Off,
    /// Only between tool calls.
    BetweenTools,
    Budget(u32),
    Effort(&'static str),
    /// In the words of the server, since the model has none of its own.
    AsServed,
}

/// The images that a model takes.
#[derive(Clone, Copy)]
pub(crate) struct Images {
    pub(crate) types: &'static [&'static str],
    pub(crate) base64_bytes: usize,
    pub(crate) side: usize,
}

/// What is asked for unless the user says, by how hard the model is told to think.
#[derive(Clone, Copy)]
pub(crate) struct MaxTokens {
    pub(crate) unset: u32,
    pub(crate) off: u32,
    pub(crate) thinking: u32,
    pub(crate) max: u32,
}

const USUAL_IMAGES: Images = Images {
    types: &["image/png", "image/jpeg", "image/gif", "image/webp"],
    base64_bytes: 20 * MIB,
    side: usize::MAX,
};

/// A model of no table, and what a row says unless it says otherwise.
const UNKNOWN: Family = Family {
    maker: Maker::Unknown,
    is_newer: false,
    off: Some(Think::Off),
    levels: Some([Think::AsServed; 5]),
    sampling: true,
    penalties: true,
    forced_tool: true,
    json_schema: true,
    prefill: true,
    images: Some(USUAL_IMAGES),
    cache_breakpoints: false,
    cache_retention: false,
    tool_search: false,
    needs_responses: false,
    encrypts_reasoning: false,
    binds_thinking: false,
    mixes_tools: false,
    writes_at_length: false,
    max_tokens: MaxTokens { unset: 8_192, off: 8_192, thinking: 32_000, max: 32_000 },
};

/// A word of the name, the versions that are known to be alike, and what they take.
type Row = (&'static str, RangeInclusive<Version>, Family);

/// For a row whose word says all.
const ANY: RangeInclusive<Version> = (0, 0)..=LAST;
const LAST: Version = (u32::MAX, u32::MAX);

struct Table {
    /// How the maker's names begin.
    stems: &'static [&'static str],
    /// A name has the first row whose word it holds and whose first version it has reached.
    rows: &'static [Row],
}

impl Table {
    /// The family of a name that begins as the maker's do, after any prefix such as `anthropic/`
    /// or `us.anthropic.`. Other makers' models may have a stem in the middle of their names.
    fn find(&self, model: &str) -> Option<Family> {
        self.find_after(model, |prefix| prefix.is_empty() || prefix.ends_with(['/', '.']))
    }

    /// As [`Table::find`], on the maker's own protocol, where a name may be `ft:gpt-6-luna:acme`.
    fn find_anywhere(&self, model: &str) -> Option<Family> {
        self.find_after(model, |_| true)
    }

    fn find_after(&self, model: &str, is_prefix: fn(&str) -> bool) -> Option<Family> {
        let (name, stem) = self.stems.iter().find_map(|stem| {
            let (start, _) = model.match_indices(stem).find(|(at, _)| is_prefix(&model[..*at]))?;
            Some((&model[start..], stem))
        })?;
        let version = version(name, stem)?;
        let fits = |(word, versions, _): &&Row| version >= *versions.start() && name.contains(word);
        let (_, versions, family) = self.rows.iter().find(fits)?;
        Some(Family { is_newer: version > *versions.end(), ..*family })
    }
}

const fn efforts(words: [&'static str; 5]) -> Option<[Think; 5]> {
    let [minimal, low, medium, high, max] = words;
    use Think::Effort;
    Some([Effort(minimal), Effort(low), Effort(medium), Effort(high), Effort(max)])
}

const fn budgets(tokens: [u32; 5]) -> Option<[Think; 5]> {
    let [minimal, low, medium, high, max] = tokens;
    use Think::Budget;
    Some([Budget(minimal), Budget(low), Budget(medium), Budget(high), Budget(max)])
}

pub(super) fn needs_responses(model: &str) -> bool {
    openai::GPT.find(model).is_some_and(|family| family.needs_responses)
}

impl Family {
    /// Whether a forced tool is known to work, at this level of thinking.
    pub(crate) fn can_be_forced(&self, thinking: Option<Thinking>) -> bool {
        let thinks = thinking.is_some_and(|level| level != Thinking::Off);
        let has_budget = matches!(self.levels, Some([Think::Budget(_), ..]));
        self.forced_tool && !(self.maker == Maker::Anthropic && has_budget && thinks)
    }
}

struct Found {
    model: String,
    /// The protocol, and whether the server is OpenAI's own.
    way: (Protocol, bool),
    family: Family,
}

impl Call<'_> {
    pub(crate) fn family(&self) -> Family {
        // One request asks a dozen times, and most go to the model that the last one went to.
        thread_local!(static LAST: Cell<Option<Box<Found>>> = const { Cell::new(None) });
        let way = (self.protocol, self.quirks.reasoning == Reasoning::OpenAi);
        let look_up = || Box::new(Found { model: self.model.into(), way, family: self.look_up() });
        let remembered = LAST.try_with(|last| {
            let found = last.take().filter(|it| it.way == way && it.model == self.model);
            let found = found.unwrap_or_else(look_up);
            let family = found.family;
            last.set(Some(found));
            family
        });
        remembered.unwrap_or_else(|_| self.look_up())
    }

    #[cold]
    fn look_up(&self) -> Family {
        let model = self.model;
        match self.protocol {
            Protocol::Anthropic => {
                anthropic::CLAUDE.find_anywhere(model).unwrap_or(anthropic::STRANGER)
            }
            Protocol::Gemini => google::GEMINI.find_anywhere(model).unwrap_or(google::STRANGER),
            _ => {
                let is_openais = self.quirks.reasoning == Reasoning::OpenAi;
                let gpt = if is_openais { Table::find_anywhere } else { Table::find };
                let others = [openai::O_SERIES, anthropic::CLAUDE, google::GEMINI, xai::GROK];
                let found = gpt(&openai::GPT, model)
                    .or_else(|| others.iter().find_map(|table| table.find(model)));
                found.unwrap_or(UNKNOWN)
            }
        }
    }

    /// Whether the server takes deferred tools in the form of `maker`, who made the model.
    pub(crate) fn has_tool_search(&self, maker: Maker) -> bool {
        let family = self.family();
        self.quirks.tool_search && family.tool_search && family.maker == maker
    }

    /// How the model is to be told the request's thinking level, if it needs telling.
    pub(crate) fn think(&self) -> Result<Option<Think>> {
        let Some(level) = self.request.params.thinking else { return Ok(None) };
        let family = self.family();
        let Some([minimal, low, medium, high, max]) = family.levels else {
            return match level {
                Thinking::Off => Ok(None),
                _ => Err(self.unsupported("the parameter `thinking`", "leave it unset")),
            };
        };
        Ok(Some(match level {
            Thinking::Off if family.is_newer => family.off.unwrap_or(Think::Off),
            Thinking::Off => family
                .off
                .ok_or_else(|| self.unsupported("`Thinking::Off`", "use `Thinking::Minimal`"))?,
            Thinking::Minimal => minimal,
            Thinking::Low => low,
            Thinking::Medium => medium,
            Thinking::High => high,
            Thinking::Max => max,
        }))
    }

    /// Fails on a way of sampling that the model is known to refuse or to ignore.
    pub(crate) fn check_sampling(&self) -> Result<()> {
        let set = &self.request.params;
        let family = self.family();
        let is_fixed = !family.sampling;
        let is_thinking_claude = family.maker == Maker::Anthropic
            && set.thinking.is_some_and(|level| level != Thinking::Off);
        let is_bound = is_fixed || is_thinking_claude;
        let refused = [
            ("temperature", is_bound && set.temperature.is_some_and(|t| t != 1.0)),
            ("top_p", is_bound && set.top_p.is_some_and(|p| is_fixed || p < 0.95)),
            ("top_k", is_bound && set.top_k.is_some()),
            ("frequency_penalty", !family.penalties && set.frequency_penalty.is_some()),
            ("presence_penalty", !family.penalties && set.presence_penalty.is_some()),
        ];
        let Some((name, _)) = refused.iter().find(|(_, refused)| *refused && !family.is_newer)
        else {
            return Ok(());
        };
        let when = if is_fixed || name.ends_with("penalty") { "" } else { " while it thinks" };
        Err(self.unsupported(&format!("the parameter `{name}`{when}"), "leave it unset"))
    }

    /// Fails if the model is known to refuse a forced tool.
    pub(crate) fn check_can_be_forced(&self) -> Result<()> {
        let family = self.family();
        if family.is_newer || family.can_be_forced(self.request.params.thinking) {
            return Ok(());
        }
        let when = if family.forced_tool { " while it thinks" } else { "" };
        let what = format!("a forced `tool_choice`{when}");
        Err(self.unsupported(&what, "ask for the tool in the prompt"))
    }
}
