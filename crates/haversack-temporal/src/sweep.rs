//! Finding the turns that Temporal was not told of, because it was away or a client died.

use std::collections::HashSet;

use haversack::{Result, SessionId};
use temporalio_client::UntypedWorkflow;

use crate::client::{Assignment, Queue};

impl Queue {
    /// It never ends.
    pub(crate) async fn sweep(&self) {
        let mut earlier = HashSet::new();
        loop {
            match self.sessions.submitted(&self.app).await {
                Ok(submitted) => {
                    // Most turns are over by the next look, and so cost Temporal nothing.
                    for session in submitted.iter().filter(|&session| earlier.contains(session)) {
                        if self.is_forgotten(session).await.is_ok_and(|is_so| is_so) {
                            self.wake(session).await;
                        }
                    }
                    earlier = submitted.into_iter().collect();
                }
                Err(error) => tracing::warn!(kind = ?error.kind(), "could not look for open turns"),
            }
            tokio::time::sleep(self.patience()).await;
        }
    }

    async fn is_forgotten(&self, session: &SessionId) -> Result<bool> {
        let assignment = Assignment::of(&self.sessions, session).await?;
        if assignment.is_none_or(|it| it.task_queue != self.name) {
            return Ok(false);
        }
        let workflow =
            self.client.get_workflow_handle::<UntypedWorkflow>(self.workflow_id(session));
        // A needless signal does no harm, but a long queue must not get one at every look.
        let is_at_work = workflow.describe(Default::default()).await.is_ok_and(|described| {
            let described = described.raw();
            let is_open =
                described.workflow_execution_info.iter().any(|it| it.close_time.is_none());
            let has_task = described.pending_workflow_task.is_some();
            is_open && (has_task || !described.pending_activities.is_empty())
        });
        Ok(!is_at_work)
    }
}
