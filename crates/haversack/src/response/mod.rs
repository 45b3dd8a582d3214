//! What a call gives back.

mod alone;
mod carrier;
mod execute;
mod open_question;
mod partial;
mod pretty;
mod stream;
mod work;

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use alone::{Executed, Execution};
pub use carrier::Carrier;
use haversack_wire::{
    Citation, Cost, Error, ErrorKind, FinishReason, History, Message, RawReply, Reply, Result,
    Source, Str, ToolCall, Usage,
};
pub use open_question::OpenQuestion;
pub use partial::Partial;
pub use stream::{ContextStreamResponse, StreamResponse};

use crate::context::{AnyContext, Context};
use crate::driver::Step;
use crate::event::Event;
use crate::format::{Format, Text};
use crate::machine::{OpenCalls, RunState};
use crate::outcome::Outcome;
use crate::saved::SavedRun;

/// The [`Response`] of a call that was made with a `Context<D>`.
pub type ContextResponse<D, F = Text> = Response<F, Context<D>>;

/// Where a conversation stands after a call or an agent's run. Cheap to clone.
///
/// It either has [`tool_calls`](Response::tool_calls) to run, or an [`outcome`](Response::outcome).
/// `F` is the answer's format, and `C` is `()` or the call's [`Context`].
///
/// ```
/// use haversack::{serde_json::json, testing::ScriptedModel, tool, tools};
///
/// /// Give today's date.
/// #[tool]
/// fn today() -> &'static str { "2026-01-31" }
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let model = ScriptedModel::new().call("today", json!({})).text("January.").model();
/// let mut response = model.call("What month is it?").tools(tools![today]).await?;
/// while !response.tool_calls().is_empty() {
///     let outputs = response.execute_tools().await;
///     response = response.resume(outputs).await?;
/// }
/// assert_eq!(response.text(), "January.");
/// # Ok(()) }
/// ```
pub struct Response<F = Text, C = ()> {
    pub(crate) step: Arc<Step>,
    pub(crate) ctx: AnyContext,
    pub(crate) format: Format<F>,
    carrier: PhantomData<fn() -> C>,
}

impl<F, C> Response<F, C> {
    pub(crate) fn new(step: Arc<Step>, ctx: AnyContext, format: Format<F>) -> Self {
        Self { step, ctx, format, carrier: PhantomData }
    }

    /// The calls to run before the conversation can go on. Empty once the run has an outcome.
    pub fn tool_calls(&self) -> &[ToolCall] {
        self.step.tool_calls()
    }

    /// The reply's text. Once the run has an outcome it is the answer, and is empty if there is none:
    /// text that came before a tool call does not count.
    pub fn text(&self) -> &str {
        &self.step.text
    }

    /// The reply's readable reasoning.
    pub fn thoughts(&self) -> Str {
        let mut thoughts: Vec<Str> = self.pieces().map(Message::thoughts).collect();
        thoughts.retain(|thought| !thought.is_empty());
        thoughts.iter().map(Str::as_str).collect::<Vec<_>>().join("\n\n").into()
    }

    /// The pages that a provider-side search drew on.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let mut seen = HashSet::new();
        self.pieces().flat_map(Message::sources).filter(move |&source| seen.insert(&source.url))
    }

    /// What the answer rests on, with spans in [`text`](Self::text).
    pub fn citations(&self) -> Vec<Citation> {
        let mut citations = Vec::new();
        let mut before = 0;
        // Text before a tool call is that of the last piece alone.
        let unshown =
            if self.tool_calls().is_empty() { 0 } else { self.state().earlier_pieces().len() };
        for piece in self.pieces().skip(unshown) {
            citations.extend(piece.citations().map(|citation| citation.shifted(before)));
            before += piece.text().len();
        }
        // The text is not the reply's if a tool gave the answer, or there is none.
        let is_answer = !matches!(self.outcome(), Some(Outcome::Answered { .. }));
        citations.retain(|citation| is_answer && self.text().get(citation.span.clone()).is_some());
        citations
    }

    /// The headers and the body of the newest reply, if
    /// [`Params::keep_raw`](crate::Params::keep_raw) was set and this process got it.
    pub fn raw(&self) -> Option<&RawReply> {
        self.reply()?.raw.as_ref()
    }

    /// The newest reply, whole. `None` if the run ended without asking the model.
    pub fn reply(&self) -> Option<&Reply> {
        self.step.reply()
    }

    /// Why the model stopped writing. `None` if the run ended without asking it.
    pub fn finish_reason(&self) -> Option<&FinishReason> {
        self.reply().map(|reply| &reply.finish_reason)
    }

    /// Why the run ended. `None` while there are tools to run, and for a session whose turn is not over.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.step.outcome.as_ref()
    }

    /// The calls that wait for approval, at any depth.
    pub fn pending_approvals(&self) -> &[ToolCall] {
        match self.outcome() {
            Some(Outcome::AwaitingApproval { calls }) => calls,
            _ => &[],
        }
    }

    /// The calls that wait for their results from outside, at any depth.
    pub fn pending_results(&self) -> &[ToolCall] {
        &self.step.pending_results
    }

    /// When the first of the calls that wait stops waiting, if any has a deadline. Go on with
    /// [`Input::none`](crate::Input::none) then.
    pub fn deadline(&self) -> Option<SystemTime> {
        let waiting = self.state().open().map(OpenCalls::waiting)?;
        let first = waiting.iter().filter_map(|call| call.wait.deadline).min()?;
        UNIX_EPOCH.checked_add(Duration::from_millis(first))
    }

    /// The conversation, this reply included. Without a session it is whole, whatever has been
    /// [compacted](crate::Compaction). In a stored session it is what the model is sent, and
    /// [`Sessions::history`](crate::Sessions::history) has the whole.
    pub fn messages(&self) -> &History {
        self.step.messages()
    }

    /// All that has happened as events, so that a page can draw it with the code that draws a stream:
    /// messages, replies and how they ended, calls and the results so far, nested runs, handoffs, how
    /// each turn ended, and what waits now. Text comes in one piece. System messages, nudges, all media
    /// but the user's, and what providers need echoed are left out.
    ///
    /// Without a stored session it begins anew at a trim, with the messages that are left. In a long
    /// session it begins with those of the last checkpoint, and
    /// [`Sessions::transcript`](crate::Sessions::transcript) has all.
    pub fn transcript(&self) -> Vec<Event> {
        let mut events = RunState::transcript(&self.step.conversation.facts());
        let ending = self.outcome().map(|outcome| Event::Outcome { outcome: outcome.clone() });
        events.extend(ending.filter(|ending| events.last() != Some(ending)));
        events
    }

    /// The whole run as one value, to be gone on with in another process.
    pub fn save(&self) -> SavedRun {
        SavedRun::new(self.step.conversation.facts())
    }

    fn state(&self) -> &RunState {
        self.step.conversation.state()
    }

    /// The newest reply's tokens. For a run of several, see [`total_usage`](Self::total_usage).
    pub fn usage(&self) -> Usage {
        self.reply().map(|reply| reply.usage).unwrap_or_default()
    }

    /// The whole conversation's tokens, nested calls included.
    pub fn total_usage(&self) -> Usage {
        self.state().total_usage()
    }

    /// What the newest reply cost, with its failed attempts.
    pub fn cost(&self) -> Cost {
        self.reply().map(|reply| reply.cost.clone()).unwrap_or_default()
    }

    /// What the run has cost since the user's newest message: its replies, and the nested runs,
    /// summaries and embeddings that they led to.
    ///
    /// ```
    /// use haversack::testing::{ScriptedModel, ScriptedReply};
    /// use haversack::{Price, Usd};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let script = ScriptedModel::new().reply(ScriptedReply::new().text("Hi.").usage(10_000, 2_000));
    /// let model = script.model().price(Price::per_million(Usd::dollars(1), Usd::dollars(5)));
    /// assert_eq!(model.call("Hello?").await?.run_cost().total(), Some(Usd::cents(2)));
    /// # Ok(()) }
    /// ```
    pub fn run_cost(&self) -> Cost {
        self.state().turn_cost()
    }

    /// What the whole conversation has cost: each of its runs, with all that was nested in them.
    pub fn total_cost(&self) -> Cost {
        self.state().total_cost()
    }

    /// The number of replies in the conversation.
    pub fn steps(&self) -> u32 {
        self.state().steps()
    }

    /// The agent that was active last; `None` in a plain call.
    pub fn agent(&self) -> Option<&str> {
        self.state().steering().agent.as_deref()
    }

    /// The answer as an `F`.
    ///
    /// # Errors
    /// [`ErrorKind::Refusal`] or [`ErrorKind::MaxTokens`] if the model declined or was cut off;
    /// [`ErrorKind::CostLimit`] if a budget ended the run;
    /// [`ErrorKind::NoAnswer`] if there are tools to run, the run ended without an answer, or the
    /// provider broke the reply off;
    /// [`ErrorKind::InvalidOutput`] if the answer does not fit.
    pub fn parse(&self) -> Result<F> {
        let (kind, message) = match (self.outcome(), self.finish_reason()) {
            (None, _) if self.tool_calls().is_empty() => {
                (ErrorKind::NoAnswer, "the turn is not over; go on with `Input::none()`".into())
            }
            (None, _) => (
                ErrorKind::NoAnswer,
                "the model called tools; run them and resume to get its answer".into(),
            ),
            (Some(Outcome::Finished), Some(FinishReason::Refusal)) => (
                ErrorKind::Refusal,
                format!("the model declined to answer. {}", self.pretty()).trim_end().into(),
            ),
            (Some(Outcome::Finished), Some(FinishReason::MaxTokens)) => (
                ErrorKind::MaxTokens,
                "the answer was cut off at the token limit; raise `max_tokens`".into(),
            ),
            (Some(Outcome::Finished), Some(FinishReason::Other(why))) if !why.is_empty() => (
                ErrorKind::NoAnswer,
                format!("the provider broke the reply off (`{why}`); ask again, or read `text()`"),
            ),
            (Some(Outcome::Finished | Outcome::Answered { .. }), _) => match self.read_answer() {
                Ok(answer) => return Ok(answer),
                Err(why) => {
                    (ErrorKind::InvalidOutput, format!("the answer does not fit its format: {why}"))
                }
            },
            (Some(outcome), _) => {
                (outcome.error_kind(), format!("the run ended without an answer: {outcome}"))
            }
        };
        Err(Error::new(kind, message).with_history(self.messages().clone()))
    }

    fn read_answer(&self) -> Result<F, String> {
        if let (Some(Outcome::Finished), Some(why)) = (self.outcome(), self.state().objection()) {
            return Err(why.to_owned());
        }
        let parse = |text: &str| self.format.parse(text, &self.step.conversation.limits(&self.ctx));
        parse(self.text()).or_else(|why| match (self.outcome(), self.format.schema()) {
            // A tool that returns a string gives it without quotes.
            (Some(Outcome::Answered { .. }), Some(_)) => {
                parse(&serde_json::Value::from(self.text()).to_string()).map_err(|_| why)
            }
            _ => Err(why),
        })
    }

    /// The newest reply, after its earlier pieces if the provider paused it.
    fn pieces(&self) -> impl Iterator<Item = &Message> {
        let earlier = self.state().earlier_pieces();
        self.reply().into_iter().flat_map(|reply| earlier.iter().chain([&reply.message]))
    }
}

impl<F, D: ?Sized + Send + Sync + 'static> Response<F, Context<D>> {
    /// The context that the run ended with.
    pub fn context(&self) -> Context<D> {
        self.ctx.typed()
    }
}

impl<F, C> Clone for Response<F, C> {
    fn clone(&self) -> Self {
        Self::new(self.step.clone(), self.ctx.clone(), self.format.clone())
    }
}

impl<F, C> fmt::Debug for Response<F, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response")
            .field("text", &self.text())
            .field("tool_calls", &self.tool_calls())
            .field("outcome", &self.outcome())
            .finish_non_exhaustive()
    }
}
