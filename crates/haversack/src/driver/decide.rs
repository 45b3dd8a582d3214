//! Taking decisions and results from outside to the calls that wait for them, at any depth.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use haversack_wire::{Error, ErrorKind, Limits, Result, Schema, ToolResult};
use serde_json::{Value, json};

use super::work::Driver;
use crate::input::Decision;
use crate::machine::{Awaited, CallFact, Fact, Finished, OpenCalls, RunState, Stage, Waiting};
use crate::tool::{ToolOutput, tool_content};

/// The time `after` now, as a journal holds it.
pub(super) fn millis_from_now(after: Duration) -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    now.saturating_add(after).as_millis().try_into().unwrap_or(u64::MAX)
}

impl Driver {
    /// Stores the decisions, all or none, before any of their tools runs.
    pub(super) async fn decide(&mut self, decisions: &[Decision]) -> Result<()> {
        let Some(batch) = self.conversation.batch.clone() else {
            return decisions.first().map_or(Ok(()), |decision| Err(not_pending(decision)));
        };
        let open = batch.tail.read(Clone::clone);
        let mut waiting = open.waiting();
        let mut facts = Vec::new();
        let mut withdrawals = Vec::new();
        let mut gates = Vec::new();
        for decision in decisions {
            let at = waiting.iter().position(|call| call.shown().id() == decision.call_id());
            let call = waiting.swap_remove(at.ok_or_else(|| not_pending(decision))?);
            let index = batch.index_of(call.root_id())?;
            if gates.iter().all(|(held, _)| *held != index) {
                // Whoever holds the gate is deciding on this call too, or has.
                let gate = batch.slots[index].gate.try_lock().map_err(|_| not_pending(decision))?;
                let is_as_read = batch.tail.read(|now| now.calls()[index] == open.calls()[index]);
                gates.push(
                    is_as_read.then_some((index, gate)).ok_or_else(|| not_pending(decision))?,
                );
            }
            facts.push(call.addressed(self.judge(&call).decided(&call, decision)?));
            withdrawals
                .push(call.addressed(CallFact::Withdrawn(Stage::Waiting(call.wait.clone()))));
        }
        self.conversation.catch_up();
        let shown: Vec<_> =
            facts.iter().flat_map(|fact| self.conversation.state().shown(fact)).collect();
        self.begin()?;
        let outlet = &self.conversation.outlet;
        let stored = async {
            batch.tail.note(facts, &[], outlet)?;
            outlet.flush().await
        };
        if let Err(error) = stored.await {
            let _ = batch.tail.note(withdrawals, &[], outlet);
            return Err(error);
        }
        shown.into_iter().for_each(|event| self.control.events.emit(|| event));
        Ok(())
    }

    fn judge(&self, call: &Waiting<'_>) -> Judge<'_> {
        let tools = &self.conversation.snapshot.setup.tools;
        let own = tools.get(call.open.call.name()).filter(|_| !call.is_nested());
        let schema = own.map(|tool| tool.definition().schema());
        Judge { schema, limits: self.conversation.limits(&self.ctx) }
    }

    /// Ends the wait of each call whose deadline has passed.
    pub(super) fn fail_overdue_calls(&mut self) -> Result<()> {
        let Some(batch) = &self.conversation.batch else { return Ok(()) };
        let facts: Vec<Fact> = batch.tail.read(|open| {
            open.waiting().into_iter().filter(is_overdue).map(|call| overdue(&call)).collect()
        });
        if !facts.is_empty() {
            let shown = facts.iter().flat_map(|fact| self.conversation.state().shown(fact));
            shown.for_each(|event| self.control.events.emit(|| event));
            batch.tail.note(facts, &[], &self.conversation.outlet)?;
            // The input may yet be refused, as a late decision is.
            if let Some(cursor) = self.conversation.outlet.cursor()
                && self.conversation.options.runs_tools
                && batch.tail.read(|open| open.waiting().is_empty())
            {
                cursor.mark_open()?;
            }
        }
        Ok(())
    }
}

/// The facts of `decisions`, for a process that has not got the agent.
pub(crate) fn decisions_as_facts(state: &RunState, decisions: &[Decision]) -> Result<Vec<Fact>> {
    let mut waiting = state.open().map(OpenCalls::waiting).unwrap_or_default();
    waiting.retain(|call| !is_overdue(call));
    let fact = |decision: &Decision| {
        let at = waiting.iter().position(|call| call.shown().id() == decision.call_id());
        let call = waiting.swap_remove(at.ok_or_else(|| not_pending(decision))?);
        Ok(call.addressed(Judge::default().decided(&call, decision)?))
    };
    decisions.iter().map(fact).collect()
}

/// What a decision is held against.
#[derive(Default)]
struct Judge<'a> {
    /// That of the call's tool, as this process has it.
    schema: Option<&'a Schema>,
    limits: Limits,
}

impl Judge<'_> {
    fn decided(&self, call: &Waiting<'_>, decision: &Decision) -> Result<CallFact> {
        let written = &call.open.call;
        let misplaced = |what: &str, how: &str| {
            let name = written.name();
            let message =
                format!("the call of `{name}` awaits {what}; pass `Decision::{how}` or `deny`");
            Err(Error::new(ErrorKind::InvalidInput, message))
        };
        match (call.wait.awaited, decision.given_result(), decision.is_approved()) {
            (Awaited::Decision, Some(_), _) => misplaced("approval", "approve"),
            (Awaited::Decision, None, true) => {
                let edited = decision.edited_arguments().map(|arguments| {
                    self.read(call, arguments, "arguments").map(|_| arguments.to_string().into())
                });
                Ok(CallFact::Approved { edited: edited.transpose()? })
            }
            (Awaited::Decision, None, false) => Ok(denied(call, decision.reason())),
            (Awaited::Result, Some(result), _) => {
                let value = self.read(call, result, "result")?;
                let content = match call.wait.question {
                    Some(_) => value.to_string().into(),
                    None => tool_content(&value).expect("a JSON value can be JSON"),
                };
                Ok(CallFact::Delivered(ToolResult::new(written, content)))
            }
            (Awaited::Result, None, true) => misplaced("its result", "result"),
            (Awaited::Result, None, false) => {
                let told = format!("The call failed. {}", decision.reason());
                Ok(CallFact::Delivered(ToolResult::failed(written, told.trim_end())))
            }
        }
    }

    /// `value`, if it fits the schema that `call` waits with.
    fn read(&self, call: &Waiting<'_>, value: &Value, what: &str) -> Result<Value> {
        let name = call.open.call.name();
        let schema = match (&call.wait.schema, self.schema) {
            (_, Some(own)) if call.wait.awaited == Awaited::Decision => own.clone(),
            (Some(schema), _) => Schema::new(schema.clone())?,
            // The tool has gone, so the call will fail whatever it is given.
            (None, _) => return Ok(value.clone()),
        };
        let is_bare = schema.is_wrapped() && call.wait.awaited == Awaited::Result;
        let json = if is_bare { json!({ "value": value }).to_string() } else { value.to_string() };
        let mut limits = self.limits;
        if call.wait.awaited == Awaited::Result {
            limits.argument_bytes = limits.tool_result_bytes;
        }
        schema.read(&json, &limits).map_err(|why| {
            let message = format!("the {what} for the call of `{name}` cannot be taken: {why}");
            Error::new(ErrorKind::InvalidInput, message)
        })
    }
}

fn is_overdue(call: &Waiting<'_>) -> bool {
    call.wait.deadline.is_some_and(|at| at <= millis_from_now(Duration::ZERO))
}

fn overdue(call: &Waiting<'_>) -> Fact {
    call.addressed(match call.wait.awaited {
        Awaited::Decision => denied(call, "No decision came in time."),
        Awaited::Result => {
            let told = "No result came in time. The call may have taken effect.";
            finished(&ToolOutput::failed(&call.open.call, told))
        }
    })
}

fn denied(call: &Waiting<'_>, reason: &str) -> CallFact {
    finished(&ToolOutput::denied(&call.open.call, reason))
}

fn finished(output: &ToolOutput) -> CallFact {
    CallFact::Finished(Arc::new(Finished::new(output.result().clone(), output.status())))
}

fn not_pending(decision: &Decision) -> Error {
    let message = format!(
        "no call with the id `{}` awaits approval or a result here; it may have been decided \
         already, or its deadline has passed",
        decision.call_id()
    );
    Error::new(ErrorKind::NotFound, message)
}
