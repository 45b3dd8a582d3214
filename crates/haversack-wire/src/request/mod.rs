//! What is asked of a model.

mod budget;
mod deferred;
mod meter;
mod output;
mod params;
mod tool_spec;

use std::sync::Arc;

pub(crate) use deferred::Search;
pub use output::{OutputMode, OutputSpec};
pub use params::{Params, Thinking, ToolChoice};
pub(crate) use tool_spec::Slot;
pub use tool_spec::{ToolSpec, Visibility};

use crate::connection::Connection;
use crate::limits::Limits;
use crate::message::{History, Message, Part, Role, join};
use crate::money::{Payer, Price};
use crate::text::Str;

/// One request to a model, in a form that belongs to no provider.
///
/// Where a built-in provider would refuse the history, what is sent differs:
///
/// | in the history | in the request |
/// |---|---|
/// | a call id that the provider cannot take | another id, the same in every request |
/// | a made-up tool name that the provider would refuse | `invalid_` and what fits of the name |
/// | a call without a signature, for Gemini | Google's placeholder signature |
/// | arguments that are no JSON object, except for Responses | `{"invalid_arguments": "…"}` |
/// | an empty reply, or reasoning whose call was withheld or removed | left out |
/// | an OpenAI item whose reasoning was removed, or is not encrypted | sent without its id |
/// | a search of Anthropic's without its result, or the reverse | left out |
/// | text or arguments edited by a hook | sent as edited |
/// | calls and results, for Bedrock when no tool is offered | told in words |
/// | a system message after the start, for Anthropic, Gemini or Bedrock | a user turn in `<system>` tags |
/// | no user turn first or last, where one is needed | the user turn "Continue." |
/// | a tool's media that the model cannot take | a note; see [`Media`](crate::Media) |
/// | a model's own image, for Responses or Anthropic | a note that it was omitted; Chat Completions gets only the text |
///
/// Claude up to 4.5, when it neither thinks nor has native typed output, goes on writing from an
/// assistant message that ends the history.
///
/// Claude from 5.1 refuses its earlier thinking once the system prompt, the tools or an earlier message
/// have changed, as they do in a handoff or a trim. So each request that holds such thinking asks
/// Anthropic to drop what no longer fits (`block_binding`, a beta feature). With `Thinking::Off`, earlier
/// thinking is not sent to these models.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The model's name, without the provider's prefix.
    pub model: Arc<str>,
    /// Instructions that follow the history's leading system messages.
    pub instructions: Option<Str>,
    /// The conversation so far.
    pub history: History,
    /// The tools on offer. A hook sees the deferred ones too; a provider of your own sees only those
    /// that have been found.
    pub tools: Arc<[ToolSpec]>,
    /// The deferred tools that were found by searches which have left the history, oldest first.
    pub found_tools: Arc<[String]>,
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
    pub is_parsed: bool,
    /// The provider has refused to summarise the model's thoughts.
    pub(crate) forgoes_summary: bool,
    /// The server has refused its maker's form of deferred tools.
    pub(crate) forgoes_tool_search: bool,
    /// The container in which the provider ran code is gone.
    pub(crate) forgoes_container: bool,
    pub(crate) payer: Option<Arc<dyn Payer>>,
    /// The user's, which overrules any other.
    pub(crate) price: Option<Price>,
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
            found_tools: Arc::default(),
            output: None,
            params: Params::default(),
            connection: Connection::default(),
            limits: Limits::default(),
            stream: false,
            is_parsed: false,
            forgoes_summary: false,
            forgoes_tool_search: false,
            forgoes_container: false,
            payer: None,
            price: None,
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
