//! Putting a session back to where it stood before a message.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Result, ToolCall, unique_id};

use super::entry::{Values, fact_entry};
use super::keys;
use super::lease::wait_for_dropped_runs;
use super::reading::Loaded;
use crate::machine::{Fact, RunState, point_before, standing};
use crate::store::{Commit, SessionId, Sessions};

/// What [`Sessions::rewind`] could not undo.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rewound {
    /// The calls after the point whose tools had started, at any depth, with the arguments that
    /// they ran with. The model no longer knows of them, and may make them again.
    pub calls: Vec<ToolCall>,
}

/// The place before a message.
pub(super) struct Point {
    /// The first line that is undone.
    pub(super) line: usize,
    /// What that line holds before the message.
    pub(super) rest: Option<Fact>,
    pub(super) state: RunState,
    /// The values that runs have changed since.
    pub(super) values: Values,
    started: Vec<ToolCall>,
}

impl Sessions {
    /// Puts a session back to where it stood before the message `message_id`: its history, its
    /// steering, its active agent, and the session's state keys that runs have written since.
    ///
    /// To edit a user's message, rewind to it and send the new one. To get another answer, rewind to
    /// a reply and run with [`Input::none`](crate::Input::none). The journal keeps what was undone,
    /// and [`export`](Self::export) shows it. `user:` and `app:` keys, memories and artifacts stay as
    /// they are, and so do keys that were written while the journal was in format 1.
    ///
    /// ```
    /// use haversack::{Agent, Context, Message, Sessions, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let sessions = Sessions::in_memory();
    /// let ctx = Context::new(()).with_session(&sessions, "app", "u1", "chat-1");
    /// let agent = Agent::new("guide").model(ScriptedModel::new().text("Brest.").text("Cork."));
    ///
    /// agent.run(&ctx, Message::user("A port in France?").with_id("m1")).await?;
    /// sessions.rewind(ctx.session(), "m1").await?;
    /// assert_eq!(agent.run(&ctx, "A port in Ireland?").await?.messages().len(), 2);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if the session has no such message, and [`ErrorKind::Conflict`] if a
    /// run is writing to it.
    pub async fn rewind(&self, session: &SessionId, message_id: &str) -> Result<Rewound> {
        wait_for_dropped_runs(session, self.lease()).await;
        // With the message before it, since what lies between the two may go with this one.
        let has_point = |loaded: &Loaded| {
            let standing = standing(&loaded.facts);
            let at = point_before(&standing, message_id).map_or(0, |(at, _)| at);
            standing[..at].iter().any(|(_, fact)| fact.messages().next().is_some())
        };
        let loaded = Loaded::back_until(self.store(), session, usize::MAX, has_point).await?;
        let point = loaded.point_before(message_id)?;
        let rewound = Fact::Rewound { to: message_id.into(), state: Arc::new(point.state) };
        let mut commit = Commit::new(loaded.revision, unique_id("writer_"));
        commit.entries = vec![fact_entry(&rewound)];
        commit.state = point.values;
        commit.state.push((keys::OPEN.into(), None));
        commit.is_followed = true;
        self.store().commit(session, commit).await?;
        self.hub().channel(session).committed.send_replace(());
        Ok(Rewound { calls: point.started })
    }
}

impl Loaded {
    pub(super) fn point_before(&self, message_id: &str) -> Result<Point> {
        let standing = standing(&self.facts);
        let Some((at, rest)) = point_before(&standing, message_id) else {
            let message = format!("the session has no message with the id `{message_id}`");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let (earlier, later) = standing.split_at(at);
        let mut state = RunState::fold(earlier.iter().map(|(_, fact)| fact));

        let mut started = Vec::new();
        let mut seen = HashSet::new();
        let mut onward = state.clone();
        for (_, fact) in later {
            onward.apply(fact);
            let call = onward.started_by(fact);
            started.extend(call.filter(|call| seen.insert(call.id().to_owned())).cloned());
        }

        let line = self.lines[later[0].0];
        rest.iter().for_each(|fact| state.apply(fact));
        // Backwards, so that the oldest value of each key is the one that stays.
        let undos = self.undos.iter().rev().take_while(|(at, _)| *at > line);
        let values: BTreeMap<_, _> = undos.flat_map(|(_, before)| before.iter().cloned()).collect();
        Ok(Point { line, rest, state, values: values.into_iter().collect(), started })
    }
}
