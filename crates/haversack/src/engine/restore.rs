//! Rebuilding a conversation from its journal.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use haversack_wire::{Error, ErrorKind, Result};

use super::batch::{Batch, SlotState};
use super::conversation::Conversation;
use super::handoff::find_agent;
use super::profile::Profile;
use crate::context::{Action, Recorded, ToolError};
use crate::journal::{Cursor, Entry, SavedAction, SavedSetup};
use crate::model::Model;
use crate::store::{SessionId, Sessions};
use crate::sync::CancelToken;
use crate::tool::{ToolOutput, ToolStatus};

impl Conversation {
    /// Loads the session into this new conversation, and gives the calls that are still open.
    pub(super) async fn load(
        &mut self,
        sessions: &Sessions,
        id: &SessionId,
    ) -> Result<Option<Arc<Batch>>> {
        let (mut cursor, entries) = Cursor::open(sessions, id).await?;
        let (mut saved, mut call_entries) = (SavedSetup::default(), Vec::new());
        let (snapshot, mut not_offered, mut ending) = (&mut self.snapshot, Vec::new(), None);
        // The agents up to `earlier_visits` answered for another first agent.
        let (mut used, mut earlier_visits) = (None, 0);
        for entry in entries {
            entry.apply_to(&mut snapshot.history);
            let Entry::Step {
                replace,
                messages,
                setup,
                transfer,
                withheld,
                outcome,
                spent,
                reply_paused,
                earlier_pieces,
                trimmed_pieces,
                usage,
                steps,
            } = entry
            else {
                call_entries.push(entry);
                continue;
            };
            if replace || !messages.is_empty() {
                call_entries
                    .retain(|entry| snapshot.open_reply().is_some_and(|open| entry.concerns(open)));
            }
            (snapshot.usage, snapshot.steps, snapshot.flow.transfer) = (usage, steps, transfer);
            snapshot.is_reply_paused = reply_paused;
            snapshot.recall_pieces(trimmed_pieces, earlier_pieces);
            if setup.as_ref().is_some_and(|setup| setup.first_agent != saved.first_agent) {
                earlier_visits = saved.visited.len();
            }
            (saved, not_offered, ending, used) =
                (setup.map_or(saved, |setup| *setup), withheld, outcome, spent);
        }
        snapshot.pending_state = Some(cursor.pending_state());
        snapshot.tool_choice_spent = true;
        let open_reply = snapshot.open_reply().cloned();

        let names = Names { reachable: self.first.reachable() };
        // Another first agent is the application's choice, unless calls are still to be run.
        let goes_on = saved.first_agent == self.first.agent || open_reply.is_some();
        let active = match &saved.agent {
            Some(agent) if goes_on => {
                find_agent(&names.reachable, agent).map_err(|error| unresolved(error.message()))?
            }
            _ => self.first.clone(),
        };
        let setup = Arc::make_mut(&mut snapshot.setup);
        for profile in &names.reachable {
            let agent = profile.agent.clone().unwrap_or_default();
            if let Some(edits) = saved.edits.get(&agent) {
                setup.edits.insert(agent, names.resolve_all(profile, edits)?);
            }
        }
        // An inherited model is not stored, so it is handed down again the way that it came.
        if goes_on && saved.agent.is_some() && active.model.is_none() {
            self.activate(self.first.clone());
            for agent in saved.visited.iter().skip(earlier_visits).rev().skip(1).rev() {
                if let Ok(profile) = find_agent(&names.reachable, agent) {
                    self.activate(profile);
                }
            }
        }
        let setup = Arc::make_mut(&mut self.snapshot.setup);
        (setup.scopes, setup.visited) = (saved.instructions.clone(), saved.visited.clone());
        cursor.mark_stored(&self.snapshot, saved, ending, used);
        self.cursor = Some(cursor);
        self.activate(active);

        let offered = (!not_offered.is_empty()).then(|| {
            let specs = self.snapshot.setup.tools.iter().map(|tool| tool.definition().spec());
            specs
                .filter(|spec| not_offered.iter().all(|name| name != spec.name()))
                .cloned()
                .collect()
        });
        let batch = open_reply.and_then(|reply| Batch::of(&reply, offered, CancelToken::new()));
        if let Some(batch) = &batch {
            call_entries.into_iter().try_for_each(|entry| self.replay(batch, &names, entry))?;
        }
        Ok(batch)
    }

    fn replay(&self, batch: &Batch, names: &Names, entry: Entry) -> Result<()> {
        let Some(index) = entry.call_id().and_then(|id| batch.index_of(id).ok()) else {
            return Ok(());
        };
        let (call, so_far) = (&batch.calls[index], batch.output(index));
        let is_idempotent = self
            .snapshot
            .setup
            .tools
            .get(call.name())
            .is_some_and(|tool| tool.definition().is_idempotent());
        let state = match entry {
            Entry::Paused { call } => SlotState::Paused(call),
            Entry::Approved { .. } => SlotState::Approved(so_far.call().clone()),
            Entry::Started { .. } if is_idempotent => {
                batch.slots[index].was_started.store(true, Ordering::Relaxed);
                return Ok(());
            }
            Entry::Started { .. } => {
                SlotState::Done(ToolOutput::without_result(call, ToolStatus::Unknown))
            }
            Entry::Finished { result, status, actions, usage } => {
                batch.slots[index].is_stored.store(true, Ordering::Relaxed);
                batch.slots[index].is_announced.store(true, Ordering::Relaxed);
                let error = result.is_error().then(|| ToolError::new(result.text().as_str()));
                let recorded = Recorded {
                    actions: names.resolve_all(&self.active, &actions)?,
                    usage,
                    ..Recorded::default()
                };
                SlotState::Done(ToolOutput::of(call, result, status, error).with_recorded(recorded))
            }
            Entry::Step { .. } => return Ok(()),
        };
        batch.set(index, state);
        Ok(())
    }
}

/// What the names in a journal can stand for.
struct Names {
    reachable: Vec<Arc<Profile>>,
}

impl Names {
    fn resolve_all(&self, owner: &Profile, saved: &[SavedAction]) -> Result<Vec<Action>> {
        saved.iter().map(|action| self.resolve(owner, action.clone())).collect()
    }

    fn resolve(&self, owner: &Profile, saved: SavedAction) -> Result<Action> {
        let mut profiles = std::iter::once(owner).chain(self.reachable.iter().map(AsRef::as_ref));
        Ok(match saved {
            SavedAction::AddTool(name) => {
                let tool = profiles.find_map(|profile| {
                    profile.spare_tools.get(&name).or(profile.tools.get(&name))
                });
                let missing = || {
                    unresolved(&format!("it uses the tool `{name}`; list that in `spare_tools`"))
                };
                Action::AddTool(tool.ok_or_else(missing)?.clone())
            }
            SavedAction::SetModel { id, params, has_settings: false } => {
                Action::SetModel(Model::new(id).params(*params))
            }
            SavedAction::SetModel { id, params, has_settings: true } => {
                Action::SetModel(self.spare_model(&id)?.clone().with_own_params(*params))
            }
            SavedAction::SetInstructions { scope, text } => Action::SetInstructions { scope, text },
            SavedAction::RemoveInstructions(scope) => Action::RemoveInstructions(scope),
            SavedAction::SetDescription(description) => Action::SetDescription(description),
            SavedAction::SetParams(params) => Action::SetParams(params),
            SavedAction::RemoveTool(name) => Action::RemoveTool(name),
            SavedAction::ClearTools => Action::ClearTools,
            SavedAction::SetHistory(history) => Action::SetMessages(history),
            SavedAction::TrimHistory(trim) => Action::TrimMessages(trim),
            SavedAction::Stop => Action::Stop,
            SavedAction::Answer => Action::AnswerWithResult,
            SavedAction::Transfer(agent) => Action::TransferTo(agent),
            SavedAction::Escalate(reason) => Action::Escalate(reason),
        })
    }

    /// Only the id is stored, so a guess could send the conversation to another address or key.
    fn spare_model(&self, id: &str) -> Result<&Model> {
        let spares = self.reachable.iter().flat_map(|profile| &profile.spare_models);
        let mut listed = spares.filter(|model| model.id() == id && !model.is_plain());
        let advice = match listed.next() {
            Some(first) if listed.all(|model| model.has_settings_of(first)) => return Ok(first),
            Some(_) => "`spare_models` has several of that id that may differ; list only one",
            None => "list that in `spare_models`, or give it to `.spare_model(…)`",
        };
        Err(unresolved(&format!("it uses the model `{id}` with settings of its own; {advice}")))
    }
}

fn unresolved(why: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("cannot load the session: {why}"))
}
