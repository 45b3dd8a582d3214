//! What a hook is shown at each point of a run.

use haversack_wire::{Content, History, Message, Reply, Request, ToolCall, ToolResult};
use serde_json::Value;

use crate::event::Event;
use crate::outcome::Outcome;
use crate::tool::ToolOutput;

/// A user's message is about to join the history.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UserMessage {
    /// The message. Change it to rewrite it.
    pub message: Message,
    pub(crate) rejection: Option<String>,
}

impl UserMessage {
    /// Replaces the message's text, and keeps its media.
    pub fn set_text(&mut self, text: impl Into<String>) {
        self.message = self.message.with_text(text.into());
    }

    /// Keeps the message out, and ends the run with [`Outcome::Rejected`].
    pub fn reject(&mut self, reason: impl Into<String>) {
        self.rejection = Some(reason.into());
    }
}

/// A request is about to be sent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BeforeModel {
    /// The request. A change holds for this request alone; `ctx.run()` makes lasting ones.
    pub request: Request,
    pub(crate) reply: Option<Message>,
}

impl BeforeModel {
    /// Takes `content` for the model's reply, and sends nothing.
    pub fn reply_with(&mut self, content: impl Into<Content>) {
        self.reply = Some(Message::assistant(content));
    }
}

/// A piece of a streamed reply is about to reach the caller.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamChunk {
    /// The piece, which may be a thought. A change to a text is made in the reply too. Once either is changed,
    /// transcripts leave out the reply's thoughts.
    pub event: Event,
}

/// The model has replied.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AfterModel {
    /// The reply, before it joins the history. A stream is shown it afterwards, unless there is a
    /// `stream_chunk` hook: then the reader has had its pieces already.
    pub reply: Reply,
}

impl AfterModel {
    /// Replaces the reply's text, keeps its tool calls, and [hides its other words](Message::into_redacted).
    pub fn set_text(&mut self, text: impl Into<String>) {
        self.reply.message = self.reply.message.with_text(text.into());
    }
}

/// A tool is about to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BeforeTool {
    /// The arguments. If they are changed, they are validated again.
    pub arguments: Value,
    pub(crate) call: ToolCall,
    pub(crate) output: Option<ToolOutput>,
}

impl BeforeTool {
    /// The call, with its arguments as they were before any hook.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    /// Keeps the tool from running, and tells the model `reason`. No later hook can undo this.
    pub fn deny(&mut self, reason: impl AsRef<str>) {
        self.output = Some(ToolOutput::denied(&self.call, reason.as_ref()));
    }

    /// Takes `content` for the result, and does not run the tool.
    pub fn respond_with(&mut self, content: impl Into<Content>) {
        self.output.get_or_insert_with(|| ToolOutput::new(&self.call, content));
    }
}

/// A call has its result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AfterTool {
    pub(crate) output: ToolOutput,
}

impl AfterTool {
    /// The call and what came of it.
    pub fn output(&self) -> &ToolOutput {
        &self.output
    }

    /// Changes what the model is told, and leaves a failure a failure.
    pub fn set_content(&mut self, content: impl Into<Content>) {
        let call = self.output.call();
        let failed = self.output.result().is_error();
        let result =
            if failed { ToolResult::failed(call, content) } else { ToolResult::new(call, content) };
        self.output = self.output.clone().with_result(result);
    }

    /// Makes the call a success with `content`, whatever happened.
    pub fn succeed_with(&mut self, content: impl Into<Content>) {
        self.output = ToolOutput::new(self.output.call(), content);
    }

    /// Makes the call a failure that the model is told about.
    pub fn fail_with(&mut self, message: impl Into<String>) {
        self.output = ToolOutput::failed(self.output.call(), message.into());
    }
}

/// Another agent is about to take over.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BeforeHandoff {
    /// The history that it will get. Change it to filter it.
    pub messages: History,
    pub(crate) to: String,
}

impl BeforeHandoff {
    /// The agent that takes over. `ctx.run().agent()` is still the one before.
    pub fn to(&self) -> &str {
        &self.to
    }
}

/// A step is over: a reply, and the results of its calls, are in the history.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AfterStep {
    pub(crate) outputs: Vec<ToolOutput>,
}

impl AfterStep {
    /// What came of the step's calls, with any errors that were hidden from the model. If an
    /// agent that is a tool goes on after a stop, the step is over again, with only its new output.
    pub fn outputs(&self) -> &[ToolOutput] {
        &self.outputs
    }
}

/// The run has ended with an outcome.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunEnd {
    pub(crate) outcome: Outcome,
}

impl RunEnd {
    /// Why it ended.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }
}

/// A call is due whose tool was [added](crate::Run::add_tool) in an earlier run, and is not among
/// the `spare_tools`. Unless a hook adds it again now, the call fails.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MissingTool {
    /// The tool's name.
    pub name: String,
}
