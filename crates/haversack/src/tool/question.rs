//! A tool that needs an answer from outside before it can go on.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack_wire::{Schema, ToolCall, ToolResult, unique_id};
use serde_json::Value;

use crate::context::{Context, Deferred, ToolError};
use crate::machine::Asked;

/// What a tool asks, to be called again with the [`Answer`]. With [`Later`](crate::Later), in
/// contrast, what comes from outside is the call's result.
///
/// The question stands among [`pending_results`](crate::Response::pending_results) as a call with
/// an id of its own, so a [`Decision`](crate::Decision) answers it once, and never a later question
/// of the same call. It is stored with the run, so any process can take the answer. The model sees
/// neither. `before_tool` hooks run each time that the tool is called, and approval is not asked again.
/// Only what the tool asks of `ctx.run()` the last time counts.
///
/// Among a run's events it is a call too, whose end says whether it was answered, but not how.
///
/// ```
/// use haversack::serde_json::json;
/// use haversack::testing::ScriptedModel;
/// use haversack::{Agent, Context, Decision, Question, Schema, ToolError, tool, tools};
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
/// let ctx = Context::new(()).with_model(ScriptedModel::new().call("book", json!({})).text("Done."));
/// let waiting = Agent::new("host").tools(tools![book]).run(&ctx, "A table, please.").await?;
/// let question = &waiting.pending_results()[0];
/// assert_eq!(question.name(), "how_many");
/// assert_eq!(waiting.resume(&ctx, Decision::result(question.id(), 4)).await?.text(), "Done.");
/// # Ok(()) }
/// ```
#[must_use]
pub struct Question {
    asked: Asked,
    schema: Schema,
    deadline: Option<Duration>,
}

impl Question {
    /// A question that is shown as a call of `name` with `arguments`, and whose answer must fit `schema`.
    pub fn new(name: impl Into<String>, arguments: Value, schema: Schema) -> Self {
        let call = ToolCall::new(unique_id("call_"), name, arguments.to_string());
        Self { asked: Asked { call, state: Value::Null }, schema, deadline: None }
    }

    /// What the tool must remember, which comes back as [`Answer::state`]. It is stored, and not shown.
    pub fn with_state(mut self, state: Value) -> Self {
        self.asked.state = state;
        self
    }

    /// Fails the call unless the answer comes within this time, whatever the tool's
    /// [deadline](crate::ToolDefinition::with_deadline) is.
    pub fn within(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// What the tool returns as its `Err`, to make the call wait.
    #[must_use]
    pub fn ask(self) -> ToolError {
        let Self { asked, schema, deadline } = self;
        Deferred { schema, deadline, question: Some(Arc::new(asked)) }.into()
    }
}

impl fmt::Debug for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Question").field(&self.asked.call).finish()
    }
}

/// What came of a tool's [`Question`].
#[derive(Clone)]
pub struct Answer {
    asked: Arc<Asked>,
    value: Option<Value>,
}

impl Answer {
    pub(crate) fn new(asked: &Arc<Asked>, given: &ToolResult) -> Self {
        let json = (!given.is_error()).then(|| given.text());
        let value = json.and_then(|json| serde_json::from_str(json.as_str()).ok());
        Self { asked: asked.clone(), value }
    }

    /// The answer, which fits the question's schema. `None` after [`Decision::deny`](crate::Decision::deny).
    pub fn value(&self) -> Option<&Value> {
        self.value.as_ref()
    }

    /// What the tool gave to [`Question::with_state`].
    pub fn state(&self) -> &Value {
        &self.asked.state
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer").field("to", &self.asked.call.name()).finish_non_exhaustive()
    }
}

impl<D: ?Sized> Context<D> {
    /// The answer to the [`Question`] that this call asked last, if it is being run again for that.
    pub fn answer(&self) -> Option<Answer> {
        let (asked, given) = &*self.scope.as_ref()?.answered()?;
        Some(Answer::new(asked, given))
    }
}
