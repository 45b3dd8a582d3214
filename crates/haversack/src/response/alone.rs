//! Running a call that belongs to no conversation, as a server does for another program's model.

use std::fmt;

use haversack_wire::{BoxFuture, Limits, Result, ToolCall};
use serde_json::Value;

use super::OpenQuestion;
use crate::context::{AnyContext, Context, Events, Item, Toolkit, Tools};
use crate::driver::execute_alone;
use crate::event::Event;
use crate::tool::ToolOutput;

/// One call outside any conversation, for a server that offers tools to another program's model.
/// [`Toolkit::execution`] makes it, and awaiting it runs it as [`Toolkit::execute`] would.
///
/// It fails only if an [`answer`](Self::answer) cannot be taken, and the tool has then not run.
///
/// ```
/// use haversack::serde_json::json;
/// use haversack::{Context, Question, Schema, ToolCall, ToolError, Toolkit, tool, tools};
///
/// /// Book a table.
/// #[tool]
/// fn book(ctx: Context) -> Result<String, ToolError> {
///     let Some(answer) = ctx.answer() else {
///         return Err(Question::new("how_many", json!({}), Schema::of::<u8>()).ask());
///     };
///     Ok(format!("Booked for {}.", answer.value().ok_or("The guest did not say.")?))
/// }
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let toolkit: Toolkit = tools![book];
/// let ctx = Context::new(());
/// let call = ToolCall::new("call_1", "book", "{}");
/// let question = toolkit.execution(&ctx, &call).await?.question.unwrap();
/// let executed = toolkit.execution(&ctx, &call).answer(question, Some(json!(4))).await?;
/// assert_eq!(executed.output.text(), "Booked for 4.");
/// # Ok(()) }
/// ```
#[must_use = "the tool runs when this is awaited"]
pub struct Execution<'a> {
    tools: &'a Tools,
    ctx: AnyContext,
    call: &'a ToolCall,
    limits: Option<Limits>,
    answered: Option<(OpenQuestion, Option<Value>)>,
    on_event: Box<dyn FnMut(&Event) + Send + 'a>,
}

/// How an [`Execution`] has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Executed {
    /// The call's result, unless there is a question.
    pub output: ToolOutput,
    /// What the tool needs to be told before it can go on.
    pub question: Option<OpenQuestion>,
}

impl<D: ?Sized + Send + Sync + 'static> Toolkit<D> {
    /// Like [`Toolkit::execute`], where the tool can also ask questions and be watched.
    pub fn execution<'a>(&'a self, ctx: &Context<D>, call: &'a ToolCall) -> Execution<'a> {
        Execution {
            tools: &self.tools,
            ctx: ctx.erased(),
            call,
            limits: None,
            answered: None,
            on_event: Box::new(|_| {}),
        }
    }
}

impl<'a> Execution<'a> {
    /// In place of those of the context's model.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// Shows `watch` each event that the tool [emits](crate::Run::emit), as it happens.
    pub fn on_event(self, watch: impl FnMut(&Event) + Send + 'a) -> Self {
        Self { on_event: Box::new(watch), ..self }
    }

    /// Goes on from `question` with `answer`, or with `None` if it was declined.
    ///
    /// Awaiting gives [`InvalidInput`](crate::ErrorKind::InvalidInput) if the answer does not fit, is
    /// past the deadline, or another call asked. Nothing is stored, so a question that is answered
    /// twice runs its tool twice.
    pub fn answer(self, question: OpenQuestion, answer: Option<Value>) -> Self {
        Self { answered: Some((question, answer)), ..self }
    }

    async fn run(self) -> Result<Executed> {
        let Self { tools, ctx, call, limits, answered, mut on_event } = self;
        let earlier = match answered {
            Some((question, answer)) => question.answered(call, answer)?,
            None => Vec::new(),
        };
        let (events, mut items) = Events::channel();
        let mut kept = Vec::new();
        let mut take = |item| {
            if let Item::Event(event) = item
                && matches!(*event, Event::Custom { .. })
            {
                on_event(&event);
                kept.push(*event);
            }
        };
        let running = execute_alone(tools, &ctx, call, earlier, limits, events.shallow());
        let mut running = std::pin::pin!(running);
        let (output, wait) = loop {
            tokio::select! {
                output = &mut running => break output,
                Some(item) = items.recv() => take(item),
            }
        };
        std::iter::from_fn(|| items.try_recv().ok()).for_each(take);
        let mut recorded = output.recorded().clone();
        recorded.events.append(&mut kept);
        let question = wait.and_then(|wait| OpenQuestion::of(call, wait));
        Ok(Executed { output: output.with_recorded(recorded), question })
    }
}

impl<'a> IntoFuture for Execution<'a> {
    type Output = Result<Executed>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl fmt::Debug for Execution<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Execution").field(&self.call.name()).finish()
    }
}
