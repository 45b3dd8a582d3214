//! A session's messages.

use haversack_wire::{Cost, History, Result};

use super::reading::Loaded;
use crate::machine::RunState;
use crate::store::{SessionId, Sessions};

impl Sessions {
    /// The messages of a session, whatever has been [compacted](crate::Compaction); none if it does
    /// not exist. The last may be a reply whose calls are still open.
    ///
    /// # Errors
    /// If the store fails, or the session was written by a newer haversack.
    pub async fn history(&self, session: &SessionId) -> Result<History> {
        let loaded = Loaded::fold(&self.store().load(session).await?.entries)?;
        Ok(RunState::record_of(&loaded.facts))
    }

    /// What a session has cost, with all that was nested in it, failed or rewound. It is empty if the
    /// session does not exist, and a fork begins with the cost of what it copies.
    ///
    /// # Errors
    /// As for [`history`](Self::history).
    pub async fn cost(&self, session: &SessionId) -> Result<Cost> {
        Ok(Loaded::newest(self.store(), session).await?.state.total_cost())
    }
}
