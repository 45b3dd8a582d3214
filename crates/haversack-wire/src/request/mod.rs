//! What is asked of a model.

mod budget;
mod meter;
mod output;
mod params;
mod tool_spec;

use std::sync::Arc;

pub(crate) use meter::Attempt;
pub use output::{OutputMode, OutputSpec};
pub use params::{Params, Thinking, ToolChoice};
pub(crate) use tool_spec::Slot;
pub use tool_spec::ToolSpec;

use crate::connection::Connection;
use crate::limits::Limits;
use crate::message::{History, Message, Part, Role, join};
use crate::text::Str;

/// One request to a model, in a form that belongs to no provider.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The model's name, without the provider's prefix.
    pub model: Arc<str>,
    /// Instructions that follow the history's leading system messages.
    pub instructions: Option<Str>,
    /// The conversation so far.
    pub history: History,
    /// The tools on offer.
    pub tools: Arc<[ToolSpec]>,
    /// The form that the answer must take.
    pub output: Option<OutputSpec>,
    /// The parameters that the user set.
    pub params: Params,
    /// Where and how to reach the provider, if not its defaults.
    pub connection: Connection,
    /// Bounds on the reply.
    pub limits: Limits,
    /// Whether the caller wants the reply as it is written.
    pub stream: bool,
    /// The answer is parsed, by `output` or otherwise, so the reply's text must hold nothing else.
    #[doc(hidden)]
    pub is_parsed: bool,
    /// The provider has refused to summarise the model's thoughts.
    pub(crate) forgoes_summary: bool,
    pub(crate) meter: Option<meter::Meter>,
}

impl Request {
    /// Adds a paragraph to the instructions.
    pub(crate) fn instruct(&mut self, text: &str) {
        self.instructions = Some(match self.instructions.take().filter(|own| !own.is_empty()) {
            Some(own) => format!("{own}\n\n{text}").into(),
            None => text.into(),
        });
    }

    /// A plain request with nothing set.
    pub fn new(model: impl Into<Arc<str>>, history: History) -> Self {
        Self {
            model: model.into(),
            instructions: None,
            history,
            tools: Arc::default(),
            output: None,
            params: Params::default(),
            connection: Connection::default(),
            limits: Limits::default(),
            stream: false,
            is_parsed: false,
            forgoes_summary: false,
            meter: None,
        }
    }

    /// The whole system prompt: the history's leading system messages, then the instructions.
    pub fn system_prompt(&self) -> Option<Str> {
        let leading = self.history.iter().take_while(|message| message.role() == Role::System);
        let mut texts = leading
            .flat_map(|message| message.parts().iter().filter_map(Part::as_text))
            .chain(&self.instructions)
            .filter(|text| !text.is_empty())
            .peekable();
        texts.peek().is_some().then(|| join(texts, "\n\n"))
    }

    /// The messages that follow the system prompt.
    pub fn conversation(&self) -> impl Iterator<Item = &Message> + Clone {
        self.history.iter().skip_while(|message| message.role() == Role::System)
    }
}
