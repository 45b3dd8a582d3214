//! `ctx.run()`: steering a conversation from inside it.

use haversack_wire::{Error, ErrorKind, History, Params, Result, Str, Trim};
use serde::Serialize;

use super::Run;
use crate::context::{Action, AnyTool, Scope, Tool, Toolkit, stray_action};
use crate::event::Event;
use crate::machine::without_open_reply;
use crate::model::Model;

impl<D: ?Sized + Send + Sync + 'static> Run<'_, D> {
    /// Sets the instructions of `scope`. They last until they are removed, through handoffs too.
    pub fn set_instructions(&self, scope: impl Into<String>, text: impl Into<Str>) {
        self.act(
            "set_instructions",
            Action::SetInstructions { scope: scope.into(), text: text.into() },
        );
    }

    /// Removes the instructions of `scope`.
    pub fn remove_instructions(&self, scope: impl Into<String>) {
        self.act("remove_instructions", Action::RemoveInstructions(scope.into()));
    }

    /// Changes the active agent's description.
    pub fn set_description(&self, description: impl Into<String>) {
        self.act("set_description", Action::SetDescription(description.into()));
    }

    /// Changes the active agent's model.
    pub fn set_model(&self, model: impl Into<Model>) {
        self.act("set_model", Action::SetModel(model.into().after(self.model().as_ref())));
    }

    /// Changes each of the active agent's parameters that `params` sets.
    pub fn set_params(&self, params: Params) {
        self.act("set_params", Action::SetParams(Box::new(params)));
    }

    /// Gives the active agent a tool, in place of any of the same name. It will get the context of
    /// whichever `execute_tools` runs it.
    ///
    /// A stored session finds the tool again by name, so there it must be among the `spare_tools`,
    /// or be added again by a [`missing_tool`](crate::Hook::missing_tool) hook.
    pub fn add_tool(&self, tool: impl Tool<D>) {
        self.act("add_tool", Action::AddTool(self.ctx.rebased(AnyTool::new(tool))));
    }

    /// Takes a tool from the active agent, if it has it.
    pub fn remove_tool(&self, name: impl Into<String>) {
        self.act("remove_tool", Action::RemoveTool(name.into()));
    }

    /// Replaces all the active agent's tools but its handoffs.
    pub fn set_tools(&self, tools: Toolkit<D>) {
        self.act("set_tools", Action::ClearTools);
        for tool in tools.tools.iter() {
            self.act("set_tools", Action::AddTool(self.ctx.rebased(tool.clone())));
        }
    }

    /// Replaces the history. A reply whose tools are running stays at its end, to get its results.
    /// If several tools of one reply do this, the last in call order wins.
    /// In a `#[call]` without a session, the prompt's system messages are part of the history.
    /// To edit what may have been compacted, start from [`load_messages`](Self::load_messages).
    ///
    /// # Errors
    /// If the history is not valid; the error names the message at fault.
    pub fn set_messages(&self, history: impl Into<History>) -> Result<()> {
        let history = history.into();
        let scope = self.ctx.scope.as_ref().ok_or_else(|| stray_action("set_messages"))?;
        let is_serving = scope.view(|run| run.state.open().is_some());
        if is_serving {
            without_open_reply(&history).validate()?
        } else {
            history.validate()?
        }
        let history = scope.view(|run| run.state.view_of(history));
        if !scope.act(Action::SetMessages(history)) {
            return Err(Error::new(ErrorKind::InvalidInput, too_late("set_messages")));
        }
        Ok(())
    }

    /// Shortens the history, without parting a call from its result.
    pub fn trim_messages(&self, trim: Trim) {
        self.act("trim_messages", Action::TrimMessages(trim));
    }

    /// Ends the run with [`Outcome::Stopped`](crate::Outcome::Stopped): running tools finish, and no
    /// further request is made.
    pub fn stop(&self) {
        self.act("stop", Action::Stop);
    }

    /// Ends the run at once with [`Outcome::Aborted`](crate::Outcome::Aborted). Finished calls keep
    /// their results, other async calls are cancelled, and a running sync call is of unknown
    /// outcome.
    pub fn abort(&self) {
        match self.open_scope("abort") {
            Some(scope) if !scope.is_closed() => scope.control.abort.raise(),
            Some(_) => tracing::warn!("{}", too_late("abort")),
            None => {}
        }
    }

    /// Ends the run with this tool's result as the answer, if the tool succeeds. Outside a tool call
    /// it is [`Run::stop`].
    pub fn answer_with_result(&self) {
        self.act("answer_with_result", Action::AnswerWithResult);
    }

    /// Hands the conversation to the agent called `agent`, which may be any that the run's first
    /// agent can reach. Of several transfers in one reply, the first in call order wins.
    pub fn transfer_to(&self, agent: impl Into<String>) {
        self.act("transfer_to", Action::TransferTo(agent.into()));
    }

    /// Ends the run with [`Outcome::Escalated`](crate::Outcome::Escalated), to hand control to the
    /// application.
    pub fn escalate(&self, reason: impl Into<String>) {
        self.act("escalate", Action::Escalate(reason.into()));
    }

    /// Sends an [`Event::Custom`] to whoever streams this run or one around it. A spawned run stores
    /// it for its followers. Otherwise a tool's events are kept on its [`ToolOutput`](crate::ToolOutput).
    /// That of a nested run is not wrapped in an [`Event::Child`]; its `call_id` says whose it is.
    ///
    /// `data` that cannot be JSON, such as a map whose keys are lists, sends nothing and logs a warning.
    pub fn emit(&self, name: impl Into<String>, data: impl Serialize) {
        let Some(scope) = self.open_scope("emit") else { return };
        let name = name.into();
        let Ok(data) = serde_json::to_value(data) else {
            tracing::warn!(name, "`ctx.run().emit` had no effect: its data cannot be JSON");
            return;
        };
        let call_id = self.ctx.call_id().map(str::to_owned);
        let event = Event::Custom { call_id, name, data };
        let around = || std::iter::once(scope).chain(scope.control.ancestors());
        if let Some(streamed) = around().find(|scope| scope.control.events.has_reader()) {
            return streamed.control.events.send_to_reader(event);
        }
        let followed = around().find(|scope| scope.control.events.followed().is_some());
        match followed.and_then(Scope::family) {
            Some(family) => family.emit(event),
            None => followed.unwrap_or(scope).record(|recorded| recorded.events.push(event)),
        }
    }

    fn act(&self, method: &'static str, action: Action) {
        if self.open_scope(method).is_some_and(|scope| !scope.act(action)) {
            tracing::warn!("{}", too_late(method));
        }
    }

    fn open_scope(&self, method: &'static str) -> Option<&Scope> {
        if self.ctx.scope.is_none() {
            self.ctx.env.note_stray_action(method);
        }
        self.ctx.scope.as_deref()
    }
}

fn too_late(method: &str) -> String {
    format!(
        "`ctx.run().{method}` had no effect: the tool or hook that was given this context is over"
    )
}
